//! `podsim serve`: the cluster on loopback, for clients in any language.

use std::{collections::BTreeSet, path::PathBuf, pin::pin, time::Duration};

use futures::future::OptionFuture;
use podsim_apiserver::{ApiServer, Config, Seed};
use podsim_cluster::{Cluster, NodeSpec};
use podsim_kube::{Clock, printable};
use podsim_process::loopback::{Endpoint, Kubeconfig};
use podsim_scenario::{Scenario, Simulated, play_in};
use podsim_sim::{Budget, Setup, World};
use tokio::sync::oneshot;

use crate::{
    check,
    outcome::{self, Outcome},
    restore, signal, terminal,
};

const FASTEST: f64 = 10_000.0;
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Examples:
  podsim serve --kubeconfig sim.kubeconfig --nodes 3 &
  KUBECONFIG=sim.kubeconfig kubectl get nodes

  podsim serve --kubeconfig sim.kubeconfig --scenario outage.yaml --speed 10";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write the kubeconfig; it appears once the cluster is ready
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// A scenario that gives the nodes and behaviors; its steps are taken, and its invariants checked, while the cluster is served
    #[arg(long, value_name = "FILE", conflicts_with = "bare")]
    scenario: Option<PathBuf>,
    /// Start from this output of `kubectl get -o yaml`; may be repeated
    #[arg(long, value_name = "DUMP", conflicts_with_all = ["scenario", "nodes"])]
    from: Vec<PathBuf>,
    /// How many nodes to run, named node-1, node-2 and so on [default: 1, or the scenario's]
    #[arg(long, value_name = "N", conflicts_with = "bare")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=10_000))]
    nodes: Option<u16>,
    /// How many times faster than the wall clock the cluster's time passes
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = read_speed)]
    speed: f64,
    /// Run only the API server, without the ServiceAccount admission plugin
    #[arg(long)]
    bare: bool,
}

pub fn read_speed(text: &str) -> Result<f64, String> {
    let speed = text.parse().ok().filter(|speed| (FASTEST.recip()..=FASTEST).contains(speed));
    speed.ok_or_else(|| format!("give a number from {} to {FASTEST}", FASTEST.recip()))
}

pub fn run(args: Args) -> outcome::Result {
    let mut scenario = match args
        .scenario
        .as_deref()
        .map(|path| podsim_scenario::load(path, &crate::registry()))
    {
        None => Scenario::default(),
        Some(Ok(loaded)) => {
            check::show(&loaded.warnings);
            loaded.scenario
        }
        Some(Err(mistakes)) => {
            check::show(&mistakes.0);
            return Ok(Outcome::WrongInput);
        }
    };
    if !scenario.faults.is_empty() {
        return Err("`serve` injects no faults; to test a program under them, use `podsim run FILE -- COMMAND`".into());
    }
    if let Some(count) = args.nodes {
        scenario.cluster.nodes =
            (1..=count).map(|number| NodeSpec::named(format!("node-{number}"))).collect();
    }
    Kubeconfig::make_room(&args.kubeconfig)?;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(serve(&args, &scenario))
}

async fn serve(args: &Args, scenario: &Scenario) -> outcome::Result {
    let stop = signal::stop()?;
    let clock = Clock::wall().sped_up(args.speed);
    let world = if args.bare || !args.from.is_empty() {
        None
    } else {
        let budget = Budget { requests: u64::MAX, time: Duration::MAX, ..Budget::default() };
        let mut setup = Setup { seed: scenario.seed, budget, ..Setup::default() };
        scenario.describe_cluster(&mut setup);
        Some(Simulated::start(&setup, clock.clone())?)
    };
    let (server, cluster) = match &world {
        Some(world) => (world.server().clone(), Some(world.cluster().clone())),
        None if args.from.is_empty() => {
            (ApiServer::new(Config { seed: Seed(scenario.seed), ..Config::bare(clock) }), None)
        }
        None => {
            let server = restore::Dump::read(&args.from)?.load(clock, args.bare)?;
            let cluster = (!args.bare).then(|| restore::start(&server)).transpose()?;
            (server, cluster)
        }
    };
    let endpoint = Endpoint::open().await?;

    let (ready, is_ready) = oneshot::channel();
    let answer = async {
        // A scenario that fails at once is reported by `oversee`, which comes first below.
        is_ready.await?;
        let _kubeconfig =
            Kubeconfig::write(&args.kubeconfig, &endpoint, &scenario.cluster.namespace)?;
        let path = args.kubeconfig.display().to_string();
        terminal::print(format_args!(
            "Serving on {}; the kubeconfig is {}",
            endpoint.url(),
            printable(&path)
        ));
        match endpoint.serve(server).await {}
    };
    let ready = || ready.send(()).unwrap_or_default();
    tokio::select! {
        biased;
        outcome = oversee(world.as_deref(), cluster.as_ref(), scenario, ready, stop) => Ok(outcome),
        failed = answer => failed,
    }
}

/// Plays the scenario and shows warnings as they come, until `stop` ends or something fails.
async fn oversee(
    world: Option<&World>,
    cluster: Option<&Cluster>,
    scenario: &Scenario,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Outcome {
    let story = async {
        if let Some(world) = world {
            let verdict = play_in(world, scenario, &crate::registry(), ready, stop).await;
            return verdict.map_err(|failure| terminal::eprint(failure.styled()));
        }
        ready();
        // Built-in invariants are left out: a client may write any status that the server accepts.
        tokio::select! {
            biased;
            () = stop => Ok(()),
            Some(overrun) = OptionFuture::from(cluster.map(Cluster::halted)) => {
                terminal::error(&overrun.to_string());
                Err(())
            }
        }
    };
    let mut shown = BTreeSet::new();
    let mut show_warnings = || {
        let warnings = world.map(World::warnings).or_else(|| cluster.map(Cluster::warnings));
        let new = warnings.iter().flatten().filter(|warning| shown.insert((*warning).clone()));
        new.for_each(|warning| terminal::warning(warning));
    };
    let mut story = pin!(story);
    let verdict = loop {
        let verdict = tokio::time::timeout(WARNING_INTERVAL, &mut story).await;
        show_warnings();
        if let Ok(verdict) = verdict {
            break verdict;
        }
    };
    if verdict.is_ok() { Outcome::Held } else { Outcome::Failed }
}
