//! The messages of a refresh: how core builds them, and when two are equal.

use blake3::{Hash, Hasher};
use bytes::Bytes;
use prost::Message;
use serde_json::Value as Json;

use super::digest::{Layout, digest_message};
use super::fields;
use super::proto::tfplugin::{DataAnswer, ReadAnswer, UpgradeAnswer, UpgradeRequest};
pub use super::proto::tfplugin::{ReadRequest, Wrapped};
use super::types::Type;
use super::value::Value;
use tfrelay_profile::ReadAheadOutcome;

/// The fields of [`ReadRequest`].
const OF_THE_OBJECT: [u32; 5] = [1, STATE, 3, PROVIDER_META, 6];
const STATE: u32 = 2;
const PROVIDER_META: u32 = 4;

/// What all of one core's reads have in common: its capabilities, and fields that tfrelay doesn't
/// know.
pub struct Template {
    common: Vec<u8>,
    pub has_provider_meta: bool,
}

impl Template {
    pub fn of(request: &[u8]) -> Self {
        Self {
            common: fields::without(request, &OF_THE_OBJECT),
            has_provider_meta: fields::get(request, PROVIDER_META).is_some(),
        }
    }

    pub fn fill(&self, request: &ReadRequest) -> Vec<u8> {
        [&request.encode_to_vec()[..], &self.common].concat()
    }
}

/// Equal for requests that are equal in every field, with the state's sets in any order.
pub fn read_key(of: &Type, request: &[u8]) -> Option<Hash> {
    let layout = Layout {
        values: &[PROVIDER_META],
        ..Layout::OPAQUE
    };
    let state = Value::decode(of, fields::get(request, STATE)?).ok()?;
    let rest = digest_message(layout, &fields::without(request, &[STATE])).ok()?;
    let state = state.digest();
    Some(blake3::keyed_hash(rest.as_bytes(), state.as_bytes()))
}

/// Equal for reads of an equal object, or of a data source with equal arguments.
pub fn asked_value(of: &Type, request: &[u8]) -> Option<Hash> {
    Some(
        Value::decode(of, fields::get(request, STATE)?)
            .ok()?
            .digest(),
    )
}

/// Whether two answers to a read hold equal values.
pub fn give_equal_values(of: &Type, one: &[u8], other: &[u8]) -> bool {
    let value = |answer| Some(Value::decode(of, fields::get(answer, 1)?).ok()?.digest());
    one == other || value(one).is_some_and(|one| Some(one) == value(other))
}

pub fn upgrade_request(type_name: &str, version: u64, json: &str) -> Vec<u8> {
    let content = Bytes::copy_from_slice(json.as_bytes());
    let request = UpgradeRequest {
        type_name: type_name.into(),
        version: version as i64,
        stored_json: Some(Wrapped { content }),
    };
    request.encode_to_vec()
}

/// Equal for requests about equal stored objects, however their JSON is indented. None if the
/// request holds anything else, such as state in the flat form of old.
pub fn upgrade_key(request: &[u8]) -> Option<Hash> {
    let decoded = UpgradeRequest::decode(request).ok()?;
    let json = &decoded.stored_json.as_ref()?.content;
    (decoded.encoded_len() == request.len())
        .then(|| stored_key(&decoded.type_name, decoded.version as u64, json))
}

/// The [`upgrade_key`] of a request about this object.
pub fn stored_key(type_name: &str, version: u64, json: &[u8]) -> Hash {
    let (mut quoted, mut escaped) = (false, false);
    let counts = |byte: &u8| {
        quoted ^= *byte == b'"' && !escaped;
        escaped = quoted && *byte == b'\\' && !escaped;
        quoted || !byte.is_ascii_whitespace()
    };
    let mut hasher = Hasher::new();
    hasher.update(type_name.as_bytes()).update(&[0]);
    hasher.update(&version.to_le_bytes());
    hasher.update(&Vec::from_iter(json.iter().copied().filter(counts)));
    hasher.finalize()
}

/// What core sends in place of a stored object that has attributes which its schema has dropped
/// (`stripRemovedStateAttributes`). None if it has none.
pub fn without_removed_attributes(of: &Type, json: &str) -> Option<String> {
    fn strip(of: &Type, json: &mut Json) -> bool {
        match (of, json) {
            (Type::List(of) | Type::Set(of), Json::Array(items)) => {
                (items.iter_mut()).fold(false, |any, item| strip(of, item) | any)
            }
            (Type::Map(of), Json::Object(members)) => {
                (members.values_mut()).fold(false, |any, member| strip(of, member) | any)
            }
            (Type::Object(types), Json::Object(members)) => {
                let before = members.len();
                members.retain(|name, _| types.contains_key(name));
                let any = members.len() < before;
                (members.iter_mut()).fold(any, |any, (name, it)| strip(&types[name], it) | any)
            }
            _ => false,
        }
    }
    let mut json = serde_json::from_str(json).ok()?;
    strip(of, &mut json).then(|| {
        // Go sorts an object's keys, and escapes these.
        json.sort_all_objects();
        let escape = |text: String, it| text.replace(it, &format!("\\u{:04x}", it as u32));
        "<>&\u{2028}\u{2029}".chars().fold(json.to_string(), escape)
    })
}

/// The upgraded state or identity, or why the answer can't stand for core's own.
pub fn upgraded(answer: &Bytes) -> Result<Bytes, ReadAheadOutcome> {
    let answer = UpgradeAnswer::decode(answer.clone()).map_err(|_| ReadAheadOutcome::Broken)?;
    match answer.diagnostics.is_empty() {
        true => Ok(answer.upgraded),
        false => Err(ReadAheadOutcome::Diagnostic),
    }
}

/// Whether a read's answer can stand for a later one. One that complains or finds nothing may have
/// lacked something that core does first, such as opening a tunnel.
pub fn check_read(answer: &Bytes) -> Result<(), ReadAheadOutcome> {
    let answer = ReadAnswer::decode(answer.clone()).map_err(|_| ReadAheadOutcome::Broken)?;
    if !answer.diagnostics.is_empty() {
        Err(ReadAheadOutcome::Diagnostic)
    } else if answer.deferral.is_some() {
        Err(ReadAheadOutcome::Deferred)
    } else if answer.state.is_empty() || answer.state == Value::Null.encode() {
        Err(ReadAheadOutcome::Gone)
    } else {
        Ok(())
    }
}

/// Whether a data source's answer holds neither a diagnostic nor a deferral.
pub fn is_plain_data(answer: &[u8]) -> bool {
    DataAnswer::decode(answer)
        .is_ok_and(|answer| answer.diagnostics.is_empty() && answer.deferral.is_none())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{field, msgpack, object, validation};

    #[test]
    fn every_field_of_a_read_counts_but_not_the_order_of_a_set() {
        let of = Type::parse(br#"["object",{"set":["set","number"]}]"#).unwrap();
        let key = |name: &str, set: [u8; 2], more: &[u8]| {
            let state = object([("set", rmpv::Value::Array(set.map(Into::into).into()))]);
            read_key(&of, &[&validation(name, &state)[..], more].concat()).unwrap()
        };
        let base = key("a", [1, 2], b"");
        assert_eq!(base, key("a", [2, 1], b""));
        assert_ne!(base, key("a", [1, 3], b""));
        assert_ne!(base, key("b", [1, 2], b""));
        for number in [3, 4, 5, 6, 99] {
            let [one, two] = [1, 2].map(|n| field(number, &field(1, &msgpack(&n.into()))));
            assert_ne!(key("a", [1, 2], &one), key("a", [1, 2], &two), "{number}");
        }
    }

    #[test]
    fn removed_attributes_go_at_any_depth_but_not_from_maps_or_dynamic_values() {
        let of = r#"["object",{"any":"dynamic","map":["map","string"],"rules":["set",["object",{"a":"string"}]]}]"#;
        let strip = |json| without_removed_attributes(&Type::parse(of.as_bytes()).unwrap(), json);
        assert_eq!(strip(r#"{"any":{"value":1},"map":{"old":"x"}}"#), None);
        assert_eq!(
            strip(r#"{"old":1,"rules":[{"a":"<","old":2}],"any":{"value":1,"type":"number"}}"#),
            Some(r#"{"any":{"type":"number","value":1},"rules":[{"a":"\u003c"}]}"#.into())
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn indentation_does_not_count_and_spaces_in_strings_do(
            one in prop::collection::vec(r#"[ "\\a]{0,3}"#, 2),
            two in prop::collection::vec(r#"[ "\\a]{0,3}"#, 2),
        ) {
            let key = |json: String| upgrade_key(&upgrade_request("a", 1, &json)).unwrap();
            let pretty = |texts| key(serde_json::to_string_pretty(texts).unwrap());
            let compact = key(serde_json::to_string(&one).unwrap());
            prop_assert_eq!(compact, pretty(&one));
            prop_assert_eq!(compact == pretty(&two), one == two);
        }
    }
}
