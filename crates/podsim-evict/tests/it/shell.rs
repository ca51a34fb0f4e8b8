//! Cycles against a server whose pods never change, and whose answer for `web-1` is scripted.

use std::convert::Infallible;
use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use podsim_evict::{Cycle, Descheduler, Outcome, Plugins, Policy, Report, Strategy};
use serde_json::{Value, json};

use crate::support::*;

/// The code that stands for no answer at all.
const SILENCE: u16 = 0;
/// The code that comes only after twenty seconds.
const SLOW_REFUSAL: u16 = 418;

type Posted = Arc<Mutex<Vec<Value>>>;

fn descheduler(
    policy: &str,
    objects: Vec<Value>,
    answer: (u16, &'static str),
) -> (Descheduler, Posted) {
    let (client, posted) = client(objects, answer);
    (Descheduler::new(client, policy.parse().unwrap()), posted)
}

fn client(objects: Vec<Value>, answer: (u16, &'static str)) -> (kube::Client, Posted) {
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
            match code {
                SILENCE => std::future::pending().await,
                SLOW_REFUSAL => tokio::time::sleep(Duration::from_secs(20)).await,
                _ => {}
            }
            let body = Body::from(body.to_string().into_bytes());
            Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
        }
    });
    (kube::Client::new(service, "default"), posted)
}

fn respond(
    path: &str,
    sent: Option<Value>,
    objects: &[Value],
    (code, message): (u16, &str),
) -> (u16, Value) {
    if path.ends_with("web-1/eviction") {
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

/// Pods whose evictions are all answered as that of `web-1` is.
fn many(count: usize, answer: (u16, &'static str)) -> Descheduler {
    let pods = (0..count).map(|number| pod(&format!("app{number:02}-web-1"), "a", "1"));
    descheduler(&policy_text(OLD, "", ""), pods.collect(), answer).0
}

#[tokio::test(start_paused = true)]
async fn no_eviction_is_sent_on_a_view_that_is_five_minutes_old() {
    let report = cycle(&mut many(20, (SILENCE, "")), 0).await;
    assert_eq!((report.attempts.len(), report.spent.total), (10, 10));
    assert!(report.notes[0].text.contains("five minutes old"), "{report:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cycle_that_is_cut_short_by_slow_refusals_is_continued_by_the_next() {
    let mut descheduler = many(20, (SLOW_REFUSAL, "no"));
    let [first, second, third] = [
        cycle(&mut descheduler, 0).await,
        cycle(&mut descheduler, 6).await,
        cycle(&mut descheduler, 12).await,
    ];
    let start = |report: &Report| report.attempts[0].choice.name[..5].to_owned();
    assert_eq!([&first, &second, &third].map(start), ["app00", "app15", "app00"]);
}

static PLANS: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl Strategy for Counted {
    fn run(&self, cycle: &mut Cycle<'_>) {
        PLANS.fetch_add(1, Ordering::Relaxed);
        cycle.all_pods().into_iter().for_each(|pod| _ = cycle.evict(pod, "it is there"));
    }
}

#[tokio::test(start_paused = true)]
async fn many_refusals_cost_one_more_plan() {
    let plugins = Plugins::default().deschedule("Counted", |_| Counted);
    let policy = Policy::read(policy_text(("Counted", "{}"), "", "").as_bytes(), &plugins).unwrap();
    let pods = (0..20).map(|number| pod(&format!("app{number}-web-1"), "a", "1"));
    let mut descheduler = Descheduler::new(client(pods.collect(), (403, "no")).0, policy);
    let report = cycle(&mut descheduler, 0).await;
    assert_eq!((report.attempts.len(), report.spared.len(), report.spent.total), (20, 20, 0));
    assert_eq!(PLANS.load(Ordering::Relaxed), 2);
}

fn with_journal(text: &str) -> (Descheduler, Posted) {
    let journal = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"evictions.json": text, "owner": "ops"},
        "metadata": {"name": "journal", "resourceVersion": "7"},
    });
    let objects = vec![journal, pod("api-1", "a", "1"), pod("api-2", "a", "1")];
    let policy = policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 1");
    let (descheduler, posted) = descheduler(&policy, objects, (201, ""));
    (descheduler.journal("ops", "journal", Duration::from_mins(5)), posted)
}

/// As the first release wrote it, for an eviction at `NOW`.
const JOURNAL: &str = r#"{"version":1,"writes":3,"evictions":[{"uid":"x","namespace":"shop","node":"a","at":1748779200000}]}"#;

#[tokio::test(start_paused = true)]
async fn a_stored_journal_holds_the_limit_for_its_window_and_is_written_before_the_eviction() {
    let (mut descheduler, posted) = with_journal(JOURNAL);
    assert!(cycle(&mut descheduler, 4).await.attempts.is_empty());
    assert_eq!(cycle(&mut descheduler, 5).await.attempts.len(), 1);
    let [journal, eviction, _] = &posted.lock().unwrap().clone()[..] else { panic!("{posted:?}") };
    assert_eq!(journal["metadata"]["resourceVersion"], "7");
    assert_eq!(journal["data"]["owner"], "ops");
    assert!(journal["data"]["evictions.json"].as_str().unwrap().contains("uid-api-1"));
    assert_eq!(eviction["metadata"]["name"], "api-1");
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_cannot_be_understood_stops_the_cycle_and_is_left_alone() {
    for (text, cause) in [("{", "damaged"), (r#"{"version":2}"#, "later release")] {
        let (mut descheduler, posted) = with_journal(text);
        let error = descheduler.cycle(NOW.parse().unwrap()).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot read the journal, configmap ops/journal");
        assert!(error.source().unwrap().to_string().contains(cause), "{error:?}");
        assert!(posted.lock().unwrap().is_empty());
    }
}
