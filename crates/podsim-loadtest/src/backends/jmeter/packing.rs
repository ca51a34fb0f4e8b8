//! Test data as it is stored: its gzip, in base64 without padding.

use std::{
    borrow::Cow,
    io::{Read, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

/// A few kilobytes of gzip can stand for more than the controller has memory.
const MOST_MIB: usize = 32;
const GZIP: [u8; 3] = [0x1f, 0x8b, 8];
const GZIP_IN_BASE64: &[u8] = b"H4sI";

/// What a worker's first container runs. Not every `base64` does without the padding.
pub(super) const UNPACK: &str = r#"packed=/testdatatmp/testdata.csv.gz
{ cat "$packed"; case $(( $(wc -c <"$packed") % 4 )) in 2) printf ==;; 3) printf =;; esac; } |
  base64 -d | gunzip >/testdata/testdata.csv || fail "the test data could not be unpacked"
"#;

pub(super) fn pack(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let gzip = encoder.write_all(plain).and_then(|()| encoder.finish());
    STANDARD_NO_PAD.encode(gzip.expect("a write to memory cannot fail")).into_bytes()
}

/// Packs what is not packed yet.
pub(super) fn pack_once(data: &[u8]) -> Vec<u8> {
    match gzip_in(data) {
        _ if data.is_empty() => Vec::new(),
        Some(gzip) => STANDARD_NO_PAD.encode(gzip).into_bytes(),
        None => pack(data),
    }
}

/// Takes data that is packed, only gzipped, or plain.
pub(super) fn unpack(data: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let most_bytes = MOST_MIB << 20;
    let plain = match gzip_in(data) {
        None => Cow::Borrowed(data),
        Some(gzip) => {
            let mut plain = Vec::new();
            let read =
                MultiGzDecoder::new(&*gzip).take(most_bytes as u64 + 1).read_to_end(&mut plain);
            read.map_err(|error| format!("it starts as gzip does, but is damaged: {error}"))?;
            Cow::Owned(plain)
        }
    };
    match plain.len() > most_bytes {
        true => Err(format!("it is more than {MOST_MIB} MiB of CSV; use remote data")),
        false => Ok(plain),
    }
}

fn gzip_in(data: &[u8]) -> Option<Cow<'_, [u8]>> {
    if data.starts_with(&GZIP) {
        return Some(Cow::Borrowed(data));
    }
    if !data.starts_with(GZIP_IN_BASE64) {
        return None;
    }
    let mut text = data.to_vec();
    text.retain(|byte| !b"\r\n=".contains(byte));
    let is_base64 = text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte));
    // Base64 that is cut short is damaged gzip, and not a row of CSV.
    is_base64.then(|| STANDARD_NO_PAD.decode(text).map_or(Cow::Borrowed(&GZIP[..]), Cow::Owned))
}
