//! A scratch root module with its own home, cache and environment.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use tempfile::TempDir;

use crate::tools::is_quick_tier;
use crate::{Core, Journal, Outcome, Profile, Running, run, tfrelay_binary, tools};

/// A string of words, or a list for arguments that hold spaces.
pub trait Arguments: Copy {
    fn words(self) -> Vec<String>;
}

impl Arguments for &str {
    fn words(self) -> Vec<String> {
        self.split_whitespace().map(String::from).collect()
    }
}

impl Arguments for &String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl Arguments for &[&str] {
    fn words(self) -> Vec<String> {
        self.iter().map(ToString::to_string).collect()
    }
}

impl<const N: usize> Arguments for &[&str; N] {
    fn words(self) -> Vec<String> {
        self.as_slice().words()
    }
}

thread_local! {
/// Whether this test's projects have `TFRELAY_FAST` set.
pub static ALL_FAST: Cell<bool> = const { Cell::new(false) };
}

/// Under its root: `work` (the module), `store` (the fixtures' things), `remote` (an
/// [`HttpBackend`](crate::HttpBackend)'s state), `home`, `cache`, `tmp`, `bin`, `journal`, `profile`.
pub struct Project {
    pub core: Core,
    root: TempDir,
    environment: BTreeMap<OsString, OsString>,
    overlap: Mutex<Option<(&'static str, usize)>>,
}

impl Project {
    /// An empty project. Providers other than the fixtures need their group: `tools("aws")`.
    pub fn new(core: Core) -> Self {
        // By this name `scripts/test` finds the processes that its tests have left.
        let prefix = std::env::var("E2E_PREFIX").unwrap_or("e2e".into());
        let root = tempfile::Builder::new().prefix(&prefix).tempdir().unwrap();
        for directory in ["work", "store", "remote", "home", "tmp", "bin"] {
            fs::create_dir(root.path().join(directory)).unwrap();
        }
        symlink(core.path(), root.path().join("bin").join(core.name())).unwrap();
        let mut project = Self {
            core,
            root,
            environment: BTreeMap::new(),
            overlap: Mutex::default(),
        };
        for (name, path) in [
            ("HOME", "home"),
            ("TMPDIR", "tmp"),
            ("TFRELAY_CACHE_DIR", "cache"),
            ("FIXTURE_STORE", "store"),
            ("FIXTURE_JOURNAL", "journal"),
        ] {
            project.env(name, project.root().join(path));
        }
        if ALL_FAST.get() {
            project.env("TFRELAY_FAST", "1");
        }
        if is_quick_tier() {
            // Making a certificate for each provider process is half the cost of a direct run.
            project.env("TF_DISABLE_PLUGIN_TLS", "1").env("GOGC", "400");
        }
        let path = format!("{}/bin:/usr/bin:/bin", project.root().display());
        project
            .env("PATH", path)
            .env("TF_CLI_CONFIG_FILE", tools("fixtures").join("cli.tfrc"))
            .env("CHECKPOINT_DISABLE", "1")
            // Units that run `init` at once race for that cache, which can crash OpenTofu.
            .env("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ACCESS_KEY_ID", "test")
            .env("AWS_SECRET_ACCESS_KEY", "test");
        project
    }

    /// A project with this `main.tf`, initialised.
    #[track_caller]
    pub fn with(core: Core, configuration: &str) -> Self {
        let project = Self::new(core);
        project
            .write("main.tf", configuration)
            .init_or_copy(configuration);
        project
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// A path in the module's directory.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root().join("work").join(relative)
    }

    /// The file in which the fixtures keep a thing.
    pub fn thing(&self, name: &str) -> PathBuf {
        self.root().join("store").join(name)
    }

    pub fn cache_directory(&self) -> PathBuf {
        self.root().join("cache")
    }

    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes an executable shell script.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.path(relative);
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Sets a variable for all later commands.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.environment.remove(OsStr::new(name));
        self
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
    }

    /// Any program, in the project's directory and environment, with no stdin.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: impl Arguments) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments.words())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command.env_clear().envs(&self.environment);
        command
    }

    pub fn direct_command(&self, arguments: impl Arguments) -> Command {
        self.command(self.root().join("bin").join(self.core.name()), arguments)
    }

    /// `tfrelay OPTIONS CORE ARGUMENTS`, with its profile where [`Self::profile`] reads it.
    pub fn relayed_command(&self, options: impl Arguments, arguments: impl Arguments) -> Command {
        let _ = fs::remove_file(self.profile_path());
        let mut command = self.command(tfrelay_binary(), options);
        command.arg(self.core.name()).args(arguments.words());
        command.env("TFRELAY_PROFILE", self.profile_path());
        command
    }

    #[track_caller]
    pub fn init(&self) -> &Self {
        self.direct("init -input=false -no-color").success();
        self
    }

    /// Runs core by itself. Like each run below, it starts a new journal.
    #[track_caller]
    pub fn direct(&self, arguments: impl Arguments) -> Outcome {
        self.clear_journal();
        run(&mut self.direct_command(arguments))
    }

    #[track_caller]
    pub fn relayed(&self, arguments: impl Arguments) -> Outcome {
        self.relayed_with("", arguments)
    }

    #[track_caller]
    pub fn relayed_with(&self, options: impl Arguments, arguments: impl Arguments) -> Outcome {
        self.clear_journal();
        let mut command = self.relayed_command(options, arguments);
        let overlap = self.overlap.lock().unwrap().take();
        match overlap {
            Some((selector, calls)) => self.run_overlapping(&mut command, selector, calls),
            None => run(&mut command),
        }
    }

    /// Makes the next relayed run [overlap](Self::run_overlapping) so many calls.
    pub fn overlap(&self, selector: &'static str, calls: usize) -> &Self {
        *self.overlap.lock().unwrap() = Some((selector, calls));
        self
    }

    /// Holds the fixtures' calls that match a rule's `selector` until so many are in flight at once.
    #[track_caller]
    pub fn run_overlapping(&self, command: &mut Command, selector: &str, calls: usize) -> Outcome {
        let gate = self.root().join("overlapped");
        let _ = fs::remove_file(&gate);
        let rules = self.variable("FIXTURE_RULES").unwrap_or_default().display();
        command.env(
            "FIXTURE_RULES",
            format!("{selector}:wait={};{rules}", gate.display()),
        );
        self.clear_journal();
        let mut running = Running::spawn(command);
        running.until(&format!("{calls} calls of {selector} overlap"), |_| {
            self.journal().events("waiting").len() >= calls
        });
        fs::write(gate, "").unwrap();
        running.wait()
    }

    /// One of tfrelay's own commands, such as `cache stats`.
    #[track_caller]
    pub fn tfrelay(&self, arguments: impl Arguments) -> Outcome {
        run(&mut self.command(tfrelay_binary(), arguments))
    }

    pub fn journal(&self) -> Journal {
        Journal::read(&self.root().join("journal"))
    }

    pub fn clear_journal(&self) {
        // Emptied in place, since a provider that is still running holds it open.
        fs::write(self.root().join("journal"), "").unwrap();
    }

    pub fn profile_path(&self) -> PathBuf {
        self.root().join("profile")
    }

    /// The last relayed command's profile; empty if it wrote none.
    pub fn profile(&self) -> Profile {
        Profile::read(&self.profile_path())
    }

    /// The local state.
    #[track_caller]
    pub fn state(&self) -> Value {
        serde_json::from_str(&self.read("terraform.tfstate")).unwrap()
    }

    /// An output's value in the local state.
    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        self.state()["outputs"][name]["value"].clone()
    }
}
