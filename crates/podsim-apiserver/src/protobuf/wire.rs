//! Splits a protobuf message into its fields.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::Error;

#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(u64),
    Fixed(&'a [u8]),
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    pub(super) fn int(self) -> Result<i64, Error> {
        match self {
            Self::Varint(number) => Ok(number.cast_signed()),
            _ => Err(Error::WireType),
        }
    }

    pub(super) fn float(self) -> Result<f64, Error> {
        match self {
            Self::Fixed(bytes) => {
                bytes.try_into().map(f64::from_le_bytes).map_err(|_| Error::WireType)
            }
            _ => Err(Error::WireType),
        }
    }

    pub(super) fn bytes(self) -> Result<&'a [u8], Error> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(Error::WireType),
        }
    }

    pub(super) fn text(self) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub(super) fn message(self) -> Result<Message<'a>, Error> {
        let mut rest = self.bytes()?;
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let (number, wire_type) = decode_key(&mut rest)?;
            let payload = match wire_type {
                WireType::Varint => Self::Varint(decode_varint(&mut rest)?),
                WireType::SixtyFourBit => Self::Fixed(take(&mut rest, 8)?),
                WireType::ThirtyTwoBit => Self::Fixed(take(&mut rest, 4)?),
                WireType::LengthDelimited => {
                    let length = decode_varint(&mut rest)?;
                    Self::Bytes(take(&mut rest, length)?)
                }
                WireType::StartGroup | WireType::EndGroup => return Err(Error::WireType),
            };
            fields.push((number, payload));
        }
        Ok(Message(fields))
    }

    /// The numbers of a packed list.
    pub(super) fn unpacked(self) -> Result<Vec<Self>, Error> {
        let Self::Bytes(mut rest) = self else { return Ok(vec![self]) };
        let mut numbers = Vec::new();
        while !rest.is_empty() {
            numbers.push(Self::Varint(decode_varint(&mut rest)?));
        }
        Ok(numbers)
    }
}

fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], Error> {
    usize::try_from(length).ok().and_then(|length| rest.split_off(..length)).ok_or(Error::Truncated)
}

/// Numbered fields, in the order of the wire.
pub(super) struct Message<'a>(Vec<(u32, Payload<'a>)>);

impl<'a> Message<'a> {
    pub(super) fn all(&self, number: u32) -> impl Iterator<Item = Payload<'a>> {
        self.0.iter().filter(move |(own, _)| *own == number).map(|(_, payload)| *payload)
    }

    pub(super) fn get(&self, number: u32) -> Option<Payload<'a>> {
        self.all(number).last()
    }

    /// A string, bytes or a message, which is empty if it is missing.
    pub(super) fn delimited(&self, number: u32) -> Payload<'a> {
        self.get(number).unwrap_or(Payload::Bytes(&[]))
    }

    /// A number, which is zero if it is missing.
    pub(super) fn int(&self, number: u32) -> Result<i64, Error> {
        self.get(number).map_or(Ok(0), Payload::int)
    }
}
