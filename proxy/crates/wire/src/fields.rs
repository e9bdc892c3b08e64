//! A protobuf message's top-level fields as slices. Generated types would drop the fields that
//! `proto/` doesn't name, and those must reach the other side.

use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message is malformed or nested too deeply")]
pub struct Malformed;

impl From<prost::DecodeError> for Malformed {
    fn from(_: prost::DecodeError) -> Self {
        Self
    }
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    /// Without the tag and any length.
    pub payload: &'a [u8],
    /// The field as it was sent.
    pub encoded: &'a [u8],
}

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// Ends after the first error.
pub fn read(mut message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, Malformed>> {
    std::iter::from_fn(move || {
        if message.is_empty() {
            return None;
        }
        let field = first(message);
        message = field.map_or(&[], |field| &message[field.encoded.len()..]);
        Some(field)
    })
}

/// The payloads of a repeated field, as far as the message is well formed.
pub fn all(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    let fields = read(message).flatten();
    fields
        .filter(move |field| field.number == number)
        .map(|field| field.payload)
}

/// The payload of a single field. As in protobuf, the last one counts.
pub fn get(message: &[u8], number: u32) -> Option<&[u8]> {
    all(message, number).last()
}

/// The other fields as they were sent, as far as the message is well formed.
pub fn without(message: &[u8], numbers: &[u32]) -> Vec<u8> {
    let fields = read(message).flatten();
    let kept = fields.filter(|field| !numbers.contains(&field.number));
    kept.flat_map(|field| field.encoded).copied().collect()
}

/// A length-delimited field.
pub fn encode(number: u32, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(payload.len() + 8);
    encode_varint(u64::from(number) << 3 | DELIMITED, &mut out);
    encode_varint(payload.len() as u64, &mut out);
    out.extend_from_slice(payload);
    out
}

fn first(message: &[u8]) -> Result<Field<'_>, Malformed> {
    let mut rest = message;
    let tag = decode_varint(&mut rest)?;
    let length = match tag & 7 {
        VARINT => {
            let mut after = rest;
            decode_varint(&mut after)?;
            rest.len() - after.len()
        }
        FIXED_64 => 8,
        DELIMITED => usize::try_from(decode_varint(&mut rest)?).map_err(|_| Malformed)?,
        FIXED_32 => 4,
        _ => return Err(Malformed),
    };
    Ok(Field {
        number: u32::try_from(tag >> 3).map_err(|_| Malformed)?,
        payload: rest.get(..length).ok_or(Malformed)?,
        encoded: &message[..message.len() - rest.len() + length],
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn reads_what_was_encoded(fields in prop::collection::vec((1u32..500_000, any::<Vec<u8>>()), 0..8)) {
            let message: Vec<u8> = fields.iter().flat_map(|(n, payload)| encode(*n, payload)).collect();
            let read = read(&message).map(|f| f.map(|f| (f.number, f.payload.to_vec())));
            prop_assert_eq!(read.collect::<Result<Vec<_>, _>>(), Ok(fields));
        }

        #[test]
        fn accounts_for_every_byte_or_fails(message in any::<Vec<u8>>()) {
            let read: Vec<_> = read(&message).collect();
            let covered: Vec<u8> = read.iter().flatten().flat_map(|f| f.encoded).copied().collect();
            prop_assert!(message.starts_with(&covered));
            prop_assert_eq!(covered == message, read.iter().all(Result::is_ok));
        }
    }
}
