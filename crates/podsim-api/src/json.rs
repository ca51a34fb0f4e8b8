//! Reading and changing JSON the way Go treats structs: what is missing is the zero value.

use podsim_kube::jiff::Timestamp;
use serde_json::Value;

/// The deepest nesting of a stored object: with a list or a watch event around it, serde_json can still parse it.
pub const DEEPEST: usize = 120;

/// Accessors that treat a missing value as its zero.
pub trait Json {
    /// The string, or the empty one.
    fn text(&self) -> &str;
    /// The integer, or zero.
    fn int(&self) -> i64;
    /// The list's items, or none.
    fn items(&self) -> &[Value];
    /// The items of the list under `key`. Unlike indexing, this never adds the key.
    fn items_mut(&mut self, key: &str) -> &mut [Value];
    /// The object's keys and values, or none.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Sets `key`, or removes it if the value is null.
    fn set(&mut self, key: &str, value: impl Into<Value>);
    /// Sets `key` unless it is there.
    fn set_default(&mut self, key: &str, value: impl Into<Value>);
    /// Takes `key` out, and returns what it held.
    fn remove(&mut self, key: &str) -> Value;
    /// How many objects and lists nest in it.
    fn depth(&self) -> usize;
    /// Makes `key` what it is in `other`.
    fn copy_from(&mut self, other: &Value, key: &str);
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn items_mut(&mut self, key: &str) -> &mut [Value] {
        self.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if value.is_null() {
            self.remove(key);
        } else if self.is_object() || self.is_null() {
            self[key] = value;
        }
    }

    fn set_default(&mut self, key: &str, value: impl Into<Value>) {
        if self[key].is_null() {
            self.set(key, value);
        }
    }

    fn remove(&mut self, key: &str) -> Value {
        self.as_object_mut().and_then(|object| object.remove(key)).unwrap_or_default()
    }

    fn depth(&self) -> usize {
        match self {
            Value::Array(items) => 1 + items.iter().map(Json::depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(Json::depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    fn copy_from(&mut self, other: &Value, key: &str) {
        if self[key] != other[key] {
            self.set(key, other[key].clone());
        }
    }
}

/// A time as Kubernetes stores it, in whole seconds.
pub fn timestamp(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}
