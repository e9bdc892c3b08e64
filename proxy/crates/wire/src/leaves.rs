//! The plain values in an object, found without its type.

use std::borrow::Cow;

use super::msgpack::{Item, MsgpackReader};

/// A string, a number or a boolean, as text. None for a null.
pub type Leaf<'a> = Option<Cow<'a, str>>;

const MOST_DEPTH: usize = 8;
const LONGEST: usize = 4096;

/// Visits those that lie in objects and maps alone, since a set has no fixed order. None if the
/// value is no object.
pub fn leaves(object: &[u8], visit: &mut impl FnMut(&[&str], Leaf)) -> Option<()> {
    let mut reader = MsgpackReader(object);
    let Ok(Item::Map(length)) = reader.item() else {
        return None;
    };
    members(&mut reader, length, &mut Vec::new(), visit)
}

fn members<'a>(
    reader: &mut MsgpackReader<'a>,
    length: usize,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&str], Leaf),
) -> Option<()> {
    for _ in 0..length {
        path.push(str::from_utf8(reader.string().ok()?).ok()?);
        let mut value = MsgpackReader(reader.value().ok()?);
        match value.item().ok()? {
            Item::Map(length) if path.len() < MOST_DEPTH => {
                members(&mut value, length, path, visit)?
            }
            Item::String(text) if text.len() <= LONGEST => {
                visit(path, Some(String::from_utf8_lossy(text)))
            }
            Item::Bool(truth) => visit(path, Some(truth.to_string().into())),
            Item::Null => visit(path, None),
            Item::Integer(number) => visit(path, Some(number.to_string().into())),
            Item::Float(number) => visit(path, Some(number.to_string().into())),
            _ => {}
        }
        path.pop();
    }
    Some(())
}
