//! How each environment variable counts in a key. One that isn't known counts by value, so that a
//! surprise costs a miss and never a wrong hit.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use blake3::Hash;
use tfrelay_platform::Environment;

use super::keyring::Keyring;
use super::options::{CacheOptions, globs};
use super::paths::Paths;

#[derive(Clone, Copy, Debug, PartialEq)]
enum VariableClass {
    /// Never counts.
    Noise,
    /// Says where the run is. Counts only once a provider is configured.
    Location,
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

const LOCATION: &[&str] = &["HOME USER LOGNAME"];

const CREDENTIALS: &[&str] = &[
    "TF_VAR_* TF_TOKEN_* ACTIONS_ID_TOKEN_REQUEST_URL AWS_CREDENTIAL_EXPIRATION AWS_SESSION_EXPIRATION \
     AWS_ROLE_SESSION_NAME AWS_CONTAINER_CREDENTIALS_* CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE \
     GOOGLE_GHA_CREDS_PATH PGPASSWORD",
];

const CREDENTIAL_ENDINGS: &str = "_TOKEN _TOKEN_FILE _SECRET _PASSWORD _PASSPHRASE _ACCESS_KEY _ACCESS_KEY_ID \
    _SECRET_KEY _API_KEY _APP_KEY _PRIVATE_KEY _CREDENTIALS _JWT";

const SETTINGS_WORDS: &[&str] = &["CONFIG", "CREDENTIAL", "TOKEN", "KEY", "CERT"];

/// Where providers, and the programs that they ask for a token, look by default.
const SETTINGS_FILES: &[&str] = &[
    "~/.aliyun/config.json",
    "~/.aws/config",
    "~/.aws/credentials",
    "~/.azure/azureProfile.json",
    "~/.config/gcloud/application_default_credentials.json",
    "~/.config/gh/hosts.yml",
    "~/.config/linode",
    "~/.config/openstack/clouds.yaml",
    "~/.config/scw/config.yaml",
    "~/.databrickscfg",
    "~/.docker/config.json",
    "~/.edgerc",
    "~/.kube/config",
    "~/.oci/config",
    "~/.ovh.conf",
    "~/.pgpass",
    "~/.snowflake/config",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.terraformrc",
    "~/.vault",
    "~/.vault-token",
];

/// What a variable such as `AZURE_CONFIG_DIR` moves to another directory.
const MOVED_FILES: &[(&str, &str)] = &[
    ("AZURE_CONFIG_DIR", "azureProfile.json"),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
];

const SWITCHES: &[&str] = &["", "0", "1", "true", "false", "yes", "no", "on", "off"];

/// A keyed hash of what counts of each variable, by name.
pub type Fingerprint = BTreeMap<String, String>;

/// The environment as a key holds it.
pub struct KeyedEnvironment {
    pub variables: Fingerprint,
    pub digest: Hash,
}

impl KeyedEnvironment {
    fn new(keyring: &Keyring, variables: Fingerprint, salt: &[&[u8]]) -> Self {
        let parts = variables.iter().flat_map(|(name, hash)| [name, hash]);
        let all = keyring.digest(&Vec::from_iter(parts.map(String::as_bytes)));
        let digest = keyring.digest(&[all.as_bytes(), keyring.digest(salt).as_bytes()]);
        Self { variables, digest }
    }

    /// Less the root module's input variables. Like `-var`, those count where they show in a request.
    pub fn without_inputs(&self, keyring: &Keyring) -> Self {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| !name.starts_with("TF_VAR_"));
        Self::new(keyring, variables, &[])
    }
}

struct Variable {
    name: String,
    value: Vec<u8>,
    class: VariableClass,
    /// Whether the class comes from the user's options.
    is_overridden: bool,
}

impl Variable {
    /// SDKv2 takes an empty variable for an unset one, so an empty credential isn't present.
    fn unconfigured(&self, keyring: &Keyring) -> (String, String) {
        let hash = match self.class == VariableClass::Credential && !self.value.is_empty() {
            true => hash(keyring, &[b"present"]),
            false => hash(keyring, &[b"value", &self.value]),
        };
        (self.name.clone(), hash)
    }
}

pub struct Variables(Vec<Variable>);

impl Variables {
    pub fn new(environment: &Environment, options: &CacheOptions) -> Self {
        let ignored = globs(&options.ignored_variables);
        let credentials = globs(&options.credential_variables);
        let noise: Vec<_> = patterns(NOISE).collect();
        let variables = environment.iter().map(|(name, value)| {
            let name = name.as_bytes().escape_ascii().to_string();
            let chosen = match ignored.is_match(&name) {
                true => Some(VariableClass::Noise),
                false => (credentials.is_match(&name)).then_some(VariableClass::Credential),
            };
            Variable {
                class: chosen.unwrap_or_else(|| classify(&name, &value.to_string_lossy(), &noise)),
                is_overridden: chosen.is_some(),
                value: value.as_bytes().to_vec(),
                name,
            }
        });
        Self(variables.collect())
    }

    /// For a schema that is known to depend on no others. It is served without the user's trust, so
    /// a run whose options take such a variable out of the key gets keys of its own.
    pub fn with_prefixes(&self, keyring: &Keyring, prefixes: &[&str]) -> KeyedEnvironment {
        let has_prefix = |it: &&Variable| prefixes.iter().any(|start| it.name.starts_with(start));
        let matching = || self.0.iter().filter(has_prefix);
        let counted = matching().filter(|it| !it.is_overridden || it.class != VariableClass::Noise);
        let variables = counted.map(|it| it.unconfigured(keyring)).collect();
        let is_relaxed = [u8::from(matching().any(|it| it.is_overridden))];
        // Another version of tfrelay may know other prefixes.
        let prefixes = prefixes.join(" ");
        KeyedEnvironment::new(keyring, variables, &[prefixes.as_bytes(), &is_relaxed])
    }

    pub fn unconfigured(&self, keyring: &Keyring) -> KeyedEnvironment {
        let counted = (self.0.iter())
            .filter(|it| matches!(it.class, VariableClass::Credential | VariableClass::Input));
        let variables = counted.map(|it| it.unconfigured(keyring)).collect();
        KeyedEnvironment::new(keyring, variables, &[])
    }

    /// A provider is also configured by files: those that variables such as `KUBECONFIG` name,
    /// and the clouds' usual ones.
    pub fn configured(&self, keyring: &Keyring, paths: &Paths) -> KeyedEnvironment {
        let counted = self.0.iter().filter(|it| it.class != VariableClass::Noise);
        let variables = counted.map(|Variable { name, value, .. }| {
            // Other files, such as logs, may change with every run.
            let names_settings = SETTINGS_WORDS.iter().any(|word| name.contains(word));
            let text = String::from_utf8_lossy(value);
            // `KUBECONFIG` may be a list.
            let moved = MOVED_FILES.iter().find(|(variable, _)| variable == name);
            let moved = moved.map(|(_, file)| format!("{text}/{file}"));
            let listed = text.split(':').chain([&*text]).chain(moved.as_deref());
            let listed = listed.filter(|_| names_settings);
            let files: Vec<_> = listed.map(|path| paths.digest_file(path)).collect();
            let files = files
                .iter()
                .map(|file| file.as_ref().map_or(&[][..], |file| file.as_bytes()));
            let parts: Vec<_> = files.chain([&value[..]]).collect();
            (name.clone(), hash(keyring, &parts))
        });
        let files = SETTINGS_FILES.iter().filter_map(|name| {
            let content = paths.digest_file(name)?;
            Some((name.to_string(), hash(keyring, &[content.as_bytes()])))
        });
        KeyedEnvironment::new(keyring, variables.chain(files).collect(), &[])
    }

    /// Whether `answer` quotes a value that its key leaves out. Replayed, it would show one run's
    /// credential to another.
    pub fn are_quoted_in(&self, answer: &[u8], configured: bool) -> bool {
        self.0.iter().any(|Variable { class, value, .. }| {
            let is_left_out = match class {
                // Shorter ones, such as `SHLVL=1`, turn up in any text.
                VariableClass::Noise => value.len() >= 8,
                VariableClass::Location | VariableClass::Credential => {
                    !configured && !value.is_empty()
                }
                VariableClass::Input => false,
            };
            is_left_out && answer.windows(value.len()).any(|bytes| bytes == value)
        })
    }
}

/// The names of the variables that the keys of `--trust-cache` hold by value.
pub fn input_variables(environment: &Environment, options: &CacheOptions) -> Vec<String> {
    let variables = Variables::new(environment, options).0.into_iter();
    let inputs = variables.filter(|it| it.class == VariableClass::Input);
    inputs.map(|it| it.name).collect()
}

fn hash(keyring: &Keyring, parts: &[&[u8]]) -> String {
    hex::encode(&keyring.digest(parts).as_bytes()[..16])
}

fn patterns(lists: &'static [&str]) -> impl Iterator<Item = &'static str> {
    lists.iter().flat_map(|list| list.split_ascii_whitespace())
}

fn classify(name: &str, value: &str, noise: &[&str]) -> VariableClass {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    };
    // `SOME_USE_TOKEN=true` is a switch, whatever its name suggests.
    let is_switch = SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word));
    let mut endings = CREDENTIAL_ENDINGS.split_ascii_whitespace();
    if patterns(CREDENTIALS).any(matches) {
        VariableClass::Credential
    } else if noise.iter().copied().any(matches) {
        VariableClass::Noise
    } else if !is_switch && endings.any(|ending| name.ends_with(ending)) {
        VariableClass::Credential
    } else if patterns(LOCATION).any(matches) || is_service_link(name, value) {
        VariableClass::Location
    } else {
        VariableClass::Input
    }
}

/// Kubernetes gives a pod such variables for every service that exists when it starts.
fn is_service_link(name: &str, value: &str) -> bool {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    let starts = |text: &str, words: [&str; 3]| words.iter().any(|word| text.starts_with(word));
    let port = name
        .rsplit_once("_PORT_")
        .and_then(|(_, rest)| rest.split_once('_'));
    port.is_some_and(|(port, rest)| is_port(port) && starts(rest, ["TCP", "UDP", "SCTP"]))
        || (name.ends_with("_SERVICE_HOST") && value.parse::<std::net::IpAddr>().is_ok())
        || (name.contains("_SERVICE_PORT") && is_port(value))
        || (name.ends_with("_PORT") && starts(value, ["tcp://", "udp://", "sctp://"]))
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
                variables.unconfigured(&keyring).digest,
                variables
                    .configured(&keyring, &Paths::new("/nowhere".as_ref(), None))
                    .digest,
            )
        });
        (before.0 != after.0, before.1 != after.1)
    }

    #[test]
    fn a_known_schema_counts_only_its_prefixes_and_keeps_apart_a_run_that_relaxes_them() {
        let key = |variables: &[(&str, &str)], ignored: &[&str]| {
            let options = CacheOptions {
                ignored_variables: ignored.iter().map(ToString::to_string).collect(),
                ..CacheOptions::default()
            };
            let variables = Variables::new(&Environment::from_iter(variables.to_vec()), &options);
            let keyring = Keyring::from_secret(b"secret");
            variables.with_prefixes(&keyring, &["ARM_", "CI_"]).digest
        };
        let bare = key(&[], &[]);
        assert_eq!(key(&[("TF_VAR_a", "1"), ("JOB", "1")], &["JOB"]), bare);
        for (name, value_counts) in [
            ("ARM_BETA", true),
            ("CI_JOB_ID", true),
            ("ARM_CLIENT_SECRET", false),
        ] {
            let [one, two] = ["one", "two"].map(|value| key(&[(name, value)], &[]));
            assert_eq!((one != bare, one != two), (true, value_counts), "{name}");
        }
        let [one, two] = ["one", "two"].map(|value| key(&[("ARM_BETA", value)], &["ARM_*"]));
        assert!(one == two && one != bare);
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
            assert_eq!(changes(name, Some(""), "a"), (true, true), "{name}");
        }
        assert_eq!(
            changes("ARM_USE_TOKEN", Some("true"), "false"),
            (true, true)
        );
    }

    #[test]
    fn locations_count_only_once_configured() {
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
            ("AZURE_CONFIG_DIR", ".aws"),
        ]);
        let variables = Variables::new(&environment, &CacheOptions::default());
        for (file, counts) in [
            ("cluster", true),
            ("other", true),
            ("a:b", true),
            (".aws/config", true),
            (".vault-token", true),
            (".aws/azureProfile.json", true),
            ("log", false),
        ] {
            let [one, two] = ["one", "two"].map(|content| {
                std::fs::write(root.path().join(file), content).unwrap();
                variables.configured(&keyring, &paths).digest
            });
            assert_eq!(one != two, counts, "{file}");
        }
    }
}
