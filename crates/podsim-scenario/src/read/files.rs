//! Turns any file into documents.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsim_kube::yaml::{self, Document, Node};
use walkdir::{DirEntry, WalkDir};

use crate::{Diagnostic, Origin};
use podsim_sim::diagnostic::{SecretPlaces, SourceFile};

pub(super) const MAX_SCENARIO_BYTES: usize = 16 << 20;

/// The YAML and JSON files in `folder`, and in the folders below it that are not hidden, by name.
pub(super) fn below(folder: &Path) -> impl Iterator<Item = io::Result<PathBuf>> {
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_type().is_dir() || !is_hidden(entry.path())
    };
    let has_the_ending = |path: &Path| {
        let ending = path.extension().unwrap_or_default();
        ["yaml", "yml", "json"].iter().any(|wanted| ending.eq_ignore_ascii_case(wanted))
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(is_searched).filter_map(move |entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && has_the_ending(entry.path()))
            .then(|| Ok(entry.into_path())),
        // Emacs locks a file with a hidden link that leads nowhere.
        Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => None,
        Err(error) => Some(Err(error.into())),
    })
}

pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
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
) -> Result<(Arc<SourceFile>, Vec<Document>), Unreadable> {
    let bytes = std::fs::File::open(path).and_then(|file| yaml::read_bounded(file, max_bytes));
    let bytes = bytes.map_err(|cause| Unreadable::Io(path.to_owned(), cause))?;
    parse(path, &bytes).map_err(Unreadable::Yaml)
}

pub(super) fn parse(
    path: &Path,
    bytes: &[u8],
) -> Result<(Arc<SourceFile>, Vec<Document>), Diagnostic> {
    let decoded = yaml::decode(bytes);
    let text = decoded.clone().unwrap_or_else(|_| String::from_utf8_lossy(bytes)).into_owned();
    let documents = decoded.and_then(|text| yaml::parse(&text));
    let mut places = BTreeSet::new();
    for document in documents.iter().flatten() {
        crate::secrets::find_places(&document.root, &mut places);
    }
    let may_hold_secrets =
        documents.is_err() && (text.contains("Secret") || text.contains("secret/"));
    let secrets = if may_hold_secrets { SecretPlaces::Anywhere } else { SecretPlaces::At(places) };
    let source = Arc::new(SourceFile { path: path.to_owned(), text, secrets });
    match documents {
        Ok(documents) => Ok((source, documents)),
        Err(error) => {
            Err(Diagnostic::error(Origin::new(&source, error.place), error.cause.to_string()))
        }
    }
}
