//! What stands in core's place.
//!
//! tfrelay starts the providers, so a sandbox around core wouldn't hold them, and every core that a
//! launcher starts inherits `TF_REATTACH_PROVIDERS`. So only core itself is relayed, and launchers
//! that are known to run it once, with no more than its variables changed.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tfrelay_platform::go_build::main_package;
use tfrelay_platform::process::file_identity;
use tfrelay_workspace::Invocation;

use super::locate;

const CORE_PACKAGES: [&str; 2] = [
    "github.com/hashicorp/terraform",
    "github.com/opentofu/opentofu/cmd/tofu",
];
/// The Node wrappers are bundles of over a megabyte.
const MOST_SCRIPT_BYTES: u64 = 8 << 20;
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const AWS_VAULT_FLAGS_WITH_VALUES: [&str; 7] = [
    "-d",
    "--duration",
    "-t",
    "--mfa-token",
    "--region",
    "--prompt",
    "--backend",
];

#[derive(Clone, Debug, PartialEq)]
pub enum CoreProgram {
    Core,
    /// Or tofuenv.
    Tfenv,
    Tenv,
    /// The shim of asdf, mise or aqua.
    Shim,
    /// The wrapper of `hashicorp/setup-terraform` or `opentofu/setup-opentofu`, and its core.
    SetupAction(PathBuf),
    /// A script that is one `aws-vault exec`.
    AwsVault,
    Unknown,
}

pub fn is_core(program: &Path) -> bool {
    main_package(program).is_some_and(|package| CORE_PACKAGES.contains(&&*package))
}

impl CoreProgram {
    pub fn of(invocation: &Invocation) -> Self {
        Self::identify(&invocation.program, invocation, true).unwrap_or(Self::Unknown)
    }

    /// Whether it may look for core on `PATH`, where tfrelay's link would lead it back to itself.
    pub fn may_search_path(&self) -> bool {
        matches!(self, Self::Shim | Self::AwsVault | Self::Unknown)
    }

    /// What tfrelay may run for a command of its own. aws-vault may prompt, and both tenv and the
    /// Node wrappers copy what core prints into the outputs of a GitHub job's step.
    pub fn for_own_commands<'a>(&'a self, program: &'a Path) -> Option<&'a Path> {
        match self {
            Self::Core | Self::Tfenv | Self::Shim => Some(program),
            Self::SetupAction(core) => Some(core),
            Self::Tenv | Self::AwsVault | Self::Unknown => None,
        }
    }

    fn identify(program: &Path, invocation: &Invocation, is_first: bool) -> Option<Self> {
        if let Some(package) = main_package(program) {
            return Self::compiled_from(&package, program);
        }
        let target = program.canonicalize().ok()?;
        let Some(script) = read_script(&target) else {
            return (target.ends_with("mise") && has_cores_name(program)).then_some(Self::Shim);
        };
        if let Some(core) = setup_actions_core(&target, &script, invocation) {
            return Some(Self::SetupAction(core));
        }
        if is_tfenv(&target, &script) {
            return Some(Self::Tfenv);
        }
        let words = only_command(&script)?;
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let (launcher, arguments) = words
            .strip_prefix(&["exec"])
            .unwrap_or(&words)
            .split_first()?;
        match (file_name(launcher), arguments) {
            ("asdf", ["exec", "terraform" | "tofu", "$@"])
            | ("mise", ["x" | "exec", "--", "terraform" | "tofu", "$@"]) => Some(Self::Shim),
            ("aws-vault", ["exec", options @ .., "--", core, "$@"])
                if is_first && names_only_a_profile(options) =>
            {
                let Invocation {
                    environment,
                    directory,
                    ..
                } = invocation;
                let core = locate(core.as_ref(), environment, directory, false)?;
                Self::identify(&core, invocation, false).and(Some(Self::AwsVault))
            }
            _ => None,
        }
    }

    fn compiled_from(package: &str, program: &Path) -> Option<Self> {
        let (module, command) = package.split_once("/cmd/").unwrap_or((package, ""));
        let is_version = |it: &str| it.parse::<u32>().is_ok();
        let module = match module.rsplit_once("/v") {
            Some((module, major)) if is_version(major) => module,
            _ => module,
        };
        match (module, command) {
            _ if CORE_PACKAGES.contains(&package) => Some(Self::Core),
            ("github.com/tofuutils/tenv", "terraform" | "tofu" | "tf") => Some(Self::Tenv),
            ("github.com/aquaproj/aqua-proxy", "aqua-proxy") => {
                has_cores_name(program).then_some(Self::Shim)
            }
            _ => None,
        }
    }
}

/// mise and aqua run the tool that their link is named after, which may be Terragrunt.
fn has_cores_name(link: &Path) -> bool {
    link.ends_with("terraform") || link.ends_with("tofu")
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn read_script(path: &Path) -> Option<String> {
    let size = path.metadata().ok().filter(|it| it.is_file())?.len();
    let (mut file, mut start) = (File::open(path).ok()?, [0; 2]);
    file.read_exact(&mut start).ok()?;
    let mut script = String::from("#!");
    (start == *b"#!" && size <= MOST_SCRIPT_BYTES)
        .then(|| file.read_to_string(&mut script).ok())??;
    Some(script)
}

/// The action renames core, puts its wrapper beside it, and exports the directory.
fn setup_actions_core(wrapper: &Path, script: &str, invocation: &Invocation) -> Option<PathBuf> {
    let name = wrapper.file_name()?.to_str()?;
    let variable = format!("{}_CLI_PATH", name.to_uppercase());
    let directory = Path::new(invocation.environment.get_os(&variable)?);
    let core = invocation
        .directory
        .join(directory)
        .join(format!("{name}-bin"));
    let is_wrapper = script.starts_with("#!/usr/bin/env node\n")
        && file_identity(&core.with_file_name(name)).ok()? == file_identity(wrapper).ok()?
        && script.contains(&format!("[process.env.{variable}, `{name}-bin"));
    (is_wrapper && is_core(&core)).then_some(core)
}

/// Its shim lies in its installation, and ends by calling its own function.
fn is_tfenv(shim: &Path, script: &str) -> bool {
    [("terraform", "tfenv"), ("tofu", "tofuenv")]
        .iter()
        .any(|(core, manager)| {
            shim.ends_with(format!("bin/{core}"))
                && shim
                    .with_file_name(format!("../libexec/{manager}-exec"))
                    .is_file()
                && script
                    .trim_end()
                    .ends_with(&format!("\n{manager}-exec \"$@\";"))
        })
}

/// The words of a shell script that is a single command, but for comments and `set -e`.
fn only_command(script: &str) -> Option<Vec<String>> {
    let (interpreter, code) = script.strip_prefix("#!")?.split_once('\n')?;
    let interpreter = Vec::from_iter(interpreter.split_whitespace().map(file_name));
    let (["env", shell] | [shell]) = interpreter[..] else {
        return None;
    };
    SHELLS.contains(&shell).then_some(())?;
    let is_idle = |line: &str| {
        let options = line
            .strip_prefix("set -")
            .map(|it| it.trim_end_matches("o pipefail"));
        line.is_empty()
            || line.starts_with('#')
            || options.is_some_and(|it| it.chars().all(|option| "eu".contains(option)))
    };
    let mut lines = code.lines().map(str::trim).filter(|line| !is_idle(line));
    let (Some(line), None) = (lines.next(), lines.next()) else {
        return None;
    };
    let words = shell_words::split(line).ok()?;
    let is_plain = |word: &String| !word.contains([';', '&', '|', '<', '>', '(', '`']);
    words.iter().all(is_plain).then_some(words)
}

/// aws-vault would take a second word for the program to run.
fn names_only_a_profile(options: &[&str]) -> bool {
    let before = std::iter::once(&"").chain(options);
    let is_positional = |(word, before): &(&&str, &&str)| {
        !word.starts_with('-') && !AWS_VAULT_FLAGS_WITH_VALUES.contains(before)
    };
    options.iter().zip(before).filter(is_positional).count() == 1
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::CoreProgram::*;
    use super::*;

    const ASDF: &str =
        "#!/usr/bin/env bash\n# asdf-plugin: tofu 1.11.5\nexec asdf exec \"tofu\" \"$@\"";

    /// With an asdf shim on `PATH` as `tofu`, and an empty file at each of `others`.
    fn kind(script: &str, others: &[&str]) -> CoreProgram {
        let root = tempfile::tempdir().unwrap();
        let files = [("bin/terraform", script), ("bin/tofu", ASDF)].into_iter();
        for (name, text) in files.chain(others.iter().map(|name| (*name, ""))) {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        CoreProgram::of(&Invocation {
            program: root.path().join("bin/terraform"),
            arguments: Vec::new(),
            directory: root.path().into(),
            environment: [("PATH", root.path().join("bin"))].into_iter().collect(),
        })
    }

    #[test]
    fn a_script_is_known_only_if_it_is_a_known_launchers_one_command() {
        for (code, expected) in [
            (
                r#"exec '/a b/asdf' exec "terraform" "$@" # asdf_allow: ' asdf '"#,
                Shim,
            ),
            (r#"exec mise x -- terraform "$@""#, Shim),
            (
                "set -euo pipefail\n\naws-vault exec -d 1h -n \"$P\" -- tofu \"$@\"",
                AwsVault,
            ),
            (r#"exec tofu "$@""#, Unknown),
            (r#"exec asdf exec terragrunt "$@""#, Unknown),
            (r#"exec unshare -n asdf exec terraform "$@""#, Unknown),
            (r#"exec mise x --deny-net -- terraform "$@""#, Unknown),
            ("ulimit -v 9\nexec asdf exec terraform \"$@\"", Unknown),
            ("set -e; cd /\nexec asdf exec terraform \"$@\"", Unknown),
            (r#"exec $(jail)/asdf exec terraform "$@""#, Unknown),
            (r#"jail;/bin/asdf exec terraform "$@""#, Unknown),
            (r#"exec aws-vault exec p jail -- tofu "$@""#, Unknown),
            (r#"exec aws-vault exec p -- jail tofu "$@""#, Unknown),
            (r#"exec aws-vault exec p -- jail "$@""#, Unknown),
            (r#"exec aws-vault exec p -- terraform "$@""#, Unknown),
        ] {
            assert_eq!(
                kind(&format!("#!/bin/sh\n{code}\n"), &["bin/jail"]),
                expected,
                "{code}"
            );
        }
        assert_eq!(kind(ASDF, &[]), Shim);
        assert_eq!(
            kind(&ASDF.replace("env", "env -S unshare -n"), &[]),
            Unknown
        );
    }

    #[test]
    fn tfenvs_shim_is_known_by_its_place_and_its_end() {
        let (shim, installation) = (
            "#!/bin/bash\n. lib\ntfenv-exec \"$@\";\n",
            ["libexec/tfenv-exec"],
        );
        assert_eq!(kind(shim, &installation), Tfenv);
        assert_eq!(kind(shim, &[]), Unknown);
        assert_eq!(
            kind(&shim.replace("\ntf", "\njail tf"), &installation),
            Unknown
        );
    }

    #[test]
    fn a_compiled_launcher_is_known_by_its_package() {
        for (package, name, expected) in [
            ("tofuutils/tenv/v4/cmd/tofu", "tofu", Some(Tenv)),
            ("tofuutils/tenv/v4/cmd/terragrunt", "tofu", None),
            ("aquaproj/aqua-proxy/cmd/aqua-proxy", "tofu", Some(Shim)),
            ("aquaproj/aqua-proxy/cmd/aqua-proxy", "terragrunt", None),
            ("hashicorp/terraform-ls", "terraform", None),
        ] {
            let package = format!("github.com/{package}");
            assert_eq!(
                CoreProgram::compiled_from(&package, name.as_ref()),
                expected
            );
        }
    }
}
