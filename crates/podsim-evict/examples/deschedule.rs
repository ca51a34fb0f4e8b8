//! Runs a policy against the cluster of the current kubeconfig, every five minutes.
//!
//! Usage: `deschedule POLICY [--evict]`. Without `--evict` it is one dry run.
//! `deschedule.rbac.yaml` grants what it needs.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use podsim_evict::{Descheduler, Plugins, Policy, Report};
use podsim_kube::{Clock, printable};

const INTERVAL: Duration = Duration::from_mins(5);

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run()
        .await
        .inspect_err(|error| complain(&**error))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run() -> Result<(), Box<dyn Error>> {
    let (path, evicts) = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [path] => (path.clone(), false),
        [path, flag] if flag == "--evict" => (path.clone(), true),
        _ => return Err("usage: deschedule POLICY [--evict]".into()),
    };
    let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let policy = Policy::read(&bytes, &Plugins::default())?;
    let client = kube::Client::try_default().await?;
    let mut descheduler = Descheduler::new(client, policy).dry_run(!evicts);
    if !evicts {
        print(&descheduler.cycle(Clock::wall().now()).await?, "(dry run) ");
        return Ok(());
    }
    loop {
        match descheduler.cycle(Clock::wall().now()).await {
            Ok(report) => print(&report, ""),
            Err(error) => complain(&error),
        }
        descheduler.pause(INTERVAL).await;
    }
}

fn print(report: &Report, mode: &str) {
    let attempts = report.attempts.iter().map(|it| (&it.choice, it.outcome.to_string()));
    let spared = report.spared.iter().map(|it| (&it.choice, format!("spared, as {}", it.obstacle)));
    let pods = attempts
        .chain(spared)
        .map(|(pod, fate)| format!("{}/{} {fate}: {}", pod.namespace, pod.name, pod.reason));
    let notes = report.notes.iter().map(|note| format!("{}: {}", note.subject, note.text));
    pods.chain(notes).for_each(|line| println!("{mode}{}", printable(&line)));
}

fn complain(error: &(dyn Error + 'static)) {
    match error.source() {
        Some(cause) => eprintln!("{error}: {}", printable(&cause.to_string())),
        None => eprintln!("{error}"),
    }
}
