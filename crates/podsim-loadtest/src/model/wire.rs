//! Values as Go writes them in JSON.

use serde::{Deserialize, Deserializer};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(super) mod bytes {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use serde::{Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let mut text: String = super::null_as_default(deserializer)?;
        // The `base64` command wraps its lines, and YAML may fold them.
        text.retain(|c| !c.is_ascii_whitespace());
        STANDARD.decode(text).map_err(|error| Error::custom(format!("it is not base64: {error}")))
    }
}

pub(super) mod nanoseconds {
    use std::time::Duration;

    use serde::{Deserializer, Serialize, Serializer, ser::Error};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        let too_long = |_| Error::custom("spec.duration: it is longer than 292 years");
        i64::try_from(duration.as_nanos()).map_err(too_long)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        super::null_as_default(deserializer).map(Duration::from_nanos)
    }
}
