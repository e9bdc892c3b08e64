//! Why tfrelay steps aside. These texts reach the profile, so they hold names but never values.

use serde::{Deserialize, Serialize};
use tfrelay_hcl::SyntaxError;
use tfrelay_profile::{Command, ProviderAddress};

/// Why core runs without the relay. The text holds no value from a file or an argument.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DirectReason {
    #[error("TF_CLI_ARGS or its twin for this command holds shell syntax or an open quote")]
    EnvironmentArguments,
    #[error("TF_REATTACH_PROVIDERS is not a JSON object of provider addresses")]
    ReattachVariable,
    #[error("{file} can't be read: {cause}")]
    Unreadable { file: String, cause: String },
    #[error("{file} doesn't parse at line {line}, or is nested too deeply")]
    Syntax { file: String, line: usize },
    #[error("{file} has {what} that tfrelay can't read")]
    NotUnderstood { file: String, what: Unread },
    #[error("{subject} is over tfrelay's limit of {limit}")]
    OverLimit { subject: String, limit: String },
    #[error("module {0} is not installed")]
    ModuleNotInstalled(String),
    #[error("the locked package of {0} is not installed")]
    PackageNotInstalled(ProviderAddress),
    #[error("the locked version of {0} doesn't meet the configuration's version constraints")]
    Constraint(ProviderAddress),
    #[error(
        "a local-exec provisioner in {0} may run, and would inherit TF_REATTACH_PROVIDERS (see --relay-provisioners)"
    )]
    LocalExec(String),
    #[error(
        "a local-exec or plugin provisioner in {0} may start another Terraform or OpenTofu, which must not inherit TF_REATTACH_PROVIDERS"
    )]
    NestedCore(String),
    #[error(
        "a terraform_remote_state in {0} may make core set AWS_EC2_METADATA_* for the providers that it starts"
    )]
    RemoteStateExports(String),
    #[error("the saved plan is encrypted or can't be read, so its configuration can't be checked")]
    SavedPlan,
    #[error("`init` has an argument, such as -upgrade, that may change what it installs")]
    InitArgument,
    #[error("`init` reads settings from a pipe, so it couldn't be run again")]
    InitStream,
    #[error("no provider is locked; commit .terraform.lock.hcl")]
    NothingLocked,
    #[error("the configuration names no provider")]
    NothingNeeded,
    #[error("a provider stores the state")]
    StateStore,
    #[error("the lock file has changed, and its version constraints for {0} are out of date")]
    StaleConstraints(ProviderAddress),
    #[error("there are no test files")]
    NoTests,
    #[error("tfrelay failed while it read the configuration")]
    Failed,
}

impl From<SyntaxError> for DirectReason {
    fn from(SyntaxError { file, line }: SyntaxError) -> Self {
        Self::Syntax { file, line }
    }
}

impl DirectReason {
    /// Whether something needs mending, as against a sound run that tfrelay leaves to core.
    pub fn is_fault(&self) -> bool {
        matches!(
            self,
            Self::ReattachVariable
                | Self::Unreadable { .. }
                | Self::Syntax { .. }
                | Self::ModuleNotInstalled(_)
                | Self::PackageNotInstalled(_)
                | Self::Constraint(_)
        )
    }
}

/// The kind of thing that a file holds in a form that tfrelay can't read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unread {
    #[error("a state store")]
    StateStore,
    #[error("a provider source")]
    Source,
    #[error("a list of aliases")]
    Aliases,
    #[error("a provider requirement")]
    Requirement,
    #[error("a version constraint")]
    Constraint,
    #[error("an address")]
    Address,
    #[error("a provider alias")]
    Alias,
    #[error("a providers argument")]
    PassedProviders,
    #[error("a provider reference")]
    ProviderReference,
    #[error("a mock source")]
    MockSource,
    #[error("a run's setting")]
    RunSetting,
    #[error("a provider entry")]
    LockEntry,
}

impl Unread {
    pub fn in_file(self, file: &str) -> DirectReason {
        let file = file.to_owned();
        DirectReason::NotUnderstood { file, what: self }
    }
}

/// Why a provider's schema is served whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum WholeReason {
    #[error("`{0}` may use any type")]
    Command(Command),
    #[error("the command has a flag or an argument that tfrelay doesn't know")]
    UnknownArgument,
    #[error("the server can't see the command")]
    UnseenCommand,
    #[error("`test -json -verbose` prints schemas")]
    PrintsSchemas,
    #[error("a policy may read any data source")]
    Policies,
    #[error("-state is given")]
    StateFlag,
    #[error("the command writes state to a `cloud` or `remote` backend")]
    CloudBackend,
    #[error("the state or the plan is encrypted")]
    Encrypted,
    #[error("the `{0}` backend is not known to allow `state pull` under core's lock")]
    Backend(String),
    #[error("the state is in a provider's state store")]
    StateStore,
    #[error("the backend is not initialised as the configuration describes it")]
    BackendNotInitialised,
    #[error("a test keeps state between runs of the command")]
    TestState,
    #[error("the state can't be read, or is not of format version 4")]
    StateUnreadable,
    #[error("the configuration or the workspace changed while core was starting")]
    FilesChanged,
    #[error("core doesn't lock the state, which couldn't be read before core started")]
    Unlocked,
    #[error("`state pull` failed")]
    PullFailed,
    #[error("`state pull` printed no state")]
    PullPrintedNoState,
    #[error("`state pull` was still running when core exited")]
    PullOutlastedRun,
    #[error("`state pull` passed its deadline")]
    PullTimedOut,
}
