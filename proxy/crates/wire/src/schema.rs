//! Looks up and trims schema answers without decoding the schemas in them.

use std::collections::{BTreeSet, HashSet};

use bytes::Bytes;
use prost::Message;
use tfrelay_profile::Mode;

use super::fields;
use super::proto::tfplugin::{SchemaEntry, SchemaVersion, ServerCapabilities};

const PROVIDER_META: u32 = 5;
const CAPABILITIES: u32 = 6;
const MAPS: [(Mode, u32); 5] = [
    (Mode::Managed, 2),
    (Mode::Data, 3),
    (Mode::Ephemeral, 8),
    (Mode::List, 9),
    (Mode::Action, 11),
];
const IDENTITY_MAP: u32 = 1;

pub fn trim(schema: &[u8], keep: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    retain(schema, &MAPS.map(|(_, number)| number), keep)
}

pub fn trim_identities(schemas: &[u8], keep: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    retain(schemas, &[IDENTITY_MAP], keep)
}

fn retain(message: &[u8], maps: &[u32], keep: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    for field in fields::read(message) {
        let field = field.ok()?;
        if !maps.contains(&field.number) || keep(entry_name(field.payload)?) {
            kept.extend_from_slice(field.encoded);
        }
    }
    Some(kept)
}

fn entry_name(entry: &[u8]) -> Option<&str> {
    std::str::from_utf8(fields::get(entry, 1)?).ok()
}

fn entries(schema: &[u8], mode: Mode) -> impl Iterator<Item = &[u8]> {
    let maps = MAPS.into_iter().filter(move |(of, _)| *of == mode);
    maps.flat_map(|(_, number)| fields::all(schema, number))
}

/// The first of `wanted` that the schema lacks.
pub fn first_missing<'a>(schema: &[u8], wanted: &'a BTreeSet<(Mode, String)>) -> Option<&'a str> {
    let names =
        |(mode, _)| entries(schema, mode).filter_map(move |entry| Some((mode, entry_name(entry)?)));
    let present: HashSet<_> = MAPS.into_iter().flat_map(names).collect();
    let lacks = |(mode, name): &&(Mode, String)| !present.contains(&(*mode, name.as_str()));
    Some(&wanted.iter().find(lacks)?.1)
}

/// The resource types with the same attributes and blocks, by name, as one of `types`.
pub fn twins<'a>(schema: &'a [u8], types: &BTreeSet<String>) -> impl Iterator<Item = &'a str> {
    let named = entries(schema, Mode::Managed)
        .filter(|entry| entry_name(entry).is_some_and(|name| types.contains(name)));
    let wanted: HashSet<_> = named.map(member_names).collect();
    entries(schema, Mode::Managed)
        .filter(move |entry| wanted.contains(&member_names(entry)))
        .filter_map(entry_name)
}

fn member_names(entry: &[u8]) -> BTreeSet<&[u8]> {
    let block = fields::get(entry, 2).and_then(|schema| fields::get(schema, 2));
    let [attributes, blocks] = [2, 3].map(|number| fields::all(block.unwrap_or_default(), number));
    let members = attributes.chain(blocks);
    members.filter_map(|it| fields::get(it, 1)).collect()
}

pub fn of_type(schema: &Bytes, mode: Mode, type_name: &str) -> Option<Bytes> {
    let entry = entries(schema, mode).find(|entry| entry_name(entry) == Some(type_name))?;
    let schema = SchemaEntry::decode(schema.slice_ref(entry)).ok()?.schema;
    match mode {
        Mode::Action => Some(schema.slice_ref(fields::get(&schema, 1)?)),
        _ => Some(schema),
    }
}

/// Of one type's schema.
pub fn version(schema: &[u8]) -> Option<u64> {
    Some(SchemaVersion::decode(schema).ok()?.version as u64)
}

pub fn of_provider_meta(schema: &[u8]) -> Option<&[u8]> {
    fields::get(schema, PROVIDER_META)
}

pub fn of_identity(schemas: &Bytes, type_name: &str) -> Option<Bytes> {
    let mut entries = fields::all(schemas, IDENTITY_MAP);
    let entry = entries.find(|entry| entry_name(entry) == Some(type_name))?;
    Some(SchemaEntry::decode(schemas.slice_ref(entry)).ok()?.schema)
}

/// Whether the provider says that a process works without having been asked for its schema.
pub fn call_is_optional(schema: &[u8]) -> bool {
    let capabilities = fields::get(schema, CAPABILITIES).map(ServerCapabilities::decode);
    matches!(capabilities, Some(Ok(capabilities)) if capabilities.get_provider_schema_optional)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::field;

    fn message<'a>(fields: impl Iterator<Item = &'a (u32, String)>) -> Vec<u8> {
        let entry = |name: &str| [field(1, name.as_bytes()), field(2, b"schema")].concat();
        fields
            .flat_map(|(number, name)| field(*number, &entry(name)))
            .collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn removes_unwanted_types_and_nothing_else(
            fields in prop::collection::vec((1u32..14, "[a-d]"), 0..30),
            wanted in prop::collection::btree_set("[a-d]", 0..4),
        ) {
            let whole = message(fields.iter());
            let expected = |maps: &[u32]| {
                Some(message(fields.iter().filter(|(number, name)| !maps.contains(number) || wanted.contains(name))))
            };
            prop_assert_eq!(trim(&whole, |name| wanted.contains(name)), expected(&[2, 3, 8, 9, 11]));
            prop_assert_eq!(trim_identities(&whole, |name| wanted.contains(name)), expected(&[1]));
        }

        #[test]
        fn keeping_everything_changes_nothing(
            entries in prop::collection::vec((1u32..14, "[a-d]"), 0..8),
            unknown in any::<Vec<u8>>(),
        ) {
            let whole = [message(entries.iter()), field(99, &unknown)].concat();
            prop_assert_eq!(trim(&whole, |_| true), Some(whole));
        }
    }

    #[test]
    fn a_cut_schema_is_not_trimmed() {
        let whole = message([(2, "a".to_owned())].iter());
        assert_eq!(trim(&whole[..whole.len() - 1], |_| false), None);
    }
}
