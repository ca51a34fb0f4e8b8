//! Plays one case in the simulator, and hands its history to the judge.

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
    client::Body,
};
use podsim_apiserver::ResourceId;
use podsim_kube::yaml;
use podsim_recycle::PoolController;
use podsim_scenario::Timeline;
use podsim_sim::{Controller, EPOCH, Failure, FailureKind, Setup, World};
use serde_json::{Value, json};

use super::{
    case::{Case, Step},
    rest,
    safety::{self, Exec, Milestones, Tally},
    seen::{self, API_VERSION, EVICT, GIVEN_BACK},
};

pub type Customize = fn(PoolController) -> PoolController;
type Execs = Arc<Mutex<Vec<Exec>>>;

const CONTROLLER: &str = "recycle";
/// Longer than any timer of the controller.
const PATIENCE: Duration = Duration::from_mins(10);

static MANIFESTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let files = [podsim_recycle::CRDS, podsim_recycle::RBAC];
    let objects = files.into_iter().flat_map(|file| yaml::objects(file.as_bytes()).unwrap());
    objects.map(|(_, object)| object).collect()
});

/// Returns the first violation, with the faults and the timeline of its run.
pub fn judge(case: &Case, customize: Customize, tally: &mut Tally) -> Result<(), String> {
    let mut setup =
        Setup { seed: case.seed, faults: case.faults(), keep_history: true, ..Setup::default() };
    let cluster = podsim_scenario::parse_cluster(&case.cluster().to_string()).unwrap();
    cluster.scenario.describe_cluster(&mut setup);
    let execs = Execs::default();
    let (played, noted) = (case.clone(), Arc::clone(&execs));
    let report = podsim_sim::try_run(setup, async move |world| {
        start(&world, &played, customize, noted);
        play(&world, &played).await
    });
    tally.faults += report.strikes.len();
    let milestones = report.outcome.as_ref().ok();
    let verdict = safety::judge(case, &report.history, &execs.lock().unwrap(), milestones, tally)
        .and(report.outcome.as_ref().map(drop).map_err(ToString::to_string));
    verdict.map_err(|violation| {
        let mut timeline = Timeline::new(EPOCH, "default");
        report.history.iter().for_each(|change| timeline.record(change));
        let strikes: Vec<_> = report.strikes.iter().map(|it| format!("{:?} {it}", it.at)).collect();
        format!("{violation}\n{}\n{timeline}", strikes.join("\n"))
    })
}

fn start(world: &World, case: &Case, customize: Customize, execs: Execs) {
    MANIFESTS.iter().for_each(|manifest| create(world, manifest.clone()));
    world.catch_up();
    create(world, case.pool());
    let outer = world.clone();
    let controller = Controller::new(CONTROLLER, move |connection| {
        let client = noting_execs(connection.into_client(), outer.clone(), Arc::clone(&execs));
        let clock = outer.clock().clone();
        let controller = customize(PoolController::new(client).clock(move || clock.now()));
        async move {
            controller.run().await;
            Ok(())
        }
    });
    world.start_controller(controller.service_account("recycle-system", "recycle")).unwrap();
}

/// An exec leaves no trace in the history, so it is noted on its way.
fn noting_execs(client: Client, world: World, execs: Execs) -> Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, world, execs, uri) =
            (client.clone(), world.clone(), Arc::clone(&execs), request.uri().clone());
        let note = move |is_answer: bool| {
            let Some(path) = uri.path().strip_suffix("/exec") else { return };
            let mut query = uri.query().unwrap().split('&');
            execs.lock().unwrap().push(Exec {
                pod: path.rsplit('/').next().unwrap().to_owned(),
                container: query.find_map(|it| it.strip_prefix("container=")).unwrap().to_owned(),
                revision: world.server().revision(),
                at: world.clock().elapsed(),
                is_answer,
            });
        };
        async move {
            note(false);
            let response = client.send(request).await;
            note(true);
            response
        }
    });
    Client::new(service, "default")
}

async fn play(world: &World, case: &Case) -> Result<Milestones, Failure> {
    for (pause, step) in &case.steps {
        world.clock().sleep(*pause).await;
        take(world, *step).await;
    }
    world.clock().sleep(Duration::from_secs(30)).await;
    let (calm, calmed_at) = (world.calm(), world.clock().elapsed());
    come_to_rest(world, case).await?;
    let peace = calm.since().max(calmed_at);

    let quiet_from = world.server().revision();
    take(world, Step::RestartController).await;
    world.clock().sleep(PATIENCE).await;

    let update_from = world.server().revision();
    take(world, Step::ChangeTemplate).await;
    come_to_rest(world, case).await?;

    let ending_from = world.server().revision();
    for sandbox in rest::sandboxes(world) {
        delete(world, "BatchSandbox", &sandbox.name).await;
    }
    come_to_rest(world, case).await?;
    Ok(Milestones { peace, quiet: quiet_from..update_from, update: update_from..ending_from })
}

async fn come_to_rest(world: &World, case: &Case) -> Result<(), Failure> {
    world.settle(PATIENCE).await?;
    rest::judge(world, case).map_err(|why| world.failure(FailureKind::Check("rest".into()), why))
}

async fn take(world: &World, step: Step) -> Option<()> {
    world.catch_up();
    let (sandboxes, pods) = (rest::sandboxes(world), rest::live_pods(world));
    let sandbox = |pick: usize| sandboxes.get(pick.checked_rem(sandboxes.len())?);
    let pod = |pick: usize| Some(&pods.get(pick.checked_rem(pods.len())?)?.name);
    match step {
        Step::Borrow { name, replicas } => borrow(world, &name.to_string(), replicas).await,
        Step::GiveBack(pick) => {
            let lent: Vec<_> =
                sandboxes.iter().flat_map(|it| it.in_use().map(move |pod| (it, pod))).collect();
            let (sandbox, pod) = lent[pick.checked_rem(lent.len())?];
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

async fn borrow(world: &World, name: &str, replicas: usize) {
    let sandbox = json!({
        "apiVersion": API_VERSION,
        "kind": "BatchSandbox",
        "metadata": {"name": name},
        "spec": {"poolRef": "pool", "replicas": replicas},
    });
    match world.server().get(&seen::sandboxes(), "default", name) {
        Some(_) => patch(world, "BatchSandbox", name, sandbox).await,
        None => create(world, sandbox),
    }
}

async fn give_back(world: &World, sandbox: &seen::Sandbox, pod: &str) {
    if !sandbox.is_malformed {
        let mut pods = sandbox.given_back.clone();
        pods.push(pod.to_owned());
        let list = json!({"pods": pods}).to_string();
        edit(world, sandbox, json!({"annotations": {GIVEN_BACK: list}})).await;
    }
}

fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

fn create(world: &World, object: Value) {
    let kind = object["kind"].as_str().unwrap();
    let resource = resource(object["apiVersion"].as_str().unwrap(), kind);
    let usual = if object["apiVersion"] == API_VERSION { "default" } else { "" };
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or(usual).to_owned();
    let id = ResourceId::new(&resource.group, &resource.plural);
    world.server().writer("test").create(&id, &namespace, object).unwrap();
}

fn api(world: &World, kind: &str) -> Api<DynamicObject> {
    let api_version = if kind == "Pod" { "v1" } else { API_VERSION };
    Api::default_namespaced_with(world.client(), &resource(api_version, kind))
}

async fn edit(world: &World, sandbox: &seen::Sandbox, metadata: Value) {
    patch(world, "BatchSandbox", &sandbox.name, json!({"metadata": metadata})).await;
}

async fn patch(world: &World, kind: &str, name: &str, patch: Value) {
    let patched = api(world, kind).patch(name, &Default::default(), &Patch::Merge(patch)).await;
    unless_gone(patched);
}

async fn delete(world: &World, kind: &str, name: &str) {
    unless_gone(api(world, kind).delete(name, &Default::default()).await);
}

/// The controller may have acted in the same instant.
fn unless_gone<T>(result: kube::Result<T>) {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => {}
        other => drop(other.unwrap()),
    }
}
