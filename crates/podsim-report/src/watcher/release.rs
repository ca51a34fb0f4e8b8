//! Takes the finalizer off pods that no watcher will come back for.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, ObjectMeta, Patch},
};
use podsim_kube::Selector;
use serde_json::json;

use super::{journal::SELECTOR, requests::has_code, watches::in_scope};
use crate::{Settings, facts::text, secrets::Secrets, settings::Config};

const PAGE: u32 = 500;
const ATTEMPTS: u32 = 10;
const SWEEP_TIMEOUT: Duration = Duration::from_mins(10);
const SWEEP_PAUSE: Duration = Duration::from_secs(30);

/// Why some pods may still have the finalizer. It is safe to try again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReleaseError {
    /// The pods are not known.
    #[error("cannot list the pods: {0}")]
    List(Box<kube::Error>),
    /// This is the first pod that kept it. The others have been tried.
    #[error("cannot take the finalizer off the pod {pod}: {cause}")]
    Pod {
        /// `NAMESPACE/NAME`.
        pod: String,
        /// What the last request met.
        cause: Box<kube::Error>,
    },
}

/// Takes the finalizer of a [`Watcher`](crate::Watcher) with these settings off every pod, and
/// returns how many had it. It is the last step in removing a watcher for good.
///
/// It goes by the settings' `prefix` and `namespace`, whatever a pod's labels are by now. Stop every
/// watcher with that prefix first, or they put the finalizer back. No pod is deleted, though one
/// that was waiting only for this finalizer now goes. Runs that have not ended get no outcome.
pub async fn release(client: Client, Settings(config): &Settings) -> Result<usize, ReleaseError> {
    release_all(&client, config, |_| true).await
}

/// Releases the pods that lost their label while no watcher ran, and that no watch will show.
pub(super) async fn sweep(client: &Client, config: &Config) {
    // The selector on the pod spares those of another watcher with the same prefix.
    let is_stray = |pod: &ObjectMeta| {
        let held_for = pod.annotations.as_ref().and_then(|all| all.get(&config.key(SELECTOR)));
        let label = |key: &str| pod.labels.as_ref()?.get(key).map(String::as_str);
        let misses = |it: &str| it.parse::<Selector>().is_ok_and(|it| !it.matches_with(label));
        held_for.is_some_and(|selector| misses(selector)) && misses(config.selector())
    };
    loop {
        let swept = tokio::time::timeout(SWEEP_TIMEOUT, release_all(client, config, is_stray));
        let error = match swept.await {
            Ok(Ok(_)) => return,
            Ok(Err(error)) => Secrets::default().conceal(&error.to_string()),
            Err(late) => late.to_string(),
        };
        tracing::warn!(%error, "the search for pods that lost their label is tried again");
        tokio::time::sleep(SWEEP_PAUSE).await;
    }
}

async fn release_all(
    client: &Client,
    config: &Config,
    is_meant: impl Fn(&ObjectMeta) -> bool,
) -> Result<usize, ReleaseError> {
    let finalizer = config.finalizer();
    let is_due = |pod: &ObjectMeta| {
        pod.finalizers.iter().flatten().any(|it| *it == finalizer) && is_meant(pod)
    };
    let due = list(&in_scope(client, config), is_due).await;
    let (mut released, mut failure) = (0, None);
    for pod in due.map_err(|error| ReleaseError::List(error.into()))? {
        let name = format!("{}/{}", text(&pod.namespace), text(&pod.name));
        match release_one(client, config, pod, is_due).await {
            Ok(was_due) => released += usize::from(was_due),
            Err(error) if has_code(&error, &[404]) => {}
            Err(error) => {
                failure.get_or_insert(ReleaseError::Pod { pod: name, cause: error.into() });
            }
        }
    }
    failure.map_or(Ok(released), Err)
}

async fn list(
    pods: &Api<Pod>,
    is_due: impl Fn(&ObjectMeta) -> bool,
) -> kube::Result<Vec<ObjectMeta>> {
    let (mut params, mut due) = (ListParams::default().limit(PAGE), Vec::new());
    loop {
        let page = pods.list_metadata(&params).await?;
        let slim =
            page.items.into_iter().map(|it| ObjectMeta { managed_fields: None, ..it.metadata });
        due.extend(slim.filter(&is_due));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(due);
        }
    }
}

/// False if the pod has changed, and is no longer due.
async fn release_one(
    client: &Client,
    config: &Config,
    mut pod: ObjectMeta,
    is_due: impl Fn(&ObjectMeta) -> bool,
) -> kube::Result<bool> {
    let pods = Api::<Pod>::namespaced(client.clone(), text(&pod.namespace));
    let (name, ours, mut attempts) = (text(&pod.name).to_owned(), config.finalizer(), 0);
    while is_due(&pod) {
        attempts += 1;
        let others: Vec<_> = pod.finalizers.iter().flatten().filter(|it| **it != ours).collect();
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": pod.resource_version,
            "finalizers": others,
            "annotations": {config.key(SELECTOR): null},
        }}));
        match pods.patch(&name, &Default::default(), &patch).await {
            Err(error) if has_code(&error, &[409]) && attempts < ATTEMPTS => {
                pod = pods.get_metadata(&name).await?.metadata;
            }
            answer => {
                let pod = answer?;
                tracing::info!(namespace = pod.namespace(), name, "a pod is released");
                return Ok(true);
            }
        }
    }
    Ok(false)
}
