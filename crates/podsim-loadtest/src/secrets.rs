//! Keeps a test's environment, and the credentials in its URLs, out of statuses and logs.

use base64::{Engine, engine::general_purpose::STANDARD};

pub(crate) const MASK: &str = "[redacted]";
/// A shorter value would be found in any text.
const SHORTEST_VALUE: usize = 4;
/// A shorter value is masked only as a word of its own: `test` is also in `loadtest`.
const SHORTEST_PART: usize = 8;

/// The longest first, so that a value within another does not break that one up.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new<'a>(
        values: impl IntoIterator<Item = &'a str>,
        urls: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let values = values.into_iter().chain(urls.into_iter().flat_map(credentials_in));
        let telling =
            values.filter(|it| it.trim().len() >= SHORTEST_VALUE && it.parse::<bool>().is_err());
        // A server quotes a Secret in base64, and a string with escapes.
        let spellings = |value: &str| {
            let escaped = value.escape_debug().to_string();
            [value.trim().to_owned(), STANDARD.encode(value), escaped]
        };
        let mut all: Vec<_> = telling.flat_map(spellings).collect();
        all.sort_by(|one, other| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
        all.dedup();
        Self(all)
    }

    /// `text` with a mask in the place of each value. Cut it only afterwards.
    pub fn conceal(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, value| mask(&text, value))
    }
}

pub(crate) fn without_credentials(url: &str) -> String {
    credentials_in(url).fold(url.to_owned(), |url, part| url.replace(part, MASK))
}

/// The user with the password, and the query; then the password, and each value of the query.
fn credentials_in(url: &str) -> impl Iterator<Item = &str> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let authority = path.split_once("://").map_or(path, |(_, rest)| rest).split('/').next();
    let user = authority.and_then(|it| it.rsplit_once('@')).map_or("", |(user, _)| user);
    let values = query.split('&').map(|pair| pair.split_once('=')).chain([user.split_once(':')]);
    let values = values.flatten().map(|(_, value)| value).filter(|it| it.len() >= SHORTEST_VALUE);
    [user, query].into_iter().filter(|part| !part.is_empty()).chain(values)
}

fn mask(text: &str, value: &str) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        let is_in_a_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if value.len() >= SHORTEST_PART || !is_in_a_word {
            shown.extend([&text[done..start], MASK]);
            done = end;
        }
    }
    shown + &text[done..]
}
