//! `podsim run` over many seeds: the summary, shards, and the shrunk file.

use std::fs;

use crate::command::podsim;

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
