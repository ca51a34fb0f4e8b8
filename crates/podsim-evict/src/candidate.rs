//! A pod as a cycle sees it.

use std::cell::OnceCell;

use k8s_openapi::api::core::v1::{
    NodeAffinity, NodeSelector, Pod, PodSpec, Toleration, TopologySpreadConstraint, Volume,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use podsim_kube::fit::PodTerm;
use podsim_kube::{Resources, Selector, pod};

use crate::model::{Labels, annotation, key, labels};

pub(crate) const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
pub(crate) const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";

/// The `whenUnsatisfiable` of a spread constraint that binds the scheduler.
pub(crate) const HARD: &str = "DoNotSchedule";

/// A pod of the cycle's snapshot.
#[derive(Debug)]
pub struct Candidate<'a> {
    pub(crate) id: usize,
    pub(crate) pod: &'a Pod,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) node: Option<usize>,
    /// Its required pod affinity.
    pub(crate) seeks: Vec<PodTerm>,
    /// Its required pod anti-affinity.
    pub(crate) shuns: Vec<PodTerm>,
    requests: OnceCell<Resources>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Quality {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl<'a> Candidate<'a> {
    pub(crate) fn new(id: usize, pod: &'a Pod, node: Option<usize>) -> Self {
        let (namespace, name) = key(&pod.metadata);
        let affinity = pod.spec.as_ref().and_then(|spec| spec.affinity.as_ref());
        let near = affinity.and_then(|it| {
            it.pod_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref()
        });
        let apart = affinity.and_then(|it| {
            let apart = it.pod_anti_affinity.as_ref()?;
            apart.required_during_scheduling_ignored_during_execution.as_ref()
        });
        let [seeks, shuns] = [near, apart].map(|terms| {
            terms.into_iter().flatten().map(|it| PodTerm::new(it, namespace)).collect()
        });
        Self { id, pod, namespace, name, node, seeks, shuns, requests: OnceCell::new() }
    }

    /// The pod.
    pub fn pod(&self) -> &'a Pod {
        self.pod
    }

    pub(crate) fn uid(&self) -> &'a str {
        pod::uid(self.pod)
    }

    pub(crate) fn spec(&self) -> Option<&'a PodSpec> {
        self.pod.spec.as_ref()
    }

    pub(crate) fn labels(&self) -> &'a Labels {
        labels(&self.pod.metadata)
    }

    pub(crate) fn owners(&self) -> &'a [OwnerReference] {
        self.pod.metadata.owner_references.as_deref().unwrap_or_default()
    }

    pub(crate) fn has_owner_among(&self, kinds: &[impl AsRef<str>]) -> bool {
        self.owners().iter().any(|owner| kinds.iter().any(|kind| kind.as_ref() == owner.kind))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        annotation(self.pod, key).is_some()
    }

    /// Whether a kubelet runs it from a file, whatever the API says.
    pub(crate) fn is_static(&self) -> bool {
        self.has("kubernetes.io/config.mirror")
            || annotation(self.pod, "kubernetes.io/config.source").is_some_and(|from| from != "api")
    }

    /// Whether it is terminating and its replacement, which takes its name, has to wait for that.
    pub(crate) fn holds_up_its_replacement(&self) -> bool {
        pod::is_terminating(self.pod) && self.has_owner_among(&["StatefulSet"])
    }

    pub(crate) fn tolerations(&self) -> &'a [Toleration] {
        self.spec().and_then(|spec| spec.tolerations.as_deref()).unwrap_or_default()
    }

    pub(crate) fn volumes(&self) -> &'a [Volume] {
        self.spec().and_then(|spec| spec.volumes.as_deref()).unwrap_or_default()
    }

    pub(crate) fn stated_node_affinity(&self) -> Option<&'a NodeAffinity> {
        self.spec()?.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub(crate) fn required_nodes(&self) -> Option<&'a NodeSelector> {
        self.stated_node_affinity()?.required_during_scheduling_ignored_during_execution.as_ref()
    }

    pub(crate) fn spread(&self) -> &'a [TopologySpreadConstraint] {
        self.spec().and_then(|spec| spec.topology_spread_constraints.as_deref()).unwrap_or_default()
    }

    /// The pods that one of its spread constraints counts, unless that is none.
    pub(crate) fn spread_selector(
        &self,
        constraint: &TopologySpreadConstraint,
    ) -> Option<Selector> {
        let mut selector = constraint.label_selector.clone()?;
        let keys = constraint.match_label_keys.iter().flatten();
        let own = keys.filter_map(|key| Some((key.clone(), self.labels().get(key)?.clone())));
        selector.match_labels.get_or_insert_default().extend(own);
        Selector::try_from(&selector).ok()
    }

    pub(crate) fn requests(&self) -> &Resources {
        self.requests.get_or_init(|| self.spec().map(pod::requests).unwrap_or_default())
    }

    pub(crate) fn priority(&self) -> Option<i32> {
        self.spec()?.priority
    }

    /// Pods that matter least come first.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        (self.priority(), self.quality(), self.has(PREFER_NO_EVICTION), self.id)
    }

    fn quality(&self) -> Quality {
        match self.pod.status.as_ref().and_then(|status| status.qos_class.as_deref()) {
            Some("BestEffort") => Quality::BestEffort,
            Some("Guaranteed") => Quality::Guaranteed,
            Some(_) => Quality::Burstable,
            None => self.quality_by_spec(),
        }
    }

    /// The API server sets the class, so only a pod written by hand lacks it.
    fn quality_by_spec(&self) -> Quality {
        let containers = pod::app_containers(self.pod).iter().chain(pod::init_containers(self.pod));
        let (mut has_any, mut is_exact) = (false, true);
        for resources in containers.map(|container| container.resources.as_ref()) {
            let requests = Resources::of(resources.and_then(|it| it.requests.as_ref()));
            let limits = Resources::of(resources.and_then(|it| it.limits.as_ref()));
            for (request, limit) in ["cpu", "memory"].map(|it| (requests.get(it), limits.get(it))) {
                has_any |= !(request.is_zero() && limit.is_zero());
                is_exact &= !limit.is_zero() && request == limit;
            }
        }
        match (has_any, is_exact) {
            (false, _) => Quality::BestEffort,
            (true, false) => Quality::Burstable,
            (true, true) => Quality::Guaranteed,
        }
    }
}
