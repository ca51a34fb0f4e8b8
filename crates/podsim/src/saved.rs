//! Saved failures. The first line of each file names the test that it is for.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

const HEADER: &str = "# test: ";

/// The name of the running test: the test harness gives it to the test's thread.
pub(crate) fn test_name() -> String {
    std::thread::current().name().unwrap_or("test").replace(['\n', '\r'], " ")
}

pub(crate) fn save(text: &str) -> io::Result<PathBuf> {
    let test = test_name();
    podsim_sim::explore::save(&test, &format!("{HEADER}{test}\n{text}"))
}

/// Whether the file names the running test, or none.
pub(crate) fn is_for_this_test(path: &Path) -> io::Result<bool> {
    let first_line = BufReader::new(File::open(path)?).lines().next().transpose()?;
    let named = first_line.as_deref().and_then(|line| line.strip_prefix(HEADER));
    Ok(named.is_none_or(|test| test == test_name()))
}
