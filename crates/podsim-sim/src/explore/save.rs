//! Where shrunk failures are kept.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process, thread,
};

/// Writes `text` to a YAML file named after `name`, and returns its path.
///
/// The folder is `PODSIM_FAILURES`; or else `podsim` in the cargo target folder that the program
/// runs from; or else `.podsim`. The name ends in a digest of the text, so that tests of the same
/// name keep a file each, and a failure that is found again makes no second one.
pub fn save(name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = env::var_os("PODSIM_FAILURES").filter(|folder| !folder.is_empty());
    let folder = folder.map(PathBuf::from).or_else(in_target).unwrap_or_else(|| ".podsim".into());
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let digest =
        text.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    let path = folder.join(format!("{stem:.100}-{digest:08x}.yaml"));
    // A file that was cut short might still be read, as another story.
    let unfinished = path.with_extension(format!("{}.{:?}", process::id(), thread::current().id()));
    let written = fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&unfinished, text))
        .and_then(|()| fs::rename(&unfinished, &path));
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    written.map_err(named)?;
    std::path::absolute(&path)
}

fn in_target() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let is_target = |folder: &&Path| folder.join("CACHEDIR.TAG").exists();
    // Cargo tags the target folder, and may tag folders inside it too.
    Some(program.ancestors().take(5).filter(is_target).last()?.join("podsim"))
}
