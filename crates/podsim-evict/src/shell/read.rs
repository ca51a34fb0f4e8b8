//! Reads a snapshot. Each cycle lists afresh, so it never judges by a cache that lags.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ListParams};
use kube::core::Request;
use kube::{Client, Resource};
use podsim_kube::Resources;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{Descheduler, Error};
use crate::{Input, Metrics, Snapshot, Usage};

type Cause = Box<dyn std::error::Error + Send + Sync>;

const PAGE: u32 = 500;

impl Descheduler {
    pub(super) async fn read(&self, now: Timestamp) -> Result<Snapshot, Error> {
        let needs = self.policy.needs();
        let mut snapshot = Snapshot::at(now);
        snapshot.nodes = self.list().await?;
        snapshot.namespaces = self.list().await?;
        snapshot.budgets = self.list().await?;
        if needs.contains(&Input::Claims) {
            snapshot.claims = self.list().await?;
        }
        if needs.contains(&Input::PriorityClasses) {
            snapshot.priority_classes = self.list().await?;
        }
        if needs.contains(&Input::Metrics) {
            snapshot.metrics = Some(self.in_time("metrics", self.metrics.measure()).await?);
        }
        snapshot.pods = self.list().await?;
        Ok(snapshot)
    }

    async fn list<K>(&self) -> Result<Vec<K>, Error>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let api = Api::<K>::all(self.client.clone());
        let (mut all, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = self.in_time(&K::plural(&()), api.list(&params)).await?;
            all.extend(page.items);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    async fn in_time<T, E: Into<Cause>>(
        &self,
        what: &str,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        let failed = |source: Cause| Error::Read { what: what.to_owned(), source };
        let answer = timeout(self.deadline, read).await.map_err(|late| failed(late.into()))?;
        answer.map_err(|cause| failed(cause.into()))
    }
}

/// Measures what nodes and pods use, for a policy with `metricsUtilization`.
pub trait MetricsSource: Send + Sync {
    /// The latest measurements. It is called once a cycle.
    fn measure(&self) -> BoxFuture<'_, Result<Metrics, Cause>>;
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
            let mut metrics = Metrics::default();
            for node in self.samples("nodes").await? {
                metrics.nodes.insert(crate::model::key(&node.metadata).1.to_owned(), node.total());
            }
            for pod in self.samples("pods").await? {
                let (namespace, name) = crate::model::key(&pod.metadata);
                metrics.pods.insert((namespace.to_owned(), name.to_owned()), pod.total());
            }
            Ok(metrics)
        })
    }
}

impl Debug for MetricsApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricsApi").finish_non_exhaustive()
    }
}
