//! One eviction, and what its answer means.

use std::fmt;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, PostParams};
use kube::core::Status;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Descheduler;
use crate::Choice;
use crate::memory::Answer;

/// What came of asking for an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The pod was evicted, or in a dry run would have been.
    Evicted,
    /// Another controller has taken the eviction over.
    InBackground,
    /// The pod is leaving, or another has its name. An earlier try of the client's may be the
    /// cause, so it counts against the limits.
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

impl Outcome {
    pub(super) fn answer(&self) -> Answer {
        match self {
            Self::Evicted | Self::InBackground | Self::AlreadyGone | Self::Unknown(_) => {
                Answer::Charged
            }
            Self::BudgetForbids(_) | Self::Throttled | Self::Refused(_) => Answer::Refused,
        }
    }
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

impl Descheduler {
    pub(super) async fn evict(&self, pod: &Choice, may_go_in_background: bool) -> Outcome {
        let api = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let params = PostParams { dry_run: self.dry_run, ..PostParams::default() };
        let body = self.eviction(pod);
        let request = api.create_subresource::<_, Value>("eviction", &pod.name, &params, &body);
        let (cause, refusal) = match timeout(self.deadline, request).await {
            Ok(Ok(_)) => return Outcome::Evicted,
            Ok(Err(kube::Error::Api(status))) => {
                (status.message.clone(), refusal(*status, may_go_in_background))
            }
            Ok(Err(error)) => (error.to_string(), None),
            Err(_) => ("there was no answer in time".to_owned(), None),
        };
        // Even a refusal may answer the client's second try, after the first was applied.
        let stays = |found: Pod| {
            found.metadata.uid.as_ref() == Some(&pod.uid)
                && found.metadata.deletion_timestamp.is_none()
        };
        let found = timeout(self.deadline, api.get_opt(&pod.name)).await.ok().and_then(Result::ok);
        match (found.map(|found| found.is_some_and(stays)), refusal) {
            (Some(false), Some(_)) => Outcome::AlreadyGone,
            (Some(false), None) => Outcome::Evicted,
            (Some(true), Some(refusal)) | (None, Some(refusal @ Outcome::InBackground)) => refusal,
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

/// The refusal that a status is. After a gateway's error the request may yet arrive, so that is none.
fn refusal(Status { code, message, .. }: Status, may_go_in_background: bool) -> Option<Outcome> {
    Some(match code {
        429 if may_go_in_background && message.contains("Eviction triggered evacuation") => {
            Outcome::InBackground
        }
        429 if message.contains("disruption budget") => Outcome::BudgetForbids(message),
        429 if !message.contains("denied the request") => Outcome::Throttled,
        400..=500 => Outcome::Refused(message),
        _ => return None,
    })
}
