//! Whether the files that an inspection read are still the ones on disk.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Other files come and go beside the configuration in every run, such as the state and its lock.
const ENDINGS: [&str; 6] = [".tf", ".tofu", ".json", ".hcl", ".tfrc", ".tfvars"];

thread_local! {
    /// Filled by `files`, through which every read goes, so that no reader can forget to.
    static RECORDING: RefCell<Option<Readings>> = const { RefCell::new(None) };
}

#[derive(Debug, Default)]
struct Readings {
    files: HashMap<PathBuf, Option<Stamp>>,
    directories: HashMap<PathBuf, BTreeSet<OsString>>,
    /// A write within one tick of the file system's clock can leave a stamp as it is.
    is_racy: bool,
}

#[derive(Debug, PartialEq)]
struct Stamp {
    identity: (u64, u64),
    size: u64,
    changed: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct FilesRead(Arc<Readings>);

impl FilesRead {
    /// Notes what `read` opens and lists on this thread.
    pub(super) fn by<T>(read: impl FnOnce() -> T) -> (T, Self) {
        RECORDING.set(Some(Readings::default()));
        let outcome = read();
        (outcome, Self(RECORDING.take().unwrap_or_default().into()))
    }

    /// True in doubt. It blocks, for a `stat` of each file.
    pub fn have_changed(&self) -> bool {
        let (mut files, mut directories) = (self.0.files.iter(), self.0.directories.iter());
        self.0.is_racy
            || files.any(|(path, then)| stamp(path) != *then)
            || directories.any(|(path, then)| names(path) != *then)
    }
}

/// Call it before the read, so that a write in between counts as a change.
pub(super) fn note_file(path: &Path) {
    note(|record| {
        let entry = record.files.entry(path.into());
        if let Some(stamp) = entry.or_insert_with(|| stamp(path)) {
            let coarse = stamp.changed.subsec_nanos() == 0;
            let tick = Duration::from_millis(if coarse { 2000 } else { 20 });
            record.is_racy |= UNIX_EPOCH + stamp.changed + tick > SystemTime::now();
        }
    });
}

pub(super) fn note_directory(path: &Path) {
    note(|record| {
        let entry = record.directories.entry(path.into());
        entry.or_insert_with(|| names(path));
    });
}

fn note(add: impl FnOnce(&mut Readings)) {
    RECORDING.with_borrow_mut(|record| record.as_mut().map(add));
}

fn stamp(path: &Path) -> Option<Stamp> {
    let facts = path.metadata().ok()?;
    Some(Stamp {
        identity: (facts.dev(), facts.ino()),
        size: facts.size(),
        changed: Duration::new(facts.ctime().max(0) as u64, facts.ctime_nsec() as u32),
    })
}

fn names(directory: &Path) -> BTreeSet<OsString> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let may_be_read = |name: &OsString| {
        let name = name.as_encoded_bytes();
        ENDINGS.iter().any(|it| name.ends_with(it.as_bytes()))
    };
    let names = entries.map(|entry| entry.file_name());
    names.filter(may_be_read).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::files;

    #[test]
    fn only_what_core_may_read_counts_as_a_change() {
        let directory = tempfile::tempdir().unwrap();
        let path = |name: &str| directory.path().join(name);
        let read = || {
            files::list(directory.path(), "").unwrap();
            for name in ["main.tf", "environment"] {
                files::read_if_present(&path(name), "").unwrap();
            }
        };
        fs::write(path("main.tf"), "one").unwrap();
        for (name, counts) in [
            ("terraform.tfstate", false),
            (".terraform.tfstate.lock.info", false),
            ("more.tf.json", true),
            ("environment", true),
            ("main.tf", true),
        ] {
            let mut readings = std::iter::repeat_with(|| FilesRead::by(read).1);
            let stable = readings.find(|files| !files.0.is_racy).unwrap();
            fs::write(path(name), "two").unwrap();
            assert_eq!(stable.have_changed(), counts, "{name}");
        }

        // No program can set a ctime, so this tries until a read falls within the write's tick.
        assert!((0..1000).any(|_| {
            fs::write(path("main.tf"), "new").unwrap();
            FilesRead::by(read).1.have_changed()
        }));
    }
}
