//! Small controllers with flaws that were reported against real ones.
//!
//! Each module has a controller in a flawed and a mended [`Form`], and a test that states only what
//! its users would expect. No test names a fault: podsim has to find the flaw by itself.

pub mod crash_between_writes;
pub mod double_report;
pub mod missed_termination;
pub mod old_deletion;
pub mod overwritten_success;
pub mod sidecar_exit;
pub mod stale_count;

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, future::ready};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{
    Api, Client, Resource,
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        reflector::{self, Store},
        watcher,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Whether a controller has its flaw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As it was reported.
    Flawed,
    /// As it should be.
    Mended,
}

/// Why a reconcile has to be tried again.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Manifest(#[from] serde_json::Error),
    #[error(transparent)]
    Cache(#[from] reflector::store::WriterDropped),
}

/// A watcher that has to list again does not tell of what was deleted meanwhile, so to wait for a
/// change is not enough.
const RESYNC: Duration = Duration::from_mins(5);

type Outcome = Result<Action, Error>;

/// A namespaced kind with a Rust type.
trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// What a reconcile works with.
struct Context {
    client: Client,
    form: Form,
}

impl Context {
    fn api<K: Kind>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }

    /// Creates an object, unless one of its name exists.
    async fn create<K: Kind>(&self, manifest: Value) -> Result<(), Error> {
        match self.api::<K>().create(&Default::default(), &serde_json::from_value(manifest)?).await
        {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }

    /// Deletes an object, unless it is gone.
    async fn delete<K: Kind>(
        &self,
        name: &str,
        params: &kube::api::DeleteParams,
    ) -> Result<(), Error> {
        match self.api::<K>().delete(name, params).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }

    /// Watches all objects of a kind, as a controller's main one.
    fn controller<K: Kind>(&self) -> Controller<K> {
        Controller::new(self.api(), watcher::Config::default())
    }

    /// A cache of the pods, and the stream that fills it and tells of each change.
    fn pod_cache(&self) -> (Store<Pod>, impl Stream<Item = ()> + Send + use<>) {
        let (cache, writer) = reflector::store();
        let events = watcher(self.api(), watcher::Config::default()).default_backoff();
        (cache, events.reflect(writer).map(drop))
    }

    /// Runs a controller that tries a failed reconcile again after five seconds.
    async fn run<K: Kind, F>(
        self,
        controller: Controller<K>,
        reconcile: impl FnMut(Arc<K>, Arc<Self>) -> F,
    ) where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let retry = |_, error: &Error, _| {
            tracing::warn!(%error, "the reconcile failed");
            Action::requeue(Duration::from_secs(5))
        };
        controller.run(reconcile, retry, Arc::new(self)).for_each(|_| ready(())).await;
    }
}

/// The metadata of an object that `owner` controls.
fn owned_by(owner: &impl Kind, name: &str) -> Value {
    json!({"name": name, "ownerReferences": [owner.controller_owner_ref(&())]})
}

/// A StatefulSet that `owner` controls, whose pods each have a claim `data-NAME-N` of `size`.
fn stateful_set(owner: &impl Kind, name: &str, replicas: i32, size: &str) -> Value {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    json!({
        "metadata": owned_by(owner, name),
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "main", "image": "database:1"}]},
            },
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
    })
}

fn is_live(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_none()
}

fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}
