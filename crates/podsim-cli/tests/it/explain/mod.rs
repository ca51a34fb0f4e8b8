//! `podsim explain`, on files here and on a cluster in `cluster`.

mod ages;
mod cluster;
mod dumps;

use serde_json::{Value, json};

use crate::command::{Said, podsim_reading, repository};

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/explain/shop.yaml");

fn explain(args: &[&str], input: &str) -> Said {
    let args = [&["explain", "--now", "2026-03-01T09:30:00Z"], args].concat();
    podsim_reading(input, &repository(), &args)
}

fn explain_json(args: &[&str], input: &str) -> Vec<Value> {
    let answer = explain(&[args, &["-o", "json"]].concat(), input);
    assert_eq!(answer.code, 0, "{answer:?}");
    serde_json::from_str(&answer.stdout).unwrap()
}

/// Each pod's name and cause.
fn causes(args: &[&str], input: &str) -> Vec<String> {
    let cause = |pod: &Value| format!("{} {}", pod["name"], pod["diagnosis"]["cause"]);
    explain_json(args, input).iter().map(|pod| cause(pod).replace('"', "")).collect()
}

#[track_caller]
fn assert_refused(args: &[&str], input: &str, expected: &str) {
    let answer = explain(args, input);
    assert_eq!((answer.code, &*answer.stdout), (2, ""), "{answer:?}");
    assert!(answer.stderr.contains(expected), "{answer:?}");
}

#[test]
fn a_dump_is_explained_with_its_nodes_and_events() {
    let answer = explain(&[SHOP], "");
    assert_eq!((answer.code, &*answer.stderr), (0, ""));
    insta::assert_snapshot!("shop", answer.stdout);
}

#[test]
fn json_holds_all_four_views_and_the_payload() {
    let mut pods = explain_json(&[SHOP, "-n", "data"], "");
    assert_eq!(pods[0]["diagnosis"].take()["cause"], "NodeLost");
    insta::assert_json_snapshot!("payload", pods[0]["report"].take());
    let expected = json!({
        "namespace": "data",
        "name": "db",
        "columns": {"ready": "1/1", "status": "Running", "restarts": "0"},
        "health": {"status": "Progressing"},
        "startup": {"stage": "booting", "logsAvailable": true},
        "diagnosis": null,
        "report": null,
        "agesFrom": {"time": "2026-03-01T09:30:00Z", "source": "option"},
        "changesWithTime": false,
    });
    assert_eq!(pods, [expected]);
}

#[test]
fn every_shape_of_input_gives_the_same_pods() {
    let item = |name| json!({"metadata": {"name": name}, "status": {"phase": "Succeeded"}});
    let [a, b] = ["a", "b"].map(|name| {
        let mut pod = item(name);
        pod["kind"] = json!("Pod");
        pod
    });
    for input in [
        json!({"kind": "List", "items": [a, {"kind": "Service"}, b]}).to_string(),
        json!({"apiVersion": "v1", "kind": "PodList", "items": [item("a"), item("b")]}).to_string(),
        json!([a, b]).to_string(),
        format!("{a:#}\n{b:#}\n"),
        format!("\u{feff}---\r\n{a}\r\n---\r\n# nothing\r\n---\r\n{b}"),
    ] {
        assert_eq!(causes(&["-"], &input), ["a Completed", "b Completed"], "{input}");
    }
}

#[test]
fn nodes_in_one_file_count_for_pods_in_another() {
    let pod = "{kind: Pod, metadata: {name: late}, spec: {nodeName: node-2}}";
    assert_eq!(causes(&["-", SHOP, "-n", "default"], pod), ["late NodeLost"]);
}

#[test]
fn a_node_that_a_dump_lacks_is_not_taken_for_gone() {
    let pod = "{kind: Pod, metadata: {name: late}, spec: {nodeName: node-3}}";
    assert_eq!(causes(&["-", SHOP, "-n", "default"], pod), ["late Starting"]);
    assert!(explain(&["-", SHOP], pod).stderr.contains("may be gone: node-3"));
}

#[test]
fn an_empty_list_is_no_mistake() {
    assert_eq!(explain(&["-"], "{kind: List, items: []}").stdout, "No pods found.\n");
    assert!(causes(&["-"], "{kind: List, items: []}").is_empty());
}

#[test]
fn a_pods_text_cannot_steer_the_terminal_or_forge_a_line() {
    let text = "\u{1b}[2J\u{9b}\u{7f}\r\u{202e}\nshop/forged";
    let pod = json!({"kind": "Pod", "metadata": {"name": text}, "status": {
        "containerStatuses": [
            {"name": text, "state": {"terminated": {"exitCode": 1, "reason": text, "message": text}}},
        ],
    }})
    .to_string()
    .replace('\u{9b}', "\\u009b")
    .replace('\u{7f}', "\\u007f");
    for format in ["text", "json"] {
        let shown = explain(&["-", "-o", format], &pod).stdout;
        assert!(shown.contains("[2J"), "an escape is spelt out, not dropped: {shown}");
        assert!(shown.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{shown:?}");
        assert!(!shown.contains("\nshop/forged"), "{shown}");
    }
    assert_eq!(explain_json(&["-"], &pod)[0]["name"], text);
}

#[test]
fn wrong_input_gets_its_place_and_its_cause() {
    for (input, expected) in [
        ("", "<stdin>:1:1: the input is empty"),
        ("NAME READY\nweb 1/1", "<stdin>:1:1: this is not a Kubernetes object"),
        ("kind: Pod\nspec:\n\tnodeName: a", "<stdin>:3:2: YAML does not allow a tab"),
        ("kind: Pod\nkind: Pod", "<stdin>:2:1: `kind` is given twice"),
        ("kind: Pod\n---\nkind: pod", "<stdin>:3:1: no kind is named `pod`"),
        ("kind: List\nitems: 3", "<stdin>:1:1: the `items` of a List must be a list"),
        ("kind: LIST\nitems: []", "<stdin>:1:1: this has `items`, so its kind must be `List`"),
        ("// exported\n{\"kind\": \"Pod\"}", "comments that start with `//`"),
        ("kind:\u{a0}Pod", "no-break spaces"),
        ("kind: Service", "holds no pod, only Service"),
        (
            "kind: Pod\nstatus:\n  containerStatuses:\n  - name: a\n    restartCount: many",
            "<stdin>:5:19: `status.containerStatuses[0].restartCount` of this Pod is wrong",
        ),
    ] {
        assert_refused(&["-"], input, expected);
    }
}

#[test]
fn a_wrong_call_is_refused() {
    assert_refused(&[SHOP, "missing.yaml"], "", "cannot read missing.yaml");
    assert_refused(&[], "", "there is no kubeconfig at no-such-kubeconfig");
    assert_refused(&["missing.yaml"], "", "cannot read missing.yaml");
    assert_refused(&[SHOP, "-n", "a/b"], "", "a namespace's name");
    assert_refused(&[SHOP, "--context", "a"], "", "--kubeconfig");
    assert_refused(&["--kubeconfig", "missing"], "", "cannot use the kubeconfig missing");
    assert_refused(&["--kubeconfig", "missing", SHOP], "", "is not the name of a pod");
}
