//! Cycles against a server whose pods never change, and whose answer for `web-1` is scripted.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http::{Request, Response};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use podsim_evict::{Descheduler, Outcome, Report};
use serde_json::{Value, json};

use crate::support::*;

/// The code that stands for no answer at all.
const SILENCE: u16 = 0;

type Posted = Arc<Mutex<Vec<Value>>>;

fn descheduler(
    policy: &str,
    objects: Vec<Value>,
    answer: (u16, &'static str),
) -> (Descheduler, Posted) {
    let posted = Posted::default();
    let log = posted.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        let (log, objects) = (log.clone(), objects.clone());
        async move {
            let path = request.uri().path().to_owned();
            let body = request.into_body().collect_bytes().await.unwrap();
            let sent = serde_json::from_slice::<Value>(&body).ok();
            log.lock().unwrap().extend(sent.clone());
            let (code, body) = respond(&path, sent, &objects, answer);
            if code == SILENCE {
                std::future::pending::<()>().await;
            }
            let body = Body::from(body.to_string().into_bytes());
            Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
        }
    });
    (Descheduler::new(kube::Client::new(service, "default"), policy.parse().unwrap()), posted)
}

fn respond(
    path: &str,
    sent: Option<Value>,
    objects: &[Value],
    (code, message): (u16, &str),
) -> (u16, Value) {
    if path.ends_with("/web-1/eviction") {
        return (
            code,
            json!({"kind": "Status", "status": "Failure", "code": code, "message": message}),
        );
    }
    let last = path.rsplit('/').next().unwrap();
    let named = objects.iter().find(|it| it["metadata"]["name"] == last).cloned();
    let is_listed =
        |it: &&Value| format!("{}s", it["kind"].as_str().unwrap()).eq_ignore_ascii_case(last);
    let items: Vec<_> = objects.iter().filter(is_listed).collect();
    (200, sent.or(named).unwrap_or_else(|| json!({"metadata": {}, "items": items})))
}

fn one_of_two(answer: (u16, &'static str)) -> (Descheduler, Posted) {
    let note = json!({"descheduler.alpha.kubernetes.io/request-evict-only": ""});
    let first = with(pod("web-1", "a", "1"), [("/metadata/annotations", note)]);
    let policy = policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 1");
    descheduler(&policy, vec![first, pod("web-2", "a", "1")], answer)
}

async fn cycle(descheduler: &mut Descheduler, minute: i64) -> Report {
    let now = NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute);
    descheduler.cycle(now).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_a_definite_refusal_frees_the_limit_for_the_next_pod() {
    let budget = "it would violate the pod's disruption budget";
    let cases = [
        ((201, ""), vec![Outcome::Evicted]),
        ((403, "no"), vec![Outcome::Refused("no".into()), Outcome::Evicted]),
        ((429, budget), vec![Outcome::BudgetForbids(budget.into()), Outcome::Evicted]),
        ((429, "later"), vec![Outcome::Throttled, Outcome::Evicted]),
        ((500, "no"), vec![Outcome::Refused("no".into()), Outcome::Evicted]),
        ((504, "late"), vec![Outcome::Unknown("late".into())]),
        ((SILENCE, ""), vec![Outcome::Unknown("there was no answer in time".into())]),
    ];
    for (answer, expected) in cases {
        let report = cycle(&mut one_of_two(answer).0, 0).await;
        assert_eq!(report.attempts.into_iter().map(|it| it.outcome).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_eviction_names_the_uid_and_its_event_is_written_within_the_cycle() {
    let (mut descheduler, posted) = one_of_two((201, ""));
    assert_eq!(cycle(&mut descheduler, 0).await.notes, []);
    let [eviction, event] = &posted.lock().unwrap().clone()[..] else { panic!("{posted:?}") };
    assert_eq!(eviction["deleteOptions"]["preconditions"]["uid"], "uid-web-1");
    assert_eq!(event["reason"], "PodLifeTime");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_says_so_in_each_request_and_writes_no_event() {
    let (descheduler, posted) = one_of_two((201, ""));
    cycle(&mut descheduler.dry_run(true), 0).await;
    let [eviction] = &posted.lock().unwrap().clone()[..] else { panic!("{posted:?}") };
    assert_eq!(eviction["deleteOptions"]["dryRun"], json!(["All"]));
}

#[tokio::test(start_paused = true)]
async fn a_background_eviction_holds_the_limit_until_its_request_lapses() {
    let mut descheduler =
        one_of_two((429, "Eviction triggered evacuation")).0.evictions_in_background(true);
    assert_eq!(cycle(&mut descheduler, 0).await.attempts[0].outcome, Outcome::InBackground);
    assert!(cycle(&mut descheduler, 9).await.attempts.is_empty());
    assert_eq!(cycle(&mut descheduler, 10).await.attempts.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_move_that_the_scheduler_undid_is_not_tried_again_for_a_day() {
    let objects = vec![node("a"), node("b"), pod("api-1", "a", "1"), pod("api-2", "a", "1")];
    let policy = policy_text(("RemoveDuplicates", "{}"), "", "");
    let mut descheduler = descheduler(&policy, objects, (201, "")).0;
    for (minute, attempts) in [(0, 1), (5, 0), (24 * 60, 1)] {
        assert_eq!(cycle(&mut descheduler, minute).await.attempts.len(), attempts, "{minute}");
    }
}
