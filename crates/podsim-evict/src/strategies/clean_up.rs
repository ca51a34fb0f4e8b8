//! Strategies that go by a pod's own age and state.

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use podsim_kube::{duration, pod};

use super::Scope;
use crate::{Args, Candidate, Cycle, Strategy};

fn statuses(pod: &Pod, init_too: bool) -> impl Iterator<Item = &ContainerStatus> {
    let init = if init_too { pod::init_statuses(pod) } else { &[] };
    pod::app_statuses(pod).iter().chain(init)
}

/// The pod's own reason, and those for which these containers wait or have ended.
fn reasons<'p>(
    pod: &'p Pod,
    containers: impl Iterator<Item = &'p ContainerStatus>,
) -> impl Iterator<Item = &'p str> {
    let ended = |status| pod::terminated(status).and_then(|it| it.reason.as_deref());
    let of_containers = containers.flat_map(move |it| [Some(pod::waiting_reason(it)), ended(it)]);
    of_containers.flatten().chain([pod::reason(pod)]).filter(|reason| !reason.is_empty())
}

fn exited_with(codes: &[i32], pod: &Pod, init_too: bool) -> bool {
    let mut ends = statuses(pod, init_too).filter_map(pod::terminated);
    codes.is_empty() || ends.any(|end| codes.contains(&end.exit_code))
}

fn seconds_since(cycle: &Cycle<'_>, time: Option<&Time>) -> Option<u64> {
    cycle.since(time).map(|age| age.as_secs())
}

fn created(pod: &Pod) -> Option<&Time> {
    pod.metadata.creation_timestamp.as_ref()
}

pub struct Restarts {
    scope: Scope,
    threshold: i64,
    init_too: bool,
    states: Vec<&'static str>,
}

impl Restarts {
    pub fn read(args: &Args<'_>) -> Self {
        let threshold = args.require("podRestartThreshold").unwrap_or(1);
        if threshold < 1 {
            args.complain("podRestartThreshold", "this must be at least 1");
        }
        Self {
            scope: Scope::read(args),
            threshold,
            init_too: args.flag("includingInitContainers"),
            states: args.words("states", &["Running", "CrashLoopBackOff"]),
        }
    }
}

impl Strategy for Restarts {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let restarts = |pod: &Pod| -> i64 {
            statuses(pod, self.init_too).map(|status| i64::from(status.restart_count)).sum()
        };
        let mut pods = self.scope.of(cycle.pods());
        pods.retain(|Candidate { pod, .. }| {
            let waits = statuses(pod, self.init_too).map(pod::waiting_reason);
            let mut states = waits.chain([pod::phase(pod)]);
            restarts(pod) >= self.threshold
                && (self.states.is_empty() || states.any(|state| self.states.contains(&state)))
        });
        pods.sort_by_cached_key(|pod| (pod.node, Reverse(restarts(pod.pod)), pod.rank()));
        for pod in pods {
            cycle.evict(pod, &format!("its containers have restarted {} times", restarts(pod.pod)));
        }
    }
}

pub struct Failed {
    scope: Scope,
    min_age: u64,
    min_since_failure: Option<u64>,
    spared_owners: Vec<String>,
    reasons: Vec<String>,
    exit_codes: Vec<i32>,
    init_too: bool,
}

impl Failed {
    pub fn read(args: &Args<'_>) -> Self {
        Self {
            scope: Scope::read(args),
            min_age: args.get("minPodLifetimeSeconds").unwrap_or(3600),
            min_since_failure: args.get("minSecondsSinceFailure"),
            spared_owners: args.list("excludeOwnerKinds"),
            reasons: args.list("reasons"),
            exit_codes: args.list("exitCodes"),
            init_too: args.flag("includingInitContainers"),
        }
    }

    fn takes(&self, cycle: &Cycle<'_>, candidate: &Candidate<'_>) -> bool {
        let pod = candidate.pod;
        let mut reasons = reasons(pod, statuses(pod, self.init_too));
        pod::phase(pod) == "Failed"
            && seconds_since(cycle, created(pod)) >= Some(self.min_age)
            && seconds_since(cycle, failed_at(pod)) >= self.min_since_failure
            && !candidate.has_owner_among(&self.spared_owners)
            && (self.reasons.is_empty() || reasons.any(|it| self.reasons.iter().any(|r| r == it)))
            && exited_with(&self.exit_codes, pod, self.init_too)
    }
}

/// A pod does not record when it failed, so this is the last time that its status names.
fn failed_at(pod: &Pod) -> Option<&Time> {
    let ends = statuses(pod, true).filter_map(|it| pod::terminated(it)?.finished_at.as_ref());
    let changes = pod::conditions(pod).iter().filter_map(|it| it.last_transition_time.as_ref());
    ends.chain(changes).chain(created(pod)).max()
}

impl Strategy for Failed {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let mut pods = self.scope.of(cycle.all_pods());
        pods.retain(|pod| self.takes(cycle, pod));
        pods.sort_by_cached_key(|pod| pod.rank());
        for pod in pods {
            cycle.evict(pod, "it has failed");
        }
    }
}

#[rustfmt::skip]
const STATES: [&str; 24] = [
    "Running", "Pending", "Succeeded", "Failed", "Unknown",
    "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError",
    "PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff",
    "CreateContainerConfigError", "ErrImagePull", "CreateContainerError", "InvalidImageName",
    "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun", "StartError",
];

pub struct LifeTime {
    scope: Scope,
    max_age: Option<u64>,
    states: Vec<&'static str>,
    conditions: Vec<ConditionTest>,
    exit_codes: Vec<i32>,
    only_owners: Vec<String>,
    spared_owners: Vec<String>,
    init_too: bool,
    ephemeral_too: bool,
}

#[derive(Default, PartialEq)]
struct ConditionTest {
    type_: String,
    status: String,
    reason: String,
    min_age: Option<u64>,
}

impl ConditionTest {
    fn read(args: &Args<'_>) -> Self {
        let [type_, status, reason] =
            ["type", "status", "reason"].map(|key| args.get(key).unwrap_or_default());
        let test =
            Self { type_, status, reason, min_age: args.get("minTimeSinceLastTransitionSeconds") };
        if test == Self::default() {
            args.complain("type", "a condition needs at least one field");
        }
        test
    }

    fn matches(&self, cycle: &Cycle<'_>, condition: &PodCondition) -> bool {
        let agrees = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        agrees(&self.type_, &condition.type_)
            && agrees(&self.status, &condition.status)
            && agrees(&self.reason, condition.reason.as_deref().unwrap_or_default())
            && seconds_since(cycle, condition.last_transition_time.as_ref()) >= self.min_age
    }
}

impl LifeTime {
    pub fn read(args: &Args<'_>) -> Self {
        let [only_owners, spared_owners] =
            args.section("ownerKinds").either(["include", "exclude"]);
        let it = Self {
            scope: Scope::read(args),
            max_age: args.get("maxPodLifeTimeSeconds"),
            states: args.words("states", &STATES),
            conditions: args.sections("conditions").iter().map(ConditionTest::read).collect(),
            exit_codes: args.list("exitCodes"),
            only_owners,
            spared_owners,
            init_too: args.flag("includingInitContainers"),
            ephemeral_too: args.flag("includingEphemeralContainers"),
        };
        let has_lists = it.states.len() + it.conditions.len() + it.exit_codes.len() > 0;
        if !has_lists && !args.has("maxPodLifeTimeSeconds") {
            args.complain(
                "maxPodLifeTimeSeconds",
                "give this, `states`, `conditions` or `exitCodes`",
            );
        }
        it
    }

    fn takes(&self, cycle: &Cycle<'_>, candidate: &Candidate<'_>) -> bool {
        let pod = candidate.pod;
        let ephemeral =
            pod.status.iter().flat_map(|it| it.ephemeral_container_statuses.iter().flatten());
        let containers =
            statuses(pod, self.init_too).chain(ephemeral.filter(|_| self.ephemeral_too));
        let mut states = reasons(pod, containers).chain([pod::phase(pod)]);
        let holds =
            |test: &ConditionTest| pod::conditions(pod).iter().any(|it| test.matches(cycle, it));
        self.max_age.is_none_or(|max| seconds_since(cycle, created(pod)) > Some(max))
            && (self.states.is_empty() || states.any(|state| self.states.contains(&state)))
            && (self.conditions.is_empty() || self.conditions.iter().any(holds))
            && exited_with(&self.exit_codes, pod, self.init_too)
            && (self.only_owners.is_empty() || candidate.has_owner_among(&self.only_owners))
            && !candidate.has_owner_among(&self.spared_owners)
    }
}

impl Strategy for LifeTime {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let mut pods = self.scope.of(cycle.all_pods());
        pods.retain(|pod| self.takes(cycle, pod));
        pods.sort_by_cached_key(|pod| (created(pod.pod), pod.rank()));
        let reason = match self.max_age.map(std::time::Duration::from_secs) {
            Some(max) => format!("it is older than {}", duration::format(max)),
            None => "it is in a listed state".to_owned(),
        };
        for pod in pods {
            cycle.evict(pod, &reason);
        }
    }
}
