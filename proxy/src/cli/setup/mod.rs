//! `tfrelay setup`: makes a plain `terraform` or `tofu` go through tfrelay, and undoes that.

mod startup_file;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use tfrelay_platform::Environment;
use tfrelay_platform::process::file_identity;
use tfrelay_report::printable;

use self::startup_file::Place;
use super::output::print;
use super::{cores, links};
use crate::wrapper::is_tfrelay;

/// Below the home directory.
const LINKS: &str = ".tfrelay/bin";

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
    /// The file that it reads last, so that the links come before any version manager's shims. Then
    /// those of a login shell, which reads the first that exists, afterwards or instead.
    fn files(self, home: &Path, environment: &Environment) -> (PathBuf, Vec<PathBuf>) {
        let place = |variable, default| match environment.get_os(variable) {
            Some(path) if !path.is_empty() => PathBuf::from(path),
            _ => home.join(default),
        };
        match self {
            Self::Bash => {
                let login = [".bash_profile", ".bash_login", ".profile"];
                (home.join(".bashrc"), login.map(|it| home.join(it)).into())
            }
            Self::Zsh => {
                let directory = place("ZDOTDIR", "");
                (directory.join(".zshrc"), vec![directory.join(".zlogin")])
            }
            Self::Fish => {
                let directory = place("XDG_CONFIG_HOME", ".config");
                (directory.join("fish/config.fish"), Vec::new())
            }
        }
    }

    fn files_to_change(self, home: &Path, environment: &Environment) -> Vec<PathBuf> {
        let (usual, login) = self.files(home, environment);
        // Without any, bash's login shell would read nothing. The last one hides no other.
        let new = login.last().filter(|_| matches!(self, Self::Bash));
        let login = login.iter().find(|it| it.exists()).or(new).cloned();
        distinct([usual].into_iter().chain(login))
    }

    fn line(self) -> String {
        match self {
            Self::Fish => format!("set -gx PATH \"$HOME/{LINKS}\" $PATH"),
            _ => format!("export PATH=\"$HOME/{LINKS}:$PATH\""),
        }
    }
}

/// One may be a link to another. Such a file goes by the name that isn't a link.
fn distinct(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let (mut paths, mut seen) = (Vec::from_iter(paths), HashSet::new());
    paths.sort_by_key(|it| it.is_symlink());
    paths.retain(|it| file_identity(it).ok().is_none_or(|it| seen.insert(it)));
    paths
}

/// None holds a file's text, which may be edited while tfrelay waits for an answer.
enum FileChange {
    Link(PathBuf, PathBuf),
    Unlink(PathBuf),
    Append(PathBuf, String),
    TakeOut(PathBuf),
}

impl FileChange {
    fn describe(&self) -> String {
        let name = |path: &Path| printable(&path.to_string_lossy());
        match self {
            Self::Link(link, target) => format!("  link {} to {}\n", name(link), name(target)),
            Self::Unlink(link) => format!("  remove {}\n", name(link)),
            Self::Append(path, line) => format!("  add to {}: {line}\n", name(path)),
            Self::TakeOut(path) => format!("  take tfrelay's two lines out of {}\n", name(path)),
        }
    }

    fn make(&self, home: &Path) -> anyhow::Result<()> {
        match self {
            Self::Link(link, target) => {
                fs_err::create_dir_all(home.join(LINKS))?;
                if link.is_symlink() {
                    fs_err::remove_file(link)?;
                }
                Ok(fs_err::os::unix::fs::symlink(target, link)?)
            }
            Self::Unlink(link) => Ok(startup_file::remove(link, LINKS.split('/').count())?),
            Self::Append(path, line) => startup_file::append(path, line),
            Self::TakeOut(path) => startup_file::take_out(path, home),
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
    let is_missed = (cores.iter()).any(|it| links::is_linked(it, environment, home) != Some(true));
    for path in shell.files_to_change(home, environment) {
        match startup_file::place(&path)? {
            Place::Nowhere => {}
            Place::Earlier if is_missed => changes.push(FileChange::TakeOut(path.clone())),
            Place::Earlier | Place::Last => continue,
        }
        changes.push(FileChange::Append(path, shell.line()));
    }
    Ok(changes)
}

fn undoing(home: &Path, environment: &Environment) -> anyhow::Result<Vec<FileChange>> {
    let mut changes = Vec::new();
    let files = Shell::value_variants().iter().flat_map(|shell| {
        let (usual, login) = shell.files(home, environment);
        [usual].into_iter().chain(login)
    });
    for path in distinct(files) {
        if startup_file::place(&path)? != Place::Nowhere {
            changes.push(FileChange::TakeOut(path));
        }
    }
    let links = home.join(LINKS).read_dir().into_iter().flatten().flatten();
    let links = links
        .filter(|it| cores::names_a_core(&it.file_name()))
        .map(|it| it.path());
    let own = links.filter(|it| it.is_symlink() && (is_tfrelay(it) || !it.exists()));
    changes.extend(own.map(FileChange::Unlink));
    Ok(changes)
}
