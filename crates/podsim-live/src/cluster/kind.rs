//! A kind cluster, through the `kind` and `docker` programs.

use std::process::Stdio;

use kube::config::Kubeconfig;
use podsim_cluster::NodeSpec;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::Error;

/// One that the run has made. Its workers are the scenario's nodes.
pub struct Kind {
    name: String,
    pub image: String,
    nodes: Vec<String>,
    /// For the settings, and for a kubeconfig that kind may edit in place of the user's.
    folder: TempDir,
}

pub async fn exists(name: &str) -> Result<bool, Error> {
    Ok(run("kind", &["get", "clusters"]).await?.lines().any(|line| line == name))
}

pub async fn config(name: &str) -> Result<kube::Config, Error> {
    let text = run("kind", &["get", "kubeconfig", "--name", name]).await?;
    super::config_in(Kubeconfig::from_yaml(&text)?).await
}

pub async fn load(name: &str, image: &str) -> Result<(), Error> {
    if run("docker", &["image", "inspect", "--", image]).await.is_err() {
        run("docker", &["pull", "--", image]).await?;
    }
    run("kind", &["load", "docker-image", "--name", name, "--", image]).await.map(drop)
}

impl Kind {
    pub async fn create(
        name: &str,
        image: &str,
        nodes: &[NodeSpec],
    ) -> Result<(kube::Config, Self), Error> {
        let unusable = |cause| Error::File { path: std::env::temp_dir(), cause };
        let kind = Self {
            name: name.to_owned(),
            image: image.to_owned(),
            nodes: nodes.iter().map(|node| node.name.clone()).collect(),
            folder: TempDir::new().map_err(unusable)?,
        };
        let (file, kubeconfig) = (kind.path("cluster.yaml"), kind.path("kubeconfig"));
        std::fs::write(&file, settings(nodes).to_string()).map_err(unusable)?;
        // kind removes a cluster that it fails to create, and one that was there before is not ours.
        run(
            "kind",
            &["create", "cluster", "--name", name, "--config", &file, "--kubeconfig", &kubeconfig],
        )
        .await?;
        match async { load(name, image).await.and(config(name).await) }.await {
            Ok(config) => Ok((config, kind)),
            Err(error) => kind.delete().await.and(Err(error)),
        }
    }

    pub async fn kubelet(&self, node: &str, runs: bool) -> Result<(), Error> {
        let container = match self.nodes.iter().position(|name| name == node) {
            Some(0) => format!("{}-worker", self.name),
            Some(index) => format!("{}-worker{}", self.name, index + 1),
            None => return Err(Error::NoMachine(node.to_owned())),
        };
        let verb = if runs { "start" } else { "stop" };
        run("docker", &["exec", &container, "systemctl", verb, "kubelet"]).await.map(drop)
    }

    pub async fn delete(&self) -> Result<(), Error> {
        let kubeconfig = self.path("kubeconfig");
        run("kind", &["delete", "cluster", "--name", &self.name, "--kubeconfig", &kubeconfig])
            .await
            .map(drop)
    }

    fn path(&self, file: &str) -> String {
        self.folder.path().join(file).to_string_lossy().into_owned()
    }
}

fn settings(nodes: &[NodeSpec]) -> Value {
    let worker = |node: &NodeSpec| {
        let patch = json!({"kind": "JoinConfiguration", "nodeRegistration": {"name": node.name}});
        json!({"role": "worker", "kubeadmConfigPatches": [patch.to_string()]})
    };
    let nodes: Vec<_> =
        [json!({"role": "control-plane"})].into_iter().chain(nodes.iter().map(worker)).collect();
    json!({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": nodes})
}

async fn run(program: &'static str, arguments: &[&str]) -> Result<String, Error> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null());
    // Ctrl-C must not cut it short, or half a cluster would stay.
    #[cfg(unix)]
    command.process_group(0);
    let output = command.output().await.map_err(|cause| Error::NoProgram { program, cause })?;
    if !output.status.success() {
        let command = format!("{program} {}", arguments.join(" "));
        let output = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        return Err(Error::Command { command, output });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
