//! A whole scenario.

use std::{borrow::Cow, collections::BTreeSet, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::form::{BuiltInName, Invalid, Namespace, Time};
use crate::spelling::{Flag, is_default};
use crate::{Behavior, BuiltIn, Expectation, Faults, NodeGroup, NodeSpec, Step, WriteError};

/// The version of the format that these types spell.
pub const VERSION: u64 = 1;

/// One story, told top to bottom. The default has one node, and nothing happening on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a scenario")]
pub struct Story {
    /// The format's version.
    pub version: Version,
    /// One sentence, shown in results. By default it is the file's name.
    #[serde(default)]
    pub description: String,
    /// Decides ties, delays and generated names, unless `--seed` is given. A search starts from it.
    /// The default is 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed: u64,
    /// How far a run may go before it is stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// The cluster that the story starts with.
    #[serde(flatten)]
    pub cluster: ClusterSpec,
    /// The code under test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub controllers: Vec<ControllerSpec>,
    /// Makes `within` start anew after each fault with an `nth`, as it does after a drawn one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outlast_faults: bool,
    /// Makes a scripted fault that never strikes only a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults_may_miss: bool,
    /// What goes wrong for the code under test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Faults,
    /// Checks over the whole run, beside the cluster's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invariants: Vec<Invariant>,
    /// What happens, in order.
    #[schemars(length(min = 1))]
    pub steps: Vec<Step>,
}

impl Story {
    /// The story as a file that needs no other. It ends with the steps.
    ///
    /// # Errors
    /// If an expectation has two checks of one kind.
    pub fn to_yaml(&self) -> Result<String, WriteError> {
        podsim_kube::yaml::to_string(self)
    }
}

/// The version of the format, which is always [`VERSION`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u64", into = "u64")]
#[schemars(inline, extend("const" = VERSION))]
pub struct Version;

impl TryFrom<u64> for Version {
    type Error = Invalid;

    fn try_from(number: u64) -> Result<Self, Invalid> {
        let unknown = || Invalid::new(format!("unknown version {number} of the format"));
        (number == VERSION).then_some(Self).ok_or_else(unknown)
    }
}

impl From<Version> for u64 {
    fn from(_: Version) -> Self {
        VERSION
    }
}

/// The cluster that a run starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "a cluster")]
pub struct ClusterSpec {
    /// Where objects without a namespace go, `default` unless given. It exists from the start.
    #[serde(skip_serializing_if = "is_default_namespace")]
    #[schemars(with = "Namespace")]
    pub namespace: String,
    /// The machines. By default there is one, `node-1`.
    #[serde(skip_serializing_if = "is_one_default_node")]
    #[schemars(with = "Vec<NodeGroup>", extend("x-single" = true))]
    pub nodes: Vec<NodeSpec>,
    /// The built-in controllers to switch off, such as `scheduler` or `deployment`.
    #[serde(rename = "disable", skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<BuiltInName>", extend("x-single" = true))]
    pub disabled: BTreeSet<BuiltIn>,
    /// What containers do. The first behavior that matches wins.
    #[serde(skip_serializing_if = "is_default")]
    pub behaviors: Vec<Behavior>,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self {
            namespace: "default".to_owned(),
            nodes: vec![NodeSpec::default()],
            disabled: BTreeSet::new(),
            behaviors: Vec::new(),
        }
    }
}

fn is_default_namespace(namespace: &str) -> bool {
    namespace == "default"
}

fn is_one_default_node(nodes: &[NodeSpec]) -> bool {
    nodes == [NodeSpec::default()]
}

/// A controller that a scenario lists: `NAME`, or `NAME: SETTINGS`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct ControllerSpec {
    /// The name under which the controller is registered.
    pub name: String,
    /// What the scenario says after the name; null if nothing.
    pub settings: Value,
}

impl Serialize for ControllerSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.settings {
            Value::Null => serializer.serialize_str(&self.name),
            settings => serializer.collect_map([(&self.name, settings)]),
        }
    }
}

impl TryFrom<Value> for ControllerSpec {
    type Error = Invalid;

    fn try_from(written: Value) -> Result<Self, Invalid> {
        let only = match written {
            Value::String(name) => Some((name, Value::Null)),
            Value::Object(entries) if entries.len() == 1 => entries.into_iter().next(),
            _ => None,
        };
        let wrong = || Invalid::new("a controller is one name, with its settings below it");
        only.map(|(name, settings)| Self { name, settings }).ok_or_else(wrong)
    }
}

impl JsonSchema for ControllerSpec {
    fn schema_name() -> Cow<'static, str> {
        "ControllerSpec".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            {"type": "string", "title": "a controller's name"},
            {"type": "object", "title": "a name with settings"},
        ]})
    }
}

/// A check over the whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "an invariant")]
#[non_exhaustive]
pub enum Invariant {
    /// The expectation holds after every write, from when its subject first exists.
    Always(Expectation),
    /// The expectation holds after no write. Without a `count`, one object of a set is enough to break it.
    Never(Expectation),
    /// The expectation comes to hold, and from then on holds after every write.
    Stays(Expectation),
    /// The code under test stops writing this soon after the last step and the last fault.
    Settles(Settles),
    /// The run ends with the objects that it ends with without faults.
    #[serde(with = "Flag::<true>")]
    EndsAsWithoutFaults,
}

/// How soon the code under test has to stop writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Settles {
    /// Within an hour.
    Eventually,
    /// It need not, even where faults are drawn.
    Never,
    /// Within this time.
    #[serde(untagged)]
    Within(#[serde(with = "Time")] Duration),
}

/// The bounds of a run. Passing one fails it, so that nothing runs for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "the budget")]
pub struct Budget {
    /// How much time may pass in the cluster.
    #[serde(with = "Time")]
    pub time: Duration,
    /// How many writes there may be, beside an allowance that grows with the size of the cluster.
    pub writes: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { time: Duration::from_hours(10_000), writes: 200_000 }
    }
}
