//! A saved plan: a zip file that carries its own configuration and two states.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use super::files;
use super::reasons::DirectReason;

const MODULE_PREFIX: &str = "tfconfig/m-";

pub struct SavedPlan {
    archive: ZipArchive<BufReader<File>>,
    /// Each module's file names, by its key.
    modules: HashMap<String, Vec<String>>,
}

impl SavedPlan {
    /// None for any other file, such as a state, an encrypted plan or a cloud plan's bookmark.
    pub fn open(path: &Path) -> Option<Self> {
        let archive = ZipArchive::new(BufReader::new(files::open(path).ok()?)).ok()?;
        archive.index_for_name("tfplan")?;
        let mut modules = HashMap::<String, Vec<String>>::new();
        for entry in archive.file_names() {
            let entry = entry.ok()?;
            let in_module = entry.strip_prefix(MODULE_PREFIX);
            if let Some((key, name)) = in_module.and_then(|rest| rest.split_once('/')) {
                modules
                    .entry(key.to_owned())
                    .or_default()
                    .push(name.to_owned());
            }
        }
        modules.values_mut().for_each(|names| names.sort());
        Some(Self { archive, modules })
    }

    pub fn manifest(&mut self) -> Result<String, DirectReason> {
        self.text("tfconfig/modules.json")
    }

    /// Sorted.
    pub fn file_names(&self, key: &str) -> Vec<String> {
        self.modules.get(key).cloned().unwrap_or_default()
    }

    pub fn file(&mut self, key: &str, name: &str) -> Result<String, DirectReason> {
        self.text(&format!("{MODULE_PREFIX}{key}/{name}"))
    }

    fn text(&mut self, entry: &str) -> Result<String, DirectReason> {
        let reader = self.archive.by_name(entry);
        files::read_text(reader.map_err(|_| DirectReason::SavedPlan)?, entry)
    }

    pub fn entry(&mut self, name: &str) -> Option<impl Read> {
        self.archive.by_name(name).ok()
    }
}
