//! podsim beside its peers, and beside itself at another size. Prints rows for the table of
//! `cargo xtask bench`, which builds the programs that these variables name.

mod client;
mod process;
mod programs;
mod row;
mod scale;
mod seeds;
mod servers;
mod socket;
mod stories;
#[path = "../../fake-client/src/workload.rs"]
mod workload;

use std::{
    env,
    path::{Path, PathBuf},
    process::ExitCode,
};

use row::Row;

/// As in the `podsim` binary, and in the peer's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = Vec<Row>> = std::result::Result<T, workload::Error>;

type Comparison = fn() -> Result;

const COMPARISONS: [(&str, Comparison); 8] = [
    ("client", client::compare),
    ("socket", socket::compare),
    ("stories", stories::recorded),
    ("idle", stories::idle),
    ("seeds", seeds::compare),
    ("scale", scale::pods),
    ("memory", scale::seeds),
    ("programs", programs::compare),
];

fn path_in(variable: &str) -> Result<PathBuf> {
    Ok(env::var_os(variable).ok_or_else(|| format!("{variable} is not set"))?.into())
}

fn podsim_binary() -> Result<PathBuf> {
    path_in("PODSIM_BINARY")
}

fn scenario_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(name)
}

fn main() -> ExitCode {
    if podsim_binary().is_err() {
        eprintln!("the comparisons are passed over; `cargo xtask bench` runs them");
        return ExitCode::SUCCESS;
    }
    let chosen: Vec<_> = env::args().skip(1).collect();
    let mut code = ExitCode::SUCCESS;
    for (name, compare) in COMPARISONS.iter().filter(|it| chosen.iter().any(|name| name == it.0)) {
        eprintln!("comparing: {name}");
        match compare() {
            Ok(rows) => rows.iter().for_each(|row| println!("{row}")),
            Err(error) => {
                eprintln!("error: `{name}` was not measured: {error}");
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
