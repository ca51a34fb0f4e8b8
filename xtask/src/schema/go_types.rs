//! Reads the type descriptions that Go's `reflect` package needs from a 64-bit ELF binary.
//!
//! They hold what OpenAPI leaves out: which fields are pointers, and each field's `json` and
//! `protobuf` tags. The offsets below are those of `internal/abi` in Go 1.25.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

const FLAGS: usize = 20;
const KIND: usize = 23;
const NAME: usize = 40;
/// What follows the common header: a pointer's or slice's element, or a map's key.
const ELEMENT: usize = 48;
const MAP_VALUE: usize = 56;
const FIELDS: usize = 56;
const FIELD_COUNT: usize = 64;
const PACKAGE: usize = 80;
const STRUCT_SIZE: usize = 96;
const FIELD_SIZE: usize = 24;

const HAS_PACKAGE_AND_NAME: u8 = 0b101;
const NAME_HAS_EXTRA_STAR: u8 = 0b10;
const NAME_HAS_TAG: u8 = 0b10;
const KIND_STRUCT: u8 = 25;

/// The section of a binary that holds its types.
pub struct Binary<'a> {
    bytes: &'a [u8],
    address: usize,
}

/// A type, as its offset in that section.
#[derive(Clone, Copy)]
pub struct GoType(usize);

pub enum Kind {
    Primitive(&'static str),
    Pointer(GoType),
    Slice(GoType),
    Map(GoType),
    Struct,
}

pub struct GoField<'a> {
    pub ty: GoType,
    tags: &'a str,
}

impl<'a> GoField<'a> {
    /// The comma-separated parts of one tag, such as `json`.
    pub fn tag(&self, key: &str) -> Vec<&'a str> {
        let value =
            self.tags.split_once(&format!("{key}:\"")).and_then(|(_, rest)| rest.split('"').next());
        value.map(|value| value.split(',').collect()).unwrap_or_default()
    }
}

fn number(bytes: &[u8], at: usize, size: usize) -> Result<usize> {
    let bytes = bytes.get(at..).and_then(|rest| rest.get(..size)).context("offset out of range")?;
    Ok(bytes.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

impl<'a> Binary<'a> {
    pub fn open(elf: &'a [u8]) -> Result<Self> {
        anyhow::ensure!(elf.starts_with(b"\x7fELF\x02\x01"), "not a 64-bit little-endian ELF file");
        let (headers, count) = (number(elf, 0x28, 8)?, number(elf, 0x3c, 2)?);
        let header = |index: usize, at, size| number(elf, headers + 64 * index + at, size);
        let names = header(number(elf, 0x3e, 2)?, 24, 8)?;
        // Only position-independent binaries have the first.
        for wanted in [&b".data.rel.ro\0"[..], b".rodata\0"] {
            for index in 0..count {
                if elf
                    .get(names + header(index, 0, 4)?..)
                    .is_some_and(|name| name.starts_with(wanted))
                {
                    let (start, size) = (header(index, 24, 8)?, header(index, 32, 8)?);
                    let bytes = elf.get(start..start + size).context("truncated section")?;
                    return Ok(Self { bytes, address: header(index, 16, 8)? });
                }
            }
        }
        anyhow::bail!("no read-only data section")
    }

    /// Every named struct, by the name that OpenAPI gives it.
    pub fn structs(&self) -> BTreeMap<String, GoType> {
        let candidates =
            (0..self.bytes.len().saturating_sub(STRUCT_SIZE)).step_by(8).filter(|&at| {
                self.bytes[at + KIND] & 31 == KIND_STRUCT
                    && self.bytes[at + FLAGS] & HAS_PACKAGE_AND_NAME == HAS_PACKAGE_AND_NAME
                    && self.pointer(at + FIELDS).is_ok_and(|fields| fields == at + STRUCT_SIZE)
            });
        candidates
            .filter_map(|at| Some((self.openapi_name(GoType(at)).ok()?, GoType(at))))
            .collect()
    }

    /// Such as `io.k8s.api.core.v1.Pod`, for a struct.
    pub fn openapi_name(&self, ty: GoType) -> Result<String> {
        let (package, _) = self.text(number(self.bytes, ty.0 + PACKAGE, 4)? + 1)?;
        let (host, path) = package.split_once('/').context("a standard package")?;
        let (_, name) = self.name(ty)?.split_once('.').context("an unqualified name")?;
        Ok(host.rsplit('.').chain(path.split('/')).chain([name]).collect::<Vec<_>>().join("."))
    }

    /// As Go prints it, such as `[]v1.Container`.
    pub fn name(&self, ty: GoType) -> Result<&'a str> {
        let (name, _) = self.text(number(self.bytes, ty.0 + NAME, 4)? + 1)?;
        let starred = self.byte(ty.0 + FLAGS)? & NAME_HAS_EXTRA_STAR != 0;
        Ok(name.strip_prefix('*').filter(|_| starred).unwrap_or(name))
    }

    pub fn kind(&self, ty: GoType) -> Result<Kind> {
        Ok(match self.byte(ty.0 + KIND)? & 31 {
            1 => Kind::Primitive("bool"),
            5 => Kind::Primitive("int32"),
            6 => Kind::Primitive("int64"),
            8 => Kind::Primitive("uint8"),
            14 => Kind::Primitive("float64"),
            21 => Kind::Map(GoType(self.pointer(ty.0 + MAP_VALUE)?)),
            22 => Kind::Pointer(GoType(self.pointer(ty.0 + ELEMENT)?)),
            23 => Kind::Slice(GoType(self.pointer(ty.0 + ELEMENT)?)),
            24 => Kind::Primitive("string"),
            KIND_STRUCT => Kind::Struct,
            other => anyhow::bail!("{} has the unsupported kind {other}", self.name(ty)?),
        })
    }

    pub fn fields(&self, ty: GoType) -> Result<Vec<GoField<'a>>> {
        let first = self.pointer(ty.0 + FIELDS)?;
        let field = |index| {
            let name = self.pointer(first + index * FIELD_SIZE)?;
            let (_, end) = self.text(name + 1)?;
            let tags = if self.byte(name)? & NAME_HAS_TAG != 0 { self.text(end)?.0 } else { "" };
            Ok(GoField { ty: GoType(self.pointer(first + index * FIELD_SIZE + 8)?), tags })
        };
        (0..number(self.bytes, ty.0 + FIELD_COUNT, 8)?).map(field).collect()
    }

    fn byte(&self, at: usize) -> Result<u8> {
        self.bytes.get(at).copied().context("offset out of range")
    }

    fn pointer(&self, at: usize) -> Result<usize> {
        number(self.bytes, at, 8)?.checked_sub(self.address).context("pointer out of the section")
    }

    /// A text after its length, a varint; and where it ends.
    fn text(&self, mut at: usize) -> Result<(&'a str, usize)> {
        let mut length = 0;
        for shift in [0, 7, 14] {
            let byte = self.byte(at)?;
            at += 1;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let text = self.bytes.get(at..at + length).context("text out of range")?;
        Ok((str::from_utf8(text)?, at + length))
    }
}
