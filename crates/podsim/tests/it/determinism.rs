//! One seed gives one trace, even of code that reads the wall clock and iterates over hash maps.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use futures::{StreamExt, future::ready};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Event, Secret},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        Controller,
        controller::Action,
        events::{self, EventType, Recorder},
        watcher,
    },
};
use podsim::{Cluster, Faults, Sim, Write};
use serde_json::json;

use crate::support::*;

#[expect(clippy::disallowed_methods, reason = "the code under test may read the wall clock")]
async fn reconcile(
    order: Arc<ConfigMap>,
    context: Arc<(Client, Recorder)>,
) -> kube::Result<Action> {
    let (client, recorder) = &*context;
    let (secrets, name) = (Api::<Secret>::default_namespaced(client.clone()), order.name_any());
    if secrets.get_opt(&name).await?.is_none() {
        let metadata = json!({
            "name": name,
            "ownerReferences": [order.controller_owner_ref(&())],
            "annotations": {"at": Timestamp::now().to_string()},
        });
        let secret =
            Patch::Apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
        secrets.patch(&name, &PatchParams::apply("shop"), &secret).await?;
    }
    let (reason, action) = ("Served".into(), "Serve".into());
    let event =
        events::Event { type_: EventType::Normal, reason, action, note: None, secondary: None };
    recorder.publish(&event, &order.object_ref(&())).await?;
    Ok(Action::requeue(SECOND * 20))
}

async fn controller(client: Client) {
    let config = watcher::Config::default();
    let recorder = Recorder::new(client.clone(), "shop".into());
    Controller::new(Api::default_namespaced(client.clone()), config.clone().labels("order"))
        .owns(Api::<Secret>::default_namespaced(client.clone()), config)
        .run(reconcile, |_, _, _| Action::requeue(SECOND), Arc::new((client, recorder)))
        .for_each(|_| ready(()))
        .await;
}

fn note_writes<K>(cluster: &Cluster, trace: &Notes)
where
    K: Resource<DynamicType = ()> + serde::de::DeserializeOwned + serde::Serialize,
{
    let trace = trace.clone();
    cluster.every_write("trace", move |write: &Write<K>, state| {
        trace.add(format!("{:?} {}", state.elapsed(), json!(write.after)));
        true
    });
}

fn digest_of_trace(seed: u64) -> u64 {
    let trace = Notes::default();
    let shared = trace.clone();
    Sim::new().faults(Faults::all()).seed(seed).seeds(1).never_settles().run(move |cluster| {
        note_writes::<Secret>(&cluster, &shared);
        note_writes::<Event>(&cluster, &shared);
        async move {
            cluster.controller("shop", controller);
            for name in ["a", "b", "c", "d", "e"] {
                cluster.apply(&order(name)).await?;
            }
            cluster.until("all are served", |state| secrets(state).len() == 5).await?;
            cluster.wait(SECOND * 30).await;
            Ok(())
        }
    });
    assert!(trace.lines().len() > 10);
    let mut hasher = DefaultHasher::new();
    trace.lines().hash(&mut hasher);
    hasher.finish()
}

#[test]
fn one_seed_gives_one_trace_in_every_run_and_process() {
    if is_child() {
        return println!("digest {}", digest_of_trace(7));
    }
    // Another seed goes first here, and none in the other processes.
    let other = digest_of_trace(8);
    let digests: BTreeSet<_> = (0..100).map(|_| digest_of_trace(7)).collect();
    assert_eq!(digests.len(), 1);
    assert!(!digests.contains(&other));
    for _ in 0..3 {
        assert_mentions(
            in_another_process(&[]),
            &[&format!("digest {}", digests.first().unwrap())],
        );
    }
}
