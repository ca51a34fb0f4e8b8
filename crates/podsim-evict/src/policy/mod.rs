//! The `descheduler/v1alpha2` policy file.

mod args;
mod profile;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

pub use args::Args;
use args::Findings;
use podsim_kube::yaml::{self, Place};
use podsim_kube::{Selector, printable};
pub(crate) use profile::Profile;
use serde_json::Value;

use crate::cycle::{self, Past};
use crate::{Cycle, Input, Limit, Plan, PlanError, Plugins, Snapshot};

pub(crate) const NO_PROMETHEUS: &str =
    "Prometheus is not supported; use `KubernetesMetrics`, or leave this out to go by requests";

/// A `DeschedulerPolicy`, checked and ready to run.
///
/// It prints as YAML that reads back as an equal policy. Two are equal if their files say the same.
#[derive(Clone)]
pub struct Policy {
    document: Value,
    warnings: Vec<Mistake>,
    pub(crate) nodes: Selector,
    /// In the order in which they are tested.
    pub(crate) limits: Vec<(Limit, usize)>,
    pub(crate) grace_period_seconds: Option<u32>,
    pub(crate) reports_failures: bool,
    pub(crate) profiles: Vec<Profile>,
}

impl Policy {
    /// Reads a policy in YAML or JSON that may name any of `plugins`.
    pub fn read(bytes: &[u8], plugins: &Plugins) -> Result<Self, PolicyError> {
        let only = |place, problem: &str| PolicyError(vec![Mistake::new(place, "", problem)]);
        let documents = yaml::read(bytes).map_err(|e| only(e.place, &e.cause.to_string()))?;
        let document = match &documents[..] {
            [document] => document,
            [] => return Err(only(Place::START, "the policy is empty")),
            [_, second, ..] => return Err(only(second.root.place, "a policy is one document")),
        };
        if document.root.get("kind").and_then(|kind| kind.as_str()) == Some("ConfigMap") {
            let problem = "this is a ConfigMap; give the DeschedulerPolicy that its `data` holds";
            return Err(only(document.root.place, problem));
        }
        let repeats = document.duplicates.iter().map(|again| {
            let problem = format!("this key is already given on line {}", again.first.line);
            Mistake::new(again.place, &again.key, &problem)
        });
        let findings = RefCell::new(Findings { mistakes: repeats.collect(), warnings: Vec::new() });
        let policy =
            Self::of(document.root.to_json(), &Args::root(&document.root, &findings), plugins);
        let Findings { mut mistakes, warnings } = findings.into_inner();
        mistakes.sort_by_key(|mistake| (mistake.line, mistake.column));
        mistakes.dedup();
        if mistakes.is_empty() {
            Ok(Self { warnings, ..policy })
        } else {
            Err(PolicyError(mistakes))
        }
    }

    fn of(document: Value, root: &Args<'_>, plugins: &Plugins) -> Self {
        for (key, value) in [("apiVersion", "descheduler/v1alpha2"), ("kind", "DeschedulerPolicy")]
        {
            if root.get::<String>(key).as_deref() != Some(value) {
                root.complain(key, &format!("this must be `{value}`"));
            }
        }
        let limit = |limit: Limit| Some((limit, root.get(limit.key())?));
        let profiles = root.sections("profiles");
        let policy = Self {
            document,
            warnings: Vec::new(),
            nodes: root.selector_text("nodeSelector"),
            limits: [Limit::Total, Limit::Node, Limit::Namespace]
                .into_iter()
                .filter_map(limit)
                .collect(),
            grace_period_seconds: root.get("gracePeriodSeconds"),
            reports_failures: root.flag("evictionFailureEventNotification"),
            profiles: profiles.iter().map(|profile| Profile::read(profile, plugins)).collect(),
        };
        if profiles.is_empty() {
            root.warn("profiles", "there is no profile, so no pod is ever evicted");
        }
        if !provides_metrics(root) && policy.needs().contains(&Input::Metrics) {
            let problem = "metricsUtilization needs a provider with `source: KubernetesMetrics`";
            root.complain("metricsProviders", problem);
        }
        policy
    }

    /// What the policy says to no effect, such as a plugin that is configured and not enabled. Each
    /// is also among the notes of every plan and report.
    pub fn warnings(&self) -> &[Mistake] {
        &self.warnings
    }

    /// Whether it enables no strategy, and so evicts nothing from any cluster.
    pub fn is_idle(&self) -> bool {
        self.profiles.iter().all(Profile::is_idle)
    }

    /// What a snapshot must hold for this policy, beside nodes and pods.
    pub fn needs(&self) -> BTreeSet<Input> {
        self.profiles.iter().flat_map(Profile::needs).collect()
    }

    /// What a first cycle would do, if the API server refuses only what the budgets forbid.
    pub fn plan(&self, snapshot: &Snapshot) -> Result<Plan, PlanError> {
        cycle::decide(self, snapshot, &Past::of(snapshot), |cycle| cycle.run_profiles())
            .map(Plan::from)
    }

    /// Like [`plan`](Self::plan), but hands the cycle to `act` in place of the policy's strategies,
    /// with its limits and the filters of its first profile. This is for tests of a plugin.
    pub fn plan_with(
        &self,
        snapshot: &Snapshot,
        act: impl FnOnce(&mut Cycle<'_>),
    ) -> Result<Plan, PlanError> {
        let act = |cycle: &mut Cycle<'_>| cycle.enter_first_profile().map(|()| act(cycle));
        cycle::decide(self, snapshot, &Past::of(snapshot), act).map(Plan::from)
    }
}

fn provides_metrics(root: &Args<'_>) -> bool {
    let mut provided = root.section("metricsCollector").flag("enabled");
    for provider in root.sections("metricsProviders") {
        let source = provider.word("source", &["KubernetesMetrics", "Prometheus"]);
        if provider.has("prometheus") || source == Some("Prometheus") {
            provider.complain("source", NO_PROMETHEUS);
        } else if provider.require::<String>("source").is_some()
            && std::mem::replace(&mut provided, true)
        {
            provider.complain("source", "this source is already enabled");
        }
    }
    provided
}

/// Reads a policy that names only the built-in plugins.
impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        Self::read(text.as_bytes(), &Plugins::default())
    }
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        self.document == other.document
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&yaml::to_string(&self.document).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let profiles: Vec<_> = self.profiles.iter().map(|profile| &profile.name).collect();
        f.debug_struct("Policy").field("profiles", &profiles).finish_non_exhaustive()
    }
}

/// All that is wrong with a policy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(|m| format!("line {}: {m}", m.line)).collect::<Vec<_>>().join("\n"))]
pub struct PolicyError(Vec<Mistake>);

impl PolicyError {
    /// The mistakes, from the top of the file down.
    pub fn mistakes(&self) -> &[Mistake] {
        &self.0
    }
}

/// One thing that is wrong with a policy. It prints as its key and its problem.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// The path of the key, such as `profiles[0].name`; empty for the file as a whole.
    pub key: String,
    /// What is wrong, and what may have been meant.
    pub problem: String,
}

impl Mistake {
    fn new(Place { line, column, .. }: Place, key: &str, problem: &str) -> Self {
        Self { line, column, key: key.to_owned(), problem: problem.to_owned() }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.is_empty() {
            write!(f, "{}: ", printable(&self.key))?;
        }
        f.write_str(&printable(&self.problem))
    }
}
