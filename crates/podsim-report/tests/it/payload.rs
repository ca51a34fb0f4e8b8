//! The payload as it is written, read back, and described by its schema.

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};
use serde_json::{Value, from_value, json};

fn render(pod: Value, evidence: &Evidence<'_>) -> Option<PodDebugInfo> {
    let pod: Pod = from_value(pod).unwrap();
    PodDebugInfo::render(&pod, evidence, Trigger::StuckTerminating, &DebugSettings::default())
}

fn event(about: Value, mut fields: Value) -> Event {
    fields["involvedObject"] = about;
    fields["metadata"] = json!({});
    from_value(fields).unwrap()
}

/// One that has every field.
fn full_payload() -> PodDebugInfo {
    let exit = |code, reason| {
        let (started, finished) = ("2026-01-05T09:58:00Z", "2026-01-05T09:59:30Z");
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": finished}})
    };
    let pod = json!({
        "metadata": {
            "uid": "p",
            "deletionTimestamp": "2026-01-05T10:00:30Z",
            "deletionGracePeriodSeconds": 0,
            "finalizers": ["example.com/audit"],
        },
        "spec": {
            "nodeName": "n1",
            "restartPolicy": "OnFailure",
            "initContainers": [{"name": "proxy", "restartPolicy": "Always"}],
        },
        "status": {
            "phase": "Failed",
            "reason": "Evicted",
            "conditions": [
                {"type": "Ready", "status": "False"},
                {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"},
            ],
            "initContainerStatuses": [{"name": "proxy", "state": exit(0, "Completed")}],
            "containerStatuses": [
                {"name": "main", "restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": exit(137, "OOMKilled")},
                {"name": "blank"},
            ],
            "ephemeralContainerStatuses": [{"name": "debugger"}],
        },
    });
    let node: Node = from_value(json!({
        "metadata": {"name": "n1", "labels": {"armadaproject.io/pool": "", "secret": "x"}},
        "spec": {"unschedulable": true},
        "status": {"conditions": [
            {"type": "Ready", "status": "True"},
            {"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": " no network\n"},
        ]},
    }))
    .unwrap();
    let of_pod = || json!({"kind": "Pod", "uid": "p"});
    let series = json!({"count": 3, "lastObservedTime": "2026-01-05T10:00:02.900000Z"});
    let events = [
        event(
            of_pod(),
            json!({"type": "Warning", "reason": "Late", "reportingComponent": "kubelet", "series": series}),
        ),
        event(
            of_pod(),
            json!({"reason": "Early", "source": {"component": "scheduler"}, "lastTimestamp": "2026-01-05T10:00:02Z"}),
        ),
        event(of_pod(), json!({"reason": "Timeless", "firstTimestamp": "2026-01-05T11:00:00Z"})),
        event(json!({"kind": "Node", "name": "n1"}), json!({"message": "it rebooted "})),
        event(json!({"kind": "Node", "name": "n2"}), json!({"message": "another node"})),
    ];
    render(pod, &Evidence::default().node(Some(&node)).events(&events)).unwrap()
}

#[test]
fn every_field_stands_in_its_place() {
    insta::assert_json_snapshot!(full_payload());
}

#[test]
fn a_pod_on_a_node_that_is_gone_is_written_as_armada_writes_it() {
    let pod = json!({
        "metadata": {"deletionTimestamp": "2026-01-05T10:00:30Z", "deletionGracePeriodSeconds": 30},
        "spec": {"nodeName": "n1", "restartPolicy": "Never"},
        "status": {"phase": "Running", "containerStatuses": [{"name": "main", "state": {"running": {}}}]},
    });
    assert_eq!(
        render(pod, &Evidence::default().node(None)).unwrap().to_string(),
        concat!(
            r#"{"schemaVersion":1,"trigger":"stuckTerminating","pod":{"phase":"Running","#,
            r#""restartPolicy":"Never","deletionTimestamp":"2026-01-05T10:00:30Z","#,
            r#""forceTerminated":false,"containers":[{"name":"main","state":"running"}]},"#,
            r#""node":{"name":"n1","exists":false}}"#
        )
    );
}

#[test]
fn what_is_not_known_is_not_said() {
    assert_eq!(render(json!({}), &Evidence::default()), None);
    let bound = render(json!({"spec": {"nodeName": "n1"}}), &Evidence::default());
    assert_eq!((&json!(bound)["pod"], &json!(bound)["node"]), (&json!({}), &json!({"name": "n1"})));
}

#[test]
fn long_text_is_cut_between_characters() {
    let reason = |text: String| render(json!({"status": {"reason": text}}), &Evidence::default());
    assert_eq!(reason("a".repeat(256)).unwrap().pod.reason, "a".repeat(256));
    assert_eq!(
        reason("a".repeat(254) + "€").unwrap().pod.reason,
        "a".repeat(254) + "...[truncated]"
    );
}

#[test]
fn later_keys_are_passed_over_and_a_later_version_is_refused() {
    let read = |version| {
        format!(
            r#"{{"schemaVersion":{version},"trigger":"preempted","pod":{{"qos":"x"}},"new":1}}"#
        )
        .parse::<PodDebugInfo>()
    };
    assert_eq!(read(1).unwrap().trigger, Trigger::Preempted);
    assert!(read(2).unwrap_err().to_string().contains("schemaVersion is 2"));
}

#[test]
fn the_schema_takes_a_payload_and_nothing_less() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:payload", PodDebugInfo::json_schema()).unwrap();
    let schema = compiler.compile("urn:payload", &mut schemas).unwrap();
    let payload = json!(full_payload());
    schemas.validate(&payload, schema).unwrap();
    for (path, wrong) in [
        ("/schemaVersion", json!(2)),
        ("/trigger", json!("boredom")),
        ("/pod/containers/0/state", json!(null)),
        ("/node", json!({"exists": true})),
    ] {
        let mut spoilt = payload.clone();
        *spoilt.pointer_mut(path).unwrap() = wrong;
        assert!(schemas.validate(&spoilt, schema).is_err(), "{path}");
    }
}

/// `UPDATE_SCHEMAS=1` writes them.
#[test]
fn the_published_schemas_are_current() {
    let event = podsim_report::Event::json_schema();
    for (name, schema) in [("pod-debug-info", PodDebugInfo::json_schema()), ("event", event)] {
        let path = format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, format!("{schema:#}\n")).unwrap();
        }
        let published: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(published == schema, "{path} is out of date; run this test with UPDATE_SCHEMAS=1");
    }
}
