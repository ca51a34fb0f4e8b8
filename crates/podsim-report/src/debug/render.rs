//! Makes a payload of a pod and what is known about it.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, Node, Pod},
    jiff::Timestamp,
};
use podsim_classify::Thresholds;
use podsim_kube::pod;
use podsim_kube::time::{after, whole_seconds};

use super::{
    ConditionInfo, ContainerInfo, ContainerState, DebugSettings, EventInfo, Evidence, ExitInfo,
    NodeInfo, NodeLookup, PodDebugInfo, PodInfo, Trigger, payload::SCHEMA_VERSION, size::Limits,
};
use crate::{
    facts::{self, event_time, moment, text},
    secrets::Secrets,
};

const LONGEST_TEXT: usize = 256;

impl PodDebugInfo {
    /// Captures a pod. It makes no request, reads no clock and does not panic, and the order of
    /// the Events does not matter. Credentials in messages are masked.
    ///
    /// There is none if capture is off, if there is nothing to say, or if `max_bytes` is too small
    /// for even the bare fields.
    pub fn render(
        pod: &Pod,
        evidence: &Evidence<'_>,
        trigger: Trigger,
        settings: &DebugSettings,
    ) -> Option<Self> {
        if !settings.enabled {
            return None;
        }
        let secrets = &Secrets::of(pod);
        let mut info = Self {
            schema_version: SCHEMA_VERSION,
            trigger,
            pod: pod_info(pod, evidence, secrets),
            node: pod::node_name(pod).map(|name| node_info(name, evidence, settings, secrets)),
        };
        info.limit(&Limits::of(settings));
        let has_news = info.node.is_some() || info.pod != PodInfo::default();
        info.within(settings.max_bytes).filter(|_| has_news)
    }
}

impl Trigger {
    /// The trigger for a pod that someone asks about: `podFailed` or `stuckTerminating` where the
    /// pod alone shows that, and otherwise `requested`.
    pub fn for_inspection(pod: &Pod, now: Timestamp) -> Self {
        let slack = Thresholds::default().terminating_slack;
        match moment(&pod.metadata.deletion_timestamp) {
            _ if pod::phase(pod) == "Failed" => Self::PodFailed,
            Some(due) if now > after(due, slack) => Self::StuckTerminating,
            _ => Self::Requested,
        }
    }
}

fn cap(text: &str) -> String {
    facts::cut(text, LONGEST_TEXT)
}

fn pod_info(pod: &Pod, evidence: &Evidence<'_>, secrets: &Secrets<'_>) -> PodInfo {
    let meta = &pod.metadata;
    let deletion_timestamp = moment(&meta.deletion_timestamp).map(whole_seconds);
    let init_container = |status: &ContainerStatus| {
        let spec = pod::init_containers(pod).iter().find(|spec| spec.name == status.name);
        let restart_policy = cap(spec.map_or("", |spec| text(&spec.restart_policy)));
        ContainerInfo { restart_policy, ..container(status) }
    };
    let disruption = pod::condition(pod, "DisruptionTarget").filter(|it| it.status == "True");
    PodInfo {
        phase: cap(pod::phase(pod)),
        reason: cap(pod::reason(pod)),
        restart_policy: cap(pod::restart_policy(pod)),
        deletion_timestamp,
        force_terminated: deletion_timestamp.map(|_| meta.deletion_grace_period_seconds == Some(0)),
        finalizers: deletion_timestamp.and(meta.finalizers.clone()).unwrap_or_default(),
        init_containers: pod::init_statuses(pod).iter().map(init_container).collect(),
        containers: pod::app_statuses(pod).iter().map(container).collect(),
        events: events(evidence, secrets, |event| facts::is_about(event, pod)),
        conditions: Vec::from_iter(
            disruption.map(|it| condition(&it.type_, &it.status, &it.reason, &it.message, secrets)),
        ),
        omitted: BTreeMap::new(),
    }
}

fn container(status: &ContainerStatus) -> ContainerInfo {
    let state = match (pod::running(status), pod::terminated(status), pod::waiting(status)) {
        (Some(_), ..) => ContainerState::Running,
        (_, Some(_), _) => ContainerState::Terminated,
        (.., Some(_)) => ContainerState::Waiting,
        _ => ContainerState::Unknown,
    };
    let mut current = pod::terminated(status).map(exit).unwrap_or_default();
    if pod::waiting(status).is_some() {
        current.reason = cap(pod::waiting_reason(status));
    }
    ContainerInfo {
        name: cap(&status.name),
        restart_policy: String::new(),
        state,
        exit: current,
        restart_count: Some(status.restart_count).filter(|count| *count > 0),
        last_state: pod::last_terminated(status).map(exit),
    }
}

fn exit(exit: &ContainerStateTerminated) -> ExitInfo {
    ExitInfo {
        exit_code: Some(exit.exit_code),
        reason: cap(text(&exit.reason)),
        run_seconds: facts::run_time(exit).map(|time| time.as_secs()),
    }
}

fn node_info(
    name: &str,
    evidence: &Evidence<'_>,
    settings: &DebugSettings,
    secrets: &Secrets<'_>,
) -> NodeInfo {
    let is_about_it = |event: &Event| {
        (text(&event.involved_object.kind), text(&event.involved_object.name)) == ("Node", name)
    };
    let found = match evidence.node {
        NodeLookup::Found(node) if text(&node.metadata.name) == name => {
            found_node(node, settings, secrets)
        }
        NodeLookup::Gone => NodeInfo { exists: Some(false), ..NodeInfo::default() },
        _ => NodeInfo::default(),
    };
    NodeInfo { name: cap(name), events: events(evidence, secrets, is_about_it), ..found }
}

fn found_node(node: &Node, settings: &DebugSettings, secrets: &Secrets<'_>) -> NodeInfo {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let conditions: Vec<_> = conditions
        .map(|it| condition(&it.type_, &it.status, &it.reason, &it.message, secrets))
        .collect();
    let ready = conditions.iter().rfind(|condition| condition.kind == "Ready");
    let allowed = |all: &Option<BTreeMap<String, String>>, keys: &[String]| {
        let entry =
            |key: &String| Some((key.clone(), cap(&secrets.conceal(all.as_ref()?.get(key)?))));
        keys.iter().filter_map(entry).collect()
    };
    NodeInfo {
        exists: Some(true),
        unschedulable: Some(node.spec.as_ref().is_some_and(|it| it.unschedulable == Some(true))),
        ready: ready.map(|ready| cap(&ready.status)).unwrap_or_default(),
        ready_reason: ready.map(|ready| ready.reason.clone()).unwrap_or_default(),
        labels: allowed(&node.metadata.labels, &settings.node_labels),
        annotations: allowed(&node.metadata.annotations, &settings.node_annotations),
        conditions,
        ..NodeInfo::default()
    }
}

fn condition(
    kind: &str,
    status: &str,
    reason: &Option<String>,
    message: &Option<String>,
    secrets: &Secrets<'_>,
) -> ConditionInfo {
    ConditionInfo {
        kind: kind.to_owned(),
        status: status.to_owned(),
        reason: cap(text(reason)),
        message: cap(secrets.conceal(text(message)).trim()),
    }
}

/// The oldest first. A tie goes by name, and then by all that is shown.
fn events(
    evidence: &Evidence<'_>,
    secrets: &Secrets<'_>,
    is_wanted: impl Fn(&Event) -> bool,
) -> Vec<EventInfo> {
    let wanted = evidence.events.iter().filter(|event| is_wanted(event));
    let mut ranked: Vec<_> =
        wanted.map(|it| (event_time(it), text(&it.metadata.name), event(it, secrets))).collect();
    ranked.sort();
    ranked.into_iter().map(|(.., event)| event).collect()
}

fn event(event: &Event, secrets: &Secrets<'_>) -> EventInfo {
    let source = event.source.as_ref().map_or("", |source| text(&source.component));
    let count = event.series.as_ref().and_then(|series| series.count).or(event.count);
    EventInfo {
        kind: text(&event.type_).to_owned(),
        reason: cap(text(&event.reason)),
        from: cap(if source.is_empty() { text(&event.reporting_component) } else { source }),
        message: cap(secrets.conceal(text(&event.message)).trim()),
        timestamp: event_time(event).map(whole_seconds),
        count: count.filter(|count| *count > 1),
    }
}
