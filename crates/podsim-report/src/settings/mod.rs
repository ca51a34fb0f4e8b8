//! What a watcher is told.

mod clean_up;
mod values;

use std::{str::FromStr, time::Duration};

use podsim_kube::{Selector, names, yaml};
use serde::Deserialize;
use serde_json::Value;

use self::clean_up::CleanUp;
pub(crate) use self::values::{EventType, Pattern, duration, some_duration};
use crate::{
    DebugSettings, PendingChecks, QueueSettings,
    checks::{Categories, FailedChecks},
};

/// The settings of a [`Watcher`](crate::Watcher), read from YAML or JSON.
///
/// The defaults select Armada's pods, and delete none. `docs/report.md` has every key.
///
/// ```
/// let settings: podsim_report::Settings = "
///     selector: app=render
///     keys: {job: batch.kubernetes.io/job-name}
///     pendingChecks: {deadlineForNodeAssignment: 20m}
/// ".parse()?;
/// # Ok::<(), podsim_report::SettingsError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings(pub(crate) Config);

/// A mistake in the settings.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}{}{cause}", if place.is_empty() { "" } else { ": " })]
#[non_exhaustive]
pub struct SettingsError {
    /// The key, such as `queue.maxEvents`; empty if it is not one key.
    pub place: String,
    /// What is wrong.
    pub cause: String,
}

impl SettingsError {
    pub(crate) fn new(place: impl Into<String>, cause: impl ToString) -> Self {
        Self { place: place.into(), cause: cause.to_string() }
    }
}

pub(crate) fn require(holds: bool, place: &str, cause: &str) -> Result<(), SettingsError> {
    holds.then_some(()).ok_or_else(|| SettingsError::new(place, cause))
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    pub namespace: Option<String>,
    selector: Option<String>,
    pub keys: Keys,
    /// Of the annotations and the finalizer.
    pub prefix: String,
    pub outbox_namespace: Option<String>,
    pub hold_pods: bool,
    #[serde(deserialize_with = "duration")]
    pub stuck_terminating_after: Duration,
    /// Without it no pod is forced out.
    #[serde(deserialize_with = "some_duration")]
    pub kill_after: Option<Duration>,
    pub pending_checks: PendingChecks,
    pub failed_checks: FailedChecks,
    pub error_categories: Categories,
    pub clean_up: CleanUp,
    pub debug: DebugSettings,
    pub queue: QueueSettings,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            namespace: None,
            selector: None,
            keys: Keys::default(),
            prefix: "report.podsim".into(),
            outbox_namespace: None,
            hold_pods: true,
            stuck_terminating_after: Duration::from_secs(30),
            kill_after: None,
            pending_checks: PendingChecks::none(),
            failed_checks: FailedChecks::default(),
            error_categories: Categories::default(),
            clean_up: CleanUp::default(),
            debug: DebugSettings::default(),
            queue: QueueSettings::default(),
        }
    }
}

/// The labels, or else annotations, that say whose pod it is.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Keys {
    pub job: String,
    pub run: String,
    pub queue: String,
    pub job_set: String,
    pub pool: String,
    pub pod_number: String,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            job: "armada_job_id".into(),
            run: "armada_job_run_id".into(),
            queue: "armada_queue_id".into(),
            job_set: "armada_jobset_id".into(),
            pool: "armadaproject.io/pool".into(),
            pod_number: "armada_pod_number".into(),
        }
    }
}

impl Settings {
    /// Reads the bytes of a YAML or JSON file, as kubectl would. An empty one gives the defaults.
    pub fn read(bytes: &[u8]) -> Result<Self, SettingsError> {
        let documents = yaml::read(bytes).map_err(|error| SettingsError::new("", error))?;
        require(documents.len() <= 1, "", "a second document follows the settings")?;
        let Some(document) = documents.first() else { return Ok(Self::default()) };
        if let Some(yaml::Duplicate { key, place, .. }) = document.duplicates.first() {
            let cause = format!("line {}: the key `{key}` is repeated", place.line);
            return Err(SettingsError::new("", cause));
        }
        Self::from_json(&document.root.to_json())
    }

    /// Reads settings that are part of a larger document. Null gives the defaults.
    pub fn from_json(value: &Value) -> Result<Self, SettingsError> {
        if value.is_null() {
            return Ok(Self::default());
        }
        require(value.is_object(), "", "the settings must be a mapping")?;
        // serde would fill a section's fields from a list, by position.
        for (key, value) in value.as_object().into_iter().flatten() {
            require(!value.is_array(), key, "must not be a list")?;
        }
        let config: Config = serde_path_to_error::deserialize(value).map_err(|error| {
            SettingsError::new(error.path().to_string().trim_matches('.'), error.inner())
        })?;
        config.check()?;
        Ok(Self(config))
    }
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        Self::read(text.as_bytes())
    }
}

impl Config {
    /// Which pods are watched: by default those that have the job's label.
    pub fn selector(&self) -> &str {
        self.selector.as_ref().unwrap_or(&self.keys.job)
    }

    /// The name of one of the watcher's annotations, or of its finalizer.
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.prefix)
    }

    pub fn finalizer(&self) -> String {
        self.key("outcome")
    }

    fn check(&self) -> Result<(), SettingsError> {
        let valid = |place: &str, mistakes: Vec<String>| {
            require(mistakes.is_empty(), place, &mistakes.join("; "))
        };
        let Keys { job, run, queue, job_set, pool, pod_number } = &self.keys;
        for (name, key) in [("job", job), ("run", run), ("queue", queue), ("pool", pool)]
            .into_iter()
            .chain([("jobSet", job_set), ("podNumber", pod_number)])
        {
            valid(&format!("keys.{name}"), names::qualified_name(key))?;
        }
        let (watched, outbox) = (&self.namespace, &self.outbox_namespace);
        for (place, namespace) in [("namespace", watched), ("outboxNamespace", outbox)] {
            namespace.iter().try_for_each(|name| valid(place, names::dns_label(name)))?;
        }
        self.selector().parse::<Selector>().map_err(|it| SettingsError::new("selector", it))?;
        valid("prefix", names::dns_subdomain(&self.prefix))?;
        // With a uid it makes the name of a ConfigMap.
        require(self.prefix.len() <= 200, "prefix", "must be no more than 200 bytes")?;
        require(self.debug.max_bytes >= 1024, "debug.maxBytes", "must be 1024 or more")?;
        self.error_categories.check()?;
        self.queue.check()
    }
}
