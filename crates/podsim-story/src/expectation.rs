//! What a scenario asks of the cluster's objects.

use std::{fmt, time::Duration};

use podsim_kube::Selector;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Map, Value, json};

use crate::form::{Invalid, NodeName, Time, Variable};
use crate::schema;
use crate::spelling::{is_default, key_of};
use crate::subject::{Subject, SubjectKeys};

/// The kind under which the messages at a scenario's sink appear as objects.
#[doc(hidden)]
pub const SINK_KIND: &str = "sink.podsim";

/// A statement about some objects, which holds or does not at any moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "ExpectationKeys", into = "ExpectationKeys")]
pub struct Expectation {
    /// The objects.
    pub subject: Subject,
    /// How many of them must pass the checks. With `None`: all, and there must be one.
    pub count: Option<Bounds>,
    /// What an object must pass, all at the same moment. No two may be of one kind.
    pub checks: Vec<Check>,
}

impl Expectation {
    /// The subject exists, and all of it passes the checks.
    pub fn new(subject: Subject, checks: impl Into<Vec<Check>>) -> Self {
        Self { subject, count: None, checks: checks.into() }
    }

    /// Only so many of the subject have to pass.
    #[must_use]
    pub fn count(self, count: Bounds) -> Self {
        Self { count: Some(count), ..self }
    }

    /// The subject does not exist.
    pub fn absent(subject: Subject) -> Self {
        Self::new(subject, []).count(Bounds::exactly(0))
    }

    /// The sink has received a message that contains `part`.
    pub fn at_sink(part: Value) -> Self {
        let messages = Subject::selected(SINK_KIND, Selector::default());
        Self::new(messages, [Check::Match(part)]).count(Bounds::at_least(1))
    }
}

/// The `expect` step: an expectation and its timing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expect {
    /// What must hold.
    #[serde(flatten)]
    pub expectation: Expectation,
    /// How long the step waits for the expectation to hold; 5m unless given.
    #[serde(default = "default_within", skip_serializing_if = "is_default_within", with = "Time")]
    pub within: Duration,
    /// How long the expectation must then keep holding.
    #[serde(rename = "for", default, skip_serializing_if = "is_default", with = "Time")]
    pub lasting: Duration,
    /// Keeps the name of the first created object that passes, as `$NAME` for later steps.
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Variable>")]
    pub keep_as: Option<String>,
}

impl Expect {
    /// How long an `expect` waits unless it says otherwise.
    pub const DEFAULT_WITHIN: Duration = Duration::from_mins(5);
}

fn default_within() -> Duration {
    Expect::DEFAULT_WITHIN
}

fn is_default_within(within: &Duration) -> bool {
    *within == Expect::DEFAULT_WITHIN
}

impl From<Expectation> for Expect {
    fn from(expectation: Expectation) -> Self {
        Self { expectation, within: Self::DEFAULT_WITHIN, lasting: Duration::ZERO, keep_as: None }
    }
}

/// One test of one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Check {
    /// The object contains this partial object.
    Match(
        #[schemars(title = "a partial object", extend("type" = "object", "minProperties" = 1))]
        Value,
    ),
    /// `status.phase` is this.
    Phase(String),
    /// The `Ready` condition is `True`, or for `false` is not.
    Ready(bool),
    /// The pod's RESTARTS column in kubectl says this.
    Restarts(Bounds),
    /// The pod is bound to this node.
    Node(#[schemars(with = "NodeName")] String),
    /// kubectl's STATUS column says this, for a pod, node, job, namespace, claim or volume.
    Status(String),
    /// The object has such an Event.
    #[schemars(extend("anyOf" = [{"required": ["reason"]}, {"required": ["message"]}]))]
    Event {
        /// The Event's reason.
        #[serde(skip_serializing_if = "is_default")]
        reason: Option<String>,
        /// A glob for the Event's message.
        #[serde(skip_serializing_if = "is_default")]
        message: Option<String>,
    },
    /// A container's log has such a line.
    #[schemars(extend("x-short" = "line"))]
    Logs {
        /// A glob for a whole line.
        line: String,
        /// The container, which may be left out where there is only one.
        #[serde(skip_serializing_if = "is_default")]
        container: Option<String>,
        /// Reads the log of the run before.
        #[serde(default, skip_serializing_if = "is_default")]
        previous: bool,
    },
    /// What a view, such as `diagnosis`, says of the pod contains this.
    #[serde(skip)]
    View {
        /// The view's key.
        key: String,
        /// The partial value.
        partial: Value,
    },
}

impl Check {
    /// The key that names this check in a file.
    pub fn key(&self) -> String {
        if let Self::View { key, .. } = self { key.clone() } else { key_of(self) }
    }
}

/// A range of whole numbers, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "BoundsForms", into = "BoundsForms")]
pub struct Bounds {
    /// The least.
    pub min: u64,
    /// The most, if there is a most.
    pub max: Option<u64>,
}

impl Bounds {
    /// Just this number.
    pub const fn exactly(number: u64) -> Self {
        Self { min: number, max: Some(number) }
    }

    /// This number or any greater one.
    pub const fn at_least(min: u64) -> Self {
        Self { min, max: None }
    }

    /// Whether `number` lies within.
    pub fn contains(self, number: u64) -> bool {
        self.min <= number && self.max.is_none_or(|max| number <= max)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, None) => write!(f, "at least {min}"),
            (min, Some(max)) if min == max => write!(f, "{min}"),
            (0, Some(max)) => write!(f, "at most {max}"),
            (min, Some(max)) => write!(f, "{min} to {max}"),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum BoundsForms {
    #[schemars(title = "a count")]
    Exactly(u64),
    #[schemars(title = "a range")]
    Range {
        #[serde(default, skip_serializing_if = "is_default")]
        min: u64,
        #[serde(skip_serializing_if = "is_default")]
        max: Option<u64>,
    },
}

impl From<BoundsForms> for Bounds {
    fn from(written: BoundsForms) -> Self {
        match written {
            BoundsForms::Exactly(number) => Self::exactly(number),
            BoundsForms::Range { min, max } => Self { min, max },
        }
    }
}

impl From<Bounds> for BoundsForms {
    fn from(Bounds { min, max }: Bounds) -> Self {
        if max == Some(min) { Self::Exactly(min) } else { Self::Range { min, max } }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(title = "an expectation", extend("x-views" = true), transform = about_objects_or_the_sink)]
struct ExpectationKeys {
    #[serde(flatten)]
    subject: SubjectKeys,
    /// In place of a subject and its checks: the sink has received a message with these fields.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(title = "a part of a message, such as `{type: failed}`", extend("type" = "object"))]
    sink: Option<Value>,
    #[serde(flatten, serialize_with = "write_checks", deserialize_with = "read_checks")]
    #[schemars(schema_with = "any_checks")]
    checks: Vec<Check>,
    /// How many of a set must pass. Without a count all must, and there must be one.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-not-with" = ["absent"]))]
    count: Option<Bounds>,
    /// There is no such object, or for `false` there is one.
    #[serde(skip_serializing_if = "is_default")]
    absent: Option<bool>,
}

impl TryFrom<ExpectationKeys> for Expectation {
    type Error = Invalid;

    fn try_from(keys: ExpectationKeys) -> Result<Self, Invalid> {
        let mut expectation = match keys.sink {
            Some(part) => Self::at_sink(part),
            None => Self::new(keys.subject.try_into()?, []),
        };
        expectation.checks.extend(keys.checks);
        expectation.count = match keys.absent {
            Some(true) => Some(Bounds::exactly(0)),
            Some(false) if expectation.checks.is_empty() => Some(Bounds::at_least(1)),
            _ => keys.count.or(expectation.count),
        };
        Ok(expectation)
    }
}

impl From<Expectation> for ExpectationKeys {
    fn from(Expectation { subject, mut count, mut checks }: Expectation) -> Self {
        let absent = count.take_if(|count| checks.is_empty() && *count == Bounds::exactly(0));
        let (subject, sink) = match &mut checks[..] {
            [Check::Match(part)] if subject.kind == SINK_KIND => {
                let part = part.take();
                checks.clear();
                (SubjectKeys::default(), Some(part))
            }
            _ => (subject.into(), None),
        };
        Self { subject, sink, checks, count, absent: absent.map(|_| true) }
    }
}

fn write_checks<S: Serializer>(checks: &[Check], serializer: S) -> Result<S::Ok, S::Error> {
    let mut entries: Vec<(String, Value)> = Vec::new();
    for check in checks {
        let key = check.key();
        if entries.iter().any(|(earlier, _)| *earlier == key) {
            return Err(ser::Error::custom(format!("an expectation has two checks `{key}`")));
        }
        let value = match check {
            Check::View { partial, .. } => partial.clone(),
            _ => json!(check)[&key].take(),
        };
        entries.push((key, value));
    }
    serializer.collect_map(entries)
}

/// Checks come in the order of their declaration, which has the cheap ones first.
fn read_checks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Check>, D::Error> {
    let (mut entries, mut checks) = (Map::deserialize(deserializer)?, Vec::new());
    for key in schema::keys_under(schema::of::<Check>(), "oneOf") {
        if let Some(entry) = entries.remove_entry(key) {
            checks.push(Check::deserialize(Value::from_iter([entry])).map_err(de::Error::custom)?);
        }
    }
    checks.extend(entries.into_iter().map(|(key, partial)| Check::View { key, partial }));
    Ok(checks)
}

fn any_checks(generator: &mut SchemaGenerator) -> Schema {
    let mut checks = Check::json_schema(generator);
    schema::merge_variants(&mut checks);
    checks.remove("oneOf");
    checks
}

fn about_objects_or_the_sink(schema: &mut Schema) {
    if let Some(Value::Array(subjects)) = schema.get_mut("oneOf") {
        subjects.push(json!({"required": ["sink"]}));
    }
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.remove("limit");
    }
}
