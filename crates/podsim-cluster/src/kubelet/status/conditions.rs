//! The five conditions that the kubelet owns.

use k8s_openapi::{
    api::core::v1::{PodCondition, PodSpec, PodStatus},
    jiff::Timestamp,
};

use super::{Phase, api_time, phase::Progress};
use crate::kubelet::layout::{Role, Slot, slots};

const OWNED: [&str; 5] =
    ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];

/// A condition without its type.
#[derive(Clone)]
struct Finding {
    holds: bool,
    reason: Option<&'static str>,
    message: Option<String>,
}

impl Finding {
    fn plain(holds: bool) -> Self {
        Self { holds, reason: None, message: None }
    }

    /// True unless some containers are `lacking`.
    fn unless<'a>(
        lacking: impl Iterator<Item = Slot<'a>>,
        reason: &'static str,
        what: &str,
    ) -> Self {
        let names: Vec<_> = lacking.map(Slot::name).collect();
        if names.is_empty() {
            return Self::plain(true);
        }
        let message = format!("containers with {what} status: [{}]", names.join(" "));
        Self { holds: false, reason: Some(reason), message: Some(message) }
    }

    fn named(self, type_: &str, observed_generation: Option<i64>) -> PodCondition {
        PodCondition {
            type_: type_.to_owned(),
            status: if self.holds { "True" } else { "False" }.to_owned(),
            reason: self.reason.map(str::to_owned),
            message: self.message,
            observed_generation,
            ..PodCondition::default()
        }
    }
}

/// The conditions for `status`, not yet dated: those of others as `reported`, then the kubelet's.
pub(in crate::kubelet) fn conditions(
    spec: &PodSpec,
    status: &PodStatus,
    reported: &PodStatus,
    sandbox_ready: bool,
) -> Vec<PodCondition> {
    let containers_ready = containers_ready(spec, status);
    let findings = [
        Finding::plain(sandbox_ready),
        initialized(spec, status),
        ready(spec, reported, &containers_ready),
        containers_ready,
        Finding::plain(true),
    ];
    let foreign = reported
        .conditions
        .iter()
        .flatten()
        .filter(|condition| !OWNED.contains(&condition.type_.as_str()));
    let owned = findings
        .into_iter()
        .zip(OWNED)
        .map(|(finding, type_)| finding.named(type_, status.observed_generation));
    foreign.cloned().chain(owned).collect()
}

/// The conditions of others as they are `stored`, then the kubelet's as they are in `own`.
pub(super) fn merge(own: &PodStatus, stored: &PodStatus) -> Vec<PodCondition> {
    let is_owned = |condition: &&PodCondition| OWNED.contains(&condition.type_.as_str());
    // Of the others the kubelet sets only this one, when it evicts a pod.
    let is_own = |condition: &&PodCondition| {
        is_owned(condition) || condition.reason.as_deref() == Some("TerminationByKubelet")
    };
    let own: Vec<_> = own.conditions.iter().flatten().filter(is_own).collect();
    let is_foreign = |condition: &&PodCondition| {
        !is_owned(condition) && own.iter().all(|own| own.type_ != condition.type_)
    };
    let foreign = stored.conditions.iter().flatten().filter(is_foreign);
    foreign.chain(own.iter().copied()).cloned().collect()
}

/// Brings `Ready` and `ContainersReady` in line with the containers.
pub(in crate::kubelet) fn refresh_readiness(spec: &PodSpec, status: &mut PodStatus) {
    let containers_ready = containers_ready(spec, status);
    for (finding, type_) in
        [(ready(spec, status, &containers_ready), "Ready"), (containers_ready, "ContainersReady")]
    {
        if let Some(condition) =
            status.conditions.iter_mut().flatten().find(|condition| condition.type_ == type_)
        {
            *condition = finding.named(type_, status.observed_generation);
        }
    }
}

/// Dates each new condition: as `reported` if its status is unchanged, or else `now`.
pub(in crate::kubelet) fn date_conditions(
    status: &mut PodStatus,
    reported: &PodStatus,
    now: Timestamp,
) {
    let old = reported.conditions.as_deref().unwrap_or_default();
    for condition in
        status.conditions.iter_mut().flatten().filter(|condition| !old.contains(condition))
    {
        let same =
            old.iter().find(|old| old.type_ == condition.type_ && old.status == condition.status);
        let since = same.and_then(|old| old.last_transition_time.clone());
        condition.last_transition_time = since.or(Some(api_time(now)));
    }
}

fn initialized(spec: &PodSpec, status: &PodStatus) -> Finding {
    if Phase::of(status) == Some(Phase::Succeeded) {
        return Finding { reason: Some("PodCompleted"), ..Finding::plain(true) };
    }
    let mut apps = slots(spec)
        .filter(|slot| slot.role == Role::App)
        .map(|slot| Progress::of(slot.status(status)));
    if apps.any(|app| matches!(app, Progress::Running | Progress::Exited(_))) {
        return Finding::plain(true);
    }
    let incomplete = slots(spec).filter(|slot| match (slot.role, slot.status(status)) {
        (Role::Init, Some(init)) => !init.ready,
        (Role::Sidecar, Some(sidecar)) => sidecar.started != Some(true),
        _ => false,
    });
    Finding::unless(incomplete, "ContainersNotInitialized", "incomplete")
}

fn containers_ready(spec: &PodSpec, status: &PodStatus) -> Finding {
    let ended = |reason| Finding { reason: Some(reason), ..Finding::plain(false) };
    match Phase::of(status) {
        Some(Phase::Succeeded) => ended("PodCompleted"),
        Some(Phase::Failed) => ended("PodFailed"),
        _ => {
            let is_ready =
                |slot: &Slot<'_>| slot.status(status).is_some_and(|container| container.ready);
            let unready = slots(spec).filter(|slot| slot.role != Role::Init && !is_ready(slot));
            Finding::unless(unready, "ContainersNotReady", "unready")
        }
    }
}

fn ready(spec: &PodSpec, reported: &PodStatus, containers_ready: &Finding) -> Finding {
    let closed = spec.readiness_gates.iter().flatten().filter_map(|gate| {
        let gate = &gate.condition_type;
        match reported.conditions.iter().flatten().find(|condition| condition.type_ == *gate) {
            None => Some(format!(
                "corresponding condition of pod readiness gate {gate:?} does not exist."
            )),
            Some(PodCondition { status, .. }) => (status != "True").then(|| {
                format!("the status of pod readiness gate {gate:?} is not \"True\", but {status}")
            }),
        }
    });
    let closed: Vec<_> = closed.collect();
    if closed.is_empty() || !containers_ready.holds {
        return containers_ready.clone();
    }
    Finding {
        holds: false,
        reason: Some("ReadinessGatesNotReady"),
        message: Some(closed.join(", ")),
    }
}
