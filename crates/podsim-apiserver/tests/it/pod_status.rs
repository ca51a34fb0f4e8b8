//! A kubelet's short way to write a pod's status stores what a whole update would.

use podsim_apiserver::{ApiServer, Config, ResourceId, Subresource};
use podsim_kube::Clock;
use proptest::{option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::support::{on_virtual_time, pod, seeded};

fn status() -> impl Strategy<Value = Value> {
    let condition = (select(&["Ready", "a.io/gate", "not a name"]), select(&["True", "False"]))
        .prop_map(|(type_, status)| json!({"type": type_, "status": status}));
    let state = select(vec![json!({"running": {}}), json!({"terminated": {"exitCode": 1}})]);
    let container = state.prop_map(|state| json!([{"name": "app", "state": state}]));
    let ip = option::of(select(&["10.0.0.1", "10.0.0.2"]));
    (prop::collection::vec(condition, 0..3), option::of(container), ip).prop_map(
        |(conditions, containers, ip)| {
            json!({"qosClass": "BestEffort", "conditions": conditions, "containerStatuses": containers, "podIP": ip})
        },
    )
}

/// Each write's answer, for writes of a manager, the seconds before it and a status.
fn answers(policy: &str, writes: &[(u8, u64, Value)], is_short: bool) -> Vec<String> {
    on_virtual_time(async {
        let clock = Clock::starting_at("2025-01-01T00:00:00Z".parse().unwrap());
        let server = ApiServer::new(Config::bare(clock));
        let mut manifest = pod("a", "node");
        manifest["spec"]["restartPolicy"] = policy.into();
        server.writer("m5").create(&ResourceId::PODS, "default", manifest).await.unwrap();
        let mut answers = Vec::new();
        for (manager, seconds, status) in writes.iter().cloned() {
            tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
            let (writer, pods) = (server.writer(&format!("m{manager}")), &ResourceId::PODS);
            let written = if is_short {
                writer.update_status(pods, "default", "a", status).await
            } else {
                let through = Some(Subresource::Status);
                writer.edit(pods, "default", "a", through, |pod| pod["status"] = status).await
            };
            answers.push(format!("{:?}", written.map(|pod| (pod.meta.clone(), pod))));
        }
        answers
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn both_ways_store_the_same_bytes(
        policy in select(&["Always", "Never"]),
        writes in prop::collection::vec((0..12u8, 0..2u64, status()), 1..25),
    ) {
        prop_assert_eq!(answers(policy, &writes, true), answers(policy, &writes, false));
    }
}
