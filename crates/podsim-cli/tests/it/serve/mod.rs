//! `podsim serve`: its kubeconfig, its token and its stop.

mod real_clients;

use std::{fs, os::unix::fs::PermissionsExt};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::server::{Server, serve, until_ready};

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
        kill(Pid::from_raw(server.process.0.id().try_into().unwrap()), signal).unwrap();
        assert!(server.process.0.wait().unwrap().success());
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
    for foreign in [extended.as_str(), left_behind.split_once('\n').unwrap().1, "notes"] {
        fs::write(&kubeconfig, foreign).unwrap();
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
