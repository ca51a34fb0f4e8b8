//! A missed terminating state leaks a volume, after
//! <https://github.com/instaclustr/cassandra-operator/issues/398>.
//!
//! The flawed form deletes a surplus pod's claim when it sees that pod terminating. The mended form
//! looks at the claims themselves.

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Pod},
};
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{controller::Action, reflector::Store},
};
use podsim::{Cluster, Failure, Sim, State, Summary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Form, Outcome, is_live, phase, stateful_set};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Ring", namespaced)]
struct RingSpec {
    members: i32,
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    let (pods, pod_changes) = context.pod_cache();
    let controller = context.controller::<Ring>().reconcile_all_on(pod_changes);
    context.run(controller, move |ring, context| reconcile(ring, context, pods.clone())).await;
}

async fn reconcile(ring: Arc<Ring>, context: Arc<Context>, pods: Store<Pod>) -> Outcome {
    let name = ring.name_any();
    let manifest = Patch::Apply(stateful_set(&*ring, &name, ring.spec.members, "1Gi"));
    context.api::<StatefulSet>().patch(&name, &PatchParams::apply("ring"), &manifest).await?;

    let claims: Vec<_> = match context.form {
        Form::Flawed => {
            let terminating = pods.state().into_iter().filter(|pod| !is_live(&**pod));
            terminating.map(|pod| format!("data-{}", pod.name_any())).collect()
        }
        Form::Mended => {
            let claims = context.api::<PersistentVolumeClaim>().list(&Default::default()).await?;
            claims.iter().map(ResourceExt::name_any).collect()
        }
    };
    let ordinal = |claim: &str| claim.rsplit('-').next()?.parse::<i32>().ok();
    for claim in claims.iter().filter(|claim| ordinal(claim) >= Some(ring.spec.members)) {
        tracing::info!(claim, "deleting the claim of a member that has left");
        context.delete::<PersistentVolumeClaim>(claim, &Default::default()).await?;
    }
    Ok(Action::await_change())
}

/// A ring goes from two members to one, and one claim remains.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let running = |state: &State| state.list().iter().filter(|pod| phase(pod) == "Running").count();
    let claims = |state: &State| state.list::<PersistentVolumeClaim>().len();
    let sim = sim
        .cluster("behaviors: [{match: {image: 'database:*'}, runs: [{onTerm: {exitAfter: 5s}}]}]");
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Ring::crd()).await?;
        cluster.controller("ring", move |client| controller(client, form));
        cluster.apply(&Ring::new("db", RingSpec { members: 2 })).await?;
        cluster.until("two members run", move |state| running(state) == 2).await?;
        cluster.apply(&Ring::new("db", RingSpec { members: 1 })).await?;
        cluster.until("one claim remains", move |state| claims(state) == 1).await
    })
}
