//! Rules for a container that cannot be started.

use k8s_openapi::api::core::v1::Event;

use super::Suspect;
use crate::diagnosis::events::concerns;
use crate::diagnosis::memory::Limit;
use crate::diagnosis::messages::{pull, start};
use crate::diagnosis::verdict::{PASSING, WRONG_SPEC};
use crate::{Cause, Evidence, Fault, Finding, Retry, text};

pub(super) fn image_invalid(suspect: &Suspect<'_>) -> Option<Finding> {
    let container = suspect.container;
    let what = match container.waiting_reason() {
        "InvalidImageName" => "has an image name that is not valid",
        "ErrImageNeverPull" => "needs an image that is not on the node, and may not be pulled",
        "SignatureValidationFailed" if !is_infrastructure(container.waiting_message()) => {
            "has an image whose signature was rejected"
        }
        _ => return None,
    };
    let finding = Finding::new(Cause::ImageInvalid, WRONG_SPEC, format!("{container} {what}."));
    Some(finding.citing(container.cite_waiting()))
}

/// A signature that could not be fetched is reported like one that is wrong.
fn is_infrastructure(pull_failure: &str) -> bool {
    pull::read(pull_failure).is_some_and(|reading| reading.verdict.0 == Fault::Infrastructure)
}

pub(super) fn image_pull_failed(suspect: &Suspect<'_>) -> Option<Finding> {
    let container = suspect.container;
    let message = container.waiting_message();
    let attempt = match container.waiting_reason() {
        // Older kubelets give no cause during the back-off, but the last attempt's event has it.
        "ImagePullBackOff" | "ErrImagePull" if !message.contains(": ") => last_pull(suspect),
        "ImagePullBackOff" | "ErrImagePull" | "ImageInspectError" => None,
        "SignatureValidationFailed" if is_infrastructure(message) => None,
        "RegistryUnavailable" => {
            let summary =
                format!("{container} cannot pull its image: the registry is unavailable.");
            let finding = Finding::new(Cause::ImagePullFailed, PASSING, summary);
            return Some(finding.citing(container.cite_waiting()));
        }
        _ => return None,
    };
    let reading = pull::read(message).or_else(|| pull::read(text(&attempt?.message)));
    let what = format_args!("{container} cannot pull its image");
    Some(
        Finding::read(Cause::ImagePullFailed, what, reading)
            .citing(container.cite_waiting())
            .citing(attempt.into_iter().flat_map(Evidence::event)),
    )
}

/// The last failure to pull the image that the container has now.
fn last_pull<'a>(&Suspect { subject, container, .. }: &Suspect<'a>) -> Option<&'a Event> {
    let start = match container.spec.map_or("", |spec| text(&spec.image)) {
        "" => "Failed to pull".to_owned(),
        image => format!("Failed to pull image \"{image}\""),
    };
    subject.events.with_reason(["Failed"]).find(|event| {
        concerns(event, &container.status.name) && text(&event.message).starts_with(&start)
    })
}

pub(super) fn config_invalid(&Suspect { container, .. }: &Suspect<'_>) -> Option<Finding> {
    if container.waiting_reason() != "CreateContainerConfigError" {
        return None;
    }
    let reading = start::read_config(container.waiting_message());
    // The kubelet gives this reason for its own troubles too.
    let cause = match reading.map(|reading| reading.verdict) {
        Some((Fault::Infrastructure, _)) => Cause::StartFailed,
        _ => Cause::ConfigInvalid,
    };
    let finding = Finding::read(cause, format_args!("{container} cannot be created"), reading);
    Some(finding.citing(container.cite_waiting()))
}

pub(super) fn start_failed(&Suspect { subject, container, exit }: &Suspect<'_>) -> Option<Finding> {
    let (message, evidence): (_, Vec<_>) = match container.waiting_reason() {
        "CreateContainerError"
        | "RunContainerError"
        | "PreCreateHookError"
        | "PreStartHookError" => (container.waiting_message(), container.cite_waiting().collect()),
        // The kubelet has tried again since the exit, and this is what stopped it.
        "CreateContainerConfigError" => return None,
        _ => {
            let exit =
                exit.filter(|e| matches!(e.reason(), "StartError" | "ContainerCannotRun"))?;
            (text(&exit.state.message), exit.cite().collect())
        }
    };
    let limit = Limit::of(container, subject.pod).map(|limit| limit.bytes());
    let reading = start::read_container(message, limit);
    let what = format_args!("{container} could not be started");
    Some(Finding::read(Cause::StartFailed, what, reading).citing(evidence))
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
