//! One run, from the inside. Faults and exploring are tested through the `podsim` crate.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ObjectMeta};
use podsim_scenario::Simulated;
use podsim_sim::{
    Actor, Connection, Controller, EPOCH, Entry, FailureKind, Report, Running, Setup, faults::Fault,
};

fn run<T: Send + 'static>(
    setup: Setup,
    body: impl AsyncFnOnce(Simulated) -> T + Send + 'static,
) -> Report<T> {
    Simulated::run(setup, async |world| Ok(body(world).await))
}

/// Claims to be another process.
struct Program(fn(Connection) -> futures::future::BoxFuture<'static, Result<(), String>>);

impl Actor for Program {
    fn start(&self, connection: Connection, _: podsim_sim::Pod) -> Running {
        Running { exit: (self.0)(connection), kill: Box::new(|| {}) }
    }

    fn is_a_process(&self) -> bool {
        true
    }
}

async fn create_and_wait(world: Simulated) -> ObjectMeta {
    world.clock().sleep(Duration::from_hours(1)).await;
    let metadata = ObjectMeta { generate_name: Some("settings-".into()), ..ObjectMeta::default() };
    let object = ConfigMap { metadata, ..ConfigMap::default() };
    let api = Api::<ConfigMap>::default_namespaced(world.client());
    api.create(&Default::default(), &object).await.expect("it is valid").metadata
}

#[test]
fn a_run_has_its_own_namespace_time_and_seed() {
    let setup = |seed| Setup { seed, namespace: "shop".into(), ..Setup::default() };
    let [first, again, other] = [1, 1, 2].map(|seed| run(setup(seed), create_and_wait));
    assert_eq!(first.elapsed, Duration::from_hours(1));
    let created = first.outcome.unwrap();
    assert_eq!(created, again.outcome.unwrap());
    assert_ne!(created.name, other.outcome.unwrap().name);
    assert_eq!(created.namespace.unwrap(), "shop");
    assert_eq!(created.creation_timestamp.unwrap().0, EPOCH + Duration::from_hours(1));
}

#[test]
fn the_history_is_kept_only_on_request() {
    assert!(run(Setup::default(), create_and_wait).history.is_empty());
    let report = run(Setup { keep_history: true, ..Setup::default() }, create_and_wait);
    let last = report.writes().rfind(|it| it.object.kind() == "ConfigMap").unwrap();
    assert_eq!(Some(&last.object.meta.name), report.outcome.as_ref().unwrap().name.as_ref());
}

#[test]
fn a_panic_in_a_task_that_nobody_awaits_fails_the_run() {
    let report = run(Setup::default(), async |world| {
        tokio::spawn(async { panic!("out of widgets") });
        world.clock().sleep(Duration::from_secs(1)).await;
    });
    let failure = report.outcome.unwrap_err();
    assert!(matches!(failure.kind, FailureKind::Panic(_)));
    assert!(failure.message.ends_with("out of widgets"), "{failure}");
}

#[test]
fn a_wait_without_end_fails_the_run() {
    let report = run(Setup::default(), |_| std::future::pending::<()>());
    assert_eq!(report.outcome.unwrap_err().kind, FailureKind::Deadlock);
}

#[test]
fn a_process_that_ends_with_its_watch_starts_again_as_its_pod_would() {
    let setup = Setup { faults: Fault::close_watch().nth(1).into(), ..Setup::default() };
    let report = run(setup, async |world| {
        let program = Program(|connection| {
            Box::pin(async {
                let maps = Api::<ConfigMap>::default_namespaced(connection.into_client());
                maps.watch(&Default::default(), "0").await.expect("it may").count().await;
                Ok(())
            })
        });
        world
            .start_controller(Controller::of_actor("program", Arc::new(program)))
            .expect("it is the first");
        world.clock().sleep(Duration::from_mins(1)).await;
    });
    let lives: Vec<_> = report.lives().map(|life| (life.at.as_secs(), life.is_up)).collect();
    assert_eq!(lives, [(0, true), (0, false), (10, true)]);
}

#[test]
fn a_process_gets_a_minute_or_its_steps_time_to_make_a_request() {
    for (patience, waited) in [(1, 60), (300, 300)] {
        let report = Simulated::run(Setup::default(), async move |world| {
            let program = Program(|_| Box::pin(std::future::pending()));
            world
                .start_controller(Controller::of_actor("program", Arc::new(program)))
                .expect("it is the first");
            world.await_processes(Duration::from_secs(patience)).await
        });
        let failure = report.outcome.unwrap_err();
        assert_eq!((failure.kind, failure.at.as_secs()), (FailureKind::NothingChecked, waited));
    }
}

#[test]
fn the_history_has_starts_faults_writes_requests_and_crashes_in_their_order() {
    let faults = Fault::crash(podsim_sim::faults::CrashPoint::After, Duration::ZERO).nth(1).into();
    let report = run(Setup { faults, keep_history: true, ..Setup::default() }, async |world| {
        let creator = Controller::new("creator", async |connection| {
            let metadata = ObjectMeta { name: Some("once".into()), ..ObjectMeta::default() };
            let maps = Api::<ConfigMap>::default_namespaced(connection.into_client());
            let map = ConfigMap { metadata, ..ConfigMap::default() };
            maps.create(&Default::default(), &map).await.expect_err("the first instance made it");
            Ok(())
        });
        world.start_controller(creator).expect("it is the first");
        world.clock().sleep(Duration::from_secs(1)).await;
    });
    let lines = report.history.iter().filter_map(|entry| match entry {
        Entry::Started(life) => Some(format!("start {}", life.instance.number)),
        Entry::Crashed(life) => Some(format!("crash {}", life.instance.number)),
        Entry::Fault(strike) => Some(format!("fault at {}", strike.target)),
        Entry::Request(call) => Some(format!("{} for {}", call.code, call.instance.number)),
        Entry::Write(change) => {
            podsim_sim::author(change).map(|_| format!("write by {}", change.instance))
        }
    });
    assert_eq!(
        lines.collect::<Vec<_>>().join(", "),
        "start 1, fault at create configmap/once, write by 1, 201 for 1, crash 1, start 2, 409 for 2"
    );
}

#[test]
fn a_step_builds_on_the_reactions_to_the_last_one_and_waits_only_if_those_are_held_up() {
    const STEPS: &str = "
        - apply:
            apiVersion: apps/v1
            kind: ReplicaSet
            metadata: {name: web}
            spec:
              selector: {matchLabels: {app: web}}
              template:
                metadata: {labels: {app: web}}
                spec: {containers: [{name: app, image: app}]}
        - label: {kind: pod, set: {seen: 'yes'}}
        - apply: {apiVersion: v1, kind: Namespace, metadata: {name: new}}
        - expect: {object: serviceaccount/default, namespace: new, absent: false, within: 0s}
    ";
    for hold in [None, Some(Duration::from_secs(30))] {
        let report = Simulated::run(Setup::default(), async move |world| {
            let once = std::sync::Mutex::new(hold);
            world.backend().hold_up_with(Arc::new(move |_| once.lock().unwrap().take()));
            podsim_scenario::take_steps(&world, STEPS).await
        });
        assert_eq!(report.elapsed, hold.unwrap_or_default());
        report.outcome.unwrap();
    }
}
