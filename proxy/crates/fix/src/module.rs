//! One module's blocks and locals, over all its files.

use std::collections::{BTreeSet, HashMap};

use tfrelay_hcl::{
    HclBlock, HclBody, HclFile, HclValue, NativeAttribute, NativeBlock, Outline, References, Span,
    Traversal,
};

use crate::sources::{ModuleDirectory, SourceFile};

/// A resource of such a type can be named only as `resource.TYPE.NAME`.
const RESERVED: [&str; 13] = [
    "var",
    "local",
    "each",
    "count",
    "self",
    "path",
    "terraform",
    "tofu",
    "ephemeral",
    "action",
    "list",
    "output",
    "check",
];

#[derive(Clone, Copy)]
pub struct File<'a> {
    /// Among its module's files.
    pub index: usize,
    pub source: &'a SourceFile,
    pub parsed: &'a HclFile<'a>,
}

impl<'a> File<'a> {
    pub fn outline(self) -> &'a Outline<'a> {
        self.parsed.outline()
    }

    pub fn text(self, span: &Span) -> &'a str {
        &self.source.text[span.clone()]
    }

    /// Those of an attribute's traversals that don't begin with one of its `for` variables.
    pub fn references(self, of: &NativeAttribute) -> impl Iterator<Item = &'a Traversal<'a>> {
        let (outline, span) = (self.outline(), of.span.clone());
        let all = outline.traversals(&span).iter();
        all.filter(move |it| !outline.binds(&span, it.root(), it.start))
    }
}

pub struct Block<'a> {
    /// `resource`, `data`, `module`, `output` and so on.
    pub kind: &'static str,
    /// Within the module, such as `data.aws_ami.base`.
    pub address: String,
    pub file: File<'a>,
    pub line: u32,
    pub body: HclBody<'a>,
    /// None in JSON.
    pub native: Option<&'a NativeBlock<'a>>,
    pub references: BTreeSet<String>,
    /// Why it is never edited, and gets no local beside it.
    pub frozen: Option<&'static str>,
}

impl<'a> Block<'a> {
    /// Whether it has instances that expressions can refer to by key.
    pub fn is_repeated(&self) -> bool {
        let has = |name| self.body.attribute(name).is_some();
        matches!(self.kind, "resource" | "data" | "module") && (has("count") || has("for_each"))
    }

    pub fn editable(&self) -> Result<&'a NativeBlock<'a>, &'static str> {
        let native = self.native.filter(|_| self.frozen.is_none());
        native.ok_or(self.frozen.unwrap_or_default())
    }

    /// Its address as the start of a name.
    pub fn stem(&self) -> String {
        self.address.replace('.', "_")
    }
}

pub struct Local<'a> {
    pub name: &'a str,
    pub value: HclValue<'a>,
    /// The value as it is written in native syntax.
    pub text: Option<&'a str>,
    pub file: File<'a>,
}

pub struct Module<'a> {
    pub blocks: Vec<Block<'a>>,
    pub locals: Vec<Local<'a>>,
    pub directory: &'a ModuleDirectory,
    by_address: HashMap<String, usize>,
}

impl<'a> Module<'a> {
    pub fn new(directory: &'a ModuleDirectory, parsed: &'a [HclFile<'a>]) -> Self {
        let mut module = Self {
            blocks: Vec::new(),
            locals: Vec::new(),
            directory,
            by_address: HashMap::new(),
        };
        for (index, (source, parsed)) in directory.files.iter().zip(parsed).enumerate() {
            let file = File {
                index,
                source,
                parsed,
            };
            let body = parsed.body();
            for kind in ["resource", "data", "ephemeral", "action"] {
                (body.blocks::<2>(kind).into_iter()).for_each(|it| module.add(kind, it, file));
            }
            for kind in ["module", "output", "provider", "variable"] {
                (body.blocks::<1>(kind).into_iter()).for_each(|it| module.add(kind, it, file));
            }
            for locals in body.blocks::<0>("locals") {
                for (index, (name, value)) in locals.body.attributes().into_iter().enumerate() {
                    let text =
                        (locals.native).map(|it| file.text(&it.section.attributes[index].span));
                    module.locals.push(Local {
                        name,
                        value,
                        text,
                        file,
                    });
                }
            }
        }
        module
    }

    fn add<const N: usize>(&mut self, kind: &'static str, block: HclBlock<'a, N>, file: File<'a>) {
        let address = match kind {
            "resource" => block.labels.join("."),
            _ => format!("{kind}.{}", block.labels.join(".")),
        };
        let mut frozen = file.source.frozen;
        let first = *(self.by_address.entry(address.clone())).or_insert(self.blocks.len());
        if let Some(twin) = self.blocks.get_mut(first) {
            let reason = match file.source.is_override || twin.file.source.is_override {
                true => "it is changed by an override file",
                false => "it is declared twice, as in a .tf file and a .tofu file",
            };
            twin.frozen.get_or_insert(reason);
            frozen.get_or_insert(reason);
        }
        self.blocks.push(Block {
            kind,
            address,
            file,
            line: file.parsed.line(block.place),
            body: block.body,
            native: block.native,
            references: References::of_body(block.body).0,
            frozen,
        });
    }

    pub fn block(&self, address: &str) -> Option<&Block<'a>> {
        Some(&self.blocks[*self.by_address.get(address)?])
    }

    /// The block that a traversal begins with, and how many of its names that takes.
    pub fn named_by(&self, traversal: &Traversal) -> Option<(&Block<'a>, usize)> {
        let range = match traversal.root() {
            "data" => 0..3,
            "resource" => 1..3,
            root if RESERVED.contains(&root) => return None,
            _ => 0..2,
        };
        let names = Vec::from_iter(traversal.names.get(range.clone())?.iter().map(|it| it.0));
        Some((self.block(&names.join("."))?, range.end))
    }
}

/// How an expression names a block.
pub fn reference_to(block: &Block) -> String {
    let root = block.address.split('.').next().unwrap_or_default();
    match block.kind == "resource" && RESERVED.contains(&root) {
        true => format!("resource.{}", block.address),
        false => block.address.clone(),
    }
}
