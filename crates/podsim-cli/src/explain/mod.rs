//! `podsim explain`: what is wrong with each pod of a dump or a cluster.

mod cluster;
mod files;
mod json;
mod snapshot;
mod text;

use std::path::PathBuf;

use k8s_openapi::jiff::Timestamp;
use podsim_kube::names;

use crate::dump::{AgesFrom, parse_now};
use crate::outcome::{self, Outcome};
use crate::terminal::Format;

const EXAMPLES: &str = "\
Examples:
  podsim explain -A
  podsim explain --context staging -n shop web-0
  kubectl get pods,events,nodes -o yaml | podsim explain -
  kubectl cluster-info dump -A | podsim explain -
  podsim explain incident.yaml --now 2026-03-01T09:30:00Z

The exit code is 0 whatever state the pods are in, and 2 if they cannot be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files or folders from `kubectl get -o yaml`, `-o json` or `kubectl cluster-info dump`, or
    /// `-` for standard input; or names of pods in the cluster [default: all of the namespace's]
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

    /// The time from which ages count, in RFC 3339, or `now` [default: the newest time in the
    /// files; for a cluster, the clock]
    #[arg(long, value_name = "TIME", value_parser = parse_now)]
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

pub fn run(args: Args) -> outcome::Result {
    let (snapshot, ages_from) = if args.is_about_a_cluster() {
        (cluster::read(&args)?, AgesFrom::given_or_clock(args.now))
    } else {
        let (snapshot, times) = files::read(&args.subjects, args.namespace.as_deref())?;
        let ages_from = times.ages_from(args.now);
        if args.output == Format::Text {
            ages_from.announce();
        }
        (snapshot, ages_from)
    };
    match args.output {
        Format::Text => {
            let mut report = text::Report::default();
            snapshot.explain(ages_from, |pod| Ok(report.add(pod)?))?;
            report.print();
        }
        Format::Json => json::print(snapshot, ages_from)?,
    }
    Ok(Outcome::Held)
}
