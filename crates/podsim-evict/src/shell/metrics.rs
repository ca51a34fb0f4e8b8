//! Measured use: where it comes from, and the average that evens out a node's spikes.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use podsim_kube::Resources;
use serde::Deserialize;
use tokio::time::Instant;

use super::Cause;
use crate::model::key;
use crate::{Metrics, Usage};

pub(super) const SAMPLE_EVERY: Duration = Duration::from_secs(5);

/// The weight that is left to the past after one such period.
const DECAY: f64 = 0.9;

/// A moving average of each node's use. It fades with time, so rare samples are taken as they are.
#[derive(Default)]
pub(super) struct Average {
    nodes: BTreeMap<String, Usage>,
    at: Option<Instant>,
}

impl Average {
    /// Takes a sample in, and changes it to the new average.
    pub fn smooth(&mut self, sample: &mut BTreeMap<String, Usage>) {
        let periods = self.at.map_or(0.0, |at| at.elapsed().div_duration_f64(SAMPLE_EVERY));
        let past = DECAY.powf(periods.max(1.0));
        let blend = |old: i64, new: i64| (past * old as f64 + (1.0 - past) * new as f64).round();
        for (node, new) in sample.iter_mut() {
            if let Some(old) = self.nodes.get(node) {
                new.millicores = blend(old.millicores, new.millicores) as i64;
                new.bytes = blend(old.bytes, new.bytes) as i64;
            }
        }
        *self = Self { nodes: sample.clone(), at: Some(Instant::now()) };
    }
}

/// Measures what nodes and pods use, for a policy with `metricsUtilization`.
pub trait MetricsSource: Send + Sync {
    /// The latest measurements. It is called once a cycle.
    fn measure(&self) -> BoxFuture<'_, Result<Metrics, Cause>>;

    /// Those of the nodes alone. It is called every five seconds during a
    /// [`pause`](super::Descheduler::pause), so override it if pods are costly to measure.
    fn measure_nodes(&self) -> BoxFuture<'_, Result<BTreeMap<String, Usage>, Cause>> {
        Box::pin(async { Ok(self.measure().await?.nodes) })
    }
}

/// The Kubernetes metrics API, `metrics.k8s.io`.
#[derive(Clone)]
pub struct MetricsApi(Client);

#[derive(Deserialize)]
struct Samples {
    items: Vec<Sample>,
}

/// Of a node, a pod or one of its containers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sample {
    metadata: ObjectMeta,
    usage: Option<BTreeMap<String, Quantity>>,
    containers: Vec<Sample>,
}

impl Sample {
    fn total(&self) -> Usage {
        let mut sum = Resources::of(self.usage.as_ref());
        self.containers.iter().for_each(|it| sum.add(&Resources::of(it.usage.as_ref())));
        Usage { millicores: sum.get("cpu").millis(), bytes: sum.get("memory").units() }
    }
}

impl MetricsApi {
    /// The API of the cluster that `client` talks to.
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    async fn samples(&self, resource: &str) -> Result<Vec<Sample>, Cause> {
        let path = format!("/apis/metrics.k8s.io/v1beta1/{resource}");
        let request = Request::new(path).list(&ListParams::default())?;
        Ok(self.0.request::<Samples>(request).await?.items)
    }
}

impl MetricsSource for MetricsApi {
    fn measure(&self) -> BoxFuture<'_, Result<Metrics, Cause>> {
        Box::pin(async {
            let mut metrics = Metrics { nodes: self.measure_nodes().await?, ..Metrics::default() };
            for pod in self.samples("pods").await? {
                let (namespace, name) = key(&pod.metadata);
                metrics.pods.insert((namespace.to_owned(), name.to_owned()), pod.total());
            }
            Ok(metrics)
        })
    }

    fn measure_nodes(&self) -> BoxFuture<'_, Result<BTreeMap<String, Usage>, Cause>> {
        let entry = |node: Sample| (key(&node.metadata).1.to_owned(), node.total());
        Box::pin(async move { Ok(self.samples("nodes").await?.into_iter().map(entry).collect()) })
    }
}

impl Debug for MetricsApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricsApi").finish_non_exhaustive()
    }
}
