//! Generated jobs, what is done to their pods, and how the sink behaves.

use std::{ops::Range, time::Duration};

use podsim::{CrashPoint, Fault, FaultKind, Faults, Verb};
use podsim_report::{EventKind, Settings};
use proptest::{bool::weighted, collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

pub const OURS: &str = "report.podsim/outcome";
pub const FOREIGN: &str = "example.com/audit";

/// Exit codes.
pub const BUG: i32 = 1;
pub const RETRYABLE: i32 = 70;
pub const TRANSIENT: i32 = 75;
pub const TERMINATED: i32 = 143;

/// Seconds.
pub const GRACE: u64 = 4;
pub const PATIENCE: u64 = 6;
pub const SHORT_DEADLINE: u64 = 10;
pub const START_DEADLINE: u64 = 25;

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub weather: Weather,
    /// The settings have checks, a clean-up and `killAfter`.
    pub deletes: bool,
    pub holds_pods: bool,
    /// Pods are created with the finalizer.
    pub are_born_held: bool,
    /// Upon a failure or a returned lease, the job's next run takes the name of its pod.
    pub resubmits: bool,
    pub max_events: usize,
    pub jobs: Vec<Job>,
    /// Each after a pause.
    pub steps: Vec<(Duration, Step)>,
    /// A fault at a spot that drawn ones seldom hit.
    pub aimed: Option<Fault>,
    pub outage: Option<Range<Duration>>,
    /// What the sink rejects of the first job, for its first minute.
    pub rejected: Option<EventKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weather {
    /// No fault, and a sink that is well.
    Calm,
    /// The same, played again without the payload or its lookups.
    Twins,
    Faults,
    /// Every fault, a second instance among them.
    Overlaps,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub fate: Fate,
    /// How long it runs, if it ends by itself.
    pub seconds: u64,
    pub has_foreign_finalizer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// On SIGTERM it exits with [`TERMINATED`].
    Exits(i32),
    RunsOutOfMemory,
    /// It runs until it is stopped, and then exits with 0.
    Serves,
    IgnoresTerm,
    OutlivesDeadline,
    /// Its pull takes so many seconds, and then it succeeds.
    Pulls(u64),
    BadImage,
    Unschedulable,
    InitHangs,
}

/// A number picks one of the jobs.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Delete(usize),
    Force(usize),
    /// Removes the pod whatever holds it, and submits the job's next run.
    Replace(usize),
    Cancel(usize),
    Preempt(usize),
    Unhold(usize),
    /// The node goes silent, and the pod's phase becomes `Unknown`.
    Obscure(usize),
    StopNode,
    StartNode,
    RestartReporter,
}

fn any_job() -> impl Strategy<Value = Job> {
    use Fate::*;
    let exits = select(&[0, 0, 0, BUG, RETRYABLE, TRANSIENT][..]).prop_map(Exits);
    let others = &[RunsOutOfMemory, Serves, Serves, IgnoresTerm, OutlivesDeadline, BadImage];
    let stalls = &[Pulls(8), Pulls(9), Pulls(12), Pulls(12), Unschedulable, InitHangs];
    let fate = prop_oneof![exits, select(&others[..]), select(&stalls[..])];
    (fate, select(&[1, 4, 12][..]), weighted(0.2)).prop_map(
        |(fate, seconds, has_foreign_finalizer)| Job { fate, seconds, has_foreign_finalizer },
    )
}

fn any_step() -> impl Strategy<Value = Step> {
    let pick = || 0..6_usize;
    prop_oneof![
        4 => pick().prop_map(Step::Delete),
        2 => pick().prop_map(Step::Force),
        2 => pick().prop_map(Step::Replace),
        3 => pick().prop_map(Step::Cancel),
        2 => pick().prop_map(Step::Preempt),
        1 => pick().prop_map(Step::Unhold),
        3 => pick().prop_map(Step::Obscure),
        3 => Just(Step::StopNode),
        1 => Just(Step::StartNode),
        2 => Just(Step::RestartReporter),
    ]
}

fn any_aimed_fault() -> impl Strategy<Value = Fault> {
    let seconds = Duration::from_secs;
    let on_delete = |fault: Fault| fault.verb(Verb::Delete).kind("pod");
    let point = || select(&[CrashPoint::Before, CrashPoint::After][..]);
    let spot = select(&[("sink", "*/outcome"), ("configmap", "report.*")][..]);
    prop_oneof![
        3 => Just(on_delete(Fault::crash(CrashPoint::Before, seconds(6))).nth(1)),
        1 => Just(on_delete(Fault::error(403)).during(..seconds(30))),
        3 => (1..6_u32).prop_map(move |nth| Fault::expire_watch(seconds(20)).kind("pod").nth(nth)),
        2 => (point(), spot).prop_map(move |(point, (kind, name))| {
            Fault::crash(point, seconds(10)).verb(Verb::Create).kind(kind).name(name).nth(1)
        }),
    ]
}

pub fn any_case() -> impl Strategy<Value = Case> {
    use {EventKind::*, Weather::*};
    let weather = select(&[Calm, Twins, Faults, Faults, Faults, Faults, Faults, Overlaps][..]);
    let habits = (weighted(0.8), weighted(0.3), weighted(0.3), select(&[100, 100, 1][..]));
    // The odd part keeps the steps out of the very millisecond of the cluster's own timers.
    let pause =
        select(&[0, 500, 1_500, 3_000, 8_000][..]).prop_map(|it| Duration::from_millis(it + 73));
    let outage = (0..15_u64, select(&[3, 20, 60][..]))
        .prop_map(|(from, length)| Duration::from_secs(from)..Duration::from_secs(from + length));
    let rejected = select(&[Assigned, Running, Succeeded, Failed, LeaseReturned][..]);
    let sink = (option::weighted(0.35, outage), option::weighted(0.25, rejected));
    let story = (vec(any_job(), 1..3), vec((pause, any_step()), 0..5));
    (any::<u64>().no_shrink(), weather, habits, story, sink, option::of(any_aimed_fault()))
        .prop_map(|(seed, weather, habits, (jobs, steps), (outage, rejected), aimed)| Case {
            seed,
            weather,
            deletes: true,
            holds_pods: habits.0,
            are_born_held: habits.1,
            resubmits: habits.2,
            max_events: habits.3,
            jobs,
            steps,
            aimed: aimed.filter(|_| matches!(weather, Faults | Overlaps)),
            outage: outage.filter(|_| matches!(weather, Faults | Overlaps)),
            rejected: rejected.filter(|_| weather == Faults),
        })
}

impl Case {
    pub fn is_calm(&self) -> bool {
        matches!(self.weather, Weather::Calm | Weather::Twins)
    }

    pub fn faults(&self) -> Faults {
        let drawn = match self.weather {
            Weather::Calm | Weather::Twins => Faults::none(),
            Weather::Faults => Faults::all().without(FaultKind::SecondInstance),
            Weather::Overlaps => Faults::all(),
        };
        self.aimed.iter().cloned().fold(drawn, Faults::and)
    }

    /// In seconds. Twins have none, or an event more or less would move the others in time.
    pub fn linger(&self) -> u64 {
        if self.weather == Weather::Twins { 0 } else { 2 }
    }

    pub fn settings(&self, has_payload: bool) -> Settings {
        let seconds = |count: u64| format!("{count}s");
        let (short, patience) = (seconds(SHORT_DEADLINE), seconds(PATIENCE));
        let waiting = |reason, grace, action| json!({"reasonRegexp": reason, "gracePeriod": grace, "action": action});
        let transient = json!({"onExitCodes": {"operator": "In", "values": [TRANSIENT]}});
        let mut settings = json!({
            "outboxNamespace": "report-system",
            "holdPods": self.holds_pods,
            "stuckTerminatingAfter": patience,
            "killAfter": patience,
            "pendingChecks": {
                "deadlineForInitContainers": short,
                "deadlineForNodeAssignment": short,
                "deadlineForUpdates": short,
                "deadlineForUnknown": short,
                "deadlineForStart": seconds(START_DEADLINE),
                "events": [],
                "containerStatuses": [
                    waiting("InvalidImageName", "0s", "Fail"),
                    waiting("ContainerCreating", &short, "Retry"),
                ],
            },
            "failedChecks": {"containerStatuses": [{"messageRegexp": "again"}]},
            "errorCategories": {
                "categories": [{"name": "transient", "action": "Delete", "rules": [transient]}],
            },
            "cleanUp": {"after": "5s", "failedAfter": "15s"},
            "debug": {"enabled": has_payload, "minRunTime": "3s", "maxPodEvents": 3, "maxNodeEvents": 1},
            "queue": {"maxEvents": self.max_events, "maxBatchEvents": 2, "linger": seconds(self.linger())},
        });
        if !self.deletes {
            let asking =
                ["killAfter", "pendingChecks", "failedChecks", "errorCategories", "cleanUp"];
            settings.as_object_mut().unwrap().retain(|key, _| !asking.contains(&&**key));
        }
        Settings::from_json(&settings).unwrap()
    }

    /// The behaviors, as a scenario has them.
    pub fn cluster(&self) -> Value {
        let behavior = |(index, job): (usize, &Job)| {
            let after = format!("{}s", job.seconds);
            let exits = |code| {
                let message = if code == RETRYABLE { "try again" } else { "done" };
                let on_term = json!({"exitCode": TERMINATED});
                json!({"exitAfter": after, "exitCode": code, "terminationMessage": message, "onTerm": on_term})
            };
            let run = match job.fate {
                Fate::Exits(code) => exits(code),
                Fate::Pulls(_) => exits(0),
                Fate::RunsOutOfMemory => json!({"oomAfter": after}),
                Fate::IgnoresTerm => json!({"onTerm": "ignore"}),
                Fate::OutlivesDeadline => json!({"onTerm": {"exitCode": TERMINATED}}),
                _ => json!({"readyAfter": "0s"}),
            };
            let mut behavior = json!({"match": {"pod": format!("job-{index}")}, "runs": [run]});
            if let Fate::Pulls(seconds) = job.fate {
                behavior["pull"] = json!({"takes": format!("{seconds}s")});
            }
            behavior
        };
        json!({"behaviors": self.jobs.iter().enumerate().map(behavior).collect::<Value>()})
    }

    pub fn pod(&self, index: usize, attempt: usize) -> Value {
        let (name, Job { fate, has_foreign_finalizer, .. }) =
            (format!("job-{index}"), self.jobs[index]);
        let finalizers = [(self.are_born_held, OURS), (has_foreign_finalizer, FOREIGN)];
        let finalizers: Value = finalizers.iter().filter(|it| it.0).map(|it| it.1).collect();
        let image = if fate == Fate::BadImage { "No Image".into() } else { format!("{name}:1") };
        let labels =
            json!({"armada_job_id": name, "armada_job_run_id": format!("{name}.{attempt}")});
        let mut spec = json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": GRACE,
            "containers": [{"name": "main", "image": image}],
        });
        match fate {
            Fate::Unschedulable => spec["nodeSelector"] = json!({"gpu": "true"}),
            Fate::OutlivesDeadline => spec["activeDeadlineSeconds"] = json!(8),
            Fate::InitHangs => spec["initContainers"] = json!([{"name": "setup", "image": image}]),
            _ => {}
        }
        json!({"metadata": {"name": name, "labels": labels, "finalizers": finalizers}, "spec": spec})
    }
}
