//! Pods and nodes that die.

use podsim_api::{Answer, Call, Caller, Change, DeleteOptions, Object, Op, ResourceId, WriteOp};
use serde::Deserialize;

use super::{ClusterEffect, Effect, Occasion, Site, Verb, injector::PendingFault};
use crate::{Intervention, Process, World};

/// As much of a pod as a death needs.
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

fn running(object: &Object) -> Option<Spec> {
    let is_running = object.status::<Status>().ok()?.phase == "Running";
    (is_running && !object.meta.is_terminating()).then(|| object.spec().ok())?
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
    let Some(spec) = running(&change.object) else { return };
    if change.previous.as_deref().and_then(running).is_some() {
        return;
    }
    for (occasion, kind, name) in [
        (Occasion::PodStarts, "pods", &change.object.meta.name),
        (Occasion::NodeRunsPod, "nodes", &spec.node_name),
    ] {
        let Some(resource) = world.backend().kinds().resolve(kind).cloned() else { continue };
        let resource = Some(&*resource);
        let site =
            Site { occasion, controller: "", verb: Verb::Update, resource, subresource: "", name };
        if let Some(pending) = world.injector().decide(&site) {
            let node = spec.node_name.clone();
            world.0.runtime.spawn(kill(world.clone(), pending, change.clone(), node));
        }
    }
}

async fn kill(world: World, pending: PendingFault, start: Change, node: String) {
    let Effect::Cluster(effect) = pending.effect() else { return };
    let (namespace, name) = (&start.object.meta.namespace, &start.object.meta.name);
    match effect {
        ClusterEffect::DeletePod { force, after } => {
            world.clock().sleep(after).await;
            let options = DeleteOptions {
                grace_period_seconds: force.then_some(0),
                ..DeleteOptions::default()
            };
            let delete = Op::Write(WriteOp::Delete(options), Default::default());
            if still_running(&world, &start.object).await.is_some()
                && ask(&world, &start.object, delete).await.is_some()
            {
                world.injector().land(pending);
            }
        }
        ClusterEffect::KillProcess { after } => {
            world.clock().sleep(after).await;
            let Some(spec) = still_running(&world, &start.object).await else { return };
            let container = spec.containers.first().map(|container| container.name.as_str());
            let kill = Intervention::Kill(Process { namespace, pod: name, container });
            if world.backend().intervene(kill).await.is_ok() {
                world.injector().land(pending);
            }
        }
        ClusterEffect::KillNode { down, after } => {
            world.clock().sleep(after).await;
            if world.backend().intervene(Intervention::StopNode(&node)).await.is_ok() {
                world.injector().land(pending);
                world.clock().sleep(down).await;
                // The test may have started or removed the node in the meantime.
                let _ = world.backend().intervene(Intervention::StartNode(&node)).await;
            }
        }
    }
}

async fn still_running(world: &World, started: &Object) -> Option<Spec> {
    let Answer::Object(current) = ask(world, started, Op::Get { resource_version: None }).await?
    else {
        return None;
    };
    running(&current).filter(|_| current.meta.uid == started.meta.uid)
}

/// Gives none if the server refuses, in which case the fault has not struck.
async fn ask(world: &World, Object { resource, meta, .. }: &Object, op: Op) -> Option<Answer> {
    let call = |target| Call::new(Caller::named("fault"), target, op);
    world.call((resource, &meta.namespace, &meta.name), call).await?.result.ok()
}
