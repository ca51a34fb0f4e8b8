//! `--junit`, `--html`, `--trace` and `-o json`.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::command::podsim;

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

const PASSES: &str = "version: 1\nsteps: [wait: 1s]";

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn read(folder: &tempfile::TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn json_and_junit_say_what_was_tried_and_what_was_not_checked() {
    let story = "version: 1
faults: [{killPod: force, nth: 1}]
invariants: [never: {kind: pod, selector: ap=web, phase: Failed}]
steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}
  - wait: 1m";
    let folder = folder_with(&[("a.yaml", story)]);
    for seeds in [1, 3] {
        let flags =
            ["run", "a.yaml", "-o", "json", "--junit", "a.xml", "--seeds", &seeds.to_string()];
        let said: Value = serde_json::from_str(&podsim(folder.path(), &flags).stdout).unwrap();
        let (result, xml) = (&said["scenarios"][0], read(&folder, "a.xml"));
        let warning = "a.yaml:3: this `never` checked nothing: there was never any pod with ap=web";
        assert_eq!(
            [&result["seeds"], &result["faults"], &result["warnings"]],
            [&json!(seeds), &json!({"killPod": seeds}), &json!([warning])]
        );
        for part in [
            warning,
            &format!(r#""seeds" value="{seeds}""#),
            &format!(r#""faults.killPod" value="{seeds}""#),
        ] {
            assert!(xml.contains(part), "{xml}");
        }
    }
}

#[test]
fn a_mistake_replaces_the_last_green_reports() {
    let folder =
        folder_with(&[("a.yaml", PASSES), ("wrong.yaml", "version: 1\nsteps: [wiat: 1s]")]);
    let run = |more: &[&str]| {
        podsim(
            folder.path(),
            &[&["run", "--junit", "report", "--html", "page", "a.yaml"], more].concat(),
        )
    };
    for (more, cause) in [
        (&["wrong.yaml"][..], "did you mean `wait`"),
        (&["--trace", "t", "--seeds", "2"], "a trace is of one run"),
    ] {
        assert_eq!(run(&[]).code, 0);
        assert_eq!(run(more).code, 2);
        assert!(
            read(&folder, "report").contains("<error") && read(&folder, "report").contains(cause)
        );
        assert!(read(&folder, "page").contains(cause));
    }
}

#[test]
fn no_report_replaces_a_file_of_the_users() {
    let files = [
        ("one.json", r#"{"version": 1, "steps": [{"apply": "map.jsonl"}]}"#),
        ("map.jsonl", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#),
        ("operator.py", "print()"),
        ("settings.xml", "<settings/>"),
    ];
    let folder = folder_with(&files);
    for flags in [
        &["--trace", "one.json"][..],
        &["--trace", "./map.jsonl"],
        &["--html", "operator.py"],
        &["--junit", "NEW.YAML"],
        &["--junit", "same", "--html", "./same"],
        &["--junit", "settings.xml", "--", "cat", "settings.xml"],
    ] {
        assert_eq!(
            podsim(folder.path(), &[&["run", "one.json"], flags].concat()).code,
            2,
            "{flags:?}"
        );
    }
    files.iter().for_each(|(name, text)| assert_eq!(read(&folder, name), *text));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files.len());
}

#[test]
#[cfg(unix)]
fn a_signal_leaves_whole_reports_with_the_results_so_far() {
    use nix::sys::signal::Signal;

    use crate::{command::command, server::Process};

    let endless = "version: 1
faults: [killPod]
steps: [apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}]";
    for (signal, errors) in [(Signal::SIGTERM, 1), (Signal::SIGKILL, 2)] {
        let folder = folder_with(&[("a.yaml", PASSES), ("b.yaml", endless), ("c.yaml", PASSES)]);
        let mut run = command(
            folder.path(),
            &["run", "a.yaml", "c.yaml", "b.yaml", "--junit", "a.xml", "--html", "a.html"],
        );
        run.env("PODSIM_SEEDS", "100000000").stdout(std::process::Stdio::piped());
        let mut run = Process(run.spawn().unwrap());
        // Once the second result is printed, the first has been recorded.
        let output = std::io::BufReader::new(run.0.stdout.as_mut().unwrap());
        assert_eq!(std::io::BufRead::lines(output).take(2).count(), 2);
        run.stop(signal);
        let xml = read(&folder, "a.xml");
        assert!(
            xml.trim_end().ends_with("</testsuites>")
                && read(&folder, "a.html").ends_with("</html>\n")
        );
        let unfinished = xml.matches("<error ").count();
        assert!(unfinished == errors || unfinished == errors + 1, "{xml}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 5);
    }
}

#[test]
fn no_report_holds_the_value_of_a_secret_or_what_xml_forbids() {
    let story = r#"version: 1
description: "Odd \uffff."
steps:
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: correct-horse, pin: "9731"}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {url: "db://correct-horse@db"}}
  - expect: {object: secret/db, match: {data: {password: b3RoZXI=}}, within: 1s}"#;
    let folder = folder_with(&[("a.yaml", story)]);
    let flags = [
        "run",
        "a.yaml",
        "--timeline",
        "--junit",
        "a.xml",
        "--html",
        "a.html",
        "--trace",
        "a.jsonl",
    ];
    let said = podsim(folder.path(), &flags);
    for text in
        [said.stdout, read(&folder, "a.xml"), read(&folder, "a.html"), read(&folder, "a.jsonl")]
    {
        assert!(text.contains("hidden"), "{text}");
        for value in ["correct-horse", "Y29ycmVjdC1ob3JzZQ", "OTczMQ", r#"9731\""#] {
            assert!(!text.contains(value), "{value} is in {text}");
        }
    }
    assert!(read(&folder, "a.xml").contains(r"Odd \u{ffff}."));
}
