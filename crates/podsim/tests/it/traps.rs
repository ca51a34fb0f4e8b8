//! What an unmodified controller does that has no place in a simulation.

use std::{net::TcpListener, sync::Arc};

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    runtime::{Controller, controller::Action},
};
use podsim::{Failure, Sim, Summary};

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
fn a_real_connection_is_stopped_unless_it_is_allowed() {
    let listener = listener();
    let address = listener.local_addr().unwrap();
    let calling = |sim: Sim| {
        sim.try_run(move |cluster| async move {
            cluster.controller("caller", move |_| tokio::net::TcpStream::connect(address));
            cluster.settle().await
        })
    };
    let message = format!("controller caller tried to reach {address} over the real network");
    assert_mentions(calling(Sim::new()).unwrap_err(), &[&message]);
    assert!(listener.accept().is_err());
    calling(Sim::new().allow_network()).unwrap();
    assert!(listener.accept().is_ok());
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
        let kubeconfig = format!(
            "current-context: a
contexts: [{{name: a, context: {{cluster: a}}}}]
clusters: [{{name: a, cluster: {{server: 'http://{address}'}}}}]"
        );
        std::fs::write(&path, kubeconfig).unwrap();
        assert_mentions(in_another_process(&environment), &[&address, advice[0], advice[1]]);
        assert!(cluster.accept().is_err());
    }
}
