//! A sink that is a file or a stream.

use std::{
    io::{self, SeekFrom},
    path::Path,
};

use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt},
};

use super::{Batch, SendError, Sender};

/// Writes each event as a line of JSON.
///
/// A write that is cut short leaves a broken line. Its event follows whole on a later one.
#[derive(Debug)]
pub struct JsonLines<W> {
    writer: W,
    /// A second handle, if the writer is a file on a disk.
    disk: Option<File>,
    is_mid_line: bool,
}

impl<W> JsonLines<W> {
    /// Writes to `writer`, such as `tokio::io::stdout()`. An event is delivered once it is flushed.
    pub fn new(writer: W) -> Self {
        Self { writer, disk: None, is_mid_line: false }
    }
}

impl JsonLines<File> {
    /// Appends to a file, which is made if need be. An event is delivered once it is on the disk.
    pub async fn append(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path).await?;
        let metadata = file.metadata().await?;
        if !metadata.is_file() {
            return Ok(Self::new(file));
        }
        let mut is_mid_line = false;
        if metadata.len() > 0 {
            file.seek(SeekFrom::End(-1)).await?;
            is_mid_line = file.read_u8().await? != b'\n';
        }
        Ok(Self { disk: Some(file.try_clone().await?), writer: file, is_mid_line })
    }
}

impl<W: AsyncWrite + Unpin> JsonLines<W> {
    async fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        // This stays set if the write fails, or is dropped.
        if std::mem::replace(&mut self.is_mid_line, true) {
            self.writer.write_all(b"\n").await?;
        }
        self.writer.write_all(lines).await?;
        self.writer.flush().await?;
        self.is_mid_line = false;
        match &self.disk {
            Some(file) => file.sync_data().await,
            None => Ok(()),
        }
    }
}

impl<W: AsyncWrite + Unpin + Send + 'static> Sender for JsonLines<W> {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let written = self.write(&batch.to_json_lines()).await;
        written.map_err(|error| SendError::Unavailable(error.into()))
    }
}
