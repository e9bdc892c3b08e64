//! An object's plain values by their paths, all as hashes. They stay in memory.

use std::collections::BTreeMap;

use tfrelay_wire::{Leaf, leaves};

use crate::configuration::Term;

pub type Facts = BTreeMap<u64, u64>;

const NULL: u64 = u64::MAX;

pub fn hash(path: &[&str]) -> u64 {
    let hash = blake3::hash(path.join("\0").as_bytes());
    let [a, b, c, d, e, f, g, h, ..] = *hash.as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

/// Equal for all the texts that core may convert into each other.
fn fact(path: &[&str], text: &str) -> (u64, u64) {
    let number = match text {
        "true" => Ok(1.0),
        "false" => Ok(0.0),
        text => text.parse::<f64>(),
    };
    let value = number.map_or_else(|_| hash(&[text]), |number| (number + 0.0).to_bits());
    (hash(path), value)
}

pub fn add_term<'a>(facts: &mut Facts, path: &mut Vec<&'a str>, term: &'a Term) {
    match term {
        Term::Plain(text) => facts.extend([fact(path, text)]),
        Term::Object(members) => {
            for (name, member) in members.iter() {
                path.push(name);
                add_term(facts, path, member);
                path.pop();
            }
        }
        _ => {}
    }
}

/// Also the attributes that are set. None for a null object.
///
/// A null among the arguments contradicts a literal. In a planned value the provider may have put it.
pub fn of_msgpack(object: &[u8], with_nulls: bool) -> Option<(Facts, Vec<u64>)> {
    let (mut facts, mut attributes) = (Facts::new(), Vec::new());
    leaves(object, &mut |path: &[&str], leaf: Leaf| match leaf {
        Some(text) => {
            facts.extend([fact(path, &text)]);
            attributes.push(hash(&path[..1]));
        }
        None => facts.extend(with_nulls.then(|| (hash(path), NULL))),
    })?;
    attributes.dedup();
    Some((facts, attributes))
}
