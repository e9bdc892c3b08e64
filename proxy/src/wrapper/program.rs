//! What stands in core's place.
//!
//! Every core that a script starts inherits `TF_REATTACH_PROVIDERS`, and its `init` would install no
//! provider. So a script is relayed only if it plainly runs core once, with the command it was given.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use tfrelay_platform::Environment;
use tfrelay_workspace::shell::{self, SimpleCommand};

const MOST_SCRIPT_BYTES: u64 = 64 << 10;
const MOST_SCRIPTS_IN_A_ROW: usize = 4;
/// The shims of tfenv and tofuenv are too long to follow, and are known by what they load.
const LONG_SHIMS: [&str; 2] = [
    "${TFENV_ROOT}/lib/helpers.sh",
    "${TOFUENV_ROOT}/lib/helpers.sh",
];
const VERSION_MANAGERS: [&str; 2] = ["asdf exec ", "mise x "];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const CONFIGURATION_FILES: [&str; 3] = [".tf", ".tofu", ".hcl"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CoreProgram {
    Executable,
    VersionManager,
    /// It hands its arguments to one core, and at most sets variables or keeps a log.
    Shim,
    /// It may run core several times, or change the command or its files.
    Other,
}

impl CoreProgram {
    pub fn of(program: &Path, environment: &Environment) -> Self {
        Self::at_depth(program, environment, 1)
    }

    fn at_depth(program: &Path, environment: &Environment, depth: usize) -> Self {
        let (mut start, mut rest) = ([0; 2], String::new());
        let script =
            File::open(program).and_then(|mut file| file.read_exact(&mut start).map(|()| file));
        let Some(script) = script.ok().filter(|_| start == *b"#!") else {
            return match program.file_name() == Some(OsStr::new("terragrunt")) {
                true => Self::Other,
                false => Self::Executable,
            };
        };
        let read = script.take(MOST_SCRIPT_BYTES).read_to_string(&mut rest);
        if !read.is_ok_and(|bytes| (bytes as u64) < MOST_SCRIPT_BYTES) {
            return Self::Other;
        }
        let Some(core) = only_core(&rest, environment) else {
            return match LONG_SHIMS.iter().any(|mark| rest.contains(mark)) {
                true => Self::VersionManager,
                false => Self::Other,
            };
        };
        // Where the name leads back to this script, the script changes `PATH` first.
        let next = which::which_in(core, environment.get_os("PATH"), ".").ok();
        let is_other = |next: std::path::PathBuf| {
            depth == MOST_SCRIPTS_IN_A_ROW
                || Self::at_depth(&next, environment, depth + 1) == Self::Other
        };
        if next.filter(|next| next != program).is_some_and(is_other) {
            Self::Other
        } else if VERSION_MANAGERS.iter().any(|mark| rest.contains(mark)) {
            Self::VersionManager
        } else {
            Self::Shim
        }
    }
}

/// The core to which a script passes its arguments, if that is all that it does. `script` starts
/// after the `#!`.
fn only_core(script: &str, environment: &Environment) -> Option<String> {
    let (interpreter, code) = script.split_once('\n')?;
    let programs = interpreter.split_whitespace();
    let mut names = programs.filter_map(|word| word.rsplit('/').next());
    names.find(|name| SHELLS.contains(name))?;
    let (utilities, others): (Vec<_>, Vec<_>) = shell::commands(code)?
        .into_iter()
        .partition(SimpleCommand::is_utility);
    let words = utilities
        .iter()
        .flat_map(|it| it.assignments.iter().chain(&it.words));
    let names_a_file = |word: &String| CONFIGURATION_FILES.iter().any(|it| word.contains(it));
    let [command] = &others[..] else { return None };
    let is_arguments = |word: &String| word == "$@" || word == "${@}";
    let arguments = command.words.iter().position(is_arguments)?;
    // A program such as `env` or `asdf exec` may come before it.
    let core = command.words[..arguments].last()?;
    if words.clone().any(names_a_file) {
        return None;
    }
    let variable = core.strip_prefix('$');
    let core = match variable.map(|name| name.trim_matches(['{', '}'])) {
        Some(name) if !name.contains('/') => {
            let mut assigned = words.filter_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            assigned.next_back().or(environment.get(name))?
        }
        _ => core,
    };
    let name = core.rsplit('/').next()?;
    (!core.starts_with('-') && (name.contains("terraform") || name.contains("tofu")))
        .then(|| core.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn kind(code: &str) -> CoreProgram {
        let directory = tempfile::tempdir().unwrap();
        let write = |name: &str, code: &str| {
            let path = directory.path().join(name);
            std::fs::write(&path, format!("#!/usr/bin/env bash\n{code}\n")).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
            path
        };
        write("tofu-twice", "tofu init; tofu \"$@\"");
        let environment = Environment::from_iter([("PATH", directory.path())]);
        CoreProgram::of(&write("terraform", code), &environment)
    }

    #[test]
    fn version_managers_and_scripts_that_only_pass_the_command_on_are_shims() {
        for code in [
            "source \"${TFENV_ROOT}/lib/helpers.sh\"\ntfenv-exec \"$@\"",
            "# asdf-plugin: terraform 1.15.5\nexec asdf exec \"terraform\" \"$@\"",
            "exec mise x -- terraform \"$@\"",
        ] {
            assert_eq!(kind(code), CoreProgram::VersionManager, "{code}");
        }
        for code in [
            r#"PATH=/opt:$PATH exec terraform "$@""#,
            r#"set -eu; v=$(cat .terraform-version); exec "$HOME/$v/terraform" "$@" -no-color"#,
            r#"real=/opt/tofu; export A=1; "${real}" "${@}" | tee log"#,
            r#"exec aws-vault exec production -- terraform "$@""#,
        ] {
            assert_eq!(kind(code), CoreProgram::Shim, "{code}");
        }
    }

    #[test]
    fn any_other_script_is_not() {
        for code in [
            r#"terraform init && exec terraform "$@""#,
            r#"terraform "$@" || terraform "$@""#,
            r#"for unit in a b; do terraform "$@"; done"#,
            r#"cd other; exec terraform "$@""#,
            r#"exec terraform -chdir=terraform "$@""#,
            r#"shift; exec terraform apply "$@""#,
            r#"cat template >more.tf; exec terraform "$@""#,
            r#"./generate; exec terraform "$@""#,
            r#"exec "$unknown" "$@""#,
            r#"exec terragrunt "$@""#,
            r#"exec tofu-twice "$@""#,
        ] {
            assert_eq!(kind(code), CoreProgram::Other, "{code}");
        }
    }
}
