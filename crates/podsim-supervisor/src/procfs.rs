//! What `/proc` says of a thread. It says nothing of one that has ended.

use std::{
    fs::{self, Metadata},
    os::{fd::RawFd, unix::fs::MetadataExt},
    path::PathBuf,
    time::Duration,
};

use nix::unistd::Pid;

/// The unit of processor time in `stat`.
const JIFFY: Duration = Duration::from_millis(10);

/// Names a socket or a pipe, whichever descriptors lead to it.
pub type Inode = u64;

/// The path by which a program opens one of this process's files.
pub fn own_file(descriptor: RawFd) -> String {
    format!("/proc/{}/fd/{descriptor}", std::process::id())
}

/// Where a thread's relative paths start: at this descriptor, or with `AT_FDCWD` where it works.
pub fn folder(thread: Pid, descriptor: i32) -> PathBuf {
    match descriptor {
        libc::AT_FDCWD => format!("/proc/{thread}/cwd").into(),
        _ => format!("/proc/{thread}/fd/{descriptor}").into(),
    }
}

pub fn file(thread: Pid, descriptor: u64) -> Option<Metadata> {
    fs::metadata(format!("/proc/{thread}/fd/{}", descriptor as i32)).ok()
}

pub fn inode(thread: Pid, descriptor: u64) -> Option<Inode> {
    file(thread, descriptor).map(|file| file.ino())
}

pub fn file_flags(thread: Pid, descriptor: u64) -> Option<i32> {
    let text = read(thread, &format!("fdinfo/{}", descriptor as i32))?;
    field(&text, "flags", 8).map(|flags| flags as i32)
}

pub fn process_of(thread: Pid) -> Option<Pid> {
    field(&read(thread, "status")?, "Tgid", 10).map(|id| Pid::from_raw(id as i32))
}

/// The letter of a thread's state, and the processor time that it has used.
pub fn activity(thread: Pid) -> Option<(char, Duration)> {
    let text = read(thread, "stat")?;
    let mut fields = text.rsplit_once(')')?.1.split_whitespace();
    let state = fields.next()?.chars().next()?;
    let jiffies = fields.skip(10).take(2).filter_map(|it| it.parse::<u32>().ok());
    Some((state, JIFFY * jiffies.fold(0, u32::saturating_add)))
}

/// Sets of signals, with bit 0 for signal 1.
#[derive(Default)]
pub struct Signals {
    /// Those that wait for the thread, and that it does not block.
    pub pending: u64,
    /// A traced thread is sent even these, which must not end its wait.
    pub ignored: u64,
}

pub fn signals(thread: Pid) -> Signals {
    let status = read(thread, "status").unwrap_or_default();
    let set = |name| field(&status, name, 16).unwrap_or_default();
    let harmless = [libc::SIGCHLD, libc::SIGURG, libc::SIGWINCH, libc::SIGCONT];
    let harmless: u64 = harmless.iter().map(|signal| 1 << (signal - 1)).sum();
    Signals {
        pending: (set("SigPnd") | set("ShdPnd")) & !set("SigBlk"),
        ignored: set("SigIgn") | (harmless & !set("SigCgt")),
    }
}

fn read(thread: Pid, name: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{thread}/task/{thread}/{name}")).ok()?;
    // A thread's name is any bytes.
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn field(text: &str, name: &str, radix: u32) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    u64::from_str_radix(value.trim(), radix).ok()
}
