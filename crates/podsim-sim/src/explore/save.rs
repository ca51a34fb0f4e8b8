//! Where shrunk failures are kept.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process, thread,
};

use podsim_kube::printable;

use super::environment;

/// Writes `text` to a YAML file named after `name`, and returns its path.
///
/// The folder is `PODSIM_FAILURES`; or else `podsim` in the cargo target folder that the program
/// runs from; or else `.podsim`. The name ends in a digest of the text, so that tests of the same
/// name keep a file each, and a failure that is found again makes no second one.
pub fn save(name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = environment::path("PODSIM_FAILURES").or_else(in_target);
    let digest =
        text.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    let file = format!("{:.100}-{digest:08x}.yaml", file_stem(name));
    let path = folder.unwrap_or_else(|| ".podsim".into()).join(file);
    write_whole(&path, text.as_bytes())?;
    std::path::absolute(&path)
}

/// The words of `name`, as any file system takes them.
pub fn file_stem(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    format!("{:.200}", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-"))
}

/// Makes the file and its folder. An error names the file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A file that was cut short might still be read, as another story.
    let unfinished = path.with_extension(format!("{}.{:?}", process::id(), thread::current().id()));
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&unfinished, bytes))
        .and_then(|()| fs::rename(&unfinished, path));
    written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Any text as a comment in YAML, with which a saved failure opens.
pub fn comment(text: &str) -> String {
    // YAML takes the first two for line breaks, and forbids the others.
    let text =
        printable(text).replace(['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'], " ");
    text.trim_end().lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}

fn in_target() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let is_target = |folder: &&Path| folder.join("CACHEDIR.TAG").exists();
    // Cargo tags the target folder, and may tag folders inside it too.
    Some(program.ancestors().take(5).filter(is_target).last()?.join("podsim"))
}
