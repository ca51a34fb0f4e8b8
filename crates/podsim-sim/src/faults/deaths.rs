//! Pods and nodes that die.

use podsim_apiserver::{Change, DeleteOptions, Object, ResourceId};
use serde::Deserialize;

use super::{Effect, Occasion, PodDeath, Site, Verb, injector::Blow};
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
        let Some(resource) = world.server().resolve(kind) else { continue };
        let resource = Some(&*resource);
        let site =
            Site { occasion, controller: "", verb: Verb::Update, resource, subresource: "", name };
        if let Some(blow) = world.injector().decide(&site) {
            tokio::spawn(kill(world.clone(), blow, change.clone(), pod.spec.node_name.clone()));
        }
    }
}

async fn kill(world: World, blow: Blow, start: Change, node: String) {
    match blow.effect() {
        Effect::KillPod { death, after } => {
            world.clock().sleep(after).await;
            if kill_pod(&world, &start.object, death).is_some() {
                world.injector().land(blow);
            }
        }
        Effect::KillNode { down, after } => {
            world.clock().sleep(after).await;
            if world.cluster().stop_node(&node).is_ok() {
                world.injector().land(blow);
                world.clock().sleep(down).await;
                // The test may have started or removed the node in the meantime.
                let _ = world.cluster().start_node(&node);
            }
        }
        _ => {}
    }
}

/// `None` if the pod no longer runs.
fn kill_pod(world: &World, started: &Object, death: PodDeath) -> Option<()> {
    let (namespace, name) = (&started.meta.namespace, &started.meta.name);
    let current = world.server().get(&ResourceId::PODS, namespace, name)?;
    let pod = running(&current).filter(|_| current.meta.uid == started.meta.uid)?;
    let grace_period_seconds = match death {
        PodDeath::Delete => None,
        PodDeath::Force => Some(0),
        PodDeath::Process => {
            let container = pod.spec.containers.first().map(|container| container.name.as_str());
            return world.cluster().kill_container(namespace, name, container).ok();
        }
    };
    let options = DeleteOptions { grace_period_seconds, ..DeleteOptions::default() };
    let writer = world.server().writer("fault");
    writer.delete(&ResourceId::PODS, namespace, name, &options).ok().map(drop)
}
