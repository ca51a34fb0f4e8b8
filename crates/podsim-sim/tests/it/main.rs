//! One run, from the inside. Faults and exploring are tested through the `podsim` crate.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ObjectMeta};
use podsim_sim::{Controller, EPOCH, FailureKind, Setup, World, faults::Fault, run, try_run};

async fn create_and_wait(world: World) -> ObjectMeta {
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
    let last = report.history.last().unwrap();
    assert_eq!(Some(&last.object.meta.name), report.outcome.unwrap().name.as_ref());
}

#[test]
fn a_panic_in_a_task_that_nobody_awaits_fails_the_run() {
    let report = run(Setup::default(), |world| async move {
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
        let program = Controller::new("simple", async |connection| {
            let maps = Api::<ConfigMap>::default_namespaced(connection.into_client());
            maps.watch(&Default::default(), "0").await.expect("it may").count().await;
            Ok(())
        });
        world.start_controller(program.in_another_process()).expect("it is the first");
        world.clock().sleep(Duration::from_mins(1)).await;
    });
    let lives: Vec<_> = report.lives.iter().map(|life| (life.at.as_secs(), life.is_up)).collect();
    assert_eq!(lives, [(0, true), (0, false), (10, true)]);
}

#[test]
fn a_process_gets_a_minute_or_its_steps_time_to_make_a_request() {
    for (patience, waited) in [(1, 60), (300, 300)] {
        let report = try_run(Setup::default(), async move |world| {
            let program = Controller::new("mute", |_| std::future::pending());
            world.start_controller(program.in_another_process()).expect("it is the first");
            world.await_processes(Duration::from_secs(patience)).await
        });
        let failure = report.outcome.unwrap_err();
        assert_eq!((failure.kind, failure.at.as_secs()), (FailureKind::NothingChecked, waited));
    }
}
