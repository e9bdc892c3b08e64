//! All the edits to a configuration, and putting them on disk.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::draft::{Draft, Remark, Scope};
use crate::module::{File, Module};
use crate::sources::{self, SourceFile, SourceTree};
use crate::{FixError, layout, rewrites};

pub struct Change<'a> {
    pub file: &'a SourceFile,
    pub after: Vec<u8>,
}

pub struct Patch<'a> {
    pub(crate) tree: &'a SourceTree,
    pub(crate) changes: Vec<Change<'a>>,
    /// In the order of files and lines.
    pub remarks: Vec<Remark>,
    /// How many matches have too few instances to pay.
    pub small: usize,
    /// The addresses of the new resources that check conditions, and of the blocks that had those.
    pub(crate) checkers: Vec<(String, String)>,
}

impl<'a> Patch<'a> {
    pub fn of(tree: &'a SourceTree, scope: Scope) -> Result<Self, FixError> {
        let mut patch = Self {
            tree,
            changes: Vec::new(),
            remarks: Vec::new(),
            small: 0,
            checkers: Vec::new(),
        };
        for directory in &tree.directories {
            let parsed = directory.files.iter().map(SourceFile::parse);
            let parsed = parsed.collect::<Result<Vec<_>, _>>()?;
            let module = Module::new(directory, &parsed);
            let mut draft = Draft::new(&module, scope);
            rewrites::apply(&mut draft);
            for (index, edits) in draft.edits {
                let (source, parsed) = (&directory.files[index], &parsed[index]);
                let text = layout::edited(
                    File {
                        index,
                        source,
                        parsed,
                    },
                    edits,
                );
                let text = text.ok_or_else(|| FixError::Broken(source.name.clone()))?;
                let mark = &source.bytes[..source.bytes.len() - source.text.len()];
                let after = [mark, text.as_bytes()].concat();
                patch.changes.push(Change {
                    file: source,
                    after,
                });
            }
            for (checker, checked) in &draft.checkers {
                let whole = |prefix| (format!("{prefix}{checker}"), format!("{prefix}{checked}"));
                patch.checkers.extend(directory.prefixes.iter().map(whole));
            }
            patch.remarks.extend(draft.remarks);
            patch.small += draft.small;
        }
        patch.remarks.sort();
        Ok(patch)
    }

    pub fn files(&self) -> usize {
        self.changes.len()
    }

    pub fn is_unsafe(&self) -> bool {
        !self.checkers.is_empty()
    }

    /// Replaces every file or none. The new ones are all on disk before the first takes its place.
    pub fn write(&self) -> Result<(), FixError> {
        let mut staged = Vec::new();
        for Change { file, after } in &self.changes {
            let unwritable = |cause| FixError::Unwritable(file.real_path.clone(), cause);
            staged.push(stage(&file.real_path, after).map_err(unwritable)?);
        }
        // A file without edits counts too: it may have gained a local of the same name.
        let mut files = self.tree.directories.iter().flat_map(|it| &it.files);
        if let Some(file) = files.find(|file| !holds(&file.path, &file.bytes)) {
            return Err(FixError::Changed(file.name.clone().into()));
        }
        for (Change { file, .. }, staged) in self.changes.iter().zip(staged) {
            if let Err(failure) = staged.persist(&file.real_path) {
                return Err(self.undo(FixError::Unwritable(file.real_path.clone(), failure.error)));
            }
        }
        Ok(())
    }

    /// Puts the files back, except those that someone has edited since. Gives the error to report.
    pub(crate) fn undo(&self, cause: FixError) -> FixError {
        let mut left = Vec::new();
        for Change { file, after } in &self.changes {
            let path = &file.real_path;
            let restore = || stage(path, &file.bytes).is_ok_and(|it| it.persist(path).is_ok());
            if !(holds(path, &file.bytes) || (holds(path, after) && restore())) {
                left.push(&*file.name);
            }
        }
        if left.is_empty() {
            return cause;
        }
        FixError::NotRestored {
            cause: cause.into(),
            files: left.join(", "),
        }
    }
}

fn holds(path: &Path, bytes: &[u8]) -> bool {
    sources::read(path).is_ok_and(|now| now == bytes)
}

/// A hidden file beside `path`, with its owner and mode.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let old = fs::metadata(path)?;
    let mut staged = NamedTempFile::with_prefix_in(".tfrelay", path.parent().unwrap_or(path))?;
    staged.write_all(bytes)?;
    let file = staged.as_file();
    // Only root may give a file away, and others may still keep its group.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(file, None, Some(old.gid())));
    file.set_permissions(old.permissions())?;
    file.sync_all()?;
    Ok(staged)
}
