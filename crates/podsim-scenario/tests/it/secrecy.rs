//! No mistake and no failure quotes the value of a Secret, however short.

use crate::{read, run};

fn scenario(secret: &str, step: &str) -> String {
    format!(
        "version: 1\nsteps:\n  - apply: {{apiVersion: v1, kind: Secret, metadata: {{name: db}}, {secret}}}\n  - {step}"
    )
}

#[track_caller]
fn assert_hidden(text: impl ToString, shown: &str) {
    let text = text.to_string();
    assert!(text.contains(shown), "{text}");
    for value in ["9731", "OTczMQ", "8642", "ODY0Mg", "correct-horse"] {
        assert!(!text.contains(value), "{text}");
    }
}

#[test]
fn a_failed_match_says_only_that_the_values_differ() {
    let pin = "stringData: {pin: '9731'}";
    for (asked, shown) in [
        ("{data: {pin: ODY0Mg==}}", r#"data.pin: expected "(hidden 2)", found "(hidden 1)""#),
        ("{data: null}", "data: expected nothing"),
        ("{metadata: {annotations: null}, type: other}", "type: expected"),
    ] {
        let step = format!("expect: {{object: secret/db, match: {asked}, within: 1s}}");
        assert_hidden(run(&scenario(pin, &step)).failure.unwrap(), shown);
    }
}

#[test]
fn a_refused_step_is_quoted_without_the_values() {
    let refused = scenario("type: kubernetes.io/tls, stringData: {pin: '9731'}", "wait: 1s");
    assert_hidden(run(&refused).failure.unwrap(), "stringData: {pin: ******}");
    let patch = "patch: {object: secret/db, type: json, with: [{op: test, path: /data/pin, value: ODY0Mg==}]}";
    assert_hidden(
        run(&scenario("stringData: {pin: '9731'}", patch)).failure.unwrap(),
        "was refused",
    );
}

#[test]
fn a_copy_in_another_object_is_hidden() {
    let steps = "apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {url: 'db://correct-horse@db'}}
  - expect: {object: configmap/copy, match: {data: {url: other}}, within: 1s}";
    let failure = run(&scenario("stringData: {password: correct-horse}", steps)).failure.unwrap();
    assert_hidden(failure, r#"found "db://(hidden 1)@db""#);
}

#[test]
fn a_step_that_quotes_a_value_is_shown_without_it() {
    let step = "expect: {object: configmap/copy, match: {data: {url: correct-horse}}, within: 1s}";
    let failure = run(&scenario("stringData: {password: correct-horse}", step)).failure.unwrap();
    assert_hidden(
        failure.report(),
        "4 |   - expect: {object: configmap/copy, match: {data: {url: (hidden",
    );
}

#[test]
fn a_mistake_in_a_secret_is_shown_without_the_values() {
    for (secret, shown) in [
        ("stringData: {pin: 9731}", "put it in quotes"),
        ("stringdata: {pin: '9731'}", "did you mean `stringData`?"),
        ("stringData: correct-horse", "expected a mapping"),
        ("stringData: {pin: '9731'", "story.yaml:"),
        ("stringData: {password: correct-horse]", "story.yaml:3"),
    ] {
        assert_hidden(read(&scenario(secret, "wait: 1s")).unwrap_err(), shown);
    }
}
