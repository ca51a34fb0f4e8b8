//! Runs the controller on the cluster of your kubeconfig, or on the one that it runs in.
//!
//! ```sh
//! kubectl apply -f crates/podsim-loadtest/deploy/crd.yaml
//! cargo run -p podsim-loadtest --example controller
//! kubectl apply -f crates/podsim-loadtest/examples/fake.yaml
//! ```
//!
//! Inside a cluster, run it as the service account of `deploy/rbac.yaml`.

use clap::Parser;
use podsim_loadtest::{LoadTestController, Registry, Settings};

/// Runs load tests. Its other settings come from the environment.
#[derive(Parser)]
struct Arguments {
    /// For each test's namespace.
    #[arg(long, value_name = "KEY:VALUE", value_delimiter = ',')]
    namespace_annotation: Vec<String>,
    /// For each pod.
    #[arg(long, value_name = "KEY:VALUE", value_delimiter = ',')]
    pod_annotation: Vec<String>,
    /// For each pod.
    #[arg(long, value_name = "KEY:VALUE", value_delimiter = ',')]
    node_selector: Vec<String>,
    /// For each pod.
    #[arg(long, value_name = "KEY:VALUE:OPERATOR:EFFECT", value_delimiter = ',')]
    tolerations: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let arguments = Arguments::parse();
    let mut settings = Settings::from_env()?;
    for text in &arguments.namespace_annotation {
        settings = settings.namespace_annotation(text)?;
    }
    for text in &arguments.pod_annotation {
        settings = settings.pod_annotation(text)?;
    }
    for text in &arguments.node_selector {
        settings = settings.node_selector(text)?;
    }
    for text in &arguments.tolerations {
        settings = settings.toleration(text)?;
    }
    let client = kube::Client::try_default().await?;
    // All state is in the cluster, so it is safe to stop at any point.
    tokio::select! {
        () = LoadTestController::new(client, Registry::new(settings)).run() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}
