//! Reads a snapshot. Each cycle lists afresh, so it never judges by a cache that lags.

use std::fmt::Debug;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::{Api, ListParams};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{Cause, Descheduler, Error};
use crate::{Input, Snapshot};

const PAGE: u32 = 500;

impl Descheduler {
    pub(super) async fn read(&self, now: Timestamp) -> Result<Snapshot, Error> {
        let needs = self.policy.needs();
        let mut snapshot = Snapshot::at(now);
        snapshot.nodes = self.list().await?;
        snapshot.namespaces = self.list().await?;
        snapshot.budgets = self.list().await?;
        if needs.contains(&Input::PriorityClasses) {
            snapshot.priority_classes = self.list().await?;
        }
        if needs.contains(&Input::Metrics) {
            snapshot.metrics = Some(self.in_time("metrics", self.metrics.measure()).await?);
        }
        snapshot.pods = self.list().await?;
        let specs = snapshot.pods.iter().filter_map(|pod| pod.spec.as_ref());
        let mut mounts = specs.flat_map(|spec| spec.volumes.iter().flatten());
        let by_volumes = needs.contains(&Input::Volumes)
            && mounts.any(|volume| volume.persistent_volume_claim.is_some());
        if by_volumes || needs.contains(&Input::Claims) {
            snapshot.claims = self.list().await?;
        }
        if by_volumes {
            snapshot.volumes = self.list().await?;
        }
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

    pub(super) async fn in_time<T, E: Into<Cause>>(
        &self,
        what: &str,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        let failed = |source: Cause| Error::Read { what: what.to_owned(), source };
        let answer = timeout(self.deadline, read).await.map_err(|late| failed(late.into()))?;
        answer.map_err(|cause| failed(cause.into()))
    }
}
