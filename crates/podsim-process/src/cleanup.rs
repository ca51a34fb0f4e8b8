//! Ends a program, all that it has started and its temporary files, also when podsim is killed.
//!
//! For that case a second process waits on a pipe from podsim. Each line says what there is to
//! clean up, and the end of the pipe says that podsim has gone.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, ExitCode, Stdio},
    sync::atomic::Ordering::Relaxed,
};

use parking_lot::Mutex;
use tokio::process::Command;

use crate::{AnyError, HAS_HELPERS};

pub(super) const HELPER: &str = "--internal-watch";
const KUBECONFIG: &str = "kubeconfig";

/// The folder of each running instance, and the leader of its process group. On virtual time there
/// is none to note, because the kernel ends a traced program with its tracer.
type Instances = BTreeMap<PathBuf, Option<u32>>;

struct Running {
    instances: Instances,
    watcher: Option<Child>,
}

static RUNNING: Mutex<Running> = Mutex::new(Running { instances: BTreeMap::new(), watcher: None });

/// The folder and the process group of one instance, which end when this is dropped.
pub(super) struct Remains(PathBuf);

impl Remains {
    pub fn new() -> Result<Self, AnyError> {
        // It comes first so that it is dropped last, once the lock is free.
        let remains;
        let mut running = RUNNING.lock();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        remains = Self(std::path::absolute(builder.prefix("podsim-").tempdir()?.keep())?);
        running.note(&remains.0, None)?;
        Ok(remains)
    }

    /// Where the instance's kubeconfig belongs, beside any other files of its own.
    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join(KUBECONFIG)
    }

    /// Starts the leader of the process group.
    pub fn start(&self, command: &mut Command) -> Result<tokio::process::Child, AnyError> {
        let mut running = RUNNING.lock();
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(true).spawn().map_err(|cause| {
            format!("cannot start {}: {cause}", command.as_std().get_program().display())
        })?;
        running.note(&self.0, child.id())?;
        Ok(child)
    }
}

impl AsRef<Path> for Remains {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Remains {
    fn drop(&mut self) {
        let mut running = RUNNING.lock();
        end(&self.0, running.instances.remove(&self.0).flatten());
        // A watcher that has gone has nothing to forget.
        let _ = running.tell_the_watcher();
    }
}

impl Running {
    fn note(&mut self, folder: &Path, leader: Option<u32>) -> Result<(), String> {
        self.instances.insert(folder.to_owned(), leader);
        self.tell_the_watcher().map_err(|cause| {
            format!("cannot reach the process that ends the program with podsim: {cause}")
        })
    }

    fn tell_the_watcher(&mut self) -> io::Result<()> {
        if self.watcher.is_none() && HAS_HELPERS.load(Relaxed) {
            let mut command = super::helper(HELPER)?;
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            // A signal to podsim's whole group must not reach it.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            self.watcher = Some(command.spawn()?);
        }
        let line = serde_json::to_string(&self.instances)? + "\n";
        self.watcher
            .iter_mut()
            .flat_map(|it| &mut it.stdin)
            .try_for_each(|it| it.write_all(line.as_bytes()))
    }
}

/// Ends every instance, and lets no other start.
pub fn end_all() {
    let mut running = RUNNING.lock();
    std::mem::take(&mut running.instances).iter().for_each(|(folder, leader)| end(folder, *leader));
    if running.watcher.is_some() {
        let _ = running.tell_the_watcher();
    }
    std::mem::forget(running);
}

pub(super) fn watch_over_podsim() -> ExitCode {
    let lines = io::stdin().lines().map_while(Result::ok);
    let last = lines.filter_map(|line| serde_json::from_str::<Instances>(&line).ok()).last();
    last.iter().flatten().for_each(|(folder, leader)| end(folder, *leader));
    ExitCode::SUCCESS
}

fn end(folder: &Path, leader: Option<u32>) {
    leader.into_iter().for_each(|leader| kill(leader, &folder.join(KUBECONFIG)));
    // What stays is litter in a temporary folder: its token has died with its port.
    let _ = fs::remove_dir_all(folder);
}

/// Kills the group, and on Linux also the processes that have left it: they still name its kubeconfig.
#[cfg(unix)]
fn kill(leader: u32, kubeconfig: &Path) {
    use nix::{
        sys::signal::{Signal, kill},
        unistd::Pid,
    };

    let variable = [b"KUBECONFIG=", kubeconfig.as_os_str().as_encoded_bytes()].concat();
    let strays = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|process| {
        let id = process.file_name().to_str()?.parse::<i32>().ok()?;
        let environment = fs::read(process.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|entry| entry == variable).then_some(id)
    });
    for id in [-leader.cast_signed()].into_iter().chain(strays) {
        // It fails only for what has ended already.
        let _ = kill(Pid::from_raw(id), Signal::SIGKILL);
    }
}

/// There are no process groups here; the program itself is killed as it is dropped.
#[cfg(not(unix))]
fn kill(_: u32, _: &Path) {}
