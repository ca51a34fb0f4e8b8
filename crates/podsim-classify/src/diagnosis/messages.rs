//! What the free-text messages of the scheduler, the kubelet and container runtimes give away.

use super::{Fault, Retry};

/// Whether a message has one of these lower-case phrases outside its quotes, where names stand.
fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = unquoted(message);
    phrases.iter().any(|phrase| message.contains(phrase))
}

fn unquoted(message: &str) -> String {
    message.split('"').step_by(2).collect::<String>().to_lowercase()
}

/// Whether an eviction was for the pod's own storage limit, and not for the node's sake.
pub(super) fn is_storage_limit(message: &str) -> bool {
    mentions(
        message,
        &["ephemeral storage limit", "ephemeral local storage usage", "emptydir volume"],
    )
}

/// Whether every reason that the scheduler gives lies in the pod's spec.
pub(super) fn blames_only_the_spec(message: &str) -> bool {
    let reasons = message.split_once("nodes are available: ").map_or(message, |(_, rest)| rest);
    // The sentences after the first are about preemption.
    let reasons = reasons.split_once(". ").map_or(reasons, |(first, _)| first);
    reasons.split(", ").all(|reason| {
        // These taints are how Kubernetes marks a node in trouble.
        let is_sick_node = reason.contains("{node.kubernetes.io/");
        let is_missing_claim =
            mentions(reason, &["persistentvolumeclaim"]) && mentions(reason, &["not found"]);
        is_missing_claim
            || !is_sick_node && mentions(reason, &["selector", "affinity", "taint", "tolerate"])
    })
}

/// Whether a ConfigMap or a Secret, or a key of one, does not exist.
pub(super) fn is_missing_config(message: &str) -> bool {
    mentions(message, &["couldn't find key", "references non-existent"])
        || mentions(message, &["configmap", "secret"]) && mentions(message, &["not found"])
}

/// Whether the runtime could not find the command, or may not run it.
pub(super) fn is_bad_command(message: &str) -> bool {
    // Older runtimes quote the whole cause, so here the quotes count.
    ["executable file not found", "no such file or directory", "permission denied"]
        .iter()
        .any(|phrase| message.contains(phrase))
}

/// Why an image could not be pulled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PullFailure {
    Refused,
    Unreachable,
    DiskFull,
}

const REFUSALS: [&str; 9] = [
    "not found",
    "manifest unknown",
    "name unknown",
    "does not exist",
    "denied",
    "unauthorized",
    "forbidden",
    "authorization failed",
    "no basic auth credentials",
];

const OUTAGES: [&str; 17] = [
    "timeout",
    "timed out",
    "deadline exceeded",
    "no such host",
    "server misbehaving",
    "name resolution",
    "connection refused",
    "connection reset",
    "unreachable",
    "no route to host",
    "toomanyrequests",
    "too many requests",
    "rate limit",
    "qps exceeded",
    "internal server error",
    "bad gateway",
    "unavailable",
];

impl PullFailure {
    pub fn read(message: &str) -> Option<Self> {
        if mentions(message, &["no space left on device"]) {
            Some(Self::DiskFull)
        } else if mentions(message, &REFUSALS) {
            Some(Self::Refused)
        } else if mentions(message, &OUTAGES) || has_server_error_code(message) {
            Some(Self::Unreachable)
        } else {
            None
        }
    }

    pub fn verdict(self) -> (Fault, Retry) {
        match self {
            Self::Refused => (Fault::Configuration, Retry::Change),
            Self::Unreachable => (Fault::Infrastructure, Retry::Wait),
            Self::DiskFull => (Fault::Infrastructure, Retry::Replace),
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Refused => "it does not exist, or access is denied",
            Self::Unreachable => "the registry cannot be reached, or is overloaded",
            Self::DiskFull => "the node's disk is full",
        }
    }
}

fn has_server_error_code(message: &str) -> bool {
    unquoted(message)
        .split_whitespace()
        .any(|word| matches!(word.trim_end_matches([':', ',']).parse(), Ok(500..600_u16)))
}

#[cfg(test)]
mod tests {
    use super::PullFailure::*;
    use super::*;

    #[test]
    fn pull_failures_are_told_apart() {
        for (message, expected) in [
            (r#"failed to resolve reference "r/a:1": r/a:1: not found"#, Some(Refused)),
            ("pull access denied, repository does not exist", Some(Refused)),
            ("unexpected status from HEAD request: 403 Forbidden", Some(Refused)),
            ("dial tcp: lookup r on 10.0.0.10:53: no such host", Some(Unreachable)),
            ("dial tcp 10.0.0.1:443: connect: connection refused", Some(Unreachable)),
            ("429 Too Many Requests - Server message: toomanyrequests", Some(Unreachable)),
            ("unexpected status code https://r/v2/a/manifests/1: 520", Some(Unreachable)),
            ("write /var/lib/containerd/x: no space left on device", Some(DiskFull)),
            (r#"Back-off pulling image "timeout/denied:503""#, None),
        ] {
            assert_eq!(PullFailure::read(message), expected, "{message}");
        }
    }

    #[test]
    fn one_full_or_sick_node_clears_the_spec() {
        let selector = "1 node(s) didn't match Pod's node affinity/selector";
        for (reasons, expected) in [
            (format!("{selector}, 2 node(s) had untolerated taint(s)"), true),
            (r#"persistentvolumeclaim "data" not found"#.to_owned(), true),
            (format!("1 Insufficient cpu, {selector}"), false),
            ("3 node(s) had untolerated taint {node.kubernetes.io/not-ready: }".to_owned(), false),
            ("pod has unbound immediate PersistentVolumeClaims".to_owned(), false),
        ] {
            let message = format!(
                "0/3 nodes are available: {reasons}. no new claims to deallocate, preemption: \
                 0/3 nodes are available: 3 Preemption is not helpful for scheduling."
            );
            assert_eq!(blames_only_the_spec(&message), expected, "{message}");
        }
        assert!(!blames_only_the_spec(""));
    }
}
