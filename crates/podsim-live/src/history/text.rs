//! A history as YAML. Each state is one line, with its time and only the facts that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use podsim_kube::yaml;
use serde::Deserialize;

use super::{History, Life, State};

const VERSION: u64 = 1;

/// Why a text is not a history.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ReadError {
    #[error(transparent)]
    Yaml(#[from] yaml::Error),
    #[error("it is not a history: {0}")]
    Shape(#[from] serde_json::Error),
    #[error("it has version {0}, and this podsim reads version {VERSION}")]
    Version(u64),
    #[error("{0} has no states")]
    NoStates(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u64,
    end: f64,
    objects: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    object: String,
    #[serde(default)]
    events: BTreeMap<String, f64>,
    states: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    at: f64,
    #[serde(flatten)]
    changed: BTreeMap<String, String>,
}

impl History {
    /// Reads what a history displays as.
    pub fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        let document = yaml::objects(bytes)?.into_iter().next().map(|(_, value)| value);
        let file: File = serde_json::from_value(document.unwrap_or_default())?;
        if file.version != VERSION {
            return Err(ReadError::Version(file.version));
        }
        let life = |Entry { object, events, states }| {
            let mut state = State::default();
            let step = |line: Line| {
                state.at = line.at;
                line.changed.into_iter().for_each(|(key, fact)| state.set(&key, fact));
                state.clone()
            };
            match states.into_iter().map(step).collect::<Vec<_>>() {
                states if states.is_empty() => Err(ReadError::NoStates(object)),
                states => Ok(Life { label: object, states, events }),
            }
        };
        let lives = file.objects.into_iter().flatten().map(life).collect::<Result<_, _>>()?;
        Ok(Self { end: file.end, lives })
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = |text: &str| yaml::to_line(text).map_err(|_| fmt::Error);
        writeln!(f, "version: {VERSION}\nend: {}\nobjects:", self.end)?;
        for Life { label, states, events } in &self.lives {
            writeln!(f, "- object: {}", scalar(label)?)?;
            if !events.is_empty() {
                let event = |(reason, at): (&String, _)| Ok(format!("{}: {at}", scalar(reason)?));
                let events = events.iter().map(event).collect::<Result<Vec<_>, fmt::Error>>()?;
                writeln!(f, "  events: {{{}}}", events.join(", "))?;
            }
            writeln!(f, "  states:")?;
            for (before, state) in [&State::default()].into_iter().chain(states).zip(states) {
                write!(f, "  - {{at: {}", state.at)?;
                let keys: BTreeSet<_> = before.facts.keys().chain(state.facts.keys()).collect();
                for key in keys.into_iter().filter(|key| before.get(key) != state.get(key)) {
                    write!(f, ", {}: {}", scalar(key)?, scalar(state.get(key))?)?;
                }
                writeln!(f, "}}")?;
            }
        }
        Ok(())
    }
}
