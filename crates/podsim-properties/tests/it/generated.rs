//! Generated stories keep the built-in invariants, and the cluster settles after each.

use podsim::{Sim, strategies};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn config() -> Config {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u32>().unwrap());
    Config {
        cases: number("PODSIM_CASES").unwrap_or(200),
        rng_seed: RngSeed::Fixed(number("PODSIM_CASES_SEED").unwrap_or(0).into()),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_story_survives_writing_and_reading(story in strategies::story()) {
        let (text, registry) = (story.to_yaml().unwrap(), podsim::registry());
        let loaded = podsim_scenario::parse("generated.yaml".as_ref(), &text, &registry).unwrap();
        prop_assert_eq!(loaded.scenario.story, story);
    }

    #[test]
    fn every_workload_recovers_and_then_nothing_changes(text in strategies::scenario()) {
        let file = tempfile::NamedTempFile::new().unwrap();
        // Whatever changes after this mark, changes in a cluster that should have settled.
        let mark = "- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settled}}\n- wait: 1h\n";
        std::fs::write(&file, [text.as_str(), mark].concat()).unwrap();
        let timeline = Sim::new().timeline_of(&file, |_| {});
        let last = timeline.entries().last().unwrap();
        prop_assert_eq!(last.object(), "configmap/settled", "it has not settled: {}", last.change());
    }
}
