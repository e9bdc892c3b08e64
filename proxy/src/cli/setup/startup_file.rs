//! tfrelay's two lines in a shell's startup file.
//!
//! The file is changed in place, since it is often linked into someone's repository or mounted. So
//! each change has its own way to lose nothing when a write fails.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use fs_err::os::unix::fs::FileExt;

use super::{LINKS, Shell};
use crate::cli::output::warn;

/// Each way to end this comment says what else to undo.
const MARK: &str = "# Added by `tfrelay setup`, and removed by `tfrelay setup --undo`";
const MADE_FILE: &str = ", with this file";
/// Once for each directory that was made for the file.
const MADE_DIRECTORY: &str = ", and the directory above";
const ENDED_LINE: &str = ", with the line end before it";

/// Where tfrelay's lines are.
#[derive(PartialEq)]
pub enum Place {
    Nowhere,
    Last,
    /// Other commands follow, which may put something before the links.
    Earlier,
}

pub fn place(path: &Path) -> io::Result<Place> {
    let text = read(path)?.unwrap_or_default();
    let is_command = |line: &[u8]| line.trim_ascii().first().is_some_and(|it| *it != b'#');
    let Some(at) = memchr::memmem::rfind(&text, MARK.as_bytes()) else {
        return Ok(Place::Nowhere);
    };
    let mut later = text[at..].split(|byte| *byte == b'\n').skip(2);
    Ok(match later.any(is_command) {
        true => Place::Earlier,
        false => Place::Last,
    })
}

pub fn append(path: &Path, line: &str) -> anyhow::Result<()> {
    let text = read(path)?;
    let above = path.ancestors().skip(1);
    let directories = above.take_while(|it| !it.exists()).count();
    let (before, note) = match &text {
        None => (
            "",
            MADE_FILE.to_owned() + &MADE_DIRECTORY.repeat(directories),
        ),
        Some(text) if text.last().is_some_and(|it| *it != b'\n') => ("\n", ENDED_LINE.into()),
        Some(_) => ("", String::new()),
    };
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = (fs_err::OpenOptions::new().create(true).append(true)).open(path)?;
    let length = file.metadata()?.len();
    let written = file.write_all(format!("{before}{MARK}{note}.\n{line}\n").as_bytes());
    if written.is_err() {
        // Half a line would be a syntax error in every new shell.
        file.set_len(length)?;
        if text.is_none() && !path.is_symlink() {
            remove(path, directories)?;
        }
    }
    Ok(written?)
}

/// Also removes what was made for the lines, if nothing else has come to use it.
pub fn take_out(path: &Path, home: &Path) -> anyhow::Result<()> {
    let text = read(path)?.unwrap_or_default();
    let (mut rest, mut made) = (text.clone(), None);
    while let Some(mark) = take_last(&mut rest) {
        made = (count(&mark, MADE_FILE) > 0).then(|| count(&mark, MADE_DIRECTORY));
    }
    if count(&rest, LINKS) > 0 {
        warn(format_args!(
            "{path:?} still names {LINKS}, in a line that was edited and so is left to you"
        ));
    }
    if let Some(directories) = made.filter(|_| rest.is_empty() && !path.is_symlink()) {
        return Ok(remove(path, directories)?);
    }
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    if text.starts_with(&rest) {
        return Ok(file.set_len(rest.len() as u64)?);
    }
    // A limit or a full disk stops this longer copy first, while the file is still whole.
    let copy = copy_of(&text, home).with_context(|| {
        format!(
            "can't make a copy of {}, so it is unchanged",
            path.display()
        )
    })?;
    let rewritten = (file.write_all_at(&rest, 0))
        .and_then(|()| file.set_len(rest.len() as u64))
        .and_then(|()| file.sync_all());
    if let Err(error) = rewritten {
        let copy = copy.into_temp_path().keep()?;
        anyhow::bail!("{error}\nhint: its old text is in {}", copy.display());
    }
    Ok(())
}

/// Returns the comment.
fn take_last(text: &mut Vec<u8>) -> Option<Vec<u8>> {
    let mut lines = Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n'));
    let at = lines.iter().rposition(|line| count(line, MARK) > 0)?;
    let mark = lines.remove(at).to_vec();
    let is_unedited = |line: &&[u8]| {
        let written = [Shell::Fish, Shell::Bash].map(Shell::line);
        written
            .iter()
            .any(|it| it.as_bytes() == line.trim_ascii_end())
    };
    if lines.get(at).is_some_and(is_unedited) {
        lines.remove(at);
    }
    let was_last = at == lines.len();
    *text = lines.concat();
    if was_last && count(&mark, ENDED_LINE) > 0 {
        text.pop();
    }
    Some(mark)
}

fn copy_of(text: &[u8], home: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut copy = tempfile::NamedTempFile::with_prefix_in(".tfrelay-copy-", home)?;
    copy.write_all(text)?;
    copy.as_file().sync_all()?;
    Ok(copy)
}

/// The file, and then up to that many directories above it, if that leaves them empty.
pub fn remove(path: &Path, directories: usize) -> io::Result<()> {
    fs_err::remove_file(path)?;
    for directory in path.ancestors().skip(1).take(directories) {
        let _ = std::fs::remove_dir(directory);
    }
    Ok(())
}

fn count(bytes: &[u8], text: &str) -> usize {
    memchr::memmem::find_iter(bytes, text).count()
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    path.exists().then(|| fs_err::read(path)).transpose()
}
