//! The pod as the rules see it: with its own node and events, and in an order of its own.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use podsim_kube::{columns, pod};

use super::container::Container;
use super::context::NodeLookup;
use super::events::{Events, Occurrences};
use super::{Context, Evidence, Role, Thresholds};

pub(super) struct Subject<'a> {
    pub pod: &'a Pod,
    pub node: NodeLookup<'a>,
    /// Those of the cluster that are known.
    pub nodes: &'a [&'a Node],
    pub events: Events<'a>,
    /// Those that have a status, in order of blame.
    pub containers: Vec<Container<'a>>,
    pub thresholds: Thresholds,
    now: Timestamp,
}

impl<'a> Subject<'a> {
    pub fn new(pod: &'a Pod, context: &'a Context<'a>) -> Self {
        let node = match (pod::node_name(pod), context.node) {
            (None, _) => NodeLookup::NotMade,
            (Some(own), NodeLookup::Found(node))
                if node.metadata.name.as_ref().is_some_and(|name| name != own) =>
            {
                NodeLookup::NotMade
            }
            (Some(_), lookup) => lookup,
        };
        Self {
            pod,
            node,
            nodes: &context.nodes,
            events: Events::about(pod, &context.events),
            containers: Container::all(pod),
            thresholds: context.thresholds,
            now: context.now,
        }
    }

    /// The condition of this type, if it has this status. Of duplicates, the newest counts.
    pub fn condition(&self, type_: &str, status: &str) -> Option<&'a PodCondition> {
        pod::conditions(self.pod)
            .iter()
            .filter(|condition| condition.type_ == type_)
            .max_by_key(|c| (&c.last_transition_time, &c.status, &c.reason, &c.message))
            .filter(|condition| condition.status == status)
    }

    pub fn is_older(&self, time: &Time, than: Duration) -> bool {
        Duration::try_from(self.now.duration_since(time.0)).is_ok_and(|elapsed| elapsed > than)
    }

    /// Whether an event was last seen longer ago than this.
    pub fn is_stale(&self, event: &Event, after: Duration) -> bool {
        let last = Occurrences::of(event).and_then(|seen| Timestamp::from_second(seen.last).ok());
        last.is_some_and(|last| self.is_older(&Time(last), after))
    }

    pub fn age(&self, time: &Time) -> String {
        columns::age(Some(time.0), self.now)
    }

    /// Whether no container will be started any more.
    pub fn is_ending(&self) -> bool {
        pod::is_terminal(self.pod) || pod::is_terminating(self.pod)
    }

    /// The containers whose exits have ended the pod's work: an init container that failed for
    /// good, or all app containers. It is empty while there is work left.
    pub fn decisive_exits(&self) -> Vec<&Container<'a>> {
        let with_role = |role| self.containers.iter().filter(move |c| c.role == role);
        if let Some(init) = with_role(Role::Init).find(|c| c.has_finished() && !c.has_succeeded()) {
            return vec![init];
        }
        let apps: Vec<_> = with_role(Role::App).collect();
        let are_all_known = apps.len() >= pod::app_containers(self.pod).len();
        if are_all_known && apps.iter().all(|app| app.has_finished()) { apps } else { Vec::new() }
    }

    pub fn cite_phase(&self) -> Option<Evidence> {
        Evidence::text(".status.phase", pod::phase(self.pod))
    }

    pub fn cite_reason(&self) -> impl Iterator<Item = Evidence> + use<> {
        let reason = Evidence::text(".status.reason", pod::reason(self.pod));
        reason.into_iter().chain(Evidence::text(".status.message", pod::message(self.pod)))
    }
}
