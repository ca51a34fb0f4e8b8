//! What a cycle makes of the server's answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use podsim_evict::{Cycle, Descheduler, Outcome, Plugins, Policy, Report, Strategy};
use serde_json::json;

use crate::server::*;
use crate::support::*;

fn one_of(names: &[&str], answer: Answer) -> (Descheduler, Arc<Server>) {
    let server = Server::of(names.iter().map(|name| pod(name, "a", "1")).collect(), answer);
    (server.descheduler(&policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 1")), server)
}

fn one_of_two(answer: Answer) -> (Descheduler, Arc<Server>) {
    one_of(&["web-1", "web-2"], answer)
}

async fn outcomes(mut descheduler: Descheduler) -> Vec<Outcome> {
    cycle(&mut descheduler, 0).await.attempts.into_iter().map(|it| it.outcome).collect()
}

const BROKEN_HOOK: &str = "Internal error occurred: failed calling webhook";
const EVACUATION: Answer = (429, "denied the request: Eviction triggered evacuation");

#[tokio::test(start_paused = true)]
async fn a_definite_refusal_frees_the_limit_for_the_next_pod() {
    let budget = "it would violate the pod's disruption budget";
    let refused = |(code, why): Answer| ((code, why), Outcome::Refused(why.into()));
    let cases = [
        refused((403, "no")),
        refused((500, "This pod has more than one PodDisruptionBudget")),
        refused((500, BROKEN_HOOK)),
        refused((503, "admission webhook denied the request")),
        ((429, budget), Outcome::BudgetForbids(budget.into())),
        ((429, "later"), Outcome::Throttled),
    ];
    for (answer, refusal) in cases {
        assert_eq!(outcomes(one_of_two(answer).0).await, [refusal, Outcome::Evicted]);
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_answer_uses_up_the_limit_and_is_asked_for_once() {
    let unknown =
        [408, 499, 500, 502, 503, 504].map(|it| ((it, "oh"), Outcome::Unknown("oh".into())));
    let others = [
        ((201, ""), Outcome::Evicted),
        (EVACUATION, Outcome::InBackground),
        ((SILENCE, ""), Outcome::Unknown("there was no answer in time".into())),
    ];
    for (answer, outcome) in unknown.into_iter().chain(others) {
        let (descheduler, server) = one_of_two(answer);
        assert_eq!(outcomes(descheduler).await, [outcome]);
        assert_eq!(server.posted().iter().filter(|it| it["kind"] == "Eviction").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_has_finished_is_not_taken_to_be_evacuated() {
    let (descheduler, server) = one_of_two(EVACUATION);
    server.objects.lock().unwrap()[0]["status"]["phase"] = "Failed".into();
    assert_eq!(
        outcomes(descheduler).await,
        [Outcome::Refused(EVACUATION.1.into()), Outcome::Evicted]
    );
}

#[tokio::test(start_paused = true)]
async fn pods_that_get_no_clear_answer_go_last_and_in_turn() {
    let (mut descheduler, server) = one_of(&["a-web-1", "b-web-1", "c"], (500, "oh"));
    let mut turns = Vec::new();
    for minute in 0..6 {
        turns.push(asked(&mut descheduler, minute).await);
        if minute == 2 {
            server.objects.lock().unwrap().pop();
        }
    }
    assert_eq!(turns, ["a-web-1", "b-web-1", "c", "a-web-1", "b-web-1", "a-web-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_gets_no_clear_answer_holds_a_limit_for_only_one_window() {
    let mut descheduler =
        one_of_two((500, "oh")).0.journal("ops", "journal", Duration::from_mins(5));
    for (minute, expected) in [(0, "web-1"), (4, ""), (5, "web-2")] {
        assert_eq!(asked(&mut descheduler, minute).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_eviction_names_the_uid_and_its_event_is_written_within_the_cycle() {
    let (mut descheduler, server) = one_of_two((201, ""));
    assert_eq!(cycle(&mut descheduler, 0).await.notes, []);
    let [_journal, eviction, event] = server.posted().try_into().unwrap();
    assert_eq!(eviction["deleteOptions"]["preconditions"]["uid"], "uid-web-1");
    assert_eq!(event["reason"], "PodLifeTime");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_says_so_in_each_request_and_writes_no_event() {
    let (descheduler, server) = one_of_two((201, ""));
    cycle(&mut descheduler.dry_run(true), 0).await;
    let [eviction] = server.posted().try_into().unwrap();
    assert_eq!(eviction["deleteOptions"]["dryRun"], json!(["All"]));
}

/// Another controller may take the eviction of `web-1` over.
fn with_a_mover(answer: Answer) -> Descheduler {
    let (descheduler, server) = one_of_two(answer);
    let note = json!({"descheduler.alpha.kubernetes.io/request-evict-only": ""});
    server.objects.lock().unwrap()[0]["metadata"]["annotations"] = note;
    descheduler
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_fails_may_have_begun_a_move() {
    let outcomes = outcomes(with_a_mover((500, BROKEN_HOOK))).await;
    assert_eq!(outcomes, [Outcome::Unknown(BROKEN_HOOK.into())]);
}

#[tokio::test(start_paused = true)]
async fn a_background_eviction_holds_the_limit_until_its_request_lapses() {
    let mut descheduler = with_a_mover(EVACUATION);
    assert_eq!(cycle(&mut descheduler, 0).await.attempts[0].outcome, Outcome::InBackground);
    assert!(cycle(&mut descheduler, 9).await.attempts.is_empty());
    assert_eq!(cycle(&mut descheduler, 10).await.attempts.len(), 1);
}

/// Pods whose evictions are all answered as that of `web-1` is.
fn many(count: usize, answer: Answer) -> Descheduler {
    let pods = (0..count).map(|number| pod(&format!("app{number:02}-web-1"), "a", "1"));
    Server::of(pods.collect(), answer).descheduler(&policy_text(OLD, "", ""))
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
    let mut descheduler =
        Descheduler::new(Server::of(pods.collect(), (403, "no")).client(), policy);
    let report = cycle(&mut descheduler, 0).await;
    assert_eq!((report.attempts.len(), report.spared.len(), report.spent.total), (20, 20, 0));
    assert_eq!(PLANS.load(Ordering::Relaxed), 2);
}
