//! What the backends check of a spec, and what they warn of.

use crate::{Csv, FieldError, Image, Spec};

/// The controller holds all of a test's objects in memory.
const MOST_PODS: i32 = 1000;
/// Of a ConfigMap or a Secret.
const MOST_BYTES: usize = 1 << 20;

/// What every real tool asks of a spec.
pub(super) fn validate(spec: &Spec) -> Result<(), FieldError> {
    let refuse = |field: &str, problem: &str| Err(FieldError::new(field, problem));
    if spec.distributed_pods <= 0 {
        return refuse("spec.distributedPods", "LoadTest must specify 1 or more DistributedPods");
    }
    if spec.test_file.is_empty() {
        return refuse("spec.testFile", "LoadTest TestFile is required");
    }
    if spec.distributed_pods > MOST_PODS {
        return refuse("spec.distributedPods", &format!("a test has at most {MOST_PODS}"));
    }
    fits("spec.testFile", spec.test_file.len())
}

pub(super) fn fits(field: &str, bytes: usize) -> Result<(), FieldError> {
    if bytes > MOST_BYTES {
        let problem = format!("{bytes} bytes are more than the 1 MiB that one object holds");
        return Err(FieldError::new(field, problem));
    }
    Ok(())
}

/// They must do as the keys of a Secret.
pub(super) fn validate_env(spec: &Spec) -> Result<(), FieldError> {
    let is_key = |name: &str| {
        (1..=253).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && name != "."
            && !name.starts_with("..")
    };
    if let Some(name) = spec.env_vars.keys().find(|name| !is_key(name)) {
        let problem = format!("{name:?} is not a name of letters, digits, `-`, `_` and `.`");
        return Err(FieldError::new("spec.envVars", problem));
    }
    fits("spec.envVars", spec.env_vars.values().map(String::len).sum())
}

/// The fields that only some tools read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Master,
    Worker,
    TestData,
    Csv,
    EnvVars,
    TargetUrl,
    Duration,
}

/// One for each field that is set and not among those `used`.
pub(super) fn warnings(spec: &Spec, used: &[Field]) -> Vec<String> {
    let fields = [
        (Field::Master, "masterConfig", spec.master_config != Image::default()),
        (Field::Worker, "workerConfig", spec.worker_config != Image::default()),
        (Field::TestData, "testData", !spec.test_data.is_empty()),
        (Field::Csv, "csv", spec.csv != Csv::default()),
        (Field::EnvVars, "envVars", !spec.env_vars.is_empty()),
        (Field::TargetUrl, "targetURL", !spec.target_url.is_empty()),
        (Field::Duration, "duration", !spec.duration.is_zero()),
    ];
    let unused = fields.into_iter().filter(|(field, _, is_set)| *is_set && !used.contains(field));
    unused.map(|(_, name, _)| format!("spec.{name}: {} does not use it", spec.type_)).collect()
}
