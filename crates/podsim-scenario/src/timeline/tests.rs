use std::sync::Arc;

use podsim_apiserver::{Object, ResourceId};
use serde_json::{Value, json};

use super::*;

/// The timeline of one object's versions, each at its second.
fn told(resource: &ResourceId, versions: impl IntoIterator<Item = (i64, Value)>) -> String {
    let mut timeline = Timeline::new(Timestamp::UNIX_EPOCH, "");
    let mut previous = None;
    for (second, version) in versions {
        let object = Arc::new(Object::new(resource.clone(), &version));
        let kind = if previous.is_some() { ChangeKind::Modified } else { ChangeKind::Added };
        let (at, previous) =
            (Timestamp::from_second(second).unwrap(), previous.replace(object.clone()));
        timeline.record(&Change { kind, at, object, previous, writer: "test".into(), instance: 0 });
    }
    timeline.to_string()
}

#[test]
fn a_custom_kind_shows_its_changed_fields_under_a_steady_name() {
    let widget = |spec: Value| {
        let metadata = json!({"name": "w-x7k2p", "generateName": "w-", "uid": "1"});
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec})
    };
    let versions = [
        (0, widget(json!({"size": 1, "colour": "red"}))),
        (5, widget(json!({"size": 2, "colour": "red"}))),
        (5, widget(json!({"size": 3, "note": "see w-x7k2p\u{1b}"}))),
    ];
    assert_eq!(
        told(&ResourceId::new("example.com", "widgets"), versions),
        "0s  widget/w-#1  created\n5s  widget/w-#1  spec.size=3, spec.note=see w-#1\\u{1b}, no spec.colour\n"
    );
}

#[test]
fn a_secret_shows_its_keys_and_never_their_values() {
    let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data});
    let text = told(
        &ResourceId::SECRETS,
        [(0, secret(json!({"token": "b2xk"}))), (1, secret(json!({"token": "aHVudGVy"})))],
    );
    assert_eq!(text, "0s  secret/s  created\n1s  secret/s  data.token set\n");
}
