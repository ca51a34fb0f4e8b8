//! The caches of Events and nodes.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::core::v1::{Event, Node, Pod},
    jiff::Timestamp,
};
use kube::{Resource, runtime::watcher};
use podsim_kube::{pod, time::after};

use super::plan::Alarm;
use crate::{Evidence, facts::text};

/// After a start, decisions wait this long for the pods' Events, on which verdicts rest,
const WAIT_FOR_POD_EVENTS: Duration = Duration::from_mins(1);
/// and this long for what goes only into the payload, unless that fails.
const WAIT_FOR_NODES: Duration = Duration::from_secs(5);

pub(super) struct Surroundings {
    /// By the pod's uid.
    pub pod_events: Cache<Event>,
    /// By name.
    pub nodes: Cache<Node>,
    /// By the node's name.
    pub node_events: Cache<Event>,
    started: Timestamp,
}

impl Surroundings {
    pub fn new(started: Timestamp) -> Self {
        Self {
            pod_events: Cache::new(|event| &event.involved_object.uid),
            nodes: Cache::new(|node| &node.metadata.name),
            node_events: Cache::new(|event| &event.involved_object.name),
            started,
        }
    }

    /// Whether all is known that is worth waiting for.
    pub fn is_ready(&self, needs_nodes: bool, alarm: &mut Alarm) -> bool {
        let has_nodes = self.nodes.fill != Fill::Awaited && self.node_events.fill != Fill::Awaited;
        let has_events = matches!(self.pod_events.fill, Fill::Listed | Fill::Forbidden);
        let mut has_waited = |time| alarm.has_passed(after(self.started, time));
        (has_events || has_waited(WAIT_FOR_POD_EVENTS))
            && (!needs_nodes || has_nodes || has_waited(WAIT_FOR_NODES))
    }

    pub fn node_of(&self, pod: &Pod) -> Evidence<'_> {
        let name = pod::node_name(pod).unwrap_or_default();
        let evidence = Evidence::default().events(self.node_events.of(name));
        match self.nodes.fill {
            Fill::Listed => evidence.node(self.nodes.of(name).next()),
            _ => evidence,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fill {
    Awaited,
    /// The first list has failed, and is tried again.
    Late,
    Forbidden,
    Listed,
}

/// By group, and then by uid.
type Groups<K> = BTreeMap<String, BTreeMap<String, K>>;

pub(super) struct Cache<K> {
    group_of: fn(&K) -> &Option<String>,
    groups: Groups<K>,
    /// A list that is still arriving.
    staged: Groups<K>,
    fill: Fill,
}

impl<K: Resource> Cache<K> {
    fn new(group_of: fn(&K) -> &Option<String>) -> Self {
        Self { group_of, groups: Groups::new(), staged: Groups::new(), fill: Fill::Awaited }
    }

    pub fn of(&self, group: &str) -> impl Iterator<Item = &K> + use<'_, K> {
        self.groups.get(group).into_iter().flat_map(BTreeMap::values)
    }

    /// Returns the groups that have news.
    pub fn apply(&mut self, sighting: watcher::Result<watcher::Event<K>>) -> Vec<String> {
        let group_of = self.group_of;
        let key = |it: &K| (text(group_of(it)).to_owned(), text(&it.meta().uid).to_owned());
        let insert = |groups: &mut Groups<K>, object: K| {
            let (group, uid) = key(&object);
            groups.entry(group.clone()).or_default().insert(uid, object);
            group
        };
        match sighting {
            Ok(watcher::Event::Apply(object)) => return vec![insert(&mut self.groups, object)],
            Ok(watcher::Event::Delete(object)) => {
                let (group, uid) = key(&object);
                let members = self.groups.entry(group.clone()).or_default();
                members.remove(&uid);
                if members.is_empty() {
                    self.groups.remove(&group);
                }
            }
            Ok(watcher::Event::Init) => self.staged.clear(),
            Ok(watcher::Event::InitApply(object)) => drop(insert(&mut self.staged, object)),
            Ok(watcher::Event::InitDone) => {
                (self.groups, self.fill) = (std::mem::take(&mut self.staged), Fill::Listed);
                return self.groups.keys().cloned().collect();
            }
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 403 =>
            {
                self.fill = Fill::Forbidden;
            }
            Err(_) if self.fill == Fill::Awaited => self.fill = Fill::Late,
            Err(_) => {}
        }
        Vec::new()
    }
}
