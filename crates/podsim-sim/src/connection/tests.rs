//! The fault layer over a stub service, with no world and no API server.

use std::sync::Weak;

use futures::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use podsim_api::{
    Answer, Change, ChangeKind, Object, Op, Patch, Resource, ResourceId, Target, WatchEvent,
    WriteOp,
};
use podsim_kube::Clock;
use serde_json::{Value, json};
use tokio::time::timeout;
use tower::Layer;

use super::*;
use crate::{
    EPOCH, InstanceId, Setup,
    faults::{CrashPoint, Fault, Injector, RecentWrites},
    history::Recorder,
    limits::RunLimits,
};

const SECOND: Duration = Duration::from_secs(1);

/// Stands in for the server and for the instance, and notes what happens to either.
struct Stub {
    clock: Clock,
    notes: Mutex<Vec<String>>,
    recent_writes: Mutex<RecentWrites>,
}

impl Stub {
    fn note(&self, text: String) {
        self.notes.lock().push(format!("{}s {text}", self.clock.elapsed().as_secs()));
    }

    fn serve(&self, call: Call) -> Reply {
        let Call::Resource(call) = call else { panic!("the tests ask only for pods") };
        let lag = call.caller.as_of.map(|revision| format!(" as of {revision}"));
        self.note(format!(
            "{} by {}{}",
            call.verb().name(),
            call.caller.name,
            lag.unwrap_or_default()
        ));
        let events =
            (1..=3).map(|revision| WatchEvent::Changed(ChangeKind::Modified, pod(revision)));
        match call.op {
            Op::Watch(_) => Ok(Answer::Watch(stream::iter(events).boxed())).into(),
            _ => Ok(Answer::Object(pod(3))).into(),
        }
    }
}

impl Owner for Stub {
    fn crash(self: Arc<Self>, down: Duration) {
        self.note(format!("crash for {down:?}"));
    }

    fn overlap(self: Arc<Self>, overlap: Duration) {
        self.note(format!("overlap for {overlap:?}"));
    }

    fn pause(&self, time: Duration) {
        self.note(format!("pause for {time:?}"));
    }

    fn recent_writes(&self) -> MutexGuard<'_, RecentWrites> {
        self.recent_writes.lock()
    }
}

fn pod(revision: u64) -> Arc<Object> {
    let metadata = json!({"name": "web", "resourceVersion": revision.to_string()});
    Arc::new(Object::new(ResourceId::PODS, &json!({"metadata": metadata})))
}

fn patch(body: Value) -> Op {
    Op::Write(WriteOp::Patch(Patch::Merge(body)), Default::default())
}

fn link_to(stub: &Arc<Stub>, fault: Fault) -> Arc<Link> {
    let setup = Setup { faults: fault.into(), ..Setup::default() };
    let recorder = Arc::new(Recorder::new(tokio::sync::mpsc::unbounded_channel().1, &setup));
    let kinds = || podsim_api::Kinds::new(Default::default(), []);
    let injector = Injector::new(&setup, stub.clock.clone(), Arc::clone(&recorder), kinds);
    let owner: Weak<Stub> = Arc::downgrade(stub);
    Arc::new(Link {
        id: InstanceId { controller: "mine".into(), number: 1 },
        owner,
        shared: Arc::default(),
        clock: stub.clock.clone(),
        skew: Default::default(),
        runtime: tokio::runtime::Handle::current(),
        outages: Arc::default(),
        injector: Arc::new(injector),
        limits: Arc::new(RunLimits::new(&setup.budget)),
        recorder,
        activity: Mutex::default(),
        changed: Default::default(),
    })
}

/// What the server, the instance and the client see of one call under `fault`.
async fn story(fault: Fault, op: Op) -> String {
    let clock = Clock::starting_at(EPOCH);
    let stub = Arc::new(Stub { clock, notes: Mutex::default(), recent_writes: Mutex::default() });
    for revision in 1..=3 {
        stub.recent_writes().record(&Change::existing(pod(revision), EPOCH, "test".into()));
    }
    let server = Arc::clone(&stub);
    let server = tower::service_fn(move |call| std::future::ready(Ok(server.serve(call))));
    let service = layer(&link_to(&stub, fault), faulty::serve).layer(server);
    let resource = Arc::new(Resource::new(ResourceId::PODS, "v1", "Pod"));
    let target =
        Target { resource, namespace: "shop".into(), name: "web".into(), subresource: None };

    match timeout(60 * SECOND, service.answer(Call::new(Caller::named("mine"), target, op))).await {
        Err(_) => stub.note("no answer".into()),
        Ok(Err(error)) => stub.note(error.to_string()),
        Ok(Ok(Reply { result: Ok(Answer::Watch(mut events)), .. })) => {
            while let Some(event) = events.next().await {
                stub.note(match event {
                    WatchEvent::Changed(_, pod) => format!("event {}", pod.meta.resource_version),
                    WatchEvent::Error(status) | WatchEvent::Bookmark(status) => {
                        status["code"].to_string()
                    }
                });
            }
        }
        Ok(Ok(reply)) => stub.note(reply.code().to_string()),
    }
    stub.notes.lock().join(", ")
}

#[tokio::test(start_paused = true)]
async fn each_fault_of_a_request_decides_what_arrives_and_what_is_answered() {
    for (fault, expected) in [
        (Fault::error(500).verb(crate::faults::Verb::Get), "0s patch by mine, 0s 200"),
        (Fault::error(503), "0s 503"),
        (Fault::latency(5 * SECOND), "5s patch by mine, 5s 200"),
        (Fault::lost_answer(), "0s patch by mine, 0s connection reset by peer"),
        (Fault::timed_out_answer(), "0s patch by mine, 0s 504"),
        (Fault::failed_answer(), "0s patch by mine, 0s 500"),
        (Fault::slow_answer(5 * SECOND), "0s patch by mine, 5s 200"),
        (
            Fault::late_write_after_a_crash(SECOND),
            "0s crash for 0ns, 1s patch by mine, 60s no answer",
        ),
        (Fault::server_restart(SECOND), "0s connection reset by peer"),
        (Fault::pause(5 * SECOND), "0s pause for 5s, 5s patch by mine, 5s 200"),
        (
            Fault::pause_and_replace(5 * SECOND),
            "0s pause for 5s, 0s overlap for 35s, 5s patch by mine, 5s 200",
        ),
        (Fault::crash(CrashPoint::Before, SECOND), "0s crash for 1s, 60s no answer"),
        (
            Fault::crash(CrashPoint::After, SECOND),
            "0s patch by mine, 0s crash for 1s, 60s no answer",
        ),
        (Fault::second_instance(SECOND), "0s overlap for 1s, 0s patch by mine, 0s 200"),
    ] {
        assert_eq!(story(fault.clone(), patch(json!({}))).await, expected, "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_conflict_is_another_writers_change_and_needs_a_parsed_precondition() {
    let conflict = || Fault::error(409).precondition();
    let conditional = patch(json!({"metadata": {"resourceVersion": "3"}}));
    assert_eq!(
        story(conflict(), conditional).await,
        "0s patch by fault, 0s patch by fault, 0s patch by mine, 0s 200"
    );
    let lookalike = patch(json!({"data": {"resourceVersion": "3"}}));
    assert_eq!(story(conflict(), lookalike).await, "0s patch by mine, 0s 200");
}

#[tokio::test(start_paused = true)]
async fn only_a_read_that_accepts_any_version_is_stale() {
    for (resource_version, lag) in [(Some(0), " as of 1"), (None, "")] {
        let story = story(Fault::stale_read_missing(2), Op::Get { resource_version }).await;
        assert_eq!(story, format!("0s get by mine{lag}, 0s 200"));
    }
}

#[tokio::test(start_paused = true)]
async fn events_wait_or_are_cut_off_and_keep_their_order() {
    for (fault, expected) in [
        (Fault::lag(5 * SECOND), "0s event 1, 5s event 2, 5s event 3"),
        (Fault::close_watch(), "0s event 1, 0s event 2"),
        (Fault::expire_watch(5 * SECOND), "0s event 1, 5s 410"),
    ] {
        let story = story(fault.clone().nth(2), Op::Watch(Default::default())).await;
        assert_eq!(story, format!("0s watch by mine, {expected}"), "{fault}");
    }
}
