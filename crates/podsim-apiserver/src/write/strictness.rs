//! What field validation objects to. The real server words it by the sort of body.

use crate::{Flaws, schema};

/// The warnings for these flaws and for the paths of `unknown` fields.
pub(super) fn warnings(flaws: &Flaws, unknown: Vec<String>) -> Vec<String> {
    match flaws {
        Flaws::Json { duplicates, text } => {
            schema::strict_findings(text, duplicates.clone(), unknown)
        }
        Flaws::Patch(own) | Flaws::Yaml(own) | Flaws::Applied(own) => {
            own.iter().cloned().chain(of_unknown(unknown)).collect()
        }
    }
}

/// The message of strict validation, if there is anything to object to.
pub(super) fn refusal(flaws: &Flaws, unknown: Vec<String>) -> Option<String> {
    let yaml = |lines: &[String]| format!("yaml: unmarshal errors:\n  {}", lines.join("\n  "));
    let complaints = match flaws {
        Flaws::Applied(lines) if !lines.is_empty() => {
            return Some(format!(
                "error strict decoding YAML: error converting YAML to JSON: {}",
                yaml(lines)
            ));
        }
        Flaws::Yaml(lines) if !lines.is_empty() => {
            [vec![yaml(lines)], of_unknown(unknown)].concat()
        }
        _ => warnings(flaws, unknown),
    };
    (!complaints.is_empty()).then(|| format!("strict decoding error: {}", complaints.join(", ")))
}

fn of_unknown(unknown: Vec<String>) -> Vec<String> {
    schema::strict_findings(&[], Vec::new(), unknown)
}
