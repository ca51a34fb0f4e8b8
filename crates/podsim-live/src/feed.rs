//! A real cluster's watches, merged into the one sequence of writes that the runner expects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use podsim_apiserver::{
    Answer, Call, Change, ChangeKind, Changes, Object, Reply, ResourceCall, ResourceId,
};
use podsim_kube::Clock;
use podsim_scenario::Kind;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::proxy::{ClusterProxy, RUN_LABEL};
use crate::requirements::Requirements;

/// How long a watch may take to start, or to show a write that the server has accepted.
const PATIENCE: Duration = Duration::from_secs(30);
/// A custom kind is not served until its definition is established.
const RETRY: Duration = Duration::from_millis(500);

/// The cluster has done what is due once it has been quiet for this long, or after the longer time.
const LULL: Duration = Duration::from_millis(400);
const LONGEST_LULL: Duration = Duration::from_secs(2);
/// A step that comes this soon after another's write belongs to the same instant.
const INSTANT: Duration = Duration::from_millis(250);

type Key = (ResourceId, String);

#[derive(Debug, thiserror::Error)]
#[error("the cluster does not list {}", .0.join(", "))]
pub struct NotListed(Vec<String>);

pub struct Feed {
    proxy: Arc<ClusterProxy>,
    requirements: Arc<Requirements>,
    clock: Clock,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    followed: BTreeSet<ResourceId>,
    listed: BTreeSet<ResourceId>,
    latest: BTreeMap<Key, Change>,
    /// Every write so far. The subscribers have got the first `sent` of them.
    writes: Vec<Change>,
    sent: usize,
    /// A step is writing. What arrives waits until it is known which write was the step's.
    is_held: bool,
    last_step: Option<Instant>,
    last_write: Option<Instant>,
    subscribers: Vec<mpsc::UnboundedSender<Change>>,
}

impl Feed {
    pub fn new(proxy: Arc<ClusterProxy>, requirements: Arc<Requirements>, clock: Clock) -> Self {
        Self { proxy, requirements, clock, state: Mutex::default(), changed: Notify::new() }
    }

    /// Follows the kinds that the scenario involves.
    pub async fn open(self: &Arc<Self>) -> Result<(), NotListed> {
        let built_in = self.follow_what_is_served();
        self.until(|state| built_in.is_subset(&state.listed)).await;
        let state = self.state.lock();
        let missing: Vec<_> = built_in.difference(&state.listed).map(ToString::to_string).collect();
        if missing.is_empty() { Ok(()) } else { Err(NotListed(missing)) }
    }

    /// Starts to follow what has come to be served, and returns all that is followed.
    fn follow_what_is_served(self: &Arc<Self>) -> BTreeSet<ResourceId> {
        let mut state = self.state.lock();
        for resource in self.proxy.kinds().iter() {
            if self.requirements.kinds.contains_key(&resource.id)
                && state.followed.insert(resource.id.clone())
            {
                tokio::spawn(Arc::clone(self).follow(Arc::clone(resource)));
            }
        }
        state.followed.clone()
    }

    /// All that exists, as additions, and from then on every write. It starts the history anew.
    pub fn subscribe(&self) -> Changes {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut state = self.state.lock();
        let existing = state.latest.values().filter(|change| change.kind != ChangeKind::Deleted);
        let added =
            |change: &Change| Change { kind: ChangeKind::Added, previous: None, ..change.clone() };
        state.writes = existing.map(added).collect();
        state.writes.iter().for_each(|change| drop(sender.send(change.clone())));
        state.sent = state.writes.len();
        state.subscribers.push(sender);
        receiver
    }

    pub fn writes(&self) -> Vec<Change> {
        self.state.lock().writes.clone()
    }

    /// Serves a step's write. It returns once the write is in the feed, under its caller's name.
    pub async fn serve_write(&self, call: Box<ResourceCall>) -> Reply {
        let (target, writer) = (call.target.clone(), Arc::clone(&call.caller.name));
        self.state.lock().is_held = true;
        let reply = Arc::clone(&self.proxy).serve(Call::Resource(call)).await;
        let resource = &target.resource.stored_as;
        let answer = match &reply.result {
            Ok(Answer::Raw(response)) if response.status().is_success() => {
                Some(serde_json::from_slice::<Value>(response.body()).unwrap_or_default())
            }
            _ => None,
        };
        if let Some(answer) = answer.filter(|_| self.state.lock().followed.contains(resource)) {
            let name = answer["metadata"]["name"].as_str().unwrap_or(&target.name);
            let version =
                answer["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
            let key = (resource.clone(), name.to_owned());
            let shows_it = |change: &Change| match version {
                Some(version) => change.object.meta.resource_version >= version,
                // A deletion or an eviction, whose answer is a mere Status.
                None => change.kind == ChangeKind::Deleted || change.object.meta.is_terminating(),
            };
            self.until(|state| state.latest.get(&key).is_some_and(shows_it)).await;
            let State { writes, sent, .. } = &mut *self.state.lock();
            let mut held = writes.iter_mut().skip(*sent);
            if let Some(change) = held.find(|it| key_of(&it.object) == key && shows_it(it)) {
                change.writer = writer;
            }
        }
        let mut state = self.state.lock();
        (state.is_held, state.last_step) = (false, Some(Instant::now()));
        state.flush();
        reply
    }

    /// Steps take no time in a scenario, so controllers wait for the end of a row of them.
    pub async fn await_end_of_steps(&self) {
        while self.is_amid_steps() {
            tokio::time::sleep(INSTANT / 5).await;
        }
    }

    pub fn is_amid_steps(&self) -> bool {
        let state = self.state.lock();
        state.is_held || state.last_step.is_some_and(|at| at.elapsed() < INSTANT)
    }

    /// Lets the built-in controllers react to what has happened, as simulated ones do before each step.
    pub async fn await_lull(&self) {
        let latest = Instant::now() + LONGEST_LULL;
        let lull = || self.state.lock().last_write.map(|at| latest.min(at + LULL));
        while let Some(time) = lull().filter(|time| *time > Instant::now()) {
            tokio::time::sleep_until(time).await;
        }
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let waiting = async {
            loop {
                let changed = self.changed.notified();
                if holds(&self.state.lock()) {
                    return;
                }
                changed.await;
            }
        };
        // The caller looks at what has arrived by then.
        let _ = tokio::time::timeout(PATIENCE, waiting).await;
    }

    fn follow(self: Arc<Self>, kind: Kind) -> impl Future<Output = ()> + Send {
        let api = kube::Api::<DynamicObject>::all_with(self.proxy.client(), &api_resource(&kind));
        let mut config = watcher::Config::default();
        if !kind.namespaced && kind.id != ResourceId::NODES {
            config = config.labels(&format!("{RUN_LABEL}={}", self.proxy.scope.run));
        }
        async move {
            let mut events = watcher::watcher(api, config).boxed();
            let mut listed = BTreeSet::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => listed.clear(),
                    Ok(Event::InitApply(object)) => {
                        listed.extend(object.metadata.name.clone());
                        self.take_in(&kind, &object, false);
                    }
                    Ok(Event::InitDone) => self.end_list(&kind.id, &listed),
                    Ok(Event::Apply(object)) => self.take_in(&kind, &object, false),
                    Ok(Event::Delete(object)) => self.take_in(&kind, &object, true),
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
                self.changed.notify_waiters();
            }
        }
    }

    fn take_in(self: &Arc<Self>, kind: &Kind, object: &DynamicObject, is_gone: bool) {
        let mut value = json!(object);
        value["kind"] = kind.kind.as_str().into();
        value["apiVersion"] = kind.api_version.as_str().into();
        let object = Object::new(kind.id.clone(), &value);
        if kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS {
            self.proxy.define(&object.meta.name, (!is_gone).then_some(&value));
            self.follow_what_is_served();
        }
        self.state.lock().push(Arc::new(object), is_gone, self.clock.now());
    }

    /// What a new list lacks was deleted while no watch was open.
    fn end_list(&self, resource: &ResourceId, listed: &BTreeSet<String>) {
        let mut state = self.state.lock();
        let is_missing = |change: &&Change| {
            let Change { kind, object, .. } = change;
            *kind != ChangeKind::Deleted
                && object.resource == *resource
                && !listed.contains(&object.meta.name)
        };
        let missing: Vec<_> = state.latest.values().filter(is_missing).cloned().collect();
        for change in missing {
            state.push(change.object, true, self.clock.now());
        }
        state.listed.insert(resource.clone());
    }
}

impl State {
    fn push(&mut self, object: Arc<Object>, is_gone: bool, at: k8s_openapi::jiff::Timestamp) {
        let latest = self.latest.get(&key_of(&object)).filter(|it| it.kind != ChangeKind::Deleted);
        let previous = latest.map(|change| Arc::clone(&change.object));
        let kind = match &previous {
            _ if is_gone => ChangeKind::Deleted,
            Some(previous) if previous.meta == object.meta => return,
            Some(_) => ChangeKind::Modified,
            None => ChangeKind::Added,
        };
        let change = Change { kind, at, object, previous, writer: "cluster".into(), instance: 0 };
        self.latest.insert(key_of(&change.object), change.clone());
        if change.object.resource != ResourceId::EVENTS {
            self.last_write = Some(Instant::now());
        }
        self.writes.push(change);
        self.flush();
    }

    fn flush(&mut self) {
        if !self.is_held {
            for change in &self.writes[self.sent..] {
                self.subscribers.retain(|subscriber| subscriber.send(change.clone()).is_ok());
            }
            self.sent = self.writes.len();
        }
    }
}

/// A run has one namespace, so the name is enough.
fn key_of(object: &Object) -> Key {
    (object.resource.clone(), object.meta.name.clone())
}

pub fn api_resource(kind: &Kind) -> ApiResource {
    let gvk = GroupVersionKind::gvk(kind.id.group(), &kind.version, &kind.kind);
    ApiResource::from_gvk_with_plural(&gvk, kind.id.plural())
}
