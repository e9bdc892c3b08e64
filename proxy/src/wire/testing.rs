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
