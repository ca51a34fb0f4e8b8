//! What is written reads back through serde.

use podsim_story::{Check, Expectation, Fault, Step, Story, Subject};

#[test]
fn a_fault_is_written_as_it_was_read() {
    for text in [
        "{error: 500, verb: create, kind: pod, subresource: eviction, nth: 2}",
        "{error: 409, verb: update, precondition: true, nth: 1}",
        "{latency: 1.5s, controller: \"My: operator\", during: 10s..40s}",
        "{lostAnswer: true, verb: write}",
        "{lostAnswer: 504, name: \"no\"}",
        "{lag: 5s, kind: widgets.example.com, during: 10s..}",
        "{dropWatch: true}",
        "{dropWatch: 410, down: 1m, name: \"123\"}",
        "{staleRead: 30s}",
        "{staleRead: {writes: 2}, verb: list}",
        "{crash: after, down: 30s, verb: delete, name: db-*, nth: 1}",
        "{crash: onEvent, name: \"*-db\"}",
        "{secondInstance: 20s}",
        "{killPod: force, after: 3s, name: web-0}",
        "{killNode: 2m, after: 1s}",
    ] {
        let written = podsim_kube::yaml::read(text.as_bytes()).unwrap()[0].root.to_json();
        assert_eq!(serde_json::from_value::<Fault>(written).unwrap().to_string(), text);
    }
}

#[test]
fn of_two_checks_of_one_kind_neither_is_dropped() {
    let twice = Expectation::new(Subject::named("pod", "a"), [true, false].map(Check::Ready));
    let story = Story { steps: vec![Step::from(twice)], ..Story::default() };
    assert!(story.to_yaml().unwrap_err().to_string().contains("two checks `ready`"));
}
