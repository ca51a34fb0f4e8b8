//! A scenario's steps at a glance, which long manifests deny a reader of the file itself.

use serde_json::Value;

use crate::scenario::line_of;
use crate::timeline::clipped;
use crate::{Action, Step};

const MOST_NAMED: usize = 4;
const LONGEST_LINE: usize = 200;

/// A line for each step, in which an `apply` only names its objects.
pub(crate) fn outline(steps: &[Step]) -> String {
    let line = |step: &Step| match &step.action {
        Action::Apply(manifests) => format!("apply: {}", names(manifests)),
        _ => {
            let line = line_of(step);
            line.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(&line).to_owned()
        }
    };
    let lines = steps.iter().map(|step| format!("  - {}\n", clipped(&line(step), LONGEST_LINE)));
    format!("Steps:\n{}", lines.collect::<String>())
}

fn names(manifests: &[Value]) -> String {
    let name = |manifest: &Value| {
        let (kind, name) = (manifest["kind"].as_str(), manifest["metadata"]["name"].as_str());
        format!("{}/{}", kind.unwrap_or_default().to_lowercase(), name.unwrap_or_default())
    };
    let named = manifests.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match manifests.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
