//! Makes a simulated cluster of a dump, changing as little of it as possible.

mod kubelet;

use std::collections::BTreeSet;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::{ApiServer, Config, ResourceId, Seed};
use podsim_cluster::{BuiltIn, Cluster, ClusterConfig};
use podsim_kube::Clock;
use serde_json::{Value, json};

use crate::dump::{self, Item, Spool, Times, Wanted};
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

/// A simulated cluster takes several times the memory of a plan.
const MAX_PODS: usize = 40_000;

/// A dump that has been read to its end, so that its time is known.
pub struct Dump {
    items: Spool<Item>,
    count: u64,
    pub times: Times,
    /// Those that it holds as objects. A server makes up the others.
    pub namespaces: BTreeSet<String>,
}

impl Dump {
    pub fn read(paths: &[PathBuf]) -> Result<Self, dump::Error> {
        let (mut items, mut count, mut namespaces) = (Spool::default(), 0, BTreeSet::new());
        let times = dump::read(paths, Wanted { how: HOW, max_pods: MAX_PODS }, |item| {
            if item.type_() == ("", "Namespace") {
                namespaces.extend(item.meta("name").map(str::to_owned));
            }
            count += 1;
            items.push(&item)
        })?;
        Ok(Self { items, count, times, namespaces })
    }

    /// A server that holds it. Nothing acts on it yet.
    pub fn load(self, clock: Clock, bare: bool) -> Result<ApiServer, dump::Error> {
        // The dump's own time may be that at which the cluster it is from started.
        let seed = Seed(seed(&clock).0 ^ self.count.rotate_left(40));
        let server = ApiServer::new(Config { seed, clock, bare, version: Default::default() });
        let mut unknown = BTreeSet::new();
        self.items.drain(|mut item| {
            if !add(&server, &mut item)? {
                unknown.insert(item.kind);
            }
            Ok::<_, dump::Error>(())
        })?;
        if !unknown.is_empty() {
            let kinds = Vec::from_iter(unknown).join(", ");
            terminal::warning(&format!("these kinds are not served, and are left out: {kinds}"));
        }
        Ok(server)
    }
}

/// With a fixed seed, a dump of a simulated cluster would meet its own UIDs again.
fn seed(clock: &Clock) -> Seed {
    Seed(clock.epoch().as_second().cast_unsigned())
}

/// Moves the item's object to the server. Returns whether the server knows the kind.
fn add(server: &ApiServer, item: &mut Item) -> Result<bool, dump::Error> {
    let kinds = server.kinds();
    let Some(resource) = kinds.of_type(&item.api_version, &item.kind) else { return Ok(false) };
    let has_name = item.meta("name").is_some();
    let namespace = item.meta("namespace").unwrap_or("default").to_owned();
    let mut value = item.object.take();
    let wrong = |cause: &str| item.wrong(format!("this {} cannot be loaded: {cause}", item.kind));
    if !has_name {
        return Err(wrong("it has no name"));
    }
    if resource.namespaced {
        ensure(server, &ResourceId::NAMESPACES, "", &namespace, json!({}))
            .map_err(|it| wrong(&it))?;
    }
    value["apiVersion"] = json!(item.api_version);
    value["kind"] = json!(item.kind);
    match server.writer("dump").restore(&resource.id, &namespace, value) {
        Ok(_) => Ok(true),
        // The server's words may quote a value.
        Err(_) if item.type_() == ("", "Secret") => Err(wrong(
            "a field has the wrong type; the values of `data` must be base64, and those of `stringData` text",
        )),
        Err(error) => Err(wrong(&error.to_string())),
    }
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
        server
            .writer("dump")
            .create(resource, namespace, object)
            .poll_once()
            .map_err(|it| it.to_string())?;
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
        ensure(server, &ResourceId::SERVICE_ACCOUNTS, namespace, account, json!({}))?;
    }
    if let Some(class) = &spec.priority_class_name {
        let value = json!({"value": spec.priority.unwrap_or(0)});
        ensure(server, &ResourceId::PRIORITY_CLASSES, "", class, value)?;
    }
    Ok(())
}
