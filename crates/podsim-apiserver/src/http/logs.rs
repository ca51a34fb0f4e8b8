//! A container's log, and the choice of container that exec shares with it.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use podsim_kube::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Request, Response, answer};
use crate::{ApiError, ApiServer, Containers, FieldError, LogLine, Object, ResourceId, json::Json};

/// The container that a request is for.
pub(super) struct Chosen {
    pub pod: Arc<Object>,
    pub container: String,
    pub is_bound: bool,
}

impl Request<'_> {
    pub(super) fn choose_container(&self) -> Result<Chosen, ApiError> {
        let name = self.target.name;
        let pod = self.server.get(&ResourceId::PODS, self.target.namespace, name);
        let pod = pod.ok_or_else(|| ApiError::not_found(&ResourceId::PODS, name))?;
        let spec = pod.value().remove("spec");
        let names = |list: &str| {
            spec[list].items().iter().map(|container| container["name"].text()).collect::<Vec<_>>()
        };
        let all =
            [names("initContainers"), names("containers"), names("ephemeralContainers")].concat();
        let container = match (self.query.text("container"), names("containers").as_slice()) {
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

    pub(super) fn logs(&self) -> Result<Response, ApiError> {
        let excerpt = self.excerpt()?;
        let chosen = self.choose_container()?;
        if !chosen.is_bound {
            return Ok(answer::whole(204, answer::TEXT, ""));
        }
        let previous = self.query.flag("previous");
        let text = excerpt.of(self.containers()?.logs(&chosen.pod, &chosen.container, previous)?);
        if previous || !self.query.flag("follow") {
            return Ok(answer::whole(200, answer::TEXT, text));
        }
        // A simulated process writes all its lines as it starts, so following is waiting for its end.
        let end = stream::once(run_ends(self.server.clone(), chosen)).filter_map(async |()| None);
        Ok(answer::streamed(answer::TEXT, stream::iter([text]).chain(end)))
    }

    fn excerpt(&self) -> Result<Excerpt, ApiError> {
        let at_least = |key: &str, least: i64| match self.query.int(key)? {
            Some(number) if number < least => {
                let detail = if least == 0 {
                    "must be greater than or equal to 0"
                } else {
                    "must be greater than 0"
                };
                Err(ApiError::invalid(
                    "",
                    "PodLogOptions",
                    self.target.name,
                    vec![FieldError::invalid(key, number, detail)],
                ))
            }
            number => Ok(number),
        };
        let since_time = self
            .query
            .get("sinceTime")
            .map(str::parse)
            .transpose()
            .map_err(ApiError::bad_request)?;
        let ago = |seconds| {
            self.server.clock().now().checked_sub(SignedDuration::from_secs(seconds)).ok()
        };
        let count = |number: Option<i64>| {
            number.and_then(|number| usize::try_from(number).ok()).unwrap_or(usize::MAX)
        };
        Ok(Excerpt {
            since: at_least("sinceSeconds", 1)?.and_then(ago).or(since_time),
            last_lines: count(at_least("tailLines", 0)?),
            first_bytes: count(at_least("limitBytes", 1)?),
            with_times: self.query.flag("timestamps"),
        })
    }
}

/// The part of a log that the request asks for.
struct Excerpt {
    since: Option<Timestamp>,
    last_lines: usize,
    first_bytes: usize,
    with_times: bool,
}

impl Excerpt {
    fn of(&self, lines: Vec<LogLine>) -> Bytes {
        let older = lines.len().saturating_sub(self.last_lines);
        let lines = lines
            .into_iter()
            .skip(older)
            .filter(|line| self.since.is_none_or(|since| line.at >= since));
        let write = |LogLine { at, text }| {
            if self.with_times { format!("{at:.9} {text}\n") } else { text + "\n" }
        };
        let mut text = Bytes::from(lines.map(write).collect::<String>());
        text.truncate(self.first_bytes);
        text
    }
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
