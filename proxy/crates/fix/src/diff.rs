//! A patch as a unified diff that `git apply` takes.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};

use crate::patch::{Change, Patch};

impl Patch<'_> {
    /// Where the diff's paths start: at the top of the Git checkout, or else as near to the root
    /// module as holds every file.
    pub fn base(&self) -> &Path {
        let root = &self.tree.root;
        let mut holding = root.ancestors().filter(|it| self.is_within(it));
        let nearest = holding.clone().next().unwrap_or(root);
        holding
            .find(|it| it.join(".git").exists())
            .unwrap_or(nearest)
    }

    pub fn is_within(&self, directory: &Path) -> bool {
        (self.changes.iter()).all(|it| it.file.real_path.starts_with(directory))
    }

    pub fn diff(&self) -> String {
        self.diffs().map(|(_, diff)| diff).collect()
    }

    /// Each file's.
    pub fn diffs(&self) -> impl Iterator<Item = (&Path, String)> {
        let base = self.base();
        self.changes.iter().map(move |Change { file, after }| {
            let path = file.real_path.strip_prefix(base).unwrap_or(&file.real_path);
            let [old, new] = ["a", "b"].map(|side| quoted(&Path::new(side).join(path)));
            // Without a tab, a name would end at its first space.
            let tab = if old.contains(' ') { "\t" } else { "" };
            let mut diff = format!("diff --git {old} {new}\n--- {old}{tab}\n+++ {new}{tab}\n");
            let [before, after] = [&file.bytes, after].map(|it| String::from_utf8_lossy(it));
            add_hunks(&mut diff, &before, &after);
            (&*file.real_path, diff)
        })
    }
}

/// The library's own text diff also ends a line at a lone carriage return, and Git doesn't.
fn add_hunks(diff: &mut String, before: &str, after: &str) {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Patience, &old, &new), 3) {
        let (mut lines, mut lengths) = (String::new(), (0, 0));
        let mut add = |sign: &str, taken: &[&str]| {
            for &line in taken {
                lines.extend([sign, line]);
                if !line.ends_with('\n') {
                    lines += "\n\\ No newline at end of file\n";
                }
            }
        };
        for (tag, removed, added) in hunk.iter().map(|it| it.as_tag_tuple()) {
            lengths = (lengths.0 + removed.len(), lengths.1 + added.len());
            if tag == DiffTag::Equal {
                add(" ", &old[removed]);
            } else {
                add("-", &old[removed]);
                add("+", &new[added]);
            }
        }
        let (from, to) = (hunk[0].old_range().start + 1, hunk[0].new_range().start + 1);
        *diff += &format!("@@ -{from},{} +{to},{} @@\n{lines}", lengths.0, lengths.1);
    }
}

/// As Git writes a name that isn't plain ASCII.
fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes().iter();
    let name = String::from_iter(bytes.map(|&byte| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).into(),
    }));
    match name.contains('\\') {
        true => format!("\"{name}\""),
        false => name,
    }
}
