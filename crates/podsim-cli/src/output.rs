//! The files that a run writes. Each appears whole or not at all, and replaces no file of the user's.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

/// How much of an existing file is read to tell what it is.
const LOOK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Trace,
    Junit,
    Page,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {0} is not YAML; it will not be written to {path}", path = .1.display())]
    Yaml(Kind, PathBuf),
    #[error("the {0} will not replace {path}, which is not an earlier one; give another path, or remove the file", path = .1.display())]
    Foreign(Kind, PathBuf),
    #[error("the {0} and the {1} cannot both be written to {path}", path = .2.display())]
    Shared(Kind, Kind, PathBuf),
    #[error("cannot write the {0} to {path}", path = .1.display())]
    Write(Kind, PathBuf, #[source] io::Error),
}

pub struct Output {
    kind: Kind,
    path: PathBuf,
    /// A pipe or a device, which can only be written to as it is.
    stream: Option<File>,
}

impl Kind {
    fn wrote(self, text: &str) -> bool {
        match self {
            Self::Trace => text.starts_with(r#"{"t":"#),
            Self::Junit => text.starts_with("<?xml") && text.contains("<testsuites"),
            Self::Page => text.starts_with("<!doctype html>") && text.contains("<title>podsim<"),
        }
    }

    fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Trace => &["jsonl", "ndjson"],
            Self::Junit => &["xml"],
            Self::Page => &["html", "htm"],
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Trace => "trace",
            Self::Junit => "JUnit report",
            Self::Page => "page",
        })
    }
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

impl Output {
    /// Checks the path, so that a wrong one costs no run. `inputs` are the other paths of the call.
    pub fn open(kind: Kind, path: &Path, inputs: &[&Path]) -> Result<Self, Error> {
        if ends_in(path, &["yaml", "yml"]) {
            return Err(Error::Yaml(kind, path.to_owned()));
        }
        let failed = |cause| Error::Write(kind, path.to_owned(), cause);
        // `/dev/stdout` may lead to an ordinary file, which the shell has open.
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|it| path.starts_with(it));
        if is_descriptor || path.metadata().is_ok_and(|found| !found.is_file()) {
            let stream = File::options().append(true).open(path).map_err(failed)?;
            return Ok(Self { kind, path: path.to_owned(), stream: Some(stream) });
        }
        let output = Self { kind, path: resolved(path).map_err(failed)?, stream: None };
        if !output.may_replace(inputs).map_err(failed)? {
            return Err(Error::Foreign(kind, path.to_owned()));
        }
        output.draft()?;
        Ok(output)
    }

    /// `--trace a.json b.json` is a slip that would cost a scenario.
    fn may_replace(&self, inputs: &[&Path]) -> io::Result<bool> {
        let mut start = Vec::new();
        match File::open(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(true),
            file => file?.take(LOOK_BYTES).read_to_end(&mut start)?,
        };
        let text = String::from_utf8_lossy(&start);
        let is_input = inputs.iter().any(|it| it.canonicalize().is_ok_and(|it| it == self.path))
            || ["steps", "apiVersion"].iter().any(|key| text.contains(key));
        Ok(text.is_empty()
            || self.kind.wrote(&text)
            || ends_in(&self.path, self.kind.endings()) && !is_input)
    }

    pub fn keep_apart_from(&self, other: &Self) -> Result<(), Error> {
        match self.path == other.path && !self.is_stream() {
            true => Err(Error::Shared(self.kind, other.kind, self.path.clone())),
            false => Ok(()),
        }
    }

    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    /// A file to write bit by bit, for [`Self::publish`]. It has no name, so nothing can leave it behind.
    pub fn draft(&self) -> Result<File, Error> {
        let draft = self
            .stream
            .as_ref()
            .map_or_else(|| tempfile::tempfile_in(self.folder()), File::try_clone);
        draft.map_err(|cause| self.failed(cause))
    }

    pub fn publish(&self, mut draft: &File) -> Result<(), Error> {
        if self.is_stream() {
            return Ok(());
        }
        draft.rewind().map_err(|cause| self.failed(cause))?;
        self.write(draft)
    }

    pub fn write(&self, mut content: impl Read) -> Result<(), Error> {
        let written = match self.stream.as_ref() {
            Some(mut stream) => io::copy(&mut content, &mut stream).map(drop),
            None => self.replace(content),
        };
        written.map_err(|cause| self.failed(cause))
    }

    fn replace(&self, mut content: impl Read) -> io::Result<()> {
        // Made so, it has the permissions of any new file.
        let mut file =
            tempfile::Builder::new().make_in(self.folder(), |path| File::create_new(path))?;
        if let Ok(old) = self.path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        io::copy(&mut content, &mut file)?;
        file.persist(&self.path).map(drop).map_err(|error| error.error)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::Write(self.kind, self.path.clone(), cause)
    }
}

/// The path without links, so that a link is written through and two spellings are one.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|cause| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(cause)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}
