//! Makes text from a file or a cluster safe to show.

use std::borrow::Cow;

/// `text` with whatever could steer a terminal spelt out, as `\u{1b}`. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_terminal(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// `text` as one word for a POSIX shell.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./:".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn steers_terminal(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_spelt_out_and_other_text_stays() {
        assert_eq!(
            super::printable("é\n\u{1b}[2J\r\u{9b}\u{202e}"),
            "é\n\\u{1b}[2J\\r\\u{9b}\\u{202e}"
        );
    }
}
