//! Runs `init` once for all the projects in which it would write the same files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Mutex;

use walkdir::WalkDir;

use crate::{Core, Project};

const LOCK_FILE: &str = ".terraform.lock.hcl";

type Providers = BTreeSet<String>;

#[derive(Clone)]
struct Initialised {
    lock_file: String,
    /// Each link under `.terraform`, and the package in the mirror that it leads to.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Project {
    /// For a project that holds only this configuration.
    #[track_caller]
    pub(crate) fn init_or_copy(&self, configuration: &str) {
        static DONE: Mutex<BTreeMap<(Core, Providers), Initialised>> = Mutex::new(BTreeMap::new());
        let Some(providers) = implied_providers(configuration) else {
            self.init();
            return;
        };
        let key = (self.core, providers);
        let done = DONE.lock().unwrap().get(&key).cloned();
        let Some(Initialised { lock_file, links }) = done else {
            let done = self.init().initialised();
            DONE.lock().unwrap().insert(key, done);
            return;
        };
        self.write(LOCK_FILE, lock_file).clear_journal();
        for (link, package) in links {
            fs::create_dir_all(self.path(link.parent().unwrap())).unwrap();
            symlink(package, self.path(link)).unwrap();
        }
    }

    fn initialised(&self) -> Initialised {
        let entries = WalkDir::new(self.path(".terraform")).into_iter();
        let link = |entry: walkdir::DirEntry| {
            let package = fs::read_link(entry.path()).ok()?;
            Some((
                entry.path().strip_prefix(self.path("")).unwrap().into(),
                package,
            ))
        };
        Initialised {
            lock_file: self.read(LOCK_FILE),
            links: entries.map(Result::unwrap).filter_map(link).collect(),
        }
    }
}

/// `None` unless the names of the blocks are all that decides what `init` does.
fn implied_providers(configuration: &str) -> Option<Providers> {
    if ["terraform", "module", "version", "<<", "#", "/*"]
        .iter()
        .any(|word| configuration.contains(word))
    {
        return None;
    }
    let provider = |line: &str| {
        let (keyword, label) = line.trim_start().split_once(" \"")?;
        let has_provider =
            ["provider", "resource", "data", "ephemeral", "action"].contains(&keyword);
        label
            .split(['_', '"'])
            .next()
            .filter(|_| has_provider)
            .map(String::from)
    };
    let providers: Providers = configuration.lines().filter_map(provider).collect();
    (!providers.is_empty()).then_some(providers)
}
