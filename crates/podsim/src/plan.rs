//! The file in which a Rust test saves a failure: its seed and its faults.

use std::{io, path::PathBuf};

use podsim_sim::explore::{Finding, comment};
use podsim_story::{Version, faults::FaultPlan};

pub(crate) fn save(finding: &Finding) -> io::Result<PathBuf> {
    let faults = finding.faults.iter().cloned().collect();
    let plan = FaultPlan { version: Version, seed: finding.seed, faults };
    let plan = podsim_kube::yaml::to_string(&plan).map_err(io::Error::other)?;
    crate::saved::save(&format!("{}\n{plan}", comment(&finding.to_string())))
}
