//! Each pod's life as the server and the sink saw it, read with none of the library's code.

use std::{collections::BTreeMap, time::Duration};

use podsim_apiserver::{Change, ChangeKind, ResourceId};
use podsim_report::{Event, EventKind, Failure};
use podsim_sim::EPOCH;
use serde::Deserialize;
use serde_json::Value;

use super::{
    case::{Case, Job, OURS, Weather},
    play::Played,
    sink::Delivery,
};
use crate::support::Metadata;

pub struct Life<'a> {
    pub run: String,
    pub uid: String,
    pub job: Job,
    pub versions: Vec<Version>,
    pub deliveries: Vec<&'a Delivery>,
}

/// A pod after one write.
pub struct Version {
    pub at: Duration,
    pub revision: u64,
    pub is_by_reporter: bool,
    pub is_gone: bool,
    /// The end of its grace period.
    pub due: Option<Duration>,
    pub grace: Option<i64>,
    pub finalizers: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub reason: String,
    container_statuses: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    state: Value,
}

impl Version {
    fn of(change: &Change) -> Self {
        let (meta, pod) = (&change.object.meta, change.object.decode::<Pod>().unwrap());
        let since_start =
            |time: podsim_kube::jiff::Timestamp| time.duration_since(EPOCH).unsigned_abs();
        Self {
            at: since_start(change.at),
            revision: meta.resource_version,
            is_by_reporter: podsim_sim::author(change).is_some(),
            is_gone: change.kind == ChangeKind::Deleted,
            due: meta.deletion_timestamp.map(since_start),
            grace: change.object.value()["metadata"]["deletionGracePeriodSeconds"].as_i64(),
            finalizers: meta.finalizers.clone(),
            annotations: pod.metadata.annotations,
            status: pod.status,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.is_gone || self.due.is_some()
    }

    pub fn is_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    pub fn is_stalled(&self) -> bool {
        matches!(&*self.status.phase, "Pending" | "Unknown")
    }

    pub fn is_held(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == OURS)
    }

    pub fn asks(&self, request: &str) -> bool {
        self.annotations.get("report.podsim/request").is_some_and(|asked| asked == request)
    }

    pub fn journal(&self) -> Value {
        let text = self.annotations.get("report.podsim/journal");
        text.map(|text| serde_json::from_str(text).unwrap()).unwrap_or_default()
    }

    /// Whether its journal says that the reporter is to delete it.
    pub fn is_condemned(&self) -> bool {
        let plan = self.journal()["plan"].take();
        !(plan.is_null() || plan == "open" || plan == "keep")
    }

    /// The code and the reason with which its app has exited, if it has really run.
    pub fn exit(&self) -> Option<(i32, &str)> {
        let exit = &self.status.container_statuses.first()?.state["terminated"];
        exit["finishedAt"].as_str()?;
        Some((exit["exitCode"].as_i64()? as i32, exit["reason"].as_str()?))
    }
}

impl<'a> Life<'a> {
    pub fn all(case: &Case, played: &'a Played) -> Vec<Self> {
        let mut lives = BTreeMap::new();
        for change in played.report.writes().filter(|it| it.object.resource == ResourceId::PODS) {
            let meta = &change.object.meta;
            let run = &meta.labels["armada_job_run_id"];
            let life = lives.entry(run).or_insert_with(|| Self {
                run: run.clone(),
                uid: meta.uid.clone(),
                job: case.jobs[meta.name["job-".len()..].parse::<usize>().unwrap()],
                versions: Vec::new(),
                deliveries: played.deliveries.iter().filter(|it| it.event.run == *run).collect(),
            });
            life.versions.push(Version::of(change));
        }
        let mut lives: Vec<_> = lives.into_values().collect();
        if case.weather == Weather::Overlaps {
            lives.iter_mut().for_each(Self::excuse_second_guesses);
        }
        lives
    }

    /// Of two instances, each may make its own of a pod that has vanished with its outcome open.
    fn excuse_second_guesses(&mut self) {
        let Some(gone) = self.gone().map(|version| version.revision) else { return };
        let journals: Vec<_> = self.versions.iter().map(Version::journal).collect();
        let written: Vec<_> =
            journals.iter().filter_map(|journal| journal["pending"].as_array()).flatten().collect();
        let mut heard: Vec<&Event> = Vec::new();
        self.deliveries.retain(|Delivery { event, revision, .. }| {
            let is_guess = *revision >= gone && !written.contains(&&serde_json::json!(event));
            let is_second = heard.iter().any(|it| it.id == event.id || it.kind.is_outcome());
            heard.push(event);
            !(is_guess && is_second)
        });
    }

    pub fn first(&self, is_it: impl Fn(&Version) -> bool) -> Option<&Version> {
        self.versions.iter().find(|version| is_it(version))
    }

    pub fn gone(&self) -> Option<&Version> {
        self.first(|version| version.is_gone)
    }

    /// The version before its first deletion, and the one after.
    pub fn deletion(&self) -> Option<(&Version, &Version)> {
        self.versions.windows(2).map(|pair| (&pair[0], &pair[1])).find(|(_, it)| it.is_deleted())
    }

    pub fn delivery(&self, is_it: impl Fn(EventKind) -> bool) -> Option<&'a Delivery> {
        self.deliveries.iter().copied().find(|delivery| is_it(delivery.event.kind))
    }

    pub fn outcome(&self) -> Option<&'a Delivery> {
        self.delivery(EventKind::is_outcome)
    }

    /// Whether it was cancelled before it had any other verdict.
    pub fn is_cancelled(&self) -> bool {
        self.first(|version| version.journal()["plan"] == "cancel").is_some()
            || (self.outcome().is_none() && self.first(|version| version.asks("cancel")).is_some())
    }

    /// Whether the finalizer held it until the reporter let go.
    pub fn was_held(&self) -> bool {
        let is_stripped = |pair: &[Version]| {
            pair[0].is_held() && (pair[1].is_gone || !pair[1].is_held()) && !pair[1].is_by_reporter
        };
        self.first(Version::is_held).is_some() && !self.versions.windows(2).any(is_stripped)
    }
}

/// What sort of outcome an event is.
pub fn sort_of(event: &Event) -> &str {
    let Some(Failure { category, subcategory, check, .. }) = event.failure.as_deref() else {
        return "succeeded";
    };
    match (event.kind, category.as_deref(), check.is_some()) {
        (_, Some("internal"), _) => subcategory.as_deref().unwrap(),
        (EventKind::LeaseReturned, _, true) => "lease returned by a check",
        (EventKind::LeaseReturned, _, false) => "lease returned",
        (_, _, true) => "failed by a check",
        (_, Some(_), _) => "failed, transient",
        _ => "failed",
    }
}
