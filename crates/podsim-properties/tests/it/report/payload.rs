//! The renderer, on pods, nodes and Events that no API server would accept.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};
use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, from_value, json};

use super::{Coverage, Verdict, ensure, holds};

const SECRET: &str = "hunter2";
const ALLOWED: &str = "example.com/zone";

#[derive(Debug)]
struct Case {
    pod: Pod,
    node: Node,
    events: Vec<Event>,
    shuffled: Vec<Event>,
    settings: DebugSettings,
}

fn any_text() -> impl Strategy<Value = String> {
    let padding = select(&[0, 0, 0, 0, 3, 253, 254, 255, 256, 700][..]);
    let end = select(&["", "x", "€", "𝄞€", " \n", "\"<\u{1}\u{2028}"][..]);
    (padding, end).prop_map(|(padding, end)| "a".repeat(padding) + end)
}

fn any_time() -> impl Strategy<Value = Option<String>> {
    option::weighted(0.85, (0..6).prop_map(|second| format!("2026-01-01T00:00:0{second}Z")))
}

fn any_status() -> impl Strategy<Value = Value> {
    let code = select(&[0, 0, 0, 0, 0, 1, i32::MIN][..]);
    (0..5, any_text(), code, any_time(), any_time()).prop_map(|(shape, text, code, from, to)| {
        let exit = json!({"exitCode": code, "reason": text, "startedAt": from, "finishedAt": to});
        let state = match shape {
            0 => json!({}),
            1 => json!({"running": {}}),
            2 => json!({"waiting": {"reason": text}}),
            _ => json!({"terminated": exit}),
        };
        json!({"name": text, "state": state, "lastState": (shape == 2).then(|| json!({"terminated": exit}))})
    })
}

fn any_event() -> impl Strategy<Value = Event> {
    let about = select(&[("Pod", "p"), ("Pod", "p"), ("Pod", "earlier"), ("Node", "n")][..]);
    let kind = select(&["Normal", "Normal", "Normal", "Warning"][..]);
    (about, kind, 0..3_u8, any_text(), any_time()).prop_map(
        |((of, uid), kind, name, text, time)| {
            from_value(json!({
                "metadata": {"name": name.to_string(), "annotations": {"token": SECRET}},
                "involvedObject": {"kind": of, "name": "n", "uid": uid},
                "type": kind,
                "reason": if uid == "earlier" { SECRET } else { &text },
                "message": text,
                "lastTimestamp": time,
            }))
            .unwrap()
        },
    )
}

fn any_case() -> impl Strategy<Value = Case> {
    let pod = (vec(any_status(), 0..14), any_text(), any_time(), 0..13_usize, any::<bool>());
    let events = vec(any_event(), 0..24);
    let events = events.prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()));
    let bounds = (0..12_usize, 0..4_usize, select(&[0, 1024, 4096, 1 << 20, 1 << 20][..]));
    (pod, any_text(), events, bounds).prop_map(|(pod, text, (events, shuffled), bounds)| {
        let (statuses, reason, deleted, finalizers, is_bound) = pod;
        let tags = json!({ALLOWED: text, "example.com/zone-key": SECRET});
        let pod = json!({
            "metadata": {
                "uid": "p",
                "labels": {ALLOWED: SECRET},
                "deletionTimestamp": deleted,
                "finalizers": vec!["example.com/audit"; finalizers],
            },
            "spec": {"nodeName": is_bound.then_some("n")},
            "status": {"reason": reason, "containerStatuses": statuses},
        });
        let node = json!({
            "metadata": {"name": "n", "labels": tags, "annotations": tags},
            "status": {"conditions": [{"type": "Ready", "status": "True", "reason": text, "message": text}]},
        });
        let mut settings = DebugSettings::default();
        (settings.max_pod_events, settings.max_node_events, settings.max_bytes) = bounds;
        settings.node_labels = vec![ALLOWED.into()];
        let (pod, node) = (from_value(pod).unwrap(), from_value(node).unwrap());
        Case { pod, node, events, shuffled, settings }
    })
}

fn longest_text(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(longest_text).max().unwrap_or(0),
        Value::Object(fields) => fields.values().map(longest_text).max().unwrap_or(0),
        _ => 0,
    }
}

fn judge(case: &Case, coverage: &mut Coverage) -> Verdict {
    let Case { pod, node, events, shuffled, settings } = case;
    let render = |events: &[Event]| {
        let evidence = Evidence::default().events(events).node(Some(node));
        PodDebugInfo::render(pod, &evidence, Trigger::PodFailed, settings)
    };
    let info = render(events);
    ensure!(info == render(shuffled), "the order of the Events matters");
    coverage.note_if(info.is_none(), "no payload");
    let Some(info) = info else { return Ok(()) };
    let text = info.to_string();
    ensure!(text.parse::<PodDebugInfo>().ok().as_ref() == Some(&info), "not read back: {text}");
    ensure!(text.len() <= settings.max_bytes, "it has {} bytes", text.len());
    ensure!(longest_text(&json!(info)) <= 270, "a text is not capped: {text}");
    ensure!(!text.contains('\u{fffd}'), "a character is cut in two: {text}");
    ensure!(!text.contains(SECRET), "it leaks: {text}");
    coverage.note_if(text.contains("...[truncated]"), "a text is cut");
    coverage.note_if(text.contains(ALLOWED), "an allowed label is shown");
    let on_node = info.node.as_ref().map_or(0, |node| node.events.len());
    ensure!(on_node <= settings.max_node_events, "too many of the node's Events");
    ensure!(info.pod.finalizers.len() <= 10, "too many finalizers");
    judge_containers(case, &info, coverage)?;
    judge_events(case, &info, coverage)
}

fn omitted(counts: &BTreeMap<String, usize>, list: &str) -> usize {
    counts.get(list).copied().unwrap_or(0)
}

fn judge_containers(case: &Case, info: &PodDebugInfo, coverage: &mut Coverage) -> Verdict {
    let (all, shown) = (podsim_kube::pod::app_statuses(&case.pod), &info.pod.containers);
    let left_out = omitted(&info.pod.omitted, "containers");
    ensure!(shown.len() <= 10 && shown.len() + left_out == all.len(), "containers are miscounted");
    let exits = all.iter().filter_map(podsim_kube::pod::terminated);
    let failed = exits.filter(|exit| exit.exit_code != 0).count();
    let failed_shown = shown.iter().filter(|it| it.exit.exit_code.is_some_and(|code| code != 0));
    ensure!(failed_shown.count() == failed.min(shown.len()), "a failed container is left out");
    coverage.note_if(left_out > 0 && failed > 0, "a failed container is among too many");
    Ok(())
}

fn judge_events(case: &Case, info: &PodDebugInfo, coverage: &mut Coverage) -> Verdict {
    let own = case.events.iter().filter(|event| event.involved_object.uid.as_deref() == Some("p"));
    let mut ranked: Vec<_> = own
        .map(|it| (it.type_.as_deref() == Some("Warning"), it.last_timestamp.as_ref().map(|t| t.0)))
        .collect();
    let (shown, room) = (&info.pod.events, case.settings.max_pod_events.min(ranked.len()));
    let is_roomy = case.settings.max_bytes > 100_000;
    ensure!(shown.len() == room || (!is_roomy && shown.len() < room), "{} Events", shown.len());
    coverage.note_if(shown.len() < room, "the total size costs Events");
    let left_out = omitted(&info.pod.omitted, "events");
    ensure!(shown.len() + left_out == ranked.len(), "Events are miscounted");
    ensure!(shown.is_sorted_by_key(|event| event.timestamp), "Events are out of order");
    let mut kept: Vec<_> = shown.iter().map(|it| (it.kind == "Warning", it.timestamp)).collect();
    kept.sort();
    ranked.sort();
    coverage.note_if(left_out > 0 && !kept.is_empty(), "Events are chosen");
    ensure!(ranked.ends_with(&kept), "it keeps {kept:?} of {ranked:?}, not the newest warnings");
    Ok(())
}

#[test]
fn a_payload_is_bounded_valid_and_discreet_whatever_goes_in() {
    holds(any_case(), judge, &[]);
}
