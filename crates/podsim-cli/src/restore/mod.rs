//! Makes a simulated cluster of a dump, changing as little of it as possible.

mod kubelet;

use std::collections::BTreeSet;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::{ApiServer, Config, ResourceId, Seed};
use podsim_cluster::{BuiltIn, Cluster, ClusterConfig};
use podsim_kube::Clock;
use serde_json::{Value, json};

use crate::dump::{self, Item, Mistake};
use crate::{outcome, terminal};

pub const HOW: &str =
    "give the output of `kubectl get nodes,pods,namespaces,pdb,pvc,pv,priorityclasses -A -o yaml`";

/// These would act on what a dump merely leaves out, such as owners, heartbeats and volumes, or
/// would change it for reasons of their own.
const STILL: [BuiltIn; 8] = [
    BuiltIn::Kubelet,
    BuiltIn::NodeLifecycle,
    BuiltIn::TaintEviction,
    BuiltIn::GarbageCollector,
    BuiltIn::PodGarbageCollector,
    BuiltIn::Storage,
    BuiltIn::CronJob,
    BuiltIn::TtlAfterFinished,
];

/// A server that holds the dump. Nothing acts on it yet.
pub fn load(paths: &[PathBuf], clock: Clock, bare: bool) -> outcome::Result<ApiServer> {
    let server = ApiServer::new(Config { seed: seed(&clock), clock, bare });
    let mut unknown = BTreeSet::new();
    dump::read(paths, HOW, |item| {
        if !add(&server, &item)? {
            unknown.insert(item.kind.to_owned());
        }
        Ok(())
    })?;
    if !unknown.is_empty() {
        let kinds = Vec::from_iter(unknown).join(", ");
        terminal::warning(&format!("these kinds are not served, and are left out: {kinds}"));
    }
    Ok(server)
}

/// With a fixed seed, a dump of a simulated cluster would meet its own UIDs again.
fn seed(clock: &Clock) -> Seed {
    Seed(clock.epoch().as_second().cast_unsigned())
}

/// Returns whether the server knows the kind.
fn add(server: &ApiServer, &Item { group, kind, object }: &Item<'_>) -> Result<bool, Mistake> {
    let (value, resources) = (object.to_json(), server.resources());
    let known = resources.iter().find(|it| it.kind == kind && it.id.group() == group);
    let Some(resource) = known.filter(|it| value["apiVersion"] == it.api_version) else {
        return Ok(false);
    };
    let wrong =
        |cause: String| Mistake::at(object, format!("this {kind} cannot be loaded: {cause}"));
    let text = |key: &str| value["metadata"][key].as_str().filter(|text| !text.is_empty());
    text("name").ok_or_else(|| wrong("it has no name".to_owned()))?;
    let namespace = text("namespace").unwrap_or("default").to_owned();
    if resource.namespaced {
        ensure(server, &ResourceId::NAMESPACES, "", &namespace, json!({})).map_err(wrong)?;
    }
    let restored = server.writer("dump").restore(&resource.id, &namespace, value);
    restored.map(|_| true).map_err(|error| wrong(error.to_string()))
}

fn ensure(
    server: &ApiServer,
    resource: &ResourceId,
    namespace: &str,
    name: &str,
    mut object: Value,
) -> Result<(), String> {
    if server.get(resource, namespace, name).is_none() {
        object["metadata"] = json!({"name": name});
        server.writer("dump").create(resource, namespace, object).map_err(|it| it.to_string())?;
    }
    Ok(())
}

/// Starts the workload controllers and the scheduler on a loaded dump.
pub fn start(server: &ApiServer) -> outcome::Result<Cluster> {
    let has = |plural| !server.list(&ResourceId::new("apps", plural), None).is_empty();
    for (workload, history) in [
        ("deployments", "replicasets"),
        ("statefulsets", "controllerrevisions"),
        ("daemonsets", "controllerrevisions"),
    ] {
        if has(workload) && !has(history) {
            let cause =
                format!("the dump has {workload} but no {history}, so every pod would be replaced");
            return Err(format!("{cause}; add `{history}` to the `kubectl get`").into());
        }
    }
    let pods = server.list(&ResourceId::PODS, None);
    pods.iter().try_for_each(|pod| admit_the_like_of(server, &pod.decode::<Pod>()?))?;
    let mut disabled = BTreeSet::from(STILL);
    if !has("replicasets") && !has("statefulsets") {
        // Without owners it could not tell how many pods a budget expects.
        disabled.insert(BuiltIn::Disruption);
    }
    kubelet::stand_in(server);
    let (seed, nodes, behaviors) = (seed(server.clock()), Vec::new(), Vec::new());
    Ok(Cluster::start(server.clone(), ClusterConfig { seed, nodes, behaviors, disabled }))
}

/// A running pod shows that its account and its priority class exist. Its replacement needs them.
fn admit_the_like_of(server: &ApiServer, pod: &Pod) -> outcome::Result<()> {
    let Some(spec) = &pod.spec else { return Ok(()) };
    if let Some((account, namespace)) =
        spec.service_account_name.as_ref().zip(pod.metadata.namespace.as_ref())
    {
        ensure(server, &ResourceId::new("", "serviceaccounts"), namespace, account, json!({}))?;
    }
    if let Some(class) = &spec.priority_class_name {
        let value = json!({"value": spec.priority.unwrap_or(0)});
        ensure(server, &ResourceId::PRIORITY_CLASSES, "", class, value)?;
    }
    Ok(())
}
