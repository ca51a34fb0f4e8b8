//! The result for programs.

use podsim_kube::printable;

use super::snapshot::Explanation;

/// JSON that is also safe to show: JSON itself lets some control characters stand unescaped.
pub fn render(explanations: &[Explanation<'_>]) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(explanations)?;
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        let mut buffer = [0; 4];
        let text = &*character.encode_utf8(&mut buffer);
        if printable(text) == text {
            safe.push(character);
        } else {
            safe.extend(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    Ok(safe)
}
