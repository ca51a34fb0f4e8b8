//! A `Descheduler` of `podsim-evict`, with a cycle after each interval.

use std::{fs::File, path::Path, time::Duration};

use futures::future::BoxFuture;
use podsim_evict::{Descheduler, Error, Plugins, Policy};
use podsim_kube::{duration, yaml};
use podsim_scenario::{ControllerKind, Wiring};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Evict;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    policy: Value,
    interval: Option<String>,
    #[serde(default)]
    dry_run: bool,
    evictions_in_background: Option<bool>,
    /// The window of the journal, which is kept in the ConfigMap `evict`, or `false` for none.
    #[serde(default)]
    journal: Value,
}

struct Job {
    policy: Policy,
    interval: Duration,
    journal: Option<Duration>,
    settings: Settings,
}

fn job(settings: &Value) -> Result<Job, String> {
    let settings = Option::<Settings>::deserialize(settings).map_err(|error| error.to_string())?;
    let settings = settings.ok_or("it needs a `policy`")?;
    let Settings { policy, interval, journal, .. } = &settings;
    let policy = policy.to_string().parse::<Policy>().map_err(|error| {
        error.mistakes().iter().map(|it| format!("policy.{it}")).collect::<Vec<_>>().join("; ")
    })?;
    if policy.is_idle() {
        let warnings: Vec<_> = policy.warnings().iter().map(ToString::to_string).collect();
        return Err(format!("its policy can never evict a pod: {}", warnings.join("; ")));
    }
    let interval = duration::parse(interval.as_deref().unwrap_or("1m")).ok();
    let interval = interval.filter(|interval| *interval >= Duration::from_secs(1));
    let interval = interval.ok_or("`interval` must be 1s or longer")?;
    let journal = match journal {
        Value::Null | Value::Bool(true) => Some(interval),
        Value::Bool(false) => None,
        window => Some(
            duration::parse(window.as_str().unwrap_or(&window.to_string()))
                .map_err(|error| format!("`journal` must be a duration or `false`: {error}"))?,
        ),
    };
    Ok(Job { policy, interval, journal, settings })
}

impl ControllerKind for Evict {
    fn check(&self, settings: &Value) -> Result<(), String> {
        job(settings).map(drop)
    }

    fn with_files(&self, mut settings: Value, folder: &Path) -> Result<Value, String> {
        let Some(path) = settings["policy"].as_str() else { return Ok(settings) };
        let bytes = File::open(folder.join(path))
            .and_then(|file| yaml::read_bounded(file, yaml::MAX_BYTES))
            .map_err(|error| format!("cannot read {path}: {error}"))?;
        // Only here can a mistake be given its line.
        Policy::read(&bytes, &Plugins::default()).map_err(|error| format!("{path}: {error}"))?;
        let documents = yaml::read(&bytes).map_err(|error| format!("{path}: {error}"))?;
        settings["policy"] = documents.first().map(|it| it.root.to_json()).unwrap_or_default();
        Ok(settings)
    }

    fn schema(&self) -> Value {
        let (duration, flag) = (json!({"type": ["string", "null"]}), json!({"type": "boolean"}));
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["policy"],
            "properties": {
                "policy": {"type": ["object", "string"]},
                "interval": duration,
                "dryRun": flag,
                "evictionsInBackground": flag,
                "journal": {"type": ["string", "integer", "boolean", "null"]},
            },
        })
    }

    fn run(&self, settings: &Value, wiring: Wiring) -> BoxFuture<'static, Result<(), String>> {
        let job = job(settings);
        Box::pin(async move {
            let Job { policy, interval, journal, settings } = job?;
            let namespace = wiring.client.default_namespace().to_owned();
            let descheduler = Descheduler::new(wiring.client, policy)
                .dry_run(settings.dry_run)
                .evictions_in_background(settings.evictions_in_background.unwrap_or(true));
            let mut descheduler = match journal {
                Some(window) => descheduler.journal(&namespace, "evict", window),
                None => descheduler.without_journal(),
            };
            loop {
                descheduler.pause(interval).await;
                if let Err(error) = descheduler.cycle(wiring.clock.now()).await {
                    // As a pod would, it ends on an error, and is started again if a fault was to blame.
                    return Err(describe(&error));
                }
            }
        })
    }
}

fn describe(error: &Error) -> String {
    match std::error::Error::source(error) {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
