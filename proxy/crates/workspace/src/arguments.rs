//! Core's arguments, read as core reads them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tfrelay_platform::Environment;
use tfrelay_profile::Command;

use super::flags::{self, Flag};
use super::invocation::Invocation;

/// The arguments as core reads them, with `TF_CLI_ARGS*` merged in. Holds no variable's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandLine {
    pub command: Command,
    /// The root module's directory, after `-chdir`.
    pub directory: PathBuf,
    /// The user's, or core's default.
    pub parallelism: u32,
    /// Whether tfrelay has given core a higher one.
    pub is_lifted: bool,
    pub(super) options: Options,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Options {
    /// Core prints help, its version, completions or a usage error, and does nothing else.
    pub prints_only: bool,
    pub environment_unreadable: bool,
    pub unknown_argument: bool,
    /// The saved plan or state file. More than one means that an unknown flag hides which it is.
    pub files: Vec<PathBuf>,
    pub state: Option<PathBuf>,
    /// `import -config`: the configuration is in another directory than the lock file.
    pub configuration: Option<PathBuf>,
    /// Without instance keys, and cut short at the first.
    pub targets: Vec<String>,
    /// Something other than `-target` narrows the graph.
    pub narrowed: bool,
    /// Core may plan resources that have no block.
    pub generates: bool,
    pub has_parallelism: bool,
    pub no_refresh: bool,
    /// `-destroy`.
    pub destroys: bool,
    pub auto_approve: bool,
    pub no_lock: bool,
    pub lock_timeout: bool,
    /// A flag other than `-target` that keeps core from reading some objects.
    pub narrows_refresh: Option<String>,
    pub test_directory: Option<String>,
    pub no_tests: bool,
    pub query: bool,
    pub json: bool,
    pub verbose: bool,
    pub policies: bool,
    /// The plan can be applied, is a check for drift, or is for a program to read.
    pub is_relied_on: bool,
}

/// What the graph walks that configure providers are for, in order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stages {
    /// There are none.
    ValidateOnly,
    PlanOnly,
    PlanThenApply,
    Other,
}

impl CommandLine {
    pub fn parse(invocation: &Invocation) -> Self {
        let words = Words::of(invocation);
        let directory = match &words.chdir {
            Some(chdir) => invocation.directory.join(chdir),
            None => invocation.directory.clone(),
        };
        Self::read(words, directory)
    }

    /// For a core that is already running, whose `directory` has had `-chdir` applied.
    pub fn of_running(invocation: &Invocation) -> Self {
        Self::read(Words::of(invocation), invocation.directory.clone())
    }

    /// Whether this is a command that tfrelay relays; `-help` and `-version` are not.
    pub fn is_relayed(&self) -> bool {
        !self.options.prints_only && self.command.is_relayed()
    }

    /// Whether core calls no provider for it, but would hash their packages.
    pub fn only_checks_packages(&self) -> bool {
        !self.options.prints_only && self.command.only_checks_packages()
    }

    pub fn is_init(&self) -> bool {
        !self.options.prints_only && self.command == Command::INIT
    }

    pub(super) fn data_directory(&self, environment: &Environment) -> PathBuf {
        let given = environment.get_os("TF_DATA_DIR");
        self.directory.join(given.unwrap_or(".terraform".as_ref()))
    }

    /// Core joins it to the root module's directory, even when it is absolute.
    pub(super) fn test_directory(&self) -> &str {
        let given = self.options.test_directory.as_deref();
        given.unwrap_or("tests").trim_start_matches('/')
    }

    pub(super) fn stages(&self) -> Stages {
        match self.command {
            Command::Validate => Stages::ValidateOnly,
            Command::Plan | Command::Refresh => Stages::PlanOnly,
            command if command.applies_a_plan() && self.options.files.is_empty() => {
                Stages::PlanThenApply
            }
            _ => Stages::Other,
        }
    }

    /// Whether a walk that applies follows the planning one, with no prompt between them.
    pub fn applies_at_once(&self) -> bool {
        self.stages() == Stages::PlanThenApply && self.options.auto_approve
    }

    fn destroys(&self) -> bool {
        self.stages() == Stages::PlanThenApply
            && (self.command == Command::Destroy || self.options.destroys)
    }

    /// Whether it refreshes in one walk, and then plans in another to destroy all that it has found.
    pub fn plans_twice(&self) -> bool {
        let options = &self.options;
        let is_whole = options.targets.is_empty() && options.narrows_refresh.is_none();
        self.destroys() && !options.no_refresh && is_whole
    }

    /// Whether its planning leaves out the configurations that have no object in the state.
    pub fn plans_only_the_state(&self) -> bool {
        self.destroys() && self.options.no_refresh
    }

    /// What tfrelay would give core. It is written with a plus sign, which tells it from a user's.
    pub fn lifted_parallelism(&self) -> u32 {
        match self.command.applies_a_plan() {
            true => 256,
            false => 128,
        }
    }

    /// Whether core writes JSON, which a caller may read with standard error mixed in.
    pub fn writes_json(&self) -> bool {
        self.options.json
    }

    /// Whether this is a plan that someone merely looks at.
    pub fn is_preview(&self) -> bool {
        let options = &self.options;
        self.command == Command::Plan
            && !(options.is_relied_on || options.unknown_argument || options.environment_unreadable)
    }

    /// Whether core may wait for the state's lock. It reads its configuration afterwards.
    pub fn waits_for_lock(&self) -> bool {
        self.options.lock_timeout && !self.options.no_lock
    }

    /// False for help, a version, or a word that is no command.
    pub fn does_work(&self) -> bool {
        !self.options.prints_only && !matches!(self.command.name(), "" | "version")
    }

    fn read(words: Words, directory: PathBuf) -> Self {
        let mut line = Self {
            command: words.command,
            directory,
            parallelism: 10,
            is_lifted: false,
            options: Options::default(),
        };
        line.options.prints_only = words.prints_only;
        line.options.environment_unreadable = words.environment_unreadable;
        for argument in words.arguments() {
            match argument {
                Argument::Flag(name, value) => line.add_flag(name, value),
                Argument::Plain(path) if line.command.takes_a_file() => {
                    line.options.files.extend(path_of(path));
                }
                Argument::Plain(_) if line.command == Command::Import => {}
                Argument::Plain(_) | Argument::Unknown => line.options.unknown_argument = true,
            }
        }
        line
    }

    fn add_flag(&mut self, name: &str, value: &str) {
        let lifted = self.lifted_parallelism();
        let (command, options) = (self.command, &mut self.options);
        let is_true = matches!(value, "1" | "t" | "T" | "true" | "TRUE" | "True");
        let narrows = matches!(name, "target-file" | "exclude" | "exclude-file" | "invoke");
        options.narrowed |= narrows;
        if narrows || matches!(name, "minimal-refresh" | "allow-deferral") {
            options.narrows_refresh = Some(name.into());
        }
        let changes = matches!(name, "out" | "destroy" | "invoke");
        let checks = matches!(name, "refresh-only" | "detailed-exitcode" | "policies");
        let exports = matches!(name, "json" | "json-into" | "generate-config-out");
        options.is_relied_on |= changes || checks || exports;
        match name {
            "parallelism" if value == format!("+{lifted}") => self.is_lifted = true,
            "parallelism" => {
                self.parallelism = value.parse().unwrap_or(self.parallelism);
                options.has_parallelism = true;
            }
            "state" if command != Command::Show => options.state = path_of(value),
            "config" if command == Command::Import => options.configuration = Some(value.into()),
            "plan" if command != Command::Console => options.files = vec![value.into()],
            "refresh" => options.no_refresh = !is_true,
            "destroy" => options.destroys = is_true,
            "lock" => options.no_lock = !is_true,
            "lock-timeout" => options.lock_timeout = !matches!(value, "0" | "0s"),
            "auto-approve" => options.auto_approve = is_true,
            "target" => options.targets.push(value.split('[').take(1).collect()),
            "test-directory" => options.test_directory = Some(value.into()),
            "no-tests" => options.no_tests = is_true,
            "query" => options.query = is_true,
            "json" => options.json = is_true,
            "verbose" => options.verbose = is_true,
            "generate-config-out" => options.generates = true,
            "policies" => options.policies = true,
            _ => {}
        }
    }
}

/// The run's `-var` and `-var-file` arguments, in order.
pub(super) fn variable_arguments(invocation: &Invocation) -> Vec<String> {
    let words = Words::of(invocation);
    let variable = |argument| match argument {
        Argument::Flag(name @ ("var" | "var-file"), value) => Some(format!("-{name}={value}")),
        _ => None,
    };
    words.arguments().filter_map(variable).collect()
}

/// Whether an argument names a file that can be read only once, such as a pipe.
pub(super) fn names_a_stream(invocation: &Invocation, root: &Path) -> bool {
    Words::of(invocation)
        .arguments()
        .any(|argument| match argument {
            Argument::Flag("backend-config" | "var-file", path) => {
                // A process's own descriptor may lead to a file that it reads from where it last stopped.
                let facts = root.join(path).metadata();
                path.starts_with("/dev/") || facts.is_ok_and(|it| !it.is_file())
            }
            _ => false,
        })
}

/// The run's `-target` addresses, keys and all.
pub(super) fn target_arguments(invocation: &Invocation) -> Vec<String> {
    let words = Words::of(invocation);
    let target = |argument| match argument {
        Argument::Flag("target", address) => Some(address.to_owned()),
        _ => None,
    };
    words.arguments().filter_map(target).collect()
}

fn path_of(word: &str) -> Option<PathBuf> {
    (!word.is_empty()).then(|| word.into())
}

enum Argument<'a> {
    Flag(&'a str, &'a str),
    Plain(&'a str),
    Unknown,
}

/// The command line cut into its global option, its command and the rest.
#[derive(Default)]
struct Words {
    chdir: Option<String>,
    command: Command,
    rest: Vec<String>,
    prints_only: bool,
    environment_unreadable: bool,
}

impl Words {
    fn of(invocation: &Invocation) -> Self {
        let mut words = Self::default();
        let given = invocation
            .arguments
            .iter()
            .map(|word| word.to_string_lossy());
        let mut given = given.map(String::from).peekable();
        while let Some(option) = given.next_if(|word| word.starts_with('-')) {
            match option.strip_prefix("-chdir=") {
                Some(path) if !path.is_empty() && words.chdir.is_none() => {
                    words.chdir = Some(path.to_owned());
                }
                _ => words.prints_only = true,
            }
        }

        let first = given.next().filter(|word| !word.contains(' '));
        words.command = Command::named(&first.unwrap_or_default());
        let longer = given.peek().map(|word| format!("{} {word}", words.command));
        let longer = Command::named(&longer.unwrap_or_default());
        if longer != Command::Unknown {
            words.command = longer;
            given.next();
        }

        // Core inserts each variable right after the command, so the later one ends up first.
        let suffix = words.command.name().replace([' ', '-'], "_");
        for name in [&format!("TF_CLI_ARGS_{suffix}"), "TF_CLI_ARGS"] {
            let text = invocation.environment.get_os(name).unwrap_or_default();
            match split_words(&text.to_string_lossy()) {
                Some(extra) => words.rest.extend(extra),
                None => words.environment_unreadable = true,
            }
        }
        words.rest.extend(given);

        let version = |word: &String| matches!(&**word, "-v" | "-version" | "--version");
        let help = |word: &String| matches!(&**word, "-h" | "--h" | "-help" | "--help");
        words.prints_only |= words.rest.iter().any(version)
            || words.rest.iter().take_while(|word| *word != "--").any(help)
            || invocation.environment.get_os("COMP_LINE").is_some();
        words
    }

    /// By the rules of Go's `flag` package, except that flags may follow a plain argument: core
    /// either accepts that or stops.
    fn arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        // Core takes these two out before it parses, even from between a flag and its value.
        let early = |word: &&String| !matches!(word.as_str(), "-no-color" | "-compact-warnings");
        let mut rest = self.rest.iter().filter(early);
        let mut flags_ended = false;
        std::iter::from_fn(move || {
            let mut word = rest.next()?;
            if word == "--" && !flags_ended {
                flags_ended = true;
                word = rest.next()?;
            }
            let flag = word.strip_prefix("--").or(word.strip_prefix('-'));
            let Some(flag) = flag.filter(|flag| !flags_ended && !flag.is_empty()) else {
                return Some(Argument::Plain(word));
            };
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (flag, None),
            };
            let value = match flags::known(self.command, name) {
                Some(Flag::Switch) => value.or(Some("true")),
                Some(Flag::Valued) => value.or_else(|| rest.next().map(String::as_str)),
                None => None,
            };
            Some(value.map_or(Argument::Unknown, |value| Argument::Flag(name, value)))
        })
    }
}

/// Splits as core's go-shellwords does, which is not as a shell does: `#` starts no comment, and a
/// backslash escapes anything between double quotes. Gives up at the operators where it would stop.
fn split_words(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => word.get_or_insert_default().push(characters.next()?),
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '`') => return None,
            (None, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
