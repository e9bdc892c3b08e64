//! A saved plan: a zip file that carries its own configuration and two states.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use prost::Message;
use tfrelay_wire::proto::planfile::Plan;
use zip::ZipArchive;

use super::files;
use super::reasons::DirectReason;

const MODULE_PREFIX: &str = "tfconfig/m-";

const FORMAT: u64 = 3;
const MOST_BYTES: u64 = 256 << 20;

/// What a plan intends for one instance.
pub struct PlannedChange {
    pub address: String,
    pub action: Action,
    /// In msgpack: the new value, or for a deletion the old one.
    pub value: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Nothing,
    /// A read or an update in place, neither of which runs a provisioner.
    InPlace,
    /// A creation, a replacement, a deletion, or something that tfrelay doesn't know.
    Other,
}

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
                modules.entry(key.into()).or_default().push(name.into());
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

    /// None if the plan is too large, or in a format that tfrelay doesn't know.
    pub fn changes(&mut self) -> Option<Vec<PlannedChange>> {
        let mut bytes = Vec::new();
        let mut reader = self.entry("tfplan")?.take(MOST_BYTES);
        reader.read_to_end(&mut bytes).ok()?;
        let plan = Plan::decode(&*bytes).ok()?;
        if plan.format != FORMAT || bytes.len() as u64 == MOST_BYTES {
            return None;
        }
        let changes = plan.instances.into_iter().map(|instance| {
            let mut intent = instance.intent?;
            Some(PlannedChange {
                address: Some(instance.address).filter(|address| !address.is_empty())?,
                action: match intent.action {
                    0 => Action::Nothing,
                    2 | 3 => Action::InPlace,
                    _ => Action::Other,
                },
                value: intent.values.pop().unwrap_or_default().msgpack,
            })
        });
        changes.collect()
    }

    pub fn entry(&mut self, name: &str) -> Option<impl Read> {
        self.archive.by_name(name).ok()
    }
}
