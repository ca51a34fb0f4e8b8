//! The command after `--`, and the flags that say how it is run.

use std::{ffi::OsString, process::Command, sync::Arc, time::Duration};

use podsim::story::{Invalid, PodSettings, form::Form};
use podsim_kube::{duration, shell_word};
use podsim_process::{HAS_VIRTUAL_TIME, InReach, Program};
use podsim_scenario::Registry;
use podsim_sim::{Io, Pace};

use crate::serve;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "With a COMMAND")]
pub struct Args {
    /// Hold it to what RBAC grants this service account
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "command", value_parser = read_account)]
    service_account: Option<String>,
    /// Run N instances of it side by side
    #[arg(long, value_name = "N", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(PodSettings::MOST_REPLICAS)))]
    replicas: Option<u32>,
    /// Give it an environment variable; this may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "command", value_parser = read_variable)]
    env: Vec<(String, String)>,
    /// How long each of its starts takes
    #[arg(long, value_name = "TIME", requires = "command", value_parser = duration::parse)]
    start_time: Option<Duration>,
    /// How long it has between SIGTERM and SIGKILL [default: 30s]
    #[arg(long, value_name = "TIME", requires = "command", value_parser = duration::parse)]
    grace_period: Option<Duration>,
    /// Let it reach the real network, and this machine's ports
    #[arg(long, requires = "command")]
    allow_network: bool,
    /// Run it in real time, as an ordinary process with the real network, such as for a debugger
    #[arg(long, requires = "command")]
    wall_clock: bool,
    /// As --wall-clock, and the cluster's time passes X times as fast
    #[arg(long, value_name = "X", requires = "command", value_parser = serve::read_speed)]
    speed: Option<f64>,
    /// On the wall clock, run it even where your own kubeconfig cannot be hidden from it
    #[arg(long, requires = "command")]
    unconfined: bool,
    /// The code under test, which finds the cluster through KUBECONFIG or as a pod would
    #[arg(last = true, value_name = "COMMAND", help_heading = None)]
    pub command: Vec<OsString>,
}

fn read_account(text: &str) -> Result<String, Invalid> {
    Form::AccountName.read(text).map(|_| text.to_owned())
}

fn read_variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|it| !it.0.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Args {
    pub fn is_on_the_wall_clock(&self) -> bool {
        !self.command.is_empty() && (self.wall_clock || self.speed.is_some() || !HAS_VIRTUAL_TIME)
    }

    /// Makes the command, if there is one, the code under test.
    pub fn add_to(&self, mut registry: Registry) -> Result<Registry, InReach> {
        let [executable, arguments @ ..] = &self.command[..] else { return Ok(registry) };
        let mut program = Program::new(Command::new(executable).args(arguments));
        if self.is_on_the_wall_clock() {
            program = program.for_the_wall_clock(self.unconfined)?;
            registry.setup.pace = Pace::Wall { speed: self.speed.unwrap_or(1.0) };
        }
        if self.allow_network || self.is_on_the_wall_clock() {
            registry.setup.io = Io::Network;
        }
        let mut settings = PodSettings::default();
        settings.service_account.clone_from(&self.service_account);
        settings.env.extend(self.env.iter().cloned());
        (settings.replicas, settings.start_time, settings.grace_period) =
            (self.replicas, self.start_time, self.grace_period);
        Ok(registry.with_program(Arc::new(program), settings))
    }

    /// What a command line that replays a run has to end with.
    pub fn replay_ending(&self) -> String {
        let values = [
            ("--service-account", self.service_account.clone()),
            ("--replicas", self.replicas.map(|it| it.to_string())),
            ("--start-time", self.start_time.map(duration::format)),
            ("--grace-period", self.grace_period.map(duration::format)),
            ("--speed", self.speed.map(|it| it.to_string())),
        ];
        let variables =
            self.env.iter().map(|(name, value)| ("--env", Some(format!("{name}={value}"))));
        let values = values.into_iter().chain(variables);
        let values =
            values.filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(&value?))));
        let switches = [
            (" --allow-network", self.allow_network),
            (" --wall-clock", self.wall_clock),
            (" --unconfined", self.unconfined),
            (" --", !self.command.is_empty()),
        ];
        let switches = switches.into_iter().filter(|it| it.1).map(|it| it.0.to_owned());
        let words = self.command.iter().map(|it| format!(" {}", shell_word(&it.to_string_lossy())));
        values.chain(switches).chain(words).collect()
    }
}
