//! Runs one scenario over many seeds, and shows what that came to.

use std::io;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use podsim_kube::printable;
use podsim_scenario::{Explored, Loaded, Options, Registry, Scenario, Shrunk, explore, simulate};
use podsim_sim::explore::{Search, save};

use super::{Args, results};
use crate::terminal;

/// Returns whether every seed passed.
pub fn run(loaded: &Loaded, registry: &Registry, args: &Args) -> bool {
    let mut scenario = loaded.scenario.clone();
    scenario.seed = args.seed.unwrap_or(scenario.seed);
    let search = Search { seeds: args.seeds, shard: args.shard, ..Search::default() };
    let bar = progress_bar(loaded, search.shard.share_of(search.seeds));
    let Explored { summary, failed, .. } = explore(&scenario, registry, &search, &|| bar.inc(1));
    bar.finish_and_clear();

    results::heading(loaded, failed.is_none(), "");
    summary.to_string().lines().for_each(|line| terminal::print(format_args!("     {line}")));
    summary.warnings().for_each(terminal::warning);
    if args.timeline {
        let shown = failed.as_ref().map_or(Arc::new(scenario), |shrunk| shrunk.scenario.clone());
        let options = Options { timeline: true, ..Options::default() };
        simulate(&shown, registry, options).timeline.into_iter().for_each(terminal::print);
    }
    if let Some(shrunk) = &failed {
        show_failure(loaded, shrunk);
    }
    failed.is_none()
}

/// It is drawn only on a terminal.
fn progress_bar(loaded: &Loaded, seeds: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} seeds, {eta} left");
    ProgressBar::new(seeds)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(printable(&loaded.path.to_string_lossy()).into_owned())
}

fn show_failure(loaded: &Loaded, Shrunk { finding, scenario, .. }: &Shrunk) {
    terminal::print(finding);
    results::how_to_replay(loaded, finding.seed);
    if scenario.steps == loaded.scenario.steps && scenario.faults == loaded.scenario.faults {
        return;
    }
    match save_shrunk(loaded, scenario) {
        Ok(path) => terminal::print(format_args!(
            "shrunk to {} of {} steps: podsim run {}\n",
            scenario.steps.len(),
            loaded.scenario.steps.len(),
            printable(&podsim_kube::shell_word(&path.to_string_lossy()))
        )),
        Err(cause) => terminal::warning(&format!("cannot save the shrunk scenario: {cause}")),
    }
}

fn save_shrunk(loaded: &Loaded, scenario: &Scenario) -> io::Result<std::path::PathBuf> {
    let name = loaded.path.file_stem().unwrap_or_default().to_string_lossy();
    save(&name, &scenario.to_yaml().map_err(io::Error::other)?)
}
