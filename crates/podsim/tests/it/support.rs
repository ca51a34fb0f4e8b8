//! Small controllers and shorthands for the other modules.

use std::{
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::ObjectMeta,
    runtime::{Controller, controller::Action, watcher},
};
use podsim::State;

pub const SECOND: Duration = Duration::from_secs(1);

pub fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

pub fn secret(name: &str) -> Secret {
    Secret { metadata: named(name), ..Secret::default() }
}

pub async fn create_secret(client: &Client, name: &str) -> kube::Result<()> {
    let secrets = Api::default_namespaced(client.clone());
    secrets.create(&Default::default(), &secret(name)).await.map(drop)
}

pub fn secrets(state: &State) -> Vec<String> {
    state.list::<Secret>().iter().map(|secret| secret.name_any()).collect()
}

/// A ConfigMap for [`reconcile_orders`].
pub fn order(name: &str) -> ConfigMap {
    let labels = Some([("order".into(), "true".into())].into());
    ConfigMap { metadata: ObjectMeta { labels, ..named(name) }, ..ConfigMap::default() }
}

/// Runs a `kube::runtime::Controller` over the orders.
pub async fn reconcile_orders<F>(client: Client, reconcile: impl Fn(Arc<ConfigMap>, Client) -> F)
where
    F: Future<Output = kube::Result<()>> + Send + 'static,
{
    let orders = Api::default_namespaced(client.clone());
    let reconcile = |order, client: Arc<Client>| {
        let reconciled = reconcile(order, Client::clone(&client));
        async { reconciled.await.map(|()| Action::await_change()) }
    };
    Controller::new(orders, watcher::Config::default().labels("order"))
        .run(reconcile, |_, _, _| Action::requeue(SECOND), Arc::new(client))
        .for_each(|_| ready(()))
        .await;
}

/// Makes two Secrets for each order. It takes the first as a sign that both are there.
pub async fn careless(client: Client) {
    reconcile_orders(client, async |order, client| {
        let [key, lock] = ["key", "lock"].map(|part| format!("{}-{part}", order.name_any()));
        if Api::<Secret>::default_namespaced(client.clone()).get_opt(&key).await?.is_none() {
            tracing::info!(order = order.name_any(), "making both");
            create_secret(&client, &key).await?;
            create_secret(&client, &lock).await?;
        }
        Ok(())
    })
    .await;
}

/// As [`careless`], but it makes whichever is missing.
pub async fn careful(client: Client) {
    reconcile_orders(client, async |order, client| {
        for name in ["key", "lock"].map(|part| format!("{}-{part}", order.name_any())) {
            if Api::<Secret>::default_namespaced(client.clone()).get_opt(&name).await?.is_none() {
                create_secret(&client, &name).await?;
            }
        }
        Ok(())
    })
    .await;
}

/// Lines that the code under test writes for the test to read.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

const CHILD: &str = "PODSIM_TEST_IS_CHILD";

/// Whether [`in_another_process`] started this process.
pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again in a process of its own, and returns all that it printed.
pub fn in_another_process(environment: &[(&str, &str)]) -> String {
    run_again(&["--nocapture"], environment).1
}

/// The same as `cargo test` runs it by default, with the exit code.
pub fn in_another_process_captured(environment: &[(&str, &str)]) -> (Option<i32>, String) {
    run_again(&[], environment)
}

fn run_again(flags: &[&str], environment: &[(&str, &str)]) -> (Option<i32>, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .args(flags)
        .env_clear()
        .env(CHILD, "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
