//! The files of a root module and of the modules that it calls, as either core would read them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use tfrelay_hcl::HclFile;

use crate::FixError;

const ENDINGS: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];
const MOST_FILE_BYTES: u64 = 16 << 20;
const MOST_CALLS: usize = 100_000;
const MOST_DEPTH: usize = 100;
const DOWNLOADED: &str = "it is in a module that was downloaded";

pub struct SourceFile {
    /// What messages call it: its path from the root module.
    pub name: String,
    pub path: PathBuf,
    /// Where its links lead.
    pub real_path: PathBuf,
    pub bytes: Vec<u8>,
    /// Without a byte order mark.
    pub text: String,
    pub is_override: bool,
    /// Why it is never edited.
    pub frozen: Option<&'static str>,
}

impl SourceFile {
    pub fn parse(&self) -> Result<HclFile<'_>, FixError> {
        HclFile::parse_for_editing(&self.name, &self.text).map_err(FixError::Syntax)
    }

    pub fn is_link(&self) -> bool {
        self.path != self.real_path
    }

    pub fn newline(&self) -> &'static str {
        match self.text.split_once('\n') {
            Some((first, _)) if first.ends_with('\r') => "\r\n",
            _ => "\n",
        }
    }
}

pub struct ModuleDirectory {
    pub files: Vec<SourceFile>,
    /// For each call of it, what stands before its blocks' addresses, such as `module.a.module.b.`.
    pub prefixes: Vec<String>,
    /// Some call of it, or of a module above it, has `count` or `for_each`.
    pub is_repeated: bool,
    /// For each of its own calls whose module was found, whether that has a deprecated output.
    pub deprecations: HashMap<String, bool>,
    has_deprecated_output: bool,
    /// The names of its own calls that have `count` or `for_each`.
    repeated_calls: HashSet<String>,
    /// The names of its own calls, each with its source if that is a local path.
    calls: BTreeSet<(String, Option<String>)>,
}

pub struct SourceTree {
    pub(crate) root: PathBuf,
    pub(crate) directories: Vec<ModuleDirectory>,
}

/// How a module is reached from the root.
#[derive(Default)]
struct Call {
    /// Among the directories.
    caller: Option<usize>,
    is_downloaded: bool,
    is_repeated: bool,
}

impl SourceTree {
    /// Local modules are found without `init`. `data_directory` is relative to the root.
    pub fn read(root: &Path, data_directory: &Path) -> Result<Self, FixError> {
        let root = root.canonicalize().map_err(FixError::unreadable(root))?;
        let downloads = root.join(data_directory).join("modules");
        let downloads = downloads.canonicalize().unwrap_or(downloads);
        let installed = installed(&downloads);
        let (mut directories, mut indexes) = (Vec::<ModuleDirectory>::new(), HashMap::new());
        let mut pending = vec![(root.clone(), Vec::<String>::new(), Call::default())];
        let mut calls = 0;
        while let Some((path, names, call)) = pending.pop() {
            calls += 1;
            if calls > MOST_CALLS || names.len() > MOST_DEPTH {
                return Err(FixError::TooManyCalls(MOST_CALLS));
            }
            let real = path.canonicalize().map_err(FixError::unreadable(&path))?;
            let index = *indexes.entry(real.clone()).or_insert(directories.len());
            if index == directories.len() {
                directories.push(read_directory(&real, &root, &downloads)?);
            }
            if let Some((caller, name)) = call.caller.zip(names.last()) {
                let is_deprecated = directories[index].has_deprecated_output;
                let known = directories[caller].deprecations.entry(name.clone());
                *known.or_default() |= is_deprecated;
            }
            let directory = &mut directories[index];
            directory.is_repeated |= call.is_repeated;
            let prefix = names.iter().map(|name| format!("module.{name}."));
            directory.prefixes.push(prefix.collect());
            for file in directory.files.iter_mut().filter(|_| call.is_downloaded) {
                file.frozen = Some(DOWNLOADED);
            }
            for (name, source) in directory.calls.iter().rev() {
                let names = [&names[..], std::slice::from_ref(name)].concat();
                let inner = Call {
                    caller: Some(index),
                    is_downloaded: call.is_downloaded || source.is_none(),
                    is_repeated: call.is_repeated || directory.repeated_calls.contains(name),
                };
                match (source, installed.get(&names.join("."))) {
                    (Some(source), _) => pending.push((joined(&path, source), names, inner)),
                    (None, Some(path)) if root.join(path).is_dir() => {
                        pending.push((root.join(path), names, inner));
                    }
                    (None, _) => {}
                }
            }
        }
        if directories[0].files.is_empty() {
            return Err(FixError::NoConfiguration(root));
        }
        freeze_shared(&mut directories, &indexes.into_keys().collect());
        Ok(Self { root, directories })
    }
}

/// Core cleans a source's `..` away before it follows any link.
fn joined(directory: &Path, source: &str) -> PathBuf {
    let mut path = directory.to_owned();
    for component in Path::new(source).components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            Component::Normal(name) => path.push(name),
            _ => {}
        }
    }
    path
}

/// The directory that `init` recorded for each call. These are only read, so a fault hides no edit.
fn installed(downloads: &Path) -> HashMap<String, String> {
    let bytes = read(&downloads.join("modules.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let entries = manifest["Modules"].as_array().into_iter().flatten();
    let pair = |it: &Value| Some((it["Key"].as_str()?.into(), it["Dir"].as_str()?.into()));
    entries.filter_map(pair).collect()
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    if file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_FILE_BYTES {
        return Err(io::Error::other("larger than 16 MiB"));
    }
    Ok(bytes)
}

fn read_directory(path: &Path, root: &Path, downloads: &Path) -> Result<ModuleDirectory, FixError> {
    let entries = fs::read_dir(path).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    let paths: BTreeSet<PathBuf> = entries.map_err(FixError::unreadable(path))?;
    let (mut files, mut calls) = (Vec::new(), BTreeSet::new());
    let (mut repeated_calls, mut has_deprecated_output) = (HashSet::new(), false);
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
        let Some(stem) = stem.filter(|_| !name.starts_with('.') && !path.is_dir()) else {
            continue;
        };
        let is_override = stem == "override" || stem.ends_with("_override");
        let file = read_file(&path, is_override, root, downloads);
        let file = file.map_err(FixError::unreadable(&path))?;
        let parsed = HclFile::parse(&file.name, &file.text).map_err(FixError::Syntax)?;
        for output in parsed.body().blocks::<1>("output") {
            has_deprecated_output |= output.body.attribute("deprecated").is_some();
        }
        for call in parsed.body().blocks::<1>("module") {
            let has = |name| call.body.attribute(name).is_some();
            if has("count") || has("for_each") {
                repeated_calls.insert(call.labels[0].to_owned());
            }
            if let Some(source) = call.body.attribute("source") {
                let is_local = |it: &String| it.starts_with("./") || it.starts_with("../");
                let source = source.text().map(String::from).filter(is_local);
                calls.insert((call.labels[0].to_owned(), source));
            }
        }
        files.push(file);
    }
    Ok(ModuleDirectory {
        files,
        prefixes: Vec::new(),
        is_repeated: false,
        deprecations: HashMap::new(),
        has_deprecated_output,
        repeated_calls,
        calls,
    })
}

fn read_file(
    path: &Path,
    is_override: bool,
    root: &Path,
    downloads: &Path,
) -> io::Result<SourceFile> {
    let (bytes, real_path) = (read(path)?, path.canonicalize()?);
    let is_cache = |part| {
        [".terraform", ".terragrunt-cache"]
            .map(AsRef::as_ref)
            .contains(&part)
    };
    let frozen = if real_path.starts_with(downloads) || real_path.iter().any(is_cache) {
        Some(DOWNLOADED)
    } else if path.extension().is_some_and(|it| it == "json") {
        Some("it is in a JSON file, which a program usually writes")
    } else if str::from_utf8(&bytes).is_err() {
        Some("it is in a file that isn't UTF-8")
    } else if fs::metadata(path)?.nlink() > 1 {
        Some("it is in a file with a hard link, which replacing the file would break")
    } else {
        None
    };
    let shared = root.ancestors().position(|it| path.starts_with(it));
    let up = shared.unwrap_or_default();
    let rest = path.iter().skip(root.iter().count() - up);
    let name: PathBuf = std::iter::repeat_n("..".as_ref(), up).chain(rest).collect();
    Ok(SourceFile {
        name: name.to_string_lossy().into(),
        path: path.into(),
        real_path,
        text: tfrelay_hcl::decode(&bytes),
        bytes,
        is_override,
        frozen,
    })
}

/// Each module would want edits and names of its own in such a file. Nothing says who else links to
/// a file outside the directories that were `read`.
fn freeze_shared(directories: &mut [ModuleDirectory], read: &HashSet<PathBuf>) {
    let mut uses = HashMap::<_, u32>::new();
    for file in directories.iter().flat_map(|it| &it.files) {
        *uses.entry(file.real_path.clone()).or_default() += 1;
    }
    for file in directories.iter_mut().flat_map(|it| &mut it.files) {
        if uses[&file.real_path] > 1 {
            let reason = "it is in a file that several modules share through a link";
            file.frozen.get_or_insert(reason);
        } else if !file.real_path.parent().is_some_and(|it| read.contains(it)) {
            let reason = "it is in a link to a file outside these modules' directories, which other modules may share";
            file.frozen.get_or_insert(reason);
        }
    }
}
