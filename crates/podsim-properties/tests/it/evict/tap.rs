//! Sits on the descheduler's connection. It takes notes, and plays the webhooks, the controller
//! that moves pods in the background, and the sink of Events.

use podsim_scenario::Simulated;
use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{Request, Response};
use kube::{Client, client::Body, core::ListMeta};
use podsim_apiserver::{DeleteOptions, Object, Patch, ResourceId};
use podsim_evict::Descheduler;
use podsim_kube::Clock;
use serde::Deserialize;
use serde_json::{Value, json};

use super::case::{Case, Mark, Mishap, Move, Sink};
use super::manifests::{HOME, IN_PROGRESS};
use super::record::{Ask, Log, Round};
use super::view::app_of;

type Answer = kube::Result<Response<Body>>;

/// That of one life of the descheduler.
pub struct Tap {
    pub world: Simulated,
    /// Where the operator that moves pods runs, which outlives the descheduler's crashes.
    pub cluster_runtime: tokio::runtime::Handle,
    pub case: Arc<Case>,
    pub log: Arc<Mutex<Log>>,
    pub instance: usize,
    pub server: Client,
    /// Its own, which a fault may have skewed.
    pub clock: Clock,
    /// The place in the log of the round that is running.
    pub round: AtomicUsize,
}

/// Of an object, a list or a refusal.
#[derive(Deserialize)]
struct Versions {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<Versions>>,
}

pub fn status(code: u16, message: &str) -> Answer {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
    Ok(Response::builder().status(code).body(status.to_string().into_bytes().into()).unwrap())
}

impl Tap {
    pub async fn cycle(&self, descheduler: &mut Descheduler, is_dry: bool) {
        let (instance, began) = (self.instance, self.world.clock().now());
        let dated = self.clock.now();
        self.round.store(self.log().rounds.len(), Relaxed);
        self.log().rounds.push(Round { instance, is_dry, began, dated, ..Round::default() });
        let report = descheduler.cycle(dated).await.ok();
        self.note(|round| (round.report, round.ended) = (report, Some(self.world.clock().now())));
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    fn note<T>(&self, write: impl FnOnce(&mut Round) -> T) -> T {
        write(&mut self.log().rounds[self.round.load(Relaxed)])
    }

    pub async fn serve(self: Arc<Self>, request: Request<Body>) -> Answer {
        let (path, is_read) = (request.uri().path().to_owned(), request.method() == "GET");
        let last = path.rsplit('/').next().unwrap();
        if last == "eviction" {
            return self.evict(request).await;
        }
        if last == "events" {
            self.note(|round| round.has_sent_events = true);
            match self.case.sink {
                Sink::Works => {}
                Sink::Fails => return status(500, "the sink is down"),
                Sink::Hangs => std::future::pending().await,
            }
        }
        let resource = match last {
            "nodes" => ResourceId::NODES,
            "poddisruptionbudgets" => ResourceId::POD_DISRUPTION_BUDGETS,
            "pods" => ResourceId::PODS,
            _ if is_read && last == HOME.1 => ResourceId::CONFIG_MAPS,
            _ => return self.server.send(request).await,
        };
        let (answer, mut read) = self.read(&resource, request).await?;
        self.note(|round| match last {
            "nodes" => round.nodes = read,
            "poddisruptionbudgets" => round.budgets = read,
            "pods" => (round.pods, round.viewed) = (read, self.world.clock().now()),
            _ => round.journal = read.pop(),
        });
        Ok(answer)
    }

    /// Also returns the objects in the answer, which may have changed while it travelled.
    async fn read(
        &self,
        resource: &ResourceId,
        request: Request<Body>,
    ) -> kube::Result<(Response<Body>, Vec<Arc<Object>>)> {
        let server = self.world.server();
        let (mut known, mut changes) = (server.list(resource, None), server.subscribe());
        let (parts, body) = self.server.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        known.extend(
            std::iter::from_fn(|| changes.try_recv().ok()).map(|it| Arc::clone(&it.object)),
        );
        let Versions { metadata, items } = serde_json::from_slice(&body).unwrap();
        let versions = match items {
            Some(items) => items.into_iter().map(|item| item.metadata).collect(),
            None => vec![metadata],
        };
        let read = versions.into_iter().filter_map(|it| it.resource_version).map(|version| {
            let version: u64 = version.parse().unwrap();
            Arc::clone(known.iter().find(|it| it.meta.resource_version == version).unwrap())
        });
        Ok((Response::from_parts(parts, body.into()), read.collect()))
    }

    async fn evict(self: Arc<Self>, request: Request<Body>) -> Answer {
        let (parts, body) = request.into_parts();
        let mut eviction: Value = serde_json::from_slice(&body.collect_bytes().await?).unwrap();
        let name = eviction["metadata"]["name"].as_str().unwrap().to_owned();
        let app = &self.case.apps[app_of(&name)];
        let mishap = self.mishap(app.namespace, &name).await;
        self.note_request(&name, eviction["metadata"]["annotations"]["reason"].as_str().unwrap());
        let is_dry = !eviction["deleteOptions"]["dryRun"].is_null();
        let is_hooked = matches!(app.mark, Mark::Vetoed | Mark::Mover(_));
        if is_hooked {
            // It still travels, so that faults can strike it.
            eviction["deleteOptions"]["dryRun"] = json!(["All"]);
        }
        let request = Request::from_parts(parts, eviction.to_string().into_bytes().into());
        let mut answer = self.server.send(request).await;
        if mishap == Some(Mishap::LostAnswer) && answer.as_ref().is_ok_and(|it| it.status() == 201)
        {
            answer = Err(kube::Error::Service("the connection broke".into()));
        }
        let code = |answer: &Answer| answer.as_ref().ok().map(|it| it.status().as_u16());
        let mut is_handed_over = false;
        if let (Mark::Mover(course), None | Some(201 | 504)) = (app.mark, code(&answer)) {
            let pod = self.world.server().get(&ResourceId::PODS, app.namespace, &name);
            let uid = &eviction["deleteOptions"]["preconditions"]["uid"];
            let is_finished = |pod: &Object| podsim_kube::pod::is_terminal(&pod.decode().unwrap());
            if let Some(pod) = pod.filter(|it| !is_dry && *uid == it.meta.uid && !is_finished(it)) {
                is_handed_over = !pod.meta.is_terminating();
                self.cluster_runtime.spawn(Arc::clone(&self).take_over(pod, course));
            }
        }
        if is_hooked && code(&answer) == Some(201) {
            answer = match app.mark {
                Mark::Vetoed => status(403, "a webhook denied the request"),
                _ => status(429, "a webhook denied the request: Eviction triggered evacuation"),
            };
        }
        self.note(|round| {
            let ask = round.asks.last_mut().unwrap();
            (ask.to, ask.code) = (Some(self.world.server().revision()), code(&answer));
            ask.is_handed_over = is_handed_over;
        });
        answer
    }

    fn note_request(&self, pod: &str, reason: &str) {
        let (profile, rest) =
            reason.strip_prefix("triggered by ").unwrap().split_once('/').unwrap();
        let profile = &self.case.rules.profiles[profile.parse::<usize>().unwrap()];
        let rule = *profile.rules.iter().find(|rule| rest.starts_with(rule.name())).unwrap();
        self.note(|round| {
            round.asks.push(Ask {
                pod: pod.to_owned(),
                rule,
                guards: profile.guards,
                at: self.world.clock().now(),
                from: self.world.server().revision(),
                to: None,
                code: None,
                is_handed_over: false,
                follows_an_event: round.has_sent_events,
                removed: None,
            });
        });
    }

    /// The one that befalls this request. If it is a deletion, that is done.
    async fn mishap(&self, namespace: &str, name: &str) -> Option<Mishap> {
        let real = |round: &Round| if round.is_dry { 0 } else { round.asks.len() };
        let asked: usize = self.log().rounds.iter().map(real).sum();
        let (_, mishap) =
            self.case.mishap.filter(|(nth, _)| *nth == asked && !self.note(|it| it.is_dry))?;
        self.note(|round| round.had_mishap = true);
        if mishap != Mishap::LostAnswer {
            let grace_period_seconds = (mishap == Mishap::ForcedDeletion).then_some(0);
            let options = DeleteOptions { grace_period_seconds, ..DeleteOptions::default() };
            _ = self
                .world
                .server()
                .writer("test")
                .delete(&ResourceId::PODS, namespace, name, &options)
                .poll_once();
            // Time for a StatefulSet to make the successor.
            self.world.clock().sleep(Duration::from_millis(200)).await;
        }
        Some(mishap)
    }

    /// Its writes fail if the pod has gone meanwhile.
    async fn take_over(self: Arc<Self>, pod: Arc<Object>, course: Move) {
        let (meta, clock, writer) =
            (&pod.meta, self.world.clock(), self.world.server().writer("mover"));
        if course == Move::NeverStarts || !self.log().moving.insert(meta.uid.clone()) {
            return;
        }
        let annotate = |value: Option<&str>| {
            let patch = json!({"metadata": {"uid": meta.uid, "annotations": {IN_PROGRESS: value}}});
            _ = writer
                .patch(&ResourceId::PODS, &meta.namespace, &meta.name, None, Patch::Merge(patch))
                .poll_once();
        };
        clock.sleep(Duration::from_secs(80)).await;
        annotate(Some(""));
        if let Move::TakesMinutes(minutes) = course {
            clock.sleep(Duration::from_mins(minutes)).await;
            let options = DeleteOptions { uid: Some(meta.uid.clone()), ..DeleteOptions::default() };
            _ = writer.delete(&ResourceId::PODS, &meta.namespace, &meta.name, &options).poll_once();
        } else {
            clock.sleep(Duration::from_secs(70)).await;
            annotate(None);
        }
        let mut log = self.log();
        log.moving.remove(&meta.uid);
        log.moved.push((meta.uid.clone(), clock.now()));
    }
}
