//! The values that a scenario spells as text, and the rule for each.

use std::{borrow::Cow, fmt::Display, time::Duration};

use podsim_kube::{Quantity, Selector, alternatives, duration, names};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use crate::{BuiltIn, Subject, behavior::Span};

const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// Why a value has no place in a scenario.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", help.iter().map(|help| format!("; {help}")).collect::<String>())]
#[non_exhaustive]
pub struct Invalid {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

impl Invalid {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None }
    }

    pub(crate) fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }
}

/// Declares each form: what messages call it, more of its schema, and the function that reads it.
macro_rules! forms {
    ($($name:ident = $title:literal, {$($schema:tt)*}, $read:expr;)*) => {
        /// A kind of text. The schema names it under `format`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        pub enum Form {
            $($name,)*
        }

        impl Form {
            /// What `text` stands for, as serde reads it.
            pub fn read(self, text: &str) -> Result<Value, Invalid> {
                match self {
                    $(Self::$name => $read(text),)*
                }
            }
        }

        $(
            pub(crate) enum $name {}

            impl JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    stringify!($name).into()
                }

                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    json_schema!({"type": "string", "format": stringify!($name), "title": $title, $($schema)*})
                }
            }
        )*
    };
}

forms! {
    Time = "a duration such as `30s`", {
        "pattern": r"^\+?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$",
        // A bare 0 needs no unit.
        "type": ["string", "integer"], "maximum": 0,
    }, |text| checked(text, duration::parse(text).map_err(Invalid::new));
    TimeSpan = "a span such as `20s..40s` or `30s..`", {"pattern": r"\.\."},
        |text: &str| checked(text, text.parse::<Span>());
    Amount = "a quantity such as `500m` or `2Gi`", {}, quantity;
    LabelSelector = "a selector such as `app=web,tier!=cache`", {}, selector;
    Reference = "an object such as `deploy/web`", {"pattern": "^[^/]*/[^/* ]+$"},
        |text: &str| checked(text, text.parse::<Subject>());
    Namespace = "a namespace", {}, |text| name(text, "a namespace", names::dns_label);
    NewNode = "a name for a node", {}, |text| name(text, "a node's name", names::dns_subdomain);
    LabelKey = "a label's key", {}, |text| name(text, "a label's key", names::qualified_name);
    LabelValue = "a label's value", {}, |text| name(text, "a label's value", names::label_value);
    TaintLine = "a taint such as `key=value:NoSchedule`", {"pattern": format!(":({})$", TAINT_EFFECTS.join("|"))}, taint;
    CommandLine = "a command", {}, command;
    BuiltInName = "a built-in controller", {"examples": BuiltIn::ALL}, built_in;
    Variable = "a name of letters, digits, `-` and `_`", {}, variable;
    AccountName = "a service account such as `ops/manager`", {}, account;
    EnvName = "an environment variable's name", {}, env_name;
    // Only the reader knows which of these exist.
    NodeName = "a node's name", {}, |text| Ok(json!(text));
    KindName = "a kind", {}, |text| Ok(json!(text));
    ControllerName = "a controller's name", {}, |text| Ok(json!(text));
}

/// Serves both a `Duration` and an `Option` of one.
impl Time {
    pub fn serialize<T, S>(time: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Copy + Into<Option<Duration>>,
        S: Serializer,
    {
        (*time).into().map(duration::format).serialize(serializer)
    }

    pub fn deserialize<'de, T, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: From<Duration>,
        D: Deserializer<'de>,
    {
        duration::parse(&String::deserialize(deserializer)?).map(T::from).map_err(de::Error::custom)
    }
}

pub(crate) fn labels(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": generator.subschema_for::<LabelKey>(),
        "additionalProperties": generator.subschema_for::<LabelValue>(),
    })
}

pub(crate) fn environment(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": generator.subschema_for::<EnvName>(),
        "additionalProperties": {"type": "string"},
    })
}

/// A taint as kubectl writes it, or as a Node does.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Taint")]
#[expect(dead_code, reason = "it only gives the schema of Kubernetes' own type")]
pub(crate) enum TaintForms {
    Line(TaintLine),
    #[schemars(title = "a taint")]
    Keys {
        key: LabelKey,
        value: Option<LabelValue>,
        #[schemars(title = "an effect of a taint", extend("enum" = TAINT_EFFECTS))]
        effect: String,
    },
}

pub(crate) fn command_words(generator: &mut SchemaGenerator) -> Schema {
    let words = json!({"type": "array", "items": {"type": "string"}, "minItems": 1});
    json_schema!({"anyOf": [generator.subschema_for::<CommandLine>(), words]})
}

fn checked<T>(text: &str, parsed: Result<T, Invalid>) -> Result<Value, Invalid> {
    parsed.map(|_| text.into())
}

/// `rules` is one of Kubernetes' checks of a name.
fn name(text: &str, what: &str, rules: fn(&str) -> Vec<String>) -> Result<Value, Invalid> {
    match rules(text).first() {
        Some(rule) => Err(Invalid::new(format!("`{text}` is not valid as {what}")).help(rule)),
        None => Ok(text.into()),
    }
}

fn account(text: &str) -> Result<Value, Invalid> {
    let (namespace, account) = text.split_once('/').unwrap_or(("default", text));
    name(namespace, "a namespace", names::dns_label)?;
    name(account, "a service account's name", names::dns_subdomain).map(|_| text.into())
}

fn env_name(text: &str) -> Result<Value, Invalid> {
    match text.is_empty() || text.contains(['=', '\0']) {
        true => {
            Err(Invalid::new(format!("`{text}` is not valid as an environment variable's name")))
        }
        false => Ok(text.into()),
    }
}

fn quantity(text: &str) -> Result<Value, Invalid> {
    match text.parse::<Quantity>() {
        Ok(quantity) if !quantity.is_negative() => Ok(text.into()),
        _ => Err(Invalid::new(format!("`{text}` is not a quantity such as `500m` or `2Gi`"))),
    }
}

fn selector(text: &str) -> Result<Value, Invalid> {
    let invalid = |cause| Invalid::new(format!("`{text}` is not a valid selector")).help(cause);
    checked(text, text.parse::<Selector>().map_err(invalid))
}

fn taint(text: &str) -> Result<Value, Invalid> {
    let Some((pair, effect)) = text.rsplit_once(':') else {
        let invalid = Invalid::new(format!("the taint `{text}` has no effect"));
        return Err(invalid.help(format!("write `{text}:NoSchedule`")));
    };
    if !TAINT_EFFECTS.contains(&effect) {
        let invalid = Invalid::new(format!("`{effect}` is not an effect of a taint"));
        return Err(invalid.help(alternatives(effect, TAINT_EFFECTS)));
    }
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    name(key, "a taint's key", names::qualified_name)?;
    name(value, "a taint's value", names::label_value)?;
    Ok(json!({"key": key, "value": (!value.is_empty()).then_some(value), "effect": effect}))
}

/// Splits a line as a shell would.
fn command(text: &str) -> Result<Value, Invalid> {
    match shlex::split(text) {
        None => Err(Invalid::new("the command ends within a quote or an escape")),
        Some(words) if words.is_empty() => Err(Invalid::new("the command is empty")),
        Some(words) => Ok(words.into()),
    }
}

fn built_in(text: &str) -> Result<Value, Invalid> {
    text.parse::<BuiltIn>().map(|part| part.name().into()).map_err(|_| {
        let help = alternatives(text, BuiltIn::ALL.iter().map(|part| part.name()));
        Invalid::new(format!("`{text}` is not a built-in controller")).help(help)
    })
}

fn variable(text: &str) -> Result<Value, Invalid> {
    if text.is_empty() || !text.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Err(Invalid::new(format!(
            "`{text}` is not a name of letters, digits, `-` and `_`"
        )));
    }
    Ok(text.into())
}
