//! Creates, gets and lists pods through a `kube::Client`. podsim's side compiles this file too.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub type Error = Box<dyn std::error::Error + Send + Sync>;

const PODS: usize = 1_000;
const ROUNDS: usize = 15;

/// The time for all the pods.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Costs {
    pub create: Duration,
    pub get: Duration,
    pub list: Duration,
}

/// A web server, as a manifest would give it.
pub fn pod(metadata: Value) -> Value {
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [{
            "name": "server",
            "image": "shop:1",
            "args": ["--listen", ":8080"],
            "env": [{"name": "MODE", "value": "production"}, {"name": "LOG", "value": "info"}],
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        }]},
    });
    pod["metadata"]["labels"] = json!({"app": "shop", "tier": "web"});
    pod
}

/// The medians of several rounds, each on a new server.
pub fn measure(connect: impl AsyncFn() -> Result<Client, Error>) -> Result<Costs, Error> {
    let pods = (0..PODS).map(|index| pod(json!({"name": format!("shop-{index}")})));
    let pods = pods.map(serde_json::from_value).collect::<Result<Vec<Pod>, _>>()?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        rounds.push(runtime.block_on(async { round(connect().await?, &pods).await })?);
    }
    let mut median = |cost: fn(&Costs) -> Duration| {
        rounds.sort_by_key(cost);
        cost(&rounds[ROUNDS / 2])
    };
    Ok(Costs {
        create: median(|costs| costs.create),
        get: median(|costs| costs.get),
        list: median(|costs| costs.list),
    })
}

async fn round(client: Client, pods: &[Pod]) -> Result<Costs, Error> {
    let api = Api::<Pod>::namespaced(client, "default");
    let start = Instant::now();
    for pod in pods {
        api.create(&Default::default(), pod).await?;
    }
    let created = Instant::now();
    for pod in pods {
        api.get(&pod.name_any()).await?;
    }
    let got = Instant::now();
    let listed = api.list(&Default::default()).await?.items.len();
    let costs = Costs { create: created - start, get: got - created, list: got.elapsed() };
    if listed == pods.len() { Ok(costs) } else { Err(format!("{listed} pods were listed").into()) }
}
