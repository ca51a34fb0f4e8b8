//! A program on virtual time finds itself in a pod.

use std::{fs, process::Command};

use super::{CONNECT, folder_with, run, with_script};

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn folder_of(story: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("story.yaml"), format!("version: 1\n{story}")).unwrap();
    folder
}

/// Runs a story that passes, and gives what the script has added to the file `notes`.
#[track_caller]
fn notes(story: &str, flags: &[&str], script: &str) -> String {
    let folder = folder_of(story);
    let (code, output) = run(folder.path(), &with_script(flags, script));
    assert_eq!(code, Some(0), "{output}");
    fs::read_to_string(folder.path().join("notes")).unwrap()
}

#[test]
fn the_scenario_and_the_flags_give_it_replicas_variables_and_a_start_time() {
    let story = "
controllers: [{command: {replicas: 2, startTime: 90s, env: {A: 1, B: file}}}]
steps: [{wait: 1m}, {restart: command}, {wait: 2m}]";
    let script =
        format!("echo $(date -u +%T) $(uname -n) $POD_NAME $A $B >>notes; {CONNECT}; sleep 1d");
    let notes = notes(story, &["--env", "B=flag"], &script);
    let mut starts: Vec<_> = notes.lines().collect();
    starts.sort_unstable();
    let start = |time, pod| format!("{time} command-{pod} command-{pod} 1 flag");
    let (first, second) = ("00:01:30", "00:04:00");
    assert_eq!(starts, [start(first, 1), start(first, 2), start(second, 3), start(second, 4)]);
}

#[test]
fn the_runs_folder_outlasts_a_crash_and_not_the_run() {
    let script = format!(
        r#"cd "$PODSIM_RUN_DIR"; echo >>starts; echo $(wc -l <starts) $PWD >>"$HOME/notes"; {CONNECT}"#
    );
    let notes =
        notes("steps: [{wait: 1s}, {restart: command}, {wait: 1s}]", &["--seeds", "2"], &script);
    let (mut counts, folders): (Vec<_>, Vec<_>) =
        notes.lines().flat_map(|it| it.split_once(' ')).unzip();
    counts.sort_unstable();
    assert_eq!(counts, ["1", "1", "2", "2"]);
    assert!(!folders.iter().any(|folder| std::path::Path::new(folder).exists()));
}

#[test]
fn each_start_has_an_empty_temporary_folder() {
    let script = format!(r#"mktemp >/dev/null; ls "$TMPDIR" | wc -l >>notes; {CONNECT}"#);
    assert_eq!(
        notes("steps: [{wait: 1s}, {restart: command}, {wait: 1s}]", &[], &script),
        "1\n1\n"
    );
}

#[test]
fn it_has_a_service_account_that_rbac_holds_it_to() {
    let script = format!(
        r#"echo "{{current-context: a, contexts: [{{name: a, context: {{cluster: a, user: a}}}}],
          clusters: [{{name: a, cluster: {{certificate-authority: {ACCOUNT}/ca.crt,
            server: 'https://kubernetes.default.svc:$KUBERNETES_SERVICE_PORT'}}}}],
          users: [{{name: a, user: {{tokenFile: {ACCOUNT}/token}}}}]}}" >in-cluster
        cat {ACCOUNT}/namespace >notes; "$PODSIM" explain --kubeconfig in-cluster >>notes 2>&1; sleep 1d"#
    );
    let free = notes("steps: [{wait: 1m}]", &[], &script);
    assert!(free.starts_with("default") && !free.contains("forbidden"), "{free}");
    let held = notes("steps: [{wait: 1m}]", &["--service-account", "ops/manager"], &script);
    assert!(
        held.starts_with("ops") && held.contains("system:serviceaccount:ops:manager"),
        "{held}"
    );
}

#[test]
fn a_stop_is_sigterm_with_a_grace_period_and_a_crash_is_sigkill() {
    let script = format!(
        "trap 'while echo $(date -u +%T) >>notes; do sleep 4; done' TERM; {CONNECT}; sleep 1d & wait"
    );
    let story = "steps: [{wait: 1m}, {restart: command}, {wait: 1m}, {stop: command}, {wait: 1m}]";
    assert_eq!(notes(story, &["--grace-period", "10s"], &script), "00:02:00\n00:02:04\n00:02:08\n");

    let script = format!("trap 'echo stopped >notes; exit 1' TERM; {CONNECT}; sleep 600 & wait");
    let story = "steps: [{wait: 1ms}, {stop: command}]";
    assert_eq!(notes(story, &["--wall-clock"], &script), "stopped\n");
}

#[test]
fn the_old_instance_of_a_rolling_update_is_stopped_and_a_crashed_one_keeps_its_name() {
    let story = "
faults: [{crash: before, verb: list, nth: 1}, {secondInstance: 20s, verb: list, nth: 2}]
steps: [{wait: 2m}]";
    let script = format!(
        "trap 'echo $POD_NAME stops >>notes; exit 1' TERM; echo $POD_NAME >>notes; {CONNECT}; sleep 1d & wait"
    );
    assert_eq!(notes(story, &[], &script), "command-1\ncommand-1\ncommand-3\ncommand-1 stops\n");
}

#[test]
fn a_pause_stops_all_of_its_processes_and_a_skew_moves_its_calendar() {
    let story =
        "faults: [{pause: 1m, verb: list, nth: 1}, {clockSkew: {ahead: 1h}}]\nsteps: [{wait: 2m}]";
    let script = format!("(sleep 5; date -u +%T >notes) & {CONNECT}; sleep 1d");
    assert_eq!(notes(story, &[], &script), "01:01:00\n");
}

#[test]
fn a_failure_without_faults_shows_its_output_and_what_it_could_not_reach() {
    let folder = folder_with("[{expect: {object: configmap/a, absent: false}}]");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = closed.local_addr().unwrap().port();
    let script =
        format!("{CONNECT}; bash -c ': </dev/tcp/127.0.0.1/{port}'; echo no luck; sleep 1d");
    for flags in [&[][..], &["--seeds", "2"]] {
        let (code, output) = run(folder.path(), &with_script(flags, &script));
        assert!(code == Some(1) && output.contains("command: no luck\n"), "{output}");
        assert!(output.contains(&format!("found nothing at 127.0.0.1:{port}")), "{output}");
    }
}

#[test]
fn where_ptrace_is_forbidden_nothing_is_reported_against_the_program() {
    // A podsim that runs under podsim cannot trace its children.
    let inner = r#""$PODSIM" run story.yaml --seeds 3 -- true >notes 2>&1; echo "code $?" >>notes"#;
    let said = notes("steps: [{wait: 1m}]", &[], &format!("{inner}; {CONNECT}"));
    assert!(said.contains("does not let podsim trace") && said.contains("--wall-clock"), "{said}");
    assert!(said.ends_with("code 2\n") && !said.contains("FAIL"), "{said}");
}

#[test]
fn check_takes_a_scenario_that_speaks_of_the_command() {
    let check = |story: &str| {
        let folder = folder_of(story);
        let output =
            Command::new(env!("CARGO_BIN_EXE_podsim")).arg("check").arg(folder.path()).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    for story in [
        "steps: [{crash: command}, {expect: {object: widget/a, absent: true}}]",
        "faults: [{error: 500, controller: command}]\nsteps: [{wait: 1s}]",
        "invariants: [{settles: 1m}]\nsteps: [{wait: 1s}]",
        "controllers: [{command: {serviceAccount: ops/manager}}]\nsteps: [{hold: command}]",
    ] {
        assert_eq!(check(story), "");
    }
    for (story, mistake) in [
        ("steps: [{crash: comand}]", "no controller `comand`"),
        ("steps: [{expect: {object: widget/a, absent: true}}]", "unknown kind `widget`"),
        ("controllers: [{command: {replica: 2}}]\nsteps: [{wait: 1s}]", "`replicas`"),
        ("controllers: [{command: {replicas: 0}}]\nsteps: [{wait: 1s}]", "replicas"),
        (
            "controllers: [{command: {serviceAccount: a/B}}]\nsteps: [{wait: 1s}]",
            "`B` is not valid",
        ),
    ] {
        assert!(check(story).contains(mistake), "{}", check(story));
    }
}
