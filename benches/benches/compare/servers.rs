//! The API servers that are compared, each on loopback and without a cluster around it.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, Config, config::Kubeconfig};
use podsim_apiserver::ApiServer;
use podsim_kube::Clock;
use serde_json::json;
use tempfile::TempDir;

use crate::{Result, podsim_binary, process::Process};

const PATIENCE: Duration = Duration::from_secs(90);

pub fn in_process() -> Client {
    let config = podsim_apiserver::Config::bare(Clock::wall());
    Client::new(ApiServer::new(config), "default")
}

pub async fn first_request(client: Client) -> Result<()> {
    Api::<Namespace>::all(client).get("default").await?;
    Ok(())
}

/// A server in other processes, which end with it.
pub struct Server {
    processes: Vec<Process>,
    folder: TempDir,
    /// From the start of its first process to its first answer.
    pub start_up: Duration,
}

impl Server {
    pub async fn podsim() -> Result<Self> {
        let folder = TempDir::new()?;
        let mut serve = Command::new(podsim_binary()?);
        serve.args(["serve", "--bare", "--kubeconfig"]).arg(kubeconfig(folder.path()));
        Self::start(folder, vec![serve]).await
    }

    /// `etcd` and `kube-apiserver`, from `PATH`. Like podsim, they sync nothing to disk.
    pub async fn real() -> Result<Self> {
        let folder = TempDir::new()?;
        let [store, peer, port] = free_ports()?;
        write_credentials(folder.path(), port)?;
        let command = |line: String| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap_or_default());
            command.args(words).current_dir(folder.path()).stderr(Stdio::null());
            command
        };
        let [store, peer] = [store, peer].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = command(format!(
            "etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        ));
        let api_server = command(format!(
            "kube-apiserver --etcd-servers={store} --secure-port={port} --bind-address=127.0.0.1
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount
             --tls-cert-file=certificate --tls-private-key-file=key --token-auth-file=tokens
             --service-account-issuer=podsim --service-account-key-file=public-key
             --service-account-signing-key-file=key"
        ));
        Self::start(folder, vec![etcd, api_server]).await
    }

    async fn start(folder: TempDir, mut commands: Vec<Command>) -> Result<Self> {
        let start = Instant::now();
        let processes = commands.iter_mut().map(Process::start).collect::<Result<_>>()?;
        let mut server = Self { processes, folder, start_up: Duration::ZERO };
        while let Err(error) = async { first_request(server.client().await?).await }.await {
            if start.elapsed() > PATIENCE || server.processes.iter_mut().any(Process::has_ended) {
                return Err(format!("{commands:?} gave no answer: {error}").into());
            }
            // Asking more often would take CPU from the server.
            tokio::time::sleep(start.elapsed() / 100).await;
        }
        server.start_up = start.elapsed();
        Ok(server)
    }

    /// A client with a connection of its own.
    pub async fn client(&self) -> Result<Client> {
        let file = Kubeconfig::read_from(kubeconfig(self.folder.path()))?;
        let mut config = Config::from_custom_kubeconfig(file, &Default::default()).await?;
        (config.proxy_url, config.default_retry) = (None, false);
        Ok(config.try_into()?)
    }
}

fn kubeconfig(folder: &Path) -> PathBuf {
    folder.join("kubeconfig")
}

fn free_ports() -> Result<[u16; 3]> {
    let listen = || TcpListener::bind("127.0.0.1:0");
    let [one, two, three] = [listen()?, listen()?, listen()?];
    Ok([one.local_addr()?.port(), two.local_addr()?.port(), three.local_addr()?.port()])
}

fn write_credentials(folder: &Path, port: u16) -> Result<()> {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let token = format!("{:x}{:x}", getrandom::u64()?, getrandom::u64()?);
    let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": "certificate"});
    let config = json!({
        "current-context": "real",
        "clusters": [{"name": "real", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "real", "context": {"cluster": "real", "user": "admin"}}],
    });
    for (name, text) in [
        ("certificate", pair.cert.pem()),
        ("key", pair.signing_key.serialize_pem()),
        ("public-key", pair.signing_key.public_key_pem()),
        ("tokens", format!("{token},admin,admin,system:masters\n")),
    ] {
        fs::write(folder.join(name), text)?;
    }
    Ok(fs::write(kubeconfig(folder), config.to_string())?)
}
