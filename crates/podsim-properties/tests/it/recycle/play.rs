//! Plays one case in the simulator.

use podsim_scenario::Simulated;
use std::{
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use kube::{
    Api,
    api::{DynamicObject, Patch},
};
use podsim_apiserver::{Change, ResourceId};
use podsim_kube::yaml;
use podsim_recycle::PoolController;
use podsim_scenario::Timeline;
use podsim_sim::{Controller, EPOCH, Failure, FailureKind, Setup, faults::Strike};
use serde_json::{Value, json};

use super::{
    case::{Case, Step},
    requests::{self, Request, Requests, What},
    rest,
    seen::{self, API_VERSION, EVICT, GIVEN_BACK},
    watches::Watches,
};
use crate::support::{create, resource};

const CONTROLLER: &str = "recycle";
/// Longer than any timer of the controller.
const PATIENCE: Duration = Duration::from_mins(10);
/// Long enough for a killed process to be replaced, and too short for the kubelet to report that.
const UNREPORTED_START: Duration = Duration::from_millis(1_200);

static MANIFESTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let files = [podsim_recycle::CRDS, podsim_recycle::RBAC];
    let objects = files.into_iter().flat_map(|file| yaml::objects(file.as_bytes()).unwrap());
    objects.map(|(_, object)| object).collect()
});

/// Changes the controller or its pool behind the judge's back, to show that a check can fail.
#[derive(Clone, Copy)]
pub struct Flaw {
    pub controller: fn(PoolController) -> PoolController,
    pub pool: fn(&mut Value),
}

impl Flaw {
    pub const NONE: Self = Self { controller: |controller| controller, pool: |_| {} };
}

/// What happens to the controller once the pool has first come to rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtRest {
    Restart,
    Nothing,
}

pub struct Run {
    /// Or why the run did not get to its end.
    pub milestones: Result<Milestones, Failure>,
    pub history: Vec<Change>,
    pub requests: Vec<Request>,
    pub strikes: Vec<Strike>,
}

pub struct Milestones {
    /// When the last fault was over.
    pub peace: Duration,
    /// The last write before the pool first came to rest.
    pub quiet: u64,
}

impl Run {
    /// The faults and the timeline.
    pub fn story(&self) -> String {
        let mut timeline = Timeline::new(EPOCH, "default");
        self.history.iter().for_each(|change| timeline.record(change));
        let strikes = self.strikes.iter().map(|it| format!("{:?} {it}\n", it.at));
        format!("{}{timeline}", strikes.collect::<String>())
    }
}

/// With `watches`, they are all renewed just after the quiet moment.
pub fn run(case: &Case, flaw: Flaw, at_rest: AtRest, watches: Option<Watches>) -> Run {
    let mut setup = Setup { seed: case.seed, faults: case.weather.faults(), ..Setup::default() };
    let cluster = podsim_scenario::parse_cluster(&case.cluster().to_string()).unwrap();
    cluster.scenario.describe_cluster(&mut setup);
    let (history, requests) = (Arc::new(Mutex::new(Vec::new())), Requests::default());
    let (case, written, noted) = (case.clone(), Arc::clone(&history), Arc::clone(&requests));
    let report = Simulated::run(setup, async move |world| {
        // The report's own history would bring the logs with it, which cost more.
        world.observe(move |change| written.lock().unwrap().push(change.clone()));
        let keeps_clock = start(&world, &case, flaw, watches.clone(), Arc::clone(&noted));
        play(&world, &case, at_rest, watches, &noted, &keeps_clock).await
    });
    Run {
        milestones: report.outcome,
        history: std::mem::take(&mut history.lock().unwrap()),
        requests: std::mem::take(&mut requests.lock().unwrap()),
        strikes: report.strikes,
    }
}

/// Once the flag that it returns is set, a new instance has the clock of the one before it.
fn start(
    world: &Simulated,
    case: &Case,
    flaw: Flaw,
    watches: Option<Watches>,
    requests: Requests,
) -> Arc<AtomicBool> {
    MANIFESTS.iter().for_each(|manifest| create(world, "", manifest.clone()));
    world.backend().hurry();
    let mut pool = case.pool();
    (flaw.pool)(&mut pool);
    create(world, "default", pool);
    let (outer, starts) = (world.clone(), AtomicUsize::new(0));
    let keeps_clock = Arc::new(AtomicBool::new(false));
    let (is_kept, last_clock) = (Arc::clone(&keeps_clock), Mutex::new(world.clock().clone()));
    let controller = Controller::new(CONTROLLER, move |connection| {
        let (instance, requests) = (starts.fetch_add(1, Ordering::Relaxed), Arc::clone(&requests));
        let mut last_clock = last_clock.lock().unwrap();
        if !is_kept.load(Ordering::Relaxed) {
            *last_clock = connection.clock().unwrap();
        }
        let clock = last_clock.clone();
        let skew = clock.now().duration_since(outer.clock().now());
        let client = match &watches {
            Some(watches) => watches.of(connection.into_client()),
            None => connection.into_client(),
        };
        let client = requests::noting(client, outer.clone(), instance, skew, requests);
        let controller = (flaw.controller)(PoolController::new(client).clock(move || clock.now()));
        async move {
            controller.run().await;
            Ok(())
        }
    });
    world.start_controller(controller.service_account("recycle-system", "recycle")).unwrap();
    keeps_clock
}

async fn play(
    world: &Simulated,
    case: &Case,
    at_rest: AtRest,
    watches: Option<Watches>,
    requests: &Requests,
    keeps_clock: &AtomicBool,
) -> Result<Milestones, Failure> {
    take_all(world, &case.steps).await;
    world.clock().sleep(Duration::from_secs(30)).await;
    let (calm, calmed_at) = (world.calm(), world.clock().elapsed());
    come_to_rest(world, case, requests).await?;
    let (peace, quiet) = (calm.since().max(calmed_at), world.server().revision());

    let quiet_at = world.clock().elapsed();
    // A restart that set a skewed clock right would be more than a restart.
    keeps_clock.store(true, Ordering::Relaxed);
    if at_rest == AtRest::Restart {
        world.restart(CONTROLLER).unwrap();
    }
    world.clock().sleep(Duration::from_millis(500)).await;
    watches.inspect(Watches::renew);
    world.clock().sleep(Duration::from_millis(500)).await;
    let is_news = |it: &&Request| it.at >= quiet_at && it.what != What::Event;
    if let Some(request) = requests.lock().unwrap().iter().find(is_news) {
        return Err(unrest(world, format!("a restart at rest led to {request:?}")));
    }
    if !case.later_steps.is_empty() {
        take_all(world, &case.later_steps).await;
        come_to_rest(world, case, requests).await?;
    }

    for sandbox in rest::sandboxes(world) {
        delete(world, "BatchSandbox", &sandbox.name).await;
    }
    come_to_rest(world, case, requests).await?;
    Ok(Milestones { peace, quiet })
}

async fn come_to_rest(world: &Simulated, case: &Case, requests: &Requests) -> Result<(), Failure> {
    world.settle(PATIENCE).await?;
    let last = requests.lock().unwrap().last().cloned();
    let verdict = match last.filter(|it| it.at + PATIENCE / 2 > world.clock().elapsed()) {
        Some(request) => Err(format!("at rest, the controller still asks: {request:?}")),
        None => rest::judge(world, case),
    };
    verdict.map_err(|why| unrest(world, why))
}

fn unrest(world: &Simulated, why: String) -> Failure {
    world.failure(FailureKind::Check("rest".into()), why)
}

async fn take_all(world: &Simulated, steps: &[(Duration, Step)]) {
    for (pause, step) in steps {
        world.clock().sleep(*pause).await;
        take(world, *step).await;
    }
}

async fn take(world: &Simulated, step: Step) -> Option<()> {
    world.catch_up();
    let sandboxes = rest::sandboxes(world);
    let mut pods = world.server().list(&ResourceId::PODS, Some("default"));
    pods.retain(|pod| !pod.meta.is_terminating());
    let sandbox = |pick: usize| sandboxes.get(pick.checked_rem(sandboxes.len())?);
    let pod = |pick: usize| Some(&pods.get(pick.checked_rem(pods.len())?)?.meta.name);
    match step {
        Step::Borrow { name, replicas } => borrow(world, &name.to_string(), replicas).await,
        Step::GiveBack(pick) | Step::GiveBackCrashed(pick) => {
            let lent: Vec<_> =
                sandboxes.iter().flat_map(|it| it.in_use().map(move |pod| (it, pod))).collect();
            let (sandbox, pod) = lent[pick.checked_rem(lent.len())?];
            if matches!(step, Step::GiveBackCrashed(_)) {
                world.cluster().kill_container("default", pod, Some("c0")).ok()?;
                world.clock().sleep(UNREPORTED_START).await;
            }
            give_back(world, sandbox, pod).await;
        }
        Step::GiveBackAny { sandbox: by, pod: it } => {
            give_back(world, sandbox(by)?, pod(it)?).await
        }
        Step::Delete(pick) => delete(world, "BatchSandbox", &sandbox(pick)?.name).await,
        Step::Vanish(pick) => {
            let sandbox = sandbox(pick).filter(|it| it.is_live)?;
            edit(world, sandbox, json!({"finalizers": null})).await;
            delete(world, "BatchSandbox", &sandbox.name).await;
        }
        Step::Decorate(pick) => {
            let sandbox = sandbox(pick).filter(|it| it.is_live)?;
            let ours = sandbox.has_finalizer.then_some(seen::FINALIZER);
            let finalizers: Vec<_> = ours.into_iter().chain(["example.com/audit"]).collect();
            let annotations = json!({"example.com/owner": "audit"});
            edit(world, sandbox, json!({"finalizers": finalizers, "annotations": annotations}))
                .await;
        }
        Step::Corrupt(pick) => {
            edit(world, sandbox(pick)?, json!({"annotations": {GIVEN_BACK: "{\"pods\":["}})).await;
        }
        Step::DeletePod(pick) => delete(world, "Pod", pod(pick)?).await,
        Step::KillProcess(pick) => {
            world.cluster().kill_container("default", pod(pick)?, Some("c0")).ok()?;
        }
        Step::Evict(pick) => {
            patch(world, "Pod", pod(pick)?, json!({"metadata": {"labels": {EVICT: ""}}})).await;
        }
        Step::ChangeTemplate => {
            let edition = json!({"example.com/edition": world.server().revision().to_string()});
            let template = json!({"metadata": {"annotations": edition}});
            patch(world, "Pool", "pool", json!({"spec": {"template": template}})).await;
        }
        Step::RestartController => world.restart(CONTROLLER).unwrap(),
    }
    Some(())
}

async fn borrow(world: &Simulated, name: &str, replicas: usize) {
    let sandbox = json!({
        "apiVersion": API_VERSION,
        "kind": "BatchSandbox",
        "metadata": {"name": name},
        "spec": {"poolRef": "pool", "replicas": replicas},
    });
    match world.server().get(&seen::sandboxes(), "default", name) {
        Some(_) => patch(world, "BatchSandbox", name, sandbox).await,
        None => create(world, "default", sandbox),
    }
}

async fn give_back(world: &Simulated, sandbox: &seen::Sandbox, pod: &str) {
    if !sandbox.is_malformed {
        let mut pods = sandbox.given_back.clone();
        pods.push(pod.to_owned());
        let list = json!({"pods": pods}).to_string();
        edit(world, sandbox, json!({"annotations": {GIVEN_BACK: list}})).await;
    }
}

fn api(world: &Simulated, kind: &str) -> Api<DynamicObject> {
    let api_version = if kind == "Pod" { "v1" } else { API_VERSION };
    Api::default_namespaced_with(world.client(), &resource(api_version, kind))
}

async fn edit(world: &Simulated, sandbox: &seen::Sandbox, metadata: Value) {
    patch(world, "BatchSandbox", &sandbox.name, json!({"metadata": metadata})).await;
}

async fn patch(world: &Simulated, kind: &str, name: &str, patch: Value) {
    let patched = api(world, kind).patch(name, &Default::default(), &Patch::Merge(patch)).await;
    unless_gone(patched);
}

async fn delete(world: &Simulated, kind: &str, name: &str) {
    unless_gone(api(world, kind).delete(name, &Default::default()).await);
}

/// The controller may have acted in the same instant.
fn unless_gone<T>(result: kube::Result<T>) {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => {}
        other => drop(other.unwrap()),
    }
}
