//! The Restart strategy: ends the first process of each container, and waits for a new one.

mod config;
mod step;
#[cfg(test)]
mod tests;

use std::{fmt, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{AttachParams, DynamicObject, Patch, PatchParams},
};
use serde_json::json;

use self::{config::Config, step::Record};
use crate::{
    Error, Handler, Request, Status,
    model::{after, keys, stamp, until},
};

const EXEC_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs `kill 1` in a pod's containers, and succeeds once the kubelet has started each anew.
///
/// The pool's annotation `sandbox.opensandbox.io/restart-config` holds the settings, and the pod's
/// `sandbox.opensandbox.io/restart-record` the progress. An attempt is recorded before it is made,
/// so a crash can waste one but never add one.
///
/// A pod whose `emptyDir` the borrower could write to is deleted instead, unless the settings keep
/// that volume. **Still, this is not isolation.** The next borrower gets the same address, the same
/// shared memory and any blacklisted container.
#[derive(Clone)]
pub struct Restart {
    client: Client,
}

impl Restart {
    /// The client needs `patch` on `pods`, and `get` and `create` on `pods/exec`.
    pub fn new(client: Client) -> Self {
        Self { client }
    }
}

impl fmt::Debug for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Restart").finish_non_exhaustive()
    }
}

impl Handler for Restart {
    async fn try_recycle(&self, request: Request<'_>) -> Result<Status, Error> {
        let Some(pod) = request.live_pod() else {
            return Ok(Status::succeeded("restart recycler: pod is deleted"));
        };
        let config = Config::of(request.pool);
        let step = step::next(pod, &config, request.sandbox, request.lease, request.now());
        let pods = Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        if let Some(mut record) = step.write {
            let mut began = request.now();
            let mut written = write(&pods, pod, &record).await?;
            // After a slow write, the interval has to count from the exec and not from the decision.
            // The next write is expected to take as long, so this ends on a server that is always slow.
            while let now = request.now()
                && record.last_retry_time.is_some_and(|then| now.as_second() > then.as_second())
            {
                record.last_retry_time = Some(stamp(after(now, until(now, began))));
                began = now;
                written = write(&pods, &written, &record).await?;
            }
        }
        let name = pod.name_any();
        join_all(step.exec_in.iter().map(|it| signal(&pods, &name, it, &config.command))).await;
        Ok(step.answer)
    }

    /// The exec, and as long again for the writes before it.
    fn longest_step(&self) -> Duration {
        EXEC_TIMEOUT * 2
    }

    fn check(&self, pool: &DynamicObject) -> Vec<String> {
        Config::of(pool).mistakes
    }
}

/// An exec takes no precondition. This write, just before it, shows that the pod is still as seen.
async fn write(pods: &Api<Pod>, pod: &Pod, record: &Record) -> Result<Pod, Error> {
    let patch = json!({"metadata": {
        "resourceVersion": pod.metadata.resource_version,
        "annotations": {(keys::RESTART_RECORD): serde_json::to_string(record)?},
    }});
    Ok(pods.patch(&pod.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?)
}

/// A failure is only logged: a command that works may well take its own connection down.
async fn signal(pods: &Api<Pod>, pod: &str, container: &str, command: &[String]) {
    let exec = exec(pods, pod, container, command.to_vec());
    match tokio::time::timeout(EXEC_TIMEOUT, exec).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(pod, container, %error, "the restart command failed"),
        Err(_) => tracing::warn!(pod, container, "the restart command timed out"),
    }
}

async fn exec(
    pods: &Api<Pod>,
    pod: &str,
    container: &str,
    command: Vec<String>,
) -> Result<(), Error> {
    let params = AttachParams::default().container(container);
    let mut process = pods.exec(pod, command, &params).await?;
    let status = process.take_status();
    process.join().await?;
    let Some(status) = status else { return Ok(()) };
    match status.await.filter(|status| status.status.as_deref() == Some("Failure")) {
        Some(failure) => Err(failure.message.unwrap_or_default().into()),
        None => Ok(()),
    }
}
