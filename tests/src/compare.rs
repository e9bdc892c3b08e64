//! The main test: one command, run direct and relayed from the same files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::{
    Arguments, Journal, Outcome, Profile, Project, normalize_json, normalize_output, run,
    saved_plan,
};

/// The files that a run can change: the module, its state and the fixtures' things.
#[derive(Clone, Debug)]
pub struct Snapshot(BTreeMap<PathBuf, File>);

#[derive(Clone, Debug)]
struct File {
    content: Vec<u8>,
    written: SystemTime,
}

/// What each changed file now holds; `None` if it was removed.
type Changes = BTreeMap<PathBuf, Option<Vec<u8>>>;

#[derive(Clone)]
pub struct DirectRun {
    outcome: Outcome,
    journal: Journal,
    files: Changes,
    /// No server or other process was at work in the project before it.
    was_alone: bool,
}

pub struct Comparison {
    pub direct: Outcome,
    pub relayed: Outcome,
    pub direct_journal: Journal,
    /// Of the relayed run.
    pub journal: Journal,
    pub profile: Profile,
}

impl Project {
    /// Compares the two runs, and asserts that calls did go through the relay.
    #[track_caller]
    pub fn compare(&self, arguments: impl Arguments) -> Comparison {
        self.compare_with("", arguments)
    }

    #[track_caller]
    pub fn compare_with(&self, options: impl Arguments, arguments: impl Arguments) -> Comparison {
        let comparison = self.compare_any(options, arguments);
        let Comparison {
            profile, relayed, ..
        } = &comparison;
        assert!(
            profile.was_relayed(),
            "no call was relayed ({:?}): {relayed}",
            profile.direct_reason()
        );
        comparison
    }

    /// Compares the two runs, and asserts that tfrelay stepped aside.
    #[track_caller]
    pub fn compare_unrelayed(
        &self,
        options: impl Arguments,
        arguments: impl Arguments,
    ) -> Comparison {
        let comparison = self.compare_any(options, arguments);
        assert!(!comparison.profile.was_relayed(), "the run was relayed");
        comparison
    }

    /// Runs direct, puts the files back, and runs relayed. Asserts the same exit code, stdout,
    /// stderr (but for lines that start with `tfrelay:`), saved plans, states and other files, that
    /// no process was configured twice and that nothing is left. The relayed run's files stay.
    #[track_caller]
    pub fn compare_any(&self, options: impl Arguments, arguments: impl Arguments) -> Comparison {
        self.compare_to(self.record_direct(arguments), options, arguments)
    }

    /// The first half of a comparison, which many relayed runs from the same files can share.
    #[track_caller]
    pub fn record_direct(&self, arguments: impl Arguments) -> DirectRun {
        let (before, was_alone) = (self.snapshot(), self.processes().is_empty());
        let run = DirectRun {
            outcome: self.direct(arguments),
            journal: self.journal(),
            files: self.changes(&before),
            was_alone,
        };
        self.restore(&before);
        run
    }

    /// The second half.
    #[track_caller]
    pub fn compare_to(
        &self,
        direct: DirectRun,
        options: impl Arguments,
        arguments: impl Arguments,
    ) -> Comparison {
        let DirectRun {
            outcome: direct,
            journal: direct_journal,
            files: mut direct_files,
            was_alone,
        } = direct;
        let before = self.snapshot();
        let relayed = self.relayed_with(options, arguments);
        let (journal, profile) = (self.journal(), self.profile());
        let what = arguments.words().join(" ");
        let context = format!("{:?} `{what}`", self.core);
        assert_eq!(
            direct.code, relayed.code,
            "{context}\ndirect: {direct}\nrelayed: {relayed}"
        );
        let from_core = |text: &str| -> String {
            text.split_inclusive('\n')
                .filter(|line| !line.starts_with("tfrelay:"))
                .collect()
        };
        let stdout = [&direct.stdout, &relayed.stdout].map(|text| normalize_output(text));
        assert_same(&format!("{context}: stdout"), &stdout[0], &stdout[1]);
        assert_same(
            &format!("{context}: stderr"),
            &direct.stderr,
            &from_core(&relayed.stderr),
        );
        journal.assert_configured_once();
        profile.assert_configured_once();
        if was_alone {
            self.assert_nothing_left();
        } else {
            self.assert_no_configured_process_left(&journal);
        }
        let mut relayed_files = self.changes(&before);
        drop_plans_that_are_alike(&mut direct_files, &mut relayed_files);
        let files = [direct_files, relayed_files].map(|files| self.describe(&files, arguments));
        assert_same(&format!("{context}: files"), &files[0], &files[1]);
        Comparison {
            direct,
            relayed,
            direct_journal,
            journal,
            profile,
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let files = ["work", "store", "remote"]
            .into_iter()
            .flat_map(|directory| {
                let walk = WalkDir::new(self.root().join(directory)).into_iter();
                walk.filter_entry(|entry| {
                    !entry
                        .file_name()
                        .to_string_lossy()
                        .starts_with("terraform-provider-")
                })
            })
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| {
                let file = File {
                    content: fs::read(entry.path()).unwrap(),
                    written: entry.metadata().unwrap().modified().unwrap(),
                };
                (entry.into_path(), file)
            });
        Snapshot(files.collect())
    }

    /// Touches only the files that differ, since the cache knows files by their times.
    pub fn restore(&self, snapshot: &Snapshot) {
        let now = self.snapshot();
        for path in now.0.keys().filter(|path| !snapshot.0.contains_key(*path)) {
            fs::remove_file(path).unwrap();
        }
        for (path, File { content, .. }) in &snapshot.0 {
            if now.0.get(path).is_none_or(|file| file.content != *content) {
                self.write(path, content);
            }
        }
    }

    /// Each file that has changed, as text that is equal for equal runs.
    pub fn changes_since(&self, before: &Snapshot, arguments: impl Arguments) -> String {
        self.describe(&self.changes(before), arguments)
    }

    fn changes(&self, before: &Snapshot) -> Changes {
        let now = self.snapshot();
        let removed = before.0.keys().filter(|path| !now.0.contains_key(*path));
        let mut changes = Changes::from_iter(removed.map(|path| (path.clone(), None)));
        for (path, File { content, written }) in now.0 {
            // Whether core rewrites an unchanged state, and so its backup, varies by itself.
            let is_state = path
                .extension()
                .is_some_and(|extension| extension == "tfstate");
            let is_backup = path
                .extension()
                .is_some_and(|extension| extension == "backup");
            // A plan holds its time in seconds, so its bytes may equal those of the one it replaces.
            let is_as_before = before.0.get(&path).is_some_and(|was| {
                was.content == content && (!is_plan(&content) || was.written == written)
            });
            if is_backup || (is_as_before && !is_state) {
                continue;
            }
            changes.insert(path, Some(content));
        }
        changes
    }

    fn describe(&self, changes: &Changes, arguments: impl Arguments) -> String {
        let mut text = String::new();
        for (path, content) in changes {
            let content = match content {
                None => "removed".into(),
                Some(plan) if is_plan(plan) => self.show(plan, arguments),
                Some(content) => String::from_utf8_lossy(content).into_owned(),
            };
            let content = match serde_json::from_str::<serde_json::Value>(&content) {
                Ok(value) if value.get("encrypted_data").is_some() => "encrypted".into(),
                Ok(value) => format!("{:#}", normalize_json(value)),
                Err(_) => content,
            };
            text += &format!("{}:\n{content}\n", path.display());
        }
        text
    }

    fn show(&self, plan: &[u8], arguments: impl Arguments) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, plan).unwrap();
        let mut words = arguments.words();
        words.retain(|word| word.starts_with("-chdir"));
        let mut show = self.direct_command("");
        let shown = run(show.args(words).args(["show", "-json"]).arg(file.path()));
        shown.success().stdout.clone()
    }
}

fn is_plan(content: &[u8]) -> bool {
    content.starts_with(b"PK")
}

/// Showing two plans costs as much as making them, so it is kept for those that may differ.
fn drop_plans_that_are_alike(direct: &mut Changes, relayed: &mut Changes) {
    direct.retain(|path, content| {
        let alike = match (content, relayed.get(path)) {
            (Some(one), Some(Some(other))) => is_plan(one) && saved_plan::are_alike(one, other),
            _ => false,
        };
        if alike {
            relayed.remove(path);
        }
        !alike
    });
}

#[track_caller]
fn assert_same(what: &str, direct: &str, relayed: &str) {
    if direct == relayed {
        return;
    }
    let equal = direct
        .lines()
        .zip(relayed.lines())
        .take_while(|(a, b)| a == b)
        .count();
    let excerpt = |text: &str| {
        let lines = text.lines().skip(equal.saturating_sub(5)).take(40);
        lines
            .map(|line| format!("{line:.2000}\n"))
            .collect::<String>()
    };
    panic!(
        "{what} differ at line {}\n--- direct\n{}--- relayed\n{}",
        equal + 1,
        excerpt(direct),
        excerpt(relayed)
    );
}
