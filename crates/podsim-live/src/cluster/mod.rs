//! The three ways to a real cluster, and what each can offer.

mod containers;
mod given;
mod kind;
mod nodes;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use podsim_cluster::{BuiltIn, NodeSpec};

use crate::Error;
use crate::proxy::Images;
use crate::requirements::{Need, Requirements};
use containers::Containers;
pub use containers::NODE_IMAGE;
use kind::Kind;

const POLL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_mins(4);

/// Where scenarios are played.
#[derive(Clone, Debug)]
pub enum ClusterSource {
    /// Clusters of containers, which the run makes and removes.
    Containers,
    /// The kind cluster of this name. If there is none, the run makes and removes it.
    Kind {
        /// The cluster's name.
        name: String,
        /// The busybox image that is loaded into it.
        image: String,
    },
    /// A context of a kubeconfig.
    Kubeconfig {
        /// The file.
        path: PathBuf,
        /// The context, if it is not the current one.
        context: Option<String>,
        /// The context's name, which confirms a cluster that is not kind's.
        allowed: Option<String>,
        /// A busybox image that the cluster has or can pull.
        image: String,
    },
}

/// A source that has been found usable.
pub enum Provider {
    Containers,
    NewKind { name: String, image: String },
    Existing { config: Box<kube::Config>, image: String },
}

/// What a new cluster has to look like.
#[derive(Default)]
pub struct Blueprint<'a> {
    pub nodes: &'a [NodeSpec],
    /// How many of the nodes join at once. The others wait for their step.
    pub joined: usize,
    pub disabled: BTreeSet<BuiltIn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeAct {
    Stop,
    Start,
    Add,
    Remove,
}

pub struct Cluster {
    config: kube::Config,
    /// For the runtime that opened the cluster.
    pub client: kube::Client,
    machines: Machines,
}

enum Machines {
    Containers(Box<Containers>),
    Kind(Kind),
    /// Somebody else's, which can run this busybox image.
    Foreign(String),
}

impl Provider {
    pub async fn find(source: &ClusterSource) -> Result<Self, Error> {
        let existing = |config, image: &String| Self::Existing {
            config: Box::new(config),
            image: image.clone(),
        };
        Ok(match source {
            ClusterSource::Containers => containers::check().await.map(|()| Self::Containers)?,
            ClusterSource::Kind { name, image } if kind::exists(name).await? => {
                kind::load(name, image).await?;
                existing(kind::config(name).await?, image)
            }
            ClusterSource::Kind { name, image } => {
                Self::NewKind { name: name.clone(), image: image.clone() }
            }
            ClusterSource::Kubeconfig { path, context, allowed, image } => {
                existing(given::config(path, context.as_deref(), allowed.as_deref()).await?, image)
            }
        })
    }

    /// Why a scenario with this need cannot be played here.
    pub fn lack(&self, need: Need) -> Option<&'static str> {
        match (self, need) {
            (Self::Containers, _)
            | (_, Need::Solitude)
            | (Self::NewKind { .. }, Need::NamedNodes | Need::ChangedNodes | Need::Priorities) => {
                None
            }
            (_, Need::NamedNodes) => {
                Some("it counts on its own nodes, so it needs a cluster made for it")
            }
            (_, Need::ChangedNodes) => Some("it changes nodes, so it needs a cluster made for it"),
            (_, Need::Priorities) => {
                Some("its pods might preempt others, so it needs a cluster made for it")
            }
            (_, Need::NewNodes) => Some("it adds or removes nodes, which needs --container"),
            (_, Need::Capacity) => {
                Some("it counts on the size of its nodes, which needs --container")
            }
            (_, Need::Registry) => {
                Some("it counts on images that differ or are missing, which needs --container")
            }
            (_, Need::DisabledParts) => Some("it disables controllers, which needs --container"),
        }
    }

    /// Whether each cluster is new, and goes away afterwards.
    pub fn makes_clusters(&self) -> bool {
        !matches!(self, Self::Existing { .. })
    }

    /// `name` is unique, and is given to whatever is made. A failure leaves nothing behind.
    pub async fn open(
        &self,
        name: &str,
        run: &str,
        blueprint: &Blueprint<'_>,
    ) -> Result<Cluster, Error> {
        let (config, machines) = match self {
            Self::Existing { config, image } => {
                ((**config).clone(), Machines::Foreign(image.clone()))
            }
            Self::Containers => {
                let (config, containers) = Containers::start(name, run, blueprint).await?;
                (config, Machines::Containers(Box::new(containers)))
            }
            Self::NewKind { name, image } => {
                let (config, kind) = Kind::create(name, image, blueprint.nodes).await?;
                (config, Machines::Kind(kind))
            }
        };
        let client = match new_client(&config) {
            Ok(client) => client,
            Err(error) => return machines.close().await.and(Err(error)),
        };
        Ok(Cluster { config, client, machines })
    }
}

impl Cluster {
    /// Has the first nodes join, and waits until they can take pods.
    pub async fn furnish(&self, blueprint: &Blueprint<'_>) -> Result<(), Error> {
        self.client.apiserver_version().await.map_err(Error::api("reach the cluster"))?;
        if !matches!(self.machines, Machines::Foreign(_)) {
            let joining = blueprint.nodes.iter().take(blueprint.joined).map(|node| self.join(node));
            futures::future::try_join_all(joining).await?;
        }
        Ok(())
    }

    async fn join(&self, node: &NodeSpec) -> Result<(), Error> {
        if let Machines::Containers(containers) = &self.machines {
            containers.join(node).await?;
        }
        nodes::describe(&self.client, node).await
    }

    /// A client for the current runtime.
    pub fn new_client(&self) -> Result<kube::Client, Error> {
        new_client(&self.config)
    }

    pub fn node_selector(&self) -> Option<&'static str> {
        matches!(self.machines, Machines::Kind(_))
            .then_some("!node-role.kubernetes.io/control-plane")
    }

    /// Gives the nodes the images of the scenario in this namespace, and says how to ask for them.
    pub async fn stock(
        &self,
        namespace: &str,
        requirements: &Requirements,
    ) -> Result<Images, Error> {
        match &self.machines {
            Machines::Containers(containers) => containers.stock(namespace, requirements).await,
            Machines::Kind(Kind { image, .. }) | Machines::Foreign(image) => {
                Ok(Images::One(image.clone()))
            }
        }
    }

    pub async fn act_on(&self, node: &str, act: NodeAct) -> Result<(), Error> {
        match (&self.machines, act) {
            (Machines::Containers(containers), NodeAct::Add) => {
                self.join(containers.spec(node)?).await
            }
            (Machines::Containers(containers), NodeAct::Remove) => {
                containers.destroy(node).await?;
                nodes::delete(&self.client, node).await
            }
            (Machines::Containers(containers), _) => {
                containers.kubelet(node, act == NodeAct::Start).await
            }
            (Machines::Kind(kind), NodeAct::Stop | NodeAct::Start) => {
                kind.kubelet(node, act == NodeAct::Start).await
            }
            _ => Err(Error::NoMachine(node.to_owned())),
        }
    }

    /// Removes the cluster, if the run made it.
    pub async fn close(&self) -> Result<(), Error> {
        self.machines.close().await
    }
}

impl Machines {
    async fn close(&self) -> Result<(), Error> {
        match self {
            Self::Containers(containers) => containers.remove().await,
            Self::Kind(kind) => kind.delete().await,
            Self::Foreign(_) => Ok(()),
        }
    }
}

fn new_client(config: &kube::Config) -> Result<kube::Client, Error> {
    let mut config = config.clone();
    // A step has to see a budget's 429, and the controllers' clients do their own retrying.
    config.default_retry = false;
    kube::Client::try_from(config).map_err(Error::api("make a client"))
}

async fn config_in(kubeconfig: Kubeconfig) -> Result<kube::Config, Error> {
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    if given::is_on_this_machine(&config) {
        config.proxy_url = None;
    }
    Ok(config)
}

/// Looks again and again, until `look` says yes.
pub async fn poll<F>(until: &str, look: impl Fn() -> F) -> Result<(), Error>
where
    F: Future<Output = kube::Result<bool>>,
{
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !look().await.map_err(Error::api(format!("see whether {until}")))? {
        if tokio::time::Instant::now() > deadline {
            return Err(Error::Timeout(until.to_owned()));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
