//! How JMeter's test data is split.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use podsim_loadtest::Spec;

use crate::samples;

fn spec(workers: i32, data: impl Into<Vec<u8>>) -> Spec {
    let mut spec = Spec::new("JMeter", workers, "plan");
    spec.test_data = data.into();
    spec
}

fn chunks(spec: Spec) -> Vec<String> {
    let mut objects = samples::objects(spec).unwrap();
    let packed = objects.iter_mut().filter_map(samples::packed_chunk);
    packed.map(|it| samples::unpack(it.as_bytes()).escape_ascii().to_string()).collect()
}

fn packed(data: impl Into<Vec<u8>>) -> Vec<u8> {
    samples::registry().get("JMeter").unwrap().transform(&spec(1, data)).unwrap().test_data
}

#[test]
fn the_remainder_goes_to_the_first_workers() {
    assert_eq!(chunks(spec(3, "1\n2\n3\n4\n5")), [r"1\n2\n", r"3\n4\n", r"5\n"]);
    assert_eq!(chunks(spec(3, "1\n2\n")), [r"1\n", r"2\n", ""]);
    assert_eq!(chunks(spec(2, "")), ["", ""]);
}

#[test]
fn a_header_is_repeated_on_request() {
    let mut spec = spec(3, "id;price\n1;2,50\n2;\"a;b\"\n");
    (spec.csv.repeat_header, spec.csv.delimiter) = (true, Some(';'));
    assert_eq!(chunks(spec), [r"id;price\n1;2,50\n", r#"id;price\n2;\"a;b\"\n"#, r"id;price\n"]);
}

#[test]
fn rows_are_read_however_they_were_saved() {
    let plain = "a,1\n\"b\nc\",\"\"\"\"\n";
    let packed = packed(plain);
    let forms = [
        plain.into(),
        "\u{feff}\"a\",\"1\"\r\n\r\n\"b\nc\",\"\"\"\"".into(),
        "\ra,1\r  \r\"b\nc\",\"\"\"\"\r".into(),
        STANDARD_NO_PAD.decode(&packed).unwrap(),
        [&packed[..20], b"\n", &packed[20..], b"==\n"].concat(),
        packed,
    ];
    for form in forms {
        assert_eq!(chunks(spec(2, form)), [r"a,1\n", r#"\"b\nc\",\"\"\"\"\n"#]);
    }
    assert_eq!(chunks(spec(1, b"caf\xe9,1")), [r"caf\xe9,1\n"]);
    assert_eq!(chunks(spec(1, "H4sI,1")), [r"H4sI,1\n"]);
}

#[test]
fn data_that_would_lose_a_row_is_refused_with_its_line() {
    let packed = packed("a,1\nb,2\n");
    for (data, expected) in [
        (&b"a,1\n\nb\n"[..], "line 3 has 1 fields where the first row has 2"),
        (b"a,1\nb,\"2\nc,3\n", "line 2 has a quote that is misplaced or not closed"),
        (b"\"a\";\"1\"\n", "line 1 has a quote that is misplaced or not closed; if its fields"),
        (b"a,5\" nail\n", "line 1 has a quote"),
        (b"\xff\xfea\0,\0", "it is UTF-16"),
        (&packed[..packed.len() - 3], "it starts as gzip does, but is damaged"),
        (&packed[..12], "it starts as gzip does, but is damaged"),
    ] {
        let error = samples::objects(spec(2, data)).unwrap_err();
        assert_eq!(error.field, "spec.testData");
        assert!(error.problem.starts_with(expected), "{error}");
    }
}

#[test]
fn data_that_unpacks_without_end_is_refused() {
    let one_mib = STANDARD_NO_PAD.decode(packed("a".repeat(1 << 20))).unwrap();
    let error = samples::objects(spec(1, one_mib.repeat(500))).unwrap_err();
    assert!(error.problem.starts_with("it is more than 32 MiB"), "{error}");
}
