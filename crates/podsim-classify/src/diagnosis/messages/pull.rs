//! Why an image could not be pulled, as containerd, CRI-O and Docker put it.

use super::{
    Entry, NO_ANSWER, NODE_DAMAGED, NODE_EXHAUSTED, RUNTIME_DOWN, Reading, Words, look_up,
};
use crate::diagnosis::verdict::{PASSING, UNKNOWN, WRONG_SPEC};
use crate::{Fault, Retry};

/// These outweigh a "not found" or a "denied" in the same message.
const DECISIVE: &[Entry] = &[
    NODE_EXHAUSTED,
    NODE_DAMAGED,
    RUNTIME_DOWN,
    Entry {
        verdict: PASSING,
        why: "pulls are being throttled",
        phrases: &[
            "toomanyrequests",
            "too many requests",
            "rate limit",
            "pull qps exceeded",
            "denied retry-after",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "it is not built for the node's platform or runtime",
        phrases: &[
            "no match for platform in manifest",
            "no image found in manifest list",
            "no image found in image index",
            "no matching manifest for",
            "is no longer supported since containerd",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "the node needs its name with the registry",
        phrases: &[
            "short-name _ did not resolve",
            "short-name resolution enforced",
            "short name mode is enforcing",
        ],
    },
    Entry {
        verdict: (Fault::Infrastructure, Retry::Unknown),
        why: "the node does not trust the registry's connection",
        phrases: &[
            "x509 certificate",
            "failed to verify certificate",
            "server gave http response to https client",
        ],
    },
    // The name has resolved by then. A proxy or the registry's storage may be refusing.
    Entry {
        verdict: UNKNOWN,
        why: "the registry knows it, but did not hand over all of it",
        phrases: &[
            "failed to copy .. 401 unauthorized",
            "failed to copy .. 403 forbidden",
            "reading blob .. 403 forbidden",
            "could not fetch content .. not found",
            "content at _ not found",
            "blob unknown",
        ],
    },
];

const OUTAGE: &str = "the registry cannot be reached, or is overloaded";

const OUTAGES: &[Entry] = &[
    Entry { verdict: PASSING, why: OUTAGE, phrases: NO_ANSWER },
    Entry {
        verdict: PASSING,
        why: OUTAGE,
        phrases: &[
            "the registry is unavailable",
            "because of no progress in",
            "unexpected eof",
            "failed to do request .. eof",
            "internal server error",
            "bad gateway",
            "service unavailable",
            "gateway timeout",
            "unexpected status .. 5xx",
            "unexpected http status 5xx",
            "invalid status code from registry 5xx",
        ],
    },
];

const REFUSALS: &[Entry] = &[
    Entry {
        verdict: WRONG_SPEC,
        why: "it does not exist, or access is denied",
        phrases: &[
            "failed to resolve reference _ _ not found",
            "failed to resolve reference _ not found",
            "failed to resolve image _ not found",
            "manifest for _ not found",
            "manifest unknown",
            "name unknown",
            "reading manifest .. not found",
            "reading manifest _ in _ unauthorized",
            "reading manifest _ in _ denied",
            "error response from daemon unauthorized",
            "error response from daemon denied",
            "pull access denied",
            "requested access to the resource is denied",
            "401 unauthorized",
            "403 forbidden",
            "authentication required",
            "authorization failed",
            "no basic auth credentials",
            "invalid username/password",
        ],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "its signature was rejected",
        phrases: &["source image rejected"],
    },
];

pub(in crate::diagnosis) fn read(message: &str) -> Option<Reading> {
    let message = Words::of(message);
    look_up(&message, DECISIVE).or_else(|| {
        match (look_up(&message, OUTAGES), look_up(&message, REFUSALS)) {
            // One of several mirrors or credentials failed, and it may be the one that would work.
            (Some(_), Some(_)) if !message.has("source image rejected") => {
                Some(Reading { verdict: UNKNOWN, why: "one source refused, and another is down" })
            }
            (outage, refusal) => outage.or(refusal),
        }
    })
}
