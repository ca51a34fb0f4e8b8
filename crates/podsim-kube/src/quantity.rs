//! Resource quantities such as `100m` and `1.5Gi`, compared by value.

use std::{cmp::Ordering, fmt, ops, str::FromStr};

use k8s_openapi::apimachinery::pkg::api::resource;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const UNIT: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An exact amount, which prints in Kubernetes' canonical form for the notation it was read in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Why a text is not a quantity, in the API server's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    /// It is not a number and a suffix.
    #[error(
        "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
    )]
    Malformed,
    /// The suffix is unknown.
    #[error("unable to parse quantity's suffix")]
    Suffix,
}

impl Quantity {
    /// This many thousandths, in decimal notation.
    pub fn from_millis(millis: i64) -> Self {
        Self { nanos: i128::from(millis) * 1_000_000, notation: Notation::Decimal }
    }

    /// This many whole units, in decimal notation.
    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * UNIT, notation: Notation::Decimal }
    }

    /// This many bytes, in binary notation.
    pub fn from_bytes(bytes: i64) -> Self {
        Self { notation: Notation::Binary, ..Self::from_units(bytes) }
    }

    /// The value of a quantity from the API; zero if it is malformed, which a server never stores.
    pub fn of(quantity: &resource::Quantity) -> Self {
        quantity.0.parse().unwrap_or_default()
    }

    /// Thousandths, rounded up.
    pub fn millis(self) -> i64 {
        saturate(divide_away_from_zero(self.nanos, 1_000_000))
    }

    /// Whole units, rounded up.
    pub fn units(self) -> i64 {
        saturate(divide_away_from_zero(self.nanos, UNIT))
    }

    /// Rounds up to a thousandth, as the API server does in resource lists.
    #[must_use]
    pub fn rounded_to_millis(self) -> Self {
        Self {
            nanos: divide_away_from_zero(self.nanos, 1_000_000).saturating_mul(1_000_000),
            ..self
        }
    }

    /// Whether it is exactly zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }
}

fn divide_away_from_zero(value: i128, divisor: i128) -> i128 {
    value / divisor + (value % divisor).signum()
}

fn saturate(value: i128) -> i64 {
    i64::try_from(value).unwrap_or(if value < 0 { i64::MIN } else { i64::MAX })
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if text.is_empty() {
            return Err(QuantityError::Malformed);
        }
        let (notation, power_of_ten, factor) = read_suffix(suffix)?;

        // Digits past the 18th of a fraction only decide whether to round up.
        let (fraction, dropped) = fraction.split_at(fraction.len().min(18));
        let digits = whole.bytes().chain(fraction.bytes());
        let mantissa = digits
            .fold(0i128, |sum, digit| {
                sum.saturating_mul(10).saturating_add(i128::from(digit - b'0'))
            })
            .saturating_add(i128::from(dropped.bytes().any(|digit| digit != b'0')))
            .saturating_mul(factor);
        let shift = i64::from(power_of_ten) + 9 - fraction.len() as i64;
        let scale = 10i128.saturating_pow(shift.unsigned_abs().min(40) as u32);
        let mut nanos = if shift >= 0 {
            mantissa.saturating_mul(scale)
        } else {
            divide_away_from_zero(mantissa, scale)
        };
        if notation == Notation::Binary {
            nanos = nanos.min(i128::from(i64::MAX) * UNIT);
        }
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// The notation, power of ten and binary factor that a suffix stands for.
fn read_suffix(suffix: &str) -> Result<(Notation, i32, i128), QuantityError> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Decimal, index as i32 * 3 - 9, 1));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Binary, 0, 1 << (10 * index)));
    }
    let tail = suffix.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
    if !split_digits(tail.strip_prefix(['+', '-']).unwrap_or(tail)).1.is_empty() {
        return Err(QuantityError::Malformed);
    }
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse().ok());
    exponent.map(|exponent| (Notation::Exponent, exponent, 1)).ok_or(QuantityError::Suffix)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Divides by `base` as often as it goes evenly, at most `limit` times.
        fn reduce(mut value: i128, base: i128, limit: usize) -> (i128, usize) {
            let mut times = 0;
            while times < limit && value % base == 0 {
                value /= base;
                times += 1;
            }
            (value, times)
        }

        if self.nanos == 0 {
            return f.write_str("0");
        }
        let is_whole = self.nanos % UNIT == 0;
        if self.notation == Notation::Binary
            && is_whole
            && self.nanos.unsigned_abs() >= 1024 * UNIT as u128
        {
            let (value, index) = reduce(self.nanos / UNIT, 1024, BINARY_SUFFIXES.len() - 1);
            return write!(f, "{value}{}", BINARY_SUFFIXES[index]);
        }
        if self.notation == Notation::Exponent {
            return match reduce(self.nanos, 1000, usize::MAX) {
                (value, 3) => write!(f, "{value}"),
                (value, index) => write!(f, "{value}e{}", index as i32 * 3 - 9),
            };
        }
        let (value, index) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
        write!(f, "{value}{}", DECIMAL_SUFFIXES[index])
    }
}

impl From<Quantity> for resource::Quantity {
    fn from(quantity: Quantity) -> Self {
        Self(quantity.to_string())
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { nanos: self.nanos.saturating_add(other.nanos), notation }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn prints_the_canonical_form() {
        let cases = [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("1000", "1k"),
            ("1e3", "1e3"),
            ("12e2", "1200"),
            ("0Gi", "0"),
            ("0.0000000001", "1n"),
            ("-1.5", "-1500m"),
        ];
        for (text, canonical) in cases {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn tells_a_wrong_suffix_from_a_wrong_shape() {
        assert_eq!("1K".parse::<Quantity>(), Err(QuantityError::Suffix));
        assert_eq!("1GB".parse::<Quantity>(), Err(QuantityError::Malformed));
        assert_eq!("lots".parse::<Quantity>(), Err(QuantityError::Malformed));
    }

    #[test]
    fn rounds_up() {
        let quantity: Quantity = "1000100u".parse().unwrap();
        assert_eq!((quantity.millis(), quantity.units()), (1001, 2));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printing_keeps_the_value(text in "-?[0-9]{1,8}(\\.[0-9]{1,22})?(|n|m|k|G|Ki|Gi|e-?[0-9])") {
            let quantity: Quantity = text.parse().unwrap();
            prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }
    }
}
