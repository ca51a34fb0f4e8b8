//! Reads pods, their events and their nodes from a cluster. It writes nothing.

use std::env;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Api, Client, Config};
use serde::de::DeserializeOwned;

use super::snapshot::Snapshot;
use super::{Args, Format};
use crate::{dump, terminal};

const PAGE: u32 = 500;
const PATIENCE: Duration = Duration::from_secs(30);

/// Up to so many nodes are fetched one by one; beyond that, one list is cheaper.
const FEW_NODES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no kubeconfig at {0}; give --kubeconfig, set KUBECONFIG, or name files")]
    NoKubeconfig(String),
    #[error("cannot use the kubeconfig {paths}")]
    Kubeconfig { paths: String, source: Box<KubeconfigError> },
    #[error("cannot start the client")]
    Runtime(#[from] std::io::Error),
    #[error("cannot read pods from {server}: {}", describe(cause))]
    Pods { server: String, cause: Box<kube::Error> },
    #[error("there is no pod `{name}` in {scope}")]
    NoSuchPod { name: String, scope: String },
    #[error(
        "`{0}` is not the name of a pod; files cannot be given together with --kubeconfig or --context"
    )]
    NotAName(String),
    #[error(transparent)]
    Keep(#[from] dump::Error),
}

pub fn read(args: &Args) -> Result<Snapshot, Error> {
    let names = args.subjects.iter().map(|name| pod_name(name)).collect::<Result<Vec<_>, _>>()?;
    let paths = args.kubeconfig.clone().map_or_else(usual_kubeconfigs, |path| Ok(vec![path]))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let config = configure(&paths, args.context.clone())
            .await
            .map_err(|source| Error::Kubeconfig { paths: listed(&paths), source: source.into() })?;
        let server = config.cluster_url.to_string();
        let failed = |cause| Error::Pods { server: server.clone(), cause: Box::new(cause) };
        let namespace = args.namespace.as_ref().unwrap_or(&config.default_namespace).clone();
        let reader = Reader {
            client: Client::try_from(config).map_err(failed)?,
            namespace: (!args.all_namespaces).then_some(namespace),
        };

        let mut snapshot = Snapshot::default();
        if names.is_empty() {
            let all = list(reader.api(), None).await.map_err(failed)?;
            all.into_iter().try_for_each(|pod| snapshot.add_pod(pod))?;
        }
        for name in &names {
            let found = reader.pods_named(name).await.map_err(failed)?;
            if found.is_empty() {
                return Err(Error::NoSuchPod { name: name.clone(), scope: reader.scope() });
            }
            found.into_iter().try_for_each(|pod| snapshot.add_pod(pod))?;
        }
        // Many users may read pods and nothing else.
        let about = match &names[..] {
            [name] => format!("involvedObject.kind=Pod,involvedObject.name={name}"),
            _ => "involvedObject.kind=Pod".to_owned(),
        };
        if let Err(cause) = add_events(&mut snapshot, reader.api(), &about).await {
            warn_without("events", &cause);
        }
        let everywhere = Api::all(reader.client.clone());
        if let Err(cause) = reader.add_nodes(&mut snapshot).await {
            warn_without("nodes", &cause);
        } else if matches!(args.output, Format::Json)
            && let Err(cause) =
                add_events(&mut snapshot, everywhere, "involvedObject.kind=Node").await
        {
            // Only the debug payload has them.
            warn_without("the nodes' events", &cause);
        }
        Ok(snapshot)
    })
}

pub fn pod_name(argument: &Path) -> Result<String, Error> {
    let text = argument.to_string_lossy();
    let name = match text.split_once('/') {
        Some(("pod" | "pods" | "po", name)) => name,
        _ => &text,
    };
    if !podsim_kube::names::dns_subdomain(name).is_empty() {
        return Err(Error::NotAName(text.into_owned()));
    }
    Ok(name.to_owned())
}

/// Where kubectl looks. Like kubectl, it passes over files that do not exist.
fn usual_kubeconfigs() -> Result<Vec<PathBuf>, Error> {
    let paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => vec![env::home_dir().unwrap_or_else(|| "~".into()).join(".kube").join("config")],
    };
    let found: Vec<_> = paths.iter().filter(|path| path.exists()).cloned().collect();
    if found.is_empty() { Err(Error::NoKubeconfig(listed(&paths))) } else { Ok(found) }
}

fn listed(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

async fn configure(paths: &[PathBuf], context: Option<String>) -> Result<Config, KubeconfigError> {
    let merge = |merged: Kubeconfig, path| merged.merge(Kubeconfig::read_from(path)?);
    let kubeconfig = paths.iter().try_fold(Kubeconfig::default(), merge)?;
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    config.connect_timeout = Some(PATIENCE);
    config.read_timeout = Some(PATIENCE);
    // Its fifteen retries would keep a person waiting for minutes.
    config.default_retry = false;
    Ok(config)
}

struct Reader {
    client: Client,
    /// `None` stands for all.
    namespace: Option<String>,
}

impl Reader {
    fn api<K>(&self) -> Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    fn scope(&self) -> String {
        self.namespace.as_ref().map_or("any namespace".into(), |name| format!("namespace `{name}`"))
    }

    async fn pods_named(&self, name: &str) -> kube::Result<Vec<Pod>> {
        match self.namespace {
            Some(_) => Ok(Vec::from_iter(self.api().get_opt(name).await?)),
            None => list(self.api(), Some(format!("metadata.name={name}"))).await,
        }
    }

    async fn add_nodes(&self, snapshot: &mut Snapshot) -> kube::Result<()> {
        let api = Api::<Node>::all(self.client.clone());
        if snapshot.has_an_unbound_pod || snapshot.unknown_nodes(&snapshot.homes).len() > FEW_NODES
        {
            for node in list(api.clone(), None).await? {
                snapshot.add_node(node);
            }
        }
        for name in snapshot.unknown_nodes(&snapshot.homes) {
            let node = api.get_opt(&name).await?;
            snapshot.around.nodes.insert(name, node);
        }
        Ok(())
    }
}

async fn add_events(snapshot: &mut Snapshot, api: Api<Event>, about: &str) -> kube::Result<()> {
    for event in list(api, Some(about.to_owned())).await? {
        snapshot.add_event(event);
    }
    Ok(())
}

async fn list<K: Clone + Debug + DeserializeOwned>(
    api: Api<K>,
    field_selector: Option<String>,
) -> kube::Result<Vec<K>> {
    let mut params = ListParams { field_selector, limit: Some(PAGE), ..ListParams::default() };
    let mut objects = Vec::new();
    loop {
        let page = api.list(&params).await?;
        objects.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(objects);
        }
    }
}

fn warn_without(kind: &str, cause: &kube::Error) {
    terminal::warning(&format!(
        "cannot read {kind}, so a cause may be missed: {}",
        describe(cause)
    ));
}

/// The server's own words, or the failure at the bottom of the client's layers.
fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |&e| e.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
