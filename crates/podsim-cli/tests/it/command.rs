//! Runs the binary and collects what it says.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Said {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

pub fn podsim(folder: &Path, arguments: &[&str]) -> Said {
    podsim_reading("", folder, arguments)
}

pub fn podsim_reading(input: &str, folder: &Path, arguments: &[&str]) -> Said {
    said_by(command(folder, arguments), input)
}

/// It sees none of the settings, and none of the clusters, of whoever runs the tests.
pub fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podsim"));
    command.current_dir(folder).args(arguments).env("KUBECONFIG", "no-such-kubeconfig");
    command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").env_remove("PODSIM_SCENARIOS");
    command.env_remove("PODSIM_SEED").env_remove("PODSIM_SEEDS").env_remove("PODSIM_SHARD");
    command
}

/// Looks until there is something to see.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    (0..6000).find_map(|_| look().ok_or_else(pause).ok()).expect("it never happened")
}

pub fn said_by(mut command: Command, input: &str) -> Said {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Said {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}
