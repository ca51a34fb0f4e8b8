//! A pool's settings for the Restart strategy.

use std::{collections::BTreeMap, time::Duration};

use kube::api::DynamicObject;
use podsim_kube::duration;
use serde_json::Value;

use super::EXEC_TIMEOUT;
use crate::model::{annotation, keys};

/// The longest that the kubelet waits before it starts a container again.
const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Config {
    pub blacklist: Vec<String>,
    pub retry_interval: Duration,
    pub max_retries: u32,
    pub command: Vec<String>,
    pub include_sidecars: bool,
    deadline: Option<Duration>,
    /// What could not be read, and so has its default.
    pub mistakes: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            blacklist: Vec::new(),
            retry_interval: Duration::from_secs(30),
            max_retries: 3,
            command: vec!["kill".into(), "1".into()],
            include_sidecars: false,
            deadline: None,
            mistakes: Vec::new(),
        }
    }
}

impl Config {
    pub fn of(pool: &DynamicObject) -> Self {
        annotation(&pool.metadata, keys::RESTART_CONFIG).map(Self::parse).unwrap_or_default()
    }

    pub fn parse(text: &str) -> Self {
        let mut config = Self::default();
        let place = format!("annotation {}", keys::RESTART_CONFIG);
        match serde_json::from_str::<BTreeMap<String, Value>>(text) {
            Err(cause) => config.mistakes.push(format!("{place}: {cause}; using the defaults")),
            Ok(settings) => {
                for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_null()) {
                    if let Err(cause) = config.set(&key.to_lowercase(), value) {
                        config.mistakes.push(format!("{place}: {key}: {cause}; ignoring it"));
                    }
                }
            }
        }
        config
    }

    fn set(&mut self, key: &str, value: Value) -> Result<(), crate::Error> {
        match key {
            "blacklist" => self.blacklist = serde_json::from_value(value)?,
            "includesidecars" => self.include_sidecars = serde_json::from_value(value)?,
            "retryinterval" => self.retry_interval = span(value)?.unwrap_or(self.retry_interval),
            "deadline" => self.deadline = span(value)?.filter(|span| !span.is_zero()),
            "maxretries" => {
                if let count @ 1.. = serde_json::from_value::<i32>(value)? {
                    self.max_retries = count.unsigned_abs();
                }
            }
            "restartcommand" => {
                let command: Vec<String> = serde_json::from_value(value)?;
                if !command.is_empty() {
                    self.command = command;
                }
            }
            _ => return Err("there is no such setting".into()),
        }
        Ok(())
    }

    /// How long one recycle may take. The default outlasts every attempt and a back-off after it.
    pub fn deadline(&self) -> Duration {
        let attempt = self.retry_interval.saturating_add(EXEC_TIMEOUT);
        let attempts = attempt.saturating_mul(self.max_retries);
        self.deadline.unwrap_or(attempts.saturating_add(LONGEST_BACK_OFF))
    }
}

/// None if it is empty, and zero if it is negative.
fn span(value: Value) -> Result<Option<Duration>, crate::Error> {
    let text: String = serde_json::from_value(value)?;
    Ok(match text.strip_prefix('-') {
        Some(magnitude) => duration::parse(magnitude).map(|_| Some(Duration::ZERO))?,
        None if text.is_empty() => None,
        None => Some(duration::parse(&text)?),
    })
}
