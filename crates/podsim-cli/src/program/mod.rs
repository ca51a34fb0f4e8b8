//! A program in any language as the code under test: `podsim run FILE -- COMMAND`.
//!
//! Each start gets a port and a kubeconfig of its own, in front of the same fault layer that a
//! controller in Rust has. It leads a process group, and all of that is killed when it crashes.

mod confinement;
mod leash;

use std::{
    collections::VecDeque,
    env,
    error::Error,
    ffi::OsString,
    io,
    process::{ExitCode, ExitStatus, Stdio},
    sync::Arc,
};

use podsim_scenario::{Loaded, Registry};
use podsim_sim::{Connection, Controller, FailureKind, Io, Pace, Setup};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::Command,
    sync::mpsc,
};

pub use self::leash::end_all;
use self::{confinement::Confinement, leash::Leash};
use crate::loopback::{Endpoint, Kubeconfig};

/// Its name in a scenario that gives it none.
const DEFAULT_NAME: &str = "command";
const LONGEST_LINE_BYTES: u64 = 4096;
/// How much of its output the report of a failed start quotes.
const LAST_LINES: usize = 15;

#[derive(Clone)]
pub struct Program {
    command: Arc<[OsString]>,
    speed: f64,
    confinement: Arc<Confinement>,
}

enum Happening {
    Printed(String),
    Ended(Result<ExitStatus, String>),
}

/// podsim starts itself for two jobs beside a program. If this process is for one, it does it.
pub fn act_as_a_helper() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        leash::HELPER => Some(leash::watch_over_podsim()),
        confinement::HELPER => Some(confinement::enter(arguments)),
        _ => None,
    }
}

fn helper(job: &str) -> io::Result<std::process::Command> {
    // This path holds even if a build has replaced the file.
    let podsim =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = std::process::Command::new(podsim);
    command.arg(job);
    Ok(command)
}

impl Program {
    pub fn new(
        command: &[OsString],
        speed: f64,
        is_unconfined: bool,
    ) -> Result<Self, confinement::InReach> {
        let confinement = Arc::new(Confinement::for_this_machine(command, is_unconfined)?);
        Ok(Self { command: command.into(), speed, confinement })
    }

    /// The registry with which to read scenarios.
    pub fn for_reading(registry: Registry) -> Registry {
        registry.with_supplier(Setup::default(), |_| {}).with_unlisted(DEFAULT_NAME)
    }

    /// The registry with which to run this scenario.
    pub fn for_running(&self, registry: &Registry, loaded: &Loaded) -> Result<Registry, String> {
        let name = match registry.supplied_in(&loaded.scenario).as_slice() {
            [name] => (*name).to_owned(),
            names => {
                let (path, names) = (loaded.path.display(), names.join(", "));
                return Err(format!(
                    "{path}: there is one command, for the controllers {names}; list only one of them"
                ));
            }
        };
        let setup =
            Setup { pace: Pace::Wall { speed: self.speed }, io: Io::Network, ..Setup::default() };
        let program = self.clone();
        Ok(registry.clone().with_supplier(setup, move |world| {
            let program = program.clone();
            let controller =
                Controller::new(&name, move |connection| program.clone().live(connection))
                    .in_another_process();
            if let Err(error) = world.start_controller(controller) {
                world.fail(world.failure(FailureKind::Setup, error.to_string()));
            }
        }))
    }

    /// The words to add to a command that replays a run.
    pub fn arguments(&self) -> String {
        let words = self
            .command
            .iter()
            .map(|word| podsim_kube::shell_word(&word.to_string_lossy()).to_string());
        let unconfined = if self.confinement.is_waived { " --unconfined" } else { "" };
        format!("{unconfined} --speed {} -- {}", self.speed, words.collect::<Vec<_>>().join(" "))
    }

    /// One life, as a controller's future. That is never polled after a crash, so a task of its own
    /// holds the process.
    async fn live(self, connection: Connection) -> Result<(), String> {
        let (sender, mut happenings) = mpsc::channel(64);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = connection.revoked() => {}
                ended = self.run(connection.clone(), &sender) => {
                    let _ = sender.send(Happening::Ended(ended.map_err(|error| error.to_string()))).await;
                }
            }
        });
        let mut last_lines = VecDeque::new();
        loop {
            match happenings.recv().await {
                Some(Happening::Printed(line)) => {
                    tracing::info!("{line}");
                    last_lines.push_back(format!("\n  {line}"));
                    last_lines.drain(..last_lines.len().saturating_sub(LAST_LINES));
                }
                Some(Happening::Ended(Ok(status))) if !status.success() => {
                    return Err(format!("it ended with {status}{}", String::from_iter(last_lines)));
                }
                Some(Happening::Ended(Err(cause))) => return Err(cause),
                Some(Happening::Ended(Ok(_))) | None => return Ok(()),
            }
        }
    }

    async fn run(
        &self,
        connection: Connection,
        sender: &mpsc::Sender<Happening>,
    ) -> Result<ExitStatus, Box<dyn Error + Send + Sync>> {
        let endpoint = Endpoint::open().await?;
        let (mut child, leash) = Leash::start(|kubeconfig| {
            Kubeconfig::write(kubeconfig, &endpoint, connection.default_namespace())?.keep();
            let mut command = Command::from(self.confinement.command(&self.command, kubeconfig)?);
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
            Ok(command)
        })?;
        let output = futures::future::join(
            forward(child.stdout.take(), sender),
            forward(child.stderr.take(), sender),
        );
        let exit = async {
            let status = child.wait().await;
            // What it left behind would keep the pipes open.
            drop(leash);
            status
        };
        tokio::select! {
            biased;
            (status, _) = futures::future::join(exit, output) => Ok(status?),
            never = endpoint.serve(connection) => match never {},
        }
    }
}

async fn forward(
    pipe: Option<impl AsyncRead + Unpin>,
    sender: &mpsc::Sender<Happening>,
) -> Option<()> {
    let mut pipe = BufReader::new(pipe?);
    loop {
        let mut line = Vec::new();
        (&mut pipe)
            .take(LONGEST_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await
            .ok()
            .filter(|length| *length > 0)?;
        sender
            .send(Happening::Printed(String::from_utf8_lossy(&line).trim_end().to_owned()))
            .await
            .ok()?;
    }
}
