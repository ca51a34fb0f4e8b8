//! What field validation objects to. The real server words it by the sort of body.

use bytes::Bytes;

use crate::schema;

/// What is wrong with a body's text, though it parses.
#[derive(Clone, Debug)]
pub(crate) enum Flaws {
    /// The paths that a JSON object repeats, and its text.
    Json { duplicates: Vec<String>, text: Bytes },
    /// Complaints about a patch's own fields.
    Patch(Vec<String>),
    /// A line for each key that a YAML object repeats.
    Yaml(Vec<String>),
    /// The same for an apply, which is read as YAML even if it is JSON.
    Applied(Vec<String>),
}

impl Default for Flaws {
    fn default() -> Self {
        Self::Patch(Vec::new())
    }
}

impl Flaws {
    /// The warnings for these flaws and for the paths of `unknown` fields.
    pub(super) fn warnings(&self, unknown: Vec<String>) -> Vec<String> {
        match self {
            Self::Json { duplicates, text } => {
                schema::strict_findings(text, duplicates.clone(), unknown)
            }
            Self::Patch(own) | Self::Yaml(own) | Self::Applied(own) => {
                own.iter().cloned().chain(Self::of_unknown(unknown)).collect()
            }
        }
    }

    /// The message of strict validation, if there is anything to object to.
    pub(super) fn refusal(&self, unknown: Vec<String>) -> Option<String> {
        let yaml = |lines: &[String]| format!("yaml: unmarshal errors:\n  {}", lines.join("\n  "));
        let complaints = match self {
            Self::Applied(lines) if !lines.is_empty() => {
                return Some(format!(
                    "error strict decoding YAML: error converting YAML to JSON: {}",
                    yaml(lines)
                ));
            }
            Self::Yaml(lines) if !lines.is_empty() => {
                [vec![yaml(lines)], Self::of_unknown(unknown)].concat()
            }
            _ => self.warnings(unknown),
        };
        (!complaints.is_empty())
            .then(|| format!("strict decoding error: {}", complaints.join(", ")))
    }

    fn of_unknown(unknown: Vec<String>) -> Vec<String> {
        schema::strict_findings(&[], Vec::new(), unknown)
    }
}
