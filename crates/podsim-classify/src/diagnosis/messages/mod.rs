//! What the free-text messages of the scheduler, the kubelet and container runtimes give away.
//!
//! Each module holds tables of phrases. A phrase must say who failed: a bare "not found" or
//! "permission denied" is written by registries, runtimes and disks alike. A message that has no
//! phrase gets no reading, and its rule then says "unknown".

pub(super) mod autoscalers;
pub(super) mod pull;
pub(super) mod scheduler;
pub(super) mod start;
pub(super) mod volume;
mod words;

pub(super) use self::words::Words;
use super::verdict::{self, Verdict};

/// What a message means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub verdict: Verdict,
    /// Why it failed, as a clause.
    pub why: &'static str,
}

/// A reading, and the phrases that each lead to it.
struct Entry {
    verdict: Verdict,
    why: &'static str,
    phrases: &'static [&'static str],
}

/// The reading of the first entry that has one of its phrases in the message.
fn look_up(message: &Words, table: &[Entry]) -> Option<Reading> {
    let entry = table.iter().find(|entry| message.has_any(entry.phrases))?;
    Some(Reading { verdict: entry.verdict, why: entry.why })
}

const NODE_EXHAUSTED: Entry = Entry {
    verdict: verdict::ANOTHER_NODE,
    why: "the node is out of disk space, files or processes",
    phrases: &[
        "no space left on device",
        "disk quota exceeded",
        "too many open files",
        "fork/exec _ resource temporarily unavailable",
        "fork/exec _ cannot allocate memory",
        "failed to create new os thread",
    ],
};

const NODE_DAMAGED: Entry = Entry {
    verdict: verdict::ANOTHER_NODE,
    why: "the node's disk or its store of images is damaged",
    phrases: &[
        "input/output error",
        "read-only file system",
        "structure needs cleaning",
        "snapshot _ does not exist",
        "failed to prepare extraction snapshot",
        "failed to commit snapshot",
        "failed to stat snapshot",
        "content digest _ not found",
        "failed to get reader from content store",
        "blob _ expected at",
        "lease _ not found",
        "lease does not exist",
        "layer not known",
        "/var/lib/containerd/* .. no such file or directory",
        "/var/lib/containers/* .. no such file or directory",
        "/var/lib/docker/* .. no such file or directory",
    ],
};

const RUNTIME_DOWN: Entry = Entry {
    verdict: verdict::PASSING,
    why: "the node's container runtime did not answer",
    phrases: &["dial unix", "error reading from server", "transport is closing", "ttrpc closed"],
};

const OBJECT_MISSING: Entry = Entry {
    verdict: verdict::NOT_YET_MADE,
    why: "it refers to a ConfigMap, a Secret or a key that does not exist",
    phrases: &[
        "secret _ not found",
        "secrets _ not found",
        "configmap _ not found",
        "configmaps _ not found",
        "couldn't find key",
        "references non-existent",
    ],
};

const KUBELET_BEHIND: Entry = Entry {
    verdict: verdict::PASSING,
    why: "the kubelet has not caught up with the API server",
    phrases: &[
        "failed to sync _ cache",
        "object _ not registered",
        "services have not yet been read",
        "no relationship found between node",
        "host ip unknown",
    ],
};

/// How Go reports a peer that is slow or cannot be reached.
const NO_ANSWER: &[&str] = &[
    "i/o timeout",
    "tls handshake timeout",
    "timeout awaiting response headers",
    "client.timeout exceeded",
    "connection timed out",
    "context deadline exceeded",
    "code = deadlineexceeded",
    "context canceled",
    "connection refused",
    "connection reset by peer",
    "client connection lost",
    "network is unreachable",
    "no route to host",
    "no such host",
    "server misbehaving",
    "temporary failure in name resolution",
];

const API_SERVER_SILENT: Entry = Entry {
    verdict: verdict::PASSING,
    why: "a request of the kubelet's got no answer",
    phrases: NO_ANSWER,
};
