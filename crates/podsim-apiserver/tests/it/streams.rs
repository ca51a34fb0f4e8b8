//! Logs and exec, which the server passes on to whatever runs the containers.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::AttachParams};
use podsim_apiserver::{ApiError, Containers, ExecOutput, Execution, LogLine, Object};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::support::{PODS, Server, pod};

struct Echo;

impl Containers for Echo {
    fn logs(&self, pod: &Object, container: &str, _: bool) -> Result<Vec<LogLine>, ApiError> {
        Ok([&pod.meta.name, container]
            .map(|text| LogLine { at: pod.meta.creation_timestamp, text: text.into() })
            .into())
    }

    fn exec(&self, _: &Object, _: &str, command: &[String]) -> Result<Execution, ApiError> {
        let output = ExecOutput { stdout: command.join(" "), stderr: String::new(), exit_code: 3 };
        Ok(Box::pin(async { output }))
    }
}

async fn server_with_a_pod() -> (Server, Arc<dyn Containers>) {
    let (server, containers) = (Server::start(), Arc::new(Echo) as Arc<dyn Containers>);
    server.0.connect(Arc::downgrade(&containers));
    server.post(PODS, pod("web", "node-1")).await.ok();
    (server, containers)
}

#[tokio::test(start_paused = true)]
async fn a_log_is_cut_as_asked() {
    let (server, _containers) = server_with_a_pod().await;
    let log = async |query| server.get(&format!("{PODS}/web/log?{query}")).await;
    assert_eq!(log("").await.ok(), "web\napp\n");
    assert_eq!(
        log("tailLines=1&timestamps=true").await.ok(),
        "2030-01-01T00:00:00.000000000Z app\n"
    );
    assert_eq!(log("limitBytes=2").await.ok(), "we");
    assert_eq!(log("container=db").await.refused(400), "container db is not valid for pod web");
}

#[tokio::test(start_paused = true)]
async fn following_a_log_lasts_as_long_as_the_run() {
    let (server, _containers) = server_with_a_pod().await;
    let status = async |state| {
        let own =
            json!({"name": "app", "image": "app:1", "containerID": "sim://1", "state": state});
        server
            .merge(&format!("{PODS}/web/status"), json!({"status": {"containerStatuses": [own]}}))
            .await
            .ok()
    };
    status(json!({"running": {}})).await;
    let follower = server.clone();
    let following =
        tokio::spawn(
            async move { follower.get(&format!("{PODS}/web/log?follow=true")).await.ok() },
        );
    tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    assert!(!following.is_finished());
    status(json!({"terminated": {"exitCode": 0}})).await;
    assert_eq!(following.await.unwrap(), "web\napp\n");
}

#[tokio::test(start_paused = true)]
async fn exec_upgrades_in_process() {
    let (server, _containers) = server_with_a_pod().await;
    let pods = Api::<Pod>::default_namespaced(server.client());
    let mut process = pods.exec("web", ["echo", "a b"], &AttachParams::default()).await.unwrap();
    let mut output = String::new();
    process.stdout().unwrap().read_to_string(&mut output).await.unwrap();
    assert_eq!(output, "echo a b");
    let status = process.take_status().unwrap().await.unwrap();
    assert_eq!(status.details.unwrap().causes.unwrap()[0].message.as_deref(), Some("3"));
    assert!(pods.exec("missing", ["true"], &AttachParams::default()).await.is_err());
}
