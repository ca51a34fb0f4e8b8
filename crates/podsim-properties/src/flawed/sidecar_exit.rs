//! A sidecar's shutdown read as an init failure, after
//! <https://github.com/buildkite/agent-stack-k8s/pull/862>.
//!
//! The flawed form fails a build if any init container exits with an error. Sidecars are listed
//! among those, and exit 143 when they are stopped at the end. The mended form leaves them out.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client, CustomResource, CustomResourceExt, ResourceExt,
    api::Patch,
    runtime::{controller::Action, watcher},
};
use podsim::{Cluster, Failure, Sim, State, Summary};
use podsim_kube::pod::{init_containers, init_statuses, terminated};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Form, Outcome, owned_by, phase};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Build", namespaced, status = "Verdict")]
struct BuildSpec {
    image: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Verdict {
    passed: bool,
}

async fn controller(client: Client, form: Form) {
    let context = Context { client, form };
    let pods = context.api::<Pod>();
    let controller = context.controller::<Build>().owns(pods, watcher::Config::default());
    context.run(controller, reconcile).await;
}

async fn reconcile(build: Arc<Build>, context: Arc<Context>) -> Outcome {
    let name = build.name_any();
    if build.status.is_some() {
        return Ok(Action::await_change());
    }
    match context.api::<Pod>().get_opt(&name).await? {
        None => {
            let spec = json!({
                "restartPolicy": "Never",
                "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
                "containers": [{"name": "build", "image": build.spec.image}],
            });
            context
                .create::<Pod>(json!({"metadata": owned_by(&*build, &name), "spec": spec}))
                .await?;
        }
        Some(pod) if init_failed(&pod, context.form) || phase(&pod) == "Succeeded" => {
            let verdict = json!({"status": {"passed": !init_failed(&pod, context.form)}});
            let builds = context.api::<Build>();
            builds.patch_status(&name, &Default::default(), &Patch::Merge(verdict)).await?;
        }
        // The build was interrupted, so it runs again.
        Some(pod) if phase(&pod) == "Failed" => {
            context.delete::<Pod>(&name, &Default::default()).await?;
        }
        Some(_) => {}
    }
    Ok(Action::requeue(Duration::from_mins(1)))
}

fn init_failed(pod: &Pod, form: Form) -> bool {
    let is_sidecar = |name: &str| {
        init_containers(pod).iter().any(|init| init.name == name && init.restart_policy.is_some())
    };
    init_statuses(pod)
        .iter()
        .filter(|status| form == Form::Flawed || !is_sidecar(&status.name))
        .any(|status| terminated(status).is_some_and(|exit| exit.exit_code != 0))
}

/// A build whose container exits 0 passes.
pub fn test(sim: Sim, form: Form) -> Result<Summary, Failure> {
    let verdict = |state: &State| Some(state.get::<Build>("site")?.status.as_ref()?.passed);
    let sim = sim.cluster(
        "
behaviors:
  - {match: {image: 'proxy:*'}, runs: [{onTerm: {exitCode: 143}}]}
  - {match: {image: 'make:*'}, runs: [{exitAfter: 20s}]}",
    );
    sim.try_run(move |cluster: Cluster| async move {
        cluster.apply(&Build::crd()).await?;
        cluster.controller("build", move |client| controller(client, form));
        cluster.never("a good build fails", move |state| verdict(state) == Some(false));
        cluster.apply(&Build::new("site", BuildSpec { image: "make:1".into() })).await?;
        cluster.until("the build has a verdict", move |state| verdict(state).is_some()).await
    })
}
