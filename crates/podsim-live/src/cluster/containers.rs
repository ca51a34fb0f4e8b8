//! A cluster through testcontainers: the control plane and each node in a container, on a private network.
//!
//! The image has only programs. The scripts under `node/` are copied in, so they always suit this code.

use futures::future::{join_all, try_join_all};
use kube::config::Kubeconfig;
use podsim_cluster::behavior::{Pull, PullFailure};
use podsim_cluster::{BuiltIn, NodeSpec};
use testcontainers::bollard::Docker;
use testcontainers::bollard::errors::Error as DockerError;
use testcontainers::bollard::models::{HostConfig, NetworkCreateRequest, PortBinding};
use testcontainers::core::client::docker_client_instance;
use testcontainers::core::{CgroupnsMode, ExecCommand, IntoContainerPort};
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, ContainerRequest, GenericImage, ImageExt};
use tokio::sync::{Mutex, RwLock};

use super::Blueprint;
use crate::Error;
use crate::proxy::{Images, RUN_LABEL};
use crate::requirements::{Requirements, Stock};

/// The image that `node/Dockerfile` builds.
pub const NODE_IMAGE: &str = "podsim-node:1.34.3";
const API_PORT: u16 = 6443;
/// The bytes of memory that `node/node` has the kubelet keep free.
const EVICTION_THRESHOLD: i64 = 1;
const SCRIPTS: [(&str, &str); 5] = [
    ("common", include_str!("../../node/common")),
    ("control-plane", include_str!("../../node/control-plane")),
    ("images", include_str!("../../node/images")),
    ("node", include_str!("../../node/node")),
    ("registry", include_str!("../../node/registry")),
];

pub struct Containers {
    network: String,
    control_plane: Machine,
    /// The API server's address on the private network.
    server: String,
    nodes: Vec<(NodeSpec, Machine)>,
    /// An import reads all of a node's image files, so none may be in the making.
    stocking: Mutex<()>,
}

/// A container, until it is removed.
struct Machine(RwLock<Option<ContainerAsync<GenericImage>>>);

/// Whether Docker answers and has the image.
pub async fn check() -> Result<(), Error> {
    match docker().await?.inspect_image(NODE_IMAGE).await {
        Ok(_) => Ok(()),
        Err(DockerError::DockerResponseServerError { status_code: 404, .. }) => Err(Error::NoImage),
        Err(cause) => Err(Error::NoDocker(cause.into())),
    }
}

async fn docker() -> Result<Docker, Error> {
    docker_client_instance().await.map_err(|cause| Error::NoDocker(cause.into()))
}

async fn remove_network(name: &str) -> Result<(), Error> {
    docker().await?.remove_network(name).await.map_err(Error::Network)
}

impl Containers {
    /// Starts the control plane and boots every machine. No kubelet runs yet.
    pub async fn start(
        name: &str,
        run: &str,
        blueprint: &Blueprint<'_>,
    ) -> Result<(kube::Config, Self), Error> {
        // testcontainers would remove a network of its own in a `Drop` that blocks, and waits for a
        // lock that another cluster's start may hold.
        let labels = Some([(RUN_LABEL.to_owned(), run.to_owned())].into());
        let network = NetworkCreateRequest { name: name.to_owned(), labels, ..Default::default() };
        docker().await?.create_network(network).await.map_err(Error::Network)?;
        match Self::boot(name, run, blueprint).await {
            Err(error) => {
                // The first error is the one that explains.
                let _ = remove_network(name).await;
                Err(error)
            }
            started => started,
        }
    }

    async fn boot(
        name: &str,
        run: &str,
        blueprint: &Blueprint<'_>,
    ) -> Result<(kube::Config, Self), Error> {
        let container = control_plane(request(name, run, "control-plane")).start().await?;
        let host = container.get_host().await?;
        let port = container.get_host_port_ipv4(API_PORT).await?;
        let control_plane = Machine::equip(container, &[]).await?;
        let parts = blueprint.disabled.iter().flat_map(|part| real_names(*part));
        let said =
            control_plane.run(["/podsim/control-plane"].into_iter().chain(parts.copied())).await?;
        let [server, certificate, key, kubeconfig] =
            said.split("---8<---\n").collect::<Vec<_>>()[..]
        else {
            return Err(Error::Command {
                command: "control-plane".to_owned(),
                output: "its answer is cut short".to_owned(),
            });
        };
        let kubeconfig =
            kubeconfig.replace(&format!("127.0.0.1:{API_PORT}"), &format!("{host}:{port}"));
        let config = super::config_in(Kubeconfig::from_yaml(&kubeconfig)?).await?;

        let boot = async |(number, spec): (usize, &NodeSpec)| {
            let container = node(request(name, run, &format!("node-{number}"))).start().await?;
            let machine =
                Machine::equip(container, &[("pki/ca.crt", certificate), ("pki/ca.key", key)])
                    .await?;
            let size = [
                number.to_string(),
                spec.cpu.units().max(1).to_string(),
                kibibytes(spec).to_string(),
            ];
            machine
                .run(["/podsim/node", "boot"].into_iter().chain(size.iter().map(String::as_str)))
                .await?;
            Ok::<_, Error>((spec.clone(), machine))
        };
        // None is cut short by another's failure, since a container that is still starting has no owner.
        let nodes = join_all((1..).zip(blueprint.nodes).map(boot))
            .await
            .into_iter()
            .collect::<Result<_, _>>()?;
        Ok((
            config,
            Self {
                network: name.to_owned(),
                control_plane,
                server: server.trim().to_owned(),
                nodes,
                stocking: Mutex::default(),
            },
        ))
    }

    pub fn spec(&self, node: &str) -> Result<&NodeSpec, Error> {
        self.find(node).map(|(spec, _)| spec)
    }

    pub async fn join(&self, spec: &NodeSpec) -> Result<(), Error> {
        let spare_millicpus = spec.cpu.units().max(1).saturating_mul(1000) - spec.cpu.millis();
        let spare_bytes =
            kibibytes(spec).saturating_mul(1024) - spec.memory.units() - EVICTION_THRESHOLD;
        let labels = spec.labels.iter().filter(|(key, _)| is_for_kubelets(key));
        let labels: Vec<_> = labels.map(|(key, value)| format!("{key}={value}")).collect();
        let taints = spec.taints.iter().map(|taint| {
            format!(
                "--register-with-taints={}={}:{}",
                taint.key,
                taint.value.as_deref().unwrap_or(""),
                taint.effect
            )
        });
        let flags = [
            format!("--max-pods={}", spec.pods),
            format!("--system-reserved=cpu={spare_millicpus}m,memory={spare_bytes}"),
            format!("--node-labels={}", labels.join(",")),
        ];
        let command = ["/podsim/node", "join", &spec.name, &self.server].map(str::to_owned);
        self.find(&spec.name)?.1.run(command.into_iter().chain(flags).chain(taints)).await.map(drop)
    }

    pub async fn kubelet(&self, node: &str, runs: bool) -> Result<(), Error> {
        self.find(node)?
            .1
            .run(["/podsim/node", if runs { "start" } else { "stop" }])
            .await
            .map(drop)
    }

    pub async fn destroy(&self, node: &str) -> Result<(), Error> {
        self.find(node)?.1.remove().await
    }

    pub async fn stock(
        &self,
        namespace: &str,
        requirements: &Requirements,
    ) -> Result<Images, Error> {
        let _turn = self.stocking.lock().await;
        // The scenario's own prefix lets an image be missing for it and present for its neighbour.
        let prefix = format!("podsim.test/{namespace}/");
        if !requirements.has_plain_images() {
            return Ok(Images::One("podsim.test/pause:1".to_owned()));
        }
        let stock = async |(spec, machine): &(NodeSpec, Machine)| {
            let mut load = ["/podsim/images", "load"].map(str::to_owned).to_vec();
            for Stock { image, pull } in requirements.stock.get(&spec.name).into_iter().flatten() {
                let tag = if image.contains(':') { "" } else { ":latest" };
                let names = [format!("{prefix}{image}{tag}"), image.clone()];
                match pull {
                    Some(pull) => {
                        let offer = ["/podsim/images", "offer"].map(str::to_owned);
                        machine.run(offer.into_iter().chain(names).chain(terms(pull))).await?;
                    }
                    None => load.extend(names),
                }
            }
            if load.len() > 2 {
                machine.run(load).await?;
            }
            Ok::<_, Error>(())
        };
        try_join_all(self.nodes.iter().map(stock)).await?;
        Ok(Images::Prefixed(prefix))
    }

    pub async fn remove(&self) -> Result<(), Error> {
        let machines = self.nodes.iter().map(|(_, machine)| machine).chain([&self.control_plane]);
        join_all(machines.map(Machine::remove)).await.into_iter().collect::<Result<(), _>>()?;
        remove_network(&self.network).await
    }

    fn find(&self, node: &str) -> Result<&(NodeSpec, Machine), Error> {
        self.nodes
            .iter()
            .find(|(spec, _)| spec.name == node)
            .ok_or_else(|| Error::NoMachine(node.to_owned()))
    }
}

impl Machine {
    /// Writes the scripts and `files` below /podsim. One command costs Docker far less than a copy of each.
    async fn equip(
        container: ContainerAsync<GenericImage>,
        files: &[(&str, &str)],
    ) -> Result<Self, Error> {
        const WRITE: &str = r#"mkdir -p /podsim/pki && cd /podsim &&
            while [ $# -gt 0 ]; do printf %s "$2" >"$1" && chmod 700 "$1" || exit; shift 2; done"#;
        let machine = Self(RwLock::new(Some(container)));
        let files = SCRIPTS.iter().chain(files).flat_map(|(name, text)| [*name, *text]);
        machine.run(["sh", "-c", WRITE, "sh"].into_iter().chain(files)).await?;
        Ok(machine)
    }

    /// Runs a command to its end, and returns what it printed.
    async fn run(
        &self,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<String, Error> {
        let command: Vec<String> = command.into_iter().map(Into::into).collect();
        let failed = |output: &str| Error::Command {
            // The rest may hold a key.
            command: command[..command.len().min(2)].join(" "),
            output: output.trim().to_owned(),
        };
        let container = self.0.read().await;
        let container = container.as_ref().ok_or_else(|| failed("the machine has been removed"))?;
        // Docker learns the exit code only some time after the output has ended.
        let wrapper = ["sh", "-c", r#""$@" && printf done"#, "sh"].map(str::to_owned);
        let mut exec = container.exec(ExecCommand::new(wrapper.iter().chain(&command))).await?;
        let (output, errors) = (exec.stdout_to_vec().await?, exec.stderr_to_vec().await?);
        match output.strip_suffix(b"done") {
            Some(output) => Ok(String::from_utf8_lossy(output).into_owned()),
            None => Err(failed(&String::from_utf8_lossy(&errors))),
        }
    }

    async fn remove(&self) -> Result<(), Error> {
        match self.0.write().await.take() {
            Some(container) => Ok(container.rm().await?),
            None => Ok(()),
        }
    }
}

fn request(cluster: &str, run: &str, role: &str) -> ContainerRequest<GenericImage> {
    let (repository, tag) = NODE_IMAGE.split_once(':').unwrap_or_default();
    GenericImage::new(repository, tag)
        .with_exposed_port(API_PORT.tcp())
        .with_cmd(["sleep", "infinity"])
        .with_container_name(format!("{cluster}-{role}"))
        .with_network(cluster)
        .with_label(RUN_LABEL, run)
        .with_startup_timeout(super::PATIENCE)
        // To drop its default route.
        .with_cap_add("NET_ADMIN")
}

fn control_plane(request: ContainerRequest<GenericImage>) -> ContainerRequest<GenericImage> {
    request.with_host_config_modifier(|host| {
        enclose(host);
        let on_loopback = PortBinding { host_ip: Some("127.0.0.1".to_owned()), host_port: None };
        host.port_bindings = Some([(format!("{API_PORT}/tcp"), Some(vec![on_loopback]))].into());
    })
}

/// Not privileged: a node needs far less, and some hosts cannot grant every capability.
fn node(request: ContainerRequest<GenericImage>) -> ContainerRequest<GenericImage> {
    request
        .with_cgroupns_mode(CgroupnsMode::Private)
        .with_cap_add("SYS_ADMIN")
        .with_cap_add("SYS_PTRACE")
        .with_security_opt("seccomp=unconfined")
        // Docker's profile forbids every mount.
        .with_security_opt("apparmor=unconfined")
        .with_host_config_modifier(|host| {
            enclose(host);
            host.sysctls = Some([("net.ipv4.ip_forward".to_owned(), "1".to_owned())].into());
        })
}

fn enclose(host: &mut HostConfig) {
    host.publish_all_ports = Some(false);
    host.tmpfs = Some(
        [("/run", "exec"), ("/tmp", "")]
            .map(|(path, options)| (path.into(), options.into()))
            .into(),
    );
}

/// A size that leaves the node's memory to pods.
fn kibibytes(spec: &NodeSpec) -> i64 {
    spec.memory.units() / 1024 + 2
}

/// A kubelet refuses to set most labels of Kubernetes's own domains.
fn is_for_kubelets(label: &str) -> bool {
    let domain = label.split_once('/').map_or("", |(domain, _)| domain);
    ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"].contains(&label)
        || !(domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io"))
}

fn terms(pull: &Pull) -> [String; 3] {
    let failure = match pull.fails {
        Some(PullFailure::NotFound) => "notFound",
        Some(PullFailure::Unreachable) => "unreachable",
        None => "none",
    };
    let times = pull.times.map_or("always".to_owned(), |times| times.to_string());
    [pull.takes.as_secs_f64().to_string(), failure.to_owned(), times]
}

/// What `node/control-plane` calls a part.
fn real_names(part: BuiltIn) -> &'static [&'static str] {
    match part {
        BuiltIn::Scheduler => &["scheduler"],
        BuiltIn::ReplicaSet => &["replicaset-controller"],
        BuiltIn::Deployment => &["deployment-controller"],
        BuiltIn::StatefulSet => &["statefulset-controller"],
        BuiltIn::DaemonSet => &["daemonset-controller"],
        BuiltIn::Job => &["job-controller"],
        BuiltIn::TtlAfterFinished => &["ttl-after-finished-controller"],
        BuiltIn::CronJob => &["cronjob-controller"],
        BuiltIn::Storage => &["persistentvolume-binder-controller", "ephemeral-volume-controller"],
        BuiltIn::Disruption => &["disruption-controller"],
        BuiltIn::GarbageCollector => &["garbage-collector-controller"],
        BuiltIn::Namespace => &["namespace-controller"],
        BuiltIn::EndpointSlice => &["endpointslice-controller", "endpoints-controller"],
        BuiltIn::TaintEviction => &["taint-eviction-controller"],
        BuiltIn::PodGarbageCollector => &["pod-garbage-collector-controller"],
        _ => &[],
    }
}
