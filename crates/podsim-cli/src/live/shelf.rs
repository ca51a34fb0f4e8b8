//! The folder in which real histories are kept: `scenarios/a/b.yaml` has its own as `a/b.real` there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use podsim_kube::yaml;
use podsim_live::History;
use podsim_scenario::Loaded;

pub struct Shelf(PathBuf);

impl Shelf {
    pub fn create(folder: &Path, scenarios: &[Loaded]) -> Result<Self, String> {
        fs::create_dir_all(folder)
            .map_err(|cause| format!("cannot create {}: {cause}", folder.display()))?;
        Self::open(folder, scenarios)
    }

    pub fn open(folder: &Path, scenarios: &[Loaded]) -> Result<Self, String> {
        fs::read_dir(folder)
            .map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
        let (shelf, mut owners) = (Self(folder.to_owned()), BTreeMap::new());
        for loaded in scenarios {
            if let Some(other) = owners.insert(shelf.path(loaded), &loaded.path) {
                let (one, other, path) =
                    (loaded.path.display(), other.display(), shelf.path(loaded));
                return Err(format!(
                    "{other} and {one} would share the history {}",
                    path.display()
                ));
            }
        }
        Ok(shelf)
    }

    pub fn has(&self, loaded: &Loaded) -> bool {
        self.path(loaded).exists()
    }

    pub fn read(&self, loaded: &Loaded) -> Result<Option<History>, String> {
        let path = self.path(loaded);
        let failed =
            |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
        match File::open(&path).and_then(|file| yaml::read_bounded(file, yaml::MAX_BYTES)) {
            Ok(bytes) => History::read(&bytes).map(Some).map_err(|cause| failed(&cause)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(failed(&cause)),
        }
    }

    /// The older history stays until the new one is whole.
    pub fn write(&self, loaded: &Loaded, history: &History) -> Result<(), String> {
        let path = self.path(loaded);
        let unfinished = path.with_extension("real.new");
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
            fs::write(&unfinished, history.to_string())?;
            fs::rename(&unfinished, &path)
        };
        write().map_err(|cause| format!("cannot write {}: {cause}", path.display()))
    }

    /// Outside a folder named `scenarios`, only the file's name counts.
    fn path(&self, loaded: &Loaded) -> PathBuf {
        let path = fs::canonicalize(&loaded.path).unwrap_or_else(|_| loaded.path.clone());
        let root = path.ancestors().skip(1).find(|folder| folder.ends_with("scenarios"));
        let below = root.or(path.parent()).and_then(|root| path.strip_prefix(root).ok());
        self.0.join(below.unwrap_or(&path)).with_extension("real")
    }
}
