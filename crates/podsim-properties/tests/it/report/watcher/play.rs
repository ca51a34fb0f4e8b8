//! Plays one case in the simulator.

use podsim_scenario::Simulated;
use std::{
    sync::{Arc, LazyLock, Mutex, mpsc},
    time::Duration,
};

use futures::FutureExt;
use podsim_apiserver::{DeleteOptions, ResourceId};
use podsim_kube::{jiff::Timestamp, time::until, yaml};
use podsim_report::{Backlog, Monitor, Watcher};
use podsim_sim::{Connection, Controller, Failure, FailureKind, Report, Setup};
use serde_json::{Value, json};

use super::{
    case::{Case, FOREIGN, Step},
    flaws::{self, FireAndForget, Flaw},
    sink::{Deliveries, Delivery, Sink},
};

const REPORTER: &str = "report";
const PODS: &ResourceId = &ResourceId::PODS;
/// Longer than the sink's moods, the watcher's timers and its back-offs together.
const PEACE: Duration = Duration::from_mins(4);

static RBAC: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let objects = yaml::objects(podsim_report::RBAC.as_bytes()).unwrap();
    objects.into_iter().map(|(_, object)| object).collect()
});

#[derive(Clone, Copy, Default)]
pub struct Variant {
    pub flaw: Option<Flaw>,
    pub has_no_payload: bool,
    /// Nodes and their Events cannot be read.
    pub is_blind: bool,
}

pub struct Played {
    pub report: Report<()>,
    /// None if the run failed.
    pub rest: Option<Rest>,
    pub deliveries: Vec<Delivery>,
    pub skew: Skew,
}

/// The most by which any instance's calendar was off.
#[derive(Clone, Copy, Default)]
pub struct Skew {
    pub ahead: Duration,
    pub behind: Duration,
}

/// When faults had long stopped, with the pods as the steps had left them.
#[derive(Clone, Copy)]
pub struct Rest {
    pub at: Duration,
    pub revision: u64,
}

#[derive(Clone)]
pub struct Stage {
    pub case: Arc<Case>,
    pub world: Simulated,
    pub deliveries: Deliveries,
    /// How many runs each job has had; none once no more are wanted.
    attempts: Arc<Mutex<Option<Vec<usize>>>>,
    /// That of the newest instance.
    monitor: Arc<Mutex<Option<Monitor>>>,
    skew: Arc<Mutex<Skew>>,
}

pub fn play(case: &Case, variant: Variant) -> Played {
    let mut setup =
        Setup { seed: case.seed, faults: case.faults(), keep_history: true, ..Setup::default() };
    let cluster = podsim_scenario::parse_cluster(&case.cluster().to_string()).unwrap();
    cluster.scenario.describe_cluster(&mut setup);
    let (case, noted) = (Arc::new(case.clone()), Deliveries::default());
    let deliveries = Arc::clone(&noted);
    let (reached, rest) = mpsc::channel();
    let seen_skew = Arc::<Mutex<Skew>>::default();
    let skew = Arc::clone(&seen_skew);
    let report = Simulated::run(setup, async move |world| {
        let attempts = Arc::new(Mutex::new(Some(vec![0; case.jobs.len()])));
        let stage = Stage { case, world, deliveries, attempts, monitor: Arc::default(), skew };
        stage.start(variant);
        stage.act().await.map(|rest| reached.send(rest).unwrap())
    });
    let deliveries = std::mem::take(&mut *noted.lock().unwrap());
    // An aimed fault may find nothing to strike.
    let is_sound =
        report.outcome.as_ref().err().is_none_or(|it| it.kind == FailureKind::UnstruckFault);
    let skew = *seen_skew.lock().unwrap();
    Played { rest: rest.try_recv().ok().filter(|_| is_sound), report, deliveries, skew }
}

impl Stage {
    fn start(&self, variant: Variant) {
        let server = self.world.server();
        for object in RBAC.iter() {
            let resource = server
                .kinds()
                .resolve(&object["kind"].as_str().unwrap().to_lowercase())
                .cloned()
                .unwrap();
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
            server
                .writer("test")
                .create(&resource.id, namespace, object.clone())
                .poll_once()
                .unwrap();
        }
        self.world.backend().hurry();
        let (stage, settings) = (self.clone(), self.case.settings(!variant.has_no_payload));
        let controller = Controller::new(REPORTER, move |connection: Connection| {
            let clock = connection.clock().unwrap();
            stage.note_skew(clock.now());
            let sink = Sink { stage: stage.clone(), connection: connection.clone() };
            let client = match (variant.flaw, connection.into_client()) {
                (Some(Flaw::MarksByName), client) => flaws::marking_by_name(client),
                (_, client) if variant.is_blind => flaws::blind_to_nodes(client),
                (_, client) => client,
            };
            let watcher = match variant.flaw {
                Some(Flaw::MarksFirst) => {
                    Watcher::new(client, FireAndForget(sink), settings.clone())
                }
                _ => Watcher::new(client, sink, settings.clone()),
            };
            *stage.monitor.lock().unwrap() = Some(watcher.monitor());
            async move {
                watcher.clock(move || clock.now()).run().await;
                Ok(())
            }
        });
        self.world.start_controller(controller.service_account("report-system", "report")).unwrap();
    }

    fn note_skew(&self, shown: Timestamp) {
        let (now, mut skew) = (self.world.clock().now(), self.skew.lock().unwrap());
        skew.ahead = skew.ahead.max(until(shown, now));
        skew.behind = skew.behind.max(until(now, shown));
    }

    async fn act(&self) -> Result<Rest, Failure> {
        let (world, clock) = (&self.world, self.world.clock());
        clock.sleep(Duration::from_millis(11)).await;
        (0..self.case.jobs.len()).for_each(|job| self.submit(job));
        for (pause, step) in &self.case.steps {
            clock.sleep(*pause).await;
            world.catch_up();
            self.take(*step);
        }
        clock.sleep(Duration::from_secs(30)).await;
        let calm = world.calm();
        clock.sleep(calm.since().saturating_sub(clock.elapsed()) + PEACE).await;
        let rest = Rest { at: clock.elapsed(), revision: world.server().revision() };

        if self.case.is_calm() {
            let heard = self.deliveries.lock().unwrap().len();
            self.take(Step::RestartReporter);
            clock.sleep(Duration::from_secs(20)).await;
            let is_quiet = heard == self.deliveries.lock().unwrap().len();
            self.demand(is_quiet, "a restart at rest sends something")?;
        }
        self.clear_away().await?;
        Ok(rest)
    }

    /// Once all pods are gone, nothing of them is left.
    async fn clear_away(&self) -> Result<(), Failure> {
        *self.attempts.lock().unwrap() = None;
        self.take(Step::StartNode);
        self.world.clock().sleep(Duration::from_millis(5_137)).await;
        for job in 0..self.case.jobs.len() {
            self.take(Step::Unhold(job));
            self.take(Step::Delete(job));
        }
        let behind = self.skew.lock().unwrap().behind;
        self.world.clock().sleep(Duration::from_secs(40) + behind).await;
        let server = self.world.server();
        self.demand(server.list(PODS, None).is_empty(), "a pod is never let go")?;
        let outbox = server.list(&ResourceId::CONFIG_MAPS, Some("report-system"));
        let is_empty = outbox.iter().all(|it| !it.meta.name.starts_with("report."));
        self.demand(is_empty, "a record stays in the outbox")?;
        let monitor = self.monitor.lock().unwrap().take().unwrap();
        let held = (monitor.runs(), monitor.backlog());
        self.demand(held == (0, Backlog::default()), &format!("the watcher still holds {held:?}"))
    }

    fn demand(&self, holds: bool, violation: &str) -> Result<(), Failure> {
        let failure = || self.world.failure(FailureKind::Check(violation.into()), violation);
        holds.then_some(()).ok_or_else(failure)
    }

    /// Any step may find that its pod is gone, or its node already as asked.
    fn take(&self, step: Step) {
        let job = |pick: usize| pick % self.case.jobs.len();
        let ask = |pick, request: &str| {
            let key = "report.podsim/request";
            self.edit(job(pick), |pod| pod["metadata"]["annotations"][key] = json!(request));
        };
        match step {
            Step::Delete(pick) => self.delete(job(pick), None),
            Step::Force(pick) => self.delete(job(pick), Some(0)),
            Step::Replace(pick) => self.replace(job(pick)),
            Step::Cancel(pick) => ask(pick, "cancel"),
            Step::Preempt(pick) => ask(pick, "preempt"),
            Step::Unhold(pick) => self.edit(job(pick), |pod| {
                let finalizers =
                    pod["metadata"].get_mut("finalizers").and_then(Value::as_array_mut);
                finalizers.into_iter().for_each(|all| all.retain(|it| it != FOREIGN));
            }),
            Step::Obscure(pick) => self.obscure(job(pick)),
            Step::StopNode => drop(self.world.cluster().stop_node("node-1")),
            Step::StartNode => drop(self.world.cluster().start_node("node-1")),
            Step::RestartReporter => self.world.restart(REPORTER).unwrap(),
        }
    }

    fn obscure(&self, job: usize) {
        let (server, name) = (self.world.server(), format!("job-{job}"));
        let status = server.get(PODS, "default", &name).map(|pod| pod.value()["status"].take());
        if let Some(mut status) = status.filter(|status| status["phase"] == "Running") {
            self.take(Step::StopNode);
            status["phase"] = json!("Unknown");
            server
                .writer("test")
                .update_status(PODS, "default", &name, status)
                .poll_once()
                .unwrap();
        }
    }

    /// Only a job's first run is tried again.
    pub fn retry(&self, job: usize) {
        if self.attempts.lock().unwrap().as_ref().is_some_and(|attempts| attempts[job] == 1) {
            self.replace(job);
        }
    }

    fn replace(&self, job: usize) {
        self.delete(job, Some(0));
        self.edit(job, |pod| pod["metadata"]["finalizers"] = json!([]));
        self.submit(job);
    }

    fn submit(&self, job: usize) {
        let mut attempts = self.attempts.lock().unwrap();
        let attempt = &mut attempts.as_mut().unwrap()[job];
        *attempt += 1;
        let pod = self.case.pod(job, *attempt);
        self.world.server().writer("test").create(PODS, "default", pod).poll_once().unwrap();
    }

    fn delete(&self, job: usize, grace_period_seconds: Option<i64>) {
        let options = DeleteOptions { grace_period_seconds, ..DeleteOptions::default() };
        let writer = self.world.server().writer("test");
        let _ = writer.delete(PODS, "default", &format!("job-{job}"), &options).poll_once();
    }

    fn edit(&self, job: usize, edit: impl FnOnce(&mut Value)) {
        let writer = self.world.server().writer("test");
        let _ = writer.edit(PODS, "default", &format!("job-{job}"), None, edit).now_or_never();
    }
}
