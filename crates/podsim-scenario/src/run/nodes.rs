//! The steps that kubectl takes on a Node: `cordon`, `taint` and `drain`.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::duration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Address, Refusal, Runner, Stop};
use crate::Subject;
use crate::timeline::reference;

/// How long kubectl waits before it asks again for an eviction that a budget refused.
const EVICTION_RETRY: Duration = Duration::from_secs(5);

impl Runner<'_> {
    pub(super) async fn cordon(&self, node: &str, unschedulable: bool) -> Result<(), Refusal> {
        let patch = json!({"spec": {"unschedulable": unschedulable.then_some(true)}});
        self.merge(&Subject::named("node", node), None, "kubectl", patch).await
    }

    pub(super) async fn taint(&self, node: &str, taint: &Taint) -> Result<(), Refusal> {
        let mut taints = self.taints(node).await?;
        taints.retain(|other| other["key"] != taint.key || other["effect"] != taint.effect);
        taints.insert(0, json!(taint));
        self.set_taints(node, taints).await
    }

    pub(super) async fn untaint(&self, node: &str, pattern: &str) -> Result<(), Refusal> {
        let (key, effect) =
            pattern.split_once(':').map_or((pattern, None), |(key, effect)| (key, Some(effect)));
        let key = key.split_once('=').map_or(key, |(key, _)| key);
        let is_meant = |taint: &Value| {
            taint["key"] == key && effect.is_none_or(|effect| taint["effect"] == effect)
        };
        let (removed, kept): (Vec<_>, _) = self.taints(node).await?.into_iter().partition(is_meant);
        if removed.is_empty() {
            return Err(Refusal::new(format!("node/{node} has no taint `{pattern}`")));
        }
        self.set_taints(node, kept).await
    }

    async fn taints(&self, node: &str) -> Result<Vec<Value>, Refusal> {
        let address = Address {
            kind: self.kind("node")?.clone(),
            namespace: String::new(),
            name: self.name(node)?,
        };
        Ok(self.api.get(&address).await?["spec"]["taints"].as_array().cloned().unwrap_or_default())
    }

    async fn set_taints(&self, node: &str, taints: Vec<Value>) -> Result<(), Refusal> {
        self.merge(
            &Subject::named("node", node),
            None,
            "kubectl-taint",
            json!({"spec": {"taints": taints}}),
        )
        .await
    }

    /// As `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`.
    pub(super) async fn drain(&mut self, node: &str, within: Duration) -> Result<(), Stop> {
        let (node, deadline) = (self.name(node)?, self.after(within));
        self.cordon(&node, true).await?;
        self.catch_up_with_reactions().await?;
        let all = self.objects.list(&ResourceId::PODS, None);
        let mut pods: Vec<_> =
            all.into_iter().filter(|pod| must_leave(pod, &node)).cloned().collect();
        let mut unasked = pods.clone();
        loop {
            let blocked = self.evict_all(&mut unasked).await?;
            let retry =
                if blocked.is_some() { self.after(EVICTION_RETRY).min(deadline) } else { deadline };
            while {
                pods.retain(|pod| self.still_exists(pod));
                !pods.is_empty() && self.feed.peek(retry).await.is_some()
            } {
                self.advance()?;
            }
            let Some(pod) = pods.first() else { return Ok(()) };
            if retry == deadline {
                let cause = blocked
                    .as_ref()
                    .map(|refusal| format!(": {}", refusal.message))
                    .unwrap_or_default();
                let message = format!(
                    "{} is still on {node} after {}{cause}",
                    reference(pod),
                    duration::format(within)
                );
                return Err(Refusal {
                    code: blocked.and_then(|refusal| refusal.code),
                    ..Refusal::new(message)
                }
                .into());
            }
        }
    }

    /// Evicts the pods, and leaves in the list those that a budget protects, with what it said.
    async fn evict_all(&self, pods: &mut Vec<Arc<Object>>) -> Result<Option<Refusal>, Refusal> {
        let mut blocked = None;
        for pod in std::mem::take(pods).into_iter().filter(|pod| self.still_exists(pod)) {
            match self.api.evict(&Address::of(self.kind("pod")?, &pod)).await {
                Err(refusal) if refusal.code == Some(429) => {
                    blocked = Some(refusal);
                    pods.push(pod);
                }
                Err(refusal) if !refusal.is_not_found() => return Err(refusal),
                _ => {}
            }
        }
        Ok(blocked)
    }

    fn still_exists(&self, pod: &Object) -> bool {
        let current = self.objects.get(&pod.resource, &pod.meta.namespace, &pod.meta.name);
        current.is_some_and(|current| current.meta.uid == pod.meta.uid)
    }
}

fn must_leave(pod: &Object, node: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        node_name: String,
    }
    // A mirror pod is owned by its Node.
    let stays = pod
        .meta
        .controller()
        .is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"));
    !stays && pod.spec::<Spec>().is_ok_and(|spec| spec.node_name == node)
}
