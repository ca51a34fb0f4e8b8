//! Runs a program as an ordinary process, on the machine's clock and network.

use std::process::{ExitStatus, Stdio};

use futures::future::join3;
use podsim_sim::{Connection, Pod};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

use crate::{
    AnyError, Program,
    cleanup::Remains,
    confinement::Confinement,
    loopback::{Endpoint, Kubeconfig},
    output::Lines,
};

pub(crate) async fn run(
    program: &Program,
    confinement: &Confinement,
    connection: Connection,
    pod: &Pod,
) -> Result<ExitStatus, AnyError> {
    pod.may_not_repeat("the program runs on the wall clock");
    if !pod.skew.is_zero() {
        pod.warn("runs on the wall clock, which `clockSkew` cannot change");
    }
    let endpoint = Endpoint::open().await?;
    let remains = Remains::new()?;
    let kubeconfig = remains.kubeconfig();
    Kubeconfig::write(&kubeconfig, &endpoint, pod.namespace())?.keep();
    let environment = program.environment(pod, &kubeconfig)?;
    let mut command =
        Command::from(confinement.command(&program.words, environment, &kubeconfig)?);
    program.folder.iter().for_each(|folder| _ = command.current_dir(folder));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = remains.start(&mut command)?;
    let (output, errors) = (forward(child.stdout.take(), pod), forward(child.stderr.take(), pod));
    let exit = async {
        let status = wait(&mut child, pod).await;
        // What the program left behind would keep the pipes open.
        drop(remains);
        status
    };
    tokio::select! {
        biased;
        (status, ..) = join3(exit, output, errors) => Ok(status?),
        never = endpoint.serve(connection) => match never {},
    }
}

#[cfg(unix)]
async fn wait(child: &mut Child, pod: &Pod) -> std::io::Result<ExitStatus> {
    use nix::{
        sys::signal::{SIGCONT, SIGSTOP, SIGTERM, kill, killpg},
        unistd::Pid,
    };

    let Some(leader) = child.id().map(|id| Pid::from_raw(id.cast_signed())) else {
        return child.wait().await;
    };
    // A signal fails only if the program has ended, which the next round finds.
    loop {
        tokio::select! {
            biased;
            status = child.wait() => return status,
            () = pod.terminating() => kill(leader, SIGTERM).unwrap_or_default(),
            () = pod.paused() => {
                let _ = killpg(leader, SIGSTOP);
                pod.unpaused().await;
                let _ = killpg(leader, SIGCONT);
            }
        }
    }
}

/// There are no signals here, so a program has no grace, and a pause only holds its request up.
#[cfg(not(unix))]
async fn wait(child: &mut Child, pod: &Pod) -> std::io::Result<ExitStatus> {
    tokio::select! {
        biased;
        status = child.wait() => return status,
        () = pod.terminating() => child.start_kill()?,
    }
    child.wait().await
}

async fn forward(pipe: Option<impl AsyncRead + Unpin>, pod: &Pod) -> Option<()> {
    let (mut pipe, mut lines, mut bytes) = (pipe?, Lines::of(pod), Vec::with_capacity(8192));
    while pipe.read_buf(&mut bytes).await.ok()? > 0 {
        lines.add(&bytes);
        bytes.clear();
    }
    None
}
