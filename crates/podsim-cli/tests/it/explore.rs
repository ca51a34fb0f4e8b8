//! `podsim run` over many seeds: the summary, shards, and the shrunk file.

use std::fs;

use crate::command::{command, podsim, said_by};

const FRAGILE: &str = "\
version: 1
faults: [killPod]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}
  - label: {object: configmap/bystander, set: {a: b}}
  - expect: {object: pod/web, ready: true, restarts: 0, for: 1m}
";

#[test]
fn shards_share_the_seeds() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.yaml"), "version: 1\nsteps: [wait: 1s]").unwrap();
    let shard = |shard| podsim(folder.path(), &["run", ".", "--seeds", "5", "--shard", shard]);
    assert!(shard("1/2").stdout.contains("3 seeds"));
    assert!(shard("2/2").stdout.contains("2 seeds"));
    assert_eq!((shard("2/2").code, shard("3/2").code), (0, 2));
}

#[test]
fn a_failure_is_shrunk_to_a_file_that_fails_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.yaml"), FRAGILE).unwrap();
    let said = podsim(folder.path(), &["run", "a.yaml", "--seeds", "200"]);
    assert_eq!((said.code, said.stdout.lines().last()), (1, Some("0 passed, 1 failed")));
    let shrunk = "shrunk to 2 of 4 steps; replay: podsim run ";
    let saved = said.stdout.lines().find_map(|line| line.strip_prefix(shrunk)).expect(&said.stdout);

    let again = podsim(folder.path(), &["run", saved.trim_matches('\'')]);
    assert_eq!(again.code, 1);
    assert!(again.stdout.contains("not for 1m"), "{}", again.stdout);
}

#[test]
fn drawn_faults_search_a_hundred_seeds_unless_told_otherwise() {
    let folder = tempfile::tempdir().unwrap();
    let sturdy = FRAGILE.replace(
        "  - expect: {object: pod/web, ready: true, restarts: 0, for: 1m}",
        "  - wait: 1m",
    );
    fs::write(folder.path().join("a.yaml"), sturdy).unwrap();
    for (variable, flags, seeds) in
        [("", &[][..], " 100 seeds"), ("7", &[], " 7 seeds"), ("7", &["--seeds", "3"], " 3 seeds")]
    {
        let mut run = command(folder.path(), &[&["run", "a.yaml"], flags].concat());
        run.env("PODSIM_SEEDS", variable);
        let said = said_by(run, "");
        assert!(said.stdout.contains(seeds), "{said:?}");
    }
    let mut run = command(folder.path(), &["run", "a.yaml"]);
    run.env("PODSIM_SEEDS", "many");
    assert_eq!(said_by(run, "").code, 2);
}

#[test]
fn faults_without_code_under_test_do_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain.yaml"), "version: 1\nsteps: [wait: 1s]").unwrap();
    fs::write(
        folder.path().join("a.yaml"),
        "version: 1\nfaults: [crash, error]\nsteps: [wait: 1s]",
    )
    .unwrap();
    for arguments in [
        &["a.yaml"][..],
        &["a.yaml", "--trace", "a.jsonl"],
        &["plain.yaml", "--crash-at-every-write"],
    ] {
        let said = podsim(folder.path(), &[&["run"], arguments].concat());
        assert!(said.code == 1 && said.stdout.contains("give a command after `--`"), "{said:?}");
    }
}

#[test]
fn a_saved_failure_needs_no_other_file_and_holds_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let policy =
        "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{name: main,
        pluginConfig: [{name: RemovePodsViolatingNodeTaints}],
        plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}}]}";
    let story = "version: 1
controllers: [evict: {policy: policy.yaml}]
faults: [error]
invariants: [never: {object: secret/db, match: {data: {password: Y29ycmVjdC1ob3JzZQ==}}}]
steps:
  - wait: 1s
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: correct-horse}}";
    fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    fs::write(folder.path().join("a.yaml"), story).unwrap();
    let said = podsim(folder.path(), &["run", "a.yaml"]);
    let saved = said
        .stdout
        .split_once("replay: podsim run ")
        .expect(&said.stdout)
        .1
        .lines()
        .next()
        .unwrap();
    fs::remove_file(folder.path().join("policy.yaml")).unwrap();

    let again = podsim(folder.path(), &["run", saved]);
    assert!(again.code == 1 && again.stdout.contains("this invariant was broken"), "{again:?}");
    let texts = fs::read_to_string(saved).unwrap() + &said.stdout;
    assert!(!texts.contains("correct-horse") && !texts.contains("Y29ycmVjdC1ob3JzZQ"), "{texts}");
}
