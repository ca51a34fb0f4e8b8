//! Warns of values that are well formed, but will hardly ever match or have an effect.

use std::collections::BTreeSet;

use podsim_kube::suggest;
use podsim_story::kept_name;
use serde_json::Value;
use wildmatch::WildMatch;

use super::cursor::Cursor;
use crate::{Action, Step};
use podsim_kube::alternatives;

/// The usual words of a pod's STATUS column. Any reason can stand there, so there are others.
const POD_STATUSES: &[&str] = &[
    "Completed",
    "ContainerCannotRun",
    "ContainerCreating",
    "ContainerStatusUnknown",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "DeadlineExceeded",
    "ErrImageNeverPull",
    "ErrImagePull",
    "Error",
    "Evicted",
    "Failed",
    "ImagePullBackOff",
    "InvalidImageName",
    "NodeAffinity",
    "NodeLost",
    "NodePorts",
    "NotReady",
    "OOMKilled",
    "OutOfcpu",
    "OutOfmemory",
    "OutOfpods",
    "Pending",
    "PodInitializing",
    "PostStartHookError",
    "PreStartHookError",
    "RunContainerError",
    "Running",
    "SchedulingGated",
    "StartError",
    "Succeeded",
    "TaintToleration",
    "Terminating",
    "Unknown",
];

/// The keys of a run that act through a probe or a hook, each with that field of the container.
const NEEDS: [(&str, &str, &str); 5] = [
    ("failing", "startup", "startupProbe"),
    ("failing", "readiness", "readinessProbe"),
    ("failing", "liveness", "livenessProbe"),
    ("hooks", "postStart", "postStart"),
    ("hooks", "preStop", "preStop"),
];

/// Warns of a near miss of a word that kubectl prints in the STATUS column of `kind`. Any other word
/// leaves a `never` with nothing to do, which is a mistake, except that a pod may show any reason.
pub(super) fn misspelt_status(at: Cursor<'_>, kind: &str, status: &str, is_forbidden: bool) {
    let known: &[&str] = match kind {
        "Pod" => POD_STATUSES,
        "Node" => &["Ready", "NotReady", "Unknown", "SchedulingDisabled"],
        "Job" => &[
            "Running",
            "Complete",
            "Failed",
            "Terminating",
            "Suspended",
            "FailureTarget",
            "SuccessCriteriaMet",
        ],
        // Namespaces, claims and volumes.
        _ => &[
            "Active",
            "Pending",
            "Available",
            "Bound",
            "Released",
            "Lost",
            "Failed",
            "Terminating",
        ],
    };
    let words = status.strip_prefix("Init:").unwrap_or(status).split(',');
    // Such as `Init:1/2` and `ExitCode:3`.
    let has_number = |word: &str| kind == "Pod" && word.ends_with(|c: char| c.is_ascii_digit());
    for word in words.filter(|word| !known.contains(word) && !has_number(word)) {
        let message = format!("`{word}` is not a status that a {kind} is known to have");
        let help = alternatives(word, known.iter().copied());
        if is_forbidden && kind != "Pod" {
            at.advise::<()>(message, help);
        } else if is_forbidden || suggest(word, known.iter().copied()).is_some() {
            at.doubt(message, help);
        }
    }
}

/// Notes each kept name in an invariant, where it would be compared as text and never match.
pub(super) fn kept_names_in_an_invariant(at: Cursor<'_>, kept: &BTreeSet<String>) {
    at.walk(&mut |at| {
        if let Some(name) = at.node.as_str().and_then(kept_name).filter(|it| kept.contains(*it)) {
            let help = "an invariant holds from the start; use `expect` with `for`";
            at.advise::<()>(format!("an invariant cannot use the kept name `{name}`"), help);
        }
    });
}

/// Warns of text in a partial object that looks like a kept name, and is none.
pub(super) fn unkept_names(at: Cursor<'_>, kept: &BTreeSet<String>) {
    at.walk(&mut |at| {
        let Some(text) = at.node.as_str() else { return };
        let Some(name) = kept_name(text).filter(|name| !kept.contains(*name)) else { return };
        if text.ends_with(".node") || suggest(name, kept.iter().map(String::as_str)).is_some() {
            at.doubt(
                format!("`{text}` is compared as text: no earlier step keeps the name `{name}`"),
                "`as` keeps a name for later steps; invariants cannot use kept names",
            );
        }
    });
}

/// Warns where a behavior tells how a probe or a hook goes that none of its containers has.
pub(super) fn missing_probes_and_hooks(behaviors: Cursor<'_>, steps: &[Step]) {
    let (mut applied, mut patched, mut images_change) = (Vec::new(), Vec::new(), false);
    for step in steps {
        match &step.action {
            Action::Apply(manifests) => {
                manifests.iter().for_each(|manifest| containers(manifest, &mut applied));
            }
            Action::Patch { patch, .. } => patched.push(patch.body.to_string()),
            Action::SetImage { .. } => images_change = true,
            _ => {}
        }
    }
    let is_patched = |field: &str| patched.iter().any(|patch| patch.contains(field));
    let images_change = images_change || is_patched("image");
    for behavior in behaviors.items() {
        let fits = |key: &str, value: &Value| {
            let glob = behavior.get("match").and_then(|at| at.get(key)?.node.as_str());
            glob.zip(value.as_str()).is_none_or(|(glob, text)| WildMatch::new(glob).matches(text))
        };
        let may_match = |container: &&&Value| {
            fits("container", &container["name"])
                && (images_change || fits("image", &container["image"]))
        };
        let matched: Vec<_> = applied.iter().filter(may_match).collect();
        for (key, what, field) in NEEDS {
            let has = |it: &&&Value| it[field].is_object() || it["lifecycle"][field].is_object();
            if matched.is_empty() || matched.iter().any(has) || is_patched(field) {
                continue;
            }
            let runs = behavior.get("runs").into_iter().flat_map(Cursor::items);
            for at in runs.filter_map(|run| run.get(key)?.get(what)) {
                at.doubt(
                    format!("this has no effect: no container that it matches has a `{field}`"),
                    "add one to the manifest; a behavior only says how it goes",
                );
            }
        }
    }
}

/// Gathers the containers of every pod spec in a manifest.
fn containers<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| containers(item, found)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("containers" | "initContainers", Value::Array(items)) => found.extend(items),
                    _ => containers(value, found),
                }
            }
        }
        _ => {}
    }
}
