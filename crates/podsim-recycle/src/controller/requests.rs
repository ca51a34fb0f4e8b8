//! The requests of a pass. Every write to an object holds only if it is still as it was seen.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{
    Api, Client,
    api::{
        ApiResource, DeleteParams, DynamicObject, ListParams, ObjectList, Patch, PatchParams,
        PostParams, Preconditions,
    },
};
use podsim_kube::names;
use serde_json::{Value, json};

use crate::model::{self, Claim, Identity, Pool, PoolPod, PoolStatus, Sandbox, keys};

/// A step that may or may not have taken effect. The next pass finds out.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step} {object}: {}", cause(.source))]
pub(super) struct Failed {
    step: &'static str,
    object: String,
    source: crate::Error,
}

pub(super) type Result<T = ()> = std::result::Result<T, Failed>;

fn cause(error: &crate::Error) -> String {
    match error.downcast_ref::<kube::Error>() {
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => error.to_string(),
    }
}

impl Failed {
    pub fn new(step: &'static str, object: &str, source: impl Into<crate::Error>) -> Self {
        Self { step, object: object.to_owned(), source: source.into() }
    }

    /// Whether the server turned the request down, so that it will never take effect.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self.source.downcast_ref::<kube::Error>(),
            Some(kube::Error::Api(status)) if (400..500).contains(&status.code)
        )
    }

    /// Whether the object had only changed or gone since it was seen.
    pub fn is_race(&self) -> bool {
        matches!(
            self.source.downcast_ref::<kube::Error>(),
            Some(kube::Error::Api(status)) if matches!(status.code, 404 | 409)
        )
    }
}

pub(super) struct Requests {
    pools: Api<DynamicObject>,
    sandboxes: Api<DynamicObject>,
    pods: Api<Pod>,
    raw_pods: Api<DynamicObject>,
}

impl Requests {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let api =
            |resource: ApiResource| Api::namespaced_with(client.clone(), namespace, &resource);
        Self {
            pools: api(model::pools()),
            sandboxes: api(model::sandboxes()),
            pods: Api::namespaced(client.clone(), namespace),
            raw_pods: api(ApiResource::erase::<Pod>(&())),
        }
    }

    pub async fn pool(&self, name: &str) -> Result<Option<Arc<Pool>>> {
        let pool = self.pools.get_opt(name).await.map_err(|e| Failed::new("read pool", name, e))?;
        Ok(pool.map(|pool| Arc::new(Pool::read(pool))))
    }

    pub async fn sandbox(&self, name: &str) -> Result<Option<Arc<Sandbox>>> {
        // A claim that was edited may name anything.
        if !names::dns_subdomain(name).is_empty() {
            return Ok(None);
        }
        let found = self.sandboxes.get_opt(name).await;
        let found = found.map_err(|error| Failed::new("read sandbox", name, error))?;
        Ok(found.map(|sandbox| Arc::new(Sandbox::read(&sandbox))))
    }

    /// The pod, if it is live and the pool's.
    pub async fn pod(&self, pool: &Pool, name: &str) -> Result<Option<(Pod, PoolPod)>> {
        // A borrower can put any text in its lists, and none of it may reach a URL.
        if !names::dns_subdomain(name).is_empty() {
            return Ok(None);
        }
        let found = self.pods.get_opt(name).await.map_err(|e| Failed::new("read pod", name, e))?;
        let Some(object) = found else { return Ok(None) };
        let pod = PoolPod::read(&object);
        Ok(pod.is_in(pool).then_some((object, pod)))
    }

    pub async fn pods(&self, pool: &str) -> Result<ObjectList<Pod>> {
        let params = ListParams::default().labels(&format!("{}={pool}", keys::POOL_NAME));
        self.pods.list(&params).await.map_err(|e| Failed::new("list the pods of", pool, e))
    }

    pub async fn create_pod(&self, pool: &Pool, name: &str) -> Result {
        let step = "create a pod for pool";
        let pod: DynamicObject = serde_json::from_value(pool.new_pod(name))
            .map_err(|error| Failed::new(step, &pool.id.name, error))?;
        let created = self.raw_pods.create(&PostParams::default(), &pod).await;
        created.map(drop).map_err(|error| Failed::new(step, &pool.id.name, error))
    }

    pub async fn delete_pod(&self, pod: &Identity) -> Result {
        let deleted = self.pods.delete(&pod.name, &as_seen(pod)).await;
        deleted.map(drop).map_err(|error| Failed::new("delete pod", &pod.name, error))
    }

    pub async fn delete_sandbox(&self, sandbox: &Identity) -> Result {
        let deleted = self.sandboxes.delete(&sandbox.name, &as_seen(sandbox)).await;
        deleted.map(drop).map_err(|error| Failed::new("delete sandbox", &sandbox.name, error))
    }

    /// Sets the pod's claim, or clears it along with the record of its recycling.
    pub async fn set_claim(&self, pod: &Identity, claim: Option<&Claim>) -> Result<Pod> {
        let step = "write the claim on pod";
        let text = claim.map(serde_json::to_string).transpose();
        let text = text.map_err(|error| Failed::new(step, &pod.name, error))?;
        let label = claim.map(|it| &it.sandbox).filter(|it| names::label_value(it).is_empty());
        let mut metadata =
            json!({"labels": {(keys::BORROWER): label}, "annotations": {(keys::CLAIM): text}});
        if claim.is_none() {
            metadata["annotations"][keys::RESTART_RECORD] = Value::Null;
            metadata["annotations"][keys::BUSY_UNTIL] = Value::Null;
        }
        let patch = conditional(pod, metadata);
        let patched = self.pods.patch(&pod.name, &PatchParams::default(), &patch).await;
        patched.map_err(|error| Failed::new(step, &pod.name, error))
    }

    pub async fn set_busy(&self, pod: &Identity, until: Timestamp) -> Result<Pod> {
        let patch = conditional(pod, json!({"annotations": {(keys::BUSY_UNTIL): until}}));
        let patched = self.pods.patch(&pod.name, &PatchParams::default(), &patch).await;
        patched.map_err(|error| Failed::new("take a turn on pod", &pod.name, error))
    }

    pub async fn patch_sandbox(&self, sandbox: &Sandbox, metadata: Value) -> Result {
        let (name, patch) = (&sandbox.id.name, conditional(&sandbox.id, metadata));
        let patched = self.sandboxes.patch(name, &PatchParams::default(), &patch).await;
        patched.map(drop).map_err(|error| Failed::new("patch sandbox", name, error))
    }

    pub async fn set_status(&self, pool: &Identity, status: &PoolStatus) -> Result {
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": pool.version}, "status": status}));
        let patched = self.pools.patch_status(&pool.name, &PatchParams::default(), &patch).await;
        patched.map(drop).map_err(|e| Failed::new("write the status of pool", &pool.name, e))
    }
}

fn conditional(seen: &Identity, mut metadata: Value) -> Patch<Value> {
    metadata["resourceVersion"] = json!(seen.version);
    Patch::Merge(json!({"metadata": metadata}))
}

fn as_seen(seen: &Identity) -> DeleteParams {
    let (uid, resource_version) = (Some(seen.uid.clone()), Some(seen.version.clone()));
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}
