//! A cluster that the user names, and whether podsim may touch it.

use std::path::Path;

use kube::config::Kubeconfig;

use crate::Error;

/// Decides before any request is made.
pub async fn config(
    path: &Path,
    context: Option<&str>,
    allowed: Option<&str>,
) -> Result<kube::Config, Error> {
    let mut kubeconfig = Kubeconfig::read_from(path)?;
    kubeconfig.current_context = context.map(str::to_owned).or(kubeconfig.current_context);
    let context = kubeconfig.current_context.clone().unwrap_or_default();
    let config = super::config_in(kubeconfig).await?;
    let is_kind = context.starts_with("kind-") && is_on_this_machine(&config);
    if is_kind || allowed == Some(&context) { Ok(config) } else { Err(Error::Foreign(context)) }
}

pub fn is_on_this_machine(config: &kube::Config) -> bool {
    matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]"))
}
