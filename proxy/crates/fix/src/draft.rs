//! What the rewrites have decided for one module: edits, new names and remarks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use tfrelay_hcl::{NativeBlock, Span};

use crate::counts::InstanceCounts;
use crate::layout::Edit;
use crate::module::{Block, File, Module};

/// Below 50 instances that each visit 50, core loses less than a tenth of a second.
const LEAST_VISITS: u64 = 50 * 50;

/// Which matches to rewrite.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Without counts every match is taken.
    pub counts: Option<&'a InstanceCounts>,
    pub with_unsafe: bool,
}

/// A match, and what became of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub file: String,
    pub line: u32,
    /// The finding that reports give it.
    pub rule: &'static str,
    pub subject: String,
    /// What was done, or why it was left.
    pub outcome: Result<String, String>,
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (file, line, rule, subject) = (&self.file, self.line, self.rule, &self.subject);
        match &self.outcome {
            Ok(cure) => write!(out, "{file}:{line}: {rule}: {subject}. {cure}."),
            Err(reason) => write!(
                out,
                "{file}:{line}: {rule}: {subject}. Left alone: {reason}."
            ),
        }
    }
}

pub struct Draft<'a> {
    pub module: &'a Module<'a>,
    pub scope: Scope<'a>,
    /// By file.
    pub edits: BTreeMap<usize, Vec<Edit>>,
    pub remarks: Vec<Remark>,
    /// How many matches were too small to pay.
    pub small: usize,
    /// The local that now holds a block's `for_each`, by the block's address.
    pub hoisted: HashMap<&'a str, String>,
    /// The new resources that check conditions, and the blocks that had them.
    pub checkers: Vec<(String, String)>,
    /// Such as `local.a` and `terraform_data.b`.
    taken: HashSet<String>,
}

impl<'a> Draft<'a> {
    pub fn new(module: &'a Module<'a>, scope: Scope<'a>) -> Self {
        let locals = module.locals.iter().map(|it| format!("local.{}", it.name));
        let blocks = module.blocks.iter().map(|it| it.address.clone());
        Self {
            module,
            scope,
            edits: BTreeMap::new(),
            remarks: Vec::new(),
            small: 0,
            hoisted: HashMap::new(),
            checkers: Vec::new(),
            taken: locals.chain(blocks).collect(),
        }
    }

    /// Whether it matters that each instance of one block visits every instance of another.
    pub fn pays(&mut self, visitor: &Block, visited: &Block) -> bool {
        let pays = self.scope.counts.is_none_or(|counts| {
            self.module.directory.prefixes.iter().any(|prefix| {
                let [visitors, visited] =
                    [visitor, visited].map(|it| counts.of(&format!("{prefix}{}", it.address)));
                visitors.min(visited) > 1 && visitors * visited >= LEAST_VISITS
            })
        });
        self.small += usize::from(!pays);
        pays
    }

    /// `wanted`, or that with a number, in a namespace such as `local`.
    pub fn new_name(&mut self, namespace: &str, wanted: &str) -> String {
        let (mut name, mut number) = (wanted.to_owned(), 1);
        while !self.taken.insert(format!("{namespace}.{name}")) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }

    pub fn replace(&mut self, file: File, span: Span, text: impl Into<String>) {
        let (edits, text) = (self.edits.entry(file.index).or_default(), text.into());
        edits.push(Edit { span, text });
    }

    /// Whether an earlier rewrite has moved the text at this offset.
    pub fn has_replaced(&self, file: File, offset: usize) -> bool {
        let mut edits = self.edits.get(&file.index).into_iter().flatten();
        edits.any(|edit| edit.span.contains(&offset))
    }

    /// After the block, so that the comments above it stay with it.
    pub fn add_after(&mut self, file: File, block: &NativeBlock, lines: &[String]) {
        let (end, newline) = (block.span.end, file.source.newline());
        let mut edits = self.edits.get(&file.index).into_iter().flatten();
        let mut text = newline.to_owned();
        if !file.text(&block.span).ends_with('\n') && !edits.any(|it| it.span.start == end) {
            text += newline;
        }
        text.extend(lines.iter().flat_map(|line| [line, newline]));
        self.replace(file, end..end, text);
    }

    pub fn add_local(
        &mut self,
        file: File,
        block: &NativeBlock,
        why: &str,
        name: &str,
        value: &str,
    ) {
        let (comment, local) = (format!("  # {why}"), format!("  {name} = {value}"));
        self.add_after(
            file,
            block,
            &["locals {".into(), comment, local, "}".into()],
        );
    }

    pub fn remark(
        &mut self,
        rule: &'static str,
        (file, line): (File, u32),
        subject: String,
        outcome: Result<String, String>,
    ) {
        self.remarks.push(Remark {
            file: file.source.name.clone(),
            line,
            rule,
            subject,
            outcome,
        });
    }
}
