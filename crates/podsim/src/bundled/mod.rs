//! podsim's own libraries, as scenarios name them. Each is behind the feature of its name.

#[cfg(feature = "evict")]
mod evict;
#[cfg(feature = "loadtest")]
mod loadtest;
#[cfg(feature = "recycle")]
mod recycle;
#[cfg(feature = "report")]
mod report;

use podsim_scenario::Registry;

/// What scenarios may name. The command line shares it; it is no part of the stable API.
#[allow(clippy::let_and_return, reason = "the features decide which line is the last")]
pub fn registry() -> Registry {
    let registry = Registry::default();
    #[cfg(feature = "evict")]
    let registry = registry.with_controller("evict", evict::Evict);
    #[cfg(feature = "loadtest")]
    let registry = registry.with_controller("loadtest", loadtest::LoadTests);
    #[cfg(feature = "recycle")]
    let registry = registry.with_controller("recycle", recycle::Recycle);
    #[cfg(feature = "report")]
    let registry = registry.with_controller("report", report::Report);
    #[cfg(feature = "report")]
    let registry = registry.with_view("report", report::PAYLOAD);
    registry
}
