//! Writes YAML, quoting the strings that YAML 1.1, and so kubectl, would take for something else.

use serde::Serialize;
pub use serde_saphyr::FlowMap;
use serde_saphyr::{FlowSeq, ser_options};

/// A value that has no YAML form.
#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct WriteError(#[from] serde_saphyr::SerializeError);

/// One YAML document that reads back as `value`, with fields in the order of their serialization.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String, WriteError> {
    let unfolded = ser_options! { folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(&value, unfolded)?)
}

/// `value` on one line, as it would stand within `[...]` or `{...}`.
pub fn to_line<T: Serialize + ?Sized>(value: &T) -> Result<String, WriteError> {
    let list = to_string(&FlowSeq([value].as_slice()))?;
    let item = list.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    Ok(item.unwrap_or(&list).to_owned())
}
