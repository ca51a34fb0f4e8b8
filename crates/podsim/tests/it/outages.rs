//! Faults of time: writes that land late, a server that restarts, pauses and skewed clocks.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{ObjectMeta, WatchEvent},
};
use podsim::{Fault, Faults, Sim, Verb};
use tokio::time::{Instant, sleep, timeout};

const SECOND: Duration = Duration::from_secs(1);

/// What controllers have seen, each with the second at which they did.
#[derive(Clone)]
struct Notes(Instant, Arc<Mutex<Vec<String>>>);

impl Notes {
    fn add(&self, note: impl std::fmt::Display) {
        self.1.lock().unwrap().push(format!("{} {note}", self.0.elapsed().as_secs()));
    }
}

/// Runs `count` controllers for a minute, and gives their notes.
fn notes<F: Future<Output = ()> + Send + 'static>(
    faults: impl Into<Faults>,
    count: u32,
    controller: impl Fn(Api<Secret>, Notes) -> F + Copy + Send + Sync + 'static,
) -> Vec<String> {
    let all = Arc::new(Mutex::new(Vec::new()));
    let shared = Arc::clone(&all);
    Sim::new().faults(faults).never_settles().run(move |cluster| {
        let notes = Notes(Instant::now(), Arc::clone(&shared));
        async move {
            for number in 1..=count {
                let notes = notes.clone();
                let run = move |client: Client| {
                    controller(Api::default_namespaced(client), notes.clone())
                };
                cluster.controller(&format!("c{number}"), run);
            }
            cluster.wait(60 * SECOND).await;
            Ok(())
        }
    });
    all.lock().unwrap().clone()
}

async fn create(secrets: &Api<Secret>) -> kube::Result<Secret> {
    let metadata = ObjectMeta { name: Some("a".into()), ..ObjectMeta::default() };
    secrets.create(&Default::default(), &Secret { metadata, ..Secret::default() }).await
}

#[test]
fn a_write_may_land_after_its_client_has_given_up() {
    let give_up = async |secrets: Api<Secret>, notes: Notes| {
        let _ = timeout(SECOND, create(&secrets)).await;
        for _ in 0..2 {
            notes.add(secrets.get("a").await.is_ok());
            sleep(10 * SECOND).await;
        }
    };
    for (fault, expected) in [
        (Fault::latency(5 * SECOND), ["1 false", "11 true"]),
        (Fault::cancellable_latency(5 * SECOND), ["1 false", "11 false"]),
        (Fault::late_write(5 * SECOND), ["0 false", "10 true"]),
    ] {
        assert_eq!(notes(fault.verb(Verb::Create), 1, give_up), expected);
    }
}

#[test]
fn a_lost_answer_strikes_a_read_only_if_it_names_one() {
    let read_and_write = async |secrets: Api<Secret>, notes: Notes| {
        notes.add(matches!(secrets.list(&Default::default()).await, Err(kube::Error::Service(_))));
        notes.add(create(&secrets).await.is_err());
    };
    assert_eq!(notes(Fault::lost_answer().nth(1), 1, read_and_write), ["0 false", "0 true"]);
    assert_eq!(
        notes(Fault::lost_answer().verb(Verb::List), 1, read_and_write),
        ["0 true", "0 false"]
    );
}

#[test]
fn a_refusal_can_tell_of_a_full_quota() {
    let complain = async |secrets: Api<Secret>, notes: Notes| {
        let Err(kube::Error::Api(status)) = create(&secrets).await else { return };
        notes.add(format!("{}: {}", status.reason, status.message));
    };
    assert_eq!(
        notes(Fault::error(403).message("exceeded quota: all"), 1, complain),
        [r#"0 Forbidden: secrets "a" is forbidden: exceeded quota: all"#]
    );
}

#[test]
fn a_restart_of_the_server_ends_the_watches_of_all_and_refuses_them_for_a_while() {
    let watch = async |secrets: Api<Secret>, notes: Notes| {
        let version =
            secrets.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
        let events = secrets.watch(&Default::default(), &version).await.unwrap();
        let later = async {
            sleep(10 * SECOND).await;
            let _ = secrets.get("a").await;
        };
        let ended = async {
            events.count().await;
            notes.add("ended");
        };
        tokio::join!(later, ended);
        loop {
            sleep(4 * SECOND).await;
            let Ok(events) = secrets.watch(&Default::default(), &version).await else {
                notes.add("refused");
                continue;
            };
            let Some(Ok(WatchEvent::Error(status))) = events.boxed().next().await else { return };
            return notes.add(status.code);
        }
    };
    let fault = Fault::server_restart(5 * SECOND).controller("c1").verb(Verb::Get);
    let both = ["10 ended", "14 refused", "18 410"].map(|note| [note; 2]);
    assert_eq!(notes(fault, 2, watch), both.as_flattened());
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_pause_stops_every_task_and_keeps_their_memory() {
    let tick = async |secrets: Api<Secret>, notes: Notes| {
        let ticker = tokio::spawn(async move {
            for count in 0..3 {
                sleep(4 * SECOND).await;
                notes.add(count);
            }
        });
        sleep(5 * SECOND).await;
        create(&secrets).await.unwrap();
        ticker.await.unwrap();
    };
    assert_eq!(notes(Fault::pause(20 * SECOND), 1, tick), ["4 0", "25 1", "29 2"]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_skewed_controller_has_another_calendar_than_the_server() {
    #[expect(clippy::disallowed_methods, reason = "it stands for code under test")]
    let compare = async |secrets: Api<Secret>, notes: Notes| {
        let created = create(&secrets).await.unwrap().metadata.creation_timestamp.unwrap().0;
        notes.add(k8s_openapi::jiff::Timestamp::now().as_second() - created.as_second());
    };
    assert_eq!(notes(Fault::clock_ahead(90 * SECOND), 1, compare), ["0 90"]);
    assert_eq!(notes(Fault::clock_behind(90 * SECOND), 1, compare), ["0 -90"]);
}
