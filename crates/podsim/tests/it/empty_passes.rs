//! A test that could not have failed says so.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use podsim::{Cluster, FailureKind, Fault, FaultKind, Faults, PodDeath, Sim, Summary, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

const POD: &str =
    "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
struct WidgetSpec {}

fn warnings(summary: &Summary) -> Vec<&str> {
    summary.warnings().collect()
}

async fn one_order(cluster: Cluster) -> podsim::Result {
    cluster.controller("careful", careful);
    cluster.apply(&order("tea")).await?;
    cluster.until("both exist", |state| secrets(state).len() == 2).await
}

#[test]
fn a_check_on_a_kind_that_is_not_installed_fails() {
    let checks: [fn(&Cluster); 6] = [
        |cluster| cluster.never("any", |state| !state.list::<Widget>().is_empty()),
        |cluster| cluster.always("none", |state| state.get::<Widget>("a").is_none()),
        |cluster| cluster.every_write("none", |_: &Write<Widget>, _| false),
        |cluster| cluster.at_most_once("once", |_: &Write<Widget>| Some(())),
        |cluster| cluster.ends_as_without_faults_by(|state| state.list::<Widget>().len()),
        |cluster| assert!(cluster.read(|state| state.list::<Widget>().is_empty())),
    ];
    for check in checks {
        let run = |is_installed| {
            Sim::new().try_run(move |cluster| async move {
                check(&cluster);
                if is_installed { cluster.apply(&Widget::crd()).await } else { Ok(()) }
            })
        };
        let failure = run(false).unwrap_err();
        assert_eq!(*failure.kind(), FailureKind::NothingChecked);
        assert_mentions(failure, &["widgets.example.com", "CustomResourceDefinition"]);
        run(true).unwrap();
    }
}

#[test]
fn a_check_that_saw_no_object_gets_a_warning() {
    let summary = Sim::new().try_run(async |cluster| {
        cluster.never("misspelt", |state| state.get::<Secret>("tea-kye").is_some());
        cluster.never("no pods", |state| state.list::<Pod>().len() > 1);
        cluster.at_most_once("no key", |write: &Write<Secret>| write.deleted()?.uid());
        cluster.never("sound", |state| state.list::<Secret>().len() > 2);
        one_order(cluster).await
    });
    assert_eq!(
        warnings(&summary.unwrap()),
        [
            r#"the check "misspelt" checked nothing: it saw no secrets named tea-kye"#,
            r#"the check "no key" checked nothing: it saw no secrets"#,
            r#"the check "no pods" checked nothing: it saw no pods"#,
        ]
    );
}

#[test]
fn a_check_that_only_some_seeds_reach_gets_none() {
    let summary =
        Sim::new().faults(Faults::only([FaultKind::KillPod])).seeds(30).run(async |cluster| {
            cluster.at_most_once("deleted once", |write: &Write<Pod>| write.deleted()?.uid());
            cluster.apply_yaml(POD).await
        });
    assert!((1..30).contains(&summary.struck(FaultKind::KillPod)));
    assert_eq!(warnings(&summary), [""; 0]);
}

#[test]
fn a_warning_is_shown_although_the_test_passes() {
    if is_child() {
        Sim::new().run(async |cluster| {
            cluster.never("idle", |state| state.list::<Pod>().len() > 1);
            Ok(())
        });
        return;
    }
    assert_mentions(in_another_process_captured(&[]).1, &[r#"the check "idle" checked nothing"#]);
}

#[test]
fn faults_with_nothing_to_strike_fail() {
    let only = |kind| Sim::new().faults(Faults::only([kind])).seeds(3);
    for (result, cause) in [
        (Sim::new().faults(Faults::all()).seeds(3).try_run(async |_| Ok(())), "no code under test"),
        (Sim::new().crash_at_every_write().try_run(async |_| Ok(())), "no write of a controller"),
        (only(FaultKind::StaleRead).try_run(one_order), "`resourceVersion=0`"),
        (only(FaultKind::KillPod).try_run(one_order), "a pod that runs"),
    ] {
        let failure = result.unwrap_err();
        assert_eq!((failure.kind(), failure.saved()), (&FailureKind::NothingChecked, None));
        assert_mentions(failure, &[cause]);
    }
}

#[test]
fn one_futile_kind_among_those_named_gets_a_warning() {
    let faults = Faults::only([FaultKind::Crash, FaultKind::KillNode]);
    let summary = Sim::new().faults(faults).seeds(10).try_run(one_order).unwrap();
    assert_eq!(warnings(&summary), ["`killNode` had nothing to strike: it needs a pod that runs"]);
    let summary = Sim::new().faults(Faults::all()).seeds(10).try_run(one_order).unwrap();
    assert_eq!(warnings(&summary), [""; 0]);
}

#[test]
fn a_test_that_returns_at_once_still_tests_its_controller() {
    let failure = Sim::new().try_run(async |cluster| {
        cluster.never("a secret exists", |state| !secrets(state).is_empty());
        cluster.controller("careful", careful);
        cluster.apply(&order("tea")).await
    });
    assert_eq!(*failure.unwrap_err().kind(), FailureKind::Check("a secret exists".into()));

    let summary = Sim::new().try_run(async |cluster| {
        cluster.controller("mute", |_| std::future::pending::<()>());
        one_order(cluster).await
    });
    assert_eq!(
        warnings(&summary.unwrap()),
        ["controller mute was not tested: it never made a request"]
    );
}

#[test]
fn endings_that_are_passed_over_are_counted() {
    let ending = |faults: Faults| {
        Sim::new().faults(faults).try_run(async |cluster| {
            cluster.ends_as_without_faults();
            cluster.apply_yaml(POD).await?;
            one_order(cluster).await
        })
    };
    let summary = ending(Fault::kill_pod(PodDeath::Force, SECOND).nth(1).into()).unwrap();
    assert_eq!((summary.endings_compared(), summary.endings_passed_over()), (0, 1));
    assert_mentions(&summary, &["endings: 0 compared, 1 passed over"]);
    assert_mentions(warnings(&summary)[0], &["checked nothing", "a pod or a node died"]);

    let summary = ending(Fault::latency(SECOND).nth(1).into()).unwrap();
    assert_eq!((summary.endings_compared(), warnings(&summary).len()), (1, 0));
}
