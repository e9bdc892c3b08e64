//! What is kept of an inspection for the profile: the tree of module calls, with their literals.

use std::path::PathBuf;
use std::sync::Arc;

use crate::command::Command;
use crate::profile::ModuleCall;
use crate::workspace::CommandLine;
use crate::workspace::configuration::{Call, Literals, Term, Tree};

#[derive(Clone, Default)]
#[expect(dead_code, reason = "only module calls are read")]
pub struct Outline {
    pub(super) root: Arc<Branch>,
    pub(super) command: Command,
    /// Where the run saves its plan.
    pub(super) saves_to: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Branch {
    pub literals: Arc<Literals>,
    pub children: Vec<(String, Branch)>,
    /// The blocks and calls in and below it.
    pub size: usize,
}

/// The literals may be secret.
impl std::fmt::Debug for Outline {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Outline")
    }
}

impl Outline {
    pub(in crate::workspace) fn of(root: &Tree, command_line: &CommandLine) -> Self {
        let out = command_line.options.out.as_ref();
        Self {
            root: Branch::of(root).into(),
            command: command_line.command,
            saves_to: out.map(|path| command_line.directory.join(path)),
        }
    }

    pub fn module_calls(&self) -> Vec<ModuleCall> {
        let mut calls = Vec::new();
        self.root.list("", &mut calls);
        calls
    }
}

impl Branch {
    fn of(tree: &Tree) -> Self {
        let children = tree.children.iter();
        let children = children.map(|(name, child)| (name.clone(), Self::of(child)));
        let children: Vec<_> = children.collect();
        let below: usize = children.iter().map(|(_, child)| child.size).sum();
        Self {
            literals: tree.module.literals.clone(),
            size: 1 + tree.module.resources.len() + below,
            children,
        }
    }

    fn list(&self, prefix: &str, calls: &mut Vec<ModuleCall>) {
        for (name, child) in &self.children {
            let Some(call) = self.literals.calls.get(name) else {
                continue;
            };
            let address = format!("{prefix}module.{name}");
            let has = |argument| call.arguments.contains_key(argument);
            calls.push(ModuleCall {
                address: address.clone(),
                file: call.file.clone(),
                line: call.line,
                source: source(call).unwrap_or(address.clone()),
                repeated: has("count") || has("for_each"),
                variables: child.literals.variables.len() as u32,
                depends_on: (awaited(call).map(|name| format!("{prefix}module.{name}"))).collect(),
            });
            child.list(&format!("{address}."), calls);
        }
    }
}

fn awaited(call: &Call) -> impl Iterator<Item = &String> {
    let entries = match call.arguments.get("depends_on") {
        Some(Term::List(entries)) => &**entries,
        _ => &[],
    };
    entries.iter().filter_map(|entry| match entry {
        Term::Reference(names) if names.len() == 2 && names[0] == "module" => names.last(),
        _ => None,
    })
}

fn source(call: &Call) -> Option<String> {
    let Term::Plain(source) = call.arguments.get("source")? else {
        return None;
    };
    if !source.contains([':', '@', '?']) {
        return Some(source.to_string());
    }
    let last = source.split(['?', '#']).next()?.rsplit('/').next()?;
    (!last.is_empty() && !last.contains([':', '@'])).then(|| last.into())
}
