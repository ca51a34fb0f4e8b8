//! The nodes that other pods rule out: by affinity, anti-affinity, spread and host ports.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::api::core::v1::TopologySpreadConstraint;
use podsim_kube::Selector;
use podsim_kube::any_version::or_default;
use podsim_kube::fit::{self, HostPort, PodTerm};

use super::atlas::{Cache, Layout};
use super::{Census, NodeSet, Room};
use crate::Candidate;
use crate::candidate::HARD;
use crate::model::Model;

/// Which pods a census is of.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject<'a> {
    SelectedBy(&'a PodTerm),
    Shunning(&'a PodTerm),
    Spread { layout: usize, namespace: &'a str, selector: Selector },
}

/// A namespace and a label that all whom a term is about must have, as far as there are such.
type Clue<'a> = (Option<&'a str>, Option<(&'a str, &'a str)>);

/// Each distinct anti-affinity term, with the pods that have it.
type Shunners<'a> = BTreeMap<Clue<'a>, BTreeMap<&'a PodTerm, Vec<usize>>>;

pub(super) struct Neighbours<'a> {
    censuses: Cache<Subject<'a>, Census<'a>>,
    /// For each pod, the censuses that count it.
    memberships: RefCell<Vec<Vec<Rc<Census<'a>>>>>,
    shunners: OnceCell<Shunners<'a>>,
    port_users: OnceCell<BTreeMap<HostPort, Vec<usize>>>,
}

impl Neighbours<'_> {
    pub fn among(pods: usize) -> Self {
        Self {
            censuses: Cache::new(),
            memberships: RefCell::new(vec![Vec::new(); pods]),
            shunners: OnceCell::new(),
            port_users: OnceCell::new(),
        }
    }

    pub fn shift(&self, pod: usize, from: Option<usize>, to: Option<usize>) {
        self.memberships.borrow()[pod].iter().for_each(|census| census.shift(from, to));
    }
}

fn index_shunners<'a>(model: &'a Model<'a>) -> Shunners<'a> {
    let mut shunners = Shunners::new();
    for pod in &model.pods {
        for term in &pod.shuns {
            let label = term.selector().and_then(|selector| model.rarest_label(selector));
            let ids = shunners
                .entry((term.only_namespace(), label))
                .or_default()
                .entry(term)
                .or_default();
            if ids.last() != Some(&pod.id) {
                ids.push(pod.id);
            }
        }
    }
    shunners
}

fn index_ports(model: &Model<'_>) -> BTreeMap<HostPort, Vec<usize>> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for &id in model.hosts.iter().flat_map(|host| &host.pods) {
        for port in model.pods[id].spec().map(fit::host_ports).unwrap_or_default() {
            users.entry(port).or_default().push(id);
        }
    }
    users
}

impl<'a> Room<'a> {
    /// Whether the nodes that the pod fits depend on where other pods have gone.
    pub fn minds_neighbours(&self, pod: &'a Candidate<'a>) -> bool {
        !(pod.seeks.is_empty() && pod.shuns.is_empty() && pod.spread().is_empty())
            || self.shunning(pod).next().is_some()
    }

    pub(super) fn heed_neighbours(&self, pod: &'a Candidate<'a>, nodes: &mut NodeSet) {
        let shunning = self.shunning(pod).map(|(term, pods)| {
            self.census(Subject::Shunning(term), term.topology_key(), None, || pods.clone())
        });
        for census in pod.shuns.iter().map(|term| self.selected_by(term)).chain(shunning) {
            for (domain, _) in self.sizes_without(pod, &census) {
                nodes.remove_domain(&census.topology.domains[domain]);
            }
        }
        for census in pod.seeks.iter().map(|term| self.selected_by(term)) {
            let (sizes, topology) = (self.sizes_without(pod, &census), &census.topology);
            // The first pod of a group that seeks its own kind may go anywhere.
            if sizes.is_empty() && census.has(pod.id) {
                nodes.keep(&topology.labelled);
            } else {
                nodes.keep(&topology.nodes_of(sizes.iter().map(|(domain, _)| *domain)));
            }
        }
        for constraint in pod.spread().iter().filter(|it| it.when_unsatisfiable == HARD) {
            self.heed_spread(pod, constraint, nodes);
        }
        self.heed_ports(pod, nodes);
    }

    fn heed_spread(
        &self,
        pod: &Candidate<'a>,
        constraint: &'a TopologySpreadConstraint,
        nodes: &mut NodeSet,
    ) {
        let layout = self.atlas.layout(pod, constraint);
        nodes.keep(&layout.topology.labelled);
        let Some(selector) = pod.spread_selector(constraint).filter(|it| !it.is_empty()) else {
            return;
        };
        let census =
            self.spread_census(&layout, &constraint.topology_key, pod.namespace, &selector);
        let sizes = self.sizes_without(pod, &census);
        let [skew, wanted] = [constraint.max_skew, or_default::<i32>(constraint.min_domains)]
            .map(|number| usize::try_from(number).unwrap_or(0));
        let least = sizes.iter().map(|(_, size)| *size).min();
        let least = least.filter(|_| sizes.len() >= layout.width.max(wanted)).unwrap_or(0);
        let itself = usize::from(census.has(pod.id));
        for (domain, _) in sizes.iter().filter(|(_, size)| size + itself > least + skew) {
            nodes.remove_domain(&layout.topology.domains[*domain]);
        }
    }

    fn heed_ports(&self, pod: &Candidate<'_>, nodes: &mut NodeSet) {
        for wanted in pod.spec().map(fit::host_ports).unwrap_or_default() {
            let users = self.neighbours.port_users.get_or_init(|| index_ports(self.model));
            let rivals = users.iter().filter(|(port, _)| port.conflicts_with(&wanted));
            for &rival in rivals.flat_map(|(_, users)| users) {
                // One that leaves has the port until it is gone.
                let held = [self.model.pods[rival].node, self.places[rival]];
                held.into_iter().flatten().for_each(|node| nodes.remove(node));
            }
        }
    }

    /// The anti-affinity terms that are about `pod`, each with the pods that have it.
    fn shunning(&self, pod: &'a Candidate<'a>) -> impl Iterator<Item = (&'a PodTerm, &Vec<usize>)> {
        let shunners = self.neighbours.shunners.get_or_init(|| index_shunners(self.model));
        let labels = pod.labels().iter().map(|(key, value)| Some((key.as_str(), value.as_str())));
        (labels.chain([None]).flat_map(|label| [(Some(pod.namespace), label), (None, label)]))
            .filter_map(|clue| shunners.get(&clue))
            .flatten()
            .filter(|(term, _)| self.model.selects(term, pod))
            .map(|(term, pods)| (*term, pods))
    }

    /// The domains that have pods of the census other than `pod`, and how many.
    pub fn sizes_without(&self, pod: &Candidate<'_>, census: &Census<'_>) -> Vec<(usize, usize)> {
        census.sizes(self.place(pod).filter(|_| census.has(pod.id)))
    }

    fn selected_by(&self, term: &'a PodTerm) -> Rc<Census<'a>> {
        self.census(Subject::SelectedBy(term), term.topology_key(), None, || {
            self.model.selected_by(term).iter().map(|pod| pod.id).collect()
        })
    }

    /// The pods that a spread constraint counts, as the scheduler counts them.
    pub fn spread_census(
        &self,
        layout: &Layout<'a>,
        key: &'a str,
        namespace: &'a str,
        selector: &Selector,
    ) -> Rc<Census<'a>> {
        let subject = Subject::Spread { layout: layout.id, namespace, selector: selector.clone() };
        self.census(subject, key, Some(&layout.eligible), || {
            self.model.matching(selector, Some(namespace)).iter().map(|pod| pod.id).collect()
        })
    }

    fn census(
        &self,
        subject: Subject<'a>,
        key: &'a str,
        nodes: Option<&NodeSet>,
        members: impl FnOnce() -> Vec<usize>,
    ) -> Rc<Census<'a>> {
        let mut is_new = false;
        let census = self.neighbours.censuses.get(subject, |_| {
            is_new = true;
            let nodes = nodes.unwrap_or(&self.atlas.all).clone();
            Census::take(self.atlas.topology(key), nodes, members(), &self.places)
        });
        if is_new {
            let mut memberships = self.neighbours.memberships.borrow_mut();
            census.members().iter().for_each(|pod| memberships[*pod].push(Rc::clone(&census)));
        }
        census
    }
}
