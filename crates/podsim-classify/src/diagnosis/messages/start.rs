//! Why a container or a sandbox could not be made, as the kubelet and the runtimes put it.

use super::{
    API_SERVER_SILENT, Entry, KUBELET_BEHIND, NO_ANSWER, NODE_DAMAGED, NODE_EXHAUSTED,
    OBJECT_MISSING, RUNTIME_DOWN, Reading, Words, look_up,
};
use crate::diagnosis::verdict::{ANOTHER_NODE, NOT_YET_MADE, PASSING, UNKNOWN, WRONG_SPEC};

/// A runtime needs a few MiB to start a process, so a limit above this is not what stopped it.
const AMPLE_MEMORY: i64 = 256 << 20;

const HOSTNAME: Entry = Entry {
    verdict: WRONG_SPEC,
    why: "the pod's hostname is not valid",
    phrases: &[
        "failed to construct fqdn",
        "is not a valid dns label",
        "is not a valid dns subdomain",
        "sethostname invalid argument",
    ],
};

/// What the kubelet says before it has asked the runtime for anything.
const CONFIG: &[Entry] = &[
    KUBELET_BEHIND,
    OBJECT_MISSING,
    HOSTNAME,
    Entry {
        verdict: WRONG_SPEC,
        why: "it must not run as root, and its user does not rule that out",
        phrases: &[
            "container has runasnonroot",
            "image will run as root",
            "breaks non-root policy",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its environment, mounts or security settings are not valid",
        phrases: &[
            "must not be an absolute path",
            "must be an absolute path",
            "unable to provision subpath",
            "missing value for",
            "failed to resolve recursive read-only mode",
            "localhostprofile must be set",
            "unsupported fieldpath",
            "couldn't parse env file",
            "environment variable key _ not found in file",
            "environment variable .. exceeds maximum",
        ],
    },
    NODE_EXHAUSTED,
    NODE_DAMAGED,
    RUNTIME_DOWN,
    Entry {
        verdict: ANOTHER_NODE,
        why: "the node could not make its log folder",
        phrases: &["create container log directory"],
    },
    API_SERVER_SILENT,
];

/// What comes before the runtime's part in making a sandbox. A network plugin's own error can
/// have any words in it, so it must not reach [`RUNTIME`].
const SANDBOX: &[Entry] = &[
    HOSTNAME,
    Entry {
        verdict: NOT_YET_MADE,
        why: "it refers to a RuntimeClass, a network or a claim that does not exist",
        phrases: &[
            "runtimeclass.node.k8s.io _ not found",
            "cannot find a network-attachment-definition",
            "fetch resourceclaim .. not found",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "it asks for bandwidth limits or a user namespace that it cannot have",
        phrases: &[
            "reading pod bandwidth annotations",
            "does not support user namespaces",
            "can't set spec.hostusers",
        ],
    },
    Entry {
        verdict: PASSING,
        why: "the node could not set up its network",
        phrases: &[
            "failed to setup network for sandbox",
            "failed to create pod network",
            "failed to create network namespace",
            "networkplugin _ failed",
            "network is not ready",
            "cni plugin not initialized",
            "no ip addresses available",
        ],
    },
    Entry {
        verdict: PASSING,
        why: "the node could not get the image of its sandboxes",
        phrases: &["failed to get sandbox image", "failed pulling image"],
    },
];

/// The order matters: each entry takes messages that a later one would misread.
const RUNTIME: &[Entry] = &[
    Entry {
        verdict: ANOTHER_NODE,
        why: "the node's runtime or device driver is broken",
        phrases: &[
            "unable to retrieve oci runtime error",
            "binary not installed",
            "failed to start shim",
            "exec \"runc\"",
            "exec \"crun\"",
            "exec \"nvidia-container-runtime\"",
            "nvidia-container-cli initialization error",
        ],
    },
    Entry {
        verdict: UNKNOWN,
        why: "a hook of the runtime failed",
        phrases: &["running hook", "error running _ hook", "error executing hook"],
    },
    // It is a mistake in a RuntimeClass, or a node whose runtime is still being installed.
    Entry {
        verdict: UNKNOWN,
        why: "the node lacks the runtime that it asks for",
        phrases: &["no runtime for _ is configured", "failed to find runtime handler"],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its memory limit is below the runtime's minimum",
        phrases: &["set memory limit _ too low", "minimum memory limit allowed"],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its command is missing, or cannot be run",
        phrases: &[
            "executable file not found in",
            "executable file .. not found in $path",
            "executable file _ not found",
            "exec .. stat .. no such file or directory",
            "exec _ stat _ permission denied",
            "exec _ no such file or directory",
            "exec _ permission denied",
            "exec _ is a directory",
            "exec format error",
            "exec user process caused",
            "exists but it is not executable",
            "the path _ is not a regular file",
            "open executable permission denied",
            "no command specified",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its user or its working directory does not suit the image",
        phrases: &[
            "no users found",
            "no groups found",
            "unable to find user",
            "unable to find group",
            "chdir to cwd",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its arguments or its environment cannot be passed to a process",
        phrases: &[
            "argument list too long",
            "invalid environment variable",
            "contains invalid utf-8",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "a mount does not fit the place where it should go",
        phrases: &[
            "error mounting .. not a directory",
            "error mounting .. read-only file system",
            "mount a directory onto a file",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "the kernel refused one of its sysctls",
        phrases: &[
            "failed to write sysctl",
            "open sysctl _ file",
            "write sysctl key",
            "write /proc/sys/* invalid argument",
            "open /proc/sys/* no such file or directory",
        ],
    },
    HOSTNAME,
    Entry {
        verdict: NOT_YET_MADE,
        why: "it refers to a security profile that is not on the node",
        phrases: &[
            "cannot load seccomp profile",
            "load local profile",
            "apparmor profile not found",
        ],
    },
    NODE_EXHAUSTED,
    NODE_DAMAGED,
    RUNTIME_DOWN,
    Entry {
        verdict: PASSING,
        why: "the node's runtime is overloaded",
        phrases: &[
            "failed to reserve _ name",
            "name is reserved",
            "is already in use by container",
            "due to system load",
            "timeout waiting for systemd",
        ],
    },
    Entry {
        verdict: PASSING,
        why: "its sandbox or its image vanished from the node meanwhile",
        phrases: &[
            "sandbox container _ is not running",
            "failed to find sandbox id",
            "failed to get sandbox container task",
            "sandbox _ not found",
            "namespace path lstat",
            "failed to get image from containerd",
            "image not known",
        ],
    },
    Entry {
        verdict: ANOTHER_NODE,
        why: "the node has lost the pod's files or its control group",
        phrases: &[
            "/var/lib/kubelet/* .. no such file or directory",
            "/var/log/pods/* .. no such file or directory",
            "/run/containerd/* .. no such file or directory",
            "/run/systemd/* .. no such file or directory",
            "/sys/fs/cgroup/* .. no such file or directory",
            "unable to apply cgroup configuration",
        ],
    },
    Entry {
        verdict: PASSING,
        why: "the node's runtime did not answer in time",
        phrases: NO_ANSWER,
    },
];

/// Reads a `CreateContainerConfigError`.
pub(in crate::diagnosis) fn read_config(message: &str) -> Option<Reading> {
    look_up(&Words::of(message), CONFIG)
}

/// Reads the failure to create or start a container, whose memory limit is given in bytes.
pub(in crate::diagnosis) fn read_container(message: &str, limit: Option<i64>) -> Option<Reading> {
    read_runtime(&Words::of(message), limit)
}

/// Reads the failure to make the sandbox of a pod, whose memory limit is given in bytes.
pub(in crate::diagnosis) fn read_sandbox(message: &str, limit: Option<i64>) -> Option<Reading> {
    let message = Words::of(message);
    look_up(&message, SANDBOX).or_else(|| read_runtime(&message, limit))
}

fn read_runtime(message: &Words, limit: Option<i64>) -> Option<Reading> {
    let starved = [
        "container init was oom-killed",
        "the memory limit could be too low",
        "unable to set memory limit to",
    ];
    if !message.has_any(&starved) {
        return look_up(message, RUNTIME);
    }
    // The runtimes suggest the limit for any kill in the control group, also one by the node.
    let (verdict, why) = match limit {
        Some(..=AMPLE_MEMORY) => (WRONG_SPEC, "its memory limit is too low to start a process"),
        Some(_) => (UNKNOWN, "it was killed for want of memory, though its limit is ample"),
        None => (ANOTHER_NODE, "it has no memory limit, and the node ran out of memory"),
    };
    Some(Reading { verdict, why })
}
