//! Field names and types. No table is read yet, so every field is kept.

use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Schema;

#[derive(Debug, thiserror::Error)]
#[error("undecodable")]
pub(crate) struct DecodeError;

impl DecodeError {
    pub fn converting(&self) -> String {
        self.to_string()
    }
}

impl Schema {
    pub fn builtin(_: &str, _: &str, _: &str) -> Option<Self> {
        Some(Self)
    }
    pub fn custom(_: &Value) -> Self {
        Self
    }
    pub fn decode(&self, _: &mut Value) -> Result<Vec<String>, DecodeError> {
        Ok(Vec::new())
    }
}

pub(crate) fn strict_findings(_: &[u8], _: Vec<String>, unknown: Vec<String>) -> Vec<String> {
    unknown
}

pub(crate) mod go {
    pub fn to_json(value: &serde_json::Value) -> String {
        value.to_string()
    }
}
