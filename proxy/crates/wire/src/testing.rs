//! Builders of messages, and the seeded configuration of property tests.

use bytes::Bytes;
use proptest::test_runner::{Config, RngSeed};

pub use super::fields::encode as field;

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn msgpack(value: &rmpv::Value) -> Vec<u8> {
    let mut out = Vec::new();
    rmpv::encode::write_value(&mut out, value).unwrap();
    out
}

pub fn object<const N: usize>(members: [(&str, rmpv::Value); N]) -> rmpv::Value {
    rmpv::Value::Map(members.map(|(name, value)| (name.into(), value)).into())
}

/// A resource validation request.
pub fn validation(type_name: &str, config: &rmpv::Value) -> Bytes {
    let value = field(1, &msgpack(config));
    [field(1, type_name.as_bytes()), field(2, &value)]
        .concat()
        .into()
}

/// An attribute of a schema, with the JSON of its type.
pub fn attribute(name: &str, of: &str) -> Vec<u8> {
    [field(1, name.as_bytes()), field(2, of.as_bytes())].concat()
}

/// The entry of a schema answer for a resource type with these attributes.
pub fn resource_schema(type_name: &str, attributes: &[(&str, &str)]) -> Vec<u8> {
    let attributes = attributes.iter().map(|(name, of)| attribute(name, of));
    let block: Vec<_> = attributes.flat_map(|encoded| field(2, &encoded)).collect();
    let entry = [field(1, type_name.as_bytes()), field(2, &field(2, &block))];
    field(2, &entry.concat())
}
