//! The files that a test leaves: its saved failure, its page and its trace.

use std::fs;

use podsim::{Fault, Sim, Verb};
use serde_json::Value;

use crate::support::*;

const LOGIN: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}";

#[test]
fn the_environment_asks_for_a_page_and_a_trace_of_each_search() {
    let folder = tempfile::tempdir().unwrap();
    if is_child() {
        Sim::new().seeds(3).run(async |cluster| cluster.apply_yaml(LOGIN).await);
        let sim = Sim::new().faults(Fault::error(500).verb(Verb::Create).nth(2));
        let failure = sim.try_run(async |cluster| {
            cluster.controller("shop", careless);
            cluster.apply(&order("tea")).await?;
            cluster.until("it is made", |state| secrets(state).len() == 2).await
        });
        failure.unwrap_err();
        let file = folder.path().join("a.yaml");
        fs::write(&file, "{version: 1, steps: [{wait: 2s}, {cordon: node-1}]}").unwrap();
        Sim::new().run_scenario(file, |_| {});
        return;
    }
    let inner = folder.path().join("new");
    let path = inner.to_str().unwrap();
    let said = in_another_process(&[("PODSIM_HTML", path), ("PODSIM_TRACE", path)]);
    assert_mentions(&said, &["1 passed"]);
    let read = |ending: &str| {
        let name = "it-exhibits-the_environment_asks_for_a_page_and_a_trace_of_each_search";
        fs::read_to_string(inner.join(format!("{name}{ending}"))).unwrap()
    };
    assert_eq!(inner.read_dir().unwrap().count(), 6);
    assert_mentions(read(".html"), &["secret/login", r#""failure":null"#]);
    assert_mentions(read("-2.html"), &["in vain until it is made", "shop created secret/tea-key"]);
    assert_mentions(read("-2.jsonl"), &[r#""name":"tea-key""#]);
    assert_mentions(read(".jsonl"), &[r#""name":"login""#]);
    assert!(!(read(".html") + &read(".jsonl")).contains("Y29ycmVjdC1ob3JzZQ"));
    let writes = read("-3.jsonl");
    let mut writes = writes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let cordoned = writes.find(|it| it["object"]["spec"]["unschedulable"] == true).unwrap();
    assert_eq!((&cordoned["t"], &cordoned["type"]), (&2.into(), &"MODIFIED".into()));

    let file = inner.join("file");
    fs::write(&file, "").unwrap();
    let said = in_another_process(&[("PODSIM_HTML", file.to_str().unwrap())]);
    assert_mentions(said, &["cannot write", "1 passed"]);
}

#[test]
fn a_saved_scenario_opens_with_its_story_whatever_that_says() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.yaml");
    let keys: String = (0..300).map(|key| format!("k{key}: a, ")).collect();
    let story = format!(
        "version: 1
controllers: [shop]
faults: [error]
steps:
  - apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: tea, labels: {{order: a}}}}, data: {{{keys}}}}}
  - expect: {{object: secret/tea-lock, absent: false, within: 10s}}"
    );
    fs::write(&file, story).unwrap();
    let prepare = |cluster: &podsim::Cluster| {
        cluster.controller("shop", async |client| {
            tracing::info!("a\rb: \0\u{ffff}\n---");
            careless(client).await;
        });
    };
    let failure = Sim::new().try_run_scenario(file, prepare).unwrap_err();
    let text = fs::read_to_string(failure.saved().unwrap()).unwrap();
    let opening: Vec<_> = text.lines().take_while(|line| line.starts_with('#')).collect();
    assert_mentions(
        opening.join("\n"),
        &[
            "this did not hold within 10s",
            "#   - {error: ",
            "shop: making both",
            "# Steps:\n#   - apply: configmap/tea\n#   - expect: {object: secret/tea-lock",
        ],
    );
    assert!(opening.len() < 50 && text.contains("k299"), "{text}");
    let again = Sim::new().try_run_scenario(failure.saved().unwrap(), prepare).unwrap_err();
    assert_eq!(again.kind(), failure.kind());
}
