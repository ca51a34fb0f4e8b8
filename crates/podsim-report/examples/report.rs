//! Reports the pods of the cluster of your kubeconfig, or of the one that it runs in.
//!
//! ```sh
//! cargo run -p podsim-report --example report -- crates/podsim-report/examples/settings.yaml [URL or FILE]
//! kubectl run hello --labels report=true --restart Never --image busybox -- false
//! ```
//!
//! Events go to the webhook or the file, or else to standard output. `REPORT_AUTHORIZATION` is the
//! webhook's `authorization` header. Inside a cluster, run one replica as the service account of
//! `deploy/rbac.yaml`.
//!
//! Once it is stopped for good, run it with `--release` after the settings. That takes its finalizer
//! off the pods.

use std::{error::Error, process::ExitCode, time::Duration};

use podsim_report::{JsonLines, Sender, Settings, Watcher, Webhook};

type Outcome = Result<(), Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let started = start().await.inspect_err(|error| eprintln!("error: {error}"));
    if started.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn start() -> Outcome {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: report SETTINGS [URL, FILE or --release]")?;
    let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let settings = Settings::read(&bytes).map_err(|error| format!("{path}: {error}"))?;
    match arguments.next() {
        None => watch(JsonLines::new(tokio::io::stdout()), settings).await,
        Some(flag) if flag == "--release" => {
            let client = kube::Client::try_default().await?;
            println!("pods released: {}", podsim_report::release(client, &settings).await?);
            Ok(())
        }
        Some(flag) if flag.starts_with('-') => Err(format!("there is no flag {flag}").into()),
        Some(url) if url.contains("://") => {
            let mut webhook = Webhook::new(&url)?;
            if let Ok(credentials) = std::env::var("REPORT_AUTHORIZATION") {
                webhook = webhook.header("authorization", &credentials)?;
            }
            watch(webhook, settings).await
        }
        Some(file) => {
            let lines = JsonLines::append(&file).await;
            watch(lines.map_err(|error| format!("cannot open {file}: {error}"))?, settings).await
        }
    }
}

async fn watch(sender: impl Sender, settings: Settings) -> Outcome {
    let client = kube::Client::try_default().await?;
    Watcher::new(client, sender, settings).run_until(stop()?, Duration::from_secs(10)).await;
    Ok(())
}

/// Ctrl-C, or the kubelet's SIGTERM.
fn stop() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(async move {
        #[cfg(unix)]
        let terminated = terminate.recv();
        #[cfg(not(unix))]
        let terminated = std::future::pending::<()>();
        tokio::select! {
            _ = terminated => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}
