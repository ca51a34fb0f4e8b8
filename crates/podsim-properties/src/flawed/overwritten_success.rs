//! Success rewritten as an error, after <https://github.com/argoproj/argo-workflows/issues/4798>.
//!
//! A reconcile of an old workflow takes the pod that was cleaned up for a lost one. Its write
//! conflicts, and the flawed form then forces it through. The mended form waits for its cache.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::Patch,
    runtime::{controller::Action, watcher},
};
use podsim::{Cluster, Failure, Sim, Summary, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Error, Form, Outcome, RESYNC, owned_by, phase};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Workflow", namespaced, status = "Progress")]
struct WorkflowSpec {
    image: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Progress {
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Phase {
    Running,
    Succeeded,
    Error,
}

impl Workflow {
    fn final_phase(&self) -> Option<Phase> {
        Some(self.status.as_ref()?.phase).filter(|phase| *phase != Phase::Running)
    }
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    let pods = context.api::<Pod>();
    let controller = context.controller::<Workflow>().owns(pods, watcher::Config::default());
    context.run(controller, reconcile).await;
}

async fn reconcile(workflow: Arc<Workflow>, context: Arc<Context>) -> Outcome {
    let name = workflow.name_any();
    if workflow.status.is_none() {
        let container = json!({"name": "step", "image": workflow.spec.image});
        let spec = json!({"restartPolicy": "Never", "containers": [container]});
        context
            .create::<Pod>(json!({"metadata": owned_by(&*workflow, &name), "spec": spec}))
            .await?;
        set_phase(&workflow, &context, Phase::Running).await?;
        return Ok(Action::requeue(RESYNC));
    }
    if workflow.final_phase().is_none() {
        let ended = match context.api::<Pod>().get_opt(&name).await?.as_ref().map(phase) {
            Some("Succeeded") => Phase::Succeeded,
            Some("Failed") | None => Phase::Error,
            Some(_) => return Ok(Action::requeue(RESYNC)),
        };
        set_phase(&workflow, &context, ended).await?;
    }
    context.delete::<Pod>(&name, &Default::default()).await?;
    Ok(Action::requeue(RESYNC))
}

async fn set_phase(workflow: &Workflow, context: &Context, phase: Phase) -> Result<(), Error> {
    let (api, name) = (context.api::<Workflow>(), workflow.name_any());
    let write = async |version: Option<String>| {
        let patch = json!({"metadata": {"resourceVersion": version}, "status": {"phase": phase}});
        api.patch_status(&name, &Default::default(), &Patch::Merge(patch)).await
    };
    match write(workflow.resource_version()).await {
        Err(kube::Error::Api(status)) if status.is_conflict() && context.form == Form::Flawed => {
            tracing::info!(?phase, "a conflict; writing the phase to the latest version");
            write(api.get(&name).await?.resource_version()).await?
        }
        written => written?,
    };
    Ok(())
}

/// A workflow ends, and its final phase never changes.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let sim = sim.cluster("behaviors: [{match: {image: 'step:*'}, runs: [{exitAfter: 20s}]}]");
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Workflow::crd()).await?;
        cluster.controller("workflow", move |client| controller(client, form));
        cluster.every_write("a final phase never changes", |write: &Write<Workflow>, _| {
            let before = write.before.as_ref().and_then(Workflow::final_phase);
            before.is_none() || before == write.after.as_ref().and_then(Workflow::final_phase)
        });
        cluster.apply(&Workflow::new("build", WorkflowSpec { image: "step:1".into() })).await?;
        cluster
            .until("the workflow ends", |state| {
                state.get::<Workflow>("build").is_some_and(|build| build.final_phase().is_some())
            })
            .await
    })
}
