//! What the environment says about how to run tests.

use std::{env, fmt::Display, num::NonZero, path::PathBuf, str::FromStr};

use podsim_sim::explore::Shard;

pub(crate) const REPLAY: &str = "PODSIM_REPLAY";

pub(crate) struct Environment {
    pub seed: Option<u64>,
    pub seeds: Option<NonZero<u64>>,
    pub shard: Option<Shard>,
    pub replay: Option<PathBuf>,
}

impl Environment {
    pub fn read() -> Result<Self, String> {
        Ok(Self {
            seed: variable("PODSIM_SEED")?,
            seeds: variable("PODSIM_SEEDS")?,
            shard: variable("PODSIM_SHARD")?,
            replay: env::var_os(REPLAY).filter(|path| !path.is_empty()).map(PathBuf::from),
        })
    }
}

fn variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, String> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let parsed = value.to_string_lossy().parse();
    parsed.map(Some).map_err(|cause| format!("{name} cannot be {value:?}: {cause}"))
}
