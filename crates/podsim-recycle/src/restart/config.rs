//! A pool's settings for the Restart strategy.

use std::{collections::BTreeMap, time::Duration};

use kube::api::DynamicObject;
use podsim_kube::duration;
use serde_json::Value;

use super::EXEC_TIMEOUT;
use crate::model::{annotation, keys};

/// The longest that the kubelet waits before it starts a container again.
const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);

/// The settings whose defaults leave a pod at least as clean as any other value does.
const SAFE_TO_IGNORE: [&str; 6] =
    ["blacklist", "includesidecars", "keepvolumes", "retryinterval", "deadline", "maxretries"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Config {
    pub blacklist: Vec<String>,
    pub retry_interval: Duration,
    pub max_retries: u32,
    pub command: Vec<String>,
    pub include_sidecars: bool,
    pub keep_volumes: Vec<String>,
    deadline: Option<Duration>,
    /// Whether a mistake may hide a command that cleans more than the default one does.
    pub is_command_in_doubt: bool,
    /// What could not be read.
    pub mistakes: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            blacklist: Vec::new(),
            retry_interval: Duration::from_secs(30),
            max_retries: 3,
            command: vec!["kill".into(), "1".into()],
            include_sidecars: true,
            keep_volumes: Vec::new(),
            deadline: None,
            is_command_in_doubt: false,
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
            Err(cause) => config.doubt(format!("{place}: {cause}")),
            Ok(settings) => {
                for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_null()) {
                    let name = key.to_lowercase();
                    let Err(cause) = config.set(&name, value) else { continue };
                    let mistake = format!("{place}: {key}: {cause}");
                    match SAFE_TO_IGNORE.contains(&name.as_str()) {
                        true => config.mistakes.push(format!("{mistake}; ignoring it")),
                        false => config.doubt(mistake),
                    }
                }
            }
        }
        config
    }

    fn doubt(&mut self, mistake: String) {
        self.is_command_in_doubt = true;
        self.mistakes.push(format!("{mistake}; deleting returned pods until it is mended"));
    }

    fn set(&mut self, key: &str, value: Value) -> Result<(), crate::Error> {
        match key {
            "blacklist" => self.blacklist = serde_json::from_value(value)?,
            "includesidecars" => self.include_sidecars = serde_json::from_value(value)?,
            "keepvolumes" => self.keep_volumes = serde_json::from_value(value)?,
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
