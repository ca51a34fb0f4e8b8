//! What outlives a restart.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use podsim_evict::{Descheduler, Obstacle};
use serde_json::json;

use crate::server::*;
use crate::support::*;

fn two_pods() -> (Arc<Server>, String) {
    let server = Server::of(vec![pod("api-1", "a", "1"), pod("api-2", "a", "1")], (201, ""));
    (server, policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 1"))
}

#[tokio::test(start_paused = true)]
async fn by_default_a_restart_gets_no_fresh_limit_for_five_minutes() {
    let (server, policy) = two_pods();
    assert_eq!(asked(&mut server.descheduler(&policy), 0).await, "api-1");
    assert_eq!(server.posted()[0]["metadata"]["name"], "podsim-evict");
    server.objects.lock().unwrap().remove(0);
    let mut next = server.descheduler(&policy);
    let report = cycle(&mut next, 4).await;
    assert!(report.attempts.is_empty() && report.notes[0].subject == "the journal", "{report:?}");
    assert_eq!(asked(&mut server.descheduler(&policy).without_journal(), 4).await, "api-2");
    assert_eq!(asked(&mut next, 5).await, "api-2");
}

#[tokio::test(start_paused = true)]
async fn by_default_each_cycle_of_one_instance_has_the_whole_limit() {
    let (server, policy) = two_pods();
    let mut descheduler = server.descheduler(&policy);
    assert_eq!(asked(&mut descheduler, 0).await, "api-1");
    server.objects.lock().unwrap().remove(0);
    assert_eq!(asked(&mut descheduler, 1).await, "api-2");
}

fn crowded() -> (Arc<Server>, String) {
    let objects = vec![node("a"), node("b"), pod("api-1", "a", "1"), pod("api-2", "a", "1")];
    (Server::of(objects, (201, "")), policy_text(("RemoveDuplicates", "{}"), "", ""))
}

#[tokio::test(start_paused = true)]
async fn a_move_that_was_undone_is_not_tried_again_after_a_restart() {
    let (server, policy) = crowded();
    assert_eq!(asked(&mut server.descheduler(&policy), 0).await, "api-1");
    server.objects.lock().unwrap()[2] = pod("api-3", "a", "1");
    let report = cycle(&mut server.descheduler(&policy), 60).await;
    assert_eq!((report.attempts.len(), &report.spared[0].obstacle), (0, &Obstacle::ComesBack));
    assert_eq!(asked(&mut server.descheduler(&policy), 24 * 60).await, "api-2");
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_journal_stops_a_policy_with_limits() {
    let (server, policy) = two_pods();
    *server.forbidden.lock().unwrap() = vec!["GET"];
    let error = server.descheduler(&policy).cycle(at(0)).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot read the journal, configmap kube-system/podsim-evict");
    assert!(error.source().unwrap().to_string().contains("grant `get` and `update`"), "{error:?}");
    *server.forbidden.lock().unwrap() = vec!["POST"];
    let report = cycle(&mut server.descheduler(&policy), 0).await;
    assert_eq!((report.attempts.len(), report.spent.total), (0, 0));
    assert!(report.notes[0].text.contains("the journal could not be written"), "{report:?}");
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_journal_is_only_a_note_to_a_policy_without_limits() {
    for (method, note) in [("GET", "could not be read"), ("POST", "could not be written")] {
        let (server, policy) = crowded();
        *server.forbidden.lock().unwrap() = vec![method];
        let report = cycle(&mut server.descheduler(&policy), 0).await;
        assert!(report.attempts.len() == 1 && report.notes[0].text.contains(note), "{report:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cycle_evicts_as_many_pods_as_the_journal_has_room_for() {
    let big = |number| {
        let uid = format!("{number}{}", "0".repeat(300_000));
        with(pod(&format!("api-{number}"), "a", "1"), [("/metadata/uid", uid.into())])
    };
    let server = Server::of((1..=5).map(big).collect(), (201, ""));
    let mut descheduler = server.descheduler(&policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 9"));
    let report = cycle(&mut descheduler, 0).await;
    assert_eq!((report.attempts.len(), report.spent.total), (3, 3));
    assert!(report.notes[0].text.contains("the journal is full"), "{:?}", report.notes);
    server.objects.lock().unwrap().drain(..3);
    assert_eq!(asked(&mut descheduler, 1).await, "api-4 api-5");
}

fn with_journal(text: &str) -> (Descheduler, Arc<Server>) {
    let journal = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"evictions.json": text, "owner": "ops"},
        "metadata": {"name": "journal", "resourceVersion": "7"},
    });
    let (server, policy) = two_pods();
    *server.journal.lock().unwrap() = Some(journal);
    (server.descheduler(&policy).journal("ops", "journal", Duration::from_mins(5)), server)
}

/// As the first release wrote it, for an eviction at `NOW`.
const JOURNAL: &str = r#"{"version":1,"writes":3,"evictions":[{"uid":"x","namespace":"shop","node":"a","at":1748779200000}]}"#;

#[tokio::test(start_paused = true)]
async fn a_stored_journal_holds_the_limit_for_its_window_and_is_written_before_the_eviction() {
    let (mut descheduler, server) = with_journal(JOURNAL);
    assert!(cycle(&mut descheduler, 4).await.attempts.is_empty());
    assert_eq!(cycle(&mut descheduler, 5).await.attempts.len(), 1);
    let [journal, eviction, _] = server.posted().try_into().unwrap();
    assert_eq!(journal["metadata"]["resourceVersion"], "7");
    assert_eq!(journal["data"]["owner"], "ops");
    assert!(journal["data"]["evictions.json"].as_str().unwrap().contains("uid-api-1"));
    assert_eq!(eviction["metadata"]["name"], "api-1");
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_cannot_be_understood_stops_the_cycle_and_is_left_alone() {
    for (text, cause) in [("{", "damaged"), (r#"{"version":2}"#, "later release")] {
        let (mut descheduler, server) = with_journal(text);
        let error = descheduler.cycle(NOW.parse().unwrap()).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot read the journal, configmap ops/journal");
        assert!(error.source().unwrap().to_string().contains(cause), "{error:?}");
        assert!(server.posted().is_empty());
    }
}
