//! Lists the pods of each Service in its EndpointSlices and its Endpoints.

mod backend;
mod legacy;
mod slices;

use std::collections::{BTreeMap, BTreeSet};

use podsim_apiserver::{ChangeKind, Object, ResourceId};

use self::{
    backend::{Backend, Groups, Service},
    slices::{MANAGED_BY, SERVICE_NAME, SLICE_SIZE},
};
use super::selections::Selections;
use crate::frame::{
    CONTROLLER_MANAGER, Client, Component, Context, Key, Observed, Queue, Sets, Worked, time,
};

/// A Service with more pods than one slice holds takes in their changes at most this often.
const BATCH_SECS: i64 = 1;
/// How long a slice stays as someone else has left it, or without the pods of a Node that has come.
const REPAIR_SECS: i64 = 1;

#[derive(Default)]
pub(crate) struct Endpoints {
    backends: Selections<Backend>,
    /// The names of each Service's slices.
    slices: Sets<Key, String>,
    /// Services that were deleted, whose Endpoints have no owner to follow.
    deleted: BTreeSet<Key>,
    /// Services whose slices leave out a pod for want of its Node.
    incomplete: BTreeSet<Key>,
    queue: Queue,
}

impl Component for Endpoints {
    type Task = Key;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::PODS) {
            for service in self.backends.observe_pod(change) {
                let is_large = self.backends.pods(&service).nth(SLICE_SIZE).is_some();
                self.queue.add_at(
                    service,
                    time::after_secs(cx.now, if is_large { BATCH_SECS } else { 0 }),
                );
            }
        } else if change.is(&ResourceId::SERVICES) {
            let service = Service::of(change.object.clone()).filter(|_| !change.is_deletion());
            self.backends.select(cx, &change.key(), service.and_then(|service| service.selector()));
            self.deleted.extend(change.is_deletion().then(|| change.key()));
            self.queue.add(change.key(), cx.now);
        } else if change.is(&ResourceId::ENDPOINT_SLICES) {
            self.observe_slice(change, cx);
        } else if change.is(&ResourceId::ENDPOINTS) && change.is_deletion() {
            self.queue.add(change.key(), cx.now);
        } else if change.is(&ResourceId::NODES) && change.kind == ChangeKind::Added {
            let due = time::after_secs(cx.now, REPAIR_SECS);
            self.incomplete.iter().for_each(|service| self.queue.add_at(service.clone(), due));
        }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        let service = cx.get(&ResourceId::SERVICES, key).and_then(Service::of);
        if service.is_none()
            && self.deleted.contains(key)
            && let Some(endpoints) = cx.get(&ResourceId::ENDPOINTS, key)
        {
            cx.delete(&endpoints, None).await?;
        }
        self.deleted.remove(key);
        self.incomplete.remove(key);
        let Some(service) = service.filter(|it| it.selector().is_some()) else { return Ok(()) };
        let names = self.slices.get(key).into_iter().flatten();
        let existing = names
            .filter_map(|name| cx.server.get(&ResourceId::ENDPOINT_SLICES, &key.namespace, name));
        let existing = existing.filter(|slice| !slice.meta.is_terminating()).collect();
        let all = service.group(self.backends.pods(key));
        // Unlike Endpoints, slices leave out the pods of a Node that does not exist.
        let exists = |node: &String| cx.server.get(&ResourceId::NODES, "", node).is_some();
        let publishes_all = service.publishes_not_ready();
        let listed = service.group(
            self.backends
                .pods(key)
                .filter(|(_, pod)| publishes_all || pod.node.as_ref().is_none_or(exists)),
        );
        let count = |groups: &Groups<'_>| groups.values().map(BTreeMap::len).sum::<usize>();
        self.incomplete.extend((count(&listed) < count(&all)).then(|| key.clone()));
        let endpoints = legacy::sync(cx, &service, &all).await;
        let slices = slices::sync(cx, &service, listed, existing).await;
        match endpoints.and(slices) {
            Err(_) if cx.is_namespace_ending(&key.namespace) => Ok(()),
            result => result,
        }
    }
}

impl Endpoints {
    fn observe_slice(&mut self, change: &Observed, cx: &Context) {
        let name = &change.object.meta.name;
        let before = service_of(change.previous.as_ref().unwrap_or(&change.object));
        let after = service_of(&change.object).filter(|_| !change.is_deletion());
        if let Some(service) = &before {
            self.slices.remove(service, name);
        }
        if let Some(service) = &after {
            self.slices.insert(service.clone(), name.clone());
        }
        let generation = change.previous.as_ref().map(|old| old.meta.generation);
        let is_edited = *change.writer != *CONTROLLER_MANAGER
            && generation != Some(change.object.meta.generation);
        if is_edited || before != after {
            let due = time::after_secs(cx.now, REPAIR_SECS);
            before.into_iter().chain(after).for_each(|service| self.queue.add_at(service, due));
        }
    }
}

/// The Service for which this controller keeps the slice.
fn service_of(slice: &Object) -> Option<Key> {
    let labels = &slice.meta.labels;
    let is_managed = labels.get(MANAGED_BY.0).is_some_and(|manager| manager == MANAGED_BY.1);
    Some(Key::new(&slice.meta.namespace, labels.get(SERVICE_NAME).filter(|_| is_managed)?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{BuiltIn, harness::Harness};

    const SLICES: ResourceId = ResourceId::ENDPOINT_SLICES;

    fn service() -> Harness {
        let harness = Harness::only(&[BuiltIn::EndpointSlice]);
        let spec =
            json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]});
        harness.create(json!({"kind": "Service", "metadata": {"name": "web"}, "spec": spec}));
        harness
    }

    fn pod(harness: &Harness, number: u8, port: u16) {
        let name = format!("web-{number:03}");
        let container =
            json!({"name": "c", "image": "i", "ports": [{"name": "http", "containerPort": port}]});
        let metadata = json!({"name": name, "labels": {"app": "web"}});
        harness.create(
            json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}),
        );
        harness.patch_status(
            &ResourceId::PODS,
            &name,
            json!({"podIP": format!("10.0.0.{number}")}),
        );
    }

    /// The port and the number of endpoints of each slice.
    fn shape(harness: &Harness) -> Vec<(Option<u64>, usize)> {
        let size = |slice: &Value| slice["endpoints"].as_array().map_or(0, Vec::len);
        let slices =
            harness.list(&SLICES).into_iter().filter(|it| it["metadata"]["name"] != "kubernetes");
        let mut shape: Vec<_> =
            slices.map(|slice| (slice["ports"][0]["port"].as_u64(), size(&slice))).collect();
        shape.sort();
        shape
    }

    #[tokio::test(start_paused = true)]
    async fn a_slice_holds_a_hundred_pods_that_share_their_ports() {
        let harness = service();
        assert_eq!(shape(&harness), [(None, 0)]);
        (1..=101).for_each(|number| pod(&harness, number, 8080));
        pod(&harness, 200, 9090);
        harness.pass(1).await;
        assert_eq!(shape(&harness), [(Some(8080), 1), (Some(8080), 100), (Some(9090), 1)]);
        harness.delete(&ResourceId::PODS, "web-001");
        harness.delete(&ResourceId::PODS, "web-200");
        harness.pass(1).await;
        assert_eq!(shape(&harness), [(Some(8080), 1), (Some(8080), 99)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pod_on_a_missing_node_is_only_in_the_endpoints() {
        let harness = service();
        pod(&harness, 1, 8080);
        let pod = harness.server.get(&ResourceId::PODS, "default", "web-001").unwrap();
        harness.writer.bind(&pod.meta, "missing").await.unwrap();
        harness.cluster.flush();
        assert_eq!(shape(&harness), [(None, 0)]);
        let subset = harness.get(&ResourceId::ENDPOINTS, "web")["subsets"][0].take();
        assert_eq!(subset["notReadyAddresses"][0]["nodeName"], "missing");
        harness.create(json!({"kind": "Node", "metadata": {"name": "missing"}}));
        harness.pass(5).await;
        assert_eq!(shape(&harness), [(Some(8080), 1)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_deleted_slice_comes_back() {
        let harness = service();
        pod(&harness, 1, 8080);
        let slice = harness.server.list(&SLICES, Some("default")).pop().unwrap();
        harness.delete(&SLICES, &slice.meta.name);
        assert_eq!(shape(&harness), []);
        harness.pass(5).await;
        assert_eq!(shape(&harness), [(Some(8080), 1)]);
    }

    fn own_slice(harness: &Harness) -> String {
        harness.server.list(&SLICES, Some("default")).pop().unwrap().meta.name.clone()
    }

    #[tokio::test(start_paused = true)]
    async fn an_edited_slice_is_put_right_and_edited_endpoints_are_not() {
        let harness = service();
        pod(&harness, 1, 8080);
        harness.pass(5).await;
        harness.patch(&SLICES, &own_slice(&harness), json!({"endpoints": []}));
        harness.pass(5).await;
        assert_eq!(shape(&harness), [(Some(8080), 1)]);
        harness.patch(&ResourceId::ENDPOINTS, "web", json!({"subsets": null}));
        harness.pass(60).await;
        assert!(harness.get(&ResourceId::ENDPOINTS, "web")["subsets"].is_null());
    }

    #[tokio::test(start_paused = true)]
    async fn a_service_that_is_being_deleted_keeps_its_slices_up_to_date_and_gets_no_new_ones() {
        let harness = service();
        pod(&harness, 1, 8080);
        harness.pass(5).await;
        harness.patch(
            &ResourceId::SERVICES,
            "web",
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        );
        harness.delete(&ResourceId::SERVICES, "web");
        pod(&harness, 2, 8080);
        pod(&harness, 3, 9090);
        harness.pass(5).await;
        assert_eq!(shape(&harness), [(Some(8080), 2)]);
        assert_eq!(
            harness.get(&ResourceId::ENDPOINTS, "web")["subsets"][1]["ports"][0]["port"],
            9090
        );
        harness.delete(&SLICES, &own_slice(&harness));
        harness.pass(5).await;
        assert_eq!(shape(&harness), []);
    }
}
