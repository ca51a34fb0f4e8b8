//! `podsim explain`: what is wrong with each pod of a dump or a cluster.

mod cluster;
mod files;
mod json;
mod snapshot;
mod text;

use std::path::PathBuf;

use k8s_openapi::jiff::Timestamp;
use podsim_kube::{Clock, names};

use crate::outcome::{self, Outcome};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kubectl get pods,events,nodes -o yaml | podsim explain -
  podsim explain incident.yaml --now 2026-03-01T09:30:00Z
  podsim explain --kubeconfig ~/.kube/config -n shop web-0

The exit code is 0 whatever state the pods are in, and 2 if they cannot be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files from `kubectl get -o yaml` or `json`, or `-` for standard input; with --kubeconfig,
    /// names of pods
    #[arg(value_name = "FILE|POD", required_unless_present = "kubeconfig")]
    subjects: Vec<PathBuf>,

    /// Read the pods, their events and their nodes from this cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,

    /// Only this namespace [default: the context's; in files, all]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,

    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// The time from which ages are measured, in RFC 3339 [default: the clock]
    #[arg(long, value_name = "TIME", value_parser = timestamp)]
    now: Option<Timestamp>,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    if !names::dns_label(text).is_empty() {
        return Err("a namespace's name has only lower-case letters, digits and `-`");
    }
    Ok(text.to_owned())
}

pub fn timestamp(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().or(Err("write the date, the time and the zone, like 2026-03-01T09:30:00Z"))
}

pub fn run(args: Args) -> outcome::Result {
    let mut snapshot = match &args.kubeconfig {
        Some(kubeconfig) => cluster::read(kubeconfig, &args)?,
        None => files::read(&args.subjects)?,
    };
    if let Some(namespace) = &args.namespace {
        snapshot.pods.retain(|pod| snapshot::namespace(pod) == namespace);
    }
    let explanations = snapshot.explain(args.now.unwrap_or_else(|| Clock::wall().now()));
    terminal::print(match args.output {
        Format::Text => text::Report(&explanations).to_string(),
        Format::Json => json::render(&explanations)?,
    });
    Ok(Outcome::Held)
}
