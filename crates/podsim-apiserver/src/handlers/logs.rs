//! A container's log, and the choice of container that exec shares with it.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use podsim_kube::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Handler;
use crate::{
    Answer, ApiError, ApiServer, Containers, LogLine, LogOptions, Object, ResourceId, TEXT,
    json::Json, response,
};

/// The container that a request is for.
pub(super) struct Chosen {
    pub pod: Arc<Object>,
    pub container: String,
    pub is_bound: bool,
}

impl Handler<'_> {
    pub(super) fn choose_container(&self, asked: &str) -> Result<Chosen, ApiError> {
        let name = self.target.name;
        let pod = self.server.get(&ResourceId::PODS, self.target.namespace, name);
        let pod = pod.ok_or_else(|| ApiError::not_found(&ResourceId::PODS, name))?;
        let spec = pod.value().remove("spec");
        let names = |list: &str| {
            spec[list].items().iter().map(|container| container["name"].text()).collect::<Vec<_>>()
        };
        let all =
            [names("initContainers"), names("containers"), names("ephemeralContainers")].concat();
        let container = match (asked, names("containers").as_slice()) {
            ("", [only]) => *only,
            ("", _) => {
                let choices = all.join(" ");
                let message = format!(
                    "a container name must be specified for pod {name}, choose one of: [{choices}]"
                );
                return Err(ApiError::bad_request(message));
            }
            (asked, _) if all.contains(&asked) => asked,
            (asked, _) => {
                return Err(ApiError::bad_request(format!(
                    "container {asked} is not valid for pod {name}"
                )));
            }
        };
        Ok(Chosen {
            pod,
            container: container.to_owned(),
            is_bound: !spec["nodeName"].text().is_empty(),
        })
    }

    pub(super) fn containers(&self) -> Result<Arc<dyn Containers>, ApiError> {
        let containers = self.server.state().containers.as_ref().and_then(std::sync::Weak::upgrade);
        containers.ok_or_else(|| {
            ApiError::internal("no kubelet runs beside this server, so its pods have no containers")
        })
    }

    pub(super) fn logs(&self, options: &LogOptions) -> Result<Answer, ApiError> {
        let chosen = self.choose_container(&options.container)?;
        if !chosen.is_bound {
            return Ok(Answer::Raw(response(204, TEXT, Bytes::new())));
        }
        let lines = self.containers()?.logs(&chosen.pod, &chosen.container, options.previous)?;
        let text = excerpt(lines, options, self.server.clock().now());
        if options.previous || !options.follow {
            return Ok(Answer::Raw(response(200, TEXT, text)));
        }
        // A simulated process writes all its lines as it starts, so following is waiting for its end.
        let end = stream::once(run_ends(self.server.clone(), chosen)).filter_map(async |()| None);
        let frames = stream::iter([Ok(Frame::data(text))]).chain(end);
        Ok(Answer::Stream(response(200, TEXT, StreamBody::new(frames).boxed_unsync())))
    }
}

/// The part of a log that the options ask for.
fn excerpt(lines: Vec<LogLine>, options: &LogOptions, now: Timestamp) -> Bytes {
    let ago = |seconds| now.checked_sub(SignedDuration::from_secs(seconds)).ok();
    let since = options.since_seconds.and_then(ago).or(options.since_time);
    let older = lines.len().saturating_sub(options.tail_lines.unwrap_or(usize::MAX));
    let lines = lines.into_iter().skip(older).filter(|it| since.is_none_or(|since| it.at >= since));
    let write = |LogLine { at, text }| {
        if options.timestamps { format!("{at:.9} {text}\n") } else { text + "\n" }
    };
    let mut text = Bytes::from(lines.map(write).collect::<String>());
    text.truncate(options.limit_bytes.unwrap_or(usize::MAX));
    text
}

/// Waits until the container's current run is over.
async fn run_ends(server: ApiServer, Chosen { pod, container, .. }: Chosen) {
    let running_as = |pod: &Object| -> Option<Value> {
        let status = pod.value().remove("status");
        let lists = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
        let own = lists
            .iter()
            .flat_map(|list| status[list].items())
            .find(|status| status["name"] == container)?;
        own["state"].get("running").map(|_| own["containerID"].clone())
    };
    let Some(run) = running_as(&pod) else { return };
    let changed = server.state().store.signal(&ResourceId::PODS);
    loop {
        let notified = changed.notified();
        let latest = server.get(&ResourceId::PODS, &pod.meta.namespace, &pod.meta.name);
        if latest.and_then(|latest| running_as(&latest)).as_ref() != Some(&run) {
            return;
        }
        notified.await;
    }
}
