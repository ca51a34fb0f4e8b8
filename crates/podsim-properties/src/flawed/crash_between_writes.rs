//! A crash between two writes, after <https://github.com/rabbitmq/cluster-operator/issues/782>.
//!
//! To resize, the StatefulSet is made anew and the claims are grown. The flawed form deletes the
//! StatefulSet first, and with it the only sign that a resize is due. The mended form does it last.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::PersistentVolumeClaim};
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::{DeleteParams, Patch},
    runtime::{controller::Action, watcher},
};
use podsim::{Cluster, Failure, Sim, State, Summary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Error, Form, Outcome, RESYNC, is_live, stateful_set};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Archive", namespaced)]
struct ArchiveSpec {
    gibibytes: u32,
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    let sets = context.api::<StatefulSet>();
    let controller = context.controller::<Archive>().owns(sets, watcher::Config::default());
    context.run(controller, reconcile).await;
}

async fn reconcile(archive: Arc<Archive>, context: Arc<Context>) -> Outcome {
    let (name, wanted) = (archive.name_any(), archive.spec.gibibytes);
    match context.api::<StatefulSet>().get_opt(&name).await? {
        None => {
            let manifest = stateful_set(&*archive, &name, 1, &format!("{wanted}Gi"));
            context.create::<StatefulSet>(manifest).await?;
        }
        Some(set) if is_live(&set) && gibibytes(&set) < Some(wanted) => {
            tracing::info!(wanted, "resizing");
            if context.form == Form::Mended {
                grow_claims(&context, wanted).await?;
            }
            context.delete::<StatefulSet>(&name, &DeleteParams::orphan()).await?;
            if context.form == Form::Flawed {
                grow_claims(&context, wanted).await?;
            }
        }
        Some(_) => {}
    }
    Ok(Action::requeue(RESYNC))
}

async fn grow_claims(context: &Context, gibibytes: u32) -> Result<(), Error> {
    let claims = context.api::<PersistentVolumeClaim>();
    let size = json!({"spec": {"resources": {"requests": {"storage": format!("{gibibytes}Gi")}}}});
    for claim in claims.list(&Default::default()).await? {
        claims.patch(&claim.name_any(), &Default::default(), &Patch::Merge(&size)).await?;
    }
    Ok(())
}

fn gibibytes(set: &StatefulSet) -> Option<u32> {
    let claim = set.spec.as_ref()?.volume_claim_templates.as_ref()?.first()?;
    let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
    requests.get("storage")?.0.strip_suffix("Gi")?.parse().ok()
}

/// An archive grows from 10Gi to 15Gi, and ends as it does without faults.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let is_ready = |state: &State| {
        state.get::<StatefulSet>("logs").and_then(|set| set.status.as_ref()?.ready_replicas)
            == Some(1)
    };
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Archive::crd()).await?;
        cluster.controller("archive", move |client| controller(client, form));
        cluster.ends_as_without_faults();
        cluster.apply(&Archive::new("logs", ArchiveSpec { gibibytes: 10 })).await?;
        cluster.until("the archive is ready", is_ready).await?;
        cluster.apply(&Archive::new("logs", ArchiveSpec { gibibytes: 15 })).await
    })
}
