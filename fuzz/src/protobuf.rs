//! Any bytes, as the protobuf of each built-in kind, and as a whole body.
#![no_main]

use podsim_apiserver::{Caller, built_in_kinds, decode};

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
    let kinds = built_in_kinds(Default::default());
    let envelope = match kinds.get(usize::from(kind)) {
        Some(it) => {
            let names = [field(1, it.api_version.as_bytes()), field(2, it.kind.as_bytes())];
            [field(1, &names.concat()), field(2, bytes)].concat()
        }
        None => bytes.to_vec(),
    };
    let request = http::Request::post("/api/v1/namespaces/default/pods")
        .header("content-type", "application/vnd.kubernetes.protobuf")
        .body([b"k8s\0", &envelope[..]].concat().into());
    decode(kinds, &Caller::default(), request.expect("the head is valid"));
});
