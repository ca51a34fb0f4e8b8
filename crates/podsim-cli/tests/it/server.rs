//! A `podsim serve` for one test.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use tempfile::TempDir;

/// A process that ends with its test.
pub struct Process(pub Child);

#[cfg(unix)]
impl Process {
    /// Sends the signal, and returns the exit code.
    pub fn stop(&mut self, signal: nix::sys::signal::Signal) -> Option<i32> {
        let id = nix::unistd::Pid::from_raw(self.0.id().cast_signed());
        nix::sys::signal::kill(id, signal).unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub process: Process,
    pub kubeconfig: PathBuf,
    pub folder: TempDir,
}

pub fn serve(kubeconfig: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podsim"));
    command.arg("serve").arg("--kubeconfig").arg(kubeconfig);
    command
}

/// Starts the command, and returns once it says that it is serving.
pub fn until_ready(command: &mut Command) -> Process {
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("Serving on https://127.0.0.1:"), "{line}");
    process
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = folder.path().join("kubeconfig");
        Self { process: until_ready(serve(&kubeconfig).args(args)), kubeconfig, folder }
    }

    pub async fn config(&self) -> kube::Config {
        let kubeconfig = Kubeconfig::read_from(&self.kubeconfig).unwrap();
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .unwrap()
    }

    pub async fn client(&self) -> kube::Client {
        self.config().await.try_into().unwrap()
    }
}
