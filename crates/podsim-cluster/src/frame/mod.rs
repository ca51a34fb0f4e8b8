//! What every component is built on: the loop, its view of the world, queues and events.

mod context;
pub(crate) mod decode;
mod engine;
mod events;
mod lookup;
mod observed;
mod queue;
mod recent;
mod specs;
pub(crate) mod time;

pub(crate) use context::Context;
pub use engine::Overrun;
pub(crate) use engine::{Engine, Step};
pub(crate) use events::{EventExpiry, Recorder, Severity, Subject};
use k8s_openapi::jiff::Timestamp;
pub(crate) use lookup::Lookup;
pub(crate) use observed::{Key, Observed};
pub(crate) use queue::Queue;
pub(crate) use specs::LentSpec;

/// A part of the cluster: a controller, the scheduler or the kubelets.
///
/// It has observed every write, its own included, before each call of [`Self::work`].
pub(crate) trait Component: Send {
    /// Takes note of one write. It does not write.
    fn observe(&mut self, change: &Observed, cx: &Context);

    /// When it next has work. This is asked after every unit of work, so it must be cheap.
    fn next_due(&self) -> Option<Timestamp>;

    /// Does one unit of the work that is due.
    fn work(&mut self, cx: &Context);
}
