//! The expected values are what kubectl 1.34 makes of the same text.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn values(text: impl AsRef<[u8]>) -> Vec<Value> {
    objects(text.as_ref()).unwrap().into_iter().map(|(_, value)| value).collect()
}

fn failure(text: impl AsRef<[u8]>) -> (u32, Cause) {
    let error = read(text.as_ref()).unwrap_err();
    (error.place.line, error.cause)
}

#[test]
fn scalars_are_yaml_1_1() {
    assert_eq!(
        values("[y, Off, yES, 0644, 0o17, 0x1F, -0b11, 089, 1_0, .5, 1.0, 1e3, ~, 12:30, 1e999]"),
        [json!([
            true, false, "yES", 420, 15, 31, -3, 89, 10, 0.5, 1, 1000, null, "12:30", "1e999"
        ])]
    );
    assert_eq!(
        values("['no', \"1\", !!str 5, !!int '5', !other 5, !!binary aGk=, 2001-01-01, -inf]"),
        [json!(["no", "1", "5", 5, "5", "hi", "2001-01-01", "-inf"])]
    );
    assert_eq!(
        values("{on: a, 010: b, 1.50: c, d: }"),
        [json!({"true": "a", "8": "b", "1.5": "c", "d": null})]
    );
}

#[test]
fn what_comes_later_wins_but_the_first_of_a_merged_list() {
    let text = "- &a {p: 1, q: 1}\n- {p: 0, <<: [*a, {q: 2, r: 2}], r: 3}\n- {'<<': 1}";
    let [document] = &parse(text).unwrap()[..] else { panic!("one document") };
    assert_eq!(document.root.to_json()[1], json!({"p": 1, "q": 1, "r": 3}));
    assert_eq!(document.root.to_json()[2], json!({"<<": 1}));
    assert_eq!(document.duplicates, []);
}

#[test]
fn a_repeated_key_is_noted() {
    let document = parse("a: 1\nb: 2\na: 3\n").unwrap().remove(0);
    assert_eq!(document.root.to_json(), json!({"a": 3, "b": 2}));
    let [Duplicate { key, first, place }] = &document.duplicates[..] else { panic!("one") };
    assert_eq!((key.as_str(), first.line, place.line), ("a", 1, 3));
}

#[test]
fn encodings_and_line_ends_leave_no_trace() {
    let text = "\u{feff}a: |\r\n  é\r\nb: c\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(values(bytes), [json!({"a": "é\n", "b": "c"})]);
    }
    assert_eq!(failure(b"a: 1\nb: caf\xe9"), (2, Cause::Encoding("UTF-8")));
}

#[test]
fn json_may_hold_tabs_escapes_and_several_objects() {
    let found = objects(b"{\n\t\"a\": \"\\/\\ud83d\\ude80\"\n}\n{\"b\":1}").unwrap();
    assert_eq!(found[0].1, json!({"a": "/🚀"}));
    assert_eq!((found[1].0.line, &found[1].1), (4, &json!({"b": 1})));
}

#[test]
fn lists_are_flattened_and_empty_documents_skipped() {
    let text = "---\n# nothing\n---\nkind: List\nitems:\n- {kind: A}\n\
                - {apiVersion: v1, kind: PodList, items: [{}]}\n---\n{kind: AllowList}";
    let pod = json!({"apiVersion": "v1", "kind": "Pod"});
    assert_eq!(values(text), [json!({"kind": "A"}), pod, json!({"kind": "AllowList"})]);
}

#[test]
fn mistakes_have_a_line_and_a_cause() {
    assert_eq!(failure("a:\n\t- b"), (2, Cause::Tab));
    assert_eq!(failure("a: 1\nb: {{ .Values.b }}"), (2, Cause::Key));
    assert_eq!(failure("<<: 1"), (1, Cause::Merge));
    assert_eq!(failure("&a [*a]"), (1, Cause::CircularAlias));
    assert_eq!(failure("a: .inf"), (1, Cause::Scalar(".inf".into())));
    let (_, pasted) = failure("a: b\nc:\u{a0}d\ne: f\n");
    assert!(pasted.to_string().contains("line 2 has a no-break space"), "{pasted}");
}

#[test]
fn oversized_input_is_refused() {
    assert_eq!(failure("[".repeat(100_000)).1, Cause::TooDeep);
    let chain = |width: usize, length: usize| {
        let link = |n| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(width));
        format!("- &a0 x\n{}", (0..length).map(link).collect::<String>())
    };
    assert_eq!(failure(chain(10, 12)).1, Cause::TooManyAliases);
    assert_eq!(failure(chain(1, 200)).1, Cause::TooDeep);
    assert!(read_bounded(std::io::repeat(b' '), 1 << 20).is_err());
}

#[test]
fn the_line_breaks_of_unicode_read_back() {
    for text in ["G\u{2029}", "a\u{2028}b\nc\n", "\u{85}", "\\0\u{2028}\0QUOTE"] {
        let value = json!([{ text: [text, "on"] }]);
        assert_eq!(values(to_string(&value).unwrap()), [value]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(text in "yes|n|Off|<<|~|\\.inf|QUOTE|[0-9_.xoe+-]{0,5}|\\PC{0,8}|[a\n :#]{0,6}") {
        let value = json!({ &text: [&text, "on"] });
        prop_assert_eq!(values(to_string(&value).unwrap()), [value]);
    }
}
