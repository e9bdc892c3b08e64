//! Makes the blocks that depend on a resource wait for the check of its conditions too.

use std::collections::BTreeSet;

use tfrelay_hcl::{NativeBlock, References};

use crate::draft::Draft;
use crate::layout::{line_from, line_start};
use crate::module::{Block, Module};

/// Those that name the block, directly or through locals.
pub fn of<'a>(module: &'a Module<'a>, block: &Block) -> Result<Vec<&'a Block<'a>>, String> {
    let mut names = BTreeSet::from([block.address.clone()]);
    let locals = module.locals.iter();
    let mut locals = Vec::from_iter(locals.map(|it| (it.name, References::of_value(it.value).0)));
    while let Some(index) = locals.iter().position(|(_, it)| !it.is_disjoint(&names)) {
        names.insert(format!("local.{}", locals.swap_remove(index).0));
    }
    let others = module
        .blocks
        .iter()
        .filter(|it| it.address != block.address);
    let dependents = Vec::from_iter(others.filter(|it| !it.references.is_disjoint(&names)));
    for dependent in &dependents {
        check(dependent)
            .map_err(|why| format!("{} depends on it, and {why}", dependent.address))?;
    }
    Ok(dependents)
}

pub fn check(block: &Block) -> Result<(), &'static str> {
    match block.kind {
        "resource" | "output" => block.editable()?,
        "data" | "module" => return Err("depends_on there could put reads off until the apply"),
        _ => return Err("can't be made to wait for a check"),
    };
    match block
        .body
        .attribute("depends_on")
        .is_some_and(|it| it.items().is_none())
    {
        true => Err("its depends_on isn't a plain list"),
        false => Ok(()),
    }
}

pub fn add_depends_on(
    draft: &mut Draft,
    block: &Block,
    native: &NativeBlock,
    addresses: &[String],
) {
    let (file, list) = (block.file, addresses.join(", "));
    let (text, newline) = (&file.source.text, file.source.newline());
    if let Some(existing) = native.section.attribute("depends_on") {
        let inside = existing.span.start + 1;
        let (rest, is_empty) = (
            line_from(text, inside),
            file.outline().traversals(&existing.span).is_empty(),
        );
        let (at, added) = match text[inside..existing.span.end].find('\n') {
            Some(end) if rest.is_empty() || rest.starts_with('#') || rest.starts_with("//") => {
                (inside + end + 1, format!("    {list},{newline}"))
            }
            _ if is_empty => (inside, list),
            _ => (inside, format!("{list}, ")),
        };
        return draft.replace(file, at..at, added);
    }
    let added = format!("{newline}  depends_on = [{list}]{newline}");
    let (start, end) = (native.inside.start, native.inside.end);
    if native.is_inline {
        let inside = file.text(&native.inside);
        let (first, last) = (
            end - inside.trim_start().len(),
            start + inside.trim_end().len(),
        );
        draft.replace(file, start..first, format!("{newline}  "));
        draft.replace(file, last..end, format!("{newline}{added}"));
    } else {
        let line = line_start(text, end);
        let at = if text[line..end].trim().is_empty() {
            line
        } else {
            end
        };
        draft.replace(file, at..at, added);
    }
}
