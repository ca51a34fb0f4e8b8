//! Keeps the values of Secrets out of what podsim shows and writes. CI publishes those files.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};
use podsim_api::{Change, ChangeKind, Object, ResourceId};
use serde_json::Value;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// A shorter value, such as `true` or `5432`, is known only within its Secret.
const SHORTEST_VALUE: usize = 6;
const SHORTEST_LINE: usize = 12;
/// Spellings are found by their first bytes. No text in base64 is shorter.
const START: usize = 4;
const LONGEST_LISTED: usize = 4096;
const MOST_NAMES: usize = 2000;

/// What takes the place of a value.
#[derive(Clone, Copy, Debug)]
pub enum Mask {
    /// `(hidden)`.
    Plain,
    /// `(hidden 2)`, which shows whether two values are the same.
    Numbered,
    /// `hidden-2`, in base64 where the value was, so that the object is still valid.
    StandIn,
}

/// A value as it stands somewhere.
#[derive(Clone, Copy)]
struct Spelt {
    number: usize,
    is_base64: bool,
}

impl Mask {
    fn over(self, Spelt { number, is_base64 }: Spelt) -> String {
        match self {
            Self::Plain => "(hidden)".to_owned(),
            Self::Numbered => format!("(hidden {number})"),
            Self::StandIn if is_base64 => BASE64_STANDARD.encode(format!("hidden-{number}")),
            Self::StandIn => format!("hidden-{number}"),
        }
    }
}

/// The values that a run's Secrets have had. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// Most runs pass and show nothing, so these are read only when needed.
    unread: Vec<Arc<Object>>,
    numbers: BTreeMap<Vec<u8>, usize>,
    /// The ways in which a value may stand in a text.
    spellings: BTreeMap<[u8; START], BTreeMap<String, Spelt>>,
    /// A value such as `postgres`, which is part of an object's name, is no secret.
    names: BTreeSet<String>,
}

impl Secrets {
    /// Takes in a write.
    pub fn observe(&self, Change { kind, object, .. }: &Change) {
        if object.resource == ResourceId::SECRETS {
            self.0.lock().unread.push(Arc::clone(object));
        }
        if *kind == ChangeKind::Added && object.resource != ResourceId::EVENTS {
            self.note_name(&object.meta.name);
        }
    }

    /// Takes in a manifest, or a part of an object. `is_secret` says whether that is a Secret.
    pub fn learn(&self, object: &Value, is_secret: bool) {
        self.note_name(object["metadata"]["name"].as_str().unwrap_or_default());
        if is_secret {
            self.known().read(object);
        }
    }

    /// `text` without any of the values.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.known().replace(text, Mask::Plain)
    }

    /// The same, in place.
    pub fn hide_in(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.hide(text) {
            *text = hidden;
        }
    }

    /// Masks the values in an object, or in a part of one.
    pub fn mask(&self, object: &mut Value, is_secret: bool, mask: Mask) {
        let mut known = self.known();
        if is_secret {
            known.read(object);
            known.replace_own(object, mask);
        }
        known.replace_copies(object, mask);
    }

    /// A write with the values in its objects masked.
    pub fn masked<'a>(&self, change: &'a Change, mask: Mask) -> Cow<'a, Change> {
        let holds_one = |object: &Arc<Object>| {
            object.resource == ResourceId::SECRETS
                || str::from_utf8(&object.json).is_ok_and(|json| self.hide(json) != json)
        };
        if !holds_one(&change.object) && !change.previous.as_ref().is_some_and(holds_one) {
            return Cow::Borrowed(change);
        }
        let conceal = |object: &Arc<Object>| {
            let mut value = object.value();
            self.mask(&mut value, object.resource == ResourceId::SECRETS, mask);
            Arc::new(Object::new(object.resource.clone(), &value))
        };
        let (previous, object) = (change.previous.as_ref().map(conceal), conceal(&change.object));
        Cow::Owned(Change { object, previous, ..change.clone() })
    }

    fn note_name(&self, name: &str) {
        let names = &mut self.0.lock().names;
        if names.len() < MOST_NAMES && !names.contains(name) {
            names.insert(name.to_owned());
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        let mut known = self.0.lock();
        for secret in std::mem::take(&mut known.unread) {
            known.read(&secret.value());
        }
        known
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// The bytes that a value under `data` or `stringData` stands for.
fn bytes_of(section: &str, value: &Value) -> Option<Vec<u8>> {
    let text = match value {
        Value::Null => return None,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let decoded = (section == "data").then(|| BASE64_STANDARD.decode(&text).ok()).flatten();
    Some(decoded.unwrap_or(text.into_bytes())).filter(|bytes| !bytes.is_empty())
}

impl Known {
    fn read(&mut self, secret: &Value) {
        for section in ["data", "stringData"] {
            let values = secret[section].as_object().into_iter().flat_map(|it| it.values());
            values.filter_map(|value| bytes_of(section, value)).for_each(|value| self.add(value));
        }
    }

    fn add(&mut self, value: Vec<u8>) {
        if self.numbers.contains_key(&value) {
            return;
        }
        let number = self.numbers.len() + 1;
        self.numbers.insert(value.clone(), number);
        self.spell(&BASE64_STANDARD.encode(&value), Spelt { number, is_base64: true });
        let plain = Spelt { number, is_base64: false };
        if value.len() < SHORTEST_VALUE {
            return;
        }
        if value.len() <= LONGEST_LISTED {
            // So Rust's `{:?}` shows a Secret.
            self.spell(&format!("{value:?}"), plain);
        }
        let Ok(text) = str::from_utf8(&value) else { return };
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        for part in lines.chain([text.trim()]).filter(|part| part.len() >= SHORTEST_VALUE) {
            self.spell(part, plain);
            let quoted = Value::from(part).to_string();
            self.spell(&quoted[1..quoted.len() - 1], plain);
        }
    }

    fn spell(&mut self, spelling: &str, spelt: Spelt) {
        if let Some(start) = spelling.as_bytes().first_chunk() {
            let alike = self.spellings.entry(*start).or_default();
            alike.entry(spelling.to_owned()).or_insert(spelt);
        }
    }

    fn replace<'a>(&self, text: &'a str, mask: Mask) -> Cow<'a, str> {
        if self.spellings.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut replaced, mut copied) = (String::new(), 0);
        for (at, _) in text.char_indices() {
            if at >= copied
                && let Some((spelling, spelt)) = self.longest_at(&text[at..])
            {
                replaced.extend([&text[copied..at], &mask.over(*spelt)]);
                copied = at + spelling.len();
            }
        }
        if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(replaced + &text[copied..]) }
    }

    fn longest_at(&self, text: &str) -> Option<(&String, &Spelt)> {
        let alike = self.spellings.get(text.as_bytes().first_chunk::<START>()?)?;
        alike.iter().rev().find(|(spelling, _)| {
            text.starts_with(*spelling) && !self.names.iter().any(|name| name.contains(*spelling))
        })
    }

    fn replace_own(&self, secret: &mut Value, mask: Mask) {
        for section in ["data", "stringData"] {
            let values = secret.get_mut(section).and_then(Value::as_object_mut);
            for value in values.into_iter().flat_map(|it| it.values_mut()) {
                if let Some(&number) = bytes_of(section, value).and_then(|it| self.numbers.get(&it))
                {
                    *value = mask.over(Spelt { number, is_base64: section == "data" }).into();
                }
            }
        }
        let annotations = secret.pointer_mut("/metadata/annotations");
        annotations.and_then(Value::as_object_mut).map(|it| it.remove(LAST_APPLIED));
    }

    fn replace_copies(&self, value: &mut Value, mask: Mask) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(replaced) = self.replace(text, mask) {
                    *text = replaced;
                }
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.replace_copies(item, mask))
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(|it| self.replace_copies(it, mask))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret() -> Value {
        let key = "-----BEGIN KEY-----\nbm90IGEgcmVhbCBrZXk\n-----END KEY-----\n";
        let data =
            json!({"password": "tr\"ub4dor", "user": "postgres", "port": "5432", "key": key});
        json!({"kind": "Secret", "metadata": {"name": "postgres-login"}, "stringData": data})
    }

    #[test]
    fn a_value_is_hidden_however_it_is_spelt() {
        let secrets = Secrets::default();
        secrets.learn(&secret(), true);
        for (text, hidden) in [
            ("db://app:tr\"ub4dor@größe", "db://app:(hidden)@größe"),
            (r#"{"p":"tr\"ub4dor"}"#, r#"{"p":"(hidden)"}"#),
            ("found dHIidWI0ZG9y and NTQzMg==", "found (hidden) and (hidden)"),
            (&format!("ByteString({:?})", b"tr\"ub4dor"), "ByteString((hidden))"),
            ("line 2: bm90IGEgcmVhbCBrZXk", "line 2: (hidden)"),
            ("pod/postgres-0 on port 5432", "pod/postgres-0 on port 5432"),
        ] {
            assert_eq!(secrets.hide(text), hidden);
        }
    }

    #[test]
    fn stand_ins_keep_equal_values_equal() {
        let (secrets, mut secret) = (Secrets::default(), secret());
        secrets.mask(&mut secret, true, Mask::StandIn);
        let data = json!({"key": "hidden-1", "password": "hidden-2", "port": "hidden-3", "user": "hidden-4"});
        assert_eq!(secret["stringData"], data);
        let mut expected = json!({"data": {"port": "NTQzMg==", "gone": null}});
        secrets.mask(&mut expected, true, Mask::StandIn);
        assert_eq!(
            expected["data"],
            json!({"port": BASE64_STANDARD.encode("hidden-3"), "gone": null})
        );
        let mut copy = json!({"env": [{"value": "p=tr\"ub4dor"}]});
        secrets.mask(&mut copy, false, Mask::StandIn);
        assert_eq!(copy, json!({"env": [{"value": "p=hidden-2"}]}));
    }
}
