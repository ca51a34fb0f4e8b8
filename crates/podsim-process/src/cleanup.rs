//! Ends a program, all that it has started and its temporary files, also when podsim is killed.
//!
//! For that case a second process waits on a pipe from podsim. Each line says what there is to
//! clean up, and the end of the pipe says that podsim has gone.

use std::{
    collections::BTreeMap,
    error::Error,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, ExitCode, Stdio},
};

use parking_lot::Mutex;
use tokio::process::Command;

pub(super) const HELPER: &str = "--internal-watch";
const KUBECONFIG: &str = "kubeconfig";

type AnyError = Box<dyn Error + Send + Sync>;
/// The folder of each running instance, and the leader of its process group.
type Instances = BTreeMap<PathBuf, Option<u32>>;

struct Running {
    instances: Instances,
    watcher: Option<Child>,
}

static RUNNING: Mutex<Running> = Mutex::new(Running { instances: BTreeMap::new(), watcher: None });

/// One instance, which ends when this is dropped.
pub(super) struct ProcessGroup(PathBuf);

impl ProcessGroup {
    /// `prepare` is given the path of the instance's kubeconfig, in a folder of its own.
    pub fn start(
        prepare: impl FnOnce(&Path) -> Result<Command, AnyError>,
    ) -> Result<(tokio::process::Child, Self), AnyError> {
        // It comes first so that it is dropped last, once the lock is free.
        let group;
        let mut running = RUNNING.lock();
        group = Self(tempfile::Builder::new().prefix("podsim-").tempdir()?.keep());
        running.note(&group.0, None)?;
        let kubeconfig = group.0.join(KUBECONFIG);
        let mut command = prepare(&kubeconfig)?;
        command.env("KUBECONFIG", kubeconfig).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let child = command.spawn().map_err(|cause| {
            format!("cannot start {}: {cause}", command.as_std().get_program().display())
        })?;
        running.note(&group.0, child.id())?;
        Ok((child, group))
    }
}

impl Drop for ProcessGroup {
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
        if self.watcher.is_none() {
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
    kill(leader, &folder.join(KUBECONFIG));
    // What stays is litter in a temporary folder: its token has died with its port.
    let _ = fs::remove_dir_all(folder);
}

/// Kills the group, and on Linux also the processes that have left it: they still name its kubeconfig.
#[cfg(unix)]
fn kill(leader: Option<u32>, kubeconfig: &Path) {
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
    for id in leader.map(|leader| -leader.cast_signed()).into_iter().chain(strays) {
        // It fails only for what has ended already.
        let _ = kill(Pid::from_raw(id), Signal::SIGKILL);
    }
}

/// There are no process groups here; the program itself is killed as it is dropped.
#[cfg(not(unix))]
fn kill(_: Option<u32>, _: &Path) {}
