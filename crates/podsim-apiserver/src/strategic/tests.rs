use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn patched(
    api_version: &str,
    kind: &str,
    mut object: Value,
    patch: Value,
) -> Result<Value, String> {
    let schema = Schema::builtin(Default::default(), api_version, kind).unwrap();
    apply(&mut object, patch, &schema).map(|()| object).map_err(|error| error.to_string())
}

fn named(names: &str) -> Vec<Value> {
    let item = |word: &str| match word.strip_prefix('-') {
        Some(name) => json!({"name": name, "$patch": "delete"}),
        None => json!({"name": word}),
    };
    names.split_whitespace().map(item).collect()
}

#[test]
fn lists_end_up_in_the_real_servers_order() {
    for (live, patch, order, expected) in [
        ("a b", "c", None, "c a b"),
        ("a b c", "b d", None, "a b d c"),
        ("a b c", "c a", None, "b c a"),
        ("a b c", "-b", None, "a c"),
        ("a b", "c", Some("b c a"), "b c a"),
        ("a x b", "", Some("b a"), "x b a"),
        ("x a", "b", Some("b a"), "b x a"),
        ("x a", "b -a", Some("b"), "x b"),
    ] {
        let mut spec = json!({"containers": named(patch)});
        if let Some(order) = order {
            spec["$setElementOrder/containers"] = named(order).into();
        }
        let pod = patched(
            "v1",
            "Pod",
            json!({"spec": {"containers": named(live)}}),
            json!({"spec": spec}),
        );
        assert_eq!(
            pod.unwrap()["spec"]["containers"],
            json!(named(expected)),
            "{live} with {patch}"
        );
    }
}

#[test]
fn directives_replace_retain_and_delete() {
    let live = json!({
        "metadata": {"finalizers": ["a", "b"], "labels": {"old": "1"}},
        "spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}},
    });
    let patch = json!({
        "metadata": {
            "finalizers": ["c"],
            "$deleteFromPrimitiveList/finalizers": ["a"],
            "labels": {"$patch": "replace", "new": "2"},
            "annotations": {"$patch": "replace", "lost": "3"},
        },
        "spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}},
    });
    let expected = json!({
        "metadata": {"finalizers": ["c", "b"], "labels": {"new": "2"}},
        "spec": {"strategy": {"type": "Recreate"}},
    });
    assert_eq!(patched("apps/v1", "Deployment", live, patch), Ok(expected));
}

#[test]
fn malformed_patches_are_refused() {
    for (spec, message) in [
        (
            json!({"containers": [{"image": "x"}]}),
            "map: map[image:x] does not contain declared merge key: name",
        ),
        (json!({"$patch": "mend"}), "unknown patch type: mend in map: map[$patch:mend]"),
        (json!({"$retainKeys": [], "nodeName": "n"}), "invalid patch format of retainKeys"),
        (json!({"containers": [1]}), "list element types are not identical: [[map[name:a]] [1]]"),
        (
            json!({"containers": named("b"), "$setElementOrder/containers": named("a")}),
            "The order in patch list:\n[map[name:b]]\n doesn't match $setElementOrder list:\n[map[name:a]]\n",
        ),
    ] {
        let result = patched(
            "v1",
            "Pod",
            json!({"spec": {"containers": named("a")}}),
            json!({"spec": spec}),
        );
        assert_eq!(result, Err(message.to_owned()));
    }
}

#[test]
fn a_three_way_patch_of_a_custom_kind_is_a_merge_patch() {
    let last = json!({"spec": {"gone": 1, "list": [1]}});
    let desired = json!({"spec": {"same": 1, "list": [1, 2]}});
    let live = json!({"spec": {"gone": 1, "same": 1, "theirs": 1, "list": [1]}});
    let expected = ThreeWayPatch::Merge(json!({"spec": {"gone": null, "list": [1, 2]}}));
    assert_eq!(three_way_patch("example.com/v1", "Widget", &last, &desired, &live), expected);
}

fn some_of(names: &'static [&str]) -> impl Strategy<Value = Vec<&'static str>> {
    prop::sample::subsequence(names, 1..=names.len()).prop_shuffle()
}

prop_compose! {
    /// A pod with keyed lists two deep, a set, a map, and a list whose items retain keys.
    fn pod()(
        containers in some_of(&["a", "b", "c"]),
        env in some_of(&["X", "Y", "Z"]),
        finalizers in some_of(&["f", "g", "h"]),
        labels in prop::collection::btree_map("[kl]", "[12]", 0..3),
        source in "emptyDir|downwardAPI",
        value in "[12]",
    ) -> Value {
        let env: Vec<_> = env.iter().map(|name| json!({"name": name, "value": value})).collect();
        let containers: Vec<_> = containers.iter().map(|name| json!({"name": name, "env": env})).collect();
        json!({
            "metadata": {"labels": labels, "finalizers": finalizers},
            "spec": {"containers": containers, "volumes": [{"name": "v", source: {}}]},
        })
    }
}

fn client_side_apply(last: &Value, desired: &Value, live: Value) -> Value {
    let ThreeWayPatch::Strategic(patch) = three_way_patch("v1", "Pod", last, desired, &live) else {
        panic!("a pod is built in");
    };
    patched("v1", "Pod", live, patch).unwrap()
}

proptest! {
    #[test]
    fn a_three_way_patch_reaches_the_desired_object(last in pod(), desired in pod()) {
        prop_assert_eq!(client_side_apply(&last, &desired, last.clone()), desired);
    }

    #[test]
    fn a_three_way_patch_keeps_what_others_added(last in pod(), mut desired in pod()) {
        let theirs = json!({"metadata": {"labels": {"theirs": "1"}}, "spec": {"containers": named("theirs")}});
        let live = patched("v1", "Pod", last.clone(), theirs).unwrap();
        let mut result = client_side_apply(&last, &desired, live);
        let containers = result["spec"]["containers"].as_array_mut().unwrap();
        prop_assert_eq!(containers.extract_if(.., |container| container["name"] == "theirs").count(), 1);
        desired["metadata"]["labels"]["theirs"] = "1".into();
        prop_assert_eq!(result, desired);
    }

    #[test]
    fn nothing_to_change_gives_an_empty_patch(pod in pod()) {
        prop_assert_eq!(three_way_patch("v1", "Pod", &pod, &pod, &pod), ThreeWayPatch::Strategic(json!({})));
    }
}
