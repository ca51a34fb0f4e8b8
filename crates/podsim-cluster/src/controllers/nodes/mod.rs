//! What the control plane does about nodes that fall silent, are tainted or disappear.

mod health;
mod lifecycle;
mod pod_gc;
mod residents;
mod taint_eviction;
mod taints;
#[cfg(test)]
mod tests;
mod zones;

pub(crate) use self::{
    lifecycle::NodeLifecycle, pod_gc::PodCollector, taint_eviction::TaintEviction,
};
