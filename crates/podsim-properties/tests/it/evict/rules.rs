//! Generated policies.

use podsim_evict::Policy;
use proptest::{bool::weighted, collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

pub const RESTARTS: i32 = 2;
pub const LIFETIME_SECONDS: i64 = 70;
pub const MIN_AGE_SECONDS: i64 = 50;
/// In percent of a node's CPU.
pub const IDLE: f64 = 30.0;
pub const BUSY: f64 = 50.0;
pub const DEVIATION: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct Rules {
    /// In all, for a node and for a namespace.
    pub limits: [Option<usize>; 3],
    pub reports_failures: bool,
    pub profiles: Vec<Profile>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub rules: Vec<Rule>,
    pub guards: Guards,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Taints { soft_too: bool },
    Affinity,
    AntiAffinity,
    Restarts,
    Failed,
    LifeTime,
    Duplicates,
    Spread { must_fit: bool },
    Relieve { around_mean: bool },
    Pack,
}

/// The arguments of the `DefaultEvictor`.
#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub node_fit: bool,
    pub min_replicas: usize,
    /// That of the class `high` is given by name.
    pub threshold: Option<i32>,
    pub min_age: bool,
    pub heeds_reluctance: bool,
    pub takes_scratch: bool,
    pub takes_critical: bool,
    pub takes_failed_bare: bool,
    pub spares_claims: bool,
    pub needs_budget: bool,
    /// Whether it is written with `podProtections` or with the older flags.
    pub as_lists: bool,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Taints { .. } => "RemovePodsViolatingNodeTaints",
            Self::Affinity => "RemovePodsViolatingNodeAffinity",
            Self::AntiAffinity => "RemovePodsViolatingInterPodAntiAffinity",
            Self::Restarts => "RemovePodsHavingTooManyRestarts",
            Self::Failed => "RemoveFailedPods",
            Self::LifeTime => "PodLifeTime",
            Self::Duplicates => "RemoveDuplicates",
            Self::Spread { .. } => "RemovePodsViolatingTopologySpreadConstraint",
            Self::Relieve { .. } => "LowNodeUtilization",
            Self::Pack => "HighNodeUtilization",
        }
    }

    fn balances(self) -> bool {
        matches!(self, Self::Duplicates | Self::Spread { .. } | Self::Relieve { .. } | Self::Pack)
    }

    fn args(self) -> Value {
        match self {
            Self::Taints { soft_too } => json!({"includePreferNoSchedule": soft_too}),
            Self::Affinity => json!({"nodeAffinityType": [
                "requiredDuringSchedulingIgnoredDuringExecution",
                "preferredDuringSchedulingIgnoredDuringExecution",
            ]}),
            Self::AntiAffinity | Self::Duplicates => json!({"namespaces": {"exclude": ["no"]}}),
            Self::Restarts => json!({"podRestartThreshold": RESTARTS}),
            Self::Failed => json!({"minPodLifetimeSeconds": 0}),
            Self::LifeTime => json!({"maxPodLifeTimeSeconds": LIFETIME_SECONDS}),
            Self::Spread { must_fit } => json!({
                "constraints": ["DoNotSchedule", "ScheduleAnyway"], "topologyBalanceNodeFit": must_fit,
            }),
            Self::Relieve { around_mean } => {
                let [low, high] = if around_mean { [DEVIATION; 2] } else { [IDLE, BUSY] };
                json!({
                    "thresholds": {"cpu": low}, "targetThresholds": {"cpu": high},
                    "useDeviationThresholds": around_mean,
                })
            }
            Self::Pack => json!({"thresholds": {"cpu": IDLE}}),
        }
    }
}

impl Guards {
    fn args(self) -> Value {
        let mut args = json!({
            "nodeFit": self.node_fit,
            "minReplicas": self.min_replicas,
            "minPodAge": self.min_age.then(|| format!("{MIN_AGE_SECONDS}s")),
            "noEvictionPolicy": if self.heeds_reluctance { "Mandatory" } else { "Preferred" },
            "priorityThreshold": self.threshold.map(|value| match value {
                100 => json!({"name": "high"}),
                _ => json!({"value": value}),
            }),
        });
        let toggles = [
            (self.takes_scratch, "evictLocalStoragePods", "PodsWithLocalStorage"),
            (self.takes_critical, "evictSystemCriticalPods", "SystemCriticalPods"),
            (self.takes_failed_bare, "evictFailedBarePods", "FailedBarePods"),
            (self.spares_claims, "ignorePvcPods", "PodsWithPVC"),
            (self.needs_budget, "ignorePodsWithoutPDB", "PodsWithoutPDB"),
        ];
        if self.as_lists {
            let [off, on] = [&toggles[..3], &toggles[3..]]
                .map(|it| Vec::from_iter(it.iter().filter(|it| it.0).map(|it| it.2)));
            args["podProtections"] = json!({"defaultDisabled": off, "extraEnabled": on});
        } else {
            toggles.into_iter().for_each(|(is_set, flag, _)| args[flag] = is_set.into());
        }
        args
    }
}

impl Rules {
    pub fn document(&self) -> Value {
        let profile = |(index, profile): (usize, &Profile)| {
            let configs = profile.rules.iter().map(|it| (it.name(), it.args()));
            let configs = configs.chain([("DefaultEvictor", profile.guards.args())]);
            let [deschedule, balance] = [false, true].map(|balances| {
                let rules = profile.rules.iter().filter(|rule| rule.balances() == balances);
                json!({"enabled": rules.map(|rule| rule.name()).collect::<Vec<_>>()})
            });
            json!({
                "name": index.to_string(),
                "pluginConfig": Vec::from_iter(configs.map(|it| json!({"name": it.0, "args": it.1}))),
                "plugins": {"deschedule": deschedule, "balance": balance},
            })
        };
        json!({
            "apiVersion": "descheduler/v1alpha2",
            "kind": "DeschedulerPolicy",
            "maxNoOfPodsToEvictTotal": self.limits[0],
            "maxNoOfPodsToEvictPerNode": self.limits[1],
            "maxNoOfPodsToEvictPerNamespace": self.limits[2],
            "evictionFailureEventNotification": self.reports_failures,
            "profiles": self.profiles.iter().enumerate().map(profile).collect::<Vec<_>>(),
        })
    }

    pub fn policy(&self) -> Policy {
        self.document().to_string().parse().unwrap()
    }

    /// Each rule, with the guards of its profile.
    pub fn all(&self) -> impl Iterator<Item = (Rule, Guards)> {
        self.profiles.iter().flat_map(|it| it.rules.iter().map(|rule| (*rule, it.guards)))
    }
}

pub fn any_rule() -> impl Strategy<Value = Rule> {
    use Rule::*;
    prop_oneof![
        2 => weighted(0.3).prop_map(|soft_too| Taints { soft_too }),
        7 => select(&[Affinity, AntiAffinity, Restarts, Failed, LifeTime, Duplicates, Pack][..]),
        2 => weighted(0.8).prop_map(|must_fit| Spread { must_fit }),
        2 => weighted(0.3).prop_map(|around_mean| Relieve { around_mean }),
    ]
}

pub fn any_rules(first: Rule) -> impl Strategy<Value = Rules> {
    let limit = |chance| option::weighted(chance, select(&[1, 1, 1, 1, 2, 2, 2, 2, 3, 0][..]));
    let second = option::weighted(0.2, (any_rule(), any_guards()));
    (
        [limit(0.35), limit(0.2), limit(0.2)],
        weighted(0.2),
        vec(any_rule(), 0..=2),
        any_guards(),
        second,
    )
        .prop_map(move |(limits, reports_failures, more, guards, second)| {
            let mut rules = vec![first];
            for rule in more {
                if rules.iter().all(|it| it.name() != rule.name()) {
                    rules.push(rule);
                }
            }
            let second = second.map(|(rule, guards)| Profile { rules: vec![rule], guards });
            let profiles = [Profile { rules, guards }].into_iter().chain(second).collect();
            Rules { limits, reports_failures, profiles }
        })
}

fn any_guards() -> impl Strategy<Value = Guards> {
    let threshold = option::weighted(0.25, select(&[100, 10][..]));
    let chances = [0.45, 0.1, 0.4, 0.4, 0.4, 0.4, 0.2, 0.06, 0.5];
    (select(&[0, 0, 0, 0, 2, 3][..]), threshold, chances.map(weighted)).prop_map(
        |(min_replicas, threshold, flags)| Guards {
            min_replicas,
            threshold,
            node_fit: flags[0],
            min_age: flags[1],
            heeds_reluctance: flags[2],
            takes_scratch: flags[3],
            takes_critical: flags[4],
            takes_failed_bare: flags[5],
            spares_claims: flags[6],
            needs_budget: flags[7],
            as_lists: flags[8],
        },
    )
}
