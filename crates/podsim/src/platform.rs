//! What a test needs where podsim cannot stand in for the C library.

use std::{path::PathBuf, sync::LazyLock};

use podsim_kube::{Clock, jiff::Timestamp};
use podsim_sim::{EPOCH, real_cluster};

/// When runs start. Where `SystemTime` stays real, a start in the past would make every new object
/// look old to the controller, and every lease expired.
pub(crate) fn start() -> Timestamp {
    static NOW: LazyLock<Timestamp> =
        LazyLock::new(|| Timestamp::from_second(Clock::wall().now().as_second()).unwrap_or(EPOCH));
    if podsim_hermetic::SUPPORTED { EPOCH } else { *NOW }
}

/// Refuses to run code that could reach the user's cluster through `Client::try_default()`.
pub(crate) fn keep_the_real_cluster_away() -> Result<(), RealClusterInReach> {
    if podsim_hermetic::HIDES_THE_REAL_CLUSTER {
        return Ok(());
    }
    real_cluster::default_credentials().map_or(Ok(()), |file| Err(RealClusterInReach(file)))
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the test was not run: on this platform podsim cannot keep `Client::try_default()` from the \
     cluster of {}\nPut this into .cargo/config.toml, or set the same variables for the tests:\n\n\
     [env]\n\
     KUBECONFIG = {{ value = \"no-cluster\", force = true }}\n\
     KUBERNETES_SERVICE_HOST = {{ value = \"\", force = true }}",
    .0.display()
)]
pub(crate) struct RealClusterInReach(PathBuf);
