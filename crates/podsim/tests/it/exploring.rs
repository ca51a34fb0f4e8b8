//! Seeds, the pass over every write, shrinking and replaying.

use std::{
    num::NonZero,
    sync::atomic::{AtomicBool, Ordering},
};

use podsim::{Cluster, FailureKind, FaultKind, Faults, Sim};

use crate::support::*;

async fn serve_orders(cluster: Cluster, is_careful: bool) -> podsim::Result {
    match is_careful {
        true => cluster.controller("shop", careful),
        false => cluster.controller("shop", careless),
    }
    cluster.apply(&order("tea")).await?;
    cluster.wait(SECOND).await;
    cluster.apply(&order("milk")).await?;
    cluster.until("all are served", |state| secrets(state).len() == 4).await
}

#[test]
fn the_summary_says_which_faults_struck_and_which_never_did() {
    let faults = Faults::all().without(FaultKind::KillNode);
    let summary = Sim::new().faults(faults).seeds(30).run(|cluster| serve_orders(cluster, true));
    assert!(summary.seeds() >= 30);
    assert!(summary.struck(FaultKind::Crash) > 0 && summary.struck(FaultKind::Lag) > 0);
    assert_mentions(&summary, &["staleRead 0", "killPod 0"]);
    assert!(!summary.to_string().contains("killNode"));
}

#[test]
fn the_pass_over_every_write_finds_the_first_crash_that_harms() {
    let sim = || Sim::new().crash_at_every_write();
    assert_eq!(sim().run(|cluster| serve_orders(cluster, true)).crash_points(), 8);
    let failure = sim().try_run(|cluster| serve_orders(cluster, false)).unwrap_err();
    assert_eq!(failure.faults()[0].to_string(), "{crash: after, verb: write, nth: 1}");
    assert_eq!(failure.strikes()[0].target, "create secret/tea-key");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_same_failure_is_found_on_any_number_of_threads_and_shrunk_to_one_fault() {
    let [one, many] = [1, 8].map(|threads| {
        let sim = Sim::new().faults(Faults::all()).threads(NonZero::new(threads).unwrap());
        sim.try_run(|cluster| serve_orders(cluster, false)).unwrap_err()
    });
    assert_eq!(one.to_string(), many.to_string());
    assert_eq!((one.faults().len(), one.repeats()), (1, true));
}

#[test]
fn a_failure_that_does_not_repeat_is_reported_as_such() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let failure = Sim::new().try_run(async |_| match HAS_RUN.swap(true, Ordering::Relaxed) {
        true => Ok(()),
        false => Err("only the first time".into()),
    });
    let failure = failure.unwrap_err();
    assert_eq!((failure.kind(), failure.repeats()), (&FailureKind::Test, false));
    assert_mentions(failure, &["only the first time", "did not repeat"]);
}

#[test]
fn a_replay_passes_with_a_warning_once_its_fault_has_nothing_to_strike() {
    let sim = Sim::new().crash_at_every_write();
    let failure = sim.try_run(|cluster| serve_orders(cluster, false)).unwrap_err();
    let without_writes = Sim::new().replay(failure.saved().unwrap()).run(async |_| Ok(()));
    assert_mentions(without_writes.warnings().collect::<String>(), &["never struck"]);
}

#[test]
fn the_environment_replays_a_saved_plan() {
    if is_child() {
        let sim = Sim::new().faults(Faults::only([FaultKind::Crash]));
        let failure = sim.try_run(|cluster| serve_orders(cluster, false)).unwrap_err();
        return println!("{}\n{failure}", failure.summary());
    }
    let folder = tempfile::tempdir().unwrap();
    let failures = ("PODSIM_FAILURES", folder.path().to_str().unwrap());
    let found = in_another_process(&[failures]);
    let saved = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let saved = saved.to_str().unwrap();
    assert_mentions(&found, &["PODSIM_REPLAY=", saved]);

    let replayed = in_another_process(&[failures, ("PODSIM_REPLAY", saved)]);
    let fault = found.lines().find(|line| line.starts_with("  - {crash")).unwrap();
    assert_mentions(replayed, &["1 seed,", "in vain until all are served", fault]);

    std::fs::write(saved, "version: 1\nseed: 1\nfaults: [{crash: soon}]").unwrap();
    let damaged = in_another_process(&[("PODSIM_REPLAY", saved)]);
    assert_mentions(damaged, &["`soon` is not a moment to crash", ".yaml:3:18"]);
}

#[test]
fn the_environment_sets_seeds_and_shards() {
    if is_child() {
        Sim::new().seeds(2).run(async |_| Ok(()));
        return;
    }
    let seeds = ("PODSIM_SEEDS", "7");
    assert_mentions(in_another_process(&[seeds]), &["podsim: 7 seeds"]);
    assert_mentions(in_another_process(&[seeds, ("PODSIM_SHARD", "2/2")]), &["podsim: 3 seeds"]);
    assert_mentions(
        in_another_process(&[("PODSIM_SEEDS", "x")]),
        &["PODSIM_SEEDS cannot be \"x\""],
    );
}

#[test]
fn hundreds_of_clusters_run_side_by_side() {
    const CLUSTERS: usize = 200;
    static STARTED: std::sync::Barrier = std::sync::Barrier::new(CLUSTERS);
    let sim = Sim::new().stall_budget(SECOND * 600);
    std::thread::scope(|scope| {
        for index in 0..CLUSTERS {
            let test = move |cluster: Cluster| async move {
                let name = format!("n{index}");
                let applied = cluster.apply(&secret(&name)).await;
                STARTED.wait();
                applied.map(|()| assert_eq!(cluster.read(secrets), [name]))
            };
            let sim = sim.clone();
            scope.spawn(move || sim.try_run(test).unwrap());
        }
    });
}
