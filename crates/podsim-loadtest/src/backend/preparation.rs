//! The verdict on a pod whose init container has failed, such as one that fetches its data.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use podsim_kube::pod;

use super::{Explanation, Progress, since};

/// The kubelet starts it again, so one bad answer from a bucket fails no test.
const ATTEMPTS: i32 = 3;

pub(super) fn failure(pod: &Pod) -> Option<Progress> {
    let (status, exit) = pod::blocking_init_statuses(pod).find_map(|status| {
        let exit = pod::terminated(status).or(pod::last_terminated(status))?;
        (exit.exit_code != 0).then_some((status, exit))
    })?;
    let (name, container, code) = (pod.name_any(), &status.name, exit.exit_code);
    let mut message = format!("pod {name}: init container {container} exited with code {code}");
    let said = exit.message.as_deref().map(str::trim).filter(|said| !said.is_empty());
    let reason = exit.reason.as_deref().filter(|reason| *reason != "Error");
    message.extend(reason.into_iter().chain(said).flat_map(|words| [": ", words]));

    let on = Explanation::new("InitFailed", message);
    let failures = status.restart_count.saturating_add(pod::running(status).is_none().into());
    Some(match failures >= ATTEMPTS {
        true => Progress::Errored(on),
        false => Progress::Waiting { since: since(&pod.metadata), on },
    })
}
