//! What serde's attributes need to spell the types as a scenario does.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The key under which serde writes this variant of an enum.
pub(crate) fn key_of(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(Value::Object(entry)) => entry.into_iter().map(|(key, _)| key).collect(),
        _ => String::new(),
    }
}

/// Spells a variant without fields as `true` or as `false`.
pub(crate) struct Flag<const VALUE: bool>;

impl<const VALUE: bool> Flag<VALUE> {
    pub fn serialize<S: Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(VALUE)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
        if bool::deserialize(deserializer)? != VALUE {
            return Err(de::Error::custom(format!("expected `{VALUE}`")));
        }
        Ok(())
    }
}

impl<const VALUE: bool> JsonSchema for Flag<VALUE> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        VALUE.to_string().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"const": VALUE})
    }
}

/// Declares an enum whose variants a scenario spells as these words.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $type:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        $(#[$meta])*
        pub enum $type {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $type {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The variant's word in a scenario.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use words;
