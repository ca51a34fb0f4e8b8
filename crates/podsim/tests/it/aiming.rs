//! A search learns where faults can strike, and strikes all of those sites.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use podsim::{Cluster, FailureKind, FaultKind, Faults, Sim};
use serde_json::json;
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);
const STEPS: u32 = 12;

async fn mark(client: &Client, name: &str) -> kube::Result<Secret> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
    let secrets = Api::default_namespaced(client.clone());
    secrets.patch(name, &PatchParams::apply("marks"), &Patch::Apply(secret)).await
}

/// Is busy at each start, and then answers each order. It tries those in `careless_with` only once.
async fn clerk(client: Client, careless_with: &'static [u32]) {
    for part in 0..60 {
        while mark(&client, &format!("part-{}", part % 20)).await.is_err() {
            sleep(SECOND).await;
        }
    }
    let orders = Api::<ConfigMap>::default_namespaced(client.clone());
    for step in 1..=STEPS {
        while orders.get(&format!("order-{step}")).await.is_err() {
            sleep(10 * SECOND).await;
        }
        while mark(&client, &format!("done-{step}")).await.is_err() {
            if careless_with.contains(&step) {
                let _ = mark(&client, &format!("gave-up-{step}")).await;
            }
            sleep(SECOND).await;
        }
    }
}

async fn long_story(cluster: Cluster, careless_with: &'static [u32]) -> podsim::Result {
    cluster.controller("clerk", move |client| clerk(client, careless_with));
    for step in careless_with {
        let name = format!("gave-up-{step}");
        cluster.never(&name.clone(), move |state| state.get::<Secret>(&name).is_some());
    }
    cluster.until("it has started", |state| state.get::<Secret>("part-19").is_some()).await?;
    cluster.wait(SECOND).await;
    for step in 1..=STEPS {
        let order =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: order-{step}}}}}");
        cluster.apply_yaml(&order).await?;
        let done =
            move |state: &podsim::State| state.get::<Secret>(&format!("done-{step}")).is_some();
        cluster.until("it has answered", done).await?;
    }
    Ok(())
}

fn errors() -> Sim {
    Sim::new().faults(Faults::only([FaultKind::Error]))
}

#[test]
fn the_last_step_of_a_long_story_is_struck_and_its_seed_fails_alone() {
    let story = |cluster| long_story(cluster, &[STEPS]);
    let failure = errors().seeds(8).try_run(story).unwrap_err();
    assert_eq!(*failure.kind(), FailureKind::Check("gave-up-12".into()));
    let alone = errors().seed(failure.seed()).seeds(1).try_run(story).unwrap_err();
    assert_eq!((alone.at(), alone.faults()), (failure.at(), failure.faults()));
}

#[test]
fn the_summary_counts_the_sites_and_names_those_that_were_never_struck() {
    let search = |seeds| errors().seeds(seeds).try_run(|cluster| long_story(cluster, &[])).unwrap();
    // A get and a patch at the start, and after each order.
    let (short, whole) = (search(2), search(7));
    assert_eq!((whole.sites_seen(), whole.sites_struck()), (26, 26), "{whole}");
    assert!(
        whole.to_string().ends_with("sites: 26 of 26 struck, in 26 of the 26 ways that fit them")
    );
    assert_eq!((short.sites_struck(), short.sites_never_struck().count()), (8, 18), "{short}");
    let site = "never struck: clerk: patch secret, after the test's patch configmap/order-";
    assert!(
        short.to_string().contains(site) && short.to_string().ends_with("and 10 more"),
        "{short}"
    );
}

#[test]
fn a_search_that_keeps_going_groups_its_failures() {
    let search = errors().seeds(35).keep_going();
    let failure = search.try_run(|cluster| long_story(cluster, &[3, 9])).unwrap_err();
    let [other] = failure.others() else { panic!("{failure}") };
    let mut checks = [&failure, other].map(|it| format!("{:?}", it.kind()));
    checks.sort();
    assert_eq!(checks, [r#"Check("gave-up-3")"#, r#"Check("gave-up-9")"#]);
    assert!(failure.runs() + other.runs() > 2 && failure.seed() < other.seed(), "{failure}");
    assert!(other.saved().is_some() && other.faults().len() == 1);
    assert!(failure.summary().seeds() == 35 && failure.to_string().contains("Failure 2 of 2:"));
}
