//! `for-each-expression`: a resource's `for_each` is computed in place.
//!
//! # Why it is slow
//! Core evaluates `for_each` again for every instance, and sorts a set each time that it reads one.
//! It evaluates `count`, and a module's `for_each`, only once.
//!
//! # Example
//! ```hcl
//! for_each = toset([for team in var.teams : team.name])
//! ```
//! becomes
//! ```hcl
//! for_each = local.aws_iam_group_team_for_each
//!
//! locals {
//!   aws_iam_group_team_for_each = { for key in toset([for team in var.teams : team.name]) : key => key }
//! }
//! ```
//!
//! # Safety
//! Safe. The whole expression moves, with any `try` around its parts, and core evaluates it for the
//! same module instances as before. The map has the keys and values that the set had. Core refuses a
//! set of numbers or booleans, but takes their map. [`hoist`] has the exceptions.
//!
//! Unsafe if it names a block, in a module that has several instances: see [`ordering`].

use tfrelay_hcl::{NativeAttribute, NativeBlock};

use super::{ordering, purity};
use crate::draft::Draft;
use crate::layout::line_ends;
use crate::module::{Block, File};

const RULE: &str = "for-each-expression";
const WHY: &str =
    "For speed: a local is evaluated once, and a for_each expression once for each instance.";
const GIVE_SETS: [&str; 4] = ["toset", "setunion", "setintersection", "setsubtract"];

pub fn rewrite(draft: &mut Draft) {
    for block in &draft.module.blocks {
        let is_computed = (block.body.attribute("for_each")).is_some_and(|it| it.is_computed());
        if matches!(block.kind, "resource" | "data") && is_computed && draft.pays(block, block) {
            let attribute = block.native.and_then(|it| it.section.attribute("for_each"));
            let line = attribute.map_or(block.line, |it| block.file.parsed.line_at(it.span.start));
            let subject = format!(
                "each instance of {} computes its for_each again",
                block.address
            );
            let outcome = hoist(draft, block, attribute);
            draft.remark(RULE, (block.file, line), subject, outcome);
        }
    }
}

fn hoist<'a>(
    draft: &mut Draft<'a>,
    block: &'a Block,
    attribute: Option<&NativeAttribute>,
) -> Result<String, String> {
    let (file, native) = (block.file, block.editable()?);
    let attribute = attribute.ok_or("it has no for_each")?;
    let (span, text) = (attribute.span.clone(), file.text(&attribute.span));
    purity::check(file, attribute)?;
    for traversal in file.references(attribute) {
        let named = draft.module.named_by(traversal).map(|(named, _)| named);
        if block.kind == "data" && named.is_some_and(|it| it.kind == "resource") {
            return Err(
                "a data block waits for a changed resource only if it names it directly".into(),
            );
        }
        if named.is_some_and(|it| it.address == block.address) {
            return Err("the block refers to itself, so a local would make a cycle".into());
        }
    }
    if native.is_inline && text.contains('\n') {
        return Err("the expression has several lines, in a block that is written on one".into());
    }

    let mut references = file.references(attribute);
    let caveat = match references.any(|it| draft.module.named_by(it).is_some()) {
        true => ordering::check(draft)?,
        false => String::new(),
    };

    let call = file.outline().calls(&span).first();
    let value = match call.is_some_and(|it| it.span == span && GIVE_SETS.contains(&it.name)) {
        true => format!("{{ for key in {text} : key => key }}"),
        false => text.to_owned(),
    };
    let name = draft.new_name("local", &format!("{}_for_each", block.stem()));
    draft.add_local(file, native, WHY, &name, &value);
    draft.replace(file, span, format!("local.{name}"));
    if !line_ends(file, &attribute.span).is_empty() {
        set_apart(draft, file, native, attribute);
    }
    let cure = format!("Use local.{name}{caveat}");
    draft.hoisted.insert(&block.address, name);
    Ok(cure)
}

/// `terraform fmt` lines up the `=` of neighbouring attributes that have one line each, as this one
/// now has. A blank line saves the others from moving.
fn set_apart(draft: &mut Draft, file: File, block: &NativeBlock, attribute: &NativeAttribute) {
    for pair in block.section.attributes.windows(2) {
        if pair.iter().any(|it| it.span == attribute.span)
            && let [end] = line_ends(file, &(pair[0].span.end..pair[1].span.start))[..]
        {
            draft.replace(file, end..end, file.source.newline());
        }
    }
}
