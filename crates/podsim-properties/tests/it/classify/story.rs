//! A generated pod, the one trouble that is put into its life, and what is true about that trouble.

use std::time::Duration;

use podsim_classify::{Cause, Fault, Role};
use podsim_cluster::Behavior;
use podsim_cluster::behavior::{Matcher, OnTerm, Pull, PullFailure, Run, Span, Writes};
use podsim_kube::Quantity;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    None,
    Crashes,
    ExitsZero,
    RunsOutOfMemory,
    CannotStart,
    FailsLiveness,
    FailsHook,
    NeverReady,
    FillsVolume,
    OverrunsDeadline,
    ImageMissing,
    ImageMisspelt,
    RegistryDown,
    SecretMissing,
    VolumeMissing,
    TooBig,
    WrongSelector,
    Deleted,
    HeldByFinalizer,
    Evicted,
    Preempted,
    Tainted,
    NodeStops,
}

/// What a diagnosis should come to.
pub struct Truth {
    pub cause: Cause,
    pub fault: Fault,
    /// Whether it is the fault of the story's victim, and not of the pod as a whole.
    pub blames_victim: bool,
}

#[derive(Clone, Debug)]
pub struct Story {
    pub seed: u64,
    pub trouble: Trouble,
    /// The container that has the trouble.
    pub victim: Role,
    /// How many times the trouble strikes before it clears, where it can clear.
    pub clears_after: Option<u32>,
    /// How long a run lasts that ends in trouble.
    lifetime: Duration,
    exit_code: i32,
    restart_policy: &'static str,
    has_init: bool,
    has_sidecar: bool,
    has_second_app: bool,
    /// With `None`, no container has a readiness probe.
    ready_after: Option<Duration>,
    pull_time: Duration,
    on_term: OnTerm,
}

fn seconds(range: std::ops::Range<u64>) -> impl Strategy<Value = Duration> {
    range.prop_map(Duration::from_secs)
}

fn on_term() -> impl Strategy<Value = OnTerm> {
    let exits = (seconds(0..8), select(&[0, 1, 143]));
    prop_oneof![1 => Just(OnTerm::Ignore), 3 => exits.prop_map(|(after, code)| OnTerm::Exit { after, code })]
}

prop_compose! {
    pub fn story(trouble: Trouble)(
        seed in any::<u64>(),
        victim in select(&[Role::App, Role::Sidecar, Role::Init]),
        clears_after in prop::option::of(1..4_u32),
        (lifetime, exit_code) in (seconds(1..20), select(&[1, 2, 137, 143, 255])),
        restart_policy in select(&["Always", "OnFailure", "Never"]),
        (has_init, has_sidecar, has_second_app) in any::<(bool, bool, bool)>(),
        (ready_after, pull_time) in (prop::option::of(seconds(0..40)), seconds(0..20)),
        on_term in on_term(),
    ) -> Story {
        use Trouble::*;
        // These need a container that is meant to keep running, and is started again.
        let needs_a_server = matches!(trouble, ExitsZero | FailsLiveness | FailsHook | NeverReady);
        let victim = if needs_a_server && victim == Role::Init { Role::App } else { victim };
        let restart_policy = if needs_a_server { "Always" } else { restart_policy };
        let can_clear = trouble == RegistryDown
            || matches!(trouble, Crashes | RunsOutOfMemory | FailsLiveness) && restart_policy != "Never";
        Story {
            seed, trouble, victim, lifetime, exit_code, restart_policy, has_second_app, pull_time, on_term,
            clears_after: clears_after.filter(|_| can_clear),
            has_init: has_init || victim == Role::Init,
            has_sidecar: has_sidecar || victim == Role::Sidecar,
            ready_after: ready_after.or((trouble == NeverReady).then_some(Duration::ZERO)),
        }
    }
}

impl Story {
    pub fn truth(&self) -> Truth {
        use Fault::{Configuration, Disruption, Infrastructure, Workload};
        let (cause, fault, blames_victim) = match (self.trouble, self.victim) {
            (Trouble::None, _) => (Cause::Ready, Fault::None, false),
            (Trouble::Crashes, Role::Init) => (Cause::InitFailed, Workload, true),
            (Trouble::Crashes, Role::Sidecar) => (Cause::SidecarFailed, Workload, true),
            (Trouble::Crashes, _) => (Cause::Crashed, Workload, true),
            (Trouble::ExitsZero, _) => (Cause::ExitsImmediately, Configuration, true),
            (Trouble::RunsOutOfMemory, _) => (Cause::OutOfMemory, Workload, true),
            (Trouble::CannotStart, _) => (Cause::StartFailed, Configuration, true),
            (Trouble::FailsLiveness, _) => (Cause::ProbeFailed, Workload, true),
            (Trouble::FailsHook, _) => (Cause::HookFailed, Workload, true),
            (Trouble::NeverReady, _) => (Cause::NotReady, Workload, true),
            (Trouble::FillsVolume, _) => (Cause::StorageLimitExceeded, Workload, false),
            (Trouble::OverrunsDeadline, _) => (Cause::DeadlineExceeded, Workload, false),
            (Trouble::ImageMissing, _) => (Cause::ImagePullFailed, Configuration, true),
            (Trouble::ImageMisspelt, _) => (Cause::ImageInvalid, Configuration, true),
            (Trouble::RegistryDown, _) => (Cause::ImagePullFailed, Infrastructure, true),
            (Trouble::SecretMissing, _) => (Cause::ConfigInvalid, Configuration, true),
            (Trouble::VolumeMissing, _) => (Cause::VolumeFailed, Configuration, false),
            (Trouble::TooBig, _) => (Cause::Unschedulable, Infrastructure, false),
            (Trouble::WrongSelector, _) => (Cause::Unschedulable, Configuration, false),
            (Trouble::Deleted, _) => (Cause::Deleting, Fault::None, false),
            (Trouble::HeldByFinalizer, _) => (Cause::StuckTerminating, Configuration, false),
            (Trouble::Evicted, _) => (Cause::EvictedByApi, Disruption, false),
            (Trouble::Preempted, _) => (Cause::Preempted, Disruption, false),
            (Trouble::Tainted, _) => (Cause::TaintEvicted, Disruption, false),
            (Trouble::NodeStops, _) => (Cause::NodeLost, Infrastructure, false),
        };
        Truth { cause, fault, blames_victim }
    }

    /// The pod, named `subject`. Each container is named for its role.
    pub fn manifest(&self) -> Value {
        let init = [(Role::Init, self.has_init), (Role::Sidecar, self.has_sidecar)];
        let init = init.into_iter().filter(|(_, has)| *has).map(|(role, _)| self.container(role));
        let second = self.has_second_app.then(|| json!({"name": "another", "image": "another:1"}));
        let apps = [self.container(Role::App)].into_iter().chain(second);
        let mut pod = json!({"metadata": {"name": "subject"}, "spec": {
            "restartPolicy": self.restart_policy,
            "initContainers": init.collect::<Value>(),
            "containers": apps.collect::<Value>(),
            "volumes": [{"name": "data", "emptyDir": {"sizeLimit": "1Mi"}}],
        }});
        let spec = &mut pod["spec"];
        match self.trouble {
            Trouble::OverrunsDeadline => spec["activeDeadlineSeconds"] = json!(150),
            Trouble::VolumeMissing => {
                spec["volumes"][0] = json!({"name": "data", "configMap": {"name": "absent"}})
            }
            Trouble::WrongSelector => spec["nodeSelector"] = json!({"disk": "absent"}),
            Trouble::HeldByFinalizer => pod["metadata"]["finalizers"] = json!(["example.com/hold"]),
            _ => {}
        }
        pod
    }

    fn container(&self, role: Role) -> Value {
        let probe = json!({"tcpSocket": {"port": 80}});
        let mut container = json!({
            "name": role, "image": format!("{role}:1"),
            "resources": {"limits": {"memory": "64Mi", "cpu": "1"}},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        if role == Role::Sidecar {
            container["restartPolicy"] = json!("Always");
        }
        if role != Role::Init && self.ready_after.is_some() {
            container["readinessProbe"] = probe.clone();
        }
        let (field, value) = match self.trouble {
            _ if role != self.victim => return container,
            Trouble::FailsLiveness => ("livenessProbe", probe),
            Trouble::FailsHook => ("lifecycle", json!({"postStart": {"exec": {"command": ["x"]}}})),
            Trouble::ImageMisspelt => ("image", json!("Not_Valid:1")),
            Trouble::SecretMissing => ("envFrom", json!([{"secretRef": {"name": "absent"}}])),
            Trouble::TooBig => ("resources", json!({"requests": {"cpu": "64"}})),
            _ => return container,
        };
        container[field] = value;
        container
    }

    pub fn behaviors(&self) -> Vec<Behavior> {
        [Role::Init, Role::Sidecar, Role::App].map(|role| self.behavior(role)).into()
    }

    fn behavior(&self, role: Role) -> Behavior {
        let is_victim = role == self.victim;
        // A liveness probe that kills a slow starter would be a second trouble.
        let is_hurried = is_victim && self.trouble == Trouble::FailsLiveness;
        let healthy = Run {
            exit_after: (role == Role::Init).then_some(self.lifetime),
            ready_after: self.ready_after.filter(|_| !is_hurried).unwrap_or_default(),
            on_term: self.on_term,
            ..Run::default()
        };
        let runs = match self.clears_after {
            _ if !is_victim => vec![healthy],
            Some(times) => [vec![self.troubled(&healthy); times as usize], vec![healthy]].concat(),
            None => vec![self.troubled(&healthy)],
        };
        let fails = match self.trouble {
            Trouble::ImageMissing if is_victim => Some(PullFailure::NotFound),
            Trouble::RegistryDown if is_victim => Some(PullFailure::Unreachable),
            _ => None,
        };
        Behavior {
            matcher: Matcher { container: Some(role.to_string()), ..Matcher::default() },
            runs,
            pull: Some(Pull { takes: self.pull_time, fails, times: fails.and(self.clears_after) }),
            ..Behavior::default()
        }
    }

    fn troubled(&self, healthy: &Run) -> Run {
        let mut run = healthy.clone();
        let (after, always) = (self.lifetime, Span::default());
        match self.trouble {
            Trouble::Crashes => (run.exit_after, run.exit_code) = (Some(after), self.exit_code),
            Trouble::ExitsZero => run.exit_after = Some(after),
            Trouble::RunsOutOfMemory => (run.exit_after, run.oom_after) = (None, Some(after)),
            Trouble::CannotStart => run.start_error = true,
            Trouble::FailsLiveness => run.failing.liveness = vec![Span { from: after, ..always }],
            Trouble::FailsHook => run.hooks.post_start.fails = true,
            Trouble::NeverReady => run.failing.readiness = vec![always],
            Trouble::FillsVolume => {
                let (volume, size) = (Some("data".to_owned()), Quantity::from_bytes(2 << 20));
                run.writes = Some(Writes { volume, size, ..Writes::default() });
            }
            _ => {}
        }
        run
    }
}
