//! `podsim live`, as far as it goes without Docker: on kept histories, and with `podsim serve` as the cluster.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::command::{Said, podsim, repository};
use crate::server::Server;

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [example.com/keep]}}";
const ROLE: &str =
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}";

fn lines<'a>(said: &'a Said, start: &'a str) -> impl Iterator<Item = &'a str> {
    said.stdout.lines().filter_map(move |line| line.strip_prefix(start))
}

fn write_scenario(folder: &Path, name: &str, steps: &[&str]) {
    let steps: String = steps.iter().flat_map(|step| ["  - ", step, "\n"]).collect();
    fs::write(folder.join(name), format!("version: 1\nsteps:\n{steps}")).unwrap();
}

fn live_on(server: &Server) -> Vec<&str> {
    vec![
        "live",
        ".",
        "--kubeconfig",
        server.kubeconfig.to_str().unwrap(),
        "--allow-cluster",
        "podsim",
    ]
}

async fn get(server: &Server, path: &str) -> serde_json::Value {
    server.client().await.request(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap()
}

/// The names of the namespaces and cluster roles that carry a run's label.
async fn made(server: &Server) -> Vec<String> {
    let mut names = Vec::new();
    for path in ["/api/v1/namespaces", "/apis/rbac.authorization.k8s.io/v1/clusterroles"] {
        let list = get(server, &format!("{path}?labelSelector=podsim.dev/run")).await;
        names.extend(
            list["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].to_string()),
        );
    }
    names
}

#[test]
fn the_simulator_agrees_with_the_kept_real_histories() {
    let said = podsim(&repository(), &["live", "scenarios", "--recorded", "snapshots"]);
    assert_eq!(said.code, 0, "{}{}\nTo record anew: docs/live.md", said.stdout, said.stderr);

    let entries = walkdir::WalkDir::new(repository().join("snapshots")).into_iter().flatten();
    let kept =
        entries.filter(|entry| entry.path().extension().is_some_and(|it| it == "real")).count();
    assert_eq!(lines(&said, "ok   ").count(), kept, "a history has no scenario");
}

#[test]
fn a_history_that_differs_fails_and_says_where() {
    let folder = tempfile::tempdir().unwrap();
    let name = "completed-hides-a-failure";
    fs::copy(
        repository().join(format!("scenarios/classify/{name}.yaml")),
        folder.path().join("a.yaml"),
    )
    .unwrap();
    let real =
        fs::read_to_string(repository().join(format!("snapshots/classify/{name}.real"))).unwrap();
    let compare = |history: &str| {
        fs::write(folder.path().join("a.real"), history).unwrap();
        podsim(folder.path(), &["live", "a.yaml", "--recorded", "."])
    };
    assert_eq!(compare(&real).code, 0);
    let without_the_end: Vec<_> =
        real.lines().filter(|line| !line.contains("phase: Failed")).collect();
    for (history, code, words) in [
        (real.replace("Error 1", "Error 2"), 1, "[upload] terminated Error 2"),
        (real.replace("Started", "Begun"), 1, "only the real cluster has the Events Begun"),
        (
            real.replace("pod/backup", "pod/other"),
            1,
            "pod/backup: the real cluster had 0, the simulator 1",
        ),
        (without_the_end.join("\n"), 1, "real: no further state"),
        (real.replace("version: 1", "version: 2"), 2, "a.real: it has version 2"),
        (real.replace("states:", "stats:"), 2, "a.real: it is not a history"),
    ] {
        let said = compare(&history);
        assert!(
            said.code == code && format!("{}{}", said.stdout, said.stderr).contains(words),
            "{said:?}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_missing_tool_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write_scenario(folder.path(), "a.yaml", &["wait: 1s"]);
    for (place, words) in
        [(&["--container"][..], "needs Docker"), (&["--kind", "a"], "cannot run `kind`")]
    {
        let output = Command::new(env!("CARGO_BIN_EXE_podsim"))
            .current_dir(folder.path())
            .args(["live", "a.yaml"])
            .args(place)
            .env("PATH", folder.path())
            .env("DOCKER_HOST", format!("unix://{}/docker.sock", folder.path().display()))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(words), "{stderr}");
    }
}

#[test]
fn a_cluster_that_is_not_kinds_has_to_be_named() {
    let (server, folder) = (Server::start(&[]), tempfile::tempdir().unwrap());
    write_scenario(folder.path(), "a.yaml", &["wait: 1s"]);
    let arguments = live_on(&server);
    for arguments in [&arguments[..4], &[&arguments[..5], &["another"]].concat()] {
        let said = podsim(folder.path(), arguments);
        assert!(
            said.code == 2 && said.stderr.contains("\"podsim\" is not a kind cluster"),
            "{said:?}"
        );
    }
}

#[test]
fn it_is_the_chosen_context_that_has_to_be_named() {
    let (server, folder) = (Server::start(&[]), tempfile::tempdir().unwrap());
    write_scenario(folder.path(), "a.yaml", &["stopNode: node-1"]);
    let mut config = kube::config::Kubeconfig::read_from(&server.kubeconfig).unwrap();
    config.contexts.push(config.contexts[0].clone());
    config.contexts[1].name = "staging".to_owned();
    fs::write(folder.path().join("config"), serde_json::to_string(&config).unwrap()).unwrap();
    let allowing = |context| {
        let place = ["--kubeconfig", "config", "--context", "staging", "--allow-cluster", context];
        podsim(folder.path(), &[&["live", "a.yaml", "-o", "json"], &place[..]].concat())
    };
    assert!(allowing("podsim").stderr.contains("\"staging\" is not a kind cluster"));
    let results: serde_json::Value = serde_json::from_str(&allowing("staging").stdout).unwrap();
    assert_eq!(
        (&results["skipped"], &results["scenarios"][0]["result"]),
        (&1.into(), &"skipped".into())
    );
}

#[test]
fn the_seed_orders_a_daemon_sets_rollout_and_the_real_order_is_among_them() {
    let (name, folder) =
        ("workloads/daemonset-rolls-a-node-at-a-time", tempfile::tempdir().unwrap());
    let story = fs::read_to_string(repository().join(format!("scenarios/{name}.yaml"))).unwrap();
    fs::copy(repository().join(format!("snapshots/{name}.real")), folder.path().join("a.real"))
        .unwrap();
    let compare = |story: String| {
        fs::write(folder.path().join("a.yaml"), story).unwrap();
        podsim(folder.path(), &["live", "a.yaml", "--recorded", "."]).code
    };
    let mut last_replaced = std::collections::BTreeSet::new();
    for seed in 0..5 {
        assert_eq!(compare(format!("{story}seed: {seed}\n")), 0, "seed {seed}");
        let timeline = podsim(folder.path(), &["run", "a.yaml", "--timeline"]).stdout;
        let line = timeline.lines().filter(|line| line.ends_with("Terminating")).nth(3).unwrap();
        last_replaced.insert(line.split_whitespace().nth(1).unwrap().to_owned());
    }
    assert!(last_replaced.len() > 1, "{last_replaced:?}");
    assert_eq!(compare(story.replace("- undo: ds/agent", "- wait: 1s")), 1);
}

#[test]
fn a_scenario_with_exec_rules_is_skipped() {
    let server = Server::start(&[]);
    let mut arguments = live_on(&server);
    arguments[1] = "scenarios/kubelet/commands-follow-their-rules.yaml";
    let said = podsim(&repository(), &arguments);
    assert!(said.stdout.contains("container db has `exec` rules"), "{said:?}");
    assert_eq!(said.stdout.lines().last(), Some("0 passed, 0 failed, 1 skipped"));
}

#[test]
fn a_scenario_with_devices_is_skipped() {
    let (server, folder) = (Server::start(&[]), tempfile::tempdir().unwrap());
    let class = "apply: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}";
    write_scenario(folder.path(), "a.yaml", &[class]);
    let said = podsim(folder.path(), &live_on(&server));
    assert!(said.stdout.contains("it uses deviceclasses.resource.k8s.io"), "{said:?}");
}

#[tokio::test]
async fn a_run_keeps_to_its_own_and_removes_it_after_a_failure() {
    let (server, folder) = (Server::start(&["--speed", "20"]), tempfile::tempdir().unwrap());
    let (settings, role) = (format!("apply: {SETTINGS}"), format!("apply: {ROLE}"));
    write_scenario(
        folder.path(),
        "fails.yaml",
        &[
            &settings,
            &role,
            "expect: {kind: configmap, namespace: '*', count: 2, match: {metadata: {namespace: default}}}",
            "{delete: {object: configmap/none, namespace: kube-system}, refused: 403}",
            "{delete: namespace/kube-node-lease, refused: 403}",
            "{delete: storageclass/standard, refused: 403}",
            "{delete: {kind: node}, refused: 403}",
            "delete: configmap/never-made",
        ],
    );
    write_scenario(folder.path(), "skipped.yaml", &["stopNode: node-1"]);
    let said = podsim(folder.path(), &live_on(&server));
    assert!(said.stdout.contains("configmaps \"never-made\" not found"), "{said:?}");
    assert!(said.stdout.contains("skipped.yaml: it counts on its own nodes"), "{said:?}");
    assert_eq!((said.code, said.stdout.lines().last()), (1, Some("0 passed, 1 failed, 1 skipped")));
    assert_eq!(made(&server).await, [""; 0]);
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_removes_what_the_run_has_made() {
    use nix::sys::signal::{Signal, kill};
    let (server, folder) = (Server::start(&["--speed", "20"]), tempfile::tempdir().unwrap());
    write_scenario(
        folder.path(),
        "a.yaml",
        &[&format!("apply: {SETTINGS}"), &format!("apply: {ROLE}"), "wait: 10m"],
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_podsim"));
    command.current_dir(folder.path()).args(live_on(&server)).stderr(Stdio::null());
    let mut run = crate::server::Process(command.spawn().unwrap());
    while made(&server).await.len() < 2 {
        assert_eq!(run.0.try_wait().unwrap(), None);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    kill(nix::unistd::Pid::from_raw(run.0.id().try_into().unwrap()), Signal::SIGINT).unwrap();
    assert_eq!(run.0.wait().unwrap().code(), Some(2));
    assert_eq!(made(&server).await, [""; 0]);
}
