//! The signals that stop a command.

use std::io;

/// The exit code of a command that a signal has cut short.
const INTERRUPTED: i32 = 130;

/// Ends at SIGINT, SIGTERM or SIGHUP. The handlers are in place when this returns.
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    let interrupt = interrupt()?;
    #[cfg(unix)]
    let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    #[cfg(not(unix))]
    let mut hangup = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            biased;
            () = interrupt => {}
            _ = hangup.recv() => {}
        }
    })
}

/// From now on SIGINT and SIGTERM call `last_act`, and then end the process. SIGHUP stays as it is,
/// so that a long search survives under `nohup`.
pub fn before_exit(last_act: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let interrupt = runtime.block_on(async { interrupt() })?;
    std::thread::Builder::new().spawn(move || {
        runtime.block_on(interrupt);
        last_act();
        std::process::exit(INTERRUPTED);
    })?;
    Ok(())
}

#[cfg(unix)]
fn interrupt() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn interrupt() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
