//! `tfrelay setup`: makes a plain `terraform` or `tofu` go through tfrelay, and undoes that.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use tfrelay_platform::Environment;
use tfrelay_report::printable;

use super::output::print;
use super::{cores, links};
use crate::wrapper::is_tfrelay;

/// Below the home directory.
const LINKS: &str = ".tfrelay/bin";
/// Each way to begin tfrelay's line in a shell's file says what else to undo.
const MARK: &str = "# Added by `tfrelay setup`, and removed by `tfrelay setup --undo`";
const MADE_FILE: &str = ", with this file";
const ENDED_LINE: &str = ", with the line end before it";

#[derive(clap::Args)]
pub struct SetupArguments {
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
    /// Remove the links, and restore every shell's file
    #[arg(long)]
    undo: bool,
    /// The shell to set up, if not that of $SHELL
    #[arg(long, value_enum)]
    shell: Option<Shell>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    /// Those that it reads last, so that the links come before any version manager's shims.
    fn files(self, home: &Path, environment: &Environment) -> Vec<PathBuf> {
        let place = |variable, default| match environment.get_os(variable) {
            Some(path) => PathBuf::from(path),
            None => home.join(default),
        };
        match self {
            Self::Bash => {
                // A login shell reads this one instead.
                let login = Some(home.join(".bash_profile")).filter(|it| it.exists());
                [home.join(".bashrc")].into_iter().chain(login).collect()
            }
            Self::Zsh => vec![place("ZDOTDIR", "").join(".zshrc")],
            Self::Fish => vec![place("XDG_CONFIG_HOME", ".config").join("fish/config.fish")],
        }
    }

    fn line(self) -> String {
        match self {
            Self::Fish => format!("set -gx PATH \"$HOME/{LINKS}\" $PATH"),
            _ => format!("export PATH=\"$HOME/{LINKS}:$PATH\""),
        }
    }
}

enum FileChange {
    Link(PathBuf, PathBuf),
    Append(PathBuf, String),
    Remove(PathBuf),
    Restore(PathBuf, Vec<u8>),
}

impl FileChange {
    fn describe(&self) -> String {
        let name = |path: &Path| printable(&path.to_string_lossy());
        match self {
            Self::Link(link, target) => format!("  link {} to {}\n", name(link), name(target)),
            Self::Append(path, text) => {
                let line = text.lines().last().unwrap_or_default();
                format!("  add to {}: {line}\n", name(path))
            }
            Self::Remove(path) => format!("  remove {}\n", name(path)),
            Self::Restore(path, _) => format!("  take tfrelay's two lines out of {}\n", name(path)),
        }
    }

    /// A shell's file is changed in place, since it is often a link into someone's repository.
    fn make(&self, home: &Path) -> std::io::Result<()> {
        if let Self::Link(path, _) | Self::Append(path, _) = self {
            fs_err::create_dir_all(path.parent().unwrap_or(home))?;
        }
        match self {
            Self::Link(link, target) => {
                if link.is_symlink() {
                    fs_err::remove_file(link)?;
                }
                fs_err::os::unix::fs::symlink(target, link)
            }
            Self::Append(path, text) => fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(text.as_bytes()),
            Self::Restore(path, text) => fs_err::write(path, text),
            Self::Remove(path) => {
                fs_err::remove_file(path)?;
                let above = path.ancestors().skip(1);
                for directory in above.take_while(|it| it.starts_with(home) && *it != home) {
                    // This removes only empty ones.
                    let _ = std::fs::remove_dir(directory);
                }
                Ok(())
            }
        }
    }
}

pub fn run(arguments: &SetupArguments, environment: &Environment) -> anyhow::Result<()> {
    let home = dirs::home_dir().context("there is no home directory")?;
    let changes = match arguments.undo {
        true => undoing(&home, environment)?,
        false => setting_up(&home, arguments.shell, environment)?,
    };
    if changes.is_empty() {
        return print("There is nothing to change.\n");
    }
    let described = String::from_iter(changes.iter().map(FileChange::describe));
    print(format!("This will:\n{described}"))?;
    if !arguments.yes {
        print("Go on? [y/N] ")?;
        std::io::stdout().flush()?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(
            matches!(&*answer.trim().to_lowercase(), "y" | "yes"),
            "nothing was changed\nhint: --yes goes on without asking"
        );
    }
    changes.iter().try_for_each(|change| change.make(&home))?;
    print("Done. Open a new terminal, and check with `tfrelay doctor`.\n")
}

fn setting_up(
    home: &Path,
    shell: Option<Shell>,
    environment: &Environment,
) -> anyhow::Result<Vec<FileChange>> {
    let own_shell = || {
        let name = Path::new(environment.get("SHELL")?).file_name()?;
        Shell::from_str(name.to_str()?, false).ok()
    };
    let shell = shell
        .or_else(own_shell)
        .context("$SHELL is not bash, zsh or fish\nhint: name one with --shell")?;
    let (cores, own) = (links::cores_on_path(environment, home), links::own_path()?);
    ensure!(!cores.is_empty(), "neither terraform nor tofu is on PATH");
    let mut changes = Vec::new();
    for link in cores.iter().map(|name| home.join(LINKS).join(name)) {
        match link.read_link() {
            Ok(target) if target == own => {}
            _ if link.exists() && !is_tfrelay(&link) => bail!("{} is in the way", link.display()),
            _ => changes.push(FileChange::Link(link, own.clone())),
        }
    }
    for path in shell.files(home, environment) {
        let (before, note) = match read(&path)? {
            Some(text) if holds(&text, MARK) => continue,
            None => ("", MADE_FILE),
            Some(text) if text.last().is_some_and(|it| *it != b'\n') => ("\n", ENDED_LINE),
            Some(_) => ("", ""),
        };
        let text = format!("{before}{MARK}{note}.\n{}\n", shell.line());
        changes.push(FileChange::Append(path, text));
    }
    Ok(changes)
}

fn undoing(home: &Path, environment: &Environment) -> anyhow::Result<Vec<FileChange>> {
    let links = home.join(LINKS).read_dir().into_iter().flatten().flatten();
    let links = links
        .filter(|it| cores::names_a_core(&it.file_name()))
        .map(|it| it.path());
    let own = links.filter(|it| it.is_symlink() && (is_tfrelay(it) || !it.exists()));
    let mut changes = Vec::from_iter(own.map(FileChange::Remove));
    let shells = Shell::value_variants().iter();
    for path in shells.flat_map(|shell| shell.files(home, environment)) {
        let text = read(&path)?.unwrap_or_default();
        let mut lines = Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n'));
        let Some(at) = lines.iter().position(|line| holds(line, MARK)) else {
            continue;
        };
        let mark = lines.remove(at);
        if lines.get(at).is_some_and(|line| holds(line, LINKS)) {
            lines.remove(at);
        }
        let mut restored = lines.concat();
        if holds(mark, ENDED_LINE) && at == lines.len() {
            restored.pop();
        }
        let was_made = restored.is_empty() && holds(mark, MADE_FILE) && !path.is_symlink();
        changes.push(match was_made {
            true => FileChange::Remove(path),
            false => FileChange::Restore(path, restored),
        });
    }
    Ok(changes)
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

fn read(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    path.exists().then(|| fs_err::read(path)).transpose()
}
