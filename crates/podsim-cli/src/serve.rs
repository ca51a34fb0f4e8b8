//! `podsim serve`: the cluster on loopback, for clients in any language.

use std::{io, path::PathBuf, time::Duration};

use podsim_apiserver::{ApiServer, Config, Seed};
use podsim_cluster::{Cluster, ClusterConfig, NodeSpec};
use podsim_kube::{Clock, printable};

use crate::{
    loopback::{Endpoint, Kubeconfig},
    outcome::{self, Outcome},
    terminal,
};

const FASTEST: f64 = 10_000.0;
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the kubeconfig; it appears once the cluster is ready
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// How many nodes to run, named node-1, node-2 and so on
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "bare")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=10_000))]
    nodes: u16,
    /// How many times faster than the wall clock the cluster's time passes
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = read_speed)]
    speed: f64,
    /// Run only the API server, without the ServiceAccount admission plugin
    #[arg(long)]
    bare: bool,
}

fn read_speed(text: &str) -> Result<f64, String> {
    let speed = text.parse().ok().filter(|speed| (FASTEST.recip()..=FASTEST).contains(speed));
    speed.ok_or_else(|| format!("give a number from {} to {FASTEST}", FASTEST.recip()))
}

pub fn run(args: Args) -> outcome::Result {
    Kubeconfig::make_room(&args.kubeconfig)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(args))
}

async fn serve(args: Args) -> outcome::Result {
    let stop = stop_signal()?;
    let seed = Seed(0);
    let server =
        ApiServer::new(Config { clock: Clock::wall().sped_up(args.speed), seed, bare: args.bare });
    let nodes = (1..=args.nodes).map(|number| NodeSpec::named(format!("node-{number}"))).collect();
    let cluster = (!args.bare).then(|| {
        Cluster::start(server.clone(), ClusterConfig { seed, nodes, ..ClusterConfig::default() })
    });
    let endpoint = Endpoint::open().await?;
    let _kubeconfig = Kubeconfig::write(&args.kubeconfig, &endpoint, "default")?;
    let path = args.kubeconfig.display().to_string();
    terminal::print(format_args!(
        "Serving on {}; the kubeconfig is {}",
        endpoint.url(),
        printable(&path)
    ));
    tokio::select! {
        biased;
        () = stop => Ok(Outcome::Held),
        outcome = oversee(cluster) => Ok(outcome),
        never = endpoint.serve(server) => match never {},
    }
}

/// Shows the cluster's warnings as they come, and returns only if the cluster stops.
async fn oversee(cluster: Option<Cluster>) -> Outcome {
    let Some(cluster) = cluster else { return std::future::pending().await };
    let mut shown = std::collections::BTreeSet::new();
    loop {
        for warning in
            cluster.warnings().into_iter().filter(|warning| shown.insert(warning.clone()))
        {
            terminal::warning(&warning);
        }
        if let Ok(overrun) = tokio::time::timeout(WARNING_INTERVAL, cluster.halted()).await {
            terminal::error(&overrun.to_string());
            return Outcome::Failed;
        }
    }
}

/// Ends at SIGINT or SIGTERM. The handlers are in place when this returns.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Ends at Ctrl-C.
#[cfg(not(unix))]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
