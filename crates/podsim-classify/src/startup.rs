//! How far the start of a single server has come, as the Felis game-server operator reports it.

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use podsim_kube::{pod, time::whole_seconds};
use serde::{Deserialize, Serialize};

use crate::text;

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

const FAILURES: [&str; 5] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "CreateContainerConfigError",
    "RunContainerError",
];

/// A stage of the start. There is none for "ready": a healthy pod stays `Booting`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// There is no pod yet.
    Creating,
    /// The pod has no node.
    Scheduling,
    /// The main container does not run yet.
    Preparing,
    /// The main container runs.
    Booting,
    /// Something went wrong, perhaps only for now.
    Failed,
}

/// What the owner of the pods says of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OwnerPhase {
    /// Anything but the other two.
    #[default]
    Starting,
    /// It has been ready.
    Running,
    /// It has given up.
    Failed,
}

/// The object, usually a custom resource, whose server is being started.
#[derive(Clone, Debug)]
pub struct Owner<'a> {
    main_container: &'a str,
    phase: OwnerPhase,
    started_at: Option<Timestamp>,
    ready: (&'a str, &'a str),
    missing_pod: (&'a str, &'a str),
}

impl<'a> Owner<'a> {
    /// An owner that is starting, and whose server runs in the container of this name.
    pub fn new(main_container: &'a str) -> Self {
        Self {
            main_container,
            phase: OwnerPhase::Starting,
            started_at: None,
            ready: ("", ""),
            missing_pod: ("PodMissing", "the owner is recorded as running, but has no pod"),
        }
    }

    /// Sets its phase.
    #[must_use]
    pub fn phase(self, phase: OwnerPhase) -> Self {
        Self { phase, ..self }
    }

    /// Sets when the start was asked for.
    #[must_use]
    pub fn started_at(self, time: Timestamp) -> Self {
        Self { started_at: Some(time), ..self }
    }

    /// Sets the text of its own `Ready` condition, which is reported until a pod has something to say.
    #[must_use]
    pub fn ready_condition(self, reason: &'a str, message: &'a str) -> Self {
        Self { ready: (reason, message), ..self }
    }

    /// Sets what is reported when it is running and has no pod. The default reason is `PodMissing`.
    #[must_use]
    pub fn missing_pod(self, reason: &'a str, message: &'a str) -> Self {
        Self { missing_pod: (reason, message), ..self }
    }
}

/// How far the start of a single server has come.
///
/// # Caveats
///
/// Only the present state counts, so a crash loop goes to and fro between `Failed` and `Booting`.
/// Terminating pods are not seen. Of several containers, the last listed has the last word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Startup {
    /// The stage.
    pub stage: Stage,
    /// Why, in a word; may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, in a sentence; may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the owner's start was asked for, in whole seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// Whether it is worth asking for the pod's logs.
    pub logs_available: bool,
}

impl Startup {
    /// The stage of an owner, judged by the newest of its pods that is not terminating.
    pub fn of<'a>(owner: &Owner<'_>, pods: impl IntoIterator<Item = &'a Pod>) -> Self {
        let has_failed = owner.phase == OwnerPhase::Failed;
        let mut startup = Self {
            stage: if has_failed { Stage::Failed } else { Stage::Creating },
            reason: owner.ready.0.to_owned(),
            message: owner.ready.1.to_owned(),
            started_at: owner.started_at.map(whole_seconds).map(Time),
            logs_available: false,
        };
        let newest = pods
            .into_iter()
            .filter(|pod| !pod::is_terminating(pod))
            .min_by_key(|pod| Reverse(pod.metadata.creation_timestamp.as_ref()));
        match newest {
            Some(pod) => startup.read_pod(owner, pod),
            None if owner.phase == OwnerPhase::Running => {
                startup.set(Stage::Failed, owner.missing_pod.0, owner.missing_pod.1);
            }
            None => {}
        }
        startup
    }

    /// The stage of a pod by itself, as if its owner were starting.
    ///
    /// The main container is the one that `kubectl logs` picks: that of the annotation
    /// `kubectl.kubernetes.io/default-container`, or else the first.
    pub fn of_pod(pod: &Pod) -> Self {
        let apps = pod::app_containers(pod);
        let annotated = pod.metadata.annotations.as_ref().and_then(|a| a.get(DEFAULT_CONTAINER));
        let main = apps.iter().find(|app| Some(&app.name) == annotated).or(apps.first());
        Self::of(&Owner::new(main.map_or("", |app| &app.name)), [pod])
    }

    fn read_pod(&mut self, owner: &Owner<'_>, pod: &Pod) {
        self.stage = Stage::Preparing;
        if pod::phase(pod) == "Failed" {
            self.set(Stage::Failed, pod::reason(pod), pod::message(pod));
        }
        let is_running = pod::phase(pod) == "Running";
        let should_be_ready = is_running && owner.phase == OwnerPhase::Running;
        for condition in pod::conditions(pod) {
            if let Some(stage) = decided_by(condition, should_be_ready) {
                return self.set(stage, text(&condition.reason), text(&condition.message));
            }
        }
        self.logs_available = is_running;
        for status in pod::init_statuses(pod).iter().chain(pod::app_statuses(pod)) {
            self.read_container(status, status.name == owner.main_container);
        }
    }

    fn read_container(&mut self, status: &ContainerStatus, is_main: bool) {
        if let Some(waiting) = pod::waiting(status) {
            let (reason, message) = (text(&waiting.reason), text(&waiting.message));
            if FAILURES.contains(&reason) {
                self.set(Stage::Failed, reason, message);
            } else if self.stage != Stage::Failed {
                self.set(self.stage, reason, message);
            }
        }
        if let Some(exit) = pod::terminated(status).filter(|exit| is_main || exit.exit_code != 0) {
            self.set(Stage::Failed, text(&exit.reason), text(&exit.message));
            if self.message.is_empty() {
                self.message =
                    format!("Container {} exited with code {}", status.name, exit.exit_code);
            }
        }
        if is_main && pod::running(status).is_some() && self.stage != Stage::Failed {
            self.stage = Stage::Booting;
        }
    }

    fn set(&mut self, stage: Stage, reason: &str, message: &str) {
        self.stage = stage;
        reason.clone_into(&mut self.reason);
        message.clone_into(&mut self.message);
    }
}

/// The stage that a condition settles, without a look at the containers.
fn decided_by(condition: &PodCondition, should_be_ready: bool) -> Option<Stage> {
    match (condition.type_.as_str(), condition.status.as_str()) {
        ("Ready", "Unknown") => Some(Stage::Failed),
        ("Ready", "False") if should_be_ready => Some(Stage::Failed),
        ("PodScheduled", "False") => Some(Stage::Scheduling),
        _ => None,
    }
}
