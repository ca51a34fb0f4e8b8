//! Liveness: what must be so once faults have stopped and the controller is at rest.

use podsim_apiserver::ResourceId;
use podsim_scenario::Simulated;

use super::{
    case::{Capacity, Case},
    safety::{Verdict, ensure},
    seen::{self, Pod, Sandbox},
};

pub fn sandboxes(world: &Simulated) -> Vec<Sandbox> {
    let objects = world.server().list(&seen::sandboxes(), Some("default"));
    objects.iter().map(|object| Sandbox::of(object)).collect()
}

fn live_pods(world: &Simulated) -> Vec<Pod> {
    let objects = world.server().list(&ResourceId::PODS, Some("default"));
    objects.iter().map(|object| Pod::of(object)).filter(|pod| pod.is_live).collect()
}

pub fn judge(world: &Simulated, case: &Case) -> Verdict {
    let (sandboxes, pods) = (sandboxes(world), live_pods(world));
    let is_held = |pod: &&Pod| sandboxes.iter().flat_map(Sandbox::held).any(|it| *it == pod.name);
    let (lent, idle): (Vec<_>, Vec<_>) = pods.iter().partition(is_held);
    let Capacity { buffer_min, buffer_max, pool_min, pool_max } = case.capacity;

    for sandbox in &sandboxes {
        let name = &sandbox.name;
        ensure!(sandbox.is_live || !sandbox.has_finalizer, "deleted sandbox {name} cannot go");
        if !sandbox.is_malformed {
            let is_done = sandbox.held().eq(sandbox.in_use());
            ensure!(is_done, "a pod that {name} gave back is not released");
            let waits = sandbox.is_live && sandbox.granted.len() < sandbox.replicas;
            ensure!(!waits || lent.len() >= pool_max, "{name} waits although there is room");
        }
    }

    let pool = world.server().get(&seen::pools(), "default", "pool").unwrap().value();
    let edition = &pool["spec"]["template"]["metadata"]["annotations"]["example.com/edition"];
    for pod in &idle {
        let is_fit = pod.is_ready && pod.edition == *edition && pod.is_idle();
        ensure!(is_fit, "an idle pod is not fit to be lent: {pod:?}");
    }
    let (total, buffer) = (pods.len(), idle.len());
    let is_in_band = (buffer >= buffer_min || total >= pool_max)
        && (buffer <= buffer_max || total <= pool_min)
        && total >= pool_min
        && (total <= pool_max || buffer == 0);
    ensure!(is_in_band, "{buffer} idle pods of {total} are out of the band");

    let status = &pool["status"];
    let counts = ["total", "allocated", "available", "updated"]
        .map(|key| status[key].as_u64().unwrap_or_default() as usize);
    let updated = pods.iter().filter(|pod| pod.edition == *edition).count();
    let recount = [total, lent.len(), buffer, updated];
    let is_current = status["observedGeneration"] == pool["metadata"]["generation"];
    ensure!(counts == recount && is_current, "the status is {status}, and a recount {recount:?}");
    Ok(())
}
