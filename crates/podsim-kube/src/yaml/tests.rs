//! The expected values are what kubectl 1.34 makes of the same text.

use std::ops::ControlFlow;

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
    assert_eq!(failure("a: .inf"), (1, Cause::Scalar));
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
    for text in ["G\u{2029}", "a\u{2028}b\nc\n", "\u{85}", "\\0\u{2028}\0"] {
        let value = json!([{ text: [text, "on"] }]);
        assert_eq!(values(to_string(&value).unwrap()), [value]);
    }
}

#[test]
fn the_line_breaks_of_unicode_are_read_as_breaks() {
    for (text, next_line, separator) in [
        ("v: 'a^    b'", "a b", "a^b"),
        ("v: 'a  ^  ^  b'", "a\nb", "a^^b"),
        ("v: 'a^\n  b'", "a\nb", "a^\nb"),
        ("v: 'a\r\n^  b'", "a\nb", "a^b"),
        ("v: \"a\\^  b\"", "ab", "ab"),
        ("v: a^  b", "a b", "a^b"),
        ("v: a^w: b", "a", "a"),
        ("# note^v: a", "a", "a"),
        ("v: |\n  a^  b\n", "a\nb\n", "a^b\n"),
        ("v: |\n  a^w: b", "a\n", "a^"),
        ("v: |-\n  a^", "a", "a"),
        ("v: |+\n  a^^\nw: 1", "a\n\n\n", "a^^\n"),
        ("v: |^  a\n", "a\n", "a\n"),
        ("v: |2\n^  a\n", "\na\n", "^a\n"),
        ("v: >\n  a^  b\n  c\n^  d\n", "a b c\nd\n", "a^b c^d\n"),
    ] {
        for (mark, expected) in
            [("\u{85}", next_line), ("\u{2028}", separator), ("\u{2029}", separator)]
        {
            let text = text.replace('^', mark);
            assert_eq!(values(&text)[0]["v"], expected.replace('^', mark), "{text:?}");
        }
    }
}

#[test]
fn a_place_counts_lines_as_an_editor_does() {
    let root = parse("a: 'x\u{2028} y'\u{85}b: 1\nc: 2").unwrap().remove(0).root;
    assert_eq!(root.get("b").unwrap().place, Place { line: 1, column: 14, width: 1 });
    assert_eq!(root.get("c").unwrap().place, Place { line: 2, column: 4, width: 1 });
}

#[test]
fn json_may_hold_what_yaml_refuses_or_changes() {
    for text in ["\u{7f}", "â\u{80}\u{99}", "a \u{85} b", "a \u{2028} b", "\u{ffff}", "\0"] {
        let value = json!({ text: [text], "k".repeat(2000): {"<<": {"a": 1}} });
        assert_eq!(values(format!("{value}{value:#}")), [value.clone(), value]);
    }
    assert_eq!(
        values("[\"\\ud83dx\\ude80\", 1.0, 1E3, -0, 0.5] [{\"a\"\n:\nnull}]"),
        [json!(["\u{fffd}x\u{fffd}", 1, 1000, 0, 0.5]), json!([{"a": null}])]
    );
}

#[test]
fn json_has_the_places_and_the_repeated_keys_that_yaml_gives_it() {
    let text = "{\"é\": [1.5, null, true, \"a\\n\"],\r\n \"b\": {\"c\":{}, \"c\": -2}}";
    let as_json = parse(&format!("\n{text}")).unwrap();
    assert_eq!(as_json, parse(&format!("# not JSON\n{text}")).unwrap());
    assert_eq!(as_json[0].duplicates[0].place, Place { line: 3, column: 16, width: 3 });
}

#[test]
fn yaml_may_start_like_json() {
    assert_eq!(values("{a: b}"), [json!({"a": "b"})]);
    assert_eq!(values("{\"a\": 010, # note\n \"b\": [1,],}"), [json!({"a": 8, "b": [1]})]);
    let found = objects(b"{\"a\": 1} # note\n---\nb: 2").unwrap();
    assert_eq!((found[1].0.line, &found[1].1), (3, &json!({"b": 2})));
}

#[test]
fn a_mistake_in_json_has_its_line_and_its_column() {
    for (text, line, column, words) in [
        ("{\n \"é\": 1 \"b\": 2\n}", 2, 9, "invalid JSON: expected `,` or `}`"),
        ("{\"a\": 1}\n{\"a\": \"b,\n\"c\": 1}", 2, 10, "invalid JSON: control character"),
        ("[{\"a\": \"\u{7f}\",\n}]", 2, 1, "invalid JSON: trailing comma"),
        ("{\"a\": [\n1", 2, 1, "invalid JSON: the text ends"),
        ("{a: [}", 1, 5, "invalid YAML"),
    ] {
        let Error { place, cause } = parse(text).unwrap_err();
        assert_eq!((place.line, place.column), (line, column), "{text}: {cause}");
        assert!(cause.to_string().starts_with(words), "{text}: {cause}");
    }
}

#[test]
fn a_mistake_quotes_no_value() {
    for text in ["a: !!int Z9", "a: !!binary Z9~", "a: @Z9", "a: \"\\Z9\"", "{\"a\": \"\\Z9\"}"] {
        let said = failure(text).1.to_string();
        assert!(!said.contains(['Z', '9', '@']), "{said}");
    }
}

fn pieces(mut source: impl Read) -> Result<Vec<(usize, Parent, Value)>, Error> {
    let mut pieces = Vec::new();
    stream(&mut source, &mut |Piece { document, depth, parent }| {
        pieces.push((depth, parent, document.root.to_json()));
        ControlFlow::Continue(())
    })?;
    Ok(pieces)
}

#[test]
fn a_stream_gives_the_items_and_then_their_list() {
    let text = "apiVersion: v1\nitems:\n- {spec: {items: [1]}}\n\
                - {apiVersion: v1, kind: PodList, items: [{}]}\n\
                - {apiVersion: shop.example/v1, items: [2]}\nkind: List";
    let pods = Parent::List { api_version: "v1".into(), kind: "PodList".into() };
    assert_eq!(
        pieces(text.as_bytes()).unwrap(),
        [
            (2, Parent::Untold, json!({"spec": {"items": [1]}})),
            (4, pods, json!({})),
            (2, Parent::Untold, json!({"apiVersion": "v1", "kind": "PodList", "items": []})),
            (2, Parent::Untold, json!({"apiVersion": "shop.example/v1", "items": [2]})),
            (0, Parent::None, json!({"apiVersion": "v1", "kind": "List", "items": []})),
        ]
    );
}

#[test]
fn a_stream_may_be_longer_than_a_piece_may() {
    let item = format!("{{\"a\": \"{}\"}},\n", "x".repeat(MAX_PIECE_BYTES / 8));
    for start in ["[", "---\n["] {
        let text = format!("{start}{}{{}}]", item.repeat(10));
        assert_eq!(pieces(text.as_bytes()).unwrap().len(), 12);
        let endless = start.as_bytes().chain(&b"\""[..]).chain(std::io::repeat(b'x'));
        assert_eq!(pieces(endless).unwrap_err().cause, Cause::LargePiece);
    }
}

#[test]
fn a_stream_must_be_utf_8() {
    for bytes in [&b"a: 1\nb: caf\xe9"[..], b"{\n\"b\": \"caf\xe9\"}", b"a: 1\nb\0"] {
        let Error { place, cause } = pieces(bytes).unwrap_err();
        assert_eq!((place.line, cause), (2, Cause::Encoding("UTF-8")));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(text in "yes|n|Off|<<|~|\\.inf|[0-9_.xoe+-]{0,5}|\\PC{0,8}|[a\n :#]{0,6}") {
        let value = json!({ &text: [&text, "on"] });
        prop_assert_eq!(values(to_string(&value).unwrap()), [value]);
    }

    #[test]
    fn a_line_reads_back(text in "yes|~|[0-9_.xoe+-]{0,5}|\\PC{0,8}|[a\n :#,?{}\\[\\]-]{0,6}") {
        let line = to_line(&text).unwrap();
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(values(format!("v: {{{line}: {line}}}")), [json!({"v": {&text: &text}})]);
    }

    /// serde_yaml writes these breaks as kubectl does: as they are, and followed by indentation.
    #[test]
    fn breaks_that_are_written_as_they_are_read_back(text in "[a \n\u{2028}\u{2029}']{1,8}") {
        let value = json!({"a": {"b": [&text, {&text: &text}]}, "c": 1});
        prop_assert_eq!(values(serde_yaml::to_string(&value).unwrap()), [value]);
    }
}
