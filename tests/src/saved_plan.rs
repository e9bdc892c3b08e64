//! Tells that two saved plans are the same without running core.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use prost::encoding::{DecodeContext, decode_key, skip_field};

use crate::normalize_json;

/// The number of `Plan.timestamp` in core's `planfile.proto`.
const TIMESTAMP: u32 = 21;

/// True if they differ only in their time and in the order of their changes. False proves nothing.
pub(crate) fn are_alike(one: &[u8], other: &[u8]) -> bool {
    members(one).is_some_and(|one| Some(one) == members(other))
}

fn members(plan: &[u8]) -> Option<BTreeMap<String, Vec<u8>>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(plan)).ok()?;
    let count = archive.len();
    let member = |index| {
        let (mut file, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        let bytes = match &*name {
            "tfplan" => sorted_fields(&bytes)?,
            "tfstate" | "tfstate-prev" => {
                let state = normalize_json(serde_json::from_slice(&bytes).ok()?);
                state.to_string().into()
            }
            "tfconfig/modules.json" => {
                let mut modules: Vec<serde_json::Value> = serde_json::from_slice(&bytes).ok()?;
                modules.sort_by_key(ToString::to_string);
                serde_json::to_vec(&modules).ok()?
            }
            _ => bytes,
        };
        Some((name, bytes))
    };
    (0..count).map(member).collect()
}

fn sorted_fields(mut message: &[u8]) -> Option<Vec<u8>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (number, kind) = decode_key(&mut message).ok()?;
        skip_field(kind, number, &mut message, DecodeContext::default()).ok()?;
        if number != TIMESTAMP {
            fields.push(&start[..start.len() - message.len()]);
        }
    }
    fields.sort();
    Some(fields.concat())
}
