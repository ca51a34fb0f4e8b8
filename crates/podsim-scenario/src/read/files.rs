//! Finds scenario files, and turns any file into documents.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsim_kube::yaml::{self, Document, Node};
use walkdir::{DirEntry, WalkDir};

use super::{Loaded, Mistakes};
use crate::diagnostic::Source;
use crate::{Diagnostic, Origin, Registry};

pub(super) const MAX_SCENARIO_BYTES: usize = 16 << 20;

/// The scenarios under some paths.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Those that are sound: in the order of the paths, and by name within a folder.
    pub scenarios: Vec<Loaded>,
    /// What is wrong with each of the others.
    pub mistakes: Vec<Mistakes>,
}

/// Reads each file, and every scenario in each folder and below it.
///
/// In a folder, hidden files and those that hold manifests are passed over. Finding no scenario
/// there is a mistake.
pub fn find(paths: &[impl AsRef<Path>], registry: &Registry) -> Found {
    let mut found = Found::default();
    for path in paths.iter().map(AsRef::as_ref) {
        let results = if path.is_dir() {
            in_folder(path, registry)
        } else {
            vec![super::load(path, registry)]
        };
        for result in results {
            match result {
                Ok(loaded) => found.scenarios.push(loaded),
                Err(mistakes) => found.mistakes.push(mistakes),
            }
        }
    }
    found
}

fn in_folder(folder: &Path, registry: &Registry) -> Vec<Result<Loaded, Mistakes>> {
    let nowhere = |message: String| Diagnostic::error(Origin::default(), message);
    let load = |file: io::Result<PathBuf>| {
        let path =
            file.map_err(|cause| nowhere(format!("cannot read {}: {cause}", folder.display())))?;
        let (source, documents) =
            read(&path, yaml::MAX_BYTES).map_err(|error| error.at(Origin::default()))?;
        if documents.first().is_some_and(|document| is_manifest(&document.root)) {
            return Ok(None);
        }
        super::interpret(source, documents, registry).map(Some)
    };
    let mut results: Vec<_> =
        below(folder, &["yaml", "yml"]).map(load).filter_map(Result::transpose).collect();
    if results.is_empty() {
        let error = nowhere(format!("there is no scenario in {}", folder.display()));
        results.push(Err(error
            .help("a scenario is a .yaml or .yml file with `version: 1` and `steps`")
            .into()));
    }
    results
}

/// The files in and below `folder` that are not hidden and have one of these endings, by name.
pub(super) fn below(folder: &Path, endings: &[&str]) -> impl Iterator<Item = io::Result<PathBuf>> {
    let visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let wanted = move |entry: &DirEntry| {
        let ending = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file()
            && endings.iter().any(|wanted| ending.eq_ignore_ascii_case(wanted))
    };
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible);
    entries
        .filter(move |entry| entry.as_ref().map_or(true, wanted))
        .map(|entry| Ok(entry?.into_path()))
}

pub(super) fn is_manifest(root: &Node) -> bool {
    root.get("apiVersion").is_some() && root.get("kind").is_some() && root.get("steps").is_none()
}

/// Why a file gave no documents.
pub(super) enum Unreadable {
    Io(PathBuf, io::Error),
    Yaml(Diagnostic),
}

impl Unreadable {
    /// The mistake, given the place that names the file.
    pub fn at(self, origin: Origin) -> Diagnostic {
        match self {
            Self::Yaml(mistake) => mistake,
            Self::Io(path, cause) => {
                let error =
                    Diagnostic::error(origin, format!("cannot read {}: {cause}", path.display()));
                let missing = cause.kind() == io::ErrorKind::NotFound;
                Diagnostic { help: missing.then(|| similar_file(&path)).flatten(), ..error }
            }
        }
    }
}

fn similar_file(path: &Path) -> Option<String> {
    let siblings = Path::new(".").join(path.parent()?).read_dir().ok()?;
    let mut names: Vec<_> =
        siblings.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.sort();
    let closest =
        podsim_kube::suggest(path.file_name()?.to_str()?, names.iter().map(String::as_str))?;
    Some(format!("did you mean `{closest}`?"))
}

pub(super) fn read(
    path: &Path,
    max_bytes: usize,
) -> Result<(Arc<Source>, Vec<Document>), Unreadable> {
    let bytes = std::fs::File::open(path).and_then(|file| yaml::read_bounded(file, max_bytes));
    let bytes = bytes.map_err(|cause| Unreadable::Io(path.to_owned(), cause))?;
    parse(path, &bytes).map_err(Unreadable::Yaml)
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<(Arc<Source>, Vec<Document>), Diagnostic> {
    let decoded = yaml::decode(bytes);
    let text = decoded.clone().unwrap_or_else(|_| String::from_utf8_lossy(bytes)).into_owned();
    let source = Arc::new(Source { path: path.to_owned(), text });
    match decoded.and_then(|text| yaml::parse(&text)) {
        Ok(documents) => Ok((source, documents)),
        Err(error) => {
            Err(Diagnostic::error(Origin::new(&source, error.place), error.cause.to_string()))
        }
    }
}
