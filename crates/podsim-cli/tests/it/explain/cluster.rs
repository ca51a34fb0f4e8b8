//! `podsim explain --kubeconfig`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use super::{assert_refused, causes, explain, explain_json};
use crate::command::{command, said_by};
use crate::server::Server;

async fn create(client: kube::Client, objects: &[(&str, Value)]) {
    for (path, object) in objects {
        let request = http::Request::post(format!("/api/v1/{path}"))
            .header("content-type", "application/json");
        client.request_text(request.body(object.to_string().into()).unwrap()).await.unwrap();
    }
}

#[tokio::test]
async fn pods_are_read_with_their_nodes_and_events() {
    let server = Server::start(&["--bare"]);
    let kubeconfig = server.kubeconfig.to_str().unwrap();
    let pod = |name, node| {
        let spec = json!({"nodeName": node, "containers": [{"name": "app", "image": "app:1"}]});
        json!({"metadata": {"name": name}, "spec": spec})
    };
    let event = json!({
        "metadata": {"name": "unmounted.1"},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": "unmounted"},
        "reason": "FailedMount",
    });
    let loss = json!({
        "metadata": {"name": "gone.1"},
        "involvedObject": {"kind": "Node", "name": "gone"},
        "reason": "RemovingNode",
    });
    let objects = [
        ("namespaces/default/events", loss),
        ("nodes", json!({"metadata": {"name": "here"}})),
        ("namespaces", json!({"metadata": {"name": "other"}})),
        ("namespaces/default/pods", pod("unmounted", "here")),
        ("namespaces/default/events", event),
        ("namespaces/other/pods", pod("orphan", "gone")),
    ];
    create(server.client().await, &objects).await;

    let ask = |args: &[&str]| causes(&[&["--kubeconfig", kubeconfig], args].concat(), "");
    assert_eq!(ask(&[]), ["unmounted VolumeFailed"]);
    assert_eq!(ask(&["pod/unmounted"]), ["unmounted VolumeFailed"]);
    assert_eq!(ask(&["-n", "other"]), ["orphan NodeLost"]);
    assert_eq!(ask(&["-A", "orphan"]), ["orphan NodeLost"]);
    assert_eq!(ask(&["-A"]), ["unmounted VolumeFailed", "orphan NodeLost"]);
    let orphans = explain_json(&["--kubeconfig", kubeconfig, "-n", "other"], "");
    let node = json!({"name": "gone", "exists": false, "events": [{"reason": "RemovingNode"}]});
    assert_eq!(orphans[0]["report"]["node"], node);
    assert_refused(&["--kubeconfig", kubeconfig, "orphan"], "", "no pod `orphan` in namespace");
    assert_refused(&["--kubeconfig", kubeconfig, "--context", "typo"], "", "typo");
}

/// Serves two pages of pods, and forbids everything else.
fn serve_only_pods(kubeconfig: &Path) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    });
    std::fs::write(kubeconfig, config.to_string()).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let page = |name, next| {
                let pod = json!({"metadata": {"name": name}, "spec": {"nodeName": "hidden"}});
                json!({"metadata": {"continue": next}, "items": [pod]})
            };
            let (code, body) = match (request.contains("/default/pods?"), request.contains("=more"))
            {
                (true, false) => (200, page("first", "more")),
                (true, true) => (200, page("second", "")),
                _ => (403, json!({"status": "Failure", "code": 403, "message": "not for you"})),
            };
            write!(stream, "HTTP/1.1 {code} \r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
}

#[test]
fn a_user_who_may_read_only_pods_gets_an_answer_and_warnings() {
    let file = tempfile::NamedTempFile::new().unwrap();
    serve_only_pods(file.path());
    let args = ["--kubeconfig", file.path().to_str().unwrap()];
    assert_eq!(causes(&args, ""), ["first Starting", "second Starting"]);
    assert_eq!(
        explain(&args, "").stderr,
        "warning: cannot read events, so a cause may be missed: not for you\n\
         warning: cannot read nodes, so a cause may be missed: not for you\n"
    );
    assert_refused(&[&args[..], &["-A"]].concat(), "", "cannot read pods from http://127.0.0.1");
}

#[test]
fn the_kubeconfig_is_found_and_merged_as_kubectl_does_it() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    std::fs::create_dir(home.join(".kube")).unwrap();
    serve_only_pods(&home.join(".kube/config"));
    let other = "contexts: [{name: other, context: {cluster: c, namespace: closed}}]";
    std::fs::write(home.join("other"), other).unwrap();
    let ask = |files: &[&str], args: &[&str]| {
        let mut command = command(home, &[&["explain"], args].concat());
        command.env("HOME", home).env("USERPROFILE", home);
        command.env("KUBECONFIG", std::env::join_paths(files).unwrap());
        said_by(command, "")
    };
    let all = ["missing", "other", ".kube/config"];
    for files in [&[][..], &all] {
        let said = ask(files, &[]);
        assert!(said.stdout.contains("default/first"), "{said:?}");
    }
    // The server forbids these, which shows that it was asked.
    for args in [&["first"][..], &["po/a.b"], &["--context", "other"]] {
        assert!(ask(&all, args).stderr.contains("not for you"), "{args:?}");
    }
    assert_eq!(ask(&["missing"], &["--kubeconfig", ".kube/config"]).code, 0);
}
