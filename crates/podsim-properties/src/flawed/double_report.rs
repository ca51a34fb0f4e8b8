//! Two failure reports for one job, after <https://github.com/armadaproject/armada/issues/1565>.
//!
//! An executor reports a pod that ends, and a periodic check reports a run whose pod has vanished.
//! The flawed form files a report for each reason. The mended form files one for each run.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::Patch,
    runtime::{WatchStreamExt, watcher},
};
use podsim::{Cluster, Failure, Sim, State, Summary, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Error, Form, owned_by, phase};

const STARTED: &str = "example.com/started";
const RUN: &str = "example.com/run";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Run", namespaced)]
struct RunSpec {
    image: String,
}

/// Exits at any error, and relies on being started again.
async fn executor(client: Client, form: Form) -> podsim::Result {
    let context = Context { client, form };
    futures::future::try_join(report_ended_pods(&context), tend_runs(&context)).await.map(drop)
}

async fn report_ended_pods(context: &Context) -> podsim::Result {
    let pods = watcher(context.api::<Pod>(), watcher::Config::default()).touched_objects();
    let mut pods = std::pin::pin!(pods);
    while let Some(pod) = pods.try_next().await? {
        if let ended @ ("Succeeded" | "Failed") = phase(&pod) {
            report(context, &pod.name_any(), &ended.to_lowercase()).await?;
        }
    }
    Ok(())
}

async fn tend_runs(context: &Context) -> podsim::Result {
    loop {
        for run in context.api::<Run>().list(&Default::default()).await? {
            let name = run.name_any();
            if !run.annotations().contains_key(STARTED) {
                start(context, &run).await?;
            } else if context.api::<Pod>().get_opt(&name).await?.is_none() {
                report(context, &name, "lost").await?;
            }
        }
        tokio::time::sleep(Duration::from_mins(1)).await;
    }
}

async fn start(context: &Context, run: &Run) -> Result<(), Error> {
    let name = run.name_any();
    let container = json!({"name": "job", "image": run.spec.image});
    let spec = json!({"restartPolicy": "Never", "containers": [container]});
    context.create::<Pod>(json!({"metadata": owned_by(run, &name), "spec": spec})).await?;
    let started = Patch::Merge(json!({"metadata": {"annotations": {STARTED: "true"}}}));
    context.api::<Run>().patch(&name, &Default::default(), &started).await?;
    Ok(())
}

async fn report(context: &Context, run: &str, reason: &str) -> Result<(), Error> {
    let name = match context.form {
        Form::Flawed => format!("{run}-{reason}"),
        Form::Mended => format!("{run}-ended"),
    };
    let metadata = json!({"name": name, "labels": {RUN: run}});
    context.create::<ConfigMap>(json!({"metadata": metadata, "data": {"reason": reason}})).await
}

/// A run gets exactly one report, however it ends.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let run_of = |report: &ConfigMap| report.labels().get(RUN).cloned();
    let is_reported = move |state: &State| state.list().iter().any(|map| run_of(map).is_some());
    let sim = sim
        .cluster("behaviors: [{match: {image: 'job:*'}, runs: [{exitAfter: 2m, onTerm: ignore}]}]");
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Run::crd()).await?;
        cluster.apply(&Run::new("render", RunSpec { image: "job:1".into() })).await?;
        cluster.controller("executor", move |client| executor(client, form));
        cluster.at_most_once("a run is reported once", move |write: &Write<ConfigMap>| {
            write.created().and_then(run_of)
        });
        cluster.until("the run is reported", is_reported).await
    })
}
