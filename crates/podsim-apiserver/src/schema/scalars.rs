//! Checks single values and gives each its canonical spelling.

use base64::{
    Engine,
    engine::{GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};
use podsim_kube::{
    Quantity,
    jiff::{SignedDuration, civil::DateTime},
};
use serde_json::Value;

use super::{DecodeError, Scalar};

/// `value` is not null.
pub(super) fn decode(value: &mut Value, scalar: Scalar, go_name: &str) -> Result<(), DecodeError> {
    let canonical: Value = match (scalar, &*value) {
        (Scalar::String | Scalar::IntOrString, Value::String(_))
        | (Scalar::Bool, Value::Bool(_))
        | (Scalar::Float, Value::Number(_)) => return Ok(()),
        (Scalar::Int64, number) if number.is_i64() => return Ok(()),
        (Scalar::Int32 | Scalar::IntOrString, number) if is_int32(number) => return Ok(()),
        (Scalar::Quantity, Value::String(text)) => quantity(text.trim())?.into(),
        (Scalar::Quantity, other) => quantity(&other.to_string())?.into(),
        (Scalar::Time | Scalar::MicroTime, Value::String(text)) => {
            match time(text, scalar == Scalar::MicroTime).map_err(DecodeError::malformed)? {
                Some(canonical) => canonical,
                None => return Ok(()),
            }
        }
        (Scalar::Bytes, Value::String(text)) => STANDARD.encode(base64(text)?).into(),
        (Scalar::Bytes, Value::Array(items)) => {
            let byte = |item: &Value| {
                let byte = item.as_u64().and_then(|number| u8::try_from(number).ok());
                byte.ok_or_else(|| DecodeError::wrong_type(item, "uint8", "uint8"))
            };
            STANDARD.encode(items.iter().map(byte).collect::<Result<Vec<_>, _>>()?).into()
        }
        (Scalar::IntOrString, other) => return Err(DecodeError::unmarshalling(other, "int32")),
        (Scalar::Time | Scalar::MicroTime, other) => {
            return Err(DecodeError::unmarshalling(other, "string"));
        }
        (Scalar::Bytes, other) => return Err(DecodeError::wrong_type(other, go_name, "slice")),
        (Scalar::String, other) => return Err(DecodeError::wrong_type(other, go_name, "string")),
        (_, other) => return Err(DecodeError::wrong_type(other, go_name, go_name)),
    };
    *value = canonical;
    Ok(())
}

fn is_int32(value: &Value) -> bool {
    value.as_i64().is_some_and(|number| i32::try_from(number).is_ok())
}

fn quantity(text: &str) -> Result<String, DecodeError> {
    Ok(text.parse::<Quantity>().map_err(DecodeError::malformed)?.to_string())
}

/// Go skips line breaks and lets the last character carry unused bits.
fn base64(text: &str) -> Result<Vec<u8>, DecodeError> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT.decode(text).or_else(|_| LENIENT.decode(text.replace(['\r', '\n'], ""))).map_err(|_| {
        DecodeError::malformed(format!(
            "illegal base64 data at input byte {}",
            first_bad_byte(text)
        ))
    })
}

/// Where Go's decoder gives up on a text that is not base64.
fn first_bad_byte(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().filter(|(_, byte)| !matches!(byte, b'\r' | b'\n'));
    let mut in_group = 0;
    while let Some((at, byte)) = bytes.next() {
        match (byte, in_group) {
            (b'=', 2) => {
                return match bytes.next() {
                    Some((_, b'=')) => bytes.next().map_or(text.len(), |(at, _)| at),
                    Some((at, _)) => at - 1,
                    None => text.len(),
                };
            }
            (b'=', 3) => return bytes.next().map_or(text.len(), |(at, _)| at),
            _ if byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/') => {
                in_group = (in_group + 1) % 4
            }
            _ => return at,
        }
    }
    text.len() - in_group
}

/// The canonical form of a time, or `None` if `text` is that already. The zero time is null.
fn time(text: &str, has_micros: bool) -> Result<Option<Value>, String> {
    let mut reader = TimeReader { text, rest: text, has_micros };
    let year = reader.number("2006", "", 0..=9999, "year")?;
    let month = reader.number("01", "-", 1..=12, "month")?;
    let day = reader.number("02", "-", 0..=99, "day")?;
    let hour = reader.number("15", "T", 0..=23, "hour")?;
    let minute = reader.number("04", ":", 0..=59, "minute")?;
    let second = reader.number("05", ":", 0..=59, "second")?;
    let fraction = reader.fraction()?;
    let is_canonical = reader.rest == "Z" && (has_micros || fraction.is_empty());
    let offset = reader.offset()?;
    if !reader.rest.is_empty() {
        return Err(format!("parsing time {text:?}: extra text: {:?}", reader.rest));
    }
    let local =
        DateTime::new(year, month as i8, day as i8, hour as i8, minute as i8, second as i8, 0)
            .map_err(|_| reader.out_of_range("day"))?;
    if is_canonical && year > 1 {
        return Ok(None);
    }
    let utc = local.checked_sub(offset).map_err(|_| reader.out_of_range("year"))?;
    Ok(Some(match has_micros {
        _ if utc == DateTime::constant(1, 1, 1, 0, 0, 0, 0) => Value::Null,
        true => format!("{utc}.{fraction}Z").into(),
        false => format!("{utc}Z").into(),
    }))
}

/// Reads RFC 3339 piece by piece, because Go's errors name the piece of its layout that failed.
struct TimeReader<'a> {
    text: &'a str,
    rest: &'a str,
    has_micros: bool,
}

impl<'a> TimeReader<'a> {
    fn number(
        &mut self,
        layout: &str,
        separator: &str,
        range: std::ops::RangeInclusive<i16>,
        name: &str,
    ) -> Result<i16, String> {
        self.rest = self.rest.strip_prefix(separator).ok_or_else(|| self.mismatch(separator))?;
        let number =
            self.rest.get(..layout.len()).and_then(digits).ok_or_else(|| self.mismatch(layout))?;
        self.rest = &self.rest[layout.len()..];
        if range.contains(&number) { Ok(number) } else { Err(self.out_of_range(name)) }
    }

    fn fraction(&mut self) -> Result<&'a str, String> {
        let after_point = self.rest.strip_prefix('.').unwrap_or_default();
        let length = after_point.bytes().take_while(u8::is_ascii_digit).count();
        if self.has_micros && length < 6 {
            return Err(self.mismatch(".000000"));
        }
        let (fraction, rest) = after_point.split_at(if self.has_micros { 6 } else { length });
        if !fraction.is_empty() {
            self.rest = rest;
        }
        Ok(fraction)
    }

    fn offset(&mut self) -> Result<SignedDuration, String> {
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Ok(SignedDuration::ZERO);
        }
        let part = |range| self.rest.get(range);
        let (Some(sign @ ("+" | "-")), Some(hours), Some(":"), Some(minutes)) =
            (part(0..1), part(1..3).and_then(digits), part(3..4), part(4..6).and_then(digits))
        else {
            return Err(self.mismatch("Z07:00"));
        };
        if hours > 24 || minutes > 60 {
            let unit = if minutes > 60 { "minute" } else { "hour" };
            return Err(self.out_of_range(&format!("time zone offset {unit}")));
        }
        self.rest = &self.rest[6..];
        let offset = SignedDuration::from_mins((hours * 60 + minutes).into());
        Ok(if sign == "-" { -offset } else { offset })
    }

    fn mismatch(&self, piece: &str) -> String {
        let layout =
            format!("2006-01-02T15:04:05{}Z07:00", if self.has_micros { ".000000" } else { "" });
        format!(
            "parsing time {:?} as {layout:?}: cannot parse {:?} as {piece:?}",
            self.text, self.rest
        )
    }

    fn out_of_range(&self, name: &str) -> String {
        format!("parsing time {:?}: {name} out of range", self.text)
    }
}

/// The value of at most four digits.
fn digits(text: &str) -> Option<i16> {
    text.bytes()
        .try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i16::from(byte - b'0')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decoded(scalar: Scalar, text: &str) -> String {
        let mut value = text.into();
        match decode(&mut value, scalar, "") {
            Ok(()) => super::super::go::display(&value),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn times_become_utc_at_their_precision() {
        assert_eq!(decoded(Scalar::Time, "2020-01-01T01:30:00.75+02:00"), "2019-12-31T23:30:00Z");
        assert_eq!(
            decoded(Scalar::MicroTime, "2020-01-01T00:00:00.120000-00:30"),
            "2020-01-01T00:30:00.120000Z"
        );
        assert_eq!(decoded(Scalar::Time, "0001-01-01T00:00:00Z"), "<nil>");
    }

    #[test]
    fn a_bad_time_names_the_piece_that_failed() {
        for (scalar, text, ending) in [
            (Scalar::Time, "x", r#"as "2006-01-02T15:04:05Z07:00": cannot parse "x" as "2006""#),
            (Scalar::Time, "2020-01-01 00:00:00Z", r#"cannot parse " 00:00:00Z" as "T""#),
            (Scalar::Time, "2020-01-01T00:00:00", r#"cannot parse "" as "Z07:00""#),
            (Scalar::Time, "2020-01-01T00:00:00Zx", r#": extra text: "x""#),
            (Scalar::Time, "2020-13-01T00:00:00Z", ": month out of range"),
            (Scalar::Time, "2020-02-30T00:00:00Z", ": day out of range"),
            (Scalar::MicroTime, "2020-01-01T00:00:00Z", r#"cannot parse "Z" as ".000000""#),
        ] {
            let message = decoded(scalar, text);
            assert!(message.ends_with(ending), "{message}");
        }
    }

    #[test]
    fn base64_is_read_as_go_reads_it() {
        assert_eq!(decoded(Scalar::Bytes, "Y\nR=="), "YQ==");
        for (text, at) in [("a", 0), ("ab!d", 2), ("YQ", 0), ("YQ=", 3), ("YQ==x", 4)] {
            assert_eq!(
                decoded(Scalar::Bytes, text),
                format!("illegal base64 data at input byte {at}")
            );
        }
    }

    proptest! {
        #[test]
        fn a_decoded_time_is_canonical(text in "[0-9]{4}-[01][0-9]-[0-2][0-9]T[01][0-9]:00:00(\\.[0-9é]{0,7})?(Z|[-+é][0-2][0-9]:30)") {
            for scalar in [Scalar::Time, Scalar::MicroTime] {
                let once = decoded(scalar, &text);
                prop_assert!(once.starts_with("parsing time") || decoded(scalar, &once) == once);
            }
        }
    }
}
