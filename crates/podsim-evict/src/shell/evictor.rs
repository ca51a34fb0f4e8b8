//! One eviction, and what its answer means.

use std::fmt;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, PostParams};
use kube::core::Status;
use podsim_kube::pod;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Descheduler;
use super::unrepeated::unrepeated;
use crate::Choice;

/// What came of asking for an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The pod was evicted, or in a dry run would have been.
    Evicted,
    /// Another controller has taken the eviction over.
    InBackground,
    /// The pod is leaving, or another has its name. A try whose answer was lost may be the cause,
    /// so it counts against the limits.
    AlreadyGone,
    /// A disruption budget forbids it; with the server's words.
    BudgetForbids(String),
    /// The server is too busy.
    Throttled,
    /// The server refused for another reason.
    Refused(String),
    /// The eviction may have been applied, so it counts against the limits.
    Unknown(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evicted => f.write_str("evicted"),
            Self::InBackground => f.write_str("being evicted in the background"),
            Self::AlreadyGone => f.write_str("already gone"),
            Self::Throttled => f.write_str("refused: the API server is too busy"),
            Self::BudgetForbids(why) | Self::Refused(why) => write!(f, "refused: {why}"),
            Self::Unknown(why) => write!(f, "perhaps evicted: {why}"),
        }
    }
}

/// What a look at the pod shows after a request that did not succeed.
enum Fate {
    Stays,
    /// It stays, and has no process left that another controller could move.
    Finished,
    Evicted,
    /// It is gone or going, and nothing shows why.
    Gone,
}

impl Fate {
    fn of(uid: &str, found: Option<Pod>) -> Self {
        let Some(found) = found.filter(|it| it.metadata.uid.as_deref() == Some(uid)) else {
            return Self::Gone;
        };
        let mark = pod::condition(&found, "DisruptionTarget").and_then(|it| it.reason.as_deref());
        match (pod::is_terminating(&found), mark) {
            (false, _) if pod::is_terminal(&found) => Self::Finished,
            (false, _) => Self::Stays,
            (true, Some("EvictionByEvictionAPI")) => Self::Evicted,
            (true, _) => Self::Gone,
        }
    }
}

impl Descheduler {
    pub(super) async fn evict(&self, pod: &Choice, may_go_in_background: bool) -> Outcome {
        let api = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let params = PostParams { dry_run: self.dry_run, ..PostParams::default() };
        let body = self.eviction(pod);
        let once = Api::<Pod>::namespaced(unrepeated(&self.client), &pod.namespace);
        let request = once.create_subresource::<_, Value>("eviction", &pod.name, &params, &body);
        let (cause, refusal) = match timeout(self.deadline, request).await {
            Ok(Ok(_)) => return Outcome::Evicted,
            Ok(Err(kube::Error::Api(status))) => {
                (status.message.clone(), refusal(*status, may_go_in_background))
            }
            Ok(Err(error)) => (error.to_string(), None),
            Err(_) => ("there was no answer in time".to_owned(), None),
        };
        // Even a refusal may answer a proxy's second try, after the first was applied.
        let found = timeout(self.deadline, api.get_opt(&pod.name)).await.ok().and_then(Result::ok);
        match (found.map(|found| Fate::of(&pod.uid, found)), refusal) {
            (Some(Fate::Evicted), None) => Outcome::Evicted,
            (Some(Fate::Evicted | Fate::Gone), _) => Outcome::AlreadyGone,
            (Some(Fate::Finished), Some(Outcome::InBackground)) => Outcome::Refused(cause),
            (Some(Fate::Stays | Fate::Finished), Some(refusal))
            | (None, Some(refusal @ Outcome::InBackground)) => refusal,
            _ => Outcome::Unknown(cause),
        }
    }

    fn eviction(&self, pod: &Choice) -> Value {
        let reason = format!("triggered by {}/{}: {}", pod.profile, pod.strategy, pod.reason);
        json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {
                "namespace": pod.namespace,
                "name": pod.name,
                "annotations": {"reason": reason, "requested-by": super::events::CONTROLLER},
            },
            "deleteOptions": {
                "preconditions": {"uid": pod.uid},
                "gracePeriodSeconds": self.policy.grace_period_seconds,
                "dryRun": self.dry_run.then_some(["All"]),
            },
        })
    }
}

/// The refusal that a status is, if it shows that the pod was not evicted and will not be.
///
/// After a timeout or a gateway's error the request may yet arrive, and a write that failed in
/// storage may yet be committed. No look at the pod can rule that out.
fn refusal(Status { code, message, .. }: Status, may_go_in_background: bool) -> Option<Outcome> {
    let is_denial = message.contains("denied the request");
    Some(match code {
        429 if message.contains("Eviction triggered evacuation") => Outcome::InBackground,
        429 if message.contains("disruption budget") => Outcome::BudgetForbids(message),
        429 if !is_denial => Outcome::Throttled,
        // These two are a proxy's timeout and its word for a connection that was closed.
        408 | 499 if !is_denial => return None,
        400..=499 => Outcome::Refused(message),
        500 if message.contains("more than one PodDisruptionBudget") => Outcome::Refused(message),
        // Admission comes before the write, but the other controller may have heard of it there.
        500..
            if !may_go_in_background
                && (is_denial || message.contains("failed calling webhook")) =>
        {
            Outcome::Refused(message)
        }
        _ => return None,
    })
}
