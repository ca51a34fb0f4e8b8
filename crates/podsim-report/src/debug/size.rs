//! Keeps a payload small, and counts what it leaves out.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{ContainerInfo, DebugSettings, EventInfo, PodDebugInfo};

const LONGEST_LIST: usize = 10;

/// How many items each list may have.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    node_events: usize,
    pod_events: usize,
    /// Conditions, labels and annotations.
    details: usize,
    finalizers: usize,
    containers: usize,
}

impl Limits {
    pub fn of(settings: &DebugSettings) -> Self {
        Self {
            node_events: settings.max_node_events,
            pod_events: settings.max_pod_events,
            details: usize::MAX,
            finalizers: LONGEST_LIST,
            containers: LONGEST_LIST,
        }
    }

    /// Those that `info` just meets.
    fn met_by(PodDebugInfo { pod, node, .. }: &PodDebugInfo) -> Self {
        let details =
            node.iter().flat_map(|it| [it.conditions.len(), it.labels.len(), it.annotations.len()]);
        Self {
            node_events: node.as_ref().map_or(0, |node| node.events.len()),
            pod_events: pod.events.len(),
            details: details.fold(pod.conditions.len(), usize::max),
            finalizers: pod.finalizers.len(),
            containers: pod.containers.len().max(pod.init_containers.len()),
        }
    }

    /// Shortens the list that is needed least; `None` if all are empty.
    fn tightened(mut self) -> Option<Self> {
        let Self { node_events, pod_events, details, finalizers, containers } = &mut self;
        let lists = [node_events, details, pod_events, finalizers, containers];
        let limit = lists.into_iter().find(|limit| **limit > 0)?;
        *limit = *limit * 3 / 4;
        Some(self)
    }
}

impl PodDebugInfo {
    /// The same with as little left out as brings it within `bytes`.
    pub(super) fn within(mut self, bytes: usize) -> Option<Self> {
        while self.to_string().len() > bytes {
            self.limit(&Limits::met_by(&self).tightened()?);
        }
        Some(self)
    }

    pub(super) fn limit(&mut self, limits: &Limits) {
        let pod = &mut self.pod;
        let most = limits.containers;
        let left_out = [
            ("finalizers", keep(&mut pod.finalizers, limits.finalizers, earliest)),
            ("initContainers", keep(&mut pod.init_containers, most, container_rank)),
            ("containers", keep(&mut pod.containers, most, container_rank)),
            ("events", keep(&mut pod.events, limits.pod_events, event_rank)),
            ("conditions", keep(&mut pod.conditions, limits.details, earliest)),
        ];
        count(&mut pod.omitted, left_out);
        let Some(node) = &mut self.node else { return };
        let left_out = [
            ("labels", keep_first(&mut node.labels, limits.details)),
            ("annotations", keep_first(&mut node.annotations, limits.details)),
            ("conditions", keep(&mut node.conditions, limits.details, earliest)),
            ("events", keep(&mut node.events, limits.node_events, event_rank)),
        ];
        count(&mut node.omitted, left_out);
    }
}

fn earliest<T>(index: usize, _: &T) -> Reverse<usize> {
    Reverse(index)
}

fn container_rank(index: usize, container: &ContainerInfo) -> (bool, bool, Reverse<usize>) {
    let failed = |code: Option<i32>| code.is_some_and(|code| code != 0);
    let before = container.last_state.as_ref().and_then(|exit| exit.exit_code);
    (failed(container.exit.exit_code), failed(before), Reverse(index))
}

fn event_rank(index: usize, event: &EventInfo) -> (bool, usize) {
    (event.kind == "Warning", index)
}

/// Keeps the `most` items of the highest rank, in their order, and says how many went.
fn keep<T, R: Ord>(items: &mut Vec<T>, most: usize, rank: impl Fn(usize, &T) -> R) -> usize {
    let surplus = items.len().saturating_sub(most);
    let mut ranked: Vec<_> = items.drain(..).enumerate().collect();
    ranked.sort_by_key(|(index, item)| Reverse(rank(*index, item)));
    ranked.truncate(most);
    ranked.sort_by_key(|(index, _)| *index);
    items.extend(ranked.into_iter().map(|(_, item)| item));
    surplus
}

fn keep_first(entries: &mut BTreeMap<String, String>, most: usize) -> usize {
    let surplus = entries.len().saturating_sub(most);
    *entries = std::mem::take(entries).into_iter().take(most).collect();
    surplus
}

fn count<const N: usize>(omitted: &mut BTreeMap<String, usize>, left_out: [(&str, usize); N]) {
    for (list, count) in left_out.into_iter().filter(|(_, count)| *count > 0) {
        *omitted.entry(list.to_owned()).or_default() += count;
    }
}
