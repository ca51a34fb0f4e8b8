//! A program in any language as the code under test: `podsim run FILE -- COMMAND`.
//!
//! Each start gets a port and a kubeconfig of its own, in front of the same fault layer that a
//! controller in Rust has. It leads a process group, and all of that is killed when it crashes.

use std::{
    collections::{BTreeSet, VecDeque},
    error::Error,
    ffi::OsString,
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use podsim_scenario::{Loaded, Registry};
use podsim_sim::{Connection, Controller, FailureKind, Io, Pace, Setup};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::Command,
    sync::mpsc,
};

use crate::loopback::{Endpoint, Kubeconfig};

/// Its name in a scenario that gives it none.
const DEFAULT_NAME: &str = "command";
const LONGEST_LINE_BYTES: u64 = 4096;
/// How much of its output the report of a failed start quotes.
const LAST_LINES: usize = 15;

/// The leaders of the process groups that are running.
static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

#[derive(Clone)]
pub struct Program {
    command: Arc<[OsString]>,
    speed: f64,
}

enum Happening {
    Printed(String),
    Ended(Result<ExitStatus, String>),
}

impl Program {
    /// From now on, a signal that stops podsim stops the program too.
    pub fn new(command: &[OsString], speed: f64) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let stop = runtime.block_on(async { crate::signal::stop() })?;
        std::thread::spawn(move || {
            runtime.block_on(stop);
            // The lock is kept, so that nothing starts between this and the exit.
            let groups = GROUPS.lock();
            groups.iter().copied().for_each(kill_group);
            std::process::exit(130);
        });
        Ok(Self { command: command.into(), speed })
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
                Controller::new(&name, move |connection| program.clone().live(connection));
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
        format!(" --speed {} -- {}", self.speed, words.collect::<Vec<_>>().join(" "))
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
        let (program, arguments) = self.command.split_first().ok_or("there is no command")?;
        let endpoint = Endpoint::open().await?;
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("kubeconfig");
        let _kubeconfig = Kubeconfig::write(&path, &endpoint, connection.default_namespace())?;

        let mut command = Command::new(program);
        command.args(arguments).env("KUBECONFIG", &path).kill_on_drop(true);
        // Inside a pod, these would send a client to the cluster that runs the test.
        command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let (mut child, group) = Group::start(&mut command)
            .map_err(|cause| format!("cannot start {}: {cause}", program.display()))?;

        let output = futures::future::join(
            forward(child.stdout.take(), sender),
            forward(child.stderr.take(), sender),
        );
        let exit = async {
            let status = child.wait().await;
            // What it left behind would keep the pipes open.
            drop(group);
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

/// A process group, which is killed when this is dropped.
struct Group(Option<u32>);

impl Group {
    fn start(command: &mut Command) -> io::Result<(tokio::process::Child, Self)> {
        let mut groups = GROUPS.lock();
        let child = command.spawn()?;
        groups.extend(child.id());
        let group = Self(child.id());
        Ok((child, group))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            GROUPS.lock().remove(&leader);
            kill_group(leader);
        }
    }
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    use nix::{
        sys::signal::{Signal, killpg},
        unistd::Pid,
    };
    // It fails only if the whole group has ended.
    let _ = killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
}

/// There are no process groups here; the program itself is killed as it is dropped.
#[cfg(not(unix))]
fn kill_group(_: u32) {}
