use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::ApiError;

fn manager(name: &str, second: i64) -> Manager<'_> {
    Manager {
        name,
        api_version: "v1",
        subresource: "",
        now: Timestamp::from_second(second).unwrap(),
        resets: &["status"],
    }
}

fn schema() -> Schema {
    Schema::builtin(Default::default(), "v1", "Pod").unwrap()
}

fn pod(metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

fn labelled(labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": labels}})
}

fn applied(live: Option<&Value>, name: &str, config: &Value) -> Result<Value, ApiError> {
    apply(live, config.clone(), &schema(), &manager(name, 0), false)
}

fn updated(old: Option<&Value>, manager: &Manager, mut new: Value) -> Value {
    schema().decode(&mut new).unwrap();
    track_update(old, &mut new, &schema(), manager);
    new
}

/// Each manager with its paths, in the order of the entries.
fn owners(object: &Value) -> Vec<String> {
    let line = |entry: &entries::Entry| {
        format!("{}: {}", entry.identity().name, element::paths(&entry.fields).join(" "))
    };
    Entries::of(object).0.iter().map(line).collect()
}

#[test]
fn an_update_takes_the_fields_that_it_changes() {
    let first = updated(None, &manager("one", 0), labelled(json!({"a": "1", "b": "1", "c": "1"})));
    let mut edit = labelled(json!({"a": "1", "b": "2"}));
    edit["status"] = json!({"phase": "Failed"});
    let second = updated(Some(&first), &manager("two", 1), edit);
    assert_eq!(
        owners(&second),
        ["one: .metadata.labels .metadata.labels.a", "two: .metadata.labels.b"]
    );
    assert_eq!(second["metadata"]["managedFields"][1]["time"], "1970-01-01T00:00:01Z");
}

#[test]
fn items_that_share_a_key_are_one_field() {
    let spec =
        json!({"containers": [{"name": "c", "env": [{"name": "X", "value": "1"}, {"name": "X"}]}]});
    let object = updated(None, &manager("one", 0), pod(json!({}), spec));
    let container = &object["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:containers"][r#"k:{"name":"c"}"#];
    assert_eq!(container["f:env"], json!({".": {}, r#"k:{"name":"X"}"#: {}}));
}

#[test]
fn cleared_managers_stay_away_until_the_first_apply() {
    let first = updated(None, &manager("one", 0), labelled(json!({"a": "1"})));
    for reset in [json!([]), json!([{}])] {
        let cleared = updated(
            Some(&first),
            &manager("two", 0),
            pod(json!({"managedFields": reset}), json!({})),
        );
        let edited = updated(Some(&cleared), &manager("two", 0), labelled(json!({"a": "2"})));
        assert_eq!(edited["metadata"], json!({"labels": {"a": "2"}}));
        let refusal = applied(Some(&edited), "three", &labelled(json!({"a": "3"}))).unwrap_err();
        let expected = r#"Apply failed with 1 conflict: conflict with "before-first-apply" using v1: .metadata.labels.a"#;
        assert_eq!(refusal.message, expected);
    }
}

#[test]
fn malformed_entries_from_a_client_are_ignored() {
    let first = updated(None, &manager("one", 0), labelled(json!({"a": "1"})));
    let mut edit = first.clone();
    edit["metadata"]["managedFields"][0]["fieldsV1"] = json!({"k:nonsense": {}});
    assert_eq!(updated(Some(&first), &manager("two", 0), edit), first);
}

#[test]
fn the_oldest_of_many_updaters_are_folded() {
    let mut object = updated(None, &manager("m0", 0), labelled(json!({"l0": ""})));
    for index in 1..12 {
        let mut edit = object.clone();
        edit["metadata"]["labels"][format!("l{index}")] = "".into();
        object = updated(Some(&object), &manager(&format!("m{index}"), index), edit);
    }
    let owners = owners(&object);
    assert_eq!(owners.len(), 10);
    let folded = "ancient-changes: .metadata.labels .metadata.labels.l0 .metadata.labels.l1 .metadata.labels.l2";
    assert_eq!(owners[..2], [folded, "m3: .metadata.labels.l3"]);
}

#[test]
fn conflicts_name_items_by_their_keys_and_force_takes_them() {
    let ports = |name: &str| {
        let ports =
            json!([{"containerPort": 443, "name": name}, {"containerPort": 80, "name": name}]);
        pod(json!({}), json!({"containers": [{"name": "c", "ports": ports}]}))
    };
    let live = applied(None, "one", &ports("x")).unwrap();
    let expected = r#"Apply failed with 2 conflicts: conflicts with "one":
- .spec.containers[name="c"].ports[containerPort=80,protocol="TCP"].name
- .spec.containers[name="c"].ports[containerPort=443,protocol="TCP"].name"#;
    assert_eq!(applied(Some(&live), "two", &ports("y")).unwrap_err().message, expected);
    let forced = apply(Some(&live), ports("y"), &schema(), &manager("two", 0), true).unwrap();
    assert_eq!(
        applied(Some(&forced), "one", &ports("x")).unwrap_err().message,
        expected.replace("one", "two")
    );
}

#[test]
fn a_configuration_must_fit_the_schema() {
    for (spec, problem) in [
        (json!({"colour": 1}), ".spec.colour: field not declared in schema"),
        (json!({"hostPID": "x"}), ".spec.hostPID: expected boolean, got &{x}"),
        (
            json!({"volumes": [{"name": "v"}, {"name": "v"}]}),
            r#".spec.volumes: duplicate entries for key [name="v"]"#,
        ),
    ] {
        let refusal = applied(None, "one", &pod(json!({"name": "a"}), spec)).unwrap_err();
        assert_eq!(
            refusal.message,
            format!("failed to create typed patch object (/a; /v1, Kind=Pod): {problem}")
        );
    }
}

#[test]
fn kubectl_takes_over_what_it_applied_client_side() {
    const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let mut created = labelled(json!({"same": "1", "edited": "2"}));
    created["metadata"]["annotations"] =
        json!({ANNOTATION: labelled(json!({"same": "1", "edited": "1"})).to_string()});
    let live = updated(None, &manager("kubectl-client-side-apply", 0), created);

    let config = labelled(json!({"same": "3"}));
    assert!(applied(Some(&live), "other", &config).is_err());
    assert!(applied(Some(&live), "kubectl", &labelled(json!({"edited": "3"}))).is_err());
    let object = applied(Some(&live), "kubectl", &config).unwrap();
    let expected =
        "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"labels\":{\"same\":\"3\"}}}\n";
    assert_eq!(object["metadata"]["annotations"][ANNOTATION], expected);
}

#[test]
fn owners_of_parts_own_the_whole_once_it_is_atomic() {
    let widget = |map_type: &str| {
        let spec = json!({"type": "object", "additionalProperties": {"type": "string"}, "x-kubernetes-map-type": map_type});
        Schema::custom(&json!({"type": "object", "properties": {"spec": spec}}))
    };
    let live = apply(
        None,
        pod(json!({}), json!({"a": "1"})),
        &widget("granular"),
        &manager("one", 0),
        false,
    )
    .unwrap();
    let refusal = apply(
        Some(&live),
        pod(json!({}), json!({"b": "1"})),
        &widget("atomic"),
        &manager("two", 0),
        false,
    );
    assert_eq!(
        refusal.unwrap_err().message,
        r#"Apply failed with 1 conflict: conflict with "one": .spec"#
    );
}

#[test]
fn respelling_a_value_keeps_the_time() {
    let config = pod(json!({}), json!({"overhead": {"cpu": "1000m"}}));
    let live = applied(None, "one", &config).unwrap();
    let mut again = apply(Some(&live), config, &schema(), &manager("one", 60), false).unwrap();
    assert_ne!(again, live);
    keep_times_if_unchanged(&live, &mut again);
    assert_eq!(again, live);
}

/// A configuration whose labels, finalizers and containers all have names that start with `prefix`.
fn config(prefix: &'static str) -> impl Strategy<Value = Value> {
    let names = move || {
        let names = ["a", "b", "c"].map(|name| format!("{prefix}{name}")).to_vec();
        prop::sample::subsequence(names, 1..=3).prop_shuffle()
    };
    (names(), names(), names(), names(), "[12]").prop_map(
        |(labels, finalizers, containers, env, value)| {
            let labels: serde_json::Map<_, _> =
                labels.into_iter().map(|key| (key, json!(value))).collect();
            let env: Vec<_> =
                env.iter().map(|name| json!({"name": name, "value": value})).collect();
            let containers: Vec<_> =
                containers.iter().map(|name| json!({"name": name, "env": env})).collect();
            pod(
                json!({"labels": labels, "finalizers": finalizers}),
                json!({"containers": containers}),
            )
        },
    )
}

/// The same with names that need escapes, fields that nobody owns, repeated keys, or nothing at all.
fn edited_config() -> impl Strategy<Value = Value> {
    let config =
        prop_oneof![4 => config("\"é\\"), 4 => config(""), 1 => Just(pod(json!({}), json!({})))];
    (config, prop::option::of("[ab]"), any::<bool>()).prop_map(|(mut config, name, repeats)| {
        config["metadata"].set("name", name);
        if let Some(containers) = config["spec"].get_mut("containers").and_then(Value::as_array_mut)
        {
            containers.extend(repeats.then(|| containers[0].clone()));
        }
        config
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn tracking_in_text_gives_the_same_bytes(
        first in config("\"é\\"),
        writes in prop::collection::vec((edited_config(), 0..4_usize, 0..2_i64), 1..8),
        is_applied: bool,
    ) {
        let mut live = is_applied.then(|| applied(None, "m0", &first).unwrap());
        let mut now = 0;
        for (mut new, writer, pause) in writes {
            now += pause;
            let manager = manager(["m0", "m1", "m\"2", ""][writer], now);
            schema().decode(&mut new).unwrap();
            let expected = updated(live.as_ref(), &manager, new.clone());
            let stored = live.as_mut().map(|live| live["metadata"].remove("managedFields").to_string());
            let entries = track_in_text(live.as_ref().zip(stored.as_deref()), &new, &schema(), &manager);
            let entries = entries.map_or("null".to_owned(), |it| String::from_utf8(it).unwrap());
            prop_assert_eq!(entries, expected["metadata"]["managedFields"].to_string());
            live = Some(expected);
        }
    }

    #[test]
    fn applying_twice_changes_nothing(theirs in config(""), ours in config("")) {
        let live = updated(None, &manager("them", 0), theirs);
        let once = apply(Some(&live), ours.clone(), &schema(), &manager("us", 1), true).unwrap();
        prop_assert_eq!(apply(Some(&once), ours, &schema(), &manager("us", 2), false).unwrap(), once);
    }

    #[test]
    fn a_lone_applier_gets_exactly_its_last_configuration(first in config(""), second in config("")) {
        let live = applied(None, "us", &first).unwrap();
        prop_assert_eq!(applied(Some(&live), "us", &second).unwrap(), applied(None, "us", &second).unwrap());
    }

    #[test]
    fn an_applier_that_withdraws_leaves_no_trace(theirs in config("x"), ours in config("y")) {
        let before = applied(None, "them", &theirs).unwrap();
        let both = applied(Some(&before), "us", &ours).unwrap();
        prop_assert_eq!(applied(Some(&both), "us", &json!({"apiVersion": "v1", "kind": "Pod"})).unwrap(), before);
    }
}
