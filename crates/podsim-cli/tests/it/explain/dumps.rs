//! The forms and the limits of dumps.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{assert_refused, causes, explain};

const START: &str = "==== START logs for container app of pod shop/a ====\n";
const END: &str = "==== END logs for container app of pod shop/a ====\n";

/// A typed list as `kubectl cluster-info dump` writes it: in YAML, `kind` comes last.
fn list(format: &str, kind: &str, item: Value) -> String {
    match format {
        "json" => format!(
            "{{\n    \"kind\": \"{kind}List\",\n    \"apiVersion\": \"v1\",\n    \"items\": [{item:#}]\n}}\n"
        ),
        _ => format!("---\napiVersion: v1\nitems:\n- {item}\nkind: {kind}List\nmetadata: {{}}\n"),
    }
}

fn pods(format: &str, name: &str) -> String {
    let meta = json!({"name": name, "namespace": "shop", "uid": name, "resourceVersion": "1"});
    let (spec, status) = (json!({"nodeName": "n"}), json!({"phase": "Pending"}));
    list(format, "Pod", json!({"metadata": meta, "spec": spec, "status": status}))
}

fn failed_mount(format: &str) -> String {
    let about = json!({"kind": "Pod", "namespace": "shop", "name": "b"});
    list(format, "Event", json!({"metadata": {}, "involvedObject": about, "reason": "FailedMount"}))
}

fn path(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn causes_in(bytes: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    causes(&[path(file.path())], "")
}

#[test]
fn the_logs_of_a_cluster_info_dump_may_hold_anything() {
    for format in ["json", "yaml"] {
        let stranger = pods(format, "logged");
        for log in [
            b"".to_vec(),
            b"\xff\xfe\0 no line end".to_vec(),
            vec![b'x'; (16 << 10) - 9],
            stranger.clone().into(),
            format!("{}{stranger}", END.replace("shop/a", "shop/other")).into(),
            format!("{START}{END}{{\"level\": \"info\"}}\n").into(),
            // A pod that printed a dump, with its own log in it.
            format!("{stranger}{START}{END}{stranger}").into(),
        ] {
            let log = [START.as_bytes(), &log, END.as_bytes()].concat();
            let rest = failed_mount(format) + &pods(format, "b");
            let dump = [pods(format, "a").as_bytes(), &log, &log, rest.as_bytes(), &log].concat();
            let shown = String::from_utf8_lossy(&dump);
            assert_eq!(causes_in(&dump), ["a Starting", "b VolumeFailed"], "{shown}");
        }
    }
}

#[test]
fn a_dump_may_be_saved_as_powershell_saves_it() {
    for format in ["json", "yaml"] {
        let text = format!("\u{feff}{}{START}é\n{END}{}\n", pods(format, "a"), pods(format, "b"));
        let text = text.replace('\n', "\r\n");
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(causes_in(&bytes), ["a Starting", "b Starting"]);
    }
}

#[test]
fn a_namespace_that_is_dumped_twice_counts_once() {
    assert_eq!(causes(&["-"], &pods("json", "a").repeat(2)), ["a Starting"]);
}

#[test]
fn a_folder_is_searched_for_its_objects() {
    let folder = tempfile::tempdir().unwrap();
    let dump = path(folder.path());
    assert_refused(&[dump], "", "holds no .json, .yaml or .yml file");
    for (file, text) in [
        ("shop/events.yaml", failed_mount("yaml")),
        ("shop/pods.json", pods("json", "b")),
        ("shop/b.json/logs.txt", pods("json", "logged")),
        (".old/pods.json", pods("json", "hidden")),
        ("values.yaml", "replicas: 2".to_owned()),
    ] {
        let file = folder.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    assert_eq!(causes(&[dump], ""), ["b VolumeFailed"]);
    assert!(explain(&[dump], "").stderr.contains("values.yaml: passed over"));
}

#[test]
fn a_mistake_keeps_its_place_after_a_log_and_in_a_list_whose_kind_comes_last() {
    let before = format!("{}{START}1\n2\n{END}", pods("yaml", "a"));
    let wrong = "---\napiVersion: v1\nitems:\n- metadata: {name: b}\n  spec: {priority: high}\n";
    let typed = format!("{before}{wrong}kind: PodList\n");
    assert_refused(&["-"], &typed, "<stdin>:15:20: `spec.priority` of this Pod is wrong");
    assert_refused(&["-"], &format!("{before}{wrong}"), "<stdin>:12:1: this list has no `kind`");
    assert_refused(&["-"], &format!("{before}{START}1\n"), "<stdin>:11:1: the log that starts");
}

#[test]
fn a_json_dump_may_hold_control_characters() {
    let message = "it canâ\u{80}\u{99}t\u{7f} start";
    let pod = json!({"kind": "Pod", "status": {"phase": "Failed", "message": message}});
    let pods = super::explain_json(&["-"], &pod.to_string());
    assert_eq!(pods[0]["health"]["message"], message);
}

#[test]
fn what_is_past_a_limit_is_refused_with_advice() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let dump = path(file.path());
    fs::write(dump, format!("[\"{}\"]", "x".repeat(18 << 20))).unwrap();
    assert_refused(&[dump], "", "is larger than 16 MiB");
    // Elsewhere, such a file would take up its length on the disk.
    if cfg!(target_os = "linux") {
        file.as_file().set_len(9 << 30).unwrap();
        assert_refused(&[dump], "", "limit of 8 GiB; give `kubectl cluster-info dump` an");
    }
}
