//! To open a named pipe waits in the kernel for its other end. No thread is left there, so a reader
//! and a writer would never meet.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt},
    },
    path::PathBuf,
};

use crate::{
    arch::Registers,
    calls::{Kind, kind_of},
    procfs,
    tracer::Thread,
};

/// A thread's wait for the other end of a named pipe.
pub struct Opening {
    path: PathBuf,
    /// The device and the inode.
    pipe: (u64, u64),
    is_to_write: bool,
}

impl Opening {
    /// The `registers` are those of a call that would wait. Of the calls with a path, only opening does.
    pub fn of(thread: &Thread, registers: &Registers) -> Option<Self> {
        let (folder, path, flags) = match (kind_of(registers.number())?, registers.arguments()) {
            (Kind::Paths(_), [path, flags, ..]) => (libc::AT_FDCWD, path, flags),
            (Kind::PathsAt(_), [folder, path, flags, ..]) => (folder as i32, path, flags),
            _ => return None,
        };
        let path = thread.memory.read_path(path).ok()?;
        let path = procfs::folder(thread.id, folder).join(OsStr::from_bytes(&path));
        let file = path.metadata().ok().filter(|it| it.file_type().is_fifo())?;
        let is_to_write = flags as i32 & libc::O_ACCMODE == libc::O_WRONLY;
        Some(Self { path, pipe: (file.dev(), file.ino()), is_to_write })
    }
}

/// Opens both ends of a pipe that has a reader and a writer waiting. Meanwhile neither has to wait.
pub fn join(openings: &[Opening]) -> Option<File> {
    let (writers, readers): (Vec<_>, Vec<_>) = openings.iter().partition(|it| it.is_to_write);
    let writer = writers.iter().find(|writer| readers.iter().any(|it| it.pipe == writer.pipe))?;
    File::options().read(true).write(true).open(&writer.path).ok()
}
