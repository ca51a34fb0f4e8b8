//! `podsim explain`: what is wrong with each pod of a dump or a cluster.

mod cluster;
mod files;
mod snapshot;
mod text;

use std::path::PathBuf;

use k8s_openapi::jiff::Timestamp;
use podsim_kube::{Clock, names};

use crate::outcome::{self, Outcome};
use crate::terminal::{self, Format};

const EXAMPLES: &str = "\
Examples:
  podsim explain -A
  podsim explain --context staging -n shop web-0
  kubectl get pods,events,nodes -o yaml | podsim explain -
  podsim explain incident.yaml --now 2026-03-01T09:30:00Z

The exit code is 0 whatever state the pods are in, and 2 if they cannot be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files from `kubectl get -o yaml` or `json`, or `-` for standard input; or names of pods in
    /// the cluster [default: all of the namespace's]
    #[arg(value_name = "FILE|POD")]
    subjects: Vec<PathBuf>,

    /// The cluster to read [default: KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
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

impl Args {
    fn is_about_a_cluster(&self) -> bool {
        // Few pods have a dot in their name and most files do, so a misspelt file is still a file.
        let is_pod = |subject: &PathBuf| {
            let is_bare = subject.components().count() == 1;
            let looks_like_a_file = subject.exists() || (is_bare && subject.extension().is_some());
            !looks_like_a_file && cluster::pod_name(subject).is_ok()
        };
        self.kubeconfig.is_some() || self.context.is_some() || self.subjects.iter().all(is_pod)
    }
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
    let mut snapshot = match args.is_about_a_cluster() {
        true => cluster::read(&args)?,
        false => files::read(&args.subjects)?,
    };
    if let Some(namespace) = &args.namespace {
        snapshot.pods.retain(|pod| snapshot::namespace(pod) == namespace);
    }
    let explanations = snapshot.explain(args.now.unwrap_or_else(|| Clock::wall().now()));
    match args.output {
        Format::Text => terminal::print(text::Report(&explanations).to_string()),
        Format::Json => terminal::print_json(&explanations)?,
    }
    Ok(Outcome::Held)
}
