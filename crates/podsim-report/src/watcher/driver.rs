//! The one task that owns all of the watcher's memory. A run has one job and one send at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::runtime::watcher::Event::{Apply, Delete, Init, InitApply, InitDone};

use super::{
    Monitor, Now, Watcher,
    plan::{Alarm, Exit},
    release::sweep,
    requests::{Error, News, Requests},
    run::{Run, Scene, Work},
    shelf::Shelf,
    surroundings::Surroundings,
    watches::{self, Change, Sighting},
};
use crate::{Undelivered, facts::text, secrets::Secrets};

const JOBS_AT_ONCE: usize = 20;
/// The clock may be set, or the machine suspended.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

type Uid = String;

struct Driver {
    requests: Arc<Requests>,
    clock: Box<Now>,
    monitor: Monitor,
    surroundings: Surroundings,
    runs: BTreeMap<Uid, Run>,
    /// The runs to look at, each from that time on.
    agenda: BTreeSet<(Timestamp, Uid)>,
    shelf: Shelf,
    /// The pods of a list that is still arriving.
    listing: BTreeSet<Uid>,
    has_listed: bool,
    is_stopping: bool,
    jobs: FuturesUnordered<BoxFuture<'static, (Uid, Result<News, Error>)>>,
    sends: FuturesUnordered<BoxFuture<'static, Sent>>,
    sweeps: FuturesUnordered<BoxFuture<'static, ()>>,
}

struct Sent {
    uid: Uid,
    event: String,
    result: Result<(), Undelivered>,
}

pub(super) async fn run(watcher: Watcher, stop: impl Future<Output = ()>, grace: Duration) {
    let Watcher { client, config, clock, monitor, delivery } = watcher;
    let reporter = monitor.reporter.clone();
    let mut driver = Driver {
        requests: Arc::new(Requests::new(client, config)),
        surroundings: Surroundings::new(clock()),
        clock,
        monitor,
        runs: BTreeMap::new(),
        agenda: BTreeSet::new(),
        shelf: Shelf::default(),
        listing: BTreeSet::new(),
        has_listed: false,
        is_stopping: false,
        jobs: FuturesUnordered::new(),
        sends: FuturesUnordered::new(),
        sweeps: FuturesUnordered::new(),
    };
    let mut changes = watches::changes(&driver.requests);
    let mut delivery = pin!(delivery.fuse());
    tokio::select! {
        biased;
        () = stop => {}
        () = &mut delivery => {}
        () = driver.drive(&mut changes) => {}
    }
    driver.is_stopping = true;
    let drain =
        futures::future::join3(reporter.shutdown(grace), delivery, driver.drive(&mut changes));
    // What is cut short here is in the journals.
    let _ = tokio::time::timeout(grace, drain).await;
}

impl Driver {
    /// Returns once it is stopping, and nothing is under way.
    async fn drive(&mut self, changes: &mut (impl futures::Stream<Item = Vec<Change>> + Unpin)) {
        loop {
            let next = self.start_work();
            self.monitor.runs.store(self.runs.len(), Ordering::Relaxed);
            if self.is_stopping && self.jobs.is_empty() && self.sends.is_empty() {
                return;
            }
            let left =
                next.map(|next| next.duration_since(self.now()).try_into().unwrap_or_default());
            tokio::select! {
                biased;
                Some((uid, news)) = self.jobs.next() => self.finish_job(&uid, news),
                Some(sent) = self.sends.next() => self.finish_send(sent),
                Some(changes) = changes.next() => changes.into_iter().for_each(|it| self.observe(it)),
                Some(()) = self.sweeps.next() => {}
                () = sleep(left) => {}
            }
        }
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    fn observe(&mut self, change: Change) {
        match change {
            Change::Pod(sighting) => self.observe_pod(sighting),
            Change::Outbox(sighting) => {
                if let Ok(Apply(record) | InitApply(record)) = &*sighting
                    && let Some(uid) = self.requests.subject_of(record)
                {
                    self.runs.entry(uid.to_owned()).or_default().hear_of_record();
                    self.wake(uid);
                }
            }
            Change::PodEvent(sighting) => {
                self.surroundings.pod_events.apply(*sighting).iter().for_each(|uid| self.wake(uid));
            }
            Change::Node(sighting) => drop(self.surroundings.nodes.apply(*sighting)),
            Change::NodeEvent(sighting) => drop(self.surroundings.node_events.apply(*sighting)),
        }
    }

    fn observe_pod(&mut self, sighting: Sighting<Pod>) {
        match *sighting {
            Ok(Apply(pod)) => drop(self.see(pod)),
            Ok(Delete(pod)) => {
                let uid = self.see(pod);
                self.lose(&uid, Exit::Seen);
            }
            Ok(Init) => self.listing.clear(),
            Ok(InitApply(pod)) => {
                let uid = self.see(pod);
                self.listing.insert(uid);
            }
            Ok(InitDone) => {
                let listed = std::mem::take(&mut self.listing);
                let missing: Vec<_> =
                    self.runs.keys().filter(|uid| !listed.contains(*uid)).cloned().collect();
                missing.iter().for_each(|uid| self.lose(uid, Exit::Missed));
                // A pod that loses its label from now on is seen to leave the watch.
                if !std::mem::replace(&mut self.has_listed, true) {
                    let requests = Arc::clone(&self.requests);
                    let swept = async move { sweep(&requests.client, &requests.config).await };
                    self.sweeps.push(swept.boxed());
                }
            }
            Err(_) => {}
        }
    }

    fn see(&mut self, pod: Pod) -> Uid {
        let uid = text(&pod.metadata.uid).to_owned();
        self.runs.entry(uid.clone()).or_default().see(pod);
        self.wake(&uid);
        uid
    }

    fn lose(&mut self, uid: &str, exit: Exit) {
        self.update(uid, |run, _| run.lose(exit));
    }

    fn finish_job(&mut self, uid: &str, news: Result<News, Error>) {
        if let Err(error) = &news {
            // A refusal may quote the pod.
            let error = Secrets::default().conceal(&error.to_string());
            tracing::warn!(%error, pod.uid = uid, "a step failed, and is tried again");
        }
        self.update(uid, |run, now| run.take_news(news, now));
    }

    fn finish_send(&mut self, Sent { uid, event, result }: Sent) {
        self.update(&uid, |run, now| run.take_answer(event, result, now));
    }

    fn update(&mut self, uid: &str, change: impl FnOnce(&mut Run, Timestamp)) {
        let now = self.now();
        if let Some(run) = self.runs.get_mut(uid) {
            change(run, now);
            self.schedule(uid, now);
        }
    }

    fn wake(&mut self, uid: &str) {
        self.schedule(uid, self.now());
    }

    fn schedule(&mut self, uid: &str, at: Timestamp) {
        let Some(run) = self.runs.get_mut(uid) else { return };
        if run.due.is_none_or(|due| at < due) {
            if let Some(due) = run.due.replace(at) {
                self.agenda.remove(&(due, uid.to_owned()));
            }
            self.agenda.insert((at, uid.to_owned()));
        }
    }

    /// Looks at the runs that are due, longest waiting first, and returns when the next one is.
    fn start_work(&mut self) -> Option<Timestamp> {
        let now = self.now();
        let mut alarm = Alarm::new(now);
        let needs_nodes = self.requests.config.debug.enabled;
        if !(self.has_listed && self.surroundings.is_ready(needs_nodes, &mut alarm)) {
            return alarm.next;
        }
        while self.jobs.len() < JOBS_AT_ONCE {
            let most = self.requests.config.clean_up.max_pods;
            if let Some(uid) = most.and_then(|most| self.shelf.take_surplus(most)) {
                self.update(&uid, |run, _| run.make_room());
                continue;
            }
            let (due, _) = self.agenda.first()?;
            if *due > now {
                return Some(*due);
            }
            let (_, uid) = self.agenda.pop_first()?;
            self.look_at(&uid, now);
        }
        None
    }

    fn look_at(&mut self, uid: &str, now: Timestamp) {
        let Some(run) = self.runs.get_mut(uid) else { return };
        let (surroundings, config) = (&self.surroundings, &self.requests.config);
        let scene = Scene { surroundings, config, now, may_send: !self.is_stopping };
        let mut alarm = Alarm::new(now);
        run.due = None;
        let Work { job, send, shelved } = run.work(uid, &scene, &mut alarm);
        if run.is_finished() {
            self.runs.remove(uid);
        }
        match shelved {
            Some((queue, since)) => self.shelf.put(uid, &queue, since),
            None => self.shelf.remove(uid),
        }
        if let Some(job) = job {
            let (requests, uid) = (Arc::clone(&self.requests), uid.to_owned());
            self.jobs.push(async move { (uid, requests.perform(job).await) }.boxed());
        }
        if let Some(event) = send {
            let (reporter, uid, id) = (self.monitor.reporter.clone(), uid.into(), event.id.clone());
            let sent = async move {
                let answer = reporter.submit(event).await;
                Sent { uid, event: id, result: answer.await }
            };
            self.sends.push(sent.boxed());
        }
        alarm.next.into_iter().for_each(|next| self.schedule(uid, next));
    }
}

async fn sleep(time: Option<Duration>) {
    match time {
        Some(time) => tokio::time::sleep(time.min(LONGEST_SLEEP)).await,
        None => std::future::pending().await,
    }
}
