//! Tags as people type them.

use std::collections::BTreeMap;

use crate::FieldError;

const LONGEST_VALUE_BYTES: usize = 63;

/// Reads `key:value,key:value` for [`Spec::tags`](crate::Spec::tags). A later key wins.
pub fn parse_tags(text: &str) -> Result<BTreeMap<String, String>, FieldError> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(parse_tag).collect()
}

fn parse_tag(item: &str) -> Result<(String, String), FieldError> {
    let (key, value) = item.split_once(':').unwrap_or((item, ""));
    let problem = match (key.trim(), value.trim()) {
        ("", _) => "missing tag label",
        (_, "") => "missing tag value",
        (_, value) if value.len() > LONGEST_VALUE_BYTES => "tag value is too long",
        (key, value) => return Ok((key.to_owned(), value.to_owned())),
    };
    Err(FieldError::new("spec.tags", format!("{problem} in {item:?}")))
}
