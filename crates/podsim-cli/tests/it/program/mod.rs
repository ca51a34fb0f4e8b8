//! `podsim run FILE -- COMMAND`.

#[cfg(target_os = "linux")]
mod in_a_test;
#[cfg(target_os = "linux")]
mod kopf;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod pod;
#[cfg(target_os = "linux")]
mod real_programs;
mod shrinking;

use std::{
    fs,
    net::TcpListener,
    path::Path,
    process::{Command, Stdio},
};

use nix::sys::signal::Signal;

use crate::{command::eventually, server::Process};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/program");
/// podsim is the one client that every machine has which runs these tests.
const CONNECT: &str = r#""$PODSIM" explain --kubeconfig "$KUBECONFIG" >/dev/null"#;
/// The flags for each clock that a program can follow.
const CLOCKS: [&[&str]; 2] = [&[], &["--wall-clock"]];
/// Starts a helper in its group and one outside it, and notes them and where its kubeconfig is.
const WITH_HELPERS: &str = r#"
    bash -c 'set -m; while sleep 1; do :; done & echo $! >>helpers'
    while sleep 1; do :; done & echo "$KUBECONFIG" >kubeconfig; echo $! >>helpers
    "$PODSIM" explain --kubeconfig "$KUBECONFIG"; wait"#;

fn podsim(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = crate::command::command(folder, &["run"]);
    command.env("PODSIM", env!("CARGO_BIN_EXE_podsim")).env("HOME", folder);
    command.env("PODSIM_FAILURES", folder).args(arguments);
    command
}

fn run(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let output = podsim(folder, arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The arguments that run `story.yaml` with these flags and this script.
fn with_script<'a>(flags: &[&'a str], script: &'a str) -> Vec<&'a str> {
    [&["story.yaml"], flags, &["--", "sh", "-c", script]].concat()
}

fn folder_with(steps: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("story.yaml"), format!("version: 1\nsteps: {steps}")).unwrap();
    folder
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

fn kubeconfig_exists(folder: &Path) -> bool {
    let path = fs::read_to_string(folder.join("kubeconfig")).unwrap();
    assert!(path.ends_with("/kubeconfig\n"), "{path}");
    Path::new(path.trim()).parent().unwrap().exists()
}

#[test]
#[cfg(target_os = "linux")]
fn a_failure_folds_the_output_and_filters_it_by_level() {
    let folder = folder_with("[{expect: {object: pod/web, ready: true, within: 1m}}]");
    let script = format!(
        "{CONNECT}; echo DEBUG a detail; echo ERROR a worry; while echo tick; do sleep 2; done"
    );
    for (flags, shown) in [
        (&[][..], [0, 1, 2]),
        (&["--log", "debug"], [1, 1, 2]),
        (&["--log", "warn", "--seeds", "2"], [0, 1, 0]),
    ] {
        let (code, said) = run(folder.path(), &with_script(flags, &script));
        let count = |text| said.matches(&format!("command: {text}")).count();
        let counts = ["DEBUG a detail", "ERROR a worry", "tick"].map(count);
        assert_eq!((code, counts), (Some(1), shown), "{said}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_crash_ends_all_that_the_program_started_and_so_does_any_end_of_podsim() {
    let ends = [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)];
    for (clock, (signal, code)) in CLOCKS.into_iter().flat_map(|it| ends.map(|end| (it, end))) {
        // A helper wakes every second, so this lasts on either clock.
        let folder = folder_with("[{wait: 1s}, {restart: command}, {wait: 9000h}]");
        let mut command = podsim(folder.path(), &with_script(clock, WITH_HELPERS));
        let mut podsim = Process(command.stdout(Stdio::null()).spawn().unwrap());
        let started = eventually(|| <[String; 4]>::try_from(helpers(folder.path())).ok());
        let (first, second) = started.split_at(2);
        eventually(|| first.iter().all(|it| has_ended(it)).then_some(()));
        assert!(!second.iter().any(|it| has_ended(it)));

        assert_eq!(podsim.stop(signal), code);
        eventually(|| second.iter().all(|it| has_ended(it)).then_some(()));
        eventually(|| (!kubeconfig_exists(folder.path())).then_some(()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_of_the_program_outlasts_the_run() {
    for clock in CLOCKS {
        let folder = folder_with("[{wait: 1s}]");
        let (code, output) = run(folder.path(), &with_script(clock, WITH_HELPERS));
        assert_eq!(code, Some(0), "{output}");
        assert_eq!(
            output.contains("may not repeat: the program runs on the wall"),
            !clock.is_empty()
        );
        eventually(|| helpers(folder.path()).iter().all(|it| has_ended(it)).then_some(()));
        assert!(!kubeconfig_exists(folder.path()));
    }
}

#[test]
fn a_program_that_never_connects_fails_the_run() {
    let folder = folder_with("[{apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}]");
    for (script, cause) in
        [("sleep 0.2", "ended before it made any request"), ("sleep 0.2; exit 3", "exit status: 3")]
    {
        let (code, output) = run(folder.path(), &["story.yaml", "--", "sh", "-c", script, ""]);
        assert!(code == Some(1) && output.contains(cause), "{output}");
        assert!(output.contains(&format!("-- sh -c '{script}' ''\n")), "{output}");
    }
}

#[test]
fn a_slow_start_costs_no_step_its_time() {
    let folder = folder_with("[{wait: 1ms}]");
    let script = format!("sleep 0.5; touch started; {CONNECT}");
    for clock in CLOCKS {
        let (code, output) = run(folder.path(), &with_script(clock, &script));
        assert!(
            code == Some(0) && fs::remove_file(folder.path().join("started")).is_ok(),
            "{output}"
        );
    }
}

#[test]
fn a_program_that_ignores_the_variable_reaches_podsim_and_not_the_users_cluster() {
    let (folder, cluster) =
        (folder_with("[{wait: 1ms}]"), TcpListener::bind("127.0.0.1:0").unwrap());
    cluster.set_nonblocking(true).unwrap();
    let real = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}],
          clusters: [{{name: a, cluster: {{server: 'http://{}'}}}}]}}",
        cluster.local_addr().unwrap()
    );
    let path = folder.path().join(".kube/config");
    fs::create_dir(folder.path().join(".kube")).unwrap();
    fs::write(&path, &real).unwrap();

    let by_home =
        r#"test -e "$HOME/story.yaml" && "$PODSIM" explain --kubeconfig "$HOME/.kube/config""#;
    for flags in [&["--allow-network"][..], &["--wall-clock", "--unconfined"]] {
        let (code, output) = run(folder.path(), &with_script(flags, by_home));
        assert_eq!(code, Some(0), "{output}");
    }
    let by_path = [env!("CARGO_BIN_EXE_podsim"), "explain", "--kubeconfig", path.to_str().unwrap()];
    for flag in ["--allow-network", "--wall-clock"] {
        let (code, output) =
            run(folder.path(), &[&["story.yaml", flag, "--"], &by_path[..]].concat());
        // On the wall clock podsim refuses where it may make no mounts.
        assert!(
            code == Some(0) || code == Some(2) && output.contains("add --unconfined"),
            "{output}"
        );
    }

    assert!(cluster.accept().is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), real);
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
    let (story, script) = (format!("{HERE}/resize.yaml"), format!("{HERE}/resize.py"));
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
