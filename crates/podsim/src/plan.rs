//! The file in which a Rust test saves a failure: its seed and its faults.

use std::{
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

use podsim_kube::yaml;
use podsim_sim::{explore::Finding, faults::read_fault};
use serde_json::Value;

use crate::{Fault, saved};

const VERSION: u64 = 1;
const KEYS: [&str; 3] = ["version", "seed", "faults"];

pub(crate) struct Plan {
    pub seed: u64,
    pub faults: Vec<Fault>,
}

impl Plan {
    pub fn of(finding: &Finding) -> Self {
        Self { seed: finding.seed, faults: finding.faults.clone() }
    }

    pub fn load(path: &Path) -> Result<Self, String> {
        let file = path.display();
        let bytes = fs::File::open(path).and_then(|file| yaml::read_bounded(file, 1 << 20));
        let bytes = bytes.map_err(|error| format!("cannot read the fault plan {file}: {error}"))?;
        let documents = yaml::read(&bytes).map_err(|error| format!("{file}: {error}"))?;
        let plan = documents.first().map(|document| document.root.to_json()).unwrap_or_default();
        Self::read(&plan).map_err(|cause| format!("{file} is not a fault plan: {cause}"))
    }

    fn read(plan: &Value) -> Result<Self, String> {
        if plan["version"] != VERSION {
            return Err(format!("it needs `version: {VERSION}`"));
        }
        let mut keys = plan.as_object().into_iter().flat_map(|plan| plan.keys());
        if let Some(key) = keys.find(|key| !KEYS.contains(&key.as_str())) {
            return Err(format!("it has the key `{key}`, and a plan has {}", KEYS.join(", ")));
        }
        let fault = |(index, fault)| {
            read_fault(fault).map_err(|error| format!("fault {}: {error}", index + 1_usize))
        };
        let faults = plan["faults"].as_array().ok_or("`faults` must be a list")?;
        Ok(Self {
            seed: plan["seed"].as_u64().ok_or("`seed` must be a whole number")?,
            faults: faults.iter().enumerate().map(fault).collect::<Result<_, _>>()?,
        })
    }

    pub fn save(&self) -> io::Result<PathBuf> {
        let mut text = format!("version: {VERSION}\nseed: {}\nfaults:", self.seed);
        text += if self.faults.is_empty() { " []\n" } else { "\n" };
        for fault in &self.faults {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "  - {fault}");
        }
        saved::save(&text)
    }
}
