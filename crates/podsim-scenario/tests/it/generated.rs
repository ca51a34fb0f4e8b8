//! Generated stories keep the built-in invariants, and the cluster settles after each.

use std::{path::Path, sync::Arc, time::Duration};

use podsim_scenario::{Options, Registry, generate, parse, simulate};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

/// Half of the hour that a story waits before its last expectations.
const QUIET: Duration = Duration::from_mins(30);

fn config() -> Config {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u32>().unwrap());
    Config {
        cases: number("PODSIM_CASES").unwrap_or(200),
        rng_seed: RngSeed::Fixed(number("PODSIM_SEED").unwrap_or(0).into()),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_workload_recovers_and_then_nothing_changes(text in generate::scenario()) {
        let registry = Registry::default();
        let loaded = parse(Path::new("generated.yaml"), text.as_str(), &registry);
        let scenario = loaded.map_err(|mistakes| TestCaseError::fail(format!("{mistakes:?}")))?.scenario;
        let outcome = simulate(&Arc::new(scenario), &registry, Options { timeline: true, ..Options::default() });
        if let Some(failure) = outcome.failure {
            return Err(TestCaseError::fail(failure.to_string()));
        }
        let timeline = outcome.timeline.unwrap();
        let last = timeline.entries().last().unwrap();
        prop_assert!(last.at() + QUIET < outcome.elapsed, "it has not settled: {} {}", last.object(), last.change());
    }
}
