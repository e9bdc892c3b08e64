//! A value as core and providers mean it: decoded by its type, compared with its sets unordered,
//! and encoded again.

use std::collections::BTreeMap;

use blake3::{Hash, Hasher};
use prost::Message;
use rmp::encode::{self, ByteBuf};

use super::digest::hash_part;
use super::fields::Malformed;
use super::msgpack::{DEPTH_LIMIT, Item, MsgpackReader};
use super::proto::tfplugin::DynamicValue;
use super::types::Type;

/// Has no `Debug` outside tests, so that a value can't reach a message by accident.
#[derive(Clone)]
#[cfg_attr(test, derive(Debug))]
pub enum Value {
    Null,
    /// The kind of msgpack extension, then any refinements.
    Unknown(Vec<u8>),
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// A number too precise for a float.
    Decimal(String),
    String(String),
    /// Also a tuple.
    List(Vec<Value>),
    /// In the order that it came in, which some providers lean on.
    Set(Vec<Value>),
    Map(BTreeMap<String, Value>),
    Object(BTreeMap<String, Value>),
    /// With the JSON of its type.
    Dynamic(Vec<u8>, Box<Value>),
}

impl Value {
    /// From a `DynamicValue` message. Neither core nor the SDKs send its JSON form.
    pub fn decode(of: &Type, message: &[u8]) -> Result<Self, Malformed> {
        let msgpack = DynamicValue::decode(message)?.msgpack;
        let mut reader = MsgpackReader(&msgpack);
        let value = Self::read(of, &mut reader, 0)?;
        reader.0.is_empty().then_some(value).ok_or(Malformed)
    }

    /// As a `DynamicValue` message.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = ByteBuf::new();
        self.write(&mut out);
        let (msgpack, json) = (out.into_vec().into(), Default::default());
        DynamicValue { msgpack, json }.encode_to_vec()
    }

    /// Equal for equal values, whatever the order of their sets.
    pub fn digest(&self) -> Hash {
        let mut hasher = Hasher::new();
        self.hash(&mut hasher);
        hasher.finalize()
    }

    /// The elements or members of a collection or an object.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let (elements, members) = match self {
            Self::List(elements) | Self::Set(elements) => (&elements[..], None),
            Self::Map(members) | Self::Object(members) => (&[][..], Some(members.values())),
            Self::Dynamic(_, inner) => (std::slice::from_ref(&**inner), None),
            _ => (&[][..], None),
        };
        elements.iter().chain(members.into_iter().flatten())
    }

    /// Null if it has none of that name.
    pub fn member(&self, name: &str) -> &Self {
        match self {
            Self::Object(members) => members.get(name).unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }

    /// How many values it is made of, itself included.
    pub fn node_count(&self) -> usize {
        1 + self.parts().map(Self::node_count).sum::<usize>()
    }

    fn read(of: &Type, reader: &mut MsgpackReader, depth: usize) -> Result<Self, Malformed> {
        if depth > DEPTH_LIMIT {
            return Err(Malformed);
        }
        let read = |of: &Type, reader: &mut MsgpackReader| Self::read(of, reader, depth + 1);
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).map_err(|_| Malformed);
        let elements = |of: &Type, length, reader: &mut MsgpackReader| -> Result<_, _> {
            (0..length).map(|_| read(of, reader)).collect()
        };
        Ok(match (of, reader.item()?) {
            (_, Item::Null) => Self::Null,
            (_, Item::Extension(bytes)) => Self::Unknown(bytes.into()),
            (Type::Bool, Item::Bool(truth)) => Self::Bool(truth),
            (Type::Number, Item::Integer(number)) => Self::Integer(number),
            (Type::Number, Item::Float(number)) => Self::Float(number),
            (Type::Number, Item::String(digits)) => Self::Decimal(text(digits)?),
            (Type::String, Item::String(bytes)) => Self::String(text(bytes)?),
            (Type::List(of), Item::Array(length)) => Self::List(elements(of, length, reader)?),
            (Type::Set(of), Item::Array(length)) => Self::Set(elements(of, length, reader)?),
            (Type::Tuple(types), Item::Array(length)) if length == types.len() => {
                let elements = types.iter().map(|of| read(of, reader));
                Self::List(elements.collect::<Result<_, _>>()?)
            }
            (Type::Map(_) | Type::Object(_), Item::Map(length)) => {
                let mut members = BTreeMap::new();
                for _ in 0..length {
                    let name = text(reader.string()?)?;
                    let member = match of {
                        Type::Object(types) => types.get(&name),
                        Type::Map(element) => Some(&**element),
                        _ => None,
                    };
                    members.insert(name, read(member.ok_or(Malformed)?, reader)?);
                }
                match of {
                    _ if members.len() != length => return Err(Malformed),
                    Type::Object(_) => Self::Object(members),
                    _ => Self::Map(members),
                }
            }
            (Type::Dynamic, Item::Array(2)) => {
                let (Item::Binary(json) | Item::String(json)) = reader.item()? else {
                    return Err(Malformed);
                };
                Self::Dynamic(json.into(), read(&Type::parse(json)?, reader)?.into())
            }
            _ => return Err(Malformed),
        })
    }

    fn write(&self, out: &mut ByteBuf) {
        // Writing to memory can't fail.
        match self {
            Self::Null => drop(encode::write_nil(out)),
            Self::Unknown(bytes) => {
                let (kind, refinements) = bytes.split_first().unwrap_or((&0, &[0]));
                let _ = encode::write_ext_meta(out, refinements.len() as u32, *kind as i8);
                out.as_mut_vec().extend_from_slice(refinements);
            }
            Self::Bool(truth) => drop(encode::write_bool(out, *truth)),
            Self::Integer(number @ 0..) => drop(encode::write_uint(out, *number as u64)),
            Self::Integer(number) => drop(encode::write_sint(out, *number as i64)),
            Self::Float(number) => drop(encode::write_f64(out, *number)),
            Self::Decimal(text) | Self::String(text) => drop(encode::write_str(out, text)),
            Self::List(elements) | Self::Set(elements) => {
                let _ = encode::write_array_len(out, elements.len() as u32);
                elements.iter().for_each(|element| element.write(out));
            }
            Self::Map(members) | Self::Object(members) => {
                let _ = encode::write_map_len(out, members.len() as u32);
                for (name, member) in members {
                    let _ = encode::write_str(out, name);
                    member.write(out);
                }
            }
            Self::Dynamic(json, value) => {
                let _ = encode::write_array_len(out, 2);
                let _ = encode::write_bin(out, json);
                value.write(out);
            }
        }
    }

    fn hash(&self, hasher: &mut Hasher) {
        match self {
            Self::Null => hash_part(hasher, b'n', &[]),
            Self::Unknown(bytes) => hash_part(hasher, b'x', bytes),
            Self::Bool(truth) => hash_part(hasher, b'b', &[(*truth).into()]),
            Self::Integer(number) => hash_part(hasher, b'i', &number.to_le_bytes()),
            // The SDKs write some whole numbers as floats, where core writes integers.
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 2e19 => {
                Self::Integer(*number as i128).hash(hasher)
            }
            Self::Float(number) => hash_part(hasher, b'f', &number.to_le_bytes()),
            Self::Decimal(digits) => hash_part(hasher, b'd', digits.as_bytes()),
            Self::String(text) => hash_part(hasher, b's', text.as_bytes()),
            Self::List(elements) => {
                hash_part(hasher, b'l', &elements.len().to_le_bytes());
                elements.iter().for_each(|element| element.hash(hasher));
            }
            Self::Set(elements) => {
                let mut digests: Vec<_> = elements.iter().map(|e| *e.digest().as_bytes()).collect();
                digests.sort_unstable();
                hash_part(hasher, b'u', digests.as_flattened());
            }
            Self::Map(members) | Self::Object(members) => {
                hash_part(hasher, b'm', &members.len().to_le_bytes());
                for (name, member) in members {
                    hash_part(hasher, b'k', name.as_bytes());
                    member.hash(hasher);
                }
            }
            Self::Dynamic(json, value) => {
                hash_part(hasher, b't', json);
                value.hash(hasher);
            }
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rmpv::Value as Raw;

    use super::*;
    use crate::testing::{field, msgpack, object};

    const TYPE: &[u8] = br#"["object",{"set":["set",["list","number"]],"any":"dynamic"}]"#;

    fn decode(raw: &Raw) -> Result<Value, Malformed> {
        Value::decode(&Type::parse(TYPE).unwrap(), &field(1, &msgpack(raw)))
    }

    fn holding(set: &[Vec<Raw>]) -> Raw {
        let any = vec![
            Raw::Binary(br#"["map","bool"]"#.into()),
            object([("k", true.into())]),
        ];
        let set = set.iter().cloned().map(Raw::Array).collect();
        object([("any", Raw::Array(any)), ("set", Raw::Array(set))])
    }

    fn sets() -> impl Strategy<Value = Vec<Vec<Raw>>> {
        let number = prop::sample::select(vec![
            Raw::Nil,
            Raw::Ext(0, vec![0]),
            Raw::Ext(12, vec![0x81, 1, 0xc2]),
            (-1).into(),
            u64::MAX.into(),
            0.5.into(),
            "0.1".into(),
        ]);
        prop::collection::vec(prop::collection::vec(number, 0..3), 0..4)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn encodes_what_it_decoded(set in sets()) {
            let raw = holding(&set);
            prop_assert_eq!(decode(&raw).unwrap().encode(), field(1, &msgpack(&raw)));
        }

        #[test]
        fn order_counts_in_a_list_and_not_in_a_set(set in sets(), turn in 0usize..4) {
            let sorted = |set: &[Vec<Raw>]| {
                let mut texts: Vec<_> = set.iter().map(|list| format!("{list:?}")).collect();
                texts.sort();
                texts
            };
            let mut other: Vec<_> = set.iter().rev().cloned().collect();
            other.iter_mut().take(turn).for_each(|list| list.reverse());
            let [one, two] = [&set, &other].map(|set| decode(&holding(set)).unwrap());
            prop_assert_eq!(one == two, sorted(&set) == sorted(&other));
        }
    }

    #[test]
    fn a_whole_float_is_that_integer() {
        let of = |number: Raw| decode(&holding(&[vec![number]])).unwrap();
        assert_eq!(of(3.0.into()), of(3.into()));
        assert_ne!(of(3.5.into()), of(3.into()));
    }

    #[test]
    fn a_value_of_another_type_or_of_endless_depth_is_refused() {
        assert!(decode(&object([("set", "text".into())])).is_err());
        assert!(decode(&object([("other", Raw::Nil)])).is_err());
        let nested = [&b"\x92\xc4\x09\"dynamic\"".repeat(100_000)[..], &[0xc0]].concat();
        assert!(Value::decode(&Type::Dynamic, &field(1, &nested)).is_err());
    }
}
