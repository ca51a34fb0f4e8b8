//! Runs a policy against the cluster of the current kubeconfig, every five minutes.
//!
//! Usage: `deschedule POLICY [--evict]`. Without `--evict` it is one dry run.
//! `deschedule.rbac.yaml` grants what it needs.

use std::error::Error;
use std::time::Duration;

use podsim_evict::{Descheduler, Policy};
use podsim_kube::{Clock, printable};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (path, evicts) = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [path] => (path.clone(), false),
        [path, flag] if flag == "--evict" => (path.clone(), true),
        _ => return Err("usage: deschedule POLICY [--evict]".into()),
    };
    let policy: Policy = std::fs::read_to_string(path)?.parse()?;
    let mut config = kube::Config::infer().await?;
    // The client would take a budget's refusal for throttling, and wait it out.
    config.default_retry = false;
    let client = kube::Client::try_from(config)?;
    let mut descheduler = Descheduler::new(client, policy).dry_run(!evicts);
    let mode = if evicts { "" } else { "(dry run) " };
    loop {
        match descheduler.cycle(Clock::wall().now()).await {
            Ok(report) => report.attempts.iter().for_each(|attempt| {
                let (pod, outcome) = (&attempt.choice, &attempt.outcome);
                let line =
                    format!("{mode}{}/{} {outcome}: {}", pod.namespace, pod.name, pod.reason);
                println!("{}", printable(&line));
            }),
            Err(error) if evicts => eprintln!("{error:?}"),
            Err(error) => return Err(error.into()),
        }
        if !evicts {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_mins(5)).await;
    }
}
