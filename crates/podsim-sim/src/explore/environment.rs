//! What the environment says about how to search, and what to show.

use std::{env, error::Error, ffi::OsString, num::NonZero, path::PathBuf, str::FromStr};

use super::Shard;
use crate::LevelFilter;

/// The variables that steer a search.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// `PODSIM_SEED`: the first seed.
    pub seed: Option<u64>,
    /// `PODSIM_SEEDS`: how many.
    pub seeds: Option<NonZero<u64>>,
    /// `PODSIM_SHARD`: this machine's part of them.
    pub shard: Option<Shard>,
    /// `PODSIM_KEEP_GOING`: whether a search goes on after a failure.
    pub keep_going: bool,
    /// `PODSIM_REPLAY`: a saved failure to run in their place.
    pub replay: Option<PathBuf>,
    /// `PODSIM_LOG`: the least that a log line has to be for a failure to show it.
    pub log: Option<LevelFilter>,
    /// `PODSIM_HTML`: the folder for a page of each Rust test.
    pub html: Option<PathBuf>,
    /// `PODSIM_TRACE`: the folder for a trace of each Rust test.
    pub trace: Option<PathBuf>,
}

/// A variable with a value that it cannot have.
#[derive(Debug, thiserror::Error)]
#[error("{name} cannot be {value:?}: {cause}")]
pub struct VariableError {
    name: &'static str,
    value: OsString,
    #[source]
    cause: Box<dyn Error + Send + Sync>,
}

impl Environment {
    /// The variable that names a saved failure.
    pub const REPLAY: &str = "PODSIM_REPLAY";

    /// Reads them. An empty one is not set.
    pub fn read() -> Result<Self, VariableError> {
        Ok(Self {
            seed: variable("PODSIM_SEED")?,
            seeds: variable("PODSIM_SEEDS")?,
            shard: variable("PODSIM_SHARD")?,
            keep_going: env::var_os("PODSIM_KEEP_GOING")
                .is_some_and(|it| !it.is_empty() && it != "0"),
            replay: path(Self::REPLAY),
            log: variable("PODSIM_LOG")?,
            html: path("PODSIM_HTML"),
            trace: path("PODSIM_TRACE"),
        })
    }
}

pub(super) fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn variable<T: FromStr<Err: Error + Send + Sync + 'static>>(
    name: &'static str,
) -> Result<Option<T>, VariableError> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let parsed = value.to_string_lossy().parse::<T>();
    parsed.map(Some).map_err(|cause| VariableError { name, value, cause: cause.into() })
}
