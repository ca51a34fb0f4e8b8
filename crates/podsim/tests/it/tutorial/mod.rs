//! The code of `docs/tutorial.md`.

mod mended;

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::{Controller, controller::Action, watcher};
use kube::{Api, Client, CustomResource, CustomResourceExt, ResourceExt};
use podsim::{Cluster, Faults, Sim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Backup", namespaced)]
struct BackupSpec {
    image: String,
}

fn job_for(backup: &Backup) -> Job {
    let container = json!({"name": "backup", "image": backup.spec.image});
    let pod = json!({"restartPolicy": "Never", "containers": [container]});
    serde_json::from_value(json!({"spec": {"template": {"spec": pod}}})).unwrap()
}

async fn reconcile(backup: Arc<Backup>, client: Arc<Client>) -> kube::Result<Action> {
    if !backup.labels().contains_key("started") {
        tracing::info!("starting a job");
        let mut job = job_for(&backup);
        job.metadata.generate_name = Some(format!("{}-", backup.name_any()));
        let jobs = Api::<Job>::default_namespaced((*client).clone());
        jobs.create(&PostParams::default(), &job).await?;

        let started = Patch::Merge(json!({"metadata": {"labels": {"started": "true"}}}));
        let backups = Api::<Backup>::default_namespaced((*client).clone());
        backups.patch(&backup.name_any(), &PatchParams::default(), &started).await?;
    }
    Ok(Action::await_change())
}

include!("shared.rs");

fn has_succeeded(job: &Arc<Job>) -> bool {
    job.status.as_ref().is_some_and(|status| status.succeeded == Some(1))
}

#[test]
fn a_backup_runs() {
    Sim::new().run(one_backup);
}

#[should_panic = "the check \"there is at most one job\" failed"]
#[test]
fn a_backup_runs_once_whatever_happens() {
    Sim::new().faults(Faults::all()).run(one_backup);
}

#[test]
fn the_page_shows_this_code() {
    let bare = |code: &str| code.split_whitespace().collect::<String>();
    let code = bare(concat!(
        include_str!("mod.rs"),
        include_str!("shared.rs"),
        include_str!("mended.rs"),
        include_str!("backup.yaml")
    ));
    let page = include_str!("../../../../../docs/tutorial.md");
    let blocks = page
        .split("```")
        .filter_map(|block| block.strip_prefix("rust").or(block.strip_prefix("yaml")));
    let blocks: Vec<_> = blocks.collect();
    assert!(blocks.len() >= 5);
    for part in blocks.iter().flat_map(|block| block.split("\n\n")) {
        assert!(code.contains(&bare(part)), "the tests do not have this code:\n{part}");
    }
}
