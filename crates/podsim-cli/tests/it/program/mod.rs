//! `podsim run FILE -- COMMAND`.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::server::Process;

/// Starts a helper, and notes its process id and where its kubeconfig is.
const WITH_A_HELPER: &str =
    r#"sleep 600 & echo $! >>helpers; echo "$KUBECONFIG" >kubeconfig; wait"#;

fn podsim(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podsim"));
    command.current_dir(folder).env("PODSIM_FAILURES", folder).arg("run").args(arguments);
    command
}

fn run(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let output = podsim(folder, arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn folder_with(steps: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("story.yaml"), format!("version: 1\nsteps: {steps}")).unwrap();
    folder
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let mut looks =
        (0..3000).map(|_| look().ok_or_else(|| std::thread::sleep(Duration::from_millis(10))));
    looks.find_map(Result::ok).expect("it never happened")
}

fn helpers(folder: &Path) -> Vec<String> {
    fs::read_to_string(folder.join("helpers"))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

fn has_ended(process: &str) -> bool {
    // Where nothing reaps orphans, it stays as a zombie.
    let state = Command::new("ps").args(["-o", "state=", "-p", process]).output().unwrap().stdout;
    matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn a_crash_kills_the_process_group_and_so_does_an_interrupt() {
    let folder = folder_with("[{wait: 2s}, {restart: command}, {wait: 1h}]");
    let mut command = podsim(folder.path(), &["story.yaml", "--", "sh", "-c", WITH_A_HELPER]);
    let mut podsim = Process(command.stdout(Stdio::null()).spawn().unwrap());
    let [first, second] = eventually(|| <[String; 2]>::try_from(helpers(folder.path())).ok());
    eventually(|| has_ended(&first).then_some(()));
    assert!(!has_ended(&second));

    kill(Pid::from_raw(podsim.0.id().cast_signed()), Signal::SIGINT).unwrap();
    assert_eq!(podsim.0.wait().unwrap().code(), Some(130));
    eventually(|| has_ended(&second).then_some(()));
}

#[test]
fn nothing_of_the_program_outlasts_the_run() {
    let folder = folder_with("[{wait: 2s}]");
    let (code, output) = run(folder.path(), &["story.yaml", "--", "sh", "-c", WITH_A_HELPER]);
    assert_eq!(code, Some(0), "{output}");
    eventually(|| has_ended(&helpers(folder.path())[0]).then_some(()));
    let kubeconfig = fs::read_to_string(folder.path().join("kubeconfig")).unwrap();
    assert!(kubeconfig.ends_with("/kubeconfig\n") && !Path::new(kubeconfig.trim()).exists());
}

#[test]
fn a_program_that_fails_or_is_missing_fails_the_run_with_the_reason() {
    let folder = folder_with("[{wait: 1h}]");
    let (code, output) = run(
        folder.path(),
        &["story.yaml", "--", "sh", "-c", r"printf 'no\033[2J module' >&2; exit 3"],
    );
    assert_eq!(code, Some(1));
    assert!(
        output.contains("exit status: 3") && output.contains(r"no\u{1b}[2J module"),
        "{output}"
    );
    let (code, output) = run(folder.path(), &["story.yaml", "--", "./missing"]);
    assert!(code == Some(1) && output.contains("cannot start ./missing"), "{output}");
}

#[test]
#[ignore = "needs python3 with the package kubernetes"]
fn real_clients_in_python_are_caught_in_a_crash_between_two_writes() {
    let folder = tempfile::tempdir().unwrap();
    let here = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/program");
    let (story, script) = (format!("{here}/resize.yaml"), format!("{here}/resize.py"));
    let command = ["--", "python3", &script];
    let (code, output) =
        run(folder.path(), &[&[&story, "--crash-at-every-write"][..], &command].concat());
    assert_eq!(code, Some(1), "{output}");
    assert!(output.contains("{crash: ") && output.contains("growing the disk to 15"), "{output}");

    let shrunk = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let mended = [&[shrunk.to_str().unwrap()][..], &command, &["--mended"]].concat();
    let (code, output) = run(folder.path(), &mended);
    assert_eq!(code, Some(0), "{output}");
}
