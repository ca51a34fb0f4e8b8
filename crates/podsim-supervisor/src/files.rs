//! Shows the program other files at some paths, as mounts would, but with no need of a privilege.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    calls::{Call, Next, Waiting},
    clock::NEVER,
    procfs,
    tracer::Cut,
};

pub struct Files {
    /// Files and folders, each with what stands in for it.
    stand_ins: Vec<(PathBuf, PathBuf)>,
    last_path: Vec<u8>,
}

impl Files {
    pub fn new(stand_ins: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { stand_ins, last_path: Vec::new() }
    }

    /// The arguments with these `indices` are paths. They may each follow the descriptor of a folder.
    pub fn redirect(
        &mut self,
        call: &mut Call<'_>,
        indices: &[usize],
        have_folders: bool,
    ) -> Result<Next, Cut> {
        let mut arguments = call.arguments;
        for &index in indices {
            // The kernel knows best what to say of a path that cannot be read.
            let Ok(path) = call.memory.read_path(arguments[index]) else { continue };
            // Whoever asks for one path again and again waits for another thread to make that file.
            if path == self.last_path {
                call.was_fruitless()
            } else {
                call.named_another_file()
            }
            self.last_path = path;
            let path = Path::new(OsStr::from_bytes(&self.last_path));
            let folder = have_folders.then(|| call.int(index - 1));
            let stand_in =
                self.stand_in(path).or_else(|| self.stand_in(&self.resolve(call, folder, path)?));
            if let Some(stand_in) = stand_in {
                arguments[index] = call.memory.lend(index, stand_in.as_os_str().as_bytes())?;
            }
        }
        Ok(match arguments == call.arguments || call.attempt(arguments)?.is_some() {
            true => Next::Proceed,
            false => Next::Hold(Waiting::on_a_file(true), NEVER),
        })
    }

    fn stand_in(&self, path: &Path) -> Option<PathBuf> {
        self.stand_ins.iter().find_map(|(covered, stand_in)| {
            let rest = path.strip_prefix(covered).ok()?;
            Some(stand_in.iter().chain(rest).collect())
        })
    }

    /// The true form of a path that may lead to a covered file another way: from a working
    /// directory, or through a link. That takes time, so the path has to have the file's name.
    fn resolve(&self, call: &Call<'_>, folder: Option<i32>, path: &Path) -> Option<PathBuf> {
        let name = path.file_name()?;
        self.stand_ins.iter().find(|(covered, _)| covered.file_name() == Some(name))?;
        let base = procfs::folder(call.thread, folder.unwrap_or(libc::AT_FDCWD));
        Some(base.join(path.parent()?).canonicalize().ok()?.join(name))
    }
}
