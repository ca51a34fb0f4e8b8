//! What holds for any pod at all. None of these may panic, either.

use k8s_openapi::api::core::v1::Pod;
use podsim_classify::*;
use podsim_kube::pod;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::arbitrary;
use crate::fixture::{NOW, Situation, findings};

fn owner() -> impl Strategy<Value = Owner<'static>> {
    select(&[OwnerPhase::Starting, OwnerPhase::Running, OwnerPhase::Failed])
        .prop_map(|phase| Owner::new("a").phase(phase).started_at(NOW))
}

fn created(pod: &Pod) -> Option<i64> {
    pod.metadata.creation_timestamp.as_ref().map(|time| time.0.as_second())
}

fn reorder<T>(items: &mut [T], turns: usize) {
    items.reverse();
    items.rotate_left(turns % items.len().max(1));
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn only_the_newest_live_pod_sets_the_stage(owner in owner(), pods in vec(arbitrary::pod(), 0..4)) {
        let live = || pods.iter().filter(|pod| !pod::is_terminating(pod));
        let newest = live().find(|pod| live().all(|other| created(other) <= created(pod)));
        let startup = Startup::of(&owner, &pods);
        prop_assert_eq!(&startup, &Startup::of(&owner, newest));
        prop_assert_eq!(startup.started_at.map(|time| time.0), Some(NOW));
        prop_assert!(startup.stage != Stage::Creating || newest.is_none());
    }

    #[test]
    fn a_stage_claims_no_more_than_the_pod_shows(owner in owner(), pod in arbitrary::pod()) {
        let startup = Startup::of(&owner, [&pod]);
        let main_runs = (pod::init_statuses(&pod).iter().chain(pod::app_statuses(&pod)))
            .any(|status| status.name == "a" && pod::running(status).is_some());
        prop_assert!(!startup.logs_available || pod::phase(&pod) == "Running");
        prop_assert!(startup.stage != Stage::Booting || main_runs);
    }

    #[test]
    fn columns_vary_little_with_version_and_time(pod in arbitrary::pod(), time in arbitrary::time()) {
        let columns = Columns::of(&pod, NOW);
        prop_assert!(columns.status != "Terminating" || !pod::is_terminal(&pod));
        let newer = Columns::for_version(&pod, NOW, ServerVersion::V1_35);
        prop_assert!(newer == columns || ["Completed", "NotReady"].contains(&&*columns.status));
        let mut later = Columns::of(&pod, time.0);
        prop_assert_eq!(later.restarts.split(' ').next(), Some(&*columns.restart_count.to_string()));
        later.restarts.clone_from(&columns.restarts);
        prop_assert_eq!(later, columns);
    }

    #[test]
    fn health_follows_the_restart_policy(pod in arbitrary::pod()) {
        let policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
        let (phase, is_always) = (pod::phase(&pod), policy == Some("Always"));
        match Health::of(&pod).status {
            HealthStatus::Healthy => prop_assert!(phase == "Succeeded" || is_always && pod::is_ready(&pod)),
            HealthStatus::Degraded => prop_assert!(phase == "Failed" || is_always),
            other => prop_assert!([HealthStatus::Progressing, HealthStatus::Unknown].contains(&other)),
        }
    }

    #[test]
    fn a_diagnosis_ignores_order_and_other_pods_events(
        situation in arbitrary::situation(),
        strangers in vec(arbitrary::event("another"), 0..3),
        turns in 0..6_usize,
    ) {
        let mut shuffled = situation.clone();
        shuffled.events.extend(strangers);
        reorder(&mut shuffled.events, turns);
        if let Some(status) = &mut shuffled.pod.status {
            reorder(status.conditions.as_deref_mut().unwrap_or_default(), turns);
            reorder(status.container_statuses.as_deref_mut().unwrap_or_default(), turns);
        }
        prop_assert_eq!(shuffled.diagnose(), situation.diagnose());
    }

    #[test]
    fn every_fault_has_evidence_that_resolves(situation in arbitrary::situation()) {
        let diagnosis = situation.diagnose();
        situation.check_evidence(&diagnosis);
        for finding in findings(&diagnosis) {
            prop_assert!(finding.fault == Fault::None || !finding.evidence.is_empty());
            prop_assert!(finding.retry != Retry::Wait || !pod::is_terminal(&situation.pod));
        }
    }

    #[test]
    fn what_the_pod_itself_shows_needs_no_node_or_events(situation in arbitrary::situation()) {
        let alone = Situation { node: None, events: Vec::new(), ..situation.clone() }.diagnose();
        for finding in findings(&situation.diagnose()) {
            let is_from_the_pod = finding.evidence.iter().all(|e| e.source == Source::Pod)
                && finding.evidence.iter().all(|e| e.path != ".spec.nodeName");
            let is_fallback = matches!(finding.cause, Cause::Starting | Cause::Failed);
            if is_from_the_pod && finding.confidence == Confidence::Certain && !is_fallback {
                let is_kept = findings(&alone)
                    .any(|kept| (kept.cause, &kept.container) == (finding.cause, &finding.container));
                prop_assert!(is_kept, "{finding:?} is not in {alone:?}");
            }
        }
    }
}
