//! Faults as a scenario spells them.

use std::{fmt, time::Duration};

use podsim_kube::{duration, suggest};
use serde_json::{Map, Value};

use super::{
    ClusterEffect, CrashPoint, Effect, Fault, FaultKind, PodDeath, RequestEffect, Staleness, Verb,
    WatchEffect,
};
use crate::behavior::Span;

const VERBS: &[(&str, Verb)] = &[
    ("get", Verb::Get),
    ("list", Verb::List),
    ("watch", Verb::Watch),
    ("create", Verb::Create),
    ("update", Verb::Update),
    ("patch", Verb::Patch),
    ("delete", Verb::Delete),
    ("write", Verb::Write),
];
const CRASH_POINTS: &[(&str, CrashPoint)] = &[
    ("before", CrashPoint::Before),
    ("after", CrashPoint::After),
    ("onEvent", CrashPoint::OnEvent),
];
const DEATHS: &[(&str, PodDeath)] =
    &[("delete", PodDeath::Delete), ("force", PodDeath::Force), ("process", PodDeath::Process)];

/// A mistake in a written fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FaultError {
    /// The key at fault, if it is one key.
    pub key: Option<String>,
    /// What is wrong.
    pub message: String,
}

/// Reads a word that names a kind of fault.
pub fn read_kind(word: &str) -> Result<FaultKind, FaultError> {
    let kinds: Vec<_> = FaultKind::ALL.iter().map(|kind| (kind.name(), *kind)).collect();
    choose(&kinds, word, "kind of fault").map_err(|message| FaultError { key: None, message })
}

/// Reads a mapping that scripts one fault.
pub fn read_fault(value: &Value) -> Result<Fault, FaultError> {
    let Some(map) = value.as_object() else {
        let message = "a scripted fault is a mapping, such as `{error: 500, verb: create}`".into();
        return Err(FaultError { key: None, message });
    };
    let mut keys = Keys { map, known: Vec::new() };
    let kind = keys.fault_kind()?;
    let mut fault = keys.effect(kind)?;
    if !kind.strikes_the_cluster() {
        fault.controller = keys.read("controller", text)?;
        fault.verb = keys.read("verb", |value| choose(VERBS, &text(value)?, "verb"))?;
        fault.kind = keys.read("kind", text)?;
        fault.subresource = keys.read("subresource", text)?;
    }
    if kind == FaultKind::Error {
        let yes = |value: &Value| (*value == true).then_some(()).ok_or("expected `true`".into());
        fault.precondition = keys.read("precondition", yes)?.is_some();
    }
    fault.name = keys.read("name", text)?;
    fault.nth = keys.read("nth", count)?;
    fault.during = keys.read("during", span)?;
    keys.refuse_the_rest(kind)?;
    match fault.verb {
        Some(verb) if !can_strike(fault.effect, verb) => {
            Err(at("verb", format!("this `{kind}` can never strike a {verb}")))
        }
        _ => Ok(fault),
    }
}

fn can_strike(effect: Effect, verb: Verb) -> bool {
    match effect {
        Effect::Request(RequestEffect::LostAnswer { .. }) => verb.is_write(),
        Effect::StaleRead(_) => !verb.is_write(),
        Effect::Watch(_) => verb == Verb::Watch,
        _ => true,
    }
}

fn at(key: &str, message: String) -> FaultError {
    FaultError { key: Some(key.to_owned()), message }
}

/// A fault's mapping, and the keys that were asked of it.
struct Keys<'a> {
    map: &'a Map<String, Value>,
    known: Vec<&'static str>,
}

impl Keys<'_> {
    fn fault_kind(&self) -> Result<FaultKind, FaultError> {
        let mut kinds = FaultKind::ALL.iter().filter(|kind| self.map.contains_key(kind.name()));
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) => Ok(*kind),
            (Some(one), Some(other)) => {
                Err(at(other.name(), format!("`{one}` and `{other}` are two faults; list each")))
            }
            (None, _) => {
                let names = || FaultKind::ALL.iter().map(|kind| kind.name());
                let misspelt = self.map.keys().find_map(|key| Some((key, suggest(key, names())?)));
                Err(match misspelt {
                    Some((key, kind)) => {
                        at(key, format!("unknown key `{key}`; did you mean `{kind}`?"))
                    }
                    None => {
                        let names = names().collect::<Vec<_>>().join(", ");
                        FaultError { key: None, message: format!("a fault needs one of: {names}") }
                    }
                })
            }
        }
    }

    fn effect(&mut self, kind: FaultKind) -> Result<Fault, FaultError> {
        let key = kind.name();
        self.known.push(key);
        let value = self.map.get(key).unwrap_or(&Value::Null);
        let wrong = |message: String| at(key, format!("`{key}`: {message}"));
        Ok(match kind {
            FaultKind::Error => Fault::error(status_code(value).map_err(wrong)?),
            FaultKind::Latency => Fault::latency(time(value).map_err(wrong)?),
            FaultKind::LostAnswer if *value == true => Fault::lost_answer(),
            FaultKind::LostAnswer if *value == 504 => Fault::timed_out_answer(),
            FaultKind::LostAnswer => return Err(wrong("expected `true` or `504`".into())),
            FaultKind::Lag => Fault::lag(time(value).map_err(wrong)?),
            FaultKind::DropWatch if *value == true => Fault::close_watch(),
            FaultKind::DropWatch if *value == 410 => Fault::expire_watch(self.delay("down")?),
            FaultKind::DropWatch => return Err(wrong("expected `true` or `410`".into())),
            FaultKind::StaleRead => Fault::new(Effect::StaleRead(staleness(value).map_err(wrong)?)),
            FaultKind::Crash => Fault::crash(
                text(value)
                    .and_then(|word| choose(CRASH_POINTS, &word, "moment"))
                    .map_err(wrong)?,
                self.delay("down")?,
            ),
            FaultKind::SecondInstance => Fault::second_instance(time(value).map_err(wrong)?),
            FaultKind::KillPod => Fault::kill_pod(
                text(value).and_then(|word| choose(DEATHS, &word, "way to die")).map_err(wrong)?,
                self.delay("after")?,
            ),
            FaultKind::KillNode => {
                Fault::kill_node(time(value).map_err(wrong)?, self.delay("after")?)
            }
        })
    }

    fn delay(&mut self, key: &'static str) -> Result<Duration, FaultError> {
        Ok(self.read(key, time)?.unwrap_or_default())
    }

    fn read<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>, FaultError> {
        self.known.push(key);
        let parsed = self.map.get(key).map(parse).transpose();
        parsed.map_err(|message| at(key, format!("`{key}`: {message}")))
    }

    fn refuse_the_rest(&self, kind: FaultKind) -> Result<(), FaultError> {
        let Some(key) = self.map.keys().find(|key| !self.known.contains(&key.as_str())) else {
            return Ok(());
        };
        let advice = match suggest(key, self.known.iter().copied()) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("it takes {}", self.known.join(", ")),
        };
        Err(at(key, format!("this `{kind}` has no key `{key}`; {advice}")))
    }
}

fn choose<T: Copy>(choices: &[(&str, T)], word: &str, what: &str) -> Result<T, String> {
    let names = || choices.iter().map(|(name, _)| *name);
    let found = choices.iter().find(|(name, _)| *name == word);
    found.map(|(_, choice)| *choice).ok_or_else(|| match suggest(word, names()) {
        Some(name) => format!("unknown {what} `{word}`; did you mean `{name}`?"),
        None => {
            format!("unknown {what} `{word}`; expected {}", names().collect::<Vec<_>>().join(", "))
        }
    })
}

fn word_for<T: PartialEq>(choices: &[(&'static str, T)], choice: &T) -> &'static str {
    choices.iter().find(|(_, known)| known == choice).map_or("", |(name, _)| name)
}

fn text(value: &Value) -> Result<String, String> {
    value.as_str().map(str::to_owned).ok_or_else(|| format!("expected text, found {value}"))
}

fn count(value: &Value) -> Result<u32, String> {
    let count = value.as_u64().and_then(|count| u32::try_from(count).ok());
    count.filter(|count| *count > 0).ok_or_else(|| format!("expected 1 or more, found {value}"))
}

fn status_code(value: &Value) -> Result<u16, String> {
    let code = value.as_u64().and_then(|code| u16::try_from(code).ok());
    code.filter(|code| (400..600).contains(code))
        .ok_or_else(|| format!("expected a status code from 400 to 599, found {value}"))
}

fn time(value: &Value) -> Result<Duration, String> {
    match value {
        Value::String(text) => parse_time(text),
        Value::Number(number) => parse_time(&number.to_string()),
        _ => Err(format!("expected a duration such as `5s`, found {value}")),
    }
}

fn parse_time(text: &str) -> Result<Duration, String> {
    duration::parse(text).map_err(|error| error.to_string())
}

fn staleness(value: &Value) -> Result<Staleness, String> {
    match value.as_object() {
        None => time(value).map(Staleness::Age),
        Some(map) => match map.get("writes") {
            Some(writes) if map.len() == 1 => count(writes).map(Staleness::Writes),
            _ => Err("expected a duration or `{writes: 2}`".into()),
        },
    }
}

fn span(value: &Value) -> Result<Span, String> {
    let Some((from, until)) = value.as_str().and_then(|text| text.split_once("..")) else {
        return Err(format!("expected a span such as `10s..40s` or `10s..`, found {value}"));
    };
    let end = |text: &str| (!text.is_empty()).then(|| parse_time(text)).transpose();
    let span = Span { from: end(from)?.unwrap_or_default(), until: end(until)? };
    if span.until.is_some_and(|until| until <= span.from) {
        return Err("the span must end after it starts".into());
    }
    Ok(span)
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(word_for(VERBS, self))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use {ClusterEffect as C, RequestEffect as R, WatchEffect as W};
        let none = ("", Duration::ZERO);
        let (value, (key, delay)) = match *self {
            Self::Request(R::Error(code)) => (code.to_string(), none),
            Self::Request(R::LostAnswer { timeout: true }) => ("504".into(), none),
            Self::Request(R::LostAnswer { timeout: false }) | Self::Watch(W::Close) => {
                ("true".into(), none)
            }
            Self::Request(R::Latency(time) | R::SecondInstance(time))
            | Self::Watch(W::Lag(time))
            | Self::StaleRead(Staleness::Age(time)) => (duration::format(time), none),
            Self::StaleRead(Staleness::Writes(writes)) => (format!("{{writes: {writes}}}"), none),
            Self::Watch(W::Expire { down }) => ("410".into(), ("down", down)),
            Self::Request(R::CrashBefore { down }) => ("before".into(), ("down", down)),
            Self::Request(R::CrashAfter { down }) => ("after".into(), ("down", down)),
            Self::Watch(W::Crash { down }) => ("onEvent".into(), ("down", down)),
            Self::Cluster(C::DeletePod { force: false, after }) => {
                ("delete".into(), ("after", after))
            }
            Self::Cluster(C::DeletePod { force: true, after }) => {
                ("force".into(), ("after", after))
            }
            Self::Cluster(C::KillProcess { after }) => ("process".into(), ("after", after)),
            Self::Cluster(C::KillNode { down, after }) => {
                (duration::format(down), ("after", after))
            }
        };
        write!(f, "{}: {value}", self.kind())?;
        if !delay.is_zero() {
            write!(f, ", {key}: {}", duration::format(delay))?;
        }
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &Option<String>| text.as_deref().map(yaml_text);
        let during = self.during.map(|Span { from, until }| {
            let until = until.map(duration::format).unwrap_or_default();
            format!("{}..{until}", duration::format(from))
        });
        write!(f, "{{{}", self.effect)?;
        for (key, value) in [
            ("controller", quoted(&self.controller)),
            ("verb", self.verb.map(|verb| verb.to_string())),
            ("kind", quoted(&self.kind)),
            ("subresource", quoted(&self.subresource)),
            ("name", quoted(&self.name)),
            ("precondition", self.precondition.then(|| "true".into())),
            ("nth", self.nth.map(|nth| nth.to_string())),
            ("during", during),
        ] {
            if let Some(value) = value {
                write!(f, ", {key}: {value}")?;
            }
        }
        f.write_str("}")
    }
}

/// Quotes `text` unless YAML reads it as that text inside a flow mapping.
fn yaml_text(text: &str) -> String {
    const OTHER_TYPES: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
        && !OTHER_TYPES.contains(&text);
    if plain { text.to_owned() } else { Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Fault, FaultError> {
        read_fault(&podsim_kube::yaml::read(text.as_bytes()).unwrap()[0].root.to_json())
    }

    #[test]
    fn a_fault_is_written_as_it_was_read() {
        for text in [
            "{error: 500, verb: create, kind: pod, subresource: eviction, nth: 2}",
            "{error: 409, verb: update, precondition: true, nth: 1}",
            "{latency: 1.5s, controller: \"My: operator\", during: 10s..40s}",
            "{lostAnswer: true, verb: write}",
            "{lostAnswer: 504, name: \"no\"}",
            "{lag: 5s, kind: widgets.example.com, during: 10s..}",
            "{dropWatch: true}",
            "{dropWatch: 410, down: 1m, name: \"123\"}",
            "{staleRead: 30s}",
            "{staleRead: {writes: 2}, verb: list}",
            "{crash: after, down: 30s, verb: delete, name: \"db-*\", nth: 1}",
            "{secondInstance: 20s}",
            "{killPod: force, after: 3s, name: web-0}",
            "{killNode: 2m}",
        ] {
            assert_eq!(read(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_mistake_names_its_key_and_its_cause() {
        for (text, key, cause) in [
            ("{eror: 500}", "eror", "did you mean `error`?"),
            ("{error: 200}", "error", "from 400 to 599"),
            ("{error: 500, lag: 1s}", "lag", "two faults"),
            ("{error: 500, down: 1s}", "down", "has no key `down`"),
            ("{error: 500, verb: crate}", "verb", "did you mean `create`?"),
            ("{error: 500, nth: 0}", "nth", "1 or more"),
            ("{lag: 5}", "lag", "unit"),
            ("{lag: 5s, verb: create}", "verb", "can never strike a create"),
            ("{lag: 5s, during: 5s..1s}", "during", "end after it starts"),
            ("{killPod: force, controller: x}", "controller", "has no key"),
        ] {
            let error = read(text).unwrap_err();
            assert_eq!(error.key.as_deref(), Some(key), "{text}");
            assert!(error.message.contains(cause), "{text}: {error}");
        }
    }
}
