//! The server's end of a program's connection, which tells when the program has something to notice.

use std::{
    io::{self, IoSlice},
    os::fd::AsRawFd,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use nix::sys::socket::{Shutdown, shutdown};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::UnixStream,
    sync::Notify,
};

/// A socket that is too full to write to holds more than this: some 70 of the smallest TLS records.
const MUCH: usize = 1024;

pub(super) struct Socket {
    stream: UnixStream,
    has_io: Arc<Notify>,
    /// How much has been read since the program was last told.
    untold: usize,
}

impl Socket {
    pub fn new(stream: UnixStream, has_io: Arc<Notify>) -> Self {
        Self { stream, has_io, untold: 0 }
    }

    fn tell(&mut self) -> Pin<&mut UnixStream> {
        self.untold = 0;
        self.has_io.notify_one();
        Pin::new(&mut self.stream)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(task, buffer);
        self.untold += buffer.filled().len() - before;
        if self.untold >= MUCH {
            self.tell();
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(task, slices);
        if written.is_ready() {
            self.tell();
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.tell().poll_shutdown(task)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // To close is not enough: a child that another run has just forked holds the socket too.
        let _ = shutdown(self.tell().as_raw_fd(), Shutdown::Both);
    }
}
