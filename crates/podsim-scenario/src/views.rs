//! Views of a pod that expectations can ask about, and the classifier's three.

use std::fmt::Display;

use podsim_classify::{
    Cause, Confidence, Context, Diagnosis, Fault, Health, HealthStatus, Retry, Role, Stage,
    Startup, State,
};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};
use serde_json::{Value, json};

use crate::PodFacts;

/// The words that a field may hold; none, if it may hold anything.
pub type Choices = fn() -> &'static [&'static str];

/// Describes a pod as JSON. An expectation names it by its key, and gives a part of that JSON.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Makes the JSON.
    pub describe: fn(&PodFacts<'_>) -> Value,
    /// Its top-level fields, by which a misspelt expectation is caught before the run.
    pub fields: &'static [(&'static str, Choices)],
    /// Whether it needs the Events about the pod's node, which take time to parse.
    pub reads_node_events: bool,
}

pub(crate) const CLASSIFIER: [(&str, View); 3] =
    [("startup", STARTUP), ("health", HEALTH), ("diagnosis", DIAGNOSIS)];

/// What `diagnosis.container.role` may be.
pub(crate) const ROLES: Choices = variants::<Role>;

const ANY: Choices = || &[];

const STARTUP: View = View {
    describe: |facts| json!(Startup::of_pod(facts.pod)),
    fields: &[
        ("stage", variants::<Stage>),
        ("reason", ANY),
        ("message", ANY),
        ("startedAt", ANY),
        ("logsAvailable", ANY),
    ],
    reads_node_events: false,
};

const HEALTH: View = View {
    describe: |facts| json!(Health::of(facts.pod)),
    fields: &[("status", variants::<HealthStatus>), ("message", ANY)],
    reads_node_events: false,
};

const DIAGNOSIS: View = View {
    describe: |facts| {
        let context =
            Context::at(facts.now).node(facts.node).nodes(facts.nodes).events(facts.events);
        json!(Diagnosis::of(facts.pod, &context))
    },
    fields: &[
        ("state", variants::<State>),
        ("cause", variants::<Cause>),
        ("fault", variants::<Fault>),
        ("retry", variants::<Retry>),
        ("confidence", variants::<Confidence>),
        ("container", ANY),
        ("summary", ANY),
        ("evidence", ANY),
        ("also", ANY),
    ],
    reads_node_events: false,
};

/// The spellings of an enum's variants. serde lists them when it is given one that is not there.
fn variants<T: DeserializeOwned>() -> &'static [&'static str] {
    #[derive(Debug, thiserror::Error)]
    #[error("one of {0:?}")]
    struct Listed(&'static [&'static str]);

    impl de::Error for Listed {
        fn custom<M: Display>(_: M) -> Self {
            Self(&[])
        }

        fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
            Self(expected)
        }
    }

    T::deserialize(StrDeserializer::<Listed>::new("")).err().map_or(&[], |listed| listed.0)
}
