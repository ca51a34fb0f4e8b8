//! Where a client would find the credentials of the user's real cluster.

use std::{
    env,
    path::{Path, PathBuf},
};

/// The token of the pod in which podsim runs, if it runs in one.
pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Whether there is a file with something in it. `KUBECONFIG=/dev/null` names none.
pub fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// The files that `KUBECONFIG` names, if it is set.
pub fn named_kubeconfigs() -> Option<Vec<PathBuf>> {
    let paths = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty())?;
    Some(env::split_paths(&paths).collect())
}

/// The file from which `Client::try_default()` would take its cluster.
pub fn default_credentials() -> Option<PathBuf> {
    let in_home = || Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config")));
    let in_pod = env::var_os("KUBERNETES_SERVICE_HOST").filter(|host| !host.is_empty());
    let token = in_pod.map(|_| Path::new(SERVICE_ACCOUNT).join("token"));
    named_kubeconfigs().unwrap_or_else(in_home).into_iter().chain(token).find(|it| has_content(it))
}
