//! Reading the workspace's files within limits.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::changes;
use super::reasons::DirectReason;

/// A syntax tree takes many times its file's size, so this also bounds memory.
pub const MOST_FILE_BYTES: u64 = 16 << 20;

/// Opens only regular files: reading a pipe would take its content away from core.
pub fn open(path: &Path) -> io::Result<File> {
    changes::note_file(path);
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// `name` is what messages call the file.
pub fn read(path: &Path, name: &str) -> Result<String, DirectReason> {
    read_text(open(path).map_err(|error| unreadable(name, &error))?, name)
}

pub fn read_if_present(path: &Path, name: &str) -> Result<Option<String>, DirectReason> {
    match open(path) {
        Ok(file) => read_text(file, name).map(Some),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(unreadable(name, &error)),
    }
}

pub fn read_text(reader: impl Read, name: &str) -> Result<String, DirectReason> {
    let mut bytes = Vec::new();
    let outcome = reader.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes);
    if outcome.map_err(|error| unreadable(name, &error))? as u64 > MOST_FILE_BYTES {
        return Err(DirectReason::OverLimit {
            subject: name.to_owned(),
            limit: format!("{} MiB", MOST_FILE_BYTES >> 20),
        });
    }
    Ok(tfrelay_hcl::decode(&bytes))
}

/// The sorted names of all but subdirectories. A missing directory has none.
pub fn list(directory: &Path, name: &str) -> Result<Vec<String>, DirectReason> {
    changes::note_directory(directory);
    let names = || {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(directory)? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    };
    match names() {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        outcome => outcome.map_err(|error| unreadable(name, &error)),
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn unreadable(name: &str, error: &io::Error) -> DirectReason {
    DirectReason::Unreadable {
        file: name.to_owned(),
        cause: error.to_string(),
    }
}
