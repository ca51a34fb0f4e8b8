//! Each check passes on a right history and fails on a wrong one.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt, api::Patch};
use podsim::{Cluster, CrashPoint, Failure, FailureKind, Fault, Sim, Summary, Verb, Write};
use serde_json::json;

use crate::support::*;

/// A Secret comes and goes twice within one instant.
fn flickering(add_check: fn(&Cluster)) -> Result<Summary, Failure> {
    Sim::new().try_run(move |cluster| async move {
        add_check(&cluster);
        cluster.wait(SECOND).await;
        for _ in 0..2 {
            cluster.apply(&secret("brief")).await?;
            cluster.api::<Secret>().delete("brief", &Default::default()).await?;
        }
        Ok(())
    })
}

#[test]
fn always_and_never_see_every_write() {
    flickering(|cluster| cluster.always("one at most", |state| secrets(state).len() <= 1)).unwrap();
    let failure = flickering(|cluster| cluster.never("any", |state| !secrets(state).is_empty()));
    let failure = failure.unwrap_err();
    assert_eq!((failure.kind(), failure.at()), (&FailureKind::Check("any".into()), SECOND));
    assert_mentions(failure, &["the check \"any\" failed: test created secret/brief"]);
    let failure = flickering(|cluster| cluster.always("some", |state| !secrets(state).is_empty()));
    assert_mentions(failure.unwrap_err(), &["it did not hold when it was added"]);
}

#[test]
fn at_most_once_tells_keys_apart() {
    flickering(|cluster| {
        cluster.at_most_once("uid", |write: &Write<Secret>| write.created()?.uid())
    })
    .unwrap();
    let failure = flickering(|cluster| {
        cluster.at_most_once("name", |write: &Write<Secret>| Some(write.deleted()?.name_any()));
    });
    assert_mentions(failure.unwrap_err(), &["deleted secret/brief, the second time for \"brief\""]);
}

#[test]
fn a_check_that_panics_fails_the_run() {
    let checks: [fn(&Cluster); 2] = [
        |cluster| cluster.always("none", |state| secrets(state).is_empty() || panic!("oh no")),
        |cluster| cluster.ends_as_without_faults_by(|_| -> u8 { panic!("oh no") }),
    ];
    for check in checks {
        let failure = flickering(check).unwrap_err();
        assert!(matches!(failure.kind(), FailureKind::Panic(_)) && failure.repeats());
        assert_mentions(failure, &["oh no"]);
    }
}

#[test]
fn a_write_names_the_controller_that_made_it() {
    let failure = Sim::new().try_run(async |cluster| {
        cluster.every_write("by hand", |write: &Write<Secret>, _| write.controller.is_none());
        cluster.controller("careful", careful);
        cluster.apply(&secret("mine")).await?;
        cluster.apply(&order("tea")).await?;
        cluster.settle().await
    });
    assert_mentions(failure.unwrap_err(), &["failed: controller careful created secret/tea-key"]);
}

#[test]
fn a_wait_outlasts_a_fault_that_ends_but_not_one_that_does_not() {
    let wait = |fault| {
        Sim::new().faults(fault).try_run(async |cluster| {
            cluster.controller("careful", careful);
            cluster.apply(&order("tea")).await?;
            cluster.until_within("both exist", SECOND * 5, |state| secrets(state).len() == 2).await
        })
    };
    wait(Fault::crash(CrashPoint::After, SECOND * 60).verb(Verb::Create).nth(1)).unwrap();
    let failure = wait(Fault::error(500).verb(Verb::Create)).unwrap_err();
    assert_eq!(
        (failure.message(), failure.at()),
        ("waited 5s in vain until both exist\nnote: there are no secrets", SECOND * 5)
    );
}

#[test]
fn settling_demands_that_writes_stop() {
    let counting = |sim: Sim, last: u32| {
        sim.try_run(move |cluster| async move {
            cluster.controller("counter", move |client| async move {
                for count in 0.. {
                    let patch = json!({"metadata": {"labels": {"n": count.min(last).to_string()}}});
                    let secrets = Api::<Secret>::default_namespaced(client.clone());
                    secrets.patch("count", &Default::default(), &Patch::Merge(patch)).await?;
                    tokio::time::sleep(SECOND * 20).await;
                }
                kube::Result::<()>::Ok(())
            });
            cluster.apply(&secret("count")).await
        })
    };
    // Requests that change nothing are no writes.
    counting(Sim::new().settles(SECOND * 61), 3).unwrap();
    let failure = counting(Sim::new().settles(SECOND * 61), 4).unwrap_err();
    assert_eq!(*failure.kind(), FailureKind::Unsettled);
    assert_mentions(failure, &["within 1m1s", "controller counter changed secret/count"]);

    let slow = Sim::new().faults(Fault::latency(SECOND));
    assert_eq!(*counting(slow, u32::MAX).unwrap_err().kind(), FailureKind::Unsettled);
}

#[test]
fn an_ending_is_compared_with_that_without_faults() {
    let ending = |add_check: fn(&Cluster)| {
        Sim::new().faults(Fault::error(500).name("*-lock").nth(1)).try_run(
            move |cluster| async move {
                cluster.controller("careless", careless);
                add_check(&cluster);
                cluster.apply(&order("tea")).await
            },
        )
    };
    let failure = ending(Cluster::ends_as_without_faults).unwrap_err();
    assert_mentions(failure, &["secret/tea-lock is absent; without faults, present"]);
    let failure = ending(|cluster| cluster.ends_as_without_faults_by(|state| secrets(state).len()));
    assert_mentions(failure.unwrap_err(), &["the summary is 1; without faults, 2"]);
    ending(|cluster| cluster.ends_as_without_faults_by(|state| secrets(state).is_empty())).unwrap();
}

#[test]
fn generated_names_times_and_placement_are_no_part_of_an_ending() {
    let sim = Sim::new().cluster("nodes: [{name: node, count: 3}]");
    sim.faults(Fault::latency(SECOND * 7)).run(async |cluster| {
        cluster.ends_as_without_faults();
        cluster.controller("deployer", async |client| -> podsim::Result {
            let labels = json!({"app": "web"});
            let pod = json!({"containers": [{"name": "main", "image": "web:1"}]});
            let template = json!({"metadata": {"labels": labels}, "spec": pod});
            let spec =
                json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template});
            let deployment: k8s_openapi::api::apps::v1::Deployment =
                serde_json::from_value(json!({"metadata": {"name": "web"}, "spec": spec}))?;
            Api::default_namespaced(client).create(&Default::default(), &deployment).await?;
            Ok(())
        });
        // This draws a name before or after the controller's pods do.
        cluster.wait(SECOND).await;
        let mut generated = secret("");
        (generated.metadata.name, generated.metadata.generate_name) = (None, Some("x-".into()));
        cluster.api().create(&Default::default(), &generated).await?;
        Ok(())
    });
}

#[test]
fn wrong_input_is_named() {
    let applying = |yaml: &'static str| {
        Sim::new()
            .try_run(move |cluster| async move { cluster.apply_yaml(yaml).await })
            .unwrap_err()
    };
    let misspelt = "{apiVersion: v1, kind: Secret, metadata: {name: a}, dta: {}}";
    assert_mentions(applying(misspelt), &["cannot apply secret/a", "dta"]);
    assert_mentions(
        applying("{apiVersion: x.io/v1, kind: Widget, metadata: {name: a}}"),
        &["its CRD"],
    );
    assert_mentions(applying("{apiVersion: v1, kind: Secret}"), &["without `metadata.name`"]);

    let failure = Sim::new().cluster("node: []").try_run(async |_| Ok(())).unwrap_err();
    assert_mentions(failure, &["unknown key `node`", "did you mean `nodes`"]);
    let failure = Sim::new().try_run(async |cluster| cluster.steps("- cordn: node-1").await);
    assert_mentions(failure.unwrap_err(), &["did you mean `cordon`"]);
    let failure = Sim::new().try_run(async |cluster| {
        cluster.controller("careful", careful);
        cluster.crash("carful")
    });
    assert_mentions(failure.unwrap_err(), &["did you mean `careful`"]);
}

#[test]
fn a_check_can_say_why_it_fails() {
    flickering(|cluster| cluster.ensure("any", |_| Ok(()))).unwrap();
    let failure = flickering(|cluster| {
        cluster.ensure("none", |state| match secrets(state).len() {
            0 => Ok(()),
            count => Err(format!("found {count}").into()),
        });
    });
    assert_eq!(
        failure.unwrap_err().message(),
        "the check \"none\" failed: test created secret/brief\nreason: found 1"
    );
    let failure = flickering(|cluster| {
        cluster.ensure_every_write("kept", |write: &Write<Secret>, _| {
            write.after.as_ref().map(drop).ok_or("it is gone".into())
        });
    });
    assert_mentions(failure.unwrap_err(), &["test deleted secret/brief", "reason: it is gone"]);
}

#[test]
fn the_state_can_be_read_by_a_kinds_name_as_any_type() {
    #[derive(serde::Deserialize)]
    struct Typed {
        r#type: String,
    }
    let failure = flickering(|cluster| {
        cluster.never("opaque", |state| {
            let listed = state.list_as::<serde_json::Value>("secrets");
            let typed = state.get_as::<Typed>("Secret", "brief");
            assert_eq!(listed.len(), typed.iter().count());
            assert!(state.get_as::<serde_json::Value>("ns", "default").is_some());
            typed.is_some_and(|secret| secret.r#type == "Opaque")
        });
    });
    assert_eq!(failure.unwrap_err().kind(), &FailureKind::Check("opaque".into()));

    let misspelt = flickering(|cluster| {
        cluster.always("none", |state| state.list_as::<serde_json::Value>("secerts").is_empty());
    });
    let failure = misspelt.unwrap_err();
    assert_eq!(failure.kind(), &FailureKind::NothingChecked);
    assert_mentions(failure, &["the test read `secerts`, which the cluster never had"]);
}
