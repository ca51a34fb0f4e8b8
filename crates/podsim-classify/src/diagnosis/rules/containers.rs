//! Rules for a container that cannot be started.

use super::Suspect;
use crate::diagnosis::events::concerns;
use crate::diagnosis::messages::{self, PullFailure};
use crate::{Cause, Evidence, Fault, Finding, Retry, text};

pub(super) fn image_invalid(&Suspect { container, .. }: &Suspect<'_>) -> Option<Finding> {
    let what = match container.waiting_reason() {
        "InvalidImageName" => "has an image name that is not valid",
        "ErrImageNeverPull" => "needs an image that is not on the node, and may not be pulled",
        "SignatureValidationFailed" => "has an image whose signature was rejected",
        _ => return None,
    };
    let verdict = (Fault::Configuration, Retry::Change);
    let finding = Finding::new(Cause::ImageInvalid, verdict, format!("{container} {what}."));
    Some(finding.citing(container.cite_waiting()))
}

pub(super) fn image_pull_failed(suspect: &Suspect<'_>) -> Option<Finding> {
    let Suspect { subject, container, .. } = *suspect;
    let mut failure = match container.waiting_reason() {
        "ErrImagePull" | "ImagePullBackOff" | "ImageInspectError" => {
            PullFailure::read(container.waiting_message())
        }
        "RegistryUnavailable" => Some(PullFailure::Unreachable),
        _ => return None,
    };
    let mut evidence: Vec<_> = container.cite_waiting().collect();
    // Older kubelets give no cause during the back-off, but the last attempt's event has it.
    let attempt = subject.events.with_reason(["Failed"]).find(|event| {
        concerns(event, &container.status.name)
            && text(&event.message).starts_with("Failed to pull")
    });
    if let Some(event) = attempt.filter(|_| failure.is_none()) {
        failure = PullFailure::read(text(&event.message));
        evidence.extend(Evidence::event(event));
    }
    let verdict = failure.map_or((Fault::Unknown, Retry::Unknown), PullFailure::verdict);
    let why = failure.map(|failure| format!(": {}", failure.description())).unwrap_or_default();
    let summary = format!("{container} cannot pull its image{why}.");
    Some(
        Finding::new(Cause::ImagePullFailed, verdict, summary)
            .inferred_if(failure.is_some() || attempt.is_some())
            .citing(evidence),
    )
}

pub(super) fn config_invalid(&Suspect { container, .. }: &Suspect<'_>) -> Option<Finding> {
    if container.waiting_reason() != "CreateContainerConfigError" {
        return None;
    }
    let is_missing = messages::is_missing_config(container.waiting_message());
    let (retry, what) = if is_missing {
        (Retry::Wait, "refers to a ConfigMap, a Secret or a key that does not exist")
    } else {
        (Retry::Change, "cannot be created with the settings that it has")
    };
    let summary = format!("{container} {what}.");
    Some(
        Finding::new(Cause::ConfigInvalid, (Fault::Configuration, retry), summary)
            .citing(container.cite_waiting())
            .inferred_if(is_missing),
    )
}

pub(super) fn start_failed(&Suspect { container, exit, .. }: &Suspect<'_>) -> Option<Finding> {
    let (message, evidence): (_, Vec<_>) =
        if matches!(container.waiting_reason(), "CreateContainerError" | "RunContainerError") {
            (container.waiting_message(), container.cite_waiting().collect())
        } else {
            let exit =
                exit.filter(|e| matches!(e.reason(), "StartError" | "ContainerCannotRun"))?;
            (text(&exit.state.message), exit.cite().collect())
        };
    let is_bad_command = messages::is_bad_command(message);
    let (verdict, why) = if is_bad_command {
        ((Fault::Configuration, Retry::Change), ": a file is missing, or may not be run")
    } else {
        ((Fault::Unknown, Retry::Unknown), "")
    };
    let summary = format!("{container} could not be started{why}.");
    Some(
        Finding::new(Cause::StartFailed, verdict, summary)
            .citing(evidence)
            .inferred_if(is_bad_command),
    )
}

pub(super) fn hook_failed(&Suspect { subject, container, exit }: &Suspect<'_>) -> Option<Finding> {
    let finding = || {
        let summary = format!("{container} was killed because its postStart hook failed.");
        Finding::new(Cause::HookFailed, (Fault::Workload, Retry::Change), summary)
    };
    if container.waiting_reason() == "PostStartHookError" {
        return Some(finding().citing(container.cite_waiting()));
    }
    let event = exit?.recurring_event(subject, "FailedPostStartHook", "")?;
    Some(finding().citing(Evidence::event(event)).citing(container.cite_restarts()).inferred())
}
