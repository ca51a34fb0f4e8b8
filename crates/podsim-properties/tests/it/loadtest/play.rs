//! Plays one case in the simulator, and hands its history to the judges.

use podsim_scenario::Simulated;
use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use kube::{Client, client::Body};
use podsim_apiserver::{DeleteOptions, Object, Propagation, ResourceId};
use podsim_kube::{jiff::SignedDuration, yaml};
use podsim_loadtest::{LoadTest, LoadTestController, Registry};
use podsim_sim::{Connection, Controller, Failure, Setup};
use serde_json::{Value, json};

use super::{
    Backends, Coverage,
    case::{Case, Mishap, Moment, Story, Test},
    endings,
    ledger::tests,
    safety,
};
use crate::support::{create, with_its_story};

const CONTROLLER: &str = "loadtest";
/// Longer than two start deadlines, a test and its clean-up.
const PATIENCE: Duration = Duration::from_mins(6);
/// A mishap whose moment does not come strikes anyway.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

static MANIFESTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let files = [podsim_loadtest::CRD, podsim_loadtest::RBAC];
    let objects = files.into_iter().flat_map(|file| yaml::objects(file.as_bytes()).unwrap());
    objects.map(|(_, object)| object).collect()
});

/// A request of the controller, as it was sent. The history lacks reads, and writes that changed nothing.
pub struct Sent {
    pub is_write: bool,
    pub path: String,
    /// The last write before it.
    pub revision: u64,
    pub at: Duration,
    /// How far the calendar of its instance is ahead.
    pub lead: SignedDuration,
}

pub struct Milestones {
    /// When the last fault was over.
    pub peace: Duration,
    /// How many requests were sent before the controller was restarted at rest.
    pub sent_before_rest: usize,
}

type Log = Arc<Mutex<Vec<Sent>>>;

/// Returns the first violation, with the faults and the timeline of its run.
pub fn judge(case: &Case, backends: &Backends, coverage: &mut Coverage) -> Result<(), String> {
    let mut setup = Setup {
        seed: case.seed,
        faults: case.weather.faults(),
        keep_history: true,
        ..Setup::default()
    };
    let cluster = podsim_scenario::parse_cluster(&case.cluster().to_string()).unwrap();
    cluster.scenario.describe_cluster(&mut setup);
    let (registry, log) = (backends(case.settings()), Log::default());
    let (played, used, noted) = (case.clone(), registry.clone(), Arc::clone(&log));
    let report = Simulated::run(setup, async move |world| {
        start(&world, &played, used, Arc::clone(&noted));
        play(&world, &played, &noted).await
    });
    report.strikes.iter().for_each(|_| coverage.note("faults"));
    let sent = log.lock().unwrap();
    let verdict = safety::judge(case, &registry, &report, &sent, coverage).and_then(|ledger| {
        let milestones = report.outcome.as_ref().map_err(ToString::to_string)?;
        endings::judge(case, &ledger, milestones, &sent, coverage)
    });
    verdict.map_err(|violation| with_its_story(&violation, &report))
}

fn start(world: &Simulated, case: &Case, registry: Registry, log: Log) {
    MANIFESTS.iter().for_each(|manifest| create(world, "", manifest.clone()));
    world.backend().hurry();
    for (name, test) in case.named_tests() {
        if test.story == Story::Squatted {
            let labels = json!({"app": "kangal", "controller": name});
            let metadata = json!({"name": name, "labels": labels});
            create(
                world,
                "",
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}),
            );
        }
        create(world, "", manifest(case, name, test));
    }
    let outer = world.clone();
    let controller = Controller::new(CONTROLLER, move |connection: Connection| {
        let clock = connection.clock().unwrap();
        let lead = clock.now().duration_since(outer.clock().now());
        let client = noting(connection.into_client(), outer.clone(), lead, Arc::clone(&log));
        let controller =
            LoadTestController::new(client, registry.clone()).clock(move || clock.now());
        async move {
            controller.run().await;
            Ok(())
        }
    });
    world.start_controller(controller.service_account("loadtest-system", "loadtest")).unwrap();
}

fn manifest(case: &Case, name: &str, test: &Test) -> Value {
    let mut spec = test.spec();
    if test.is_submitted {
        spec = Registry::new(case.settings()).get(test.type_).unwrap().transform(&spec).unwrap();
    }
    let mut manifest = json!(LoadTest::new(name, spec));
    if test.story == Story::WrongSpec {
        test.spoil(&mut manifest["spec"]);
    }
    manifest
}

fn noting(client: Client, world: Simulated, lead: SignedDuration, log: Log) -> Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        log.lock().unwrap().push(Sent {
            is_write: request.method() != http::Method::GET,
            path: request.uri().path().to_owned(),
            revision: world.server().revision(),
            at: world.clock().elapsed(),
            lead,
        });
        let client = client.clone();
        async move { client.send(request).await }
    });
    Client::new(service, "default")
}

async fn play(world: &Simulated, case: &Case, log: &Log) -> Result<Milestones, Failure> {
    for (moment, mishap) in &case.mishaps {
        let mut changes = world.server().subscribe();
        let arrival = async {
            while !has_come(world, *moment) {
                changes.recv().await;
                while changes.try_recv().is_ok() {}
            }
        };
        let _ = tokio::time::timeout(LONGEST_WAIT, arrival).await;
        befall(world, case, *mishap);
    }
    world.clock().sleep(Duration::from_secs(60)).await;
    let (calm, calmed_at) = (world.calm(), world.clock().elapsed());
    let peace = calm.since().max(calmed_at);
    world.clock().sleep(peace - calmed_at + PATIENCE).await;

    let sent_before_rest = log.lock().unwrap().len();
    world.restart(CONTROLLER).unwrap();
    world.clock().sleep(Duration::from_secs(40)).await;
    Ok(Milestones { peace, sent_before_rest })
}

fn made(world: &Simulated, resource: &ResourceId) -> Vec<Arc<Object>> {
    let mut objects = world.server().list(resource, Some("a"));
    objects.retain(|object| !object.meta.owners.is_empty());
    objects
}

fn has_come(world: &Simulated, moment: Moment) -> bool {
    let status = || {
        world.server().get(&tests(), "", "a").map_or(Value::Null, |it| it.value()["status"].take())
    };
    match moment {
        Moment::HasAnObject => {
            !made(world, &ResourceId::CONFIG_MAPS).is_empty() || has_come(world, Moment::HasAJob)
        }
        Moment::HasAJob => !made(world, &ResourceId::JOBS).is_empty(),
        Moment::IsLaunched => status()["launch"].is_object(),
        Moment::Runs => status()["phase"] == "running",
        Moment::IsOver => status()["completionTime"].is_string(),
    }
}

fn befall(world: &Simulated, case: &Case, mishap: Mishap) -> Option<()> {
    let pick = |resource: &ResourceId, pick: usize| {
        let objects = made(world, resource);
        Some(Arc::clone(&objects[pick.checked_rem(objects.len())?]))
    };
    let delete = |object: Arc<Object>| {
        let options =
            DeleteOptions { propagation: Some(Propagation::Background), ..Default::default() };
        let (namespace, name) = (&object.meta.namespace, &object.meta.name);
        world
            .server()
            .writer("test")
            .delete(&object.resource, namespace, name, &options)
            .poll_once()
            .ok()
            .map(drop)
    };
    match mishap {
        Mishap::DeleteJob(which) => delete(pick(&ResourceId::JOBS, which)?),
        Mishap::DeletePod(which) => delete(pick(&ResourceId::PODS, which)?),
        Mishap::DeleteConfigMap(which) => delete(pick(&ResourceId::CONFIG_MAPS, which)?),
        Mishap::KillProcess(which) => world
            .cluster()
            .kill_container("a", &pick(&ResourceId::PODS, which)?.meta.name, None)
            .ok(),
        Mishap::DeleteNamespace => delete(world.server().get(&ResourceId::NAMESPACES, "", "a")?),
        Mishap::Recreate => {
            world.server().get(&tests(), "", "a").and_then(delete);
            create(world, "", manifest(case, "a", &case.tests[0]));
            Some(())
        }
        Mishap::RestartController => world.restart(CONTROLLER).ok(),
    }
}
