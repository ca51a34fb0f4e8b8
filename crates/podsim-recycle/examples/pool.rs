//! Runs the pool controller on the cluster of your kubeconfig, or on the one that it runs in.
//!
//! ```sh
//! kubectl apply -f crates/podsim-recycle/deploy/crds.yaml
//! cargo run -p podsim-recycle --example pool [NAMESPACE]
//! kubectl apply -f crates/podsim-recycle/examples/pool.yaml
//! ```
//!
//! Inside a cluster, run one replica as the service account of `deploy/rbac.yaml`.

use podsim_recycle::PoolController;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), kube::Error> {
    tracing_subscriber::fmt::init();
    let mut controller = PoolController::new(kube::Client::try_default().await?);
    if let Some(namespace) = std::env::args().nth(1) {
        controller = controller.namespace(namespace);
    }
    // All state is in the cluster, so it is safe to stop at any point.
    tokio::select! {
        () = controller.run() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}
