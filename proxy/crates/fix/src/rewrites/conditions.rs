//! `no-op-conditions`: each of many instances has a precondition or a postcondition.
//!
//! # Why it is slow
//! An apply visits every unchanged instance that has a condition, and the graph gets an edge from
//! each of those to all that depends on the block.
//!
//! # Example
//! ```hcl
//! postcondition {
//!   condition     = self.arn != ""
//!   error_message = "It has no ARN."
//! }
//! ```
//! becomes a list of failures in a local, and one `terraform_data` that wants each such list empty:
//! ```hcl
//! [
//!   for key, item in aws_sqs_queue.jobs :
//!   format("aws_sqs_queue.jobs[%s]: %s", jsonencode(key), "It has no ARN.")
//!   if !nonsensitive(sensitive(item.arn != ""))
//! ]
//! ```
//! The block waits for the check of its preconditions, and its dependents for that of its
//! postconditions.
//!
//! # Safety
//! Unsafe: see [`UNSAFE_DIFFERENCES`].

use std::collections::BTreeMap;

use tfrelay_hcl::{NativeAttribute, NativeBlock, Span};

use super::{dependents, purity};
use crate::draft::Draft;
use crate::layout::{Edit, line_before, line_from, line_start, splice};
use crate::module::{Block, File, reference_to};

pub const UNSAFE_DIFFERENCES: &str = "the rewrite of conditions is unsafe. The next apply creates \
    a terraform_data for each check, and a failure is reported there, with each instance's key. If \
    one instance's condition is unknown in the plan, all are checked in the apply. A -target that \
    leaves the check out skips it. A sensitive message or an ephemeral value hides the keys and messages of its condition.";

const RULE: &str = "no-op-conditions";
const KINDS: [&str; 2] = ["precondition", "postcondition"];

/// The conditions of one kind on one block.
struct Check<'a> {
    kind: &'static str,
    /// For each condition, the lines of its list of failures.
    lists: Vec<Vec<String>>,
    waiting: Vec<&'a Block<'a>>,
}

pub fn rewrite(draft: &mut Draft) {
    let module = draft.module;
    let mut waits = BTreeMap::<&str, Vec<String>>::new();
    for block in &module.blocks {
        let mut lifecycles = block.body.sections("lifecycle");
        let has_conditions = lifecycles.any(|it| KINDS.iter().any(|kind| it.has_section(kind)));
        if block.kind != "resource"
            || !block.is_repeated()
            || !has_conditions
            || !draft.pays(block, block)
        {
            continue;
        }
        let outcome = checks(draft, block).map(|(native, lifecycle, checks)| {
            remove_conditions(draft, block.file, lifecycle);
            let names = checks.iter().map(|check| {
                let address = add_checker(draft, block, native, check);
                for waiting in &check.waiting {
                    waits
                        .entry(&waiting.address)
                        .or_default()
                        .push(address.clone());
                }
                address
            });
            format!("Check them all in {}", Vec::from_iter(names).join(" and "))
        });
        let subject = format!(
            "every apply visits each instance of {} for its conditions",
            block.address
        );
        draft.remark(RULE, (block.file, block.line), subject, outcome);
    }
    for (address, checkers) in waits {
        if let Some(block) = module.block(address)
            && let Some(native) = block.native
        {
            dependents::add_depends_on(draft, block, native, &checkers);
        }
    }
}

type Native<'a> = &'a NativeBlock<'a>;

/// Gives the block and its `lifecycle` too.
fn checks<'a>(
    draft: &Draft<'a>,
    block: &'a Block<'a>,
) -> Result<(Native<'a>, Native<'a>, Vec<Check<'a>>), String> {
    let native = block.editable()?;
    let mut lifecycles = native
        .section
        .blocks
        .iter()
        .filter(|it| it.kind == "lifecycle");
    let (Some(lifecycle), None) = (lifecycles.next(), lifecycles.next()) else {
        return Err("it has two lifecycle blocks".into());
    };
    let mut checks = Vec::new();
    for kind in KINDS {
        let mut lists = Vec::new();
        for condition in lifecycle.section.blocks.iter().filter(|it| it.kind == kind) {
            lists.push(failures(draft, block, native, condition)?);
        }
        let waiting = match kind {
            _ if lists.is_empty() => continue,
            "precondition" => dependents::check(block).map(|()| vec![block])?,
            _ => dependents::of(draft.module, block)?,
        };
        let is_elsewhere = |it: &&Block| it.file.index != block.file.index;
        if waiting
            .iter()
            .any(|it| is_elsewhere(it) && it.file.source.is_link())
        {
            return Err("a dependent's file is a link, and other modules that use it wouldn't have the check".into());
        }
        checks.push(Check {
            kind,
            lists,
            waiting,
        });
    }
    match draft.scope.with_unsafe {
        true => Ok((native, lifecycle, checks)),
        false => Err("one check for them all adds an object, so it needs --unsafe".into()),
    }
}

/// The lines of a list that has a message for each instance that breaks the condition. Its
/// expressions are indented as deeply as they were, so those of several lines stay formatted.
fn failures(
    draft: &Draft,
    block: &Block,
    native: &NativeBlock,
    condition: &NativeBlock,
) -> Result<Vec<String>, String> {
    let (file, body) = (block.file, &condition.section);
    let (Some(test), Some(message)) =
        (body.attribute("condition"), body.attribute("error_message"))
    else {
        return Err("a condition is incomplete".into());
    };
    let [key, item, value] = ["key", "item", "value"].map(|it| unused(file, &condition.span, it));
    let mut references = file.references(test).chain(file.references(message));
    let uses_value = references.any(|it| matches!(it.names[..], [("each", _), ("value", _), ..]));
    let reference = reference_to(block);
    let (head, own) = match (condition.kind, uses_value) {
        ("postcondition", false) => (format!("{key}, {item} in {reference}"), item),
        _ => (
            iteration(draft, block, native, &key, &value)?,
            format!("{reference}[{key}]"),
        ),
    };
    let rename = |attribute: &NativeAttribute| {
        purity::check(file, attribute)?;
        let mut edits = Vec::new();
        for traversal in file.references(attribute) {
            let (names, text) = match traversal.names[..] {
                [("self", _), ..] if condition.kind == "postcondition" => (1, &own),
                [("each", _), ("key", _), ..] | [("count", _), ("index", _), ..] => (2, &key),
                [("each", _), ("value", _), ..] => (2, &value),
                [("self" | "each" | "count", _), ..] => {
                    return Err(format!(
                        "a condition uses {} in an unusual way",
                        traversal.root()
                    ));
                }
                _ => continue,
            };
            let (span, start) = (traversal.span(names), attribute.span.start);
            let (span, text) = (span.start - start..span.end - start, text.clone());
            edits.push(Edit { span, text });
        }
        let text = splice(file.text(&attribute.span), edits).unwrap_or_default();
        // Nothing may follow a heredoc's marker on its line.
        Ok(match text.starts_with("<<") {
            true => format!("{text}{}      ", file.source.newline()),
            false => text,
        })
    };
    let comments = file.outline().comments(&condition.span).iter();
    let is_moved = |it: &&Span| {
        [test, message]
            .iter()
            .any(|part| part.span.contains(&it.start))
    };
    let comments = comments.filter(|it| !is_moved(it));
    let mut lines = Vec::from_iter(comments.map(|it| format!("    {}", file.text(it))));
    let pattern = format!("\"{}[%s]: %s\"", block.address);
    lines.extend([
        "    [".into(),
        format!("      for {head} :"),
        format!(
            "      format({pattern}, jsonencode({key}), {})",
            rename(message)?
        ),
        format!("      if !{}", revealed(&rename(test)?)),
        "    ],".into(),
    ]);
    Ok(lines)
}

/// What follows `for`, to go over a block's instances without naming the block.
fn iteration(
    draft: &Draft,
    block: &Block,
    native: &NativeBlock,
    key: &str,
    value: &str,
) -> Result<String, String> {
    let (file, body) = (block.file, &native.section);
    if let Some(local) = draft.hoisted.get(&*block.address) {
        return Ok(format!("{key}, {value} in local.{local}"));
    }
    let repetition = body.attribute("for_each").or(body.attribute("count"));
    let repetition = repetition.filter(|it| !file.text(&it.span).contains('\n'));
    let repetition = repetition
        .ok_or("its count or for_each has several lines, which would have to be copied")?;
    purity::check(file, repetition)?;
    let text = operand(file, repetition, file.text(&repetition.span));
    Ok(match repetition.name {
        "for_each" => format!("{key}, {value} in {text}"),
        // `range` gives at most 1,024 numbers.
        _ => {
            let low = unused(file, &repetition.span, "low");
            let part = format!("range({low}, min({low} + 1000, {text}))");
            let all = format!("flatten([for {low} in range(0, {text}, 1000) : {part}])");
            format!("{key} in {}", revealed(&all))
        }
    })
}

/// Core shows which instances exist and which fail, even if a secret decides that, but a list that
/// a secret filters would be hidden. Older cores refuse `nonsensitive` of what isn't sensitive.
fn revealed(text: &str) -> String {
    format!("nonsensitive(sensitive({text}))")
}

/// An attribute's text, in parentheses if it has an operator outside all brackets.
fn operand(file: File, attribute: &NativeAttribute, text: &str) -> String {
    let mut operators = file.outline().operators(&attribute.span).iter();
    match operators.any(|it| it.depth == attribute.depth) {
        true => format!("({text})"),
        false => text.into(),
    }
}

/// A name for a variable that neither hides nor is hidden by any in this span.
fn unused(file: File, span: &Span, wanted: &str) -> String {
    let (outline, mut name) = (file.outline(), wanted.to_owned());
    while outline.traversals(span).iter().any(|it| it.root() == name)
        || outline.variables(span).iter().any(|it| it.name == name)
    {
        name.insert_str(0, "instance_");
    }
    name
}

fn add_checker(draft: &mut Draft, block: &Block, native: &NativeBlock, check: &Check) -> String {
    let (file, kind, stem) = (block.file, check.kind, block.stem());
    let local = draft.new_name("local", &format!("{stem}_failed_{kind}s"));
    let name = draft.new_name("terraform_data", &format!("{stem}_{kind}s"));
    let newline = file.source.newline();
    // Joined into one, the lists would all be hidden or unknown if one is.
    let lists = check.lists.concat().join(newline);
    let lists = format!("[{newline}{lists}{newline}  ]");
    let why = "For speed: an apply visits every instance that has a condition, so one check covers them all.";
    draft.add_local(file, native, why, &local, &lists);
    let mut lines = vec![
        format!("resource \"terraform_data\" \"{name}\" {{"),
        "  lifecycle {".into(),
    ];
    for index in 0..check.lists.len() {
        lines.extend([
            "    precondition {".into(),
            format!("      condition     = length(local.{local}[{index}]) == 0"),
            format!("      error_message = join(\"\\n\", local.{local}[{index}])"),
            "    }".into(),
        ]);
    }
    lines.extend(["  }".into(), "}".into()]);
    draft.add_after(file, native, &lines);
    let address = format!("terraform_data.{name}");
    draft
        .checkers
        .push((address.clone(), block.address.clone()));
    address
}

/// `lifecycle` goes too, unless something else is in it, if only a comment.
fn remove_conditions(draft: &mut Draft, file: File, lifecycle: &NativeBlock) {
    let (text, body) = (&file.source.text, &lifecycle.section);
    let conditions = body.blocks.iter().filter(|it| KINDS.contains(&it.kind));
    let mut spans = Vec::from_iter(conditions.map(|it| &it.span));
    let mut comments = file.outline().comments(&lifecycle.span).iter();
    if body.attributes.is_empty()
        && body.blocks.len() == spans.len()
        && comments.all(|comment| spans.iter().any(|it| it.contains(&comment.start)))
    {
        spans = vec![&lifecycle.span];
    }
    for span in spans {
        let (line, before) = (line_start(text, span.start), line_before(text, span.start));
        let (previous, next) = (file.text(&before).trim(), line_from(text, span.end));
        let is_followed = !next.is_empty() && !next.starts_with('}');
        let is_first = previous.ends_with('{') && !previous.contains('=');
        let may_assign = next.contains('=') || next.starts_with("/*");
        // One blank line stays between the neighbours, whose `=` would otherwise have to line up.
        let (start, left) = match previous {
            _ if !text[line..span.start].trim().is_empty() => (span.start, file.source.newline()),
            "" if !is_followed => (before.start, ""),
            _ if may_assign && !is_first && !previous.is_empty() => (line, file.source.newline()),
            _ => (line, ""),
        };
        draft.replace(file, start..span.end, left);
    }
}
