//! Runs a program on the run's virtual clock, under the supervisor.
//!
//! The program and the run take turns on one processor. The run's thread blocks while the program
//! works, so its paused clock stands still. The program gets its next turn at its own earliest
//! deadline, or as soon as the server has done something to one of its connections.

mod socket;
mod surroundings;

use std::{future::pending, process::ExitStatus, sync::Arc, time::Duration};

use futures::FutureExt;
use podsim_sim::{Connection, Pod};
use podsim_supervisor::{Error, Launch, News, Pause, Remark, State, Supervisor};
use tokio::{net::UnixListener, sync::Notify, task::yield_now};

use self::{
    socket::Socket,
    surroundings::{NAME_SERVER, ON_LOOPBACK, SERVICE, SERVICE_NAMES},
};
use crate::{
    AnyError, Program,
    cleanup::Remains,
    loopback::{self, credentials::Credentials},
    output::Lines,
};

const OR_THE_WALL_CLOCK: &str = "`podsim run --wall-clock` runs it in real time";
const OR_THE_NETWORK: &str =
    "start a mock beside it in the same command, or see `--allow-network` and `Sim::allow_network`";

pub(crate) async fn run(
    program: &Program,
    connection: Connection,
    pod: &Pod,
) -> Result<ExitStatus, AnyError> {
    let remains = Remains::new()?;
    let (kubeconfig, credentials) = (remains.kubeconfig(), Credentials::generate(&SERVICE_NAMES)?);
    let mut environment = program.environment(pod, &kubeconfig)?;
    surroundings::add_variables(&mut environment, &kubeconfig, pod);
    let working = pod.clone();
    let launch = Launch {
        command: program.words.clone(),
        environment,
        folder: program.folder.clone(),
        seed: pod.seed,
        epoch: pod.clock().clone().skewed(pod.skew).epoch().as_duration().unsigned_abs(),
        host_name: pod.name.clone(),
        stand_ins: surroundings::write_files(&kubeconfig, &credentials, pod)?,
        server_addresses: vec![SERVICE, ON_LOOPBACK],
        has_network: pod.has_network(),
        spin_limit: pod.stall_budget(),
        on_work: Arc::new(move || working.note_work()),
    };
    let (mut supervisor, listener) = match Supervisor::start(launch) {
        Ok(started) => started,
        Err(error) => return give_up(pod, error).await,
    };
    listener.set_nonblocking(true)?;
    let (listener, has_io) = (UnixListener::from_std(listener)?, Arc::new(Notify::new()));
    let accept = || async { Ok(Socket::new(listener.accept().await?.0, Arc::clone(&has_io))) };
    let credentials = Arc::new(credentials);
    let error = tokio::select! {
        biased;
        never = loopback::serve(accept, &credentials, connection) => match never {},
        ended = take_turns(&mut supervisor, &has_io, pod) => match ended {
            Ok(status) => return Ok(status),
            Err(error) => error,
        },
    };
    give_up(pod, error).await
}

async fn take_turns(
    supervisor: &mut Supervisor,
    has_io: &Notify,
    pod: &Pod,
) -> Result<ExitStatus, Error> {
    let (mut lines, mut news) = (Lines::of(pod), News::default());
    loop {
        // What else is due at this instant goes first, so that the program sees it in one turn.
        yield_now().await;
        pod.unpaused().await;
        news.now = pod.clock().elapsed();
        news.has_io |= has_io.notified().now_or_never().is_some();
        let Pause { state, output, remarks } = supervisor.run(std::mem::take(&mut news))?;
        lines.add(&output);
        remarks.into_iter().for_each(|remark| pass_on(remark, pod));
        let until = match state {
            State::Ended(status) => return Ok(status),
            State::Idle { until } => until.unwrap_or(Duration::MAX),
        };
        tokio::select! {
            biased;
            () = pod.terminating() => news.terminate = true,
            () = has_io.notified() => news.has_io = true,
            () = pod.clock().sleep(until.saturating_sub(pod.clock().elapsed())) => {}
        }
    }
}

fn pass_on(remark: Remark, pod: &Pod) {
    match remark {
        Remark::RandomAddresses => pod.may_not_repeat(
            "this system, like Docker by default, keeps the program's memory at random addresses",
        ),
        Remark::Interrupted => pod.may_not_repeat(
            "the program computed for seconds without a pause, and podsim interrupted it",
        ),
        Remark::UsedTheNetwork => pod.may_not_repeat("the program uses the real network"),
        Remark::Refused(NAME_SERVER) => {
            pod.warn(&format!(
                "asked for a host's address, and has no name server; {OR_THE_NETWORK}"
            ));
        }
        // A program may well try its companion before that listens.
        Remark::Refused(address) if address.ip().is_loopback() || address.ip().is_unspecified() => {
            pod.note(&format!("found nothing at {address} among its own ports; {OR_THE_NETWORK}"));
        }
        Remark::Refused(address) => pod.warn(&format!("was kept from {address}; {OR_THE_NETWORK}")),
    }
}

/// A program that cannot be started has failed. Any other error is not the program's.
async fn give_up(pod: &Pod, error: Error) -> Result<ExitStatus, AnyError> {
    let way_out = match error {
        Error::Start { .. } => return Err(error.into()),
        Error::Forbidden(_) => "a debugger, a sandbox or an emulator may forbid ptrace; ",
        Error::Spins(_) => "time passes only while a program waits, so look for a busy loop; ",
        Error::System(..) => "",
    };
    pod.cannot_run(&error.to_string(), &format!("{way_out}{OR_THE_WALL_CLOCK}"));
    pending().await
}
