//! Starts a program under the tracer, held before its exec.

use std::{
    env,
    ffi::{CString, OsStr, OsString},
    fs::File,
    io::{self, PipeReader, Write},
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, net::UnixListener},
    },
    path::{Path, PathBuf},
    process::ExitStatus,
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::{
        personality::{self, Persona},
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::{AccessFlags, access},
};

use crate::{
    Error, Launch, Remark, calls,
    clock::Clock,
    epoll::Epolls,
    failed_to,
    files::Files,
    kernel::{self, Child},
    network::Network,
    scheduler::{Machine, Scheduler},
    spin::SpinWatch,
    timers::Timers,
    tracer::Tracer,
};

/// A write that finds the pipe full may come back short, so the pipe is large.
const OUTPUT_BYTES: i32 = 1 << 20;

pub struct Started {
    pub scheduler: Scheduler,
    pub output: PipeReader,
    pub name: OsString,
}

pub fn start(launch: Launch) -> Result<(Started, UnixListener), Error> {
    let name = launch.command.first().cloned().unwrap_or_default();
    let (mut network, listener) =
        Network::new(launch.server_addresses.clone(), launch.has_network)?;
    // This holds for this thread alone, and for what it starts.
    if personality::set(Persona::ADDR_NO_RANDOMIZE).is_err() {
        network.remarks.push(Remark::RandomAddresses);
    }
    let clock = Clock::new(launch.epoch)?;
    let (tracer, output) = fork(&launch, &name)?;
    let machine = Machine {
        clock,
        random: fastrand::Rng::with_seed(launch.seed),
        timers: Timers::default(),
        network,
        files: Files::new(launch.stand_ins),
        epolls: Epolls::default(),
        host_name: launch.host_name,
    };
    Ok((Started { scheduler: Scheduler::new(tracer, machine), output, name }, listener))
}

/// Why a child ended before its exec.
pub fn failure(name: &OsStr, status: ExitStatus) -> Error {
    match status.code() {
        Some(kernel::FILTER_REFUSED) => Error::Forbidden(io::Error::other("seccomp is refused")),
        Some(errno) => cannot_start(name)(io::Error::from_raw_os_error(errno)),
        None => cannot_start(name)(io::Error::other(status.to_string())),
    }
}

fn cannot_start(name: &OsStr) -> impl Fn(io::Error) -> Error {
    |cause| Error::Start { program: name.to_owned(), cause }
}

fn fork(launch: &Launch, name: &OsStr) -> Result<(Tracer, PipeReader), Error> {
    let text =
        |text: &OsStr| CString::new(text.as_bytes()).map_err(|it| cannot_start(name)(it.into()));
    let variable =
        |(name, value): (&OsString, &OsString)| text(&[name.as_os_str(), value].join("=".as_ref()));
    let executable = text(find(name.as_ref()).map_err(cannot_start(name))?.as_os_str())?;
    let arguments = launch.command.iter().map(|word| text(word)).collect::<Result<Vec<_>, _>>()?;
    let environment = launch.environment.iter().map(variable).collect::<Result<Vec<_>, _>>()?;
    let folder = launch.folder.as_ref().map(|folder| text(folder.as_os_str())).transpose()?;
    let filter = calls::filter(launch.has_network).map_err(io::Error::other);

    let failed = failed_to("start a process");
    let input = File::open("/dev/null").map_err(&failed)?;
    let (output, written) = io::pipe().map_err(&failed)?;
    let (gate, mut opener) = io::pipe().map_err(&failed)?;
    fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map_err(|cause| failed(cause.into()))?;
    // A user who has many pipes gets the usual size.
    let _ = fcntl(&output, FcntlArg::F_SETPIPE_SZ(OUTPUT_BYTES));
    let child = Child {
        executable: &executable,
        arguments: &arguments,
        environment: &environment,
        folder: folder.as_deref(),
        streams: [input.as_fd(), written.as_fd(), written.as_fd()],
        gate: [gate.as_fd(), opener.as_fd()],
        filter: &filter.map_err(&failed)?,
    };
    let root = child.fork().map_err(|cause| failed(cause.into()))?;
    let tracer = Tracer::seize(root, SpinWatch::new(launch.spin_limit), launch.on_work.clone());
    let tracer = tracer.inspect_err(|_| {
        let _ = kill(root, Signal::SIGKILL).and_then(|()| waitpid(root, None));
    })?;
    opener.write_all(&[1]).map_err(&failed)?;
    Ok((tracer, output))
}

/// A bare name is looked for in this process's `PATH`, so the program's environment cannot choose it.
fn find(name: &Path) -> io::Result<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Ok(name.to_owned());
    }
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let mut places = env::split_paths(&folders).map(|folder| folder.join(name));
    let found = places.find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok());
    found.map_or(Err(io::Error::from_raw_os_error(libc::ENOENT)), std::path::absolute)
}
