//! Pods that no kubelet would write: any field may be missing, repeated or at odds with the rest.

use k8s_openapi::api::core::v1::*;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use proptest::collection::vec;
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::select;

use crate::fixture::{Situation, at};

const NAMES: &str = "a|b|c";
const POLICIES: &str = "Always|Always|Never|OnFailure|";
const TRUTHS: &str = "True|True|False|Unknown|";
const MESSAGES: &str = "|é\u{1b}\"|secret \"a\" not found|i/o timeout|permission denied|EmptyDir volume\
    |0/1 nodes are available: 1 taint.|Container a failed liveness probe|definition changed\
    |Stopping container a|Failed to pull image: denied|0/1 nodes are available: 1 Too many pods.\
    |Pod was rejected: imminent node shutdown|container init was OOM-killed";

/// One of the words that `|` separates.
fn word(words: &'static str) -> impl Strategy<Value = String> {
    select(Vec::from_iter(words.split('|'))).prop_map(str::to_owned)
}

fn maybe(words: &'static str) -> impl Strategy<Value = Option<String>> {
    weighted(0.85, word(words))
}

/// Few times, so that ties are common; some on each side of each threshold.
pub fn time() -> impl Strategy<Value = Time> {
    let near = [-900, -400, -150, -70, -20, -1, 0, 30].map(at);
    select([&near[..], &[Timestamp::MIN, Timestamp::MAX]].concat())
        .prop_map(|time| Time(Timestamp::from_second(time.as_second()).unwrap()))
}

fn number() -> impl Strategy<Value = i32> {
    select(&[0, 0, 0, 1, 2, 3, 127, 137, i32::MIN, i32::MAX])
}

prop_compose! {
    fn exit()(
        exit_code in number(),
        signal in of(number()),
        reason in maybe("Completed|Completed|Error|Error|OOMKilled|StartError|ContainerStatusUnknown|"),
        message in maybe(MESSAGES),
        (started_at, finished_at) in (weighted(0.9, time()), weighted(0.9, time())),
    ) -> ContainerStateTerminated {
        ContainerStateTerminated {
            exit_code, signal, reason, message, started_at, finished_at, container_id: None,
        }
    }
}

prop_compose! {
    fn state()(
        running in weighted(0.4, of(time())),
        terminated in weighted(0.4, exit()),
        waiting in weighted(0.3, (maybe(
            "ContainerCreating|ContainerCreating|PodInitializing|CrashLoopBackOff|ErrImagePull\
            |ImagePullBackOff|InvalidImageName|CreateContainerConfigError|RunContainerError\
            |PostStartHookError|Novel|"
        ), maybe(MESSAGES))),
    ) -> ContainerState {
        ContainerState {
            running: running.map(|started_at| ContainerStateRunning { started_at }),
            terminated,
            waiting: waiting.map(|(reason, message)| ContainerStateWaiting { reason, message }),
        }
    }
}

prop_compose! {
    fn container_status()(
        name in word(NAMES),
        (state, last_state) in (weighted(0.9, state()), of(state())),
        (ready, started, restart_count) in (any::<bool>(), of(any::<bool>()), number()),
    ) -> ContainerStatus {
        ContainerStatus { name, state, last_state, ready, started, restart_count, ..Default::default() }
    }
}

prop_compose! {
    fn condition()(
        type_ in word("Ready|Ready|ContainersReady|Initialized|PodScheduled|DisruptionTarget|gate"),
        status in word(TRUTHS),
        reason in maybe(
            "SchedulingGated|PreemptionByScheduler|EvictionByEvictionAPI|DeletionByPodGC\
            |DeletionByTaintManager|TerminationByKubelet|Novel"
        ),
        (message, last_transition_time) in (maybe(MESSAGES), weighted(0.9, time())),
    ) -> PodCondition {
        PodCondition { type_, status, reason, message, last_transition_time, ..Default::default() }
    }
}

prop_compose! {
    fn status()(
        phase in maybe("Pending|Pending|Running|Running|Running|Succeeded|Failed|Unknown|"),
        reason in weighted(0.2, word("Evicted|NodeLost|DeadlineExceeded|OutOfcpu|Terminated|Novel|")),
        message in of(word(MESSAGES)),
        conditions in weighted(0.9, vec(condition(), 0..5)),
        init_container_statuses in of(vec(container_status().boxed(), 0..3)),
        container_statuses in weighted(0.9, vec(container_status().boxed(), 0..4)),
    ) -> PodStatus {
        PodStatus {
            phase, reason, message, conditions, init_container_statuses, container_statuses,
            ..Default::default()
        }
    }
}

fn containers() -> impl Strategy<Value = Vec<Container>> {
    let container =
        (word(NAMES), weighted(0.4, word(POLICIES))).prop_map(|(name, restart_policy)| Container {
            name,
            restart_policy,
            ..Default::default()
        });
    vec(container, 0..3)
}

prop_compose! {
    fn spec()(
        (containers, init_containers) in (containers(), of(containers())),
        (restart_policy, node_name) in (maybe(POLICIES), maybe("node-1")),
        readiness_gates in weighted(0.2, Just(vec![PodReadinessGate { condition_type: "gate".into() }])),
        scheduling_gates in weighted(0.1, Just(vec![PodSchedulingGate { name: "gate".into() }])),
    ) -> PodSpec {
        PodSpec {
            containers, init_containers, restart_policy, node_name, readiness_gates, scheduling_gates,
            ..Default::default()
        }
    }
}

prop_compose! {
    fn metadata()(
        (creation_timestamp, deletion_timestamp) in (weighted(0.9, time()), weighted(0.2, time())),
        deletion_grace_period_seconds in of(select(&[0, 30, i64::MIN, i64::MAX])),
        finalizers in of(vec(word("a|argocd.argoproj.io/hook-finalizer"), 0..2)),
    ) -> ObjectMeta {
        ObjectMeta {
            creation_timestamp, deletion_timestamp, deletion_grace_period_seconds, finalizers,
            uid: Some("own".into()),
            ..Default::default()
        }
    }
}

pub fn pod() -> BoxedStrategy<Pod> {
    (metadata(), weighted(0.95, spec()), weighted(0.95, status()))
        .prop_map(|(metadata, spec, status)| Pod { metadata, spec, status })
        .boxed()
}

prop_compose! {
    pub fn event(uid: &'static str)(
        reason in maybe(
            "Killing|Killing|Killing|Unhealthy|Failed|FailedPostStartHook|FailedMount\
            |FailedCreatePodSandBox|Pulling|SandboxChanged|TriggeredScaleUp|NotTriggerScaleUp"
        ),
        (name, message) in (maybe(NAMES), maybe(MESSAGES)),
        field_path in maybe("spec.containers{a}|spec.containers{b}|{"),
        (first_timestamp, last_timestamp, count) in (of(time()), of(time()), of(number())),
    ) -> Event {
        Event {
            metadata: ObjectMeta { name, ..Default::default() },
            involved_object: ObjectReference { uid: Some(uid.into()), field_path, ..Default::default() },
            reason, message, first_timestamp, last_timestamp, count,
            ..Default::default()
        }
    }
}

fn node() -> impl Strategy<Value = Node> {
    let condition = (word("Ready|DiskPressure"), word(TRUTHS))
        .prop_map(|(type_, status)| NodeCondition { type_, status, ..Default::default() });
    of(vec(condition, 0..3)).prop_map(|conditions| Node {
        status: Some(NodeStatus { conditions, ..Default::default() }),
        ..Default::default()
    })
}

pub fn situation() -> BoxedStrategy<Situation> {
    (pod(), weighted(0.3, weighted(0.8, node())), vec(event("own"), 0..6))
        .prop_map(|(pod, node, events)| Situation { pod, node, nodes: Vec::new(), events })
        .boxed()
}
