//! One pass over one test: read afresh, take the next step, and store what came of it.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp,
};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    LoadTestController, plan,
    requests::{Error, Requests},
};
use crate::{
    Backend, FieldError, LoadTest, Object, Observed, Phase, Progress, Settings, Status,
    backend::{JobState, since},
    model::read_part,
    secrets::Secrets,
};

/// A watch that lists again does not tell of what was deleted meanwhile.
const RESYNC: Duration = Duration::from_secs(30);
/// Not all that a pass creates is watched.
const AFTER_A_STEP: Duration = Duration::from_secs(1);
/// A pass that finds nothing to do is cheap, and no timer can be set for centuries.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

pub(super) struct Pass<'a> {
    controller: &'a LoadTestController,
    settings: &'a Settings,
    requests: Requests<'a>,
    stored: DynamicObject,
    /// What is to be stored.
    status: Status,
    next_pass: Duration,
}

/// Why a step did not come to its verdict.
enum Setback {
    /// It says nothing of the test, so the pass is tried again.
    Failed(Error),
    Judged(Progress),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<FieldError> for Setback {
    fn from(error: FieldError) -> Self {
        Self::Judged(Progress::errored("InvalidSpec", error.to_string()))
    }
}

impl Setback {
    /// A policy or a quota may yet give way, as may the lack of a new namespace's service account.
    fn of_write(error: Error, since: Timestamp) -> Self {
        let (Error::Request { step, .. }, Some(refusal)) = (&error, error.refusal()) else {
            return Self::Failed(error);
        };
        let message = format!("could not {step}: {}", refusal.message);
        match refusal.code {
            413 | 422 => Self::Judged(Progress::errored("Refused", message)),
            400 | 403 => Self::Judged(Progress::waiting(since, "Refused", message)),
            _ => Self::Failed(error),
        }
    }
}

fn secrets_of(test: &DynamicObject, settings: &Settings) -> Secrets {
    let spec = &test.data["spec"];
    let values = spec["envVars"].as_object().into_iter().flat_map(|all| all.values());
    let proxy = settings.proxy_url.as_ref().map(|url| &*url.0);
    Secrets::new(
        values.filter_map(Value::as_str),
        spec["targetURL"].as_str().into_iter().chain(proxy),
    )
}

impl<'a> Pass<'a> {
    /// Returns when the next pass is due, even if nothing changes.
    pub async fn run(
        controller: &'a LoadTestController,
        name: &'a str,
    ) -> Result<Option<Duration>, Error> {
        let settings = &controller.registry.settings;
        let (client, timeout) = (&controller.client, settings.request_timeout);
        let mut requests = Requests { client, timeout, name, secrets: Secrets::default() };
        let Some(stored) = requests.test().await? else { return Ok(None) };
        requests.secrets = secrets_of(&stored, settings);
        let status = read_part(&stored, "status").map_err(Error::Unreadable)?;
        let mut pass = Self { controller, settings, requests, stored, status, next_pass: RESYNC };
        if pass.stored.metadata.deletion_timestamp.is_some() {
            // Someone's finalizer may keep the test, and so its objects, for long.
            let is_orphaning = pass.stored.finalizers().iter().any(|it| it == "orphan");
            return if is_orphaning { Ok(None) } else { pass.stop_the_load().await.map(|()| None) };
        }
        if !pass.status.is_final() {
            pass.advance().await?;
        }
        match pass.status.is_final() {
            true => pass.wind_down().await,
            false => Ok(Some(pass.next_pass)),
        }
    }

    fn now(&self) -> Timestamp {
        (self.controller.clock)()
    }

    async fn advance(&mut self) -> Result<(), Error> {
        let mut progress = match self.step().await {
            Ok(progress) | Err(Setback::Judged(progress)) => progress,
            Err(Setback::Failed(error)) => return Err(error),
        };
        if let Progress::Errored(why) | Progress::Waiting { on: why, .. } = &mut progress {
            why.message = self.requests.secrets.conceal(&why.message);
        }
        let now = self.now();
        let left = self.status.conclude(progress, self.settings.start_deadline, now);
        self.next_pass = self.next_pass.min(left.unwrap_or(RESYNC));
        self.store().await
    }

    async fn step(&mut self) -> Result<Progress, Setback> {
        let registry = &self.controller.registry;
        let (metadata, status) = (self.stored.metadata.clone(), self.status.clone());
        let test = LoadTest { metadata, spec: read_part(&self.stored, "spec")?, status };
        let backend = registry.get(&test.spec.type_)?.as_ref();
        if test.status.launch.is_some() {
            return self.follow(backend, &test).await;
        }
        let wanted = registry.objects(&test)?;
        self.status.pods.desired =
            wanted.iter().map(Object::pod_count).fold(0, i32::saturating_add);
        if test.status.phase.is_none() {
            self.status.warnings = backend.warnings(&test.spec);
        }
        let namespace = self.namespace(&test).await?;
        if test.status.namespace.is_empty() {
            // It is stored before anything is put in it, so that its loss can be told from its lack.
            self.status.namespace = namespace.name_any();
            return Ok(self.stepped());
        }
        self.prepare(backend, &wanted, &namespace).await
    }

    fn stepped(&mut self) -> Progress {
        self.next_pass = AFTER_A_STEP;
        Progress::Starting
    }

    async fn namespace(&self, test: &LoadTest) -> Result<Namespace, Setback> {
        let found = self.requests.namespace().await?;
        match (plan::namespace_obstacle(test, found.as_ref()), found) {
            (Some(obstacle), _) => Err(Setback::Judged(obstacle)),
            (None, Some(namespace)) => Ok(namespace),
            (None, None) => {
                let made = self.requests.create_namespace(plan::namespace_of(test, self.settings));
                made.await.map_err(|error| Setback::of_write(error, since(&test.metadata)))
            }
        }
    }

    /// Before the launch: makes what is missing, or else records what is there.
    async fn prepare(
        &mut self,
        backend: &dyn Backend,
        wanted: &[Object],
        namespace: &Namespace,
    ) -> Result<Progress, Setback> {
        let mut observed = self.observe(wanted).await?;
        let missing = backend.sync(wanted, &observed);
        // Another controller has started this test, and kept no record.
        if let (Some(Phase::Running), Some(object)) = (self.status.phase, missing.first()) {
            return Ok(Progress::errored(
                "JobLost",
                format!("{object} is gone from a running test"),
            ));
        }
        for object in &missing {
            let created = self.requests.create(object).await;
            created.map_err(|error| Setback::of_write(error, since(&namespace.metadata)))?;
        }
        if !missing.is_empty() {
            return Ok(self.stepped());
        }
        self.status.reach(Phase::Starting);
        let obstacle = |observed: &Observed| plan::launch_obstacle(wanted, observed, namespace);
        if let Some(found) = obstacle(&observed) {
            let has_more = self.add_events_if_overdue(&found, &mut observed).await;
            return Ok(has_more.then(|| obstacle(&observed)).flatten().unwrap_or(found));
        }
        self.status.launch = Some(plan::launch(wanted, &observed));
        Ok(self.stepped())
    }

    /// After the launch: lets the recorded Jobs go, and judges them.
    async fn follow(
        &mut self,
        backend: &dyn Backend,
        test: &LoadTest,
    ) -> Result<Progress, Setback> {
        let mut observed = self.observe(&[]).await?;
        if observed.doubtful_jobs().next().is_some() {
            match self.requests.list().await {
                Err(error) if error.code() == Some(403) => {
                    tracing::warn!(%error, "a pod that is gone is taken to have finished");
                }
                events => observed.events = events?.into_values().collect(),
            }
        }
        let mut progress = backend.sync_status(test, &observed);
        if self.add_events_if_overdue(&progress, &mut observed).await {
            progress = backend.sync_status(test, &observed);
        }
        let has_its_jobs = observed.launched_jobs().next().is_some();
        if !has_its_jobs || matches!(progress, Progress::Errored(_)) {
            // Its loss would be the cause.
            self.namespace(test).await?;
        }
        if !matches!(progress, Progress::Finished | Progress::Errored(_)) {
            for job in observed.launched_jobs().filter(|job| JobState::of(job) == JobState::Held) {
                let released = self.requests.release(job, self.now()).await;
                released.map_err(|error| Setback::of_write(error, since(&job.metadata)))?;
            }
        }
        Ok(progress)
    }

    /// Reads the Jobs, the pods, and the other kinds that are `wanted`.
    async fn observe(&mut self, wanted: &[Object]) -> Result<Observed, Error> {
        let mut observed = Observed {
            now: self.now(),
            start_deadline: self.settings.start_deadline,
            test_uid: self.stored.uid().unwrap_or_default(),
            launch: self.status.launch.clone().unwrap_or_default(),
            ..Observed::default()
        };
        let mut listed = vec!["Job", "Pod"];
        for object in wanted {
            if !listed.contains(&object.kind()) {
                listed.push(object.kind());
                for found in self.requests.list_like(object).await? {
                    let name = found.name.clone().unwrap_or_default();
                    observed.others.insert((object.kind(), name), found);
                }
            }
        }
        // Pods first: a worker that ends with its Jobs must not be seen to end before them.
        observed.pods = self.requests.list().await?;
        observed.jobs = self.requests.list().await?;
        self.status.count(&observed);
        Ok(observed)
    }

    /// Only Events tell why some pods are stuck. Says whether it has added any.
    async fn add_events_if_overdue(&self, progress: &Progress, observed: &mut Observed) -> bool {
        let Progress::Waiting { since, .. } = progress else { return false };
        if plan::time_left(*since, self.settings.start_deadline, self.now()).is_none() {
            match self.requests.list().await {
                Ok(events) => observed.events = events.into_values().collect(),
                Err(error) => {
                    tracing::warn!(%error, "a missed deadline is explained without Events")
                }
            }
        }
        !observed.events.is_empty()
    }

    /// In a final phase: stops what still runs, and deletes the test when its time is up.
    async fn wind_down(&mut self) -> Result<Option<Duration>, Error> {
        let (threshold, now) = (self.settings.cleanup_threshold, self.now());
        // Taken only now that the phase is stored, so that a slow write takes nothing off the time.
        let end = self.status.completion_time.get_or_insert(Time(now)).0;
        let left = plan::time_left(end, threshold, now);
        if left.is_none() && !threshold.is_zero() {
            tracing::info!("deleting the test");
            return self.requests.delete_test(&self.stored).await.map(|()| None);
        }
        let stopped = self.stop_the_load().await;
        self.store().await.and(stopped)?;
        Ok(left.filter(|_| !threshold.is_zero()).map(|left| left.min(LONGEST_SLEEP)))
    }

    async fn stop_the_load(&mut self) -> Result<(), Error> {
        if self.status.namespace.is_empty() {
            return Ok(());
        }
        let observed = self.observe(&[]).await?;
        // One that will not stop is no reason to let the others run.
        let mut outcome = Ok(());
        for job in plan::jobs_to_stop(&observed) {
            outcome = outcome.and(self.requests.stop_job(job, observed.now).await);
        }
        for pod in plan::pods_to_stop(&observed) {
            outcome = outcome.and(self.requests.stop_pod(pod).await);
        }
        outcome
    }

    async fn store(&mut self) -> Result<(), Error> {
        let read =
            |test: &DynamicObject| read_part::<Status>(test, "status").map_err(Error::Unreadable);
        let before = read(&self.stored)?;
        if before == self.status {
            return Ok(());
        }
        self.stored.data["status"] = json!(self.status);
        self.stored = self.requests.write_status(&self.stored).await?;
        let sent = std::mem::replace(&mut self.status, read(&self.stored)?);
        if let Some(phase) = sent.phase.filter(|_| sent.phase != before.phase) {
            tracing::info!(%phase, reason = sent.reason, detail = ?sent.message, "a new phase");
        }
        // Without its launch record a test would wait for ever, and nobody would know why.
        match sent.launch == self.status.launch {
            true => Ok(()),
            false => Err(Error::Pruned),
        }
    }
}
