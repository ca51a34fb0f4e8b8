//! Reliable delivery of what became of Kubernetes pods, with the evidence.
//!
//! Pods vanish, and with them the reason that they failed. A [`Watcher`] turns what happens to each
//! pod into [`Event`]s, and gets them to a [`Sender`] whatever crashes in between.
//!
//! ```no_run
//! use podsim_report::{Settings, Watcher, Webhook};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let settings: Settings = "selector: app=render".parse()?;
//! let sink = Webhook::new("https://runs.example.com/events")?;
//! let client = kube::Client::try_default().await?;
//! Watcher::new(client, sink, settings).run().await;
//! # Ok(()) }
//! ```
//!
//! Two of its parts also serve alone: [`PodDebugInfo`] renders the evidence, and a [`Reporter`] is
//! the queue in front of a sender. The payload, the events and the checks follow the executor of
//! [Armada](https://github.com/armadaproject/armada).
//!
//! # Guarantees
//!
//! An event is written on its pod before it is sent, and marked there only after the sink has taken
//! it. A finalizer holds the pod meanwhile. So:
//!
//! - A run has one outcome, and it is delivered at least once.
//! - A repeat is identical, and has the same [`id`](Event::id).
//! - A run's events arrive in order.
//! - A lease is returned only once the pod is gone. Until then that event waits in a ConfigMap.
//!
//! No pod is deleted unless the [`Settings`] or an annotation on the pod ask for it.
//!
//! # Caveats
//!
//! Run one instance. A pod that comes and goes while none runs is not reported, unless it was
//! created with the finalizer `report.podsim/outcome`. When you remove a watcher for good, call
//! [`release`] to take that finalizer off the pods.

mod checks;
mod debug;
mod event;
mod facts;
mod reporter;
mod secrets;
mod senders;
mod settings;
mod watcher;

pub use checks::{PendingChecks, Verdict};
pub use debug::{
    ConditionInfo, ContainerInfo, ContainerState, DebugSettings, EventInfo, Evidence, ExitInfo,
    NodeInfo, PodDebugInfo, PodInfo, Trigger,
};
pub use event::{Blame, ContainerExit, Event, EventKind, Failure, FailureCause, PodRef};
pub use reporter::{Backlog, Delivery, NotQueued, QueueSettings, Reporter, Undelivered};
pub use senders::{Batch, JsonLines, Memory, SendError, Sender, Webhook, WebhookError};
pub use settings::{Settings, SettingsError};
pub use watcher::{Monitor, ReleaseError, Watcher, release};

/// The service account `report` in the namespace `report-system`, with no more rights than a
/// [`Watcher`] needs, in YAML.
pub const RBAC: &str = include_str!("../deploy/rbac.yaml");
