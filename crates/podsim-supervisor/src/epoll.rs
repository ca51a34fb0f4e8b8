//! Asks a program's epoll file for events from outside, which saves most of an idle program's stops.

use std::os::fd::{AsFd, OwnedFd};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd::Pid,
};

use crate::kernel;

#[derive(Default)]
pub struct Epolls {
    /// The process that was last asked about, and its handle.
    last: Option<(Pid, OwnedFd)>,
    /// Such a file tells of the signals of whoever asks, so to ask would lose the program its event.
    pub may_hold_a_signalfd: bool,
}

impl Epolls {
    /// Whether the file is known to have no events. Docker shares no files, so there it never is.
    pub fn is_quiet(&mut self, process: Pid, descriptor: i32) -> bool {
        !self.may_hold_a_signalfd && self.ask(process, descriptor) == Ok(0)
    }

    fn ask(&mut self, process: Pid, descriptor: i32) -> nix::Result<i32> {
        let handle = match &mut self.last {
            Some((id, handle)) if *id == process => handle,
            last => &mut last.insert((process, kernel::open_process(process)?)).1,
        };
        let file = kernel::share_file(handle.as_fd(), descriptor)?;
        let mut entry = [PollFd::new(file.as_fd(), PollFlags::POLLIN)];
        poll(&mut entry, PollTimeout::ZERO)
    }
}
