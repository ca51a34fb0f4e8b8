//! What the libraries' property tests share.

use podsim_scenario::Simulated;
use std::collections::BTreeMap;

use kube::api::{ApiResource, GroupVersionKind};
use podsim_apiserver::ResourceId;
use podsim_scenario::Timeline;
use podsim_sim::{
    EPOCH, Report,
    faults::{FaultKind, Faults},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        match $holds {
            true => {}
            false => return Err(format!($($why)+)),
        }
    };
}
pub(crate) use ensure;

pub fn from_environment(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// The cases of `PODSIM_SEED`.
pub fn seeded(cases: u32, max_shrink_iters: u32) -> Config {
    let rng_seed = RngSeed::Fixed(from_environment("PODSIM_SEED", 0).into());
    Config { cases, max_shrink_iters, rng_seed, failure_persistence: None, ..Config::default() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Weather {
    Calm,
    Faults,
    /// Every fault, a second instance of the controller among them.
    Overlaps,
}

impl Weather {
    pub fn any() -> impl Strategy<Value = Self> {
        prop_oneof![1 => Just(Self::Calm), 4 => Just(Self::Faults), 1 => Just(Self::Overlaps)]
    }

    pub fn faults(self) -> Faults {
        match self {
            Self::Calm => Faults::none(),
            Self::Faults => Faults::all().without(FaultKind::SecondInstance),
            Self::Overlaps => Faults::all(),
        }
    }
}

/// What the store does not keep parsed of an object's metadata.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub annotations: BTreeMap<String, String>,
}

pub fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// Creates an object in its own namespace, or else in the `usual` one.
pub fn create(world: &Simulated, usual: &str, object: Value) {
    let resource =
        resource(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or(usual).to_owned();
    let id = ResourceId::new(&resource.group, &resource.plural);
    world.server().writer("test").create(&id, &namespace, object).poll_once().unwrap();
}

/// A violation, with the faults and the timeline of its run.
pub fn with_its_story<T>(violation: &str, report: &Report<T>) -> String {
    let mut timeline = Timeline::new(EPOCH, "default");
    report.writes().for_each(|change| timeline.record(change));
    let strikes: Vec<_> = report.strikes.iter().map(|it| format!("{:?} {it}", it.at)).collect();
    format!("{violation}\n{}\n{timeline}", strikes.join("\n"))
}
