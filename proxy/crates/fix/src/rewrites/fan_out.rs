//! `instance-fan-out`: each instance of a block refers to a block that has many instances.
//!
//! # Why it is slow
//! For every instance, core decodes all the instances of each block that it names, even if it uses
//! one. It evaluates a local once.
//!
//! # Example
//! ```hcl
//! bucket = aws_s3_bucket.data[each.key].id
//! ```
//! becomes
//! ```hcl
//! bucket = local.aws_s3_bucket_data[each.key].id
//!
//! locals {
//!   aws_s3_bucket_data = aws_s3_bucket.data
//! }
//! ```
//!
//! # Safety
//! Safe. The local has the value and the dependencies of the reference that it replaces, so it
//! makes no cycle. Only the name moves, and core resolves names before it evaluates anything, so
//! whatever `try` or a conditional guards is still guarded. [`check`] and [`check_target`] have the
//! exceptions.
//!
//! Unsafe in a module that has several instances: see [`ordering`].

use std::collections::{BTreeMap, HashMap};

use tfrelay_hcl::{NativeAttribute, NativeBlock, NativeBody, Span, Traversal};

use super::ordering;
use crate::draft::Draft;
use crate::module::{Block, File, reference_to};

const RULE: &str = "instance-fan-out";
const WHY: &str =
    "For speed: a local is evaluated once, and a direct reference once for each instance.";
const LIFECYCLE: &str = "a local isn't allowed in that part of lifecycle, or means something else";

/// An attribute that core evaluates for each instance.
struct Site<'a> {
    attribute: &'a NativeAttribute<'a>,
    /// Of the `dynamic` blocks around it.
    iterators: Vec<&'a str>,
    /// Why no local may stand there.
    barrier: Option<&'static str>,
}

pub fn rewrite(draft: &mut Draft) {
    let module = draft.module;
    let mut locals = HashMap::new();
    for block in module.blocks.iter().filter(|it| it.is_repeated()) {
        for (address, uses) in uses(draft, block) {
            let Some(target) = module.block(address).filter(|it| draft.pays(block, it)) else {
                continue;
            };
            let mut told = Vec::new();
            for (line, span) in uses {
                let outcome = span.and_then(|span| {
                    let beside = target.editable()?;
                    let caveat = check_target(draft, target)?;
                    let local =
                        (locals.entry(address)).or_insert_with(|| local_for(draft, target, beside));
                    draft.replace(block.file, span, format!("local.{local}"));
                    Ok(format!("Use local.{local}{caveat}"))
                });
                if !told.contains(&outcome) {
                    told.push(outcome.clone());
                    let subject = format!(
                        "each instance of {} gathers all of {address}",
                        block.address
                    );
                    draft.remark(RULE, (block.file, line), subject, outcome);
                }
            }
        }
    }
}

/// A reference's line, and the text to replace or the reason not to.
type Use = (u32, Result<Span, String>);

/// By the address of the block that is referred to.
fn uses<'a>(draft: &Draft<'a>, block: &'a Block<'a>) -> BTreeMap<&'a str, Vec<Use>> {
    let (module, file) = (draft.module, block.file);
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    let Some(native) = block.native else {
        let targets = block.references.iter().filter_map(|it| module.block(it));
        for target in targets.filter(|it| it.is_repeated()) {
            let reason = block.frozen.unwrap_or_default().to_owned();
            uses.insert(&*target.address, vec![(block.line, Err(reason))]);
        }
        return uses;
    };
    let mut sites = Vec::new();
    gather(file, &native.section, &[], None, &mut sites);
    // Core evaluates these once for the block, or not at all.
    let once: &[_] = match block.kind {
        "module" => &[
            "count",
            "for_each",
            "depends_on",
            "providers",
            "source",
            "version",
        ],
        _ => &["count", "depends_on", "provider"],
    };
    let top = native.section.attributes.len();
    for (index, site) in sites.iter().enumerate() {
        if index < top && once.contains(&site.attribute.name) {
            continue;
        }
        for traversal in file.references(site.attribute) {
            if let Some((target, names)) = module.named_by(traversal)
                && target.is_repeated()
                && !site.iterators.contains(&traversal.root())
                && !draft.has_replaced(file, traversal.start)
            {
                let span = check(block, target, site, traversal, names);
                let line = file.parsed.line_at(traversal.start);
                uses.entry(&*target.address).or_default().push((line, span));
            }
        }
    }
    uses
}

/// A body's own attributes come first.
fn gather<'a>(
    file: File<'a>,
    body: &'a NativeBody<'a>,
    iterators: &[&'a str],
    barrier: Option<&'static str>,
    sites: &mut Vec<Site<'a>>,
) {
    sites.extend(body.attributes.iter().map(|attribute| Site {
        attribute,
        iterators: iterators.into(),
        barrier,
    }));
    for block in &body.blocks {
        let mut iterators = iterators.to_vec();
        if block.kind == "dynamic" {
            let named = block.section.attribute("iterator");
            let label = block.labels.first().map(|it| &**it);
            iterators.extend(
                named
                    .map(|it| file.text(&it.span).trim_matches('"'))
                    .or(label),
            );
        }
        let barrier = match block.kind {
            "lifecycle" => Some(LIFECYCLE),
            "precondition" | "postcondition" if barrier == Some(LIFECYCLE) => None,
            "provisioner" | "connection" => Some("a provisioner may run where no local is allowed"),
            _ => barrier,
        };
        gather(file, &block.section, &iterators, barrier, sites);
    }
}

fn check(
    block: &Block,
    target: &Block,
    site: &Site,
    traversal: &Traversal,
    names: usize,
) -> Result<Span, String> {
    let (file, span) = (block.file, traversal.span(names));
    block.editable()?;
    if let Err(reason) = target.editable() {
        return Err(reason.replacen("it", &target.address, 1));
    }
    let hides_locals = site.iterators.contains(&"local")
        || file
            .outline()
            .binds(&site.attribute.span, "local", span.start);
    let reason = if let Some(barrier) = site.barrier {
        barrier
    } else if block.kind == "data" {
        "a data block waits for a changed resource only if it names it directly"
    } else if block.address == target.address {
        "the block refers to itself, so a local would make a cycle"
    } else if traversal.has_constant_key || traversal.names.len() > names {
        "it names one instance, and a local would wait for them all"
    } else if hides_locals {
        "a variable named local hides the locals there"
    } else if traversal.is_in_key {
        "it is in an object's key, whose length decides the layout of other lines"
    } else if file.text(&span).contains(['#', '/', '\n']) {
        "the reference has a comment or a line break in it"
    } else if file.source.is_link() && file.index != target.file.index {
        "its file is a link, and other modules that use it wouldn't have the local"
    } else {
        return Ok(span);
    };
    Err(reason.into())
}

/// Whether a local may name this block at all. Gives what to add to the remark.
fn check_target(draft: &Draft, target: &Block) -> Result<String, String> {
    let (directory, address) = (draft.module.directory, &target.address);
    let call = address.strip_prefix("module.");
    match call.map(|name| directory.deprecations.get(name)) {
        Some(Some(true)) => Err(format!(
            "{address} has a deprecated output, and a local that holds it would cause a warning"
        )),
        Some(None) => Err(format!(
            "{address} may have a deprecated output, which a local would warn of; run init first"
        )),
        _ => ordering::check(draft),
    }
}

/// One that an earlier run wrote is used again. In the target's own file, it exists for just the
/// cores and modules that have the target.
fn local_for(draft: &mut Draft, target: &Block, beside: &NativeBlock) -> String {
    let (locals, reference) = (&draft.module.locals, reference_to(target));
    let existing = locals.iter().find(|local| {
        local.file.index == target.file.index
            && local.text == Some(&reference)
            && locals.iter().filter(|it| it.name == local.name).count() == 1
    });
    if let Some(local) = existing {
        return local.name.into();
    }
    let name = draft.new_name("local", &target.stem());
    draft.add_local(target.file, beside, WHY, &name, &reference);
    name
}
