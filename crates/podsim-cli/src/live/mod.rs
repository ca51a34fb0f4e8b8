//! `podsim live`: plays scenarios on a real cluster.

mod results;
mod shelf;

use std::io::{BufWriter, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use podsim_kube::duration;
use podsim_live::{ClusterSource, Options};
use podsim_scenario::Loaded;

use self::{results::Results, shelf::Shelf};
use crate::outcome::{self, Outcome};
use crate::output::{Kind, Output};
use crate::terminal::Format;
use crate::{check, signal, terminal};

const EXAMPLES: &str = "\
Examples:
  podsim live scenarios/ --container --compare
  podsim live rollout.yaml --kind podsim
  podsim live rollout.yaml --kubeconfig staging.yaml --allow-cluster staging
  podsim live scenarios/ --recorded snapshots/";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: check::Paths,
    #[command(flatten)]
    place: Place,
    /// With --kubeconfig: use this context, and not the current one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["container", "kind", "recorded"])]
    context: Option<String>,
    /// Allow a cluster that is not kind's, by naming its context
    #[arg(long, value_name = "CONTEXT", conflicts_with_all = ["container", "kind", "recorded"])]
    allow_cluster: Option<String>,
    /// With --kind or --kubeconfig: the busybox image that stands in for all others
    #[arg(long, default_value = "busybox:1.37", conflicts_with_all = ["container", "recorded"])]
    image: String,
    /// Also simulate each scenario, and fail it if the two histories differ
    #[arg(long)]
    compare: bool,
    /// Keep the history of each scenario that passes in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "recorded")]
    record: Option<PathBuf>,
    /// Skip the scenarios whose history is in that folder already
    #[arg(long, requires = "record")]
    resume: bool,
    /// Write a line of JSON for each write that is seen (one scenario)
    #[arg(long, value_name = "FILE", conflicts_with = "recorded")]
    trace: Option<PathBuf>,
    /// How many scenarios share a cluster at a time
    #[arg(long, value_name = "N", default_value = "8")]
    jobs: NonZero<usize>,
    /// With --container: how many scenarios that need a cluster to themselves run at a time
    #[arg(long, value_name = "N", default_value = "2")]
    clusters: NonZero<usize>,
    /// Skip a scenario that takes longer than this in the simulator
    #[arg(long, value_name = "DURATION", default_value = "20m", value_parser = duration::parse)]
    longest: Duration,
    /// Skip a scenario with more nodes than this
    #[arg(long, value_name = "N", default_value = "4")]
    most_nodes: usize,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Place {
    /// Start clusters in Docker, with a container for each node
    #[arg(long)]
    container: bool,
    /// Use this kind cluster; if there is none, create it with each scenario's nodes and delete it
    #[arg(long, value_name = "NAME")]
    kind: Option<String>,
    /// Use a cluster of this kubeconfig
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use no cluster: compare the simulator with the histories that --record has kept in this folder
    #[arg(long, value_name = "FOLDER")]
    recorded: Option<PathBuf>,
}

pub fn run(args: Args) -> outcome::Result {
    let registry = crate::registry();
    let found = check::read(&args.input.paths, &registry);
    if !found.mistakes.is_empty() {
        return Ok(Outcome::WrongInput);
    }
    let scenarios = found.scenarios;
    let compares = args.compare || args.place.recorded.is_some();
    let mut results = Results::new(&registry, compares, args.output);
    match &args.place.recorded {
        Some(folder) => compare_with(&Shelf::open(folder, &scenarios)?, &scenarios, &mut results)?,
        None => play(&args, &scenarios, &mut results)?,
    }
    results.conclude(args.resume)
}

fn compare_with(
    shelf: &Shelf,
    scenarios: &[Loaded],
    results: &mut Results<'_>,
) -> outcome::Result<()> {
    for loaded in scenarios {
        match shelf.read(loaded)? {
            Some(history) => results.passed(loaded, &history, ""),
            None => results.skipped(loaded, "no real history of it is kept"),
        }
    }
    Ok(())
}

fn play(args: &Args, all: &[Loaded], results: &mut Results<'_>) -> outcome::Result<()> {
    if args.trace.is_some() && all.len() > 1 {
        return Err("a trace is of one run: give one scenario with --trace".into());
    }
    let shelf = args.record.as_deref().map(|folder| Shelf::create(folder, all)).transpose()?;
    let is_done =
        |loaded: &&Loaded| args.resume && shelf.as_ref().is_some_and(|shelf| shelf.has(loaded));
    let (done, todo): (Vec<_>, Vec<_>) = all.iter().partition(is_done);
    done.iter().for_each(|loaded| results.skipped(loaded, "its history is kept already"));

    let inputs: Vec<_> =
        args.input.paths.iter().chain(&args.place.kubeconfig).map(PathBuf::as_path).collect();
    let trace =
        args.trace.as_deref().map(|path| Output::open(Kind::Trace, path, &inputs)).transpose()?;
    let draft = trace.as_ref().map(Output::draft).transpose()?.map(Arc::new);
    let options = Options {
        jobs: args.jobs.get(),
        clusters: args.clusters.get(),
        longest: args.longest,
        most_nodes: args.most_nodes,
        trace: draft.clone().map(|draft| Box::new(BufWriter::new(draft)) as Box<dyn Write + Send>),
    };
    let scenarios: Vec<_> = todo.iter().map(|loaded| Arc::new(loaded.scenario.clone())).collect();
    let (registry, mut kept) = (results.registry, Ok(()));
    let mut report = |index: usize, verdict| {
        if let Some((history, shelf)) = results.show(todo[index], verdict).zip(shelf.as_ref())
            && let Err(error) = shelf.write(todo[index], &history)
        {
            kept = Err(error);
        }
    };
    // A container that is dropped blocks until Docker has answered, which takes a second thread.
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(
        async {
            let signal = signal::stop()?;
            let interrupt = async {
                signal.await;
                terminal::eprint("stopping: removing what the run has made");
            };
            podsim_live::run(&scenarios, registry, &source(args), options, interrupt, &mut report)
                .await?;
            outcome::Result::Ok(())
        },
    )?;
    trace.zip(draft).map_or(Ok(()), |(trace, draft)| trace.publish(&draft))?;
    Ok(kept?)
}

fn source(args: &Args) -> ClusterSource {
    let image = args.image.clone();
    match (args.place.kind.clone(), args.place.kubeconfig.clone()) {
        (Some(name), _) => ClusterSource::Kind { name, image },
        (_, Some(path)) => {
            let (context, allowed) = (args.context.clone(), args.allow_cluster.clone());
            ClusterSource::Kubeconfig { path, context, allowed, image }
        }
        _ => ClusterSource::Containers,
    }
}
