//! How each environment variable counts in a key. One that isn't known counts by value, so that a
//! surprise costs a miss and never a wrong hit. Only evidence takes it out again.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use blake3::Hash;
use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::keyring::Keyring;
use super::options::{CacheOptions, globs};
use super::paths::Paths;
use crate::environment::Environment;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    /// Never counts.
    Noise,
    /// Says where the run is. Counts only once a provider is configured.
    Whereabouts,
    /// Counts by presence, and by value once a provider is configured.
    Credential,
    Input,
}

/// Names, and prefixes that end in `*`. A prefix is listed only where its owner uses all of it:
/// `GITHUB_RUN_ID` is noise, but `GITHUB_OWNER` is a provider's input.
const NOISE: &[&str] = &[
    // Shells, terminals and desktops
    "_ PWD OLDPWD SHLVL SHELL PATH MANPATH HOSTNAME TMPDIR TMP TEMP MAIL EDITOR VISUAL PAGER LESS* \
     PS1 PS2 PROMPT_COMMAND HIST* LS_COLORS LSCOLORS TERM TERM_PROGRAM* TERM_SESSION_ID TERMINFO* \
     COLORTERM COLORFGBG COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* TMUX* STY WINDOW WINDOWID \
     DISPLAY WAYLAND_DISPLAY XAUTHORITY GPG_TTY SSH_TTY SSH_CLIENT SSH_CONNECTION SSH_AUTH_SOCK \
     SSH_AGENT_PID XDG_SESSION_* XDG_RUNTIME_DIR XDG_CACHE_HOME XDG_STATE_HOME DBUS_SESSION_* \
     GNOME_TERMINAL_* KONSOLE_* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* ITERM_* WT_SESSION \
     WSL_INTEROP VSCODE_* VTE_VERSION DIRENV_* SECURITYSESSIONID XPC_* INVOCATION_ID \
     JOURNAL_STREAM SYSTEMD_EXEC_PID",
    // Core, Terragrunt, telemetry and tfrelay
    "TF_LOG TF_LOG_* TF_CLI_ARGS* TF_CLI_CONFIG_FILE TF_DATA_DIR TF_WORKSPACE TF_INPUT \
     TF_IN_AUTOMATION TF_PLUGIN_CACHE_* TF_REATTACH_PROVIDERS TF_APPEND_USER_AGENT TF_HTTP_* \
     TF_REGISTRY_* TF_ENCRYPTION TERRAFORM_CLI_PATH TOFU_CLI_PATH CHECKPOINT_DISABLE TG_CTX_* \
     TG_TF_PATH TG_LOG_* TG_NON_INTERACTIVE TERRAGRUNT_* TRACEPARENT TRACESTATE BAGGAGE OTEL_* TFRELAY_*",
    // GitHub Actions
    "CI GITHUB_ACTION GITHUB_ACTION_* GITHUB_ACTIONS GITHUB_ACTOR* GITHUB_BASE_REF GITHUB_ENV \
     GITHUB_EVENT_* GITHUB_HEAD_REF GITHUB_JOB GITHUB_OUTPUT GITHUB_PATH GITHUB_REF GITHUB_REF_* \
     GITHUB_REPOSITORY* GITHUB_RETENTION_DAYS GITHUB_RUN_* GITHUB_SHA GITHUB_STATE \
     GITHUB_STEP_SUMMARY GITHUB_TRIGGERING_ACTOR GITHUB_WORKFLOW* GITHUB_WORKSPACE RUNNER_ARCH \
     RUNNER_DEBUG RUNNER_ENVIRONMENT RUNNER_NAME RUNNER_OS RUNNER_PERFLOG RUNNER_TEMP \
     RUNNER_TOOL_CACHE RUNNER_TRACKING_ID RUNNER_WORKSPACE ACTIONS_RUNTIME_* ACTIONS_CACHE_* \
     ACTIONS_RESULTS_URL ACTIONS_RUNNER_* ACTIONS_ORCHESTRATION_ID ImageOS ImageVersion",
    // GitLab CI
    "GITLAB_CI GITLAB_USER_* GITLAB_ENV GITLAB_FEATURES CI_BUILD_* CI_BUILDS_DIR CI_COMMIT_* \
     CI_CONCURRENT_* CI_CONFIG_PATH CI_DEBUG_* CI_DEFAULT_BRANCH* CI_DEPENDENCY_PROXY_* \
     CI_ENVIRONMENT_* CI_EXTERNAL_PULL_REQUEST_* CI_JOB_* CI_MERGE_REQUEST_* CI_NODE_* \
     CI_OPEN_MERGE_REQUESTS CI_PAGES_* CI_PIPELINE_* CI_PROJECT_* CI_REGISTRY* CI_RELEASE_* \
     CI_REPOSITORY_URL CI_RUNNER_* CI_SERVER_REVISION CI_SERVER_TLS_* CI_SERVER_VERSION* \
     CI_TRIGGER_* CI_UPSTREAM_* RUNNER_TEMP_PROJECT_DIR",
    // Jenkins
    "BUILD_DISPLAY_NAME BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_TIMESTAMP BUILD_URL BUILD_USER* \
     BUILD_CAUSE* BRANCH_NAME BRANCH_IS_PRIMARY CHANGE_AUTHOR* CHANGE_BRANCH CHANGE_FORK CHANGE_ID \
     CHANGE_TARGET CHANGE_TITLE CHANGE_URL EXECUTOR_NUMBER GIT_AUTHOR_* GIT_BRANCH GIT_COMMIT* \
     GIT_LOCAL_BRANCH GIT_PREVIOUS_* GIT_URL HUDSON_COOKIE HUDSON_SERVER_COOKIE JENKINS_AGENT_* \
     JENKINS_NAME JENKINS_NODE_COOKIE JENKINS_SERVER_COOKIE JOB_BASE_NAME JOB_DISPLAY_URL JOB_NAME \
     JOB_URL NODE_LABELS NODE_NAME RUN_ARTIFACTS_DISPLAY_URL RUN_CHANGES_DISPLAY_URL \
     RUN_DISPLAY_URL RUN_TESTS_DISPLAY_URL STAGE_NAME TAG_DATE TAG_NAME TAG_TIMESTAMP TAG_UNIXTIME \
     WORKSPACE WORKSPACE_TMP",
    // Atlantis
    "ATLANTIS_PR_* ATLANTIS_TERRAFORM_* BASE_BRANCH_NAME BASE_REPO_NAME BASE_REPO_OWNER \
     COMMENT_ARGS COMMAND_NAME DIR HEAD_BRANCH_NAME HEAD_COMMIT HEAD_REPO_NAME HEAD_REPO_OWNER \
     PLANFILE POLICYCHECKFILE PROJECT_NAME PULL_AUTHOR PULL_NUM PULL_URL REPO_REL_DIR SHOWFILE USER_NAME",
    // Kubernetes
    "POD_CONTAINER POD_IP POD_LABEL POD_NAME POD_NAMESPACE POD_UID HOST_IP NODE_IP JOB_COMPLETION_INDEX",
];

const WHEREABOUTS: &[&str] = &["HOME USER LOGNAME"];

const CREDENTIALS: &[&str] = &[
    "TF_VAR_* TF_TOKEN_* ACTIONS_ID_TOKEN_REQUEST_URL AWS_CREDENTIAL_EXPIRATION AWS_SESSION_EXPIRATION \
     AWS_ROLE_SESSION_NAME AWS_CONTAINER_CREDENTIALS_* CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE \
     GOOGLE_GHA_CREDS_PATH PGPASSWORD",
];

const CREDENTIAL_ENDINGS: &str = "_TOKEN _TOKEN_FILE _SECRET _PASSWORD _PASSPHRASE _ACCESS_KEY _ACCESS_KEY_ID \
    _SECRET_KEY _API_KEY _APP_KEY _PRIVATE_KEY _CREDENTIALS _JWT";

const SETTINGS_WORDS: &[&str] = &["CONFIG", "CREDENTIAL", "TOKEN", "KEY", "CERT"];

const SETTINGS_FILES: &[&str] = &[
    "~/.aws/config",
    "~/.aws/credentials",
    "~/.azure/azureProfile.json",
    "~/.config/gcloud/application_default_credentials.json",
    "~/.kube/config",
];

/// Stands for all of core's input variables, of which each Terragrunt unit has a set of its own.
pub const INPUTS: &str = "TF_VAR_*";

const SWITCHES: &[&str] = &["", "0", "1", "true", "false", "yes", "no", "on", "off"];

/// A keyed hash of what counts of a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// Of a value such as `true`, or of a credential's presence.
    Switch(String),
    Text(String),
}

impl Mark {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    fn as_bytes(&self) -> &[u8] {
        let (Self::Switch(hash) | Self::Text(hash)) = self;
        hash.as_bytes()
    }
}

/// Each variable that counts, by name.
pub type Fingerprint = BTreeMap<String, Mark>;

pub struct Variables {
    all: Vec<(Class, String, Vec<u8>)>,
    unconfigured: OnceLock<Fingerprint>,
    /// Finds the names of `unconfigured`.
    finder: OnceLock<Option<AhoCorasick>>,
}

impl Variables {
    pub fn new(environment: &Environment, options: &CacheOptions) -> Self {
        let (ignored, credentials) = (
            globs(&options.ignored_variables),
            globs(&options.credential_variables),
        );
        let noise: Vec<_> = patterns(NOISE).collect();
        let variables = environment.iter().map(|(name, value)| {
            let name = name.as_bytes().escape_ascii().to_string();
            let class = classify(
                &name,
                &value.to_string_lossy(),
                &noise,
                &ignored,
                &credentials,
            );
            (class, name, value.as_bytes().to_vec())
        });
        Self {
            all: variables.collect(),
            unconfigured: OnceLock::new(),
            finder: OnceLock::new(),
        }
    }

    pub fn unconfigured(&self, keyring: &Keyring) -> &Fingerprint {
        self.unconfigured.get_or_init(|| {
            let marks = self.all.iter().filter_map(|(class, name, value)| {
                let mark = match class {
                    Class::Noise | Class::Whereabouts => return None,
                    Class::Credential => Mark::Switch(hash(keyring, &[b"present"])),
                    Class::Input if is_switch(value) => {
                        Mark::Switch(hash(keyring, &[b"value", value]))
                    }
                    Class::Input => mark(keyring, &[b"value", value]),
                };
                Some((name.clone(), mark))
            });
            marks.collect()
        })
    }

    /// Those of [`Self::unconfigured`] whose names occur in a request, and a digest of them.
    pub fn named_in(&self, request: &[u8], keyring: &Keyring) -> Option<(BTreeSet<String>, Hash)> {
        let all = self.unconfigured(keyring);
        let mut found = vec![false; all.len()];
        if !request.is_empty() {
            let build = || {
                let kind = Some(AhoCorasickKind::ContiguousNFA);
                AhoCorasick::builder().kind(kind).build(all.keys()).ok()
            };
            let finder = self.finder.get_or_init(build).as_ref()?;
            for name in finder.find_overlapping_iter(request) {
                found[name.pattern()] = true;
            }
        }
        let named = all.iter().zip(found).filter(|(_, found)| *found);
        let named: Fingerprint = named
            .map(|((name, mark), _)| (name.clone(), mark.clone()))
            .collect();
        let digest = digest_of(&named, keyring);
        Some((named.into_keys().collect(), digest))
    }

    /// A provider is also configured by files: those that variables such as `KUBECONFIG` name,
    /// and the clouds' usual ones.
    pub fn configured(&self, keyring: &Keyring, paths: &Paths) -> Fingerprint {
        let counted = self.all.iter().filter(|(class, ..)| *class != Class::Noise);
        let marks = counted.map(|(_, name, value)| {
            // Other files, such as logs, may change with every run.
            let names_settings = SETTINGS_WORDS.iter().any(|word| name.contains(word));
            let text = String::from_utf8_lossy(value);
            // `KUBECONFIG` may be a list.
            let listed = text.split(':').chain([&*text]).filter(|_| names_settings);
            let files: Vec<_> = listed.map(|path| paths.digest_file(path)).collect();
            let files = files
                .iter()
                .map(|file| file.as_ref().map_or(&[][..], |file| file.as_bytes()));
            let parts: Vec<_> = files.chain([&value[..]]).collect();
            (name.clone(), mark(keyring, &parts))
        });
        let files = SETTINGS_FILES.iter().filter_map(|name| {
            Some((
                name.to_string(),
                mark(keyring, &[paths.digest_file(name)?.as_bytes()]),
            ))
        });
        marks.chain(files).collect()
    }

    /// Whether `answer` quotes a value that its key leaves out, or may come to. Replayed, it would
    /// show one run's credential to another.
    pub fn are_quoted_in(&self, answer: &[u8], request: &[u8], configured: bool) -> bool {
        self.all.iter().any(|(class, _, value)| {
            let is_in = |text: &[u8]| text.windows(value.len()).any(|bytes| bytes == value);
            // Shorter ones, such as `SHLVL=1`, turn up in any text.
            let is_telling = value.len() >= 8;
            match class {
                Class::Noise => is_telling && is_in(answer),
                _ if configured || value.is_empty() => false,
                Class::Whereabouts | Class::Credential => is_in(answer),
                Class::Input => is_telling && is_in(answer) && !is_in(request),
            }
        })
    }
}

/// The names of the variables that keys hold by value, unless a package is known to ignore them.
pub fn input_variables(environment: &Environment, options: &CacheOptions) -> Vec<String> {
    let variables = Variables::new(environment, options).all.into_iter();
    variables
        .filter(|(class, ..)| *class == Class::Input)
        .map(|(_, name, _)| name)
        .collect()
}

pub fn is_input(name: &str) -> bool {
    name.starts_with(INPUTS.trim_end_matches('*'))
}

/// Makes one variable of all `TF_VAR_*`, so that one proof covers names that are yet to come.
pub fn with_inputs_as_one(variables: &Fingerprint, keyring: &Keyring) -> Fingerprint {
    let variables = variables.clone().into_iter();
    let (inputs, mut others): (Fingerprint, _) = variables.partition(|(name, _)| is_input(name));
    let all = digest_of(&inputs, keyring);
    others.insert(INPUTS.into(), mark(keyring, &[all.as_bytes()]));
    others
}

/// The text whose absence from a package speaks for a variable. None for a name with escapes.
pub fn searched_as(name: &str) -> Option<&str> {
    match name {
        INPUTS => Some(INPUTS.trim_end_matches('*')),
        _ => (!name.is_empty() && !name.contains('\\')).then_some(name),
    }
}

pub fn digest_of(variables: &Fingerprint, keyring: &Keyring) -> Hash {
    let parts = variables
        .iter()
        .flat_map(|(name, mark)| [name.as_bytes(), mark.as_bytes()]);
    keyring.digest(&Vec::from_iter(parts))
}

fn mark(keyring: &Keyring, parts: &[&[u8]]) -> Mark {
    Mark::Text(hash(keyring, parts))
}

fn hash(keyring: &Keyring, parts: &[&[u8]]) -> String {
    hex::encode(&keyring.digest(parts).as_bytes()[..16])
}

fn is_switch(value: &[u8]) -> bool {
    let mut words = SWITCHES.iter();
    words.any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

fn patterns(lists: &'static [&str]) -> impl Iterator<Item = &'static str> {
    lists.iter().flat_map(|list| list.split_ascii_whitespace())
}

fn classify(
    name: &str,
    value: &str,
    noise: &[&str],
    ignored: &GlobSet,
    credentials: &GlobSet,
) -> Class {
    let matches = |pattern: &str| {
        pattern
            .strip_suffix('*')
            .map_or(name == pattern, |prefix| name.starts_with(prefix))
    };
    // `SOME_USE_TOKEN=true` is a switch, whatever its name suggests.
    let is_switch = is_switch(value.as_bytes());
    if ignored.is_match(name) {
        Class::Noise
    } else if credentials.is_match(name) || patterns(CREDENTIALS).any(matches) {
        Class::Credential
    } else if noise.iter().copied().any(matches) {
        Class::Noise
    } else if !is_switch
        && CREDENTIAL_ENDINGS
            .split_ascii_whitespace()
            .any(|ending| name.ends_with(ending))
    {
        Class::Credential
    } else if patterns(WHEREABOUTS).any(matches) || is_service_link(name, value) {
        Class::Whereabouts
    } else {
        Class::Input
    }
}

/// Kubernetes gives a pod such variables for every service that exists when it starts.
fn is_service_link(name: &str, value: &str) -> bool {
    let port = name
        .rsplit_once("_PORT_")
        .and_then(|(_, rest)| rest.split_once('_'));
    port.is_some_and(|(port, rest)| {
        port.parse::<u16>().is_ok() && ["TCP", "UDP", "SCTP"].iter().any(|p| rest.starts_with(p))
    }) || (name.ends_with("_SERVICE_HOST") && value.parse::<std::net::IpAddr>().is_ok())
        || (name.contains("_SERVICE_PORT") && value.parse::<u16>().is_ok())
        || (name.ends_with("_PORT")
            && ["tcp://", "udp://", "sctp://"]
                .iter()
                .any(|scheme| value.starts_with(scheme)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether going from `before` to `after` changes the unconfigured and the configured key.
    fn changes(name: &str, before: Option<&str>, after: &str) -> (bool, bool) {
        let options = CacheOptions {
            ignored_variables: vec!["MY_JOB_*".into()],
            credential_variables: vec!["MY_PW".into()],
            ..CacheOptions::default()
        };
        let keyring = Keyring::from_secret(b"secret");
        let [before, after] = [before, Some(after)].map(|value| {
            let variables = Variables::new(
                &Environment::from_iter(value.map(|value| (name, value))),
                &options,
            );
            (
                variables.unconfigured(&keyring).clone(),
                variables.configured(&keyring, &Paths::new("/nowhere".as_ref(), None)),
            )
        });
        (before.0 != after.0, before.1 != after.1)
    }

    #[test]
    fn job_noise_never_counts() {
        let names = "GITHUB_RUN_ID GITHUB_SHA GITHUB_OUTPUT RUNNER_NAME CI_JOB_ID CI_JOB_TOKEN CI_COMMIT_SHA \
            CI_MERGE_REQUEST_IID BUILD_NUMBER JENKINS_NODE_COOKIE PULL_NUM PLANFILE HOSTNAME PWD PATH TRACEPARENT MY_JOB_ID";
        for name in names.split_whitespace() {
            assert_eq!(changes(name, None, "a"), (false, false), "{name}");
        }
    }

    #[test]
    fn unknown_variables_count_even_with_a_familiar_prefix() {
        for name in [
            "GITHUB_OWNER",
            "GITLAB_BASE_URL",
            "CI_ANYTHING",
            "TF_AWS_DEFAULT_TAGS_a",
            "ARM_FIVEPOINTZERO_BETA",
            "A_TOKEN_URL",
        ] {
            assert_eq!(changes(name, Some("a"), "b"), (true, true), "{name}");
            assert_eq!(changes(name, None, ""), (true, true), "{name}");
        }
    }

    #[test]
    fn credentials_count_by_presence_until_configured() {
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "GITHUB_TOKEN",
            "TF_VAR_x",
            "MY_PW",
        ] {
            assert_eq!(changes(name, Some("a"), "b"), (false, true), "{name}");
            assert_eq!(changes(name, None, "a"), (true, true), "{name}");
        }
        assert_eq!(
            changes("ARM_USE_TOKEN", Some("true"), "false"),
            (true, true)
        );
    }

    #[test]
    fn whereabouts_count_only_once_configured() {
        let links = [
            ("DB_SERVICE_HOST", "10.0.0.1"),
            ("DB_SERVICE_PORT_SQL", "5432"),
            ("DB_PORT", "tcp://10.0.0.1:5432"),
            ("DB_PORT_5432_TCP_PROTO", "tcp"),
        ];
        for (name, value) in links.into_iter().chain([("HOME", "/home/a")]) {
            assert_eq!(changes(name, None, value), (false, true), "{name}");
        }
        assert_eq!(changes("DB_PORT", None, "5432"), (true, true));
    }

    #[test]
    fn files_of_settings_count_once_configured_and_logs_do_not() {
        let (root, keyring) = (
            tempfile::tempdir().unwrap(),
            Keyring::from_secret(b"secret"),
        );
        let paths = Paths::new(root.path(), Some(root.path()));
        std::fs::create_dir(root.path().join(".aws")).unwrap();
        let environment = Environment::from_iter([
            ("KUBECONFIG", "cluster:other"),
            ("CA_CERT", "a:b"),
            ("DEBUG_LOG", "log"),
        ]);
        let variables = Variables::new(&environment, &CacheOptions::default());
        for (file, counts) in [
            ("cluster", true),
            ("other", true),
            ("a:b", true),
            (".aws/config", true),
            ("log", false),
        ] {
            let [one, two] = ["one", "two"].map(|content| {
                std::fs::write(root.path().join(file), content).unwrap();
                variables.configured(&keyring, &paths)
            });
            assert_eq!(one != two, counts, "{file}");
        }
    }
}
