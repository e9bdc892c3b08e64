//! Hashes a message as a value, so that equal messages hash equal however they were encoded.

use std::collections::BTreeSet;

use blake3::{Hash, Hasher};
use prost::Message;

use super::fields::{self, Malformed};
use super::msgpack::{DEPTH_LIMIT, Item, MsgpackReader};
use super::proto::tfplugin::DynamicValue;

/// Which of a message's fields hold values. The others count by their bytes.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub values: &'static [u32],
    /// A field that holds state as JSON.
    pub stored_state: Option<u32>,
}

impl Layout {
    pub const OPAQUE: Self = Self {
        values: &[],
        stored_state: None,
    };
}

/// The order of fields doesn't count, even within a repeated one: providers fill those from Go
/// maps. No request that the cache keys has a repeated field.
pub fn digest_message(layout: Layout, message: &[u8]) -> Result<Hash, Malformed> {
    let mut digests = Vec::new();
    for field in fields::read(message) {
        let field = field?;
        let mut hasher = Hasher::new();
        hasher.update(&field.number.to_le_bytes());
        if layout.values.contains(&field.number) {
            hash_dynamic_value(field.payload, &mut hasher)?;
        } else {
            hasher.update(field.encoded);
        }
        digests.push(*hasher.finalize().as_bytes());
    }
    digests.sort_unstable();
    Ok(blake3::hash(digests.as_flattened()))
}

fn hash_dynamic_value(value: &[u8], hasher: &mut Hasher) -> Result<(), Malformed> {
    for field in fields::read(value) {
        let field = field?;
        if field.number != 1 {
            hash_part(hasher, b'o', field.encoded);
            continue;
        }
        let mut reader = MsgpackReader(field.payload);
        hash_value(&mut reader, hasher, 0)?;
        if !reader.0.is_empty() {
            return Err(Malformed);
        }
    }
    Ok(())
}

fn hash_value(
    reader: &mut MsgpackReader,
    hasher: &mut Hasher,
    depth: usize,
) -> Result<(), Malformed> {
    if depth > DEPTH_LIMIT {
        return Err(Malformed);
    }
    match reader.item()? {
        Item::Null => hash_part(hasher, b'n', &[]),
        Item::Bool(truth) => hash_part(hasher, b't', &[truth.into()]),
        Item::Integer(number) => hash_part(hasher, b'i', &number.to_le_bytes()),
        Item::Float(number) => hash_part(hasher, b'f', &number.to_le_bytes()),
        Item::String(text) => hash_part(hasher, b's', text),
        Item::Binary(bytes) => hash_part(hasher, b'b', bytes),
        Item::Extension(bytes) => hash_part(hasher, b'x', bytes),
        Item::Array(length) => {
            hash_part(hasher, b'a', &(length as u64).to_le_bytes());
            for _ in 0..length {
                hash_value(reader, hasher, depth + 1)?;
            }
        }
        Item::Map(length) => {
            let mut members = Vec::new();
            // Boxed because a hasher takes 2 KiB, at every level of a deep value.
            let mut member = Box::new(Hasher::new());
            for _ in 0..length {
                hash_value(reader, member.reset(), depth + 1)?;
                hash_value(reader, &mut member, depth + 1)?;
                members.push(*member.finalize().as_bytes());
            }
            members.sort_unstable();
            hash_part(hasher, b'm', members.as_flattened());
        }
    }
    Ok(())
}

/// Parts are kept apart by their kinds and lengths.
pub fn hash_part(hasher: &mut Hasher, kind: u8, bytes: &[u8]) {
    let length = (bytes.len() as u32).to_le_bytes();
    hasher.update(&[kind]).update(&length).update(bytes);
}

/// The distinct strings among a message's values that `wanted` accepts. Member names aren't values.
pub fn strings_in(
    layout: Layout,
    message: &[u8],
    wanted: impl Fn(&str) -> bool,
) -> Result<BTreeSet<String>, Malformed> {
    let mut strings = BTreeSet::new();
    let mut found = |text: &str| {
        if wanted(text) && !strings.contains(text) {
            strings.insert(text.to_owned());
        }
    };
    for field in fields::read(message) {
        let field = field?;
        if layout.stored_state == Some(field.number) {
            let json = fields::get(field.payload, 1).unwrap_or_default();
            json_strings(json, &mut found)?;
        } else if layout.values.contains(&field.number) {
            let value = DynamicValue::decode(field.payload)?;
            json_strings(&value.json, &mut found)?;
            if !value.msgpack.is_empty() {
                msgpack_strings(&mut MsgpackReader(&value.msgpack), &mut found, 0)?;
            }
        }
    }
    Ok(strings)
}

fn msgpack_strings(
    reader: &mut MsgpackReader,
    found: &mut impl FnMut(&str),
    depth: usize,
) -> Result<(), Malformed> {
    if depth > DEPTH_LIMIT {
        return Err(Malformed);
    }
    match reader.item()? {
        Item::String(text) => found(std::str::from_utf8(text).map_err(|_| Malformed)?),
        Item::Array(length) => {
            for _ in 0..length {
                msgpack_strings(reader, found, depth + 1)?;
            }
        }
        Item::Map(length) => {
            for _ in 0..length {
                reader.value()?;
                msgpack_strings(reader, found, depth + 1)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn json_strings(json: &[u8], found: &mut impl FnMut(&str)) -> Result<(), Malformed> {
    use serde_json::Value;
    if json.is_empty() {
        return Ok(());
    }
    let mut pending = vec![serde_json::from_slice(json).map_err(|_| Malformed)?];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => found(&text),
            Value::Array(elements) => pending.extend(elements),
            Value::Object(members) => pending.extend(members.into_values()),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rmpv::Value;

    use super::*;
    use crate::testing::{field, object, validation};

    const LAYOUT: Layout = Layout {
        values: &[2],
        stored_state: Some(3),
    };

    fn digest(value: &Value) -> Hash {
        digest_message(LAYOUT, &validation("a", value)).unwrap()
    }

    fn digest_raw(msgpack: &[u8]) -> Result<Hash, Malformed> {
        digest_message(LAYOUT, &field(2, &field(1, msgpack)))
    }

    /// Few enough leaves that equal and nearly equal values come up. Maps are sorted.
    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Nil),
            any::<bool>().prop_map(Value::from),
            (-1i64..2).prop_map(Value::from),
            "[ab]{0,2}".prop_map(Value::from),
            (0i8..2).prop_map(|kind| Value::Ext(kind, vec![0])),
        ];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Array),
                prop::collection::btree_map("[abc]", inner, 0..3).prop_map(|map| Value::Map(
                    map.into_iter().map(|(k, v)| (k.into(), v)).collect()
                )),
            ]
        })
    }

    fn with_maps_reversed(value: &Value) -> Value {
        match value {
            Value::Array(items) => Value::Array(items.iter().map(with_maps_reversed).collect()),
            Value::Map(members) => Value::Map(
                members
                    .iter()
                    .rev()
                    .map(|(k, v)| (k.clone(), with_maps_reversed(v)))
                    .collect(),
            ),
            other => other.clone(),
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn map_order_does_not_count(value in values()) {
            prop_assert_eq!(digest(&value), digest(&with_maps_reversed(&value)));
        }

        #[test]
        fn only_equal_values_hash_equal(values in prop::collection::vec(values(), 12)) {
            let digests: Vec<_> = values.iter().map(digest).collect();
            for (a, a_digest) in values.iter().zip(&digests) {
                for (b, b_digest) in values.iter().zip(&digests) {
                    prop_assert_eq!(a == b, a_digest == b_digest);
                }
            }
        }

        #[test]
        fn accepts_exactly_the_bytes_that_are_one_value(bytes in prop::collection::vec(any::<u8>(), 1..12)) {
            let whole = MsgpackReader(&bytes).value().is_ok_and(|value| value == bytes);
            prop_assert_eq!(digest_raw(&bytes).is_ok(), whole);
        }
    }

    #[test]
    fn unknowns_refinements_nulls_and_precision_stay_distinct() {
        let values = [
            Value::Nil,
            "".into(),
            Value::Ext(0, vec![0]),
            Value::Ext(12, vec![0x81, 1, 0xc2]),
            Value::Ext(12, vec![0x81, 2, 0xa1, b'a']),
            9_007_199_254_740_992u64.into(),
            9_007_199_254_740_993u64.into(),
            u64::MAX.into(),
            (-1).into(),
            0.1f64.into(),
            0.1f32.into(),
            "0.1".into(),
            "0.10000000000000000000001".into(),
        ];
        let digests: std::collections::HashSet<_> = values.iter().map(digest).collect();
        assert_eq!(digests.len(), values.len());
    }

    #[test]
    fn the_width_of_an_integer_does_not_count() {
        assert_eq!(
            digest_raw(&[5]).unwrap(),
            digest_raw(&[0xd1, 0, 5]).unwrap()
        );
    }

    #[test]
    fn fields_that_the_relay_does_not_know_count() {
        let request = validation("a", &Value::Nil);
        let longer = [&request[..], &field(99, b"new")].concat();
        assert_ne!(
            digest_message(LAYOUT, &request),
            digest_message(LAYOUT, &longer)
        );
    }

    #[test]
    fn nesting_and_claimed_lengths_are_bounded() {
        let nested = |depth| [vec![0x91; depth], vec![0xc0]].concat();
        assert!(digest_raw(&nested(DEPTH_LIMIT)).is_ok());
        assert_eq!(digest_raw(&nested(1_000_000)), Err(Malformed));
        assert_eq!(digest_raw(&[0xdf, 0xff, 0xff, 0xff, 0xff]), Err(Malformed));
    }

    #[test]
    fn finds_strings_in_values_and_stored_state() {
        let config = object([("name", Value::Array(vec!["x".into(), "unwanted".into()]))]);
        let state = field(3, &field(1, br#"{"key":[{"inner":"y"}]}"#));
        let message = [&validation("a", &config)[..], &state].concat();
        let strings = strings_in(LAYOUT, &message, |text| text != "unwanted").unwrap();
        assert_eq!(Vec::from_iter(strings), ["x", "y"]);
    }
}
