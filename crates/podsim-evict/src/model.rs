//! A snapshot, sorted and indexed for one cycle. Nothing here changes while the cycle runs.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Node, NodeSelector, PersistentVolumeClaimSpec, Pod, Taint, Volume,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use podsim_kube::fit::{NodeRef, PodRef, PodTerm};
use podsim_kube::{Resources, Selector, pod};

use crate::{Candidate, Snapshot};

pub(crate) type Labels = BTreeMap<String, String>;

static NO_LABELS: Labels = Labels::new();

pub(crate) fn labels(meta: &ObjectMeta) -> &Labels {
    meta.labels.as_ref().unwrap_or(&NO_LABELS)
}

/// Namespace and name.
pub(crate) fn key(meta: &ObjectMeta) -> (&str, &str) {
    (meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
}

pub(crate) fn annotation<'p>(pod: &'p Pod, key: &str) -> Option<&'p str> {
    pod.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

/// CPU in thousandths, and anything else in units.
pub(crate) fn amount(resources: &Resources, name: &str) -> i64 {
    if name == "cpu" { resources.get(name).millis() } else { resources.get(name).units() }
}

pub(crate) struct Host<'a> {
    pub node: &'a Node,
    pub at: NodeRef<'a>,
    pub taints: &'a [Taint],
    pub ready: bool,
    pub cordoned: bool,
    pub allocatable: Resources,
    /// The pods on it that have not finished.
    pub pods: Vec<usize>,
}

impl<'a> Host<'a> {
    fn of(node: &'a Node) -> Self {
        let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
        let mut conditions = status.into_iter().flat_map(|s| s.conditions.iter().flatten());
        let allocatable = status.and_then(|status| {
            status.allocatable.as_ref().filter(|it| !it.is_empty()).or(status.capacity.as_ref())
        });
        Self {
            node,
            at: node.into(),
            taints: spec.and_then(|spec| spec.taints.as_deref()).unwrap_or_default(),
            ready: !conditions.any(|it| it.type_ == "Ready" && it.status != "True"),
            cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            allocatable: Resources::of(allocatable),
            pods: Vec::new(),
        }
    }
}

pub(crate) struct Model<'a> {
    pub snapshot: &'a Snapshot,
    /// By name.
    pub hosts: Vec<Host<'a>>,
    /// By namespace and name.
    pub pods: Vec<Candidate<'a>>,
    pub namespaces: BTreeMap<&'a str, &'a Labels>,
    /// By namespace and name.
    claims: BTreeMap<(&'a str, &'a str), &'a PersistentVolumeClaimSpec>,
    /// The nodes that can reach each volume, by its name, unless all can.
    sites: BTreeMap<&'a str, &'a NodeSelector>,
    /// For each pod, the places in the snapshot of the budgets that cover it.
    budgets: OnceCell<Vec<Vec<usize>>>,
    by_label: OnceCell<BTreeMap<&'a str, BTreeMap<&'a str, Vec<usize>>>>,
}

impl<'a> Model<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut hosts: Vec<_> = snapshot.nodes.iter().map(Host::of).collect();
        hosts.sort_by_key(|host| host.at.name);
        let namespaces = snapshot.namespaces.iter().map(|it| &it.metadata);
        let claims = snapshot.claims.iter();
        let sites = snapshot.volumes.iter().filter_map(|volume| {
            let site = volume.spec.as_ref()?.node_affinity.as_ref()?.required.as_ref()?;
            Some((key(&volume.metadata).1, site))
        });
        let mut model = Self {
            snapshot,
            hosts,
            pods: Vec::with_capacity(snapshot.pods.len()),
            namespaces: namespaces.map(|meta| (key(meta).1, labels(meta))).collect(),
            claims: claims.filter_map(|it| Some((key(&it.metadata), it.spec.as_ref()?))).collect(),
            sites: sites.collect(),
            budgets: OnceCell::new(),
            by_label: OnceCell::new(),
        };
        let mut pods: Vec<_> = snapshot.pods.iter().collect();
        pods.sort_by_cached_key(|&pod| key(&pod.metadata));
        for (id, pod) in pods.into_iter().enumerate() {
            let node = pod::node_name(pod).and_then(|name| model.host(name));
            if let Some(node) = node.filter(|_| !pod::is_terminal(pod)) {
                model.hosts[node].pods.push(id);
            }
            model.pods.push(Candidate::new(id, pod, node));
        }
        model
    }

    pub fn host(&self, name: &str) -> Option<usize> {
        self.hosts.binary_search_by_key(&name, |host| host.at.name).ok()
    }

    /// The pods with this label, in order.
    fn carriers(&self, (key, value): (&str, &str)) -> &[usize] {
        let by_label = self.by_label.get_or_init(|| {
            let mut by_label = BTreeMap::<&str, BTreeMap<&str, Vec<_>>>::new();
            for pod in &self.pods {
                for (key, value) in pod.labels() {
                    by_label.entry(key).or_default().entry(value).or_default().push(pod.id);
                }
            }
            by_label
        });
        by_label.get(key).and_then(|values| values.get(value)).map_or(&[], Vec::as_slice)
    }

    /// Of the labels that all of a selector's matches carry, the one that fewest pods have.
    pub fn rarest_label<'s>(&self, selector: &'s Selector) -> Option<(&'s str, &'s str)> {
        selector.required_labels().min_by_key(|label| self.carriers(*label).len())
    }

    /// The pods that `selector` matches, in order, of one namespace or of all.
    pub fn matching(&self, selector: &Selector, namespace: Option<&str>) -> Vec<&Candidate<'a>> {
        let (start, end) = namespace.map_or((0, self.pods.len()), |name| {
            let start = self.pods.partition_point(|pod| pod.namespace < name);
            (start, self.pods.partition_point(|pod| pod.namespace <= name))
        });
        let matches = |pod: &&Candidate<'_>| selector.matches(pod.labels());
        let Some(ids) = self.rarest_label(selector).map(|label| self.carriers(label)) else {
            return self.pods[start..end].iter().filter(matches).collect();
        };
        let ids = &ids[ids.partition_point(|id| *id < start)..ids.partition_point(|id| *id < end)];
        ids.iter().map(|id| &self.pods[*id]).filter(matches).collect()
    }

    /// The pods that `term` is about, in order.
    pub fn selected_by(&self, term: &PodTerm) -> Vec<&Candidate<'a>> {
        let matching =
            term.selector().map(|selector| self.matching(selector, term.only_namespace()));
        matching.into_iter().flatten().filter(|pod| self.selects(term, pod)).collect()
    }

    pub fn selects(&self, term: &PodTerm, pod: &Candidate<'_>) -> bool {
        let (namespace, labels) = (pod.namespace, pod.labels());
        let namespace_labels = self.namespaces.get(namespace).copied().unwrap_or(&NO_LABELS);
        term.selects(PodRef { namespace, namespace_labels, labels })
    }

    /// The places in the snapshot of the budgets that cover `pod`.
    pub fn budgets_of(&self, pod: &Candidate<'_>) -> &[usize] {
        let budgets = self.budgets.get_or_init(|| {
            let mut budgets = vec![Vec::new(); self.pods.len()];
            for (index, budget) in self.snapshot.budgets.iter().enumerate() {
                let selector = budget.spec.as_ref().and_then(|spec| spec.selector.as_ref());
                if let Some(Ok(selector)) = selector.map(Selector::try_from) {
                    let covered = self.matching(&selector, Some(key(&budget.metadata).0));
                    covered.iter().for_each(|pod| budgets[pod.id].push(index));
                }
            }
            budgets
        });
        &budgets[pod.id]
    }

    /// The claim that a pod's volume names, if the snapshot has it.
    pub fn claim(&self, namespace: &str, volume: &Volume) -> Option<&'a PersistentVolumeClaimSpec> {
        let name = volume.persistent_volume_claim.as_ref()?.claim_name.as_str();
        self.claims.get(&(namespace, name)).copied()
    }

    /// Where the pod's volumes are, as far as that ties it to some nodes.
    pub fn volume_sites(&self, pod: &Candidate<'a>) -> impl Iterator<Item = &'a NodeSelector> {
        let claims = pod.volumes().iter().filter_map(|volume| self.claim(pod.namespace, volume));
        claims.filter_map(|claim| self.sites.get(claim.volume_name.as_deref()?).copied())
    }
}
