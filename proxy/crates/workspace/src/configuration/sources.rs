//! Where modules' files come from, the disk or a saved plan, and which of them each core reads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;

use super::declarations::add_file;
use super::module::Module;
use crate::address::Dialect;
use crate::files;
use crate::reasons::DirectReason;
use crate::saved_plan::SavedPlan;

const MANIFEST: &str = "modules.json";
const MOST_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<Installed>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Installed {
    key: String,
    dir: String,
}

pub struct Sources {
    root: PathBuf,
    plan: Option<SavedPlan>,
    /// Each module call's directory, by its names joined with dots. The root's key is empty.
    directories: HashMap<String, String>,
    with_queries: bool,
    /// Before `init`, a module that isn't installed counts as empty.
    pub skips_missing: bool,
    /// A directory is parsed once, unless the dialects read different files in it.
    parsed: HashMap<(String, Dialect), Rc<Module>>,
    bytes_read: usize,
}

impl Sources {
    /// `root_module` is relative to `root`, and `.` for all but `import -config`.
    pub fn on_disk(
        root: &Path,
        root_module: &str,
        data_directory: &Path,
        with_queries: bool,
    ) -> Result<Self, DirectReason> {
        let path = data_directory.join("modules").join(MANIFEST);
        let installed = match files::read_if_present(&path, MANIFEST)? {
            Some(text) if !text.is_empty() => parse_manifest::<Manifest>(&text)?.modules,
            _ => None,
        };
        let mut sources = Self::new(root, None, installed.unwrap_or_default());
        sources.directories.insert("".into(), root_module.into());
        sources.with_queries = with_queries;
        Ok(sources)
    }

    pub fn in_plan(root: &Path, mut plan: SavedPlan) -> Result<Self, DirectReason> {
        let installed = parse_manifest(&plan.manifest()?)?;
        Ok(Self::new(root, Some(plan), installed))
    }

    fn new(root: &Path, plan: Option<SavedPlan>, installed: Vec<Installed>) -> Self {
        let installed = installed.into_iter();
        Self {
            root: root.to_owned(),
            plan,
            directories: installed.map(|it| (it.key, it.dir)).collect(),
            with_queries: false,
            skips_missing: false,
            parsed: HashMap::new(),
            bytes_read: 0,
        }
    }

    pub fn module(&mut self, key: &str, dialect: Dialect) -> Result<Rc<Module>, DirectReason> {
        let missing = || match self.skips_missing {
            true => Ok(Rc::default()),
            false => Err(DirectReason::ModuleNotInstalled(key.to_owned())),
        };
        let Some(directory) = self.directories.get(key).cloned() else {
            return missing();
        };
        if let Some(module) = self.parsed.get(&(directory.clone(), dialect)) {
            return Ok(Rc::clone(module));
        }
        let names = match &self.plan {
            Some(plan) => plan.file_names(key),
            None if self.root.join(&directory).is_dir() => self.list(&directory)?,
            None => return missing(),
        };
        let with_queries = self.with_queries && key.is_empty();
        let chosen = module_files(&names, dialect, with_queries);

        let mut module = Module::default();
        for name in &chosen {
            let file = join(&directory, name);
            let text = match &mut self.plan {
                Some(plan) => plan.file(key, name)?,
                None => files::read(&self.root.join(&file), &file)?,
            };
            add_file(&mut module, &file, &self.counted(text)?)?;
        }
        let module = Rc::new(module);
        for dialect in Dialect::BOTH {
            if module_files(&names, dialect, with_queries) == chosen {
                self.parsed
                    .insert((directory.clone(), dialect), Rc::clone(&module));
            }
        }
        Ok(module)
    }

    /// Lists a directory on disk, relative to the root.
    pub fn list(&self, directory: &str) -> Result<Vec<String>, DirectReason> {
        files::list(&self.root.join(directory), directory)
    }

    /// Reads a file on disk, relative to the root.
    pub fn read(&mut self, file: &str) -> Result<String, DirectReason> {
        self.counted(files::read(&self.root.join(file), file)?)
    }

    fn counted(&mut self, text: String) -> Result<String, DirectReason> {
        self.bytes_read += text.len();
        if self.bytes_read > MOST_BYTES {
            return Err(DirectReason::OverLimit {
                subject: "the configuration".to_owned(),
                limit: format!("{} MiB", MOST_BYTES >> 20),
            });
        }
        Ok(text)
    }
}

fn parse_manifest<T: for<'a> Deserialize<'a>>(text: &str) -> Result<T, DirectReason> {
    serde_json::from_str(text).map_err(|error| DirectReason::Syntax {
        file: MANIFEST.to_owned(),
        line: error.line(),
    })
}

pub fn join(directory: &str, name: &str) -> String {
    match directory.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => name.to_owned(),
        directory => format!("{directory}/{name}"),
    }
}

/// In core's order: by name, override files last.
fn module_files(names: &[String], dialect: Dialect, with_queries: bool) -> Vec<&str> {
    let endings = [(".tf", ".tofu"), (".tf.json", ".tofu.json")];
    let mut chosen = choose(names, dialect, &endings);
    chosen.sort_by_key(|name| {
        let name = name.strip_suffix(".json").unwrap_or(name);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        stem == "override" || stem.ends_with("_override")
    });
    if with_queries {
        let query = |name: &&str| name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json");
        chosen.extend(names.iter().map(String::as_str).filter(query));
    }
    chosen.retain(|name| !name.starts_with('.'));
    chosen
}

/// Picks from sorted `names` by pairs of endings: the one that both cores read, and OpenTofu's
/// own, which hides a file of the same stem.
pub fn choose<'a>(names: &'a [String], dialect: Dialect, endings: &[(&str, &str)]) -> Vec<&'a str> {
    let is_read = |name: &&str| {
        endings
            .iter()
            .any(|(shared, own)| match name.strip_suffix(shared) {
                stem if dialect == Dialect::Terraform => stem.is_some(),
                Some(stem) => names.binary_search(&format!("{stem}{own}")).is_err(),
                None => name.ends_with(own),
            })
    };
    names.iter().map(String::as_str).filter(is_read).collect()
}
