//! Finds phrases in a message by whole words, so that no name or path can pass for one.

const PUNCTUATION: &[char] = &[':', ',', '.', ';', '(', ')', '[', ']', '{', '}', '?'];
const QUOTES: [char; 2] = ['"', '`'];

/// A message in lower case, without punctuation. A quoted name keeps its quotes.
pub(in crate::diagnosis) struct Words(Vec<String>);

impl Words {
    pub fn of(message: &str) -> Self {
        // Runtimes quote each other's errors, and escape them each time.
        let message = message.to_lowercase().replace("\\n", " ").replace('\\', "");
        let mut words = Vec::new();
        for word in message.split_whitespace().map(|word| word.trim_matches(PUNCTUATION)) {
            if word.len() > 1 && word.starts_with(QUOTES) && word.ends_with(QUOTES) {
                words.push(word.to_owned());
            } else {
                let parts = word.split(QUOTES).map(|part| part.trim_matches(PUNCTUATION));
                words.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
            }
        }
        Self(words)
    }

    /// Whether it has this phrase, in which `_` is any word, `..` is any number of words, `5xx` is
    /// a server's error code, and `start*` is a word or a name that starts so.
    pub fn has(&self, phrase: &str) -> bool {
        let mut rest = self.0.as_slice();
        phrase.split(" .. ").all(|part| {
            let after = (0..rest.len()).find_map(|start| strip(rest.get(start..)?, part));
            after.inspect(|after| rest = after).is_some()
        })
    }

    pub fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.has(phrase))
    }
}

/// What follows, if the words start with these patterns.
fn strip<'a>(words: &'a [String], patterns: &str) -> Option<&'a [String]> {
    patterns.split(' ').try_fold(words, |words, pattern| {
        let (word, rest) = words.split_first()?;
        let fits = match (pattern, pattern.strip_suffix('*')) {
            ("_", _) => true,
            ("5xx", _) => matches!(word.parse(), Ok(500..600_u16)),
            (_, Some(start)) => word.trim_start_matches(QUOTES).starts_with(start),
            (_, None) => word == pattern,
        };
        fits.then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::Words;

    #[test]
    fn a_phrase_is_found_only_as_whole_words_outside_names() {
        for (message, phrase, expected) in [
            ("Open /a: Permission denied.", "permission denied", true),
            (r#"caused "exec: \"/a\": permission denied\n": x"#, "exec _ permission denied", true),
            (r#"image "denied": shop/denied:1"#, "denied", false),
            ("undenied", "denied", false),
            ("a b c d", "a .. d", true),
            ("d b c a", "a .. d", false),
            ("a b c d", "a _ d", false),
            (r#"mounting "/var/lib/a""#, "mounting /var/*", true),
            ("status: 503", "status 5xx", true),
            ("status: 5000", "status 5xx", false),
            ("", "_", false),
        ] {
            assert_eq!(Words::of(message).has(phrase), expected, "{phrase} in {message}");
        }
    }
}
