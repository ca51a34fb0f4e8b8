//! What a failure tells of its run.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, api::Patch};
use podsim::{Fault, Sim, Verb};
use serde_json::json;

use crate::support::*;

#[test]
fn a_retry_loop_does_not_push_its_cause_out_of_the_story() {
    let sim = Sim::new().faults(Fault::lost_answer().verb(Verb::Create).nth(1));
    let failure = sim.try_run(async |cluster| {
        cluster.controller("stubborn", |client| {
            reconcile_orders(client, async |_, client| {
                let created = create_secret(&client, "key").await;
                created.inspect_err(|_| tracing::warn!("could not make the key"))?;
                create_secret(&client, "lock").await
            })
        });
        cluster.apply(&order("tea")).await?;
        cluster.until_within("both exist", SECOND * 100, |state| secrets(state).len() == 2).await
    });
    let failure = failure.unwrap_err().to_string();
    assert_mentions(&failure, &["stubborn created secret/key", "lines that repeat earlier ones"]);
    assert_eq!(failure.matches("could not make the key").count(), 7, "{failure}");
}

#[test]
fn a_write_says_where_it_went_and_what_it_did() {
    let failure = Sim::new().cluster("namespace: shop").try_run(async |cluster| {
        let secrets: Api<Secret> = cluster.api();
        let hold =
            |finalizers: &[&str]| Patch::Merge(json!({"metadata": {"finalizers": finalizers}}));
        cluster.apply(&secret("key")).await?;
        secrets.patch("key", &Default::default(), &hold(&["example.com/keep"])).await?;
        let data = Patch::Merge(json!({"stringData": {"a": "b"}}));
        secrets.patch("key", &Default::default(), &data).await?;
        secrets.delete("key", &Default::default()).await?;
        secrets.patch("key", &Default::default(), &hold(&[])).await?;
        Err("the end".into())
    });
    assert_mentions(
        failure.unwrap_err(),
        &[
            "test changed secret/key in shop (finalizers)\n",
            "test changed secret/key in shop (data)\n",
            "test began deleting secret/key in shop\n",
            "test finished deleting secret/key in shop\n",
        ],
    );
}

#[test]
fn a_wait_in_vain_lists_the_objects_of_the_kinds_that_it_read() {
    let failure = Sim::new().try_run(async |cluster| {
        let mut held = secret("key");
        held.metadata.finalizers = Some(vec!["example.com/keep".into()]);
        cluster.apply(&held).await?;
        cluster.api::<Secret>().delete("key", &Default::default()).await?;
        cluster.always("another check", |state| state.get::<ConfigMap>("none").is_none());
        cluster.until("it is gone", |state| state.get::<Secret>("key").is_none()).await
    });
    assert_eq!(
        failure.unwrap_err().message(),
        "waited 1h in vain until it is gone\n\
         note: there is secret/key (terminating, held by example.com/keep)"
    );
}
