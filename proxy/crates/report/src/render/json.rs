//! Writes JSON that is as safe to print as the other formats.

use std::fmt::Write;

use crate::units::is_unprintable;

pub fn json(facts: &impl serde::Serialize) -> String {
    // These types hold nothing that JSON can't express.
    let plain = serde_json::to_string_pretty(facts).unwrap_or_default();
    let mut text = String::with_capacity(plain.len() + 1);
    for character in plain.chars() {
        // Those that are left stand inside strings, where an escape means the same.
        if character != '\n' && is_unprintable(character) {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text + "\n"
}
