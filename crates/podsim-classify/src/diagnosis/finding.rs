//! What one rule found.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::container::Container;
use super::messages::Reading;
use super::verdict::{UNKNOWN, Verdict};
use super::{Cause, Evidence};

/// Whose fault it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fault {
    /// The program's.
    Workload,
    /// That of the spec, or of what it refers to.
    Configuration,
    /// That of a node, the network, a registry or a lack of capacity.
    Infrastructure,
    /// Nobody's: the cluster chose to remove the pod.
    Disruption,
    /// Nothing is wrong.
    None,
    /// Something is wrong, but the evidence does not say whose fault it is.
    Unknown,
}

/// Whether trying again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Retry {
    /// It may clear in place.
    Wait,
    /// A new pod of the same spec should work.
    Replace,
    /// Repeating it will not help.
    Change,
    /// There is nothing to retry.
    None,
    /// The evidence does not say.
    Unknown,
}

/// How far a finding can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Confidence {
    /// It rests on structured fields alone.
    Certain,
    /// It rests on the text of a message, on an event or on a threshold.
    Inferred,
}

/// What a container is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// It must complete before the app containers start.
    Init,
    /// It is an init container that runs on beside them.
    Sidecar,
    /// It is one of `spec.containers`.
    App,
}

/// A container of the pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContainerRef {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub role: Role,
}

/// One thing that was found about a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is.
    pub cause: Cause,
    /// Whose fault it is.
    pub fault: Fault,
    /// Whether trying again can help.
    pub retry: Retry,
    /// The container, where one is to blame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<ContainerRef>,
    /// How far it can be trusted.
    pub confidence: Confidence,
    /// A sentence for people. Its wording may change, and it quotes names from the pod unescaped.
    pub summary: String,
    /// The fields that show it.
    pub evidence: Vec<Evidence>,
}

impl Finding {
    pub(super) fn new(cause: Cause, (fault, retry): Verdict, summary: impl Into<String>) -> Self {
        Self {
            cause,
            fault,
            retry,
            container: None,
            confidence: Confidence::Certain,
            summary: summary.into(),
            evidence: Vec::new(),
        }
    }

    /// What failed, with the meaning of its message. Without one, nobody is blamed.
    pub(super) fn read(cause: Cause, what: impl Display, reading: Option<Reading>) -> Self {
        match reading {
            Some(Reading { verdict, why }) => {
                Self::new(cause, verdict, format!("{what}: {why}.")).inferred()
            }
            None => Self::new(cause, UNKNOWN, format!("{what}.")),
        }
    }

    pub(super) fn citing(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub(super) fn blaming(self, container: &Container<'_>) -> Self {
        let name = container.status.name.clone();
        Self { container: Some(ContainerRef { name, role: container.role }), ..self }
    }

    pub(super) fn inferred(self) -> Self {
        self.inferred_if(true)
    }

    pub(super) fn inferred_if(mut self, is_inferred: bool) -> Self {
        if is_inferred {
            self.confidence = Confidence::Inferred;
        }
        self
    }
}
