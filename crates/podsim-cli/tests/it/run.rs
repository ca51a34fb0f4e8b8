//! `podsim run` and `podsim check`: exit codes, traces, and what reaches the terminal.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{command, podsim, repository};

const PASSES: &str = "version: 1\nsteps:\n  - expect: {kind: node, ready: true}\n";
pub const FAILS: &str = "version: 1\nsteps:\n  - expect: {kind: node, count: 2}\n";
const WRONG: &str = "version: 1\nsteps:\n  - wait: 3\n";
const MANIFEST: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[test]
fn results_come_in_order_and_a_failure_says_how_to_replay_it() {
    let folder = folder(&[
        ("a.yaml", PASSES),
        ("b's.yaml", FAILS),
        ("c.yml", PASSES),
        ("map.yaml", MANIFEST),
    ]);
    let said = podsim(folder.path(), &["run", ".", "--seed", "7"]);
    let heads: Vec<_> = said
        .stdout
        .lines()
        .filter_map(|line| line.split_once(" ("))
        .map(|(head, _)| head)
        .collect();
    assert_eq!(heads, ["ok   ./a.yaml", "FAIL ./b's.yaml", "ok   ./c.yml"]);
    assert!(said.stdout.contains(r"podsim run './b'\''s.yaml' --seed 7"), "{}", said.stdout);
    assert_eq!((said.code, said.stdout.lines().last()), (1, Some("2 passed, 1 failed")));
}

#[test]
fn a_shard_without_a_seed_is_skipped() {
    let folder = folder(&[("a.yaml", FAILS)]);
    let run =
        |shard| podsim(folder.path(), &["run", "a.yaml", "--shard", shard, "--junit", "j.xml"]);
    assert_eq!(run("1/2").stdout.lines().last(), Some("0 passed, 1 failed"));
    let said = run("2/2");
    assert_eq!((said.code, said.stdout.lines().last()), (0, Some("0 passed, 0 failed, 1 skipped")));
    assert!(fs::read_to_string(folder.path().join("j.xml")).unwrap().contains("<skipped"));
}

#[test]
fn a_wrong_file_stops_everything_with_code_2() {
    let folder = folder(&[("a.yaml", PASSES), ("b.yaml", WRONG), ("c.yaml", WRONG)]);
    for command in ["run", "check"] {
        let said = podsim(folder.path(), &[command, "."]);
        assert_eq!(said.code, 2);
        assert!(
            said.stderr.contains("b.yaml:3") && said.stderr.contains("c.yaml:3"),
            "{}",
            said.stderr
        );
        assert!(!said.stdout.contains("ok "));
    }
}

#[test]
fn check_does_not_run_and_a_folder_of_manifests_is_an_error() {
    assert_eq!(podsim(folder(&[("a.yaml", FAILS)]).path(), &["check", "."]).code, 0);
    let said = podsim(folder(&[("map.yaml", MANIFEST)]).path(), &["check", "."]);
    assert_eq!(said.code, 2);
    assert!(said.stderr.contains("there is no scenario"), "{}", said.stderr);
}

#[test]
fn one_seed_gives_one_trace_in_separate_processes() {
    let scratch = tempfile::tempdir().unwrap();
    let scenario = repository().join("scenarios/steps/drain.yaml");
    let trace = |seed: &str| {
        let said = podsim(
            scratch.path(),
            &["run", scenario.to_str().unwrap(), "--seed", seed, "--trace", "trace"],
        );
        assert_eq!(said.code, 0, "{}", said.stdout);
        fs::read_to_string(scratch.path().join("trace")).unwrap()
    };
    let first = trace("1");
    assert!(first == trace("1"), "the same seed gave another trace");
    assert!(first != trace("2"), "another seed gave the same trace");

    let lines: Vec<Value> = first.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let node = lines.iter().find(|line| line["object"]["kind"] == "Node").unwrap();
    assert_eq!((node["t"].as_f64(), node["type"].as_str()), (Some(0.0), Some("ADDED")));
    assert!(lines.is_sorted_by_key(|line| line["t"].as_f64()));
    assert!(lines.iter().any(|line| line["type"] == "DELETED"));
}

#[test]
fn a_trace_never_replaces_a_scenario() {
    let folder = folder(&[("a.yaml", PASSES), ("b.yaml", PASSES)]);
    assert_eq!(podsim(folder.path(), &["run", "--trace", "a.yaml", "b.yaml"]).code, 2);
    assert_eq!(fs::read_to_string(folder.path().join("a.yaml")).unwrap(), PASSES);
}

#[test]
fn no_escape_from_a_file_reaches_the_terminal() {
    let scenario = "version: 1\ndescription: \"\\e[2J\"\nsteps:\n  - expect: {kind: node, status: \"\\e]0;x\\a\"}\n";
    let folder = folder(&[("a.yaml", scenario)]);
    let mut command = command(folder.path(), &["run", "a.yaml"]);
    command.env("CLICOLOR_FORCE", "1");
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(output.contains("\u{1b}[31m") && output.contains(r"\u{1b}[2J"), "{output}");
    assert!(!output.contains("\u{1b}[2J") && !output.contains("\u{1b}]"), "{output}");
}

#[test]
fn json_is_all_that_reaches_standard_output() {
    let folder = folder(&[("a.yaml", PASSES), ("b.yaml", FAILS)]);
    for seeds in ["1", "2"] {
        let said =
            podsim(folder.path(), &["run", ".", "-o", "json", "--timeline", "--seeds", seeds]);
        let all: Value = serde_json::from_str(&said.stdout).unwrap();
        assert_eq!((said.code, &all["passed"], &all["failed"]), (1, &json!(1), &json!(1)));
        let (a, b) = (&all["scenarios"][0], &all["scenarios"][1]);
        assert_eq!([&a["result"], &b["result"], &b["path"]], ["passed", "failed", "./b.yaml"]);
        assert!(a["failure"].is_null() && a["timeline"].is_string(), "{a}");
        assert!(b["failure"].as_str().unwrap().contains("replay: podsim run ./b.yaml"), "{b}");
    }
}

#[test]
fn check_gives_each_mistake_in_json_with_its_place() {
    let folder = folder(&[("a.yaml", PASSES), ("b.yaml", &PASSES.replace("ready", "redy"))]);
    let said = podsim(folder.path(), &["check", ".", "-o", "json"]);
    let mistake = json!({
        "severity": "error",
        "path": "./b.yaml",
        "line": 3,
        "column": 26,
        "message": "unknown key `redy` in an expectation",
        "help": "did you mean `ready`?",
    });
    let expected = json!({"valid": 1, "invalid": 1, "diagnostics": [mistake]});
    assert_eq!(serde_json::from_str::<Value>(&said.stdout).unwrap(), expected);
    assert_eq!((said.code, &*said.stderr), (2, ""));
}

#[test]
fn the_manual_shows_what_its_example_gives() {
    let page = |name: &str| fs::read_to_string(repository().join("docs").join(name)).unwrap();
    let (scenarios, cli) = (page("scenarios.md"), page("cli.md"));
    let example = scenarios.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let say = |command, text: &str| {
        podsim(folder(&[("shop.yaml", text)]).path(), &[command, "shop.yaml"])
    };
    assert_eq!(say("run", example).code, 0);

    let failed = say("run", &example.replace("restarts: 2", "restarts: 1")).stdout;
    let (up_to_the_events, _) = failed.split_once("last events:").unwrap();
    assert!(cli.contains(up_to_the_events), "{failed}");
    let wrong = say("check", &example.replace("within:", "withn:"));
    assert!(cli.contains(&format!("{}{}", wrong.stderr, wrong.stdout)), "{}", wrong.stderr);
}
