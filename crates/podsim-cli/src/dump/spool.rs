//! Keeps values for later, in order and out of the way.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use super::Error;

/// What is more than this goes to a file that has no name, and so ends with the process.
const IN_MEMORY_BYTES: usize = 64 << 20;

/// A line of JSON for each value.
pub struct Spool<T> {
    lines: BufWriter<SpooledTempFile>,
    of: PhantomData<T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { lines: BufWriter::new(SpooledTempFile::new(IN_MEMORY_BYTES)), of: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn push(&mut self, value: &T) -> Result<(), Error> {
        let line = serde_json::to_string(value).map_err(failed)?;
        writeln!(self.lines, "{line}").map_err(failed)
    }

    pub fn drain<E: From<Error>>(self, mut visit: impl FnMut(T) -> Result<(), E>) -> Result<(), E> {
        let mut file = self.lines.into_inner().map_err(failed)?;
        file.rewind().map_err(failed)?;
        for line in BufReader::new(file).lines() {
            visit(serde_json::from_str(&line.map_err(failed)?).map_err(failed)?)?;
        }
        Ok(())
    }
}

fn failed(cause: impl Into<io::Error>) -> Error {
    Error::Spool(cause.into())
}
