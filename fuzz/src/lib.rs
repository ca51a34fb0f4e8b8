//! What the targets share.

use std::path::Path;

use podsim_apiserver::{ApiServer, Config, Seed};
use podsim_kube::{Clock, jiff::Timestamp};
use podsim_scenario::Registry;

/// A new API server, with no cluster beside it.
pub fn server() -> ApiServer {
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    ApiServer::new(Config::bare(clock))
}

/// Either the mistakes can be shown, or the scenario is written back so that it reads the same.
pub fn check_scenario(text: &str) {
    let read = |text| podsim_scenario::parse(Path::new("none/a.yaml"), text, &Registry::default());
    match read(text) {
        Err(mistakes) => assert!(!mistakes.to_string().is_empty()),
        Ok(loaded) => {
            let written = loaded.scenario.to_yaml().expect("it can be written");
            let again = read(&written).unwrap_or_else(|mistakes| panic!("{written}\n{mistakes}"));
            assert_eq!(again.scenario.story, loaded.scenario.story);
        }
    }
}
