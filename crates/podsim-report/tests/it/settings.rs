//! What is said of wrong settings.

use podsim_report::Settings;

#[test]
fn the_example_and_an_empty_file_are_read() {
    for text in [include_str!("../../examples/settings.yaml"), "", "# nothing\n", "\u{feff}{}\r\n"]
    {
        Settings::read(text.as_bytes()).unwrap();
    }
}

#[test]
fn a_mistake_names_its_place_and_its_cause() {
    let rule =
        |rule: &str| format!("errorCategories: {{categories: [{{name: a, rules: [{rule}]}}]}}");
    let twice = "{name: a, rules: [{onConditions: [Evicted]}]}";
    for (text, place, cause) in [
        ("selctor: a".into(), "selctor", "unknown field `selctor`"),
        ("selector: a in b".into(), "selector", ""),
        ("keys: {run: no spaces}".into(), "keys.run", "name part"),
        ("prefix: Report/".into(), "prefix", "subdomain"),
        ("namespace: a/b".into(), "namespace", "label"),
        ("killAfter: 30".into(), "killAfter", "lacks a unit"),
        ("debug: {maxPodEvents: -1}".into(), "debug.maxPodEvents", "-1"),
        ("queue: {maxBatchBytes: 49}".into(), "queue.maxBatchBytes", "1024 or more"),
        ("queue: {maxBytes: 2000}".into(), "queue.maxBytes", "no less than"),
        ("queue: {timeout: 0s}".into(), "queue.timeout", "from 1ms"),
        (
            "pendingChecks: {events: [{regexp: '(', type: Warning, action: Fail}]}".into(),
            "pendingChecks.events[0].regexp",
            "unclosed group",
        ),
        (rule("{hint: x}"), "errorCategories.categories[0].rules[0]", "exactly one of"),
        (
            rule("{onConditions: [Tired]}"),
            "errorCategories.categories[0].rules[0].onConditions[0]",
            "OOMKilled",
        ),
        (
            format!("errorCategories: {{categories: [{twice}, {twice}]}}"),
            "errorCategories.categories[1].name",
            "earlier",
        ),
        ("holdPods: true\nholdPods: false".into(), "", "line 2: the key `holdPods` is repeated"),
        ("[a]".into(), "", "must be a mapping"),
        ("pendingChecks: [false]".into(), "pendingChecks", "must not be a list"),
        ("{}\n---\n{}".into(), "", "second document"),
    ] {
        let error = text.parse::<Settings>().unwrap_err();
        assert!(error.place == place && error.cause.contains(cause), "{text}: {error}");
    }
}
