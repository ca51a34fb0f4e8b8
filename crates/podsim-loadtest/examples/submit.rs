//! Submits a test to the cluster of your kubeconfig, or prints the objects that it would get.
//!
//! ```sh
//! cargo run -p podsim-loadtest --example submit -- JMeter plan.jmx --pods 3 --data users.csv --dry-run
//! ```

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use podsim_loadtest::{LoadTest, Registry, Settings, Spec, Submission, parse_tags};

/// Submits a load test.
#[derive(Parser)]
struct Arguments {
    /// Fake, JMeter, Locust, K6 or Ghz.
    backend: String,
    /// The tool's script or plan.
    file: PathBuf,
    /// How many pods send load.
    #[arg(long, default_value_t = 1)]
    pods: i32,
    /// The tool's data.
    #[arg(long)]
    data: Option<PathBuf>,
    /// What separates the fields of JMeter's data.
    #[arg(long)]
    delimiter: Option<char>,
    /// Gives the first row of JMeter's data to every worker.
    #[arg(long)]
    repeat_header: bool,
    /// Labels for the test.
    #[arg(long, value_name = "KEY:VALUE,...", default_value = "")]
    tags: String,
    /// Replaces the tests of the same file.
    #[arg(long)]
    overwrite: bool,
    /// Prints the objects, and needs no cluster.
    #[arg(long)]
    dry_run: bool,
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let registry = Registry::new(Settings::from_env()?);
    let mut spec = Spec::new(&arguments.backend, arguments.pods, read(&arguments.file)?);
    spec.test_data = arguments.data.as_deref().map(read).transpose()?.unwrap_or_default();
    spec.csv.delimiter = arguments.delimiter;
    spec.csv.repeat_header = arguments.repeat_header;
    spec.tags = parse_tags(&arguments.tags)?;
    spec.overwrite = arguments.overwrite;

    if arguments.dry_run {
        let objects = registry.objects(&LoadTest::new("dry-run", spec))?;
        println!("{}", serde_json::to_string_pretty(&objects)?);
        return Ok(());
    }
    let test = Submission::new(spec).submit(kube::Client::try_default().await?, &registry).await?;
    test.status.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    println!("{}", test.metadata.name.unwrap_or_default());
    Ok(())
}
