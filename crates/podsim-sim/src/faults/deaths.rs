//! Pods and nodes that die.

use podsim_apiserver::{Change, DeleteOptions, Object, ResourceId};
use serde::Deserialize;

use super::{ClusterEffect, Effect, Occasion, Site, Verb, injector::Blow};
use crate::World;

/// As much of a pod as a death needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

fn running(object: &Object) -> Option<Pod> {
    let pod: Pod = object.decode().ok()?;
    (pod.status.phase == "Running" && !object.meta.is_terminating()).then_some(pod)
}

/// Makes each start of a pod a site for faults.
pub(crate) fn kill_pods_and_nodes(world: &World) {
    let observed = world.clone();
    world.observe(move |change| {
        if change.object.resource == ResourceId::PODS {
            offer(&observed, change);
        }
    });
}

fn offer(world: &World, change: &Change) {
    let Some(pod) = running(&change.object) else { return };
    if change.previous.as_deref().and_then(running).is_some() {
        return;
    }
    for (occasion, kind, name) in [
        (Occasion::PodStarts, "pods", &change.object.meta.name),
        (Occasion::NodeRunsPod, "nodes", &pod.spec.node_name),
    ] {
        let Some(resource) = world.server().kinds().resolve(kind).cloned() else { continue };
        let resource = Some(&*resource);
        let site =
            Site { occasion, controller: "", verb: Verb::Update, resource, subresource: "", name };
        if let Some(blow) = world.injector().decide(&site) {
            tokio::spawn(kill(world.clone(), blow, change.clone(), pod.spec.node_name.clone()));
        }
    }
}

async fn kill(world: World, blow: Blow, start: Change, node: String) {
    let Effect::Cluster(effect) = blow.effect() else { return };
    let (namespace, name) = (&start.object.meta.namespace, &start.object.meta.name);
    match effect {
        ClusterEffect::DeletePod { force, after } => {
            world.clock().sleep(after).await;
            let options = DeleteOptions {
                grace_period_seconds: force.then_some(0),
                ..DeleteOptions::default()
            };
            let writer = world.server().writer("fault");
            if still_running(&world, &start.object).is_some()
                && writer.delete(&ResourceId::PODS, namespace, name, &options).is_ok()
            {
                world.injector().land(blow);
            }
        }
        ClusterEffect::KillProcess { after } => {
            world.clock().sleep(after).await;
            let Some(pod) = still_running(&world, &start.object) else { return };
            let container = pod.spec.containers.first().map(|container| container.name.as_str());
            if world.cluster().kill_container(namespace, name, container).is_ok() {
                world.injector().land(blow);
            }
        }
        ClusterEffect::KillNode { down, after } => {
            world.clock().sleep(after).await;
            if world.cluster().stop_node(&node).is_ok() {
                world.injector().land(blow);
                world.clock().sleep(down).await;
                // The test may have started or removed the node in the meantime.
                let _ = world.cluster().start_node(&node);
            }
        }
    }
}

fn still_running(world: &World, started: &Object) -> Option<Pod> {
    let current =
        world.server().get(&ResourceId::PODS, &started.meta.namespace, &started.meta.name)?;
    running(&current).filter(|_| current.meta.uid == started.meta.uid)
}
