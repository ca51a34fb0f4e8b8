//! The format's fixed words, shared by the reader and the writer.

use podsim_cluster::behavior::{ProbeKind, PullFailure};

use crate::{Cascade, PatchType};

/// The words of one choice, with what each stands for.
pub(crate) type Words<T> = &'static [(&'static str, T)];

pub(crate) const PATCH_TYPES: Words<PatchType> =
    &[("strategic", PatchType::Strategic), ("merge", PatchType::Merge), ("json", PatchType::Json)];

pub(crate) const CASCADES: Words<Cascade> = &[
    ("background", Cascade::Background),
    ("foreground", Cascade::Foreground),
    ("orphan", Cascade::Orphan),
];

pub(crate) const PROBES: Words<ProbeKind> = &[
    ("startup", ProbeKind::Startup),
    ("readiness", ProbeKind::Readiness),
    ("liveness", ProbeKind::Liveness),
];

pub(crate) const PULL_FAILURES: Words<PullFailure> =
    &[("notFound", PullFailure::NotFound), ("unreachable", PullFailure::Unreachable)];

/// The word for `value`.
pub(crate) fn word<T: PartialEq>(words: Words<T>, value: T) -> &'static str {
    words.iter().find(|(_, meaning)| *meaning == value).map_or("", |(word, _)| word)
}

/// The `NAME` of `$NAME` or `$NAME.node`.
pub(crate) fn kept_name(text: &str) -> Option<&str> {
    let variable = text.strip_prefix('$')?;
    Some(variable.strip_suffix(".node").unwrap_or(variable))
}
