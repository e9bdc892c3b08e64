//! The section on `--split-sets`.

use super::Item;
use super::one_run::{ROWS, left_out};
use crate::report::split_sets::SplitSet;
use crate::report::units::counted;

pub fn split_sets(rows: &[SplitSet]) -> Vec<Item> {
    let sentence = |row: &SplitSet| {
        let outcome = match row.fallback {
            None => format!("answered from {}", counted(row.pieces, "piece")),
            Some(reason) => format!("sent whole, because {reason}"),
        };
        let (elements, calls) = (counted(row.elements, "element"), counted(row.calls, "call"));
        Item::Paragraph(format!("{}.{} ({elements}): {calls} {outcome}.", row.type_name, row.set))
    };
    let shown = rows.iter().take(ROWS).map(sentence);
    shown.chain(left_out(rows.len(), "set")).collect()
}
