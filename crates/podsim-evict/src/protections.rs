//! The `DefaultEvictor`: which pods no strategy of a profile may take.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Volume;
use podsim_kube::any_version::or_default;
use podsim_kube::{Selector, duration, pod};

use crate::candidate::{EVICT, PREFER_NO_EVICTION};
use crate::model::{Model, key};
use crate::{Args, Candidate, Cycle, Input, Obstacle, PlanError, Snapshot};

const CRITICAL: i32 = 2_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Protection {
    Critical,
    Bare,
    LocalStorage,
    DaemonSet,
    Claims,
    NoBudget,
    ResourceClaims,
}

impl Protection {
    const DEFAULT: [Self; 4] = [Self::Critical, Self::Bare, Self::LocalStorage, Self::DaemonSet];
    const EXTRA: [Self; 3] = [Self::Claims, Self::NoBudget, Self::ResourceClaims];

    /// Its name in `podProtections`, and the older flag that toggles it.
    fn names(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Critical => ("SystemCriticalPods", Some("evictSystemCriticalPods")),
            Self::Bare => ("FailedBarePods", Some("evictFailedBarePods")),
            Self::LocalStorage => ("PodsWithLocalStorage", Some("evictLocalStoragePods")),
            Self::DaemonSet => ("DaemonSetPods", Some("evictDaemonSetPods")),
            Self::Claims => ("PodsWithPVC", Some("ignorePvcPods")),
            Self::NoBudget => ("PodsWithoutPDB", Some("ignorePodsWithoutPDB")),
            Self::ResourceClaims => ("PodsWithResourceClaims", None),
        }
    }
}

#[derive(Clone, Debug)]
enum Threshold {
    Value(i32),
    Class(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Protections {
    /// The default protections that are off, and the extra ones that are on.
    toggled: BTreeSet<Protection>,
    storage_classes: Vec<String>,
    threshold: Option<Threshold>,
    annotation_binds: bool,
    pods: Selector,
    namespaces: Selector,
    min_replicas: usize,
    min_age: Option<Duration>,
    /// With `nodeFit`, the nodes that may take an evicted pod.
    pub homes: Option<Selector>,
}

impl Protections {
    pub fn read(args: &Args<'_>) -> Self {
        let lists = args.section("podProtections");
        let config = lists.section("config");
        let claims = config.section("PodsWithPVC");
        let classes = claims.sections("protectedStorageClasses");
        let homes = args.selector_text("nodeSelector");
        let min_age = args.get::<String>("minPodAge").and_then(|text| {
            duration::parse(&text).map_err(|e| args.complain("minPodAge", &e.to_string())).ok()
        });
        let it = Self {
            toggled: read_toggled(args, &lists),
            storage_classes: classes.iter().filter_map(read_class).collect(),
            threshold: read_threshold(&args.section("priorityThreshold")),
            annotation_binds: args.word("noEvictionPolicy", &["Preferred", "Mandatory"])
                == Some("Mandatory"),
            pods: args.selector("labelSelector"),
            namespaces: args.selector("namespaceLabelSelector"),
            min_replicas: args.get("minReplicas").unwrap_or(0),
            min_age,
            homes: args.flag("nodeFit").then_some(homes),
        };
        if !classes.is_empty() && !it.is_on(Protection::Claims) {
            let problem = "this protects nothing until `extraEnabled` lists `PodsWithPVC`";
            claims.warn("protectedStorageClasses", problem);
        }
        if it.homes.is_none() && !args.selector_text("nodeSelector").is_empty() {
            let problem =
                "only `nodeFit` reads this; to spare nodes, use the policy's `nodeSelector`";
            args.warn("nodeSelector", problem);
        }
        if it.min_replicas == 1 {
            args.warn("minReplicas", "1 protects nothing; 2 spares an owner's only pod");
        }
        it
    }

    fn is_on(&self, protection: Protection) -> bool {
        Protection::DEFAULT.contains(&protection) != self.toggled.contains(&protection)
    }

    pub fn needs(&self) -> impl Iterator<Item = Input> {
        let inputs = [
            (Input::Namespaces, !self.namespaces.is_empty()),
            (Input::Budgets, self.is_on(Protection::NoBudget)),
            (Input::Claims, self.is_on(Protection::Claims) && !self.storage_classes.is_empty()),
            (Input::Volumes, self.homes.is_some()),
            (Input::PriorityClasses, matches!(self.threshold, Some(Threshold::Class(_)))),
        ];
        inputs.into_iter().filter_map(|(input, needed)| needed.then_some(input))
    }

    /// The priority from which pods are spared.
    pub fn threshold(&self, snapshot: &Snapshot) -> Result<Option<i32>, PlanError> {
        let name = match &self.threshold {
            None => return Ok(None),
            Some(Threshold::Value(value)) => return Ok(Some(*value)),
            Some(Threshold::Class(name)) => name,
        };
        match snapshot.priority_classes.iter().find(|class| key(&class.metadata).1 == name) {
            None => Err(PlanError::NoPriorityClass(name.clone())),
            Some(class) if or_default::<i32>(class.value) > CRITICAL => {
                Err(PlanError::PriorityTooHigh(name.clone()))
            }
            Some(class) => Ok(Some(or_default::<i32>(class.value))),
        }
    }

    pub fn check(&self, pod: &Candidate<'_>, cycle: &Cycle<'_>) -> Result<(), Obstacle> {
        forbid(pod.is_static(), "always", "it is a static pod")?;
        let namespace = cycle.model.namespaces.get(pod.namespace);
        let selected = self.namespaces.is_empty()
            || namespace.is_some_and(|labels| self.namespaces.matches(labels));
        forbid(!selected, "namespaceLabelSelector", "its namespace is not selected")?;
        if pod.has(EVICT) {
            return Ok(());
        }
        let vetoes = self.annotation_binds && pod.has(PREFER_NO_EVICTION);
        forbid(vetoes, "noEvictionPolicy", "it asks not to be evicted")?;
        for protection in Protection::DEFAULT.into_iter().chain(Protection::EXTRA) {
            let (applies, detail) = self.test(protection, pod, cycle.model);
            forbid(applies, protection.names().0, detail)?;
        }
        let too_high = pod.priority().zip(cycle.threshold).is_some_and(|(own, bar)| own >= bar);
        forbid(too_high, "priorityThreshold", "its priority is too high")?;
        forbid(!self.pods.matches(pod.labels()), "labelSelector", "its labels are not selected")?;
        let too_few = self.min_replicas > 1
            && matches!(pod.owners(), [owner] if cycle.ledger.replicas(&owner.uid) < self.min_replicas);
        forbid(too_few, "minReplicas", "its owner has too few live pods")?;
        let started = pod.pod.status.as_ref().and_then(|status| status.start_time.as_ref());
        let young = self.min_age.is_some_and(|min| cycle.since(started).is_none_or(|it| it < min));
        forbid(young, "minPodAge", "it has not run for long enough")
    }

    fn test(&self, it: Protection, pod: &Candidate<'_>, model: &Model<'_>) -> (bool, &'static str) {
        let on = self.is_on(it);
        let mut volumes = pod.volumes().iter();
        match it {
            Protection::Critical => (on && pod.priority() >= Some(CRITICAL), "it is critical"),
            Protection::Bare => (
                pod.owners().is_empty() && (on || pod::phase(pod.pod) != "Failed"),
                "it has no owner to replace it",
            ),
            Protection::LocalStorage => (
                on && volumes.any(|it| it.host_path.is_some() || it.empty_dir.is_some()),
                "it keeps data on its node",
            ),
            Protection::DaemonSet => {
                (on && pod.has_owner_among(&["DaemonSet"]), "it belongs to a DaemonSet")
            }
            Protection::Claims => (
                on && volumes.any(|volume| self.guards(volume, pod.namespace, model)),
                "it mounts a protected claim",
            ),
            Protection::NoBudget => {
                (on && model.budgets_of(pod).is_empty(), "no disruption budget covers it")
            }
            Protection::ResourceClaims => {
                let claims = pod.spec().and_then(|spec| spec.resource_claims.as_ref());
                (on && claims.is_some_and(|claims| !claims.is_empty()), "it has resource claims")
            }
        }
    }

    /// A claim whose class is not known may be of a protected one.
    fn guards(&self, volume: &Volume, namespace: &str, model: &Model<'_>) -> bool {
        let class = model.claim(namespace, volume).and_then(|it| it.storage_class_name.as_ref());
        let (class, listed) = (class.filter(|class| !class.is_empty()), &self.storage_classes);
        volume.persistent_volume_claim.is_some()
            && (listed.is_empty() || class.is_none_or(|class| listed.contains(class)))
    }
}

pub(crate) fn forbid(applies: bool, rule: &str, detail: &str) -> Result<(), Obstacle> {
    if applies {
        return Err(Obstacle::Protected { rule: rule.to_owned(), detail: detail.to_owned() });
    }
    Ok(())
}

fn read_toggled(args: &Args<'_>, lists: &Args<'_>) -> BTreeSet<Protection> {
    let mut listed = BTreeSet::new();
    let kinds =
        [("defaultDisabled", &Protection::DEFAULT[..]), ("extraEnabled", &Protection::EXTRA[..])];
    for (key, protections) in kinds {
        let names: Vec<_> = protections.iter().map(|it| it.names().0).collect();
        for name in lists.words(key, &names) {
            if protections.iter().any(|it| it.names().0 == name && !listed.insert(*it)) {
                lists.complain(key, &format!("`{name}` is listed twice"));
            }
        }
    }
    let mut toggled = listed.clone();
    for protection in Protection::DEFAULT.into_iter().chain(Protection::EXTRA) {
        if let (name, Some(flag)) = protection.names()
            && args.flag(flag)
        {
            toggled.insert(protection);
            if !listed.is_empty() {
                let problem =
                    format!("this cannot stand beside `podProtections`; list `{name}` there");
                args.complain(flag, &problem);
            }
        }
    }
    toggled
}

fn read_class(args: &Args<'_>) -> Option<String> {
    let name: String = args.require("name")?;
    if name.is_empty() {
        args.complain("name", "this must name a storage class");
    }
    Some(name)
}

fn read_threshold(args: &Args<'_>) -> Option<Threshold> {
    let name = args.get::<String>("name").filter(|name| !name.is_empty());
    match (args.get::<i32>("value"), name) {
        (Some(_), Some(_)) => args.complain("name", "give this or `value`, not both"),
        (Some(value), None) if value <= CRITICAL => return Some(Threshold::Value(value)),
        (Some(_), None) => args.complain("value", &format!("this must be at most {CRITICAL}")),
        (None, name) => return name.map(Threshold::Class),
    }
    None
}
