//! The rule for a pod whose volumes or sandbox cannot be set up. Only events show that.

use k8s_openapi::api::core::v1::Event;
use podsim_kube::pod;

use crate::diagnosis::container::Container;
use crate::diagnosis::events::Occurrences;
use crate::diagnosis::memory;
use crate::diagnosis::messages::{start, volume};
use crate::diagnosis::subject::Subject;
use crate::{Cause, Evidence, Finding, text};

const VOLUME_FAILURES: [&str; 3] = ["FailedMount", "FailedAttachVolume", "FailedMapVolume"];
const SANDBOX_FAILURES: [&str; 4] = [
    "FailedCreatePodSandBox",
    "FailedCreatePodContainer",
    "FailedPrepareDynamicResources",
    "NetworkNotReady",
];
const LATER_STEPS: [&str; 3] = ["Pulling", "Pulled", "Created"];

pub(super) fn set_up_failed(subject: &Subject<'_>) -> Option<Finding> {
    let is_creating =
        |c: &Container<'_>| matches!(c.waiting_reason(), "ContainerCreating" | "PodInitializing");
    if pod::phase(subject.pod) != "Pending"
        || !subject.containers.iter().all(is_creating)
        || subject.condition("PodReadyToStartContainers", "True").is_some()
    {
        return None;
    }
    // A slow pull also shows as `ContainerCreating`, long after a mount has come right.
    let moved_on = subject.events.with_reason(LATER_STEPS).next().and_then(last);
    let sandbox = subject.events.with_reason(SANDBOX_FAILURES).find(|e| last(e) >= moved_on);
    let volumes: Vec<_> = (subject.events.with_reason(VOLUME_FAILURES))
        .filter(|e| last(e) >= moved_on && sandbox.is_none_or(|sandbox| last(e) > last(sandbox)))
        .filter(|e| !was_attached_since(subject, e))
        .collect();
    let telling = volumes.iter().find(|event| !volume::is_mere_timeout(text(&event.message)));

    let (finding, event) = if let Some(&event) = telling.or(volumes.first()) {
        let reading = volume::read(text(&event.message));
        let what = "A volume could not be attached or mounted";
        (Finding::read(Cause::VolumeFailed, what, reading), event)
    } else {
        let event = sandbox?;
        let reading = start::read_sandbox(text(&event.message), memory::of_sandbox(subject.pod));
        (Finding::read(Cause::SandboxFailed, "The pod's sandbox could not be made", reading), event)
    };
    Some(finding.citing(Evidence::event(event)).inferred())
}

fn last(event: &Event) -> Option<i64> {
    Occurrences::of(event).map(|seen| seen.last)
}

fn was_attached_since(subject: &Subject<'_>, failure: &Event) -> bool {
    fn volume_name(event: &Event) -> Option<&str> {
        text(&event.message).split('"').nth(1)
    }
    text(&failure.reason) == "FailedAttachVolume"
        && subject.events.with_reason(["SuccessfulAttachVolume"]).any(|success| {
            volume_name(success) == volume_name(failure) && last(success) >= last(failure)
        })
}
