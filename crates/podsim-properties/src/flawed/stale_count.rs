//! Too many pods from a stale cache, after <https://github.com/ray-project/kuberay/issues/715>.
//!
//! The flawed form counts the pods in its cache, creates what is missing under generated names, and
//! deletes what is too much. The mended form names each pod after its index.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{controller::Action, reflector::Store},
};
use podsim::{Cluster, Failure, Sim, State, Summary, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Form, Outcome, is_live, owned_by, phase};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Crew", namespaced, status = "CrewStatus")]
struct CrewSpec {
    workers: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct CrewStatus {
    workers: usize,
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    let (pods, pod_changes) = context.pod_cache();
    let controller = context.controller::<Crew>().reconcile_all_on(pod_changes);
    context.run(controller, move |crew, context| reconcile(crew, context, pods.clone())).await;
}

async fn reconcile(crew: Arc<Crew>, context: Arc<Context>, cache: Store<Pod>) -> Outcome {
    cache.wait_until_ready().await?;
    let pods: Vec<_> = cache.state().into_iter().filter(|pod| is_live(&**pod)).collect();
    for index in pods.len()..crew.spec.workers {
        let mut metadata = owned_by(&*crew, &format!("{}-{index}", crew.name_any()));
        if context.form == Form::Flawed {
            metadata["name"].take();
            metadata["generateName"] = format!("{}-", crew.name_any()).into();
        }
        tracing::info!(cached = pods.len(), "creating a worker");
        let spec = json!({"containers": [{"name": "worker", "image": "worker:1"}]});
        context.create::<Pod>(json!({"metadata": metadata, "spec": spec})).await?;
    }
    for extra in pods.iter().skip(crew.spec.workers) {
        context.delete::<Pod>(&extra.name_any(), &Default::default()).await?;
    }
    let status = Patch::Merge(json!({"status": {"workers": pods.len()}}));
    context.api::<Crew>().patch_status(&crew.name_any(), &PatchParams::default(), &status).await?;
    Ok(Action::await_change())
}

/// A crew of one never has two workers, and none is deleted.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let workers = |state: &State| state.list::<Pod>().iter().filter(|pod| is_live(&***pod)).count();
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Crew::crd()).await?;
        cluster.controller("crew", move |client| controller(client, form));
        cluster.always("there is at most one worker", move |state| workers(state) <= 1);
        cluster.every_write("no worker is deleted", |write: &Write<Pod>, _| {
            write.controller.is_none() || write.deleted().is_none()
        });
        cluster.apply(&Crew::new("crew", CrewSpec { workers: 1 })).await?;
        let runs = |state: &State| state.list::<Pod>().iter().any(|pod| phase(pod) == "Running");
        cluster.until("a worker runs", runs).await
    })
}
