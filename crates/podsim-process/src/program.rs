//! Starts a program, serves it the cluster, and passes its output on.

use std::{
    collections::VecDeque,
    error::Error,
    ffi::OsString,
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use podsim_sim::{Actor, Connection, Running};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::Command,
    sync::mpsc,
};

use crate::{
    InReach,
    cleanup::ProcessGroup,
    confinement::Confinement,
    loopback::{Endpoint, Kubeconfig},
};

const LONGEST_LINE_BYTES: u64 = 4096;
/// How much of its output the report of a failed start quotes.
const LAST_LINES: usize = 15;

/// A command line, as an [`Actor`]. It needs a run on the wall clock that may use the network.
#[derive(Clone)]
pub struct Program {
    command: Arc<[OsString]>,
    confinement: Arc<Confinement>,
}

type Exit = Result<ExitStatus, Box<dyn Error + Send + Sync>>;

enum Output {
    Line(String),
    Exit(Exit),
}

impl Program {
    /// `command` is the executable and its arguments.
    ///
    /// # Errors
    /// If the user's own kubeconfig cannot be hidden from the program, unless it `is_unconfined`.
    pub fn new(command: &[OsString], is_unconfined: bool) -> Result<Self, InReach> {
        let confinement = Arc::new(Confinement::for_this_machine(command, is_unconfined)?);
        Ok(Self { command: command.into(), confinement })
    }

    /// Whether the program runs although the user's kubeconfig cannot be hidden from it.
    pub fn is_unconfined(&self) -> bool {
        self.confinement.is_waived
    }

    async fn run(&self, connection: Connection, sender: &mpsc::Sender<Output>) -> Exit {
        let endpoint = Endpoint::open().await?;
        let (mut child, group) = ProcessGroup::start(|kubeconfig| {
            Kubeconfig::write(kubeconfig, &endpoint, connection.default_namespace())?.keep();
            let mut command = Command::from(self.confinement.command(&self.command, kubeconfig)?);
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
            Ok(command)
        })?;
        let output = futures::future::join(
            forward(child.stdout.take(), sender),
            forward(child.stderr.take(), sender),
        );
        let exit = async {
            let status = child.wait().await;
            // What the program left behind would keep the pipes open.
            drop(group);
            status
        };
        tokio::select! {
            biased;
            (status, _) = futures::future::join(exit, output) => Ok(status?),
            never = endpoint.serve(connection) => match never {},
        }
    }
}

impl Actor for Program {
    fn start(&self, connection: Connection) -> Running {
        let (program, (sender, output)) = (self.clone(), mpsc::channel(64));
        let task = tokio::spawn(async move {
            let exit = program.run(connection, &sender).await;
            // The run may be over.
            let _ = sender.send(Output::Exit(exit)).await;
        });
        Running { exit: Box::pin(log_until_exit(output)), kill: Box::new(move || task.abort()) }
    }

    fn is_a_process(&self) -> bool {
        true
    }
}

async fn log_until_exit(mut output: mpsc::Receiver<Output>) -> Result<(), String> {
    let mut last_lines = VecDeque::new();
    loop {
        match output.recv().await {
            Some(Output::Line(line)) => {
                tracing::info!("{line}");
                last_lines.push_back(format!("\n  {line}"));
                last_lines.drain(..last_lines.len().saturating_sub(LAST_LINES));
            }
            Some(Output::Exit(Ok(status))) if !status.success() => {
                return Err(format!("it ended with {status}{}", String::from_iter(last_lines)));
            }
            Some(Output::Exit(Err(cause))) => return Err(cause.to_string()),
            Some(Output::Exit(Ok(_))) | None => return Ok(()),
        }
    }
}

async fn forward(
    pipe: Option<impl AsyncRead + Unpin>,
    sender: &mpsc::Sender<Output>,
) -> Option<()> {
    let mut pipe = BufReader::new(pipe?);
    loop {
        let mut line = Vec::new();
        if (&mut pipe).take(LONGEST_LINE_BYTES).read_until(b'\n', &mut line).await.ok()? == 0 {
            return None;
        }
        sender
            .send(Output::Line(String::from_utf8_lossy(&line).trim_end().to_owned()))
            .await
            .ok()?;
    }
}
