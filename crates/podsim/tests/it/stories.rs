//! What a failure tells of its run.

use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Event, Secret},
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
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
    let refusal = "409    controller stubborn could not create secret/key: secrets \"key\" already";
    assert_mentions(&failure, &["stubborn created secret/key", refusal, " like it since "]);
    assert_eq!(failure.matches("could not make the key").count(), 2, "{failure}");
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
    let failure = failure.unwrap_err();
    let time = failure.message().split('"').nth(1).unwrap();
    assert_eq!(
        failure.message(),
        format!(
            "waited 1h in vain until it is gone\n\
         note: there is secret/key (terminating, held by example.com/keep)\n\
         secret/key, the last that it read:\n  \
         metadata: {{deletionTimestamp: \"{time}\", finalizers: [example.com/keep]}}\n  \
         type: Opaque"
        )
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

#[test]
fn a_long_story_shows_what_surrounds_its_fault_and_folds_its_timer() {
    let sim = Sim::new().faults(Fault::error(500).verb(Verb::Create).name("part-50"));
    let failure = sim.try_run(async |cluster| {
        cluster.controller("builder", async |client| {
            tokio::spawn(async {
                for tick in 0.. {
                    tracing::info!("tick {tick}");
                    tokio::time::sleep(SECOND / 2).await;
                }
            });
            for part in 0..100 {
                if create_secret(&client, &format!("part-{part}")).await.is_err() {
                    tracing::info!("going on without it");
                }
                tokio::time::sleep(SECOND).await;
            }
            std::future::pending::<()>().await
        });
        cluster.until_within("all exist", SECOND * 300, |state| secrets(state).len() == 100).await
    });
    let failure = failure.unwrap_err().to_string();
    let story = failure.split_once("What happened:").unwrap().1;
    let around = ["secret/part-49\n", "FAULT", "going on without it", "secret/part-51\n"];
    assert_mentions(story, &around);
    assert_mentions(story, &["secret/part-99\n", "lines left out", " like it since 51s)"]);
    assert!(!story.contains("part-20\n") && !story.contains("part-65\n"), "{story}");
    assert!(story.matches("tick").count() <= 4, "{story}");
}

#[test]
fn a_lease_is_news_when_its_holder_changes() {
    let failure = Sim::new().try_run(async |cluster| {
        cluster.controller("elector", async |client| -> kube::Result<()> {
            let leases = Api::<Lease>::default_namespaced(client);
            for (seconds, holder) in (10..).zip(["a", "a", "a", "b", "b", ""]) {
                let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": seconds});
                let lease =
                    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": named("lead"), "spec": spec});
                leases.patch("lead", &PatchParams::apply("me"), &Patch::Apply(lease)).await?;
            }
            Ok(())
        });
        cluster.wait(SECOND).await;
        Err("the end".into())
    });
    let failure = failure.unwrap_err().to_string();
    let story = failure.split_once("What happened:").unwrap().1;
    let told: Vec<_> = story.lines().filter_map(|it| Some(it.split_once("elector ")?.1)).collect();
    assert_eq!(
        told,
        [
            "took lease/lead as a",
            "took lease/lead as b, from a",
            "released lease/lead, which b held"
        ]
    );
}

#[test]
fn a_story_has_new_values_events_and_restarts_but_no_expected_miss() {
    let failure = Sim::new().try_run(async |cluster| {
        cluster.controller("scaler", async |client| -> podsim::Result {
            Api::<Secret>::default_namespaced(client.clone()).get_opt("absent").await?;
            let event = json!({"metadata": {"generateName": "a-"}, "type": "Warning", "reason": "Full",
                "involvedObject": {"kind": "Pod", "name": "web", "namespace": "default"}, "message": "no room"});
            let events = Api::<Event>::default_namespaced(client);
            events.create(&Default::default(), &serde_json::from_value(event)?).await?;
            std::future::pending().await
        });
        cluster.wait(SECOND).await;
        cluster.steps("[{cordon: node-1}, {crash: scaler}, {restart: scaler}]").await?;
        cluster.wait(SECOND).await;
        Err("the end".into())
    });
    let failure = failure.unwrap_err().to_string();
    assert_mentions(
        &failure,
        &[
            "controller scaler reported Warning Full on pod/web: no room\n",
            "changed node/node-1 (spec): unschedulable=true\n",
            "start  controller scaler has a new instance\n",
        ],
    );
    assert!(!failure.contains("absent"), "{failure}");
}

#[test]
fn a_wait_in_vain_shows_the_closest_object() {
    let message = |holds: fn(&podsim::State) -> bool| {
        let failure = Sim::new().try_run(move |cluster| async move {
            for (name, flavour) in [("teapot", "green"), ("jam", "plum")] {
                let data = Some([("flavour".into(), flavour.into())].into());
                cluster.apply(&ConfigMap { data, ..order(name) }).await?;
            }
            cluster.until("it is so", holds).await
        });
        failure.unwrap_err().message().to_owned()
    };
    assert_mentions(
        message(|state| {
            state.get::<ConfigMap>("jam").is_some() && state.get::<ConfigMap>("teapot").is_none()
        }),
        &["configmap/teapot, the last that it read:\n  data: {flavour: green}"],
    );
    assert_mentions(
        message(|state| state.get::<ConfigMap>("taepot").is_some()),
        &["configmap/teapot, the nearest by name:\n  data: {flavour: green}"],
    );
    assert_mentions(
        message(|state| state.list::<ConfigMap>().is_empty()),
        &["configmap/jam, the last of them to change:\n  data: {flavour: plum}"],
    );
    assert!(!message(|state| state.get::<ConfigMap>("coffee").is_some()).contains("flavour"));
}
