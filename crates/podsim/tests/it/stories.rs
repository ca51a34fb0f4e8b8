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

#[test]
fn overlapping_instances_are_told_apart() {
    let sim = Sim::new().faults(Fault::second_instance(SECOND * 30).verb(Verb::Create).nth(2));
    let failure = sim.try_run(async |cluster| {
        cluster.controller("maker", async |client| {
            for name in ["first", "second", "third"] {
                if create_secret(&client, name).await.is_err() {
                    tracing::info!("making a spare");
                    return create_secret(&client, "spare").await;
                }
                tracing::info!("made the {name}");
            }
            Ok(())
        });
        cluster.always("there is no spare", |state| state.get::<Secret>("spare").is_none());
        cluster.until("the third exists", |state| state.get::<Secret>("third").is_some()).await?;
        tokio::time::sleep(SECOND).await;
        Ok(())
    });
    assert_mentions(
        failure.unwrap_err(),
        &[
            "controller maker created secret/first\n",
            "maker: made the first\n",
            "controller maker (old instance) created secret/third\n",
            "maker (old instance): made the third\n",
            "controller maker created secret/spare\n",
            "maker: making a spare\n",
        ],
    );
}

#[test]
fn log_lines_name_their_object_if_there_are_several() {
    let story = |orders: &'static [&str]| {
        let failure = Sim::new().try_run(move |cluster| async move {
            cluster.controller("shop", careless);
            for name in orders {
                cluster.apply(&order(name)).await?;
            }
            cluster.until("all are made", |state| secrets(state).len() == 2 * orders.len()).await?;
            Err("the end".into())
        });
        failure.unwrap_err().to_string()
    };
    assert_mentions(story(&["tea"]), &["shop: making both order=\"tea\"\n"]);
    assert_mentions(
        story(&["tea", "jam"]),
        &[
            "\"tea\" object.ref=ConfigMap.v1./tea.default\n",
            "\"jam\" object.ref=ConfigMap.v1./jam.default\n",
        ],
    );
}

#[test]
fn a_write_that_keeps_missing_its_target_is_noted() {
    let message = |attempts: usize| {
        let failure = Sim::new().try_run(move |cluster| async move {
            cluster.controller("lost", move |client| async move {
                let secrets = Api::<Secret>::namespaced(client, "nowhere");
                for _ in 0..attempts {
                    secrets.create(&Default::default(), &secret("key")).await.unwrap_err();
                }
            });
            cluster.until_within("it exists", SECOND, |state| !secrets(state).is_empty()).await
        });
        failure.unwrap_err().message().to_owned()
    };
    assert_mentions(message(3), &["and got 404: namespaces \"nowhere\" not found"]);
    assert!(!message(2).contains("404"));
}
