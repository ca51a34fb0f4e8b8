//! Walks JSON that the server wrote and that holds only objects and strings, as managed fields do.
//!
//! serde_json cannot hand on an untouched member's text without scanning it once for each level
//! above it. Every method gives `None` for any other JSON.

use std::borrow::Cow;

pub(super) struct Reader<'a>(&'a str);

/// A string, and its JSON.
pub(super) struct Text<'a> {
    pub value: Cow<'a, str>,
    pub json: &'a str,
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a str) -> Self {
        Self(json)
    }

    /// Passes `mark` if it comes next, and says whether it did.
    pub fn passes(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    /// The next key of the object that has been entered, or none once that has ended.
    pub fn key(&mut self) -> Option<Option<Text<'a>>> {
        if self.passes('}') {
            return Some(None);
        }
        self.passes(',');
        let key = self.string()?;
        self.passes(':').then_some(Some(key))
    }

    pub fn string(&mut self) -> Option<Text<'a>> {
        let json = self.take(end_of_string(self.0.as_bytes(), 0)?)?;
        let value = match json.bytes().any(|byte| byte == b'\\') {
            true => Cow::Owned(serde_json::from_str(json).ok()?),
            false => Cow::Borrowed(&json[1..json.len() - 1]),
        };
        Some(Text { value, json })
    }

    /// The JSON of a whole object.
    pub fn object(&mut self) -> Option<&'a str> {
        let (json, mut at, mut depth) = (self.0.as_bytes(), 1, 1);
        json.first().filter(|byte| **byte == b'{')?;
        while depth > 0 {
            match json.get(at)? {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b'"' => at = end_of_string(json, at)? - 1,
                _ => {}
            }
            at += 1;
        }
        self.take(at)
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self.0.split_at_checked(length)?;
        Some(taken)
    }
}

/// The place after the string that starts at `start`.
fn end_of_string(json: &[u8], start: usize) -> Option<usize> {
    json.get(start).filter(|byte| **byte == b'"')?;
    let mut at = start + 1;
    loop {
        match json.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
