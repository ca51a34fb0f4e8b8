//! The library through which programs read the clock without a system call, in place of the kernel's.
//!
//! It has `clock_gettime` alone. For all else, `getrandom` included, programs fall back on the system call.

use crate::arch::{ELF_MACHINE, VDSO_FUNCTION, VDSO_VERSION, vdso_code};

// Where each part starts.
const SEGMENTS: u64 = 0x40;
const DYNAMIC: u64 = 0x100;
const HASH: u64 = 0x200;
const SYMBOLS: u64 = 0x240;
const SYMBOL_VERSIONS: u64 = 0x280;
const VERSIONS: u64 = 0x2c0;
const STRINGS: u64 = 0x300;
const CODE: u64 = 0x400;

/// A field's value, and its width in bytes.
type Field = (u64, usize);

/// The ELF image, for a clock that is mapped `clock` bytes after its start.
pub fn image(clock: u64) -> Vec<u8> {
    let (version, version_hash) = VDSO_VERSION;
    let strings = format!("\0{VDSO_FUNCTION}\0{version}\0");
    let (function_name, version_name) = (1, VDSO_FUNCTION.len() as u64 + 2);
    let code = vdso_code((clock - CODE) as u32);
    let size = CODE + code.len() as u64;

    let identity = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
    let kind = [(identity, 8), (0, 8), (libc::ET_DYN.into(), 2), (ELF_MACHINE.into(), 2), (1, 4)];
    let tables = [(0, 8), (SEGMENTS, 8), (0, 8), (0, 4), (64, 2), (56, 2), (2, 2), (64, 2)];
    let segment = |kind: u32, access: u32, start, size, alignment| {
        let place = [start, start, start, size, size, alignment].map(|it| (it, 8));
        [&[(kind.into(), 4), (access.into(), 4)][..], &place].concat()
    };
    let dynamic = [
        [4, HASH],
        [5, STRINGS],
        [6, SYMBOLS],
        [10, strings.len() as u64],     // DT_STRSZ
        [11, 24],                       // DT_SYMENT
        [0x6fff_fff0, SYMBOL_VERSIONS], // DT_VERSYM
        [0x6fff_fffc, VERSIONS],        // DT_VERDEF
        [0x6fff_fffd, 1],               // DT_VERDEFNUM
        [0, 0],
    ];
    let segments = [
        segment(libc::PT_LOAD, libc::PF_R | libc::PF_X, 0, size, 4096),
        segment(libc::PT_DYNAMIC, libc::PF_R, DYNAMIC, size_of_val(&dynamic) as u64, 8),
    ];
    let (global_function, version_index) = (0x12, 2);
    let symbol = [(function_name, 4), (global_function, 2), (1, 2), (CODE, 8), (size - CODE, 8)];
    let definition =
        [(1, 2), (0, 2), (version_index, 2), (1, 2), (version_hash.into(), 4), (20, 4)];
    let dynamic: Vec<_> = dynamic.as_flattened().iter().map(|it| (*it, 8)).collect();

    let parts = [
        (0, pack(&[&kind[..], &tables].concat())),
        (SEGMENTS, pack(&segments.concat())),
        (DYNAMIC, pack(&dynamic)),
        // One bucket, which holds the second of two symbols. The first is always empty.
        (HASH, pack(&[(1, 4), (2, 4), (1, 4)])),
        (SYMBOLS + 24, pack(&symbol)),
        (SYMBOL_VERSIONS + 2, pack(&[(version_index, 2)])),
        (VERSIONS, pack(&definition)),
        (VERSIONS + 20, pack(&[(version_name, 4)])),
        (STRINGS, strings.into_bytes()),
        (CODE, code),
    ];
    parts.into_iter().fold(Vec::new(), |mut image, (start, bytes)| {
        image.resize(start as usize, 0);
        image.extend(bytes);
        image
    })
}

fn pack(fields: &[Field]) -> Vec<u8> {
    fields.iter().flat_map(|(value, width)| value.to_le_bytes().into_iter().take(*width)).collect()
}
