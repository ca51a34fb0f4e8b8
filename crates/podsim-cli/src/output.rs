//! The files that a run writes. They are opened first, so that a wrong path costs no run.

use std::{
    error::Error,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

pub struct Output {
    what: &'static str,
    path: PathBuf,
    pub file: File,
}

impl Output {
    pub fn open(what: &'static str, path: Option<&Path>) -> Result<Option<Self>, String> {
        let Some(path) = path else { return Ok(None) };
        // `--trace a.yaml b.yaml` is a slip that would cost a scenario.
        if path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
            return Err(format!(
                "the {what} is not YAML; it will not be written to {}",
                path.display()
            ));
        }
        let file = File::create(path).map_err(|cause| failure(what, path, &cause))?;
        Ok(Some(Self { what, path: path.to_owned(), file }))
    }

    pub fn fill(mut self, text: Result<String, impl Error>) -> Result<(), String> {
        let text = text.map_err(|cause| failure(self.what, &self.path, &cause))?;
        self.file.write_all(text.as_bytes()).map_err(|cause| failure(self.what, &self.path, &cause))
    }
}

fn failure(what: &str, path: &Path, cause: &dyn Error) -> String {
    format!("cannot write the {what} to {}: {cause}", path.display())
}
