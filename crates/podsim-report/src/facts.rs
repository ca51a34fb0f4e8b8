//! Questions that the payload, the checks and the watcher ask of a pod or an Event.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
pub(crate) use podsim_kube::any_version::text;
use podsim_kube::pod;

pub(crate) fn moment(time: &Option<Time>) -> Option<Timestamp> {
    time.as_ref().map(|time| time.0)
}

/// The longest start of `text` that has at most `bytes` bytes, and a note if that is not all.
pub(crate) fn cut(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}...[truncated]", &text[..text.floor_char_boundary(bytes)]),
    }
}

/// The app containers, then the init containers.
pub(crate) fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod::app_statuses(pod).iter().chain(pod::init_statuses(pod))
}

pub(crate) fn failed_exit(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    pod::terminated(status).filter(|exit| exit.exit_code != 0)
}

/// When a pod ends, the kubelet gives `ContainerStatusUnknown` to the containers that never ran.
pub(crate) fn has_started(status: &ContainerStatus) -> bool {
    pod::running(status).is_some()
        || pod::last_terminated(status).is_some()
        || pod::terminated(status)
            .is_some_and(|exit| text(&exit.reason) != "ContainerStatusUnknown")
}

/// How many app containers have started.
pub(crate) fn started_apps(pod: &Pod) -> usize {
    pod::app_statuses(pod).iter().filter(|status| has_started(status)).count()
}

/// When the container's current process started. One that could not start shows the year 1970.
pub(crate) fn current_start(status: &ContainerStatus) -> Option<Timestamp> {
    let running = pod::running(status).map(|running| &running.started_at);
    let started = running.or(pod::terminated(status).map(|exit| &exit.started_at));
    started.and_then(moment).filter(|time| *time > Timestamp::UNIX_EPOCH)
}

pub(crate) fn run_time(exit: &ContainerStateTerminated) -> Option<SignedDuration> {
    Some(moment(&exit.finished_at)?.duration_since(moment(&exit.started_at)?))
}

/// The longest run of an app container, if the times of any are known.
pub(crate) fn longest_run(pod: &Pod) -> Option<SignedDuration> {
    let exits = pod::app_statuses(pod).iter();
    exits.filter_map(|it| run_time(pod::terminated(it).or(pod::last_terminated(it))?)).max()
}

/// When the pod was made, or a container or a condition last changed.
pub(crate) fn last_change(pod: &Pod) -> Option<Timestamp> {
    let starts = statuses(pod).filter_map(|it| moment(&pod::running(it)?.started_at));
    let exits = statuses(pod).filter_map(|it| moment(&pod::terminated(it)?.finished_at));
    let conditions = pod::conditions(pod).iter().filter_map(|it| moment(&it.last_transition_time));
    starts.chain(exits).chain(conditions).chain(moment(&pod.metadata.creation_timestamp)).max()
}

/// When an Event last happened.
pub(crate) fn event_time(event: &Event) -> Option<Timestamp> {
    let observed = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
    let precise = [event.event_time.as_ref(), observed].into_iter().flatten().map(|time| time.0);
    precise.chain(moment(&event.last_timestamp)).max()
}

pub(crate) fn is_warning(event: &Event) -> bool {
    text(&event.type_) == "Warning"
}

/// The Events about this very pod, and not an earlier one of its name.
pub(crate) fn is_about(event: &Event, pod: &Pod) -> bool {
    let (about, meta) = (&event.involved_object, &pod.metadata);
    text(&about.kind) == "Pod"
        && match (text(&about.uid), text(&meta.uid)) {
            ("", _) | (_, "") => (&about.name, &about.namespace) == (&meta.name, &meta.namespace),
            (involved, own) => involved == own,
        }
}

/// The name of the container that an Event is about.
pub(crate) fn container_of(event: &Event) -> Option<&str> {
    text(&event.involved_object.field_path).split_once('{')?.1.strip_suffix('}')
}
