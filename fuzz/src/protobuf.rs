//! Any bytes, as the protobuf of each built-in kind, and as a whole body.
#![no_main]

use podsim_apiserver::protobuf_to_json;

fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (vec![number << 3 | 2], value.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&bytes, &[length as u8][..], value].concat()
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (kind, bytes) = input;
    let envelope = match podsim_apiserver::built_in_kinds(Default::default()).get(usize::from(kind)) {
        Some(it) => {
            let names = [field(1, it.api_version.as_bytes()), field(2, it.kind.as_bytes())];
            [field(1, &names.concat()), field(2, bytes)].concat()
        }
        None => bytes.to_vec(),
    };
    if let Some(json) = protobuf_to_json(&[b"k8s\0", &envelope[..]].concat()) {
        serde_json::from_slice::<serde_json::Map<_, _>>(&json).expect("an object");
    }
});
