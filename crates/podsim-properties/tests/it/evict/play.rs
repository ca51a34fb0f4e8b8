//! Plays one case in the simulator, and hands its history to the judges.

use podsim_scenario::Simulated;
use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::TryFutureExt;
use kube::{Client, client::retry::RetryPolicy};
use podsim_apiserver::{Patch, ResourceId};
use podsim_evict::{Descheduler, Snapshot};
use podsim_sim::faults::{FaultKind, Strike};
use podsim_sim::{Connection, Controller, EPOCH, Failure, FailureKind, Report, Setup};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower::{BoxError, retry::Retry, service_fn};

use super::case::{Case, Journal, Mark, Mode, Move, Upset};
use super::flaws::Flaw;
use super::manifests::{self, HOME, node_name};
use super::record::{self, Judged, Log, Round};
use super::rules::Rule;
use super::tap::Tap;
use super::view::{Decoded, View, app_of};
use super::{Coverage, Verdict, choices, liveness, pure, safety};
use crate::support::with_its_story;

const CONTROLLER: &str = "evict";

struct Played {
    snapshot: Snapshot,
    /// How many pods left after the faults, if the policy is one that has to come to rest.
    left_before_rest: Option<usize>,
}

/// Returns the first violation, with the faults and the timeline of its run.
pub fn judge(case: &Case, flaw: Option<Flaw>, coverage: &mut Coverage) -> Verdict {
    let mut setup =
        Setup { seed: case.seed, faults: case.faults(), keep_history: true, ..Setup::default() };
    let cluster = podsim_scenario::parse_cluster(&manifests::cluster(case).to_string()).unwrap();
    cluster.scenario.describe_cluster(&mut setup);
    let log = Arc::<Mutex<Log>>::default();
    let (played, noted) = (Arc::new(case.clone()), Arc::clone(&log));
    let report = Simulated::run(setup, async move |world| play(&world, played, flaw, noted).await);
    let mut log = std::mem::take(&mut *log.lock().unwrap());
    let writes: Vec<_> = report.writes().cloned().collect();
    let verdict = record::attribute(&mut log, &writes);
    verdict
        .and_then(|()| judge_run(case, &log, &report, &writes, coverage))
        .map_err(|violation| with_its_story(&violation, &report))
}

fn judge_run(
    case: &Case,
    log: &Log,
    report: &Report<Played>,
    writes: &[podsim_apiserver::Change],
    coverage: &mut Coverage,
) -> Verdict {
    let is_undisturbed = |round: &Round| {
        let Some(ended) = round.ended else { return false };
        let is_during = |strike: &Strike| {
            use FaultKind::*;
            let outlasts_its_cycle =
                [ServerRestart, LateWrite, Latency].contains(&strike.fault.fault_kind());
            let lasts =
                if outlasts_its_cycle { strike.fault.effect.lasts() } else { Duration::ZERO };
            round.began <= EPOCH + strike.at + lasts && EPOCH + strike.at <= ended
        };
        let overlaps = |other: &Round| {
            let last = other.ended.or(other.asks.last().map(|ask| ask.at)).unwrap_or(other.began);
            other.instance != round.instance && other.began <= ended && round.began <= last
        };
        !round.had_mishap
            && !report.strikes.iter().any(is_during)
            && !log.rounds.iter().any(overlaps)
    };
    let mut known = Decoded::default();
    let judged = |round| Judged {
        round,
        view: View::of(case, round, log, &mut known),
        is_undisturbed: is_undisturbed(round),
    };
    let all: Vec<_> = log.rounds.iter().map(judged).collect();
    for it in &all {
        judge_round(&all, it, log, coverage).map_err(|violation| {
            let at = it.round.began.duration_since(EPOCH);
            format!("{violation}\nin the cycle at {at:#}: {:?}", it.round.report)
        })?;
    }
    safety::dry_runs_tell(&all, writes, coverage)?;
    safety::events_match(&all, writes, coverage)?;
    // The cluster's own invariants are among these: no budget is overdrawn.
    let Played { snapshot, left_before_rest } =
        report.outcome.as_ref().map_err(ToString::to_string)?;
    coverage
        .note_if(*left_before_rest > Some(0), "evictions go on after the faults, and then stop");
    pure::texts_are_read_whole(case, snapshot, coverage)?;
    pure::order_changes_nothing(case, snapshot, coverage)?;
    pure::guards_only_add(case, snapshot, coverage)
}

fn judge_round(all: &[Judged<'_>], it: &Judged<'_>, log: &Log, coverage: &mut Coverage) -> Verdict {
    if it.is_undisturbed && it.round.report.is_none() {
        return Err("a cycle failed with no fault to blame".to_owned());
    }
    let spared = || it.round.report.iter().flat_map(|report| &report.spared).map(|it| &it.obstacle);
    coverage.note_if(
        spared().any(|it| matches!(it, podsim_evict::Obstacle::Budget(_))),
        "a budget spares a pod",
    );
    coverage
        .note_if(spared().any(|it| *it == podsim_evict::Obstacle::ComesBack), "a move was undone");
    safety::only_judged_pods_go(it, coverage)?;
    safety::limits_hold(all, it, log, coverage)?;
    safety::charges_match(all, it, coverage)?;
    choices::victims_have_cause(it, coverage)?;
    choices::lower_priority_goes_first(all, it, coverage)?;
    choices::victims_fit_together(it, coverage)?;
    liveness::offenders_go(all, it, coverage)?;
    liveness::background_is_released(all, it, coverage)
}

async fn play(
    world: &Simulated,
    case: Arc<Case>,
    flaw: Option<Flaw>,
    log: Arc<Mutex<Log>>,
) -> Result<Played, Failure> {
    manifests::create_all(world, &case);
    world.clock().sleep(Duration::from_millis(20_500)).await;
    for (index, _) in case.machines.iter().enumerate().filter(|(_, machine)| machine.loses_disk) {
        patch_node(world, index, json!({"metadata": {"labels": {"disk": null}}}));
    }
    let mut snapshot = take_snapshot(world);
    start(world, Arc::clone(&case), flaw, Arc::clone(&log));
    world.clock().sleep(case.interval / 2).await;
    if case.seed.is_multiple_of(3) {
        snapshot = take_snapshot(world);
    }
    for upset in &case.upsets {
        upset.iter().for_each(|upset| cause(world, &case, *upset));
        world.clock().sleep(case.interval).await;
    }
    let calm = world.calm();
    world.clock().sleep(calm.since().saturating_sub(world.clock().elapsed())).await;
    if case.rules.all().any(|(rule, _)| rule == Rule::LifeTime) {
        world.clock().sleep(case.interval).await;
        return Ok(Played { snapshot, left_before_rest: None });
    }
    Ok(Played { snapshot, left_before_rest: Some(come_to_rest(world, &case, &log).await?) })
}

/// Waits until pods have stopped leaving, and returns how many did.
async fn come_to_rest(world: &Simulated, case: &Case, log: &Mutex<Log>) -> Result<usize, Failure> {
    let pods = || world.server().list(&ResourceId::PODS, None);
    let uids = || pods().iter().map(|pod| pod.meta.uid.clone()).collect::<BTreeSet<_>>();
    let will_leave =
        |name: &str| matches!(case.apps[app_of(name)].mark, Mark::Mover(Move::TakesMinutes(_)));
    // A pod may be tried on each node, and go for a lasting cause or two.
    let most =
        case.apps.iter().map(|app| app.replicas.len()).sum::<usize>() * (case.machines.len() + 2);
    let (mut known, mut left, mut quiet) = (uids(), 0, 0);
    let intervals = if let Journal::Shared(intervals) = case.journal { intervals } else { 1 };
    while quiet <= intervals {
        world.clock().sleep(case.interval).await;
        let (now, log) = (uids(), log.lock().unwrap());
        let is_busy = pods().iter().map(|pod| &pod.meta).any(|meta| {
            meta.is_terminating() || (log.moving.contains(&meta.uid) && will_leave(&meta.name))
        });
        quiet = if is_busy || now != known { 0 } else { quiet + 1 };
        left += known.difference(&now).count();
        known = now;
        if left > most {
            return Err(
                world.failure(FailureKind::Unsettled, format!("{left} pods left, and it goes on"))
            );
        }
    }
    Ok(left)
}

fn start(world: &Simulated, case: Arc<Case>, flaw: Option<Flaw>, log: Arc<Mutex<Log>>) {
    let (outer, lives) = (world.clone(), AtomicUsize::new(0));
    let cluster_runtime = tokio::runtime::Handle::current();
    let controller = Controller::new(CONTROLLER, move |connection: Connection| {
        let tap = Tap {
            world: outer.clone(),
            cluster_runtime: cluster_runtime.clone(),
            case: Arc::clone(&case),
            log: Arc::clone(&log),
            instance: lives.fetch_add(1, Relaxed),
            clock: connection.clock().unwrap(),
            server: Client::new(connection, "default"),
            round: AtomicUsize::new(0),
        };
        run(Arc::new(tap), flaw)
    });
    world.start_controller(controller.service_account(HOME.0, HOME.1)).unwrap();
}

async fn run(tap: Arc<Tap>, flaw: Option<Flaw>) -> Result<(), String> {
    let (case, tapped) = (&tap.case, Arc::clone(&tap));
    let service =
        service_fn(move |request| Arc::clone(&tapped).serve(request).err_into::<BoxError>());
    let client = match case.client_retries {
        true => Client::new(Retry::new(RetryPolicy::server_retry(), service), "default"),
        false => Client::new(service, "default"),
    };
    let client = flaw.map_or(client.clone(), |flaw| flaw.afflict(client));
    let descheduler = |is_dry| {
        let plain = Descheduler::new(client.clone(), case.rules.policy()).dry_run(is_dry);
        match case.window() {
            Some(_) if case.journal == Journal::Default => plain,
            Some(window) => plain.journal(HOME.0, HOME.1, window),
            None => plain.without_journal(),
        }
    };
    if case.mode == Mode::Rehearsed && tap.instance == 0 {
        tap.cycle(&mut descheduler(true), true).await;
    }
    let is_dry = case.mode == Mode::Dry;
    let mut descheduler = descheduler(is_dry);
    loop {
        tap.cycle(&mut descheduler, is_dry).await;
        descheduler.pause(case.interval).await;
    }
}

fn cause(world: &Simulated, case: &Case, upset: Upset) {
    let (machines, pods) = (case.machines.len(), world.server().list(&ResourceId::PODS, None));
    match upset {
        Upset::Taint(pick) => {
            let taints = json!([{"key": "retired", "effect": "NoSchedule"}]);
            patch_node(world, pick % machines, json!({"spec": {"taints": taints}}));
        }
        Upset::Cordon(pick) => {
            patch_node(world, pick % machines, json!({"spec": {"unschedulable": true}}))
        }
        Upset::DeletePod(pick) => {
            if let Some(meta) = pick.checked_rem(pods.len()).map(|pick| &pods[pick].meta) {
                let writer = world.server().writer("test");
                writer
                    .delete(&ResourceId::PODS, &meta.namespace, &meta.name, &Default::default())
                    .poll_once()
                    .unwrap();
            }
        }
        Upset::Restart => world.restart(CONTROLLER).unwrap(),
    }
}

fn patch_node(world: &Simulated, machine: usize, patch: Value) {
    let writer = world.server().writer("test");
    writer
        .patch(&ResourceId::NODES, "", &node_name(machine), None, Patch::Merge(patch))
        .poll_once()
        .unwrap();
}

fn take_snapshot(world: &Simulated) -> Snapshot {
    fn list<K: DeserializeOwned>(world: &Simulated, id: &ResourceId) -> Vec<K> {
        world.server().list(id, None).iter().map(|object| object.decode().unwrap()).collect()
    }
    let mut snapshot = Snapshot::at(world.clock().now());
    snapshot.nodes = list(world, &ResourceId::NODES);
    snapshot.pods = list(world, &ResourceId::PODS);
    snapshot.namespaces = list(world, &ResourceId::NAMESPACES);
    snapshot.budgets = list(world, &ResourceId::POD_DISRUPTION_BUDGETS);
    snapshot.claims = list(world, &ResourceId::PERSISTENT_VOLUME_CLAIMS);
    snapshot.volumes = list(world, &ResourceId::PERSISTENT_VOLUMES);
    snapshot.priority_classes = list(world, &ResourceId::PRIORITY_CLASSES);
    snapshot
}
