//! Each kind of write lands a minute after the controller has given it up. Only its precondition, or
//! for a create its name, keeps it from doing harm.

use std::time::Duration;

use podsim::{Fault, Sim, Verb};
use podsim_kube::Clock;
use podsim_recycle::{CRDS, PoolController};

const POOL: &str = "
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: Pool
metadata: {name: pool}
spec:
  capacitySpec: {bufferMin: 0, bufferMax: 1, poolMin: 1, poolMax: 1}
  recycleStrategy: {type: Restart}
  template: {spec: {containers: [{name: main, image: 'shell:1'}]}}
";

fn late(verb: Verb, kind: &str, nth: u32) -> Fault {
    Fault::late_write(Duration::from_mins(1)).verb(verb).kind(kind).nth(nth)
}

fn borrow(name: &str) -> String {
    let kind = "apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox";
    format!("- apply: {{{kind}, metadata: {{name: {name}}}, spec: {{poolRef: pool, replicas: 1}}}}")
}

fn play(fault: Fault, steps: &[&str]) {
    let steps = steps.join("\n");
    Sim::new().faults(fault).run(move |cluster| {
        let steps = steps.clone();
        async move {
            let clock = Clock::starting_at(podsim_sim::EPOCH);
            cluster.apply_yaml(CRDS).await?;
            cluster.apply_yaml(POOL).await?;
            cluster.controller("recycle", move |client| {
                let clock = clock.clone();
                PoolController::new(client).clock(move || clock.now()).run()
            });
            cluster.steps(&steps).await
        }
    });
}

#[test]
fn a_late_create_makes_no_second_pod() {
    let one_pod = "- expect: {kind: pod, count: 1, within: 5s, for: 2m}";
    play(late(Verb::Create, "pod", 1), &[one_pod]);
}

#[test]
fn a_late_status_does_not_replace_a_newer_one() {
    let available =
        "- expect: {object: pool/pool, match: {status: {available: 1}}, within: 30s, for: 2m}";
    play(late(Verb::Patch, "pool", 1), &[available]);
}

#[test]
fn a_late_delete_spares_a_pod_that_has_been_lent_since() {
    let steps = [
        "- expect: {kind: pod, ready: true, as: idle, for: 5s}",
        "- label: {object: pod/$idle, set: {pool.opensandbox.io/evict: 'true'}}",
        "- wait: 50ms",
        "- label: {object: pod/$idle, remove: pool.opensandbox.io/evict}",
        &borrow("a"),
        "- expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1}",
        "- expect: {object: pod/$idle, status: Running, within: 0s, for: 2m}",
    ];
    play(late(Verb::Delete, "pod", 1), &steps);
}

#[test]
fn a_late_delete_spares_a_sandbox_whose_time_has_been_extended() {
    let steps = [
        &borrow("a"),
        "- expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, for: 5s}",
        "- patch: {object: bsbx/a, type: merge, with: {spec: {expireTime: '2020-01-01T00:00:00Z'}}}",
        "- wait: 50ms",
        "- patch: {object: bsbx/a, type: merge, with: {spec: {expireTime: null}}}",
        "- expect: {object: bsbx/a, match: {metadata: {deletionTimestamp: null}}, within: 0s, for: 2m}",
    ];
    play(late(Verb::Delete, "batchsandbox", 1), &steps);
}

#[test]
fn a_late_grant_keeps_a_finalizer_that_was_added_since() {
    let steps = [
        &borrow("a"),
        "- expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, for: 5s}",
        "- patch: {object: bsbx/a, type: merge, with: {metadata: {finalizers: [example.com/audit]}}}",
        "- expect: {object: bsbx/a, match: {metadata: {finalizers: [example.com/audit]}}, for: 2m}",
    ];
    play(late(Verb::Patch, "batchsandbox", 1), &steps);
}

/// The patches are the claim, its return, the turn and the record of the restart.
#[test]
fn no_late_patch_reaches_the_next_borrowers_pod() {
    let untouched = "- expect: {object: pod/$lent, within: 30s, for: 2m, match: {metadata: {
        labels: {recycle.podsim/sandbox: b},
        annotations: {recycle.podsim/busy-until: null, sandbox.opensandbox.io/restart-record: null}}}}";
    let steps = [
        &borrow("a"),
        "- expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent, for: 5s}",
        &borrow("b"),
        "- delete: bsbx/a",
        untouched,
    ];
    for nth in 1..=4 {
        play(late(Verb::Patch, "pod", nth), &steps);
    }
}
