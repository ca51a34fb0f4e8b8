//! The page and the trace of a test, which `PODSIM_HTML` and `PODSIM_TRACE` ask for.

use std::{
    collections::BTreeMap,
    env, io,
    path::Path,
    sync::{Mutex, PoisonError},
};

use podsim_scenario::page;
use podsim_sim::{
    Report,
    explore::{Environment, Finding, file_stem, write_whole},
};

use crate::{saved::test_name, sim::warn};

/// Writes them for the failure. A search keeps nothing of the runs that pass, so without one
/// `first_run` is called to run `first_seed` again, with its history.
pub(crate) fn write(
    environment: &Environment,
    finding: Option<&Finding>,
    first_seed: u64,
    first_run: impl FnOnce() -> Report<()>,
) {
    if environment.html.is_none() && environment.trace.is_none() {
        return;
    }
    let again;
    let (seed, report, failure) = match finding {
        Some(finding) => (finding.seed, &finding.report, Some(finding.to_string())),
        None => {
            again = first_run();
            (first_seed, &again, again.outcome.as_ref().err().map(|failure| failure.report()))
        }
    };
    let (test, stem) = (test_name(), next_stem());
    let write = |folder: &Path, ending: &str, bytes: io::Result<Vec<u8>>| {
        let path = folder.join(format!("{stem}.{ending}"));
        if let Err(error) = bytes.and_then(|bytes| write_whole(&path, &bytes)) {
            warn(&format!("cannot write {error}"));
        }
    };
    if let Some(folder) = &environment.html {
        let failure = failure.as_deref();
        let page =
            page::render([page::Shown { name: &test, description: "", seed, report, failure }]);
        write(folder, "html", page.map(String::into_bytes).map_err(io::Error::other));
    }
    if let Some(folder) = &environment.trace {
        write(folder, "jsonl", podsim_scenario::trace_of(report));
    }
}

/// Such as `it-backups-runs_once`, after the executable and the test. A test's second search ends
/// in `-2`.
fn next_stem() -> String {
    static TAKEN: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
    let program = env::current_exe().unwrap_or_default();
    let program = program.file_stem().unwrap_or_default().to_string_lossy();
    // Cargo ends the name in a hash, which changes with the build.
    let program = program.rsplit_once('-').map_or(&*program, |(name, _)| name);
    let stem = file_stem(&format!("{program} {}", test_name()));
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    match *taken.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1) {
        1 => stem,
        count => format!("{stem}-{count}"),
    }
}
