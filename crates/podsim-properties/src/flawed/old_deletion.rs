//! An old deletion hits the new object, after
//! <https://github.com/rabbitmq/cluster-operator/issues/648>.
//!
//! The watcher accepts a stale list. When it shows a broker as terminating, the flawed form deletes
//! the StatefulSet of that name. The mended form checks whose it is, and deletes only that one.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::{DeleteParams, Patch, Preconditions},
    runtime::{Controller, controller::Action, watcher},
};
use podsim::{Cluster, Failure, Sim, State, Summary, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Error, Form, Outcome, RESYNC, is_live, stateful_set};

const FINALIZER: &str = "example.com/broker";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Broker", namespaced)]
struct BrokerSpec {
    replicas: i32,
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    // kube asks for any version only where it does not ask for pages.
    let config = watcher::Config { page_size: None, ..Default::default() }.any_semantic();
    let controller =
        Controller::new(context.api(), config.clone()).owns(context.api::<StatefulSet>(), config);
    context.run(controller, reconcile).await;
}

async fn reconcile(broker: Arc<Broker>, context: Arc<Context>) -> Outcome {
    let name = broker.name_any();
    if !is_live(&*broker) {
        clean_up(&broker, &context).await?;
        set_finalizers(&broker, &context, &[]).await?;
    } else if broker.finalizers().is_empty() {
        set_finalizers(&broker, &context, &[FINALIZER]).await?;
    } else if context.api::<StatefulSet>().get_opt(&name).await?.is_none() {
        let manifest = stateful_set(&*broker, &name, broker.spec.replicas, "1Gi");
        context.create::<StatefulSet>(manifest).await?;
    }
    Ok(Action::requeue(RESYNC))
}

async fn clean_up(broker: &Broker, context: &Context) -> Result<(), Error> {
    let name = broker.name_any();
    let mut params = DeleteParams::default();
    if context.form == Form::Mended {
        let set = context.api::<StatefulSet>().get_opt(&name).await?;
        let Some(set) = set.filter(|set| belongs_to(set, broker)) else { return Ok(()) };
        params = params.preconditions(Preconditions { uid: set.uid(), resource_version: None });
    }
    tracing::info!(uid = broker.uid(), "the broker is terminating; deleting its StatefulSet");
    context.delete::<StatefulSet>(&name, &params).await
}

async fn set_finalizers(
    broker: &Broker,
    context: &Context,
    finalizers: &[&str],
) -> Result<(), Error> {
    let metadata = json!({"resourceVersion": broker.resource_version(), "finalizers": finalizers});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    context.api::<Broker>().patch(&broker.name_any(), &Default::default(), &patch).await?;
    Ok(())
}

fn belongs_to(set: &StatefulSet, broker: &Broker) -> bool {
    set.owner_references().iter().any(|owner| Some(&owner.uid) == broker.metadata.uid.as_ref())
}

/// A broker is deleted and made again. The StatefulSet of a live broker is never deleted.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    fn is_in_use(set: &StatefulSet, state: &State) -> bool {
        state
            .get::<Broker>("mq")
            .is_some_and(|broker| is_live(&*broker) && belongs_to(set, &broker))
    }
    let serves = |state: &State| state.get("mq").is_some_and(|set| is_in_use(&set, state));
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Broker::crd()).await?;
        cluster.controller("broker", move |client| controller(client, form));
        cluster.every_write("a live broker keeps its StatefulSet", |write: &Write<_>, state| {
            !write.deleted().is_some_and(|set| is_in_use(set, state))
        });
        let broker = Broker::new("mq", BrokerSpec { replicas: 1 });
        cluster.apply(&broker).await?;
        cluster.until("the broker serves", serves).await?;
        cluster.api::<Broker>().delete("mq", &DeleteParams::default()).await?;
        cluster.until("the broker is gone", |state| state.get::<Broker>("mq").is_none()).await?;
        cluster.apply(&broker).await?;
        cluster.until("the new broker serves", serves).await
    })
}
