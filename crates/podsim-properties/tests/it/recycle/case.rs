//! Generated pools, and what their borrowers and operators do.

use std::{ops::Range, time::Duration};

use proptest::{collection::vec, prelude::*, sample::select};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::seen::API_VERSION;
pub use crate::support::Weather;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Case {
    pub seed: u64,
    pub weather: Weather,
    pub strategy: Recycling,
    pub capacity: Capacity,
    pub max_unavailable: Pace,
    pub containers: Vec<OnTerm>,
    /// Whether there is one more container, which is blacklisted.
    pub has_bystander: bool,
    pub ready_after_seconds: u64,
    pub max_retries: u32,
    pub retry_interval: Duration,
    /// Each after a pause.
    pub steps: Vec<(Duration, Step)>,
    /// These follow once faults have stopped and the pool is at rest.
    pub later_steps: Vec<(Duration, Step)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Recycling {
    Noop,
    Delete,
    Restart,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Capacity {
    pub buffer_min: usize,
    pub buffer_max: usize,
    pub pool_min: usize,
    pub pool_max: usize,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Pace {
    Pods(usize),
    Half,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum OnTerm {
    ExitsAfterSeconds(u64),
    Ignores,
}

/// A number picks one of the sandboxes or pods that there are.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Step {
    /// Creates the sandbox of that name, or changes its replicas.
    Borrow {
        name: char,
        replicas: usize,
    },
    GiveBack(usize),
    /// Kills a process, and gives its pod back as the next one starts.
    GiveBackCrashed(usize),
    /// Lists a pod as given back, whoever has it.
    GiveBackAny {
        sandbox: usize,
        pod: usize,
    },
    Delete(usize),
    /// Deletes a sandbox without waiting for its finalizers.
    Vanish(usize),
    /// Adds another party's finalizer and annotation.
    Decorate(usize),
    Corrupt(usize),
    DeletePod(usize),
    KillProcess(usize),
    Evict(usize),
    ChangeTemplate,
    RestartController,
}

pub fn any_case() -> impl Strategy<Value = Case> {
    use {OnTerm::*, Recycling::*};
    let capacity = (0..3_usize, 0..2_usize, 0..4_usize, select(&[1, 2, 2, 3, 3, 5][..])).prop_map(
        |(buffer_min, band, pool_min, pool_max)| Capacity {
            buffer_min,
            buffer_max: buffer_min + band,
            pool_min: pool_min.min(pool_max),
            pool_max,
        },
    );
    let on_term = prop_oneof![5 => select(&[0, 0, 3, 20][..]).prop_map(ExitsAfterSeconds), 1 => Just(Ignores)];
    let pace = select(&[Pace::Pods(1), Pace::Pods(1), Pace::Pods(2), Pace::Half][..]);
    let pool = (select(&[Noop, Delete, Restart, Restart][..]), capacity, pace);
    let pods = (vec(on_term, 1..3), proptest::bool::weighted(0.2), select(&[0, 0, 4][..]));
    let restart = (1..4_u32, select(&[5, 30][..]).prop_map(Duration::from_secs));
    let steps = (any_steps(3..14), any_steps(2..6));
    (any::<u64>().no_shrink(), Weather::any(), pool, pods, restart, steps).prop_map(
        |(seed, weather, pool, pods, (max_retries, retry_interval), steps)| Case {
            seed,
            weather,
            strategy: pool.0,
            capacity: pool.1,
            max_unavailable: pool.2,
            containers: pods.0,
            has_bystander: pods.1,
            ready_after_seconds: pods.2,
            max_retries,
            retry_interval,
            steps: steps.0,
            later_steps: steps.1,
        },
    )
}

fn any_steps(count: Range<usize>) -> impl Strategy<Value = Vec<(Duration, Step)>> {
    let pause = select(&[0, 2, 3, 1_000, 4_000, 4_000, 15_000, 60_000][..]);
    vec((pause.prop_map(Duration::from_millis), any_step()), count)
}

fn any_step() -> impl Strategy<Value = Step> {
    let pick = || 0..6_usize;
    let borrow = (select(&['a', 'b', 'c'][..]), 1..4_usize);
    prop_oneof![
        10 => borrow.prop_map(|(name, replicas)| Step::Borrow { name, replicas }),
        6 => pick().prop_map(Step::GiveBack),
        1 => pick().prop_map(Step::GiveBackCrashed),
        4 => pick().prop_map(Step::Delete),
        1 => (pick(), pick()).prop_map(|(sandbox, pod)| Step::GiveBackAny { sandbox, pod }),
        1 => pick().prop_map(Step::Vanish),
        2 => pick().prop_map(Step::Decorate),
        1 => pick().prop_map(Step::Corrupt),
        1 => pick().prop_map(Step::DeletePod),
        1 => pick().prop_map(Step::KillProcess),
        1 => pick().prop_map(Step::Evict),
        3 => Just(Step::ChangeTemplate),
        1 => Just(Step::RestartController),
    ]
}

pub const BYSTANDER: &str = "bystander";

impl Case {
    /// The behaviors, as a scenario has them.
    pub fn cluster(&self) -> Value {
        let behavior = |(index, on_term): (usize, &OnTerm)| {
            let on_term = match on_term {
                OnTerm::ExitsAfterSeconds(seconds) => json!({"exitAfter": format!("{seconds}s")}),
                OnTerm::Ignores => json!("ignore"),
            };
            let ready_after = format!("{}s", self.ready_after_seconds);
            let run = json!({"onTerm": on_term, "readyAfter": ready_after});
            json!({"match": {"container": format!("c{index}")}, "runs": [run]})
        };
        json!({"behaviors": self.containers.iter().enumerate().map(behavior).collect::<Value>()})
    }

    pub fn pool(&self) -> Value {
        let names = (0..self.containers.len()).map(|index| format!("c{index}"));
        let names = names.chain(self.has_bystander.then(|| BYSTANDER.to_owned()));
        let mut containers: Value =
            names.map(|name| json!({"name": name, "image": "shell:1"})).collect();
        if self.ready_after_seconds > 0 {
            containers[0]["readinessProbe"] = json!({"tcpSocket": {"port": 80}});
        }
        let config = json!({
            "maxRetries": self.max_retries,
            "retryInterval": format!("{}s", self.retry_interval.as_secs()),
            "blacklist": [BYSTANDER],
        });
        let Capacity { buffer_min, buffer_max, pool_min, pool_max } = self.capacity;
        let max_unavailable = match self.max_unavailable {
            Pace::Pods(count) => json!(count),
            Pace::Half => json!("50%"),
        };
        json!({
            "apiVersion": API_VERSION,
            "kind": "Pool",
            "metadata": {
                "name": "pool",
                "annotations": {"sandbox.opensandbox.io/restart-config": config.to_string()},
            },
            "spec": {
                "capacitySpec": {
                    "bufferMin": buffer_min,
                    "bufferMax": buffer_max,
                    "poolMin": pool_min,
                    "poolMax": pool_max,
                },
                "scaleStrategy": {"maxUnavailable": max_unavailable},
                "updateStrategy": {"maxUnavailable": max_unavailable},
                "recycleStrategy": {"type": format!("{:?}", self.strategy)},
                "template": {
                    "metadata": {"annotations": {"example.com/edition": "0"}},
                    "spec": {"automountServiceAccountToken": false, "containers": containers},
                },
            },
        })
    }

    /// How long a restart may take: every attempt, and the kubelet's longest back-off.
    pub fn restart_deadline(&self) -> Duration {
        (self.retry_interval + Duration::from_secs(10)) * self.max_retries + Duration::from_mins(5)
    }

    /// Whether every container is seen to exit within the interval after an attempt.
    pub fn restarts_in_time(&self) -> bool {
        let interval = self.retry_interval.as_secs();
        let is_quick = |it: &OnTerm| matches!(it, OnTerm::ExitsAfterSeconds(s) if *s < interval);
        self.containers.iter().all(is_quick)
    }
}
