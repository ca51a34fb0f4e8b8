//! What an unmodified controller does that has no place in a simulation.

use std::{net::TcpListener, sync::Arc};

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    runtime::{Controller, controller::Action},
};
use podsim::{Failure, FaultKind, Faults, Sim, Summary};

use crate::support::*;

#[test]
fn shutdown_on_signal_works() {
    Sim::new().seeds(3).run(async |cluster| {
        cluster.controller("polite", async |client| {
            let reconcile = async |_, client: Arc<Client>| {
                create_secret(&client, "done").await.map(|()| Action::await_change())
            };
            Controller::new(
                Api::<ConfigMap>::default_namespaced(client.clone()),
                Default::default(),
            )
            .shutdown_on_signal()
            .run(reconcile, |_, _, _| Action::await_change(), Arc::new(client))
            .for_each(|_| ready(()))
            .await;
        });
        cluster.apply(&order("tea")).await?;
        cluster.until("it has run", |state| secrets(state) == ["done"]).await
    });
}

#[tokio::test]
async fn a_test_that_is_async_itself_works() {
    let summary = Sim::new().run(async |cluster| cluster.apply(&secret("a")).await);
    assert_eq!(summary.seeds(), 1);
}

/// A listener that shows whether anything reached it.
fn listener() -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_connection_to_another_process_is_stopped_unless_it_is_allowed() {
    if is_child() {
        let address: std::net::SocketAddr = std::env::var("ADDRESS").unwrap().parse().unwrap();
        let calling = |sim: Sim| {
            sim.try_run(move |cluster| async move {
                cluster.controller("caller", move |_| tokio::net::TcpStream::connect(address));
                cluster.settle().await
            })
        };
        return match std::env::var_os("ALLOWED") {
            Some(_) => println!("passed: {}", calling(Sim::new().allow_network()).is_ok()),
            None => println!("{}", calling(Sim::new()).unwrap_err()),
        };
    }
    let listener = listener();
    let address = listener.local_addr().unwrap().to_string();
    let message = format!("controller caller tried to reach {address} over the real network");
    let said = in_another_process(&[("ADDRESS", &address)]);
    assert_mentions(said, &[&message, "the test's own process", "`Sim::allow_network`"]);
    assert!(listener.accept().is_err());
    let said = in_another_process(&[("ADDRESS", &address), ("ALLOWED", "1")]);
    assert_mentions(said, &["passed: true"]);
    assert!(listener.accept().is_ok());
}

fn write_kubeconfig(path: &std::path::Path, cluster: &TcpListener) {
    let kubeconfig = format!(
        "current-context: a
contexts: [{{name: a, context: {{cluster: a}}}}]
clusters: [{{name: a, cluster: {{server: 'http://{}'}}}}]",
        cluster.local_addr().unwrap()
    );
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, kubeconfig).unwrap();
}

fn ignoring_its_client() -> Result<Summary, Failure> {
    Sim::new().try_run(async |cluster| {
        cluster
            .controller("stray", async |_| create_secret(&Client::try_default().await?, "a").await);
        cluster.until("it has run", |state| secrets(state) == ["a"]).await
    })
}

#[test]
fn the_default_client_is_explained_and_reaches_no_cluster() {
    if is_child() {
        return println!("{}", ignoring_its_client().unwrap_err());
    }
    let (folder, cluster) = (tempfile::tempdir().unwrap(), listener());
    let path = folder.path().join("kubeconfig");
    let environment = [("KUBECONFIG", path.to_str().unwrap())];
    let advice = ["`Client::try_default()`", "the client that podsim hands to the controller"];
    assert_mentions(in_another_process(&environment), &advice);

    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        let address = cluster.local_addr().unwrap().to_string();
        write_kubeconfig(&path, &cluster);
        assert_mentions(in_another_process(&environment), &[&address, advice[0], advice[1]]);
        assert!(cluster.accept().is_err());
    }
}

#[test]
fn the_kubeconfig_is_hidden_where_no_connection_can_be_refused() {
    fn is_found() -> bool {
        kube::config::Kubeconfig::read().is_ok()
    }
    if is_child() {
        assert!(is_found());
        let results = [Sim::new(), Sim::new().allow_network()].map(|sim| {
            sim.try_run(async |_| {
                let shell = std::process::Command::new("/bin/sh")
                    .args(["-c", r#"test -e "${KUBECONFIG:-$HOME/.kube/config}""#])
                    .status()?;
                assert!(!shell.success() && !std::thread::spawn(is_found).join().unwrap());
                Ok(())
            })
        });
        let with_network = Sim::new()
            .allow_network()
            .try_run(async |_| Ok(Client::try_default().await.map(drop)?));
        return println!("{:?} {}", results.map(|it| it.is_ok()), with_network.unwrap_err());
    }
    let (home, cluster) = (tempfile::tempdir().unwrap(), listener());
    let path = home.path().join(".kube/config");
    write_kubeconfig(&path, &cluster);
    for variable in [("HOME", home.path()), ("KUBECONFIG", &path)] {
        let said = in_another_process(&[(variable.0, variable.1.to_str().unwrap())]);
        match cfg!(all(target_os = "linux", target_env = "gnu")) {
            true => assert_mentions(
                said,
                &["[true, true]", "`Client::try_default()` looks for a real cluster"],
            ),
            false => assert_mentions(
                said,
                &["[false, false]", "the test was not run", ".cargo/config.toml"],
            ),
        }
    }
    assert!(cluster.accept().is_err());
}

#[test]
#[cfg(unix)]
fn an_exit_is_reported_with_its_seed_its_story_and_its_replay() {
    if is_child() {
        Sim::new().faults(Faults::only([FaultKind::Error])).run(async |cluster| {
            cluster.controller("strict", async |client| {
                tracing::info!("starting");
                if let Err(error) = create_secret(&client, "a").await {
                    tracing::error!("giving up: {error}");
                    std::process::exit(0);
                }
            });
            cluster.apply(&order("tea")).await
        });
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (code, said) =
        in_another_process_captured(&[("PODSIM_FAILURES", folder.path().to_str().unwrap())]);
    assert_eq!(code, Some(101), "{said}");
    let story = [
        "seed ",
        "called `process::exit`",
        "{error: 500",
        "test created configmap/tea",
        "strict: giving up",
    ];
    assert_mentions(&said, &story);

    let saved = said.split_once("PODSIM_REPLAY=").unwrap().1.split_once(" cargo test").unwrap().0;
    let environment =
        [("PODSIM_REPLAY", saved), ("PODSIM_FAILURES", folder.path().to_str().unwrap())];
    let (code, replayed) = in_another_process_captured(&environment);
    assert_eq!(code, Some(101), "{replayed}");
    assert_mentions(&replayed, &story);
}
