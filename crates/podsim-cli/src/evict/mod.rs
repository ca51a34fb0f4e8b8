//! `podsim evict`: what a descheduler policy would do to a dump of a cluster.

mod findings;
mod input;
mod rehearsal;
mod slim;
mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use findings::Findings;
use k8s_openapi::jiff::Timestamp;
use podsim_evict::{Input, Plan, PlanError, Plugins, Policy, Snapshot};
use podsim_kube::{duration, pod, printable};

use crate::dump::{self, AgesFrom, parse_now};
use crate::outcome::{self, Outcome};
use crate::terminal::{self, Format};

const EXAMPLES: &str = "\
Examples:
  kubectl get nodes,pods,namespaces,pdb,pvc,pv,priorityclasses -A -o yaml > cluster.yaml
  podsim evict --policy policy.yaml --from cluster.yaml

  kubectl get replicasets,statefulsets,daemonsets,controllerrevisions,jobs -A -o yaml > owners.yaml
  podsim evict --policy policy.yaml --from cluster.yaml --from owners.yaml --cycles 10

No cluster is contacted. The exit code is 0 whatever is evicted, and 2 if the input is wrong.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A DeschedulerPolicy of descheduler/v1alpha2
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,

    /// A file or a folder from `kubectl get -o yaml`, `-o json` or `kubectl cluster-info dump`, or
    /// `-` for standard input; may be repeated
    #[arg(long, value_name = "DUMP", required = true)]
    from: Vec<PathBuf>,

    /// The time from which ages count, in RFC 3339, or `now` [default: the newest time in the dump]
    #[arg(long, value_name = "TIME", value_parser = parse_now)]
    now: Option<Timestamp>,

    /// Run this many cycles, with the controllers and the scheduler at work between them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    cycles: Option<u16>,

    /// The simulated time from one cycle to the next
    #[arg(long, value_name = "DURATION", default_value = "5m", requires = "cycles")]
    #[arg(value_parser = interval)]
    interval: Duration,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(168);
    let interval = duration::parse(text).ok().filter(|interval| allowed.contains(interval));
    interval.ok_or("give a duration from 1s to 168h, such as 5m")
}

pub fn run(args: Args) -> outcome::Result {
    let (file, bytes) = dump::read_file(&args.policy)?;
    let policy = match Policy::read(&bytes, &Plugins::default()) {
        Ok(policy) => policy,
        Err(error) => {
            for mistake in error.mistakes() {
                terminal::error(&format!("{}:{}: {mistake}", printable(&file), mistake.line));
            }
            return Ok(Outcome::WrongInput);
        }
    };
    let findings = match args.cycles {
        Some(cycles) => rehearsal::run(&args, cycles, policy)?,
        None => {
            let (mut snapshot, times) = input::read(&args.from)?;
            let ages_from = times.ages_for_a_policy(args.now);
            Findings::of_plan(plan(&policy, &mut snapshot, ages_from)?, ages_from)
        }
    };
    match args.output {
        Format::Text => {
            findings.ages_from.announce();
            terminal::print(findings.to_string());
        }
        Format::Json => terminal::print_json(&findings)?,
    }
    Ok(Outcome::Held)
}

/// One cycle's decisions, with a warning if they hang on when the dump was taken.
fn plan(policy: &Policy, snapshot: &mut Snapshot, ages_from: AgesFrom) -> Result<Plan, String> {
    check(policy, snapshot)?;
    let mut plan_at = |now| {
        snapshot.now = now;
        policy.plan(snapshot).map_err(advise)
    };
    let victims = |plan: &Plan| -> BTreeSet<_> {
        plan.evictions.iter().map(|pod| (pod.namespace.clone(), pod.name.clone())).collect()
    };
    let later = ages_from.latest().map(&mut plan_at).transpose()?.map(|plan| victims(&plan));
    let plan = plan_at(ages_from.time)?;
    if let Some(later) = later.filter(|later| *later != victims(&plan)) {
        terminal::warning(&format!(
            "the dump cannot show how much time has passed, and by the clock the victims would be others, {} in all; if it was just taken, give `--now now`",
            later.len()
        ));
    }
    Ok(plan)
}

/// Says what the dump lacks. What a cluster may really be without gets only a warning.
fn check(policy: &Policy, snapshot: &Snapshot) -> Result<(), String> {
    let needs = policy.needs();
    let lacks = |what: &str| format!("the dump has no {what}; add `{what}` to the `kubectl get`");
    let essentials = [
        ("nodes", snapshot.nodes.is_empty()),
        ("pods", snapshot.pods.is_empty()),
        ("namespaces", needs.contains(&Input::Namespaces) && snapshot.namespaces.is_empty()),
    ];
    if let Some((what, _)) = essentials.iter().find(|(_, is_missing)| *is_missing) {
        return Err(lacks(what));
    }
    if needs.contains(&Input::Metrics) {
        return Err(
            "a dump has no measurements; take `metricsUtilization` out to go by requests".into()
        );
    }
    if snapshot.budgets.is_empty() {
        terminal::warning(&format!("{} if the cluster has any", lacks("pdb")));
    }
    let nodes: BTreeSet<_> = snapshot.nodes.iter().map(|it| it.metadata.name.as_deref()).collect();
    let named = snapshot.pods.iter().filter_map(pod::node_name);
    let absent: BTreeSet<_> = named.filter(|name| !nodes.contains(&Some(name))).collect();
    if let Some(first) = absent.first() {
        terminal::warning(&format!(
            "the dump lacks {} of the nodes that its pods are on, such as {first}; most strategies pass over those pods",
            absent.len()
        ));
    }
    let specs = snapshot.pods.iter().filter_map(|pod| pod.spec.as_ref());
    let mut mounts = specs.flat_map(|spec| spec.volumes.iter().flatten());
    if mounts.any(|volume| volume.persistent_volume_claim.is_some()) {
        let by_volumes = needs.contains(&Input::Volumes);
        if (by_volumes || needs.contains(&Input::Claims)) && snapshot.claims.is_empty() {
            terminal::warning(&format!("pods mount claims, but {}", lacks("pvc")));
        }
        if by_volumes && snapshot.volumes.is_empty() {
            terminal::warning(&format!("a volume may tie its pod to a zone, but {}", lacks("pv")));
        }
    }
    Ok(())
}

fn advise(error: PlanError) -> String {
    match error {
        PlanError::NoPriorityClass(_) => {
            format!("{error}; add `priorityclasses` to the `kubectl get`")
        }
        _ => error.to_string(),
    }
}
