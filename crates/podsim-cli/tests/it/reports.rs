//! `--junit` and `--html`.

use std::{fs, process::Command};

use serde_json::Value;

const MARKUP: &str = "</script><img src=x onerror=alert(1)>&";

/// Runs one scenario that passes and one that fails, and returns the file that `option` writes.
fn report(option: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web, annotations: {{note: '{MARKUP}'}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
    );
    for (name, phase) in [("a-passes", "Running"), ("b-fails", "Failed")] {
        let steps = format!(
            "[{{apply: {pod}}}, {{expect: {{object: pod/web, phase: {phase}, within: 1m}}}}]"
        );
        fs::write(
            folder.path().join(format!("{name}.yaml")),
            format!("version: 1\ndescription: '{MARKUP}'\nsteps: {steps}"),
        )
        .unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_podsim"));
    let output = command
        .current_dir(folder.path())
        .args(["run", "a-passes.yaml", "b-fails.yaml", option, "report"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    fs::read_to_string(folder.path().join("report")).unwrap()
}

#[test]
fn junit_has_a_case_for_each_scenario() {
    let xml = report("--junit");
    assert!(xml.contains(r#"tests="2""#) && xml.contains(r#"failures="1""#), "{xml}");
    assert!(xml.contains("replay: podsim run b-fails.yaml --seed 0"), "{xml}");
    assert!(xml.contains("&lt;/script&gt;") && !xml.contains("<img"), "{xml}");
}

#[test]
fn the_page_starts_with_the_failure_and_keeps_markup_as_text() {
    let page = report("--html");
    assert!(!page.contains("<img"));
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    let runs: Value = serde_json::from_str(data).unwrap();
    assert_eq!(
        (&runs[0]["path"], &runs[0]["failure"]["at"]),
        (&"b-fails.yaml".into(), &60.0.into())
    );
    assert_eq!(runs[1]["description"], MARKUP);

    let lane =
        runs[0]["lanes"].as_array().unwrap().iter().find(|lane| lane["name"] == "pod/web").unwrap();
    let marks = lane["marks"].as_array().unwrap();
    assert!(marks[0]["detail"].as_str().unwrap().contains(MARKUP));
    let last = marks.last().unwrap();
    assert_eq!(last["state"], serde_json::json!({"label": "Running 1/1", "tone": "good"}));
    assert!(
        last["detail"]
            .as_str()
            .unwrap()
            .contains("- status.phase: \"Pending\"\n+ status.phase: \"Running\"\n")
    );
}
