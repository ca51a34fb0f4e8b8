//! Evicts pods by a [descheduler](https://github.com/kubernetes-sigs/descheduler) policy.
//!
//! [`Policy::plan`] is a pure function from a [`Snapshot`] of a cluster to a [`Plan`]: who goes,
//! who is spared, and why. A [`Descheduler`] takes the snapshot from a cluster and carries the
//! plan out. [`Plugins`] adds strategies and filters of your own.
//!
//! ```
//! use podsim_evict::{Policy, Snapshot};
//!
//! let policy: Policy = "
//! apiVersion: descheduler/v1alpha2
//! kind: DeschedulerPolicy
//! profiles:
//! - name: tidy
//!   pluginConfig: [{name: RemoveFailedPods}]
//!   plugins: {deschedule: {enabled: [RemoveFailedPods]}}
//! "
//! .parse()?;
//!
//! let mut snapshot = Snapshot::at("2025-03-02T00:00:00Z".parse()?);
//! snapshot.pods.push(serde_json::from_value(serde_json::json!({
//!     "metadata": {
//!         "namespace": "jobs", "name": "import-1", "uid": "1",
//!         "creationTimestamp": "2025-03-01T00:00:00Z",
//!         "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "import", "uid": "2"}],
//!     },
//!     "status": {"phase": "Failed"},
//! }))?);
//!
//! let plan = policy.plan(&snapshot)?;
//! assert_eq!(plan.evictions[0].name, "import-1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod candidate;
mod cycle;
mod memory;
mod model;
mod plan;
mod plugin;
mod policy;
mod protections;
mod room;
mod shell;
mod snapshot;
mod strategies;

pub use candidate::Candidate;
pub use cycle::{Cycle, Spent};
pub use plan::{Choice, Limit, Note, Obstacle, Plan, PlanError, Spared};
pub use plugin::{Filter, Plugins, Strategy};
pub use policy::{Args, Mistake, Policy, PolicyError};
pub use shell::{Attempt, Descheduler, Error, MetricsApi, MetricsSource, Outcome, Report};
pub use snapshot::{Input, Metrics, Snapshot, Usage};
