//! `podsim serve`: its kubeconfig, its token and its stop.

mod real_clients;

use std::{fs, io::Read, os::unix::fs::PermissionsExt, process::Stdio};

use nix::sys::signal::Signal;

use crate::server::{Process, Server, serve, until_ready};

async fn status_of(config: kube::Config, request: http::Request<Vec<u8>>) -> u16 {
    let client = kube::Client::try_from(config).unwrap();
    client.send(request.map(Into::into)).await.unwrap().status().as_u16()
}

#[tokio::test]
async fn only_the_token_opens_it() {
    let (server, other) = (Server::start(&["--bare"]), Server::start(&["--bare"]));
    let config = server.config().await;
    let version = || http::Request::get("/version").body(Vec::new()).unwrap();
    assert_eq!(status_of(config.clone(), version()).await, 200);
    for auth_info in [Default::default(), other.config().await.auth_info] {
        let mut config = config.clone();
        config.auth_info = auth_info;
        assert_eq!(status_of(config, version()).await, 401);
    }
}

#[tokio::test]
async fn an_oversized_body_gets_its_answer() {
    let server = Server::start(&["--bare"]);
    let request =
        http::Request::post("/api/v1/namespaces/default/configmaps").body(vec![b' '; 8 << 20]);
    assert_eq!(status_of(server.config().await, request.unwrap()).await, 413);
}

#[test]
fn a_signal_stops_it_and_removes_its_private_kubeconfig() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut server = Server::start(&[]);
        assert_eq!(fs::metadata(&server.kubeconfig).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(server.process.stop(signal), Some(0));
        assert!(!server.kubeconfig.exists());
    }
}

#[test]
fn it_replaces_only_a_kubeconfig_that_is_as_it_wrote_it() {
    let Server { process, kubeconfig, folder: _folder } = Server::start(&["--bare"]);
    drop(process);
    let left_behind = fs::read_to_string(&kubeconfig).unwrap();
    drop(until_ready(&mut serve(&kubeconfig)));
    assert_ne!(fs::read_to_string(&kubeconfig).unwrap(), left_behind);

    let extended = format!("{left_behind}- name: production\n  context: {{cluster: production}}\n");
    for foreign in [extended, left_behind.replace("127.0.0.1", "cluster.example"), "notes".into()] {
        fs::write(&kubeconfig, &foreign).unwrap();
        let output = serve(&kubeconfig).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("is not as podsim wrote it"));
        assert_eq!(fs::read_to_string(&kubeconfig).unwrap(), foreign);
    }
}

#[tokio::test]
async fn a_scenarios_first_steps_are_taken_before_it_is_ready() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = folder.path().join("shop.yaml");
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
    fs::write(
        &scenario,
        format!("version: 1\nnamespace: shop\nsteps: [{{apply: {settings}}}, {{wait: 1h}}]"),
    )
    .unwrap();
    let server = Server::start(&["--scenario", scenario.to_str().unwrap()]);
    let config = server.config().await;
    let path = format!("/api/v1/namespaces/{}/configmaps/settings", config.default_namespace);
    assert_eq!(path, "/api/v1/namespaces/shop/configmaps/settings");
    assert_eq!(status_of(config, http::Request::get(path).body(Vec::new()).unwrap()).await, 200);
}

#[test]
fn its_kubeconfig_stays_its_own_when_a_namespace_is_chosen_and_while_it_runs() {
    let mut server = Server::start(&["--bare"]);
    let written = fs::read_to_string(&server.kubeconfig).unwrap();
    let edited = written.split_once('\n').unwrap().1.replace("\"default\"", "shop");
    fs::write(&server.kubeconfig, &edited).unwrap();

    let second = serve(&server.kubeconfig).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("still runs"), "{second:?}");
    assert_eq!(fs::read_to_string(&server.kubeconfig).unwrap(), edited);
    server.process.stop(Signal::SIGTERM);
    assert!(!server.kubeconfig.exists());
}

/// Serves a scenario, calls `meanwhile`, and returns the exit code and what was said.
fn serving(rest: &str, meanwhile: fn(&mut Process) -> Option<i32>) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let (scenario, kubeconfig) = (folder.path().join("a.yaml"), folder.path().join("kubeconfig"));
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}";
    fs::write(&scenario, format!("version: 1\nsteps:\n  - apply: {pod}\n{rest}")).unwrap();
    let mut command = serve(&kubeconfig);
    let mut server = until_ready(
        command.args(["--speed", "20", "--scenario"]).arg(scenario).stderr(Stdio::piped()),
    );
    let (code, mut said) = (meanwhile(&mut server), String::new());
    server.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    (code, said)
}

#[test]
fn invariants_are_checked_after_the_last_step() {
    let (code, said) = serving("invariants: [never: {object: pod/web, ready: true}]", |it| {
        it.0.wait().unwrap().code()
    });
    assert!(code == Some(1) && said.contains("this invariant was broken"), "{said}");
}

#[test]
fn a_scenario_is_judged_when_the_server_is_stopped() {
    for (rest, expected, part) in [
        ("  - wait: 1h", 0, ""),
        ("  - wait: 1h\n  - expect: {object: pod/web, ready: true}", 1, "stopped before this step"),
        ("invariants: [always: {object: pod/other, ready: true}]", 1, "never came to apply"),
        ("invariants: [never: {object: pod/wbe, ready: true}]", 0, "checked nothing"),
        ("invariants: [endsAsWithoutFaults: true]", 0, "checked only by `podsim run`"),
    ] {
        let (code, said) = serving(rest, |server| server.stop(Signal::SIGTERM));
        assert!(code == Some(expected) && said.contains(part), "{rest}: {code:?} {said}");
    }
}
