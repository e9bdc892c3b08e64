//! Runs core for a proof, with its output in a private directory.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tfrelay_platform::process::own_umask;
use tfrelay_platform::signals::{Signal, Signals};
use tfrelay_platform::{Child, Environment, end_with_parent};

use crate::FixError;

const REFUSED: [&str; 4] = ["out", "refresh-only", "generate-config-out", "json"];
/// With these, core doesn't evaluate every block.
const PARTIAL: [&str; 6] = [
    "target",
    "target-file",
    "exclude",
    "exclude-file",
    "destroy",
    "invoke",
];

/// The user's `terraform plan ...`.
pub struct PlanCommand {
    program: PathBuf,
    /// What stands before `plan`, such as `-chdir`.
    global: Vec<OsString>,
    options: Vec<OsString>,
    environment: Environment,
}

impl PlanCommand {
    pub fn new(
        program: PathBuf,
        arguments: &[OsString],
        environment: Environment,
    ) -> Result<Self, FixError> {
        let first = arguments.iter().position(|it| flag(it).is_none());
        let plan = first
            .filter(|it| arguments[*it] == "plan")
            .ok_or(FixError::NotAPlan)?;
        let options = arguments[plan + 1..].to_vec();
        refuse(&options, "")?;
        for variable in ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"] {
            let text = environment.get_os(variable).unwrap_or_default();
            // Core stops at an open quote.
            let words = shell_words::split(&text.to_string_lossy()).unwrap_or_default();
            let mut words = Vec::from_iter(words.into_iter().map(OsString::from));
            // The proof's own options override these.
            words.retain(|it| !matches!(flag(it), Some(("out" | "refresh", _))));
            refuse(&words, &format!(" from {variable}"))?;
        }
        Ok(Self {
            program,
            global: arguments[..plan].into(),
            options,
            environment,
        })
    }

    /// The `-var` and `-var-file` options, with their values.
    fn variables(&self) -> Vec<OsString> {
        let (mut variables, mut options) = (Vec::new(), self.options.iter());
        while let Some(option) = options.next() {
            if let Some(("var" | "var-file", value)) = flag(option) {
                variables.push(option.clone());
                if value.is_none() {
                    variables.extend(options.next().cloned());
                }
            }
        }
        variables
    }
}

fn refuse(options: &[OsString], origin: &str) -> Result<(), FixError> {
    for (name, value) in options.iter().filter_map(flag) {
        if PARTIAL.contains(&name) {
            return Err(FixError::PartialPlan(format!("-{name}{origin}")));
        }
        if REFUSED.contains(&name) || (name == "refresh" && value != Some("false")) {
            return Err(FixError::PlanOption(format!("-{name}{origin}")));
        }
    }
    Ok(())
}

fn flag(word: &OsString) -> Option<(&str, Option<&str>)> {
    let text = word.to_str()?.strip_prefix('-')?.trim_start_matches('-');
    Some(
        text.split_once('=')
            .map_or((text, None), |(name, value)| (name, Some(value))),
    )
}

pub struct Observation {
    pub time: Duration,
    /// From `show -json`.
    pub plan: Value,
    /// In Graphviz's language.
    pub graph: String,
}

pub struct Runner<'a> {
    command: &'a PlanCommand,
    directory: TempDir,
    signals: Signals,
}

impl<'a> Runner<'a> {
    pub fn new(command: &'a PlanCommand) -> Result<Self, FixError> {
        let signals = Signals::catch().map_err(FixError::Proof)?;
        let mut builder = tempfile::Builder::new();
        builder
            .prefix("tfrelay-fix")
            .permissions(Permissions::from_mode(0o700));
        Ok(Self {
            command,
            directory: builder.tempdir().map_err(FixError::Proof)?,
            signals,
        })
    }

    pub async fn observe(&mut self, stage: &'static str) -> Result<Observation, FixError> {
        let (saved, mut out) = (self.directory.path().join(stage), OsString::from("-out="));
        out.push(&saved);
        // The last of two equal options wins, so these also override `TF_CLI_ARGS`.
        let own = ["-refresh=false", "-input=false", "-no-color"].map(OsString::from);
        let options = [&self.command.options[..], &own, &[out]].concat();
        let start = Instant::now();
        self.run("plan", &options, stage).await?;
        let time = start.elapsed();
        let plan = self
            .inspect("show", &["-json".into(), saved.into()], stage)
            .await?;
        let plan = serde_json::from_slice::<Value>(&plan).ok();
        let plan = plan.filter(|it| it["format_version"].is_string());
        let graph = self.inspect("graph", &["-type=plan".into()], stage).await?;
        let graph = String::from_utf8(graph)
            .ok()
            .filter(|it| it.contains(" -> "));
        let unknown = || FixError::Proof(io::Error::other("core printed no plan or no graph"));
        let (plan, graph) = plan.zip(graph).ok_or_else(unknown)?;
        Ok(Observation { time, plan, graph })
    }

    /// OpenTofu may need the variables to load a configuration, and older cores reject them here.
    async fn inspect(
        &mut self,
        name: &'static str,
        options: &[OsString],
        stage: &'static str,
    ) -> Result<Vec<u8>, FixError> {
        let variables = self.command.variables();
        match self.run(name, options, stage).await {
            Err(FixError::CoreFailed { .. }) if !variables.is_empty() => {
                self.run(name, &[&variables, options].concat(), stage).await
            }
            outcome => outcome,
        }
    }

    /// Gives its stdout.
    async fn run(
        &mut self,
        name: &'static str,
        options: &[OsString],
        stage: &'static str,
    ) -> Result<Vec<u8>, FixError> {
        let [stdout, stderr] = ["stdout", "stderr"].map(|it| self.directory.path().join(it));
        let mut command = Command::new(&self.command.program);
        command.args(&self.command.global).arg(name).args(options);
        command.env_clear().envs(self.command.environment.iter());
        if name != "plan" {
            command.env_remove("TF_CLI_ARGS");
        }
        command.stdout(File::create(&stdout).map_err(FixError::Proof)?);
        command.stderr(File::create(&stderr).map_err(FixError::Proof)?);
        // In a group of its own core gets one interrupt, and lets go of its lock. Two would stop it dead.
        command.stdin(Stdio::null()).process_group(0);
        end_with_parent(&mut command);
        let child = Child::spawn(command, own_umask()).map_err(FixError::Proof)?;
        let exit = tokio::select! {
            exit = child.exit() => exit,
            signal = self.signals.next() => {
                child.signal(Signal::INT);
                tokio::select! {
                    _ = child.exit() => {}
                    _ = self.signals.next() => child.signal(Signal::KILL),
                }
                child.exit().await;
                return Err(FixError::Interrupted(signal.as_raw()));
            }
        };
        // 2 is `-detailed-exitcode`'s "changes". After a crash, no plan is there to be shown.
        if exit.code() == 0 || (name, exit.code()) == ("plan", 2) {
            return fs::read(stdout).map_err(FixError::Proof);
        }
        Err(FixError::CoreFailed {
            command: name,
            stage,
            diagnostics: String::from_utf8_lossy(&fs::read(stderr).unwrap_or_default()).into(),
        })
    }

    /// One that came while core wasn't running.
    pub async fn pending_signal(&mut self) -> Option<i32> {
        let signal = tokio::time::timeout(Duration::ZERO, self.signals.next()).await;
        signal.ok().map(Signal::as_raw)
    }
}
