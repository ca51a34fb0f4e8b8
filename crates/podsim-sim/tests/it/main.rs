//! One run, from the inside. Faults and exploring are tested through the `podsim` crate.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ObjectMeta};
use podsim_sim::{EPOCH, FailureKind, Setup, World, run};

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
