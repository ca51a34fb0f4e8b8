//! The classifier on pods that the kubelet made. The trouble that was put in is the truth.

mod play;
mod properties;
mod story;

use k8s_openapi::api::core::v1::{ContainerStatus, PodCondition};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use self::play::{Snapshot, play};
use self::properties::{Moment, Property};
use self::story::{Trouble, story};

/// Stories for each trouble, unless `PROPTEST_CASES` asks for more.
const CASES: u32 = 4;

/// Checks stories on a classifier that sees only what `distort` leaves of each snapshot.
fn check(
    trouble: Trouble,
    properties: &[Property],
    distort: fn(&mut Snapshot),
) -> Result<(), String> {
    let config = Config {
        cases: std::env::var("PROPTEST_CASES").map_or(CASES, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(trouble as u64),
        failure_persistence: None,
        max_shrink_iters: 8,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&story(trouble), |story| {
        let moments: Vec<_> = play(&story).into_iter().map(|at| Moment::of(at, distort)).collect();
        properties.iter().try_for_each(|holds| holds(&story, &moments)).map_err(TestCaseError::fail)
    });
    outcome.map_err(|error| error.to_string())
}

fn assert_diagnosed(troubles: &[Trouble]) {
    let errors = troubles.iter().filter_map(|&one| check(one, &properties::ALL, |_| {}).err());
    let errors: Vec<_> = errors.collect();
    assert!(errors.is_empty(), "{}", errors.join("\n\n"));
}

#[test]
fn a_pod_without_trouble_is_never_blamed() {
    assert_diagnosed(&[Trouble::None, Trouble::Deleted]);
}

#[test]
fn a_failing_program_is_diagnosed() {
    use Trouble::*;
    assert_diagnosed(&[Crashes, RunsOutOfMemory, FailsLiveness, FailsHook, NeverReady]);
    assert_diagnosed(&[FillsVolume, OverrunsDeadline]);
}

#[test]
fn a_wrong_spec_is_diagnosed() {
    use Trouble::*;
    assert_diagnosed(&[ExitsZero, CannotStart, ImageMissing, ImageMisspelt, SecretMissing]);
    assert_diagnosed(&[VolumeMissing, WrongSelector, HeldByFinalizer]);
}

#[test]
fn failing_infrastructure_is_diagnosed() {
    assert_diagnosed(&[Trouble::RegistryDown, Trouble::TooBig, Trouble::NodeStops]);
}

#[test]
fn a_disruption_is_diagnosed() {
    assert_diagnosed(&[Trouble::Evicted, Trouble::Preempted, Trouble::Tainted]);
}

#[track_caller]
fn assert_caught(trouble: Trouble, property: Property, flaw: fn(&mut Snapshot), complaint: &str) {
    let error = check(trouble, &[property], flaw).unwrap_err();
    assert!(error.contains(complaint), "{error}");
}

fn statuses(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut ContainerStatus> {
    let status = snapshot.pod.status.as_mut().unwrap();
    status.init_container_statuses.iter_mut().chain(&mut status.container_statuses).flatten()
}

fn conditions(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut PodCondition> {
    snapshot.pod.status.as_mut().unwrap().conditions.iter_mut().flatten()
}

#[test]
fn a_classifier_that_ignores_the_node_is_not_live() {
    let flaw = |snapshot: &mut Snapshot| snapshot.node.as_mut().unwrap().status = None;
    assert_caught(Trouble::NodeStops, properties::is_live, flaw, "not named");
}

#[test]
fn a_classifier_that_ignores_limits_is_not_sound() {
    let flaw = |snapshot: &mut Snapshot| {
        let spec = snapshot.pod.spec.as_mut().unwrap();
        let containers = spec.init_containers.iter_mut().flatten().chain(&mut spec.containers);
        containers.for_each(|container| container.resources = None);
    };
    assert_caught(Trouble::RunsOutOfMemory, properties::is_sound, flaw, "wrong blame");
}

#[test]
fn a_kill_by_a_hook_or_a_probe_is_not_blamed_on_the_spec_once_its_events_have_expired() {
    for trouble in [Trouble::FailsHook, Trouble::FailsLiveness] {
        check(trouble, &[properties::is_sound], |snapshot| snapshot.events.clear()).unwrap();
    }
}

#[test]
fn a_classifier_that_ignores_the_last_exit_is_not_stable() {
    let flaw = |snapshot: &mut Snapshot| statuses(snapshot).for_each(|s| s.last_state = None);
    assert_caught(Trouble::RunsOutOfMemory, properties::is_stable, flaw, "another cause");
}

#[test]
fn a_classifier_that_never_forgets_an_exit_does_not_recover() {
    let flaw = |snapshot: &mut Snapshot| {
        for status in statuses(snapshot).filter(|status| status.restart_count > 0) {
            status.state.clone_from(&status.last_state);
        }
    };
    assert_caught(Trouble::Crashes, properties::recovers, flaw, "no recovery");
}

#[test]
fn a_classifier_that_takes_running_for_ready_disagrees_with_kubectl() {
    let flaw =
        |snapshot: &mut Snapshot| conditions(snapshot).for_each(|c| c.status = "True".into());
    assert_caught(
        Trouble::NeverReady,
        properties::agrees_with_the_other_views,
        flaw,
        "disagreement",
    );
}
