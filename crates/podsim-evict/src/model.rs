//! A snapshot, sorted and indexed for one cycle. Nothing here changes while the cycle runs.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Pod, PodSpec, Taint, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use podsim_kube::fit::{NodeAffinity, NodeRef, PodAffinity, PodRef, PodTerm};
use podsim_kube::{Resources, Selector, pod};

use crate::Snapshot;

pub(crate) type Labels = BTreeMap<String, String>;

static NO_LABELS: Labels = Labels::new();

pub(crate) const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
pub(crate) const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";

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

/// Neither finished nor terminating.
pub(crate) fn is_live(pod: &Pod) -> bool {
    !pod::is_terminal(pod) && !pod::is_terminating(pod)
}

/// A pod of the cycle's snapshot.
#[derive(Debug)]
pub struct Candidate<'a> {
    pub(crate) id: usize,
    pub(crate) pod: &'a Pod,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) node: Option<usize>,
    requests: OnceCell<Resources>,
    pub(crate) neighbours: PodAffinity,
}

impl<'a> Candidate<'a> {
    /// The pod.
    pub fn pod(&self) -> &'a Pod {
        self.pod
    }

    pub(crate) fn uid(&self) -> &'a str {
        self.pod.metadata.uid.as_deref().unwrap_or_default()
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

    pub(crate) fn tolerations(&self) -> &'a [Toleration] {
        self.spec().and_then(|spec| spec.tolerations.as_deref()).unwrap_or_default()
    }

    pub(crate) fn node_affinity(&self) -> NodeAffinity {
        self.spec().map(NodeAffinity::of).unwrap_or_default()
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

    /// The API server sets the class, so only a pod written by hand lacks it.
    fn quality(&self) -> u8 {
        match self.pod.status.as_ref().and_then(|status| status.qos_class.as_deref()) {
            Some("BestEffort") => 0,
            Some("Guaranteed") => 2,
            Some(_) => 1,
            None => u8::from(self.requests().iter().any(|(_, amount)| !amount.is_zero())),
        }
    }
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
    /// The storage class of each claim, by namespace and name.
    pub claims: BTreeMap<(&'a str, &'a str), Option<&'a str>>,
    /// The selectors of each namespace's budgets, with their places in the snapshot.
    budgets: BTreeMap<&'a str, Vec<(usize, Selector)>>,
    by_label: BTreeMap<(&'a str, &'a str), Vec<usize>>,
    /// Pods with anti-affinity, under a label that whom they repel must carry, if there is one.
    repellers: BTreeMap<Option<(String, String)>, Vec<usize>>,
}

impl<'a> Model<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut hosts: Vec<_> = snapshot.nodes.iter().map(Host::of).collect();
        hosts.sort_by_key(|host| host.at.name);
        let namespaces = snapshot.namespaces.iter().map(|it| &it.metadata);
        let claims = snapshot.claims.iter().map(|claim| {
            let class = claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_deref());
            (key(&claim.metadata), class)
        });
        let mut model = Self {
            snapshot,
            hosts,
            pods: Vec::with_capacity(snapshot.pods.len()),
            namespaces: namespaces.map(|meta| (key(meta).1, labels(meta))).collect(),
            claims: claims.collect(),
            budgets: BTreeMap::new(),
            by_label: BTreeMap::new(),
            repellers: BTreeMap::new(),
        };
        for (index, budget) in snapshot.budgets.iter().enumerate() {
            let selector = budget.spec.as_ref().and_then(|spec| spec.selector.as_ref());
            if let Some(Ok(selector)) = selector.map(Selector::try_from) {
                model.budgets.entry(key(&budget.metadata).0).or_default().push((index, selector));
            }
        }
        let mut pods: Vec<_> = snapshot.pods.iter().collect();
        pods.sort_by_cached_key(|&pod| key(&pod.metadata));
        pods.into_iter().for_each(|pod| model.add(pod));
        model
    }

    fn add(&mut self, pod: &'a Pod) {
        let (id, (namespace, name)) = (self.pods.len(), key(&pod.metadata));
        let node = pod::node_name(pod)
            .and_then(|name| self.hosts.binary_search_by_key(&name, |host| host.at.name).ok());
        let neighbours = pod.spec.as_ref().map(|spec| PodAffinity::of(spec, namespace));
        let neighbours = neighbours.unwrap_or_default();
        if let Some(node) = node.filter(|_| !pod::is_terminal(pod)) {
            self.hosts[node].pods.push(id);
            for (key, value) in labels(&pod.metadata) {
                self.by_label.entry((key, value)).or_default().push(id);
            }
            for selector in neighbours.forbidden.iter().filter_map(PodTerm::selector) {
                let label = selector.required_labels().next().map(|(k, v)| (k.into(), v.into()));
                self.repellers.entry(label).or_default().push(id);
            }
        }
        let requests = OnceCell::new();
        self.pods.push(Candidate { id, pod, namespace, name, node, requests, neighbours });
    }

    /// The unfinished pods on nodes, of any namespace, that `selector` matches.
    pub fn matching(&self, selector: &Selector) -> Vec<&Candidate<'a>> {
        let matches = |pod: &&Candidate<'_>| selector.matches(pod.labels());
        let carriers = |label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice);
        let pod = |id: &usize| &self.pods[*id];
        match selector.required_labels().map(carriers).min_by_key(|ids| ids.len()) {
            Some(ids) => ids.iter().map(pod).filter(matches).collect(),
            None => self.hosts.iter().flat_map(|it| &it.pods).map(pod).filter(matches).collect(),
        }
    }

    /// The unfinished pods on nodes that `term` is about.
    pub fn selected_by(&self, term: &PodTerm) -> Vec<&Candidate<'a>> {
        let mut pods = term.selector().map(|it| self.matching(it)).unwrap_or_default();
        pods.retain(|pod| self.selects(term, pod));
        pods
    }

    pub fn selects(&self, term: &PodTerm, pod: &Candidate<'_>) -> bool {
        let namespace_labels = self.namespaces.get(pod.namespace).copied().unwrap_or(&NO_LABELS);
        term.selects(PodRef { namespace: pod.namespace, namespace_labels, labels: pod.labels() })
    }

    /// The pods whose anti-affinity is about `pod`, each with the term that says so.
    pub fn repelling(&self, pod: &Candidate<'_>) -> Vec<(usize, &PodTerm)> {
        let labels = pod.labels().iter().map(|(key, value)| Some((key.clone(), value.clone())));
        (labels.chain([None]).filter_map(|label| self.repellers.get(&label)).flatten())
            .flat_map(|&id| self.pods[id].neighbours.forbidden.iter().map(move |term| (id, term)))
            .filter(|(_, term)| self.selects(term, pod))
            .collect()
    }

    /// The places in the snapshot of the budgets that cover `pod`.
    pub fn budgets_of(&self, pod: &Candidate<'_>) -> Vec<usize> {
        let budgets = self.budgets.get(pod.namespace).into_iter().flatten();
        budgets.filter(|(_, it)| it.matches(pod.labels())).map(|(index, _)| *index).collect()
    }

    /// The value of a node's label.
    pub fn domain(&self, node: usize, key: &str) -> Option<&'a str> {
        self.hosts[node].at.labels.get(key).map(String::as_str)
    }
}
