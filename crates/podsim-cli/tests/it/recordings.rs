//! podsim against what real Kubernetes was recorded doing. `docs/recordings.md` describes the files.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use k8s_openapi::{
    api::core::v1::Pod,
    jiff::{SignedDuration, Timestamp},
};
use podsim_classify::Columns;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    command::{podsim, repository},
    server::Server,
};

fn recordings() -> PathBuf {
    repository().join("recordings")
}

fn cases_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(recordings().join(folder)).unwrap();
    let cases: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty(), "{folder} has no cases");
    cases.into_iter().collect()
}

fn read_json<T: DeserializeOwned>(file: &Path) -> T {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn tool(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.current_dir(recordings()).arg("-B").arg(Path::new("tools").join(name));
    command.env("KUBECONFIG", "no-such-kubeconfig");
    command.env_remove("PODSIM_SEED").env_remove("PODSIM_SEEDS").env_remove("PODSIM_SHARD");
    command
}

#[track_caller]
fn assert_exit(command: &mut Command, code: i32) -> String {
    let output = command.output().expect("these tests need Python 3.11 or later as `python3`");
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{said}");
    said
}

fn replay(server: &Server, folders: &[impl AsRef<OsStr>]) -> Command {
    let mut command = tool("replay.py");
    command.arg("--known-failures").arg("--kubeconfig").arg(&server.kubeconfig).args(folders);
    command
}

#[test]
fn requests_get_the_real_answers() {
    let server = Server::start(&["--bare"]);
    assert_exit(&mut replay(&server, &["conformance", "conformance/watch-cache"]), 0);
}

#[test]
fn admission_differs_only_in_its_known_failures() {
    let server = Server::start(&["--bare"]);
    assert_exit(&mut replay(&server, &["admission"]), 0);
}

#[test]
fn admission_with_controllers_differs_only_in_its_known_failures() {
    let server = Server::start(&[]);
    assert_exit(&mut replay(&server, &["admission/controllers"]), 0);
}

#[test]
fn a_case_that_starts_or_stops_passing_is_reported() {
    let server = Server::start(&["--bare"]);
    let folder = tempfile::tempdir().unwrap();
    let case = |name: &str, status: u16| {
        let step = json!({"request": "GET /api", "setup": true, "expect": {"status": status}});
        json!({"name": name, "steps": [step]})
    };
    let cases = [case("good", 200), case("broken", 201), case("known", 201), case("mended", 200)];
    fs::write(folder.path().join("area.json"), serde_json::to_string(&cases).unwrap()).unwrap();
    fs::write(folder.path().join("known-failures.txt"), "area/known\narea/mended\n").unwrap();

    let said = assert_exit(&mut replay(&server, &[folder.path()]), 1);
    for part in ["FAIL area/broken", "area/mended passes now", "2 unexpected"] {
        assert!(said.contains(part), "{said}");
    }
}

#[test]
fn pods_live_as_on_a_real_node() {
    for seed in 0..5 {
        let mut command = tool("compare_pods.py");
        command.args(["--podsim", env!("CARGO_BIN_EXE_podsim"), "--seed", &seed.to_string()]);
        assert_exit(command.args(cases_in("pods")), 0);
    }
}

#[test]
fn a_trace_with_another_exit_code_is_reported() {
    let (case, folder) = (recordings().join("pods/oom-killed"), tempfile::tempdir().unwrap());
    let writes = fs::read_to_string(case.join("watch.jsonl")).unwrap();
    let trace = folder.path().join("watch.jsonl");
    fs::write(&trace, writes.replace(r#""exitCode":137"#, r#""exitCode":1"#)).unwrap();
    fs::copy(case.join("events.json"), folder.path().join("events.json")).unwrap();

    let said = assert_exit(tool("compare_pods.py").arg("--trace").arg(trace).arg(case), 1);
    assert!(said.contains("terminated OOMKilled 1,"), "{said}");
}

/// Each version of each pod in a recorded run, by its resource version.
fn pod_versions(run: &Path) -> BTreeMap<String, Pod> {
    let mut pods = BTreeMap::new();
    for line in fs::read_to_string(run.join("watch.jsonl")).unwrap().lines() {
        let object = serde_json::from_str::<Value>(line).unwrap()["object"].take();
        if object["kind"] == "Pod" {
            let pod: Pod = serde_json::from_value(object).unwrap();
            pods.insert(pod.metadata.resource_version.clone().unwrap(), pod);
        }
    }
    pods
}

#[test]
fn columns_are_those_that_the_real_server_printed() {
    // A row's time is rounded to a tenth of a second, and was taken after the server had answered.
    const CLOCK_OFFSETS: [f64; 4] = [0.0, 0.05, -0.05, -0.25];
    let runs = cases_in("pods").into_iter().flat_map(|case| [case.join("second-run"), case]);
    for run in runs.filter(|run| run.exists()) {
        let started_at = read_json::<Value>(&run.join("run.json"))["startedAt"].take();
        let started_at: Timestamp = started_at.as_str().unwrap().parse().unwrap();
        let (pods, table) =
            (pod_versions(&run), fs::read_to_string(run.join("table.txt")).unwrap());
        assert!(table.lines().count() > 1, "{} has no rows", run.display());
        for row in table.lines().skip(1) {
            let cells: Vec<_> =
                row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
            let seconds: f64 = cells[0].parse().unwrap();
            let ours = CLOCK_OFFSETS.map(|offset| {
                let now = started_at + SignedDuration::from_secs_f64(seconds + offset);
                let columns = Columns::of(&pods[cells[1]], now);
                [columns.ready, columns.status, columns.restarts]
            });
            let agrees = ours.iter().any(|ours| ours[..] == cells[4..]);
            assert!(agrees, "{}: `{row}`, but podsim has {:?}", run.display(), ours[0]);
        }
    }
}

#[derive(Deserialize)]
struct Evictions {
    now: String,
    count: usize,
    always: BTreeSet<String>,
    sometimes: BTreeSet<String>,
    /// What podsim evicts, where it differs on purpose.
    mended: Option<BTreeSet<String>>,
}

#[test]
fn evict_takes_the_pods_that_the_descheduler_took() {
    for case in cases_in("descheduler") {
        let recorded: Evictions = read_json(&case.join("expected.json"));
        let line = "evict --policy policy.yaml --from cluster.yaml -o json --now";
        let said = podsim(&case, &Vec::from_iter(line.split(' ').chain([recorded.now.as_str()])));
        assert_eq!(said.code, 0, "{}: {said:?}", case.display());
        let plan: Value = serde_json::from_str(&said.stdout).unwrap();
        let name =
            |pod: &Value| ["namespace", "name"].map(|it| pod[it].as_str().unwrap()).join("/");
        let evicted: BTreeSet<_> = plan["evicted"].as_array().unwrap().iter().map(name).collect();
        let agrees = match recorded.mended {
            Some(mended) => evicted == mended,
            None => {
                evicted.len() == recorded.count
                    && evicted.is_superset(&recorded.always)
                    && (&evicted - &recorded.always).is_subset(&recorded.sometimes)
            }
        };
        assert!(agrees, "{}: podsim evicts {evicted:?}", case.display());
    }
}
