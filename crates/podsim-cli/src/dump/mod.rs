//! Reads what `kubectl get` or `kubectl cluster-info dump` wrote, one object at a time.

mod item;
mod lists;
mod logs;
mod spool;
mod time;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
pub use item::Item;
use item::Origin;
use lists::Lists;
use logs::Sections;
use podsim_kube::yaml::{self, Place};
pub use spool::Spool;
pub use time::{AgesFrom, Times, parse_now};
use walkdir::{DirEntry, WalkDir};

use crate::terminal;

/// A third more than Kubernetes supports.
pub const MAX_PODS: usize = 200_000;
const MAX_OBJECTS: usize = 1_000_000;
const MAX_FILE_BYTES: u64 = 8 << 30;

const SMALLER: &str = "dump fewer kinds or namespaces, or leave out finished pods with \
                       `--field-selector=status.phase!=Succeeded`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}")]
    Open { file: String, source: io::Error },
    #[error("{folder} holds no .json, .yaml or .yml file; {how}")]
    NoFiles { folder: String, how: &'static str },
    #[error("{file}:{line}:{column}: {cause}")]
    Content { file: String, line: u32, column: u32, cause: String },
    #[error("the dump has more than {limit} {what}, which is the limit; {SMALLER}")]
    TooMany { limit: usize, what: &'static str },
    #[error("cannot keep part of the dump in a temporary file; set TMPDIR to a folder with room")]
    Spool(#[source] io::Error),
}

/// What a command wants of a dump.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// Says how to make such a dump.
    pub how: &'static str,
    pub max_pods: usize,
}

/// Shows `visit` each object of the files and folders, and returns the times that they hold.
pub fn read(
    paths: &[PathBuf],
    wanted: Wanted,
    mut visit: impl FnMut(Item) -> Result<(), Error>,
) -> Result<Times, Error> {
    let mut reader = Reader {
        wanted,
        visit: &mut visit,
        times: Times::new(),
        versions: BTreeSet::new(),
        pods: 0,
        pieces: 0,
    };
    for path in paths {
        if !path.is_dir() {
            reader.file(path, Found::ByName)?;
            continue;
        }
        let files = files_in(path)?;
        if files.is_empty() {
            return Err(Error::NoFiles { folder: path.display().to_string(), how: wanted.how });
        }
        files.iter().try_for_each(|file| reader.file(file, Found::InFolder))?;
    }
    Ok(reader.times)
}

/// The name to show for a small file, or for `-`, and what it holds.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>), Error> {
    let file = name(path);
    match open(path).and_then(|source| yaml::read_bounded(source, yaml::MAX_BYTES)) {
        Ok(bytes) => Ok((file, bytes)),
        Err(source) => Err(Error::Open { file, source }),
    }
}

fn name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    Ok(Box::new(file))
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let message = format!(
        "it is larger than the limit of {} GiB; give `kubectl cluster-info dump` an \
         `--output-directory`, or {SMALLER}",
        MAX_FILE_BYTES >> 30
    );
    Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| Error::Open {
            file: name(error.path().unwrap_or(folder)),
            source: error.into(),
        })?;
        let extension = entry.path().extension().unwrap_or_default();
        let is_data = ["json", "yaml", "yml"].iter().any(|it| extension.eq_ignore_ascii_case(it));
        if is_data && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    ByName,
    /// It may be some other tool's.
    InFolder,
}

struct Reader<'a> {
    wanted: Wanted,
    visit: &'a mut dyn FnMut(Item) -> Result<(), Error>,
    times: Times,
    versions: BTreeSet<String>,
    pods: usize,
    pieces: usize,
}

impl Reader<'_> {
    fn file(&mut self, path: &Path, found: Found) -> Result<(), Error> {
        let file = name(path);
        let source = open(path).map_err(|source| Error::Open { file: file.clone(), source })?;
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut sections = Sections::new(BufReader::new(text));
        let (pieces_before, mut has_strangers) = (self.pieces, false);
        let mut origin = Origin { file: file.into(), lines_above: 0 };
        loop {
            self.section(&mut sections, &origin, &mut |reader, item| {
                if found == Found::InFolder && item.is_stranger() {
                    has_strangers = true;
                    return Ok(());
                }
                reader.accept(item)
            })?;
            origin.lines_above = sections.lines_above();
            match sections.skip_log().map_err(|cause| origin.wrong(Place::START, cause))? {
                ControlFlow::Continue(()) => origin.lines_above = sections.lines_above(),
                ControlFlow::Break(()) => break,
            }
        }
        let is_empty = self.pieces == pieces_before;
        if is_empty && found == Found::ByName {
            origin.lines_above = 0;
            return Err(
                origin.wrong(Place::START, format!("the input is empty; {}", self.wanted.how))
            );
        }
        if is_empty {
            terminal::warning(&format!("{} is empty", origin.file));
        } else if has_strangers {
            terminal::warning(&format!(
                "{}: passed over what is not a Kubernetes object",
                origin.file
            ));
        }
        Ok(())
    }

    fn section(
        &mut self,
        text: &mut dyn Read,
        origin: &Origin,
        accept: &mut dyn FnMut(&mut Self, Item) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut lists, mut outcome) = (Lists::default(), Ok(()));
        let read = yaml::stream(text, &mut |piece| {
            self.pieces += 1;
            outcome = at_most(self.pieces, MAX_OBJECTS, "objects")
                .and_then(|()| lists.unpack(piece, origin, &mut |item| accept(self, item)));
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome.and(read.map_err(|error| origin.wrong(error.place, error.cause)))
    }

    fn accept(&mut self, item: Item) -> Result<(), Error> {
        item.check(self.wanted.how)?;
        // `kubectl cluster-info dump -n kube-system` writes that namespace twice.
        if item.version().is_some_and(|version| !self.versions.insert(version)) {
            return Ok(());
        }
        self.pods += usize::from(item.type_() == ("", "Pod"));
        at_most(self.pods, self.wanted.max_pods, "pods")?;
        self.times.note(&item);
        (self.visit)(item)
    }
}

fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), Error> {
    if count > limit { Err(Error::TooMany { limit, what }) } else { Ok(()) }
}
