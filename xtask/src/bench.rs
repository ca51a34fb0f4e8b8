//! `cargo xtask bench`: builds podsim and its peers, runs the benchmarks, and prints one table.

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use serde::Deserialize;

use crate::cargo::{cargo, root};

/// Run the benchmarks and the comparisons in a release build, and print one table
#[derive(clap::Args)]
pub struct Args {
    /// Which to run [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Requests in process, beside kube-fake-client
    Client,
    /// Start-up and creates, beside `kube-apiserver` and `etcd` from PATH
    Socket,
    /// The recorded stories, beside their real duration
    Stories,
    /// An idle week, beside an hour
    Idle,
    /// Seeds a second, beside their requests alone
    Seeds,
    /// 150,000 pods, beside a tenth of them
    Scale,
    /// The memory for 100,000 seeds, beside that for 1,000
    Memory,
    /// `kube-controller-manager`, `kopf` and `python3` from PATH, on virtual time
    Programs,
    /// criterion: the project's scenarios
    Scenarios,
    /// criterion: a pass of the warm pool
    Recycle,
    /// criterion: a cycle of each eviction strategy
    Evict,
    /// criterion: the reporter's queue
    Report,
}

impl Part {
    fn is_criterion(self) -> bool {
        matches!(self, Self::Scenarios | Self::Recycle | Self::Evict | Self::Report)
    }

    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// A line of `cargo --message-format=json`.
#[derive(Deserialize)]
struct Message {
    target: Option<Target>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

/// The programs that a build has made.
struct Built(Vec<Message>);

impl Built {
    fn by(arguments: &str) -> anyhow::Result<Self> {
        let mut build = cargo();
        build.args(["build", "--release", "--locked", "--message-format=json-render-diagnostics"]);
        let (lines, is_built) = run(build.args(arguments.split(' ')))?;
        ensure!(is_built, "the build failed");
        Ok(Self(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
    }

    fn program(&self, name: &str) -> anyhow::Result<&PathBuf> {
        let mut named =
            self.0.iter().filter(|it| it.target.as_ref().is_some_and(|it| it.name == name));
        named.find_map(|it| it.executable.as_ref()).with_context(|| format!("{name} was not built"))
    }
}

/// Gives its output, and whether it succeeded.
fn run(command: &mut Command) -> anyhow::Result<(String, bool)> {
    let output = command.current_dir(root()).stderr(Stdio::inherit()).output();
    let output =
        output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok((String::from_utf8(output.stdout)?, output.status.success()))
}

pub fn bench(args: &Args) -> anyhow::Result<ExitCode> {
    let parts = if args.parts.is_empty() { Part::value_variants() } else { &args.parts };
    let benches: String =
        parts.iter().map(|part| format!(" --bench {}", target_of(*part))).collect();
    let built =
        Built::by(&format!("--package podsim-benches --package podsim-cli --bin podsim{benches}"))?;
    let peer = parts
        .contains(&Part::Client)
        .then(|| Built::by("--manifest-path benches/fake-client/Cargo.toml --target-dir target"));
    let peer = peer.transpose()?;

    let mut table =
        "| work | podsim | beside | ratio | target |\n|---|---|---|---|---|\n".to_owned();
    let mut code = ExitCode::SUCCESS;
    for part in parts {
        let mut command = Command::new(built.program(&target_of(*part))?);
        if part.is_criterion() {
            eprintln!("measuring: {}", part.name());
            command.args(["--bench", "--output-format=bencher"]);
        } else {
            command.arg(part.name()).env("PODSIM_BINARY", built.program("podsim")?);
        }
        if let Some(peer) = &peer {
            command.env("PODSIM_FAKE_CLIENT", peer.program("podsim-fake-client")?);
        }
        let (output, has_held) = run(&mut command)?;
        if part.is_criterion() {
            table.extend(output.lines().filter_map(criterion_row));
        } else {
            table += &output;
        }
        if !has_held {
            table += &format!("| `{}` failed, as told above | | | | |\n", part.name());
            code = ExitCode::FAILURE;
        }
    }
    print!("{table}");
    Ok(code)
}

fn target_of(part: Part) -> String {
    if part.is_criterion() { part.name() } else { "compare".to_owned() }
}

/// From `test NAME ... bench: 1,234 ns/iter (+/- 56)`, which gives the median.
fn criterion_row(line: &str) -> Option<String> {
    let (name, figures) = line.strip_prefix("test ")?.split_once(" ... bench:")?;
    let nanoseconds = figures.split_whitespace().next()?.replace(',', "").parse().ok()?;
    Some(format!("| {name} | {:.1?} | | | |\n", Duration::from_nanos(nanoseconds)))
}

#[cfg(test)]
mod tests {
    use super::criterion_row;

    #[test]
    fn only_criterions_results_become_rows() {
        let row = criterion_row("test recycle/pass/100 ... bench:  12,340,000 ns/iter (+/- 5,678)");
        assert_eq!(row.as_deref(), Some("| recycle/pass/100 | 12.3ms | | | |\n"));
        assert_eq!(criterion_row("sink down, 500000 events offered"), None);
    }
}
