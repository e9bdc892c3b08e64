//! The profile format: one JSON record a line, appended as the run goes, so that an interrupted
//! run still opens. The first line is a [`Record::Run`]. No record holds a value from the
//! configuration, the state or the environment.
//!
//! Times are microseconds since the run began. Readers skip records and fields that they don't
//! know; any other change needs a new [`VERSION`].

use serde::{Deserialize, Serialize};

use crate::Command;
use crate::api::{ApiRequest, ServiceRate};
use crate::context::{InitFacts, Launcher, ModuleCall, Settings, Streak};
use crate::origins::{Instances, Origin};
use crate::shortcuts::{OwnCallKind, ReadAheadOutcome, Shortcut};
use crate::split::Split;

pub const FORMAT: &str = "tfrelay-profile";
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Run(Box<Header>),
    /// Core was run without the relay. Such a profile has no calls, and its end has only a time.
    Direct {
        reason: String,
    },
    Block(Block),
    Module(ModuleCall),
    PackageCheck(PackageCheck),
    Provider(Provider),
    CoreStart {
        at_us: u64,
    },
    /// Core's CPU time so far, every 50 ms or so.
    CoreSample {
        at_us: u64,
        cpu_us: u64,
    },
    ProcessStart(ProcessStart),
    ProcessEnd(ProcessEnd),
    StateRead(StateRead),
    Schema(Schema),
    Call(Call),
    /// A call of core's that has run for a second. Its `Call` follows, unless the run is killed.
    CallStart(Call),
    Request(ApiRequest),
    /// Written once it is certain which call made these requests.
    Caller {
        caller: u32,
        call: u32,
    },
    ServiceRate(ServiceRate),
    /// How many plans of this root module have read this same state in a quarter of an hour.
    RecentPlans {
        count: u32,
    },
    /// A call that tfrelay made itself, written once it is known what became of its answer.
    OwnCall(Call),
    /// Why a run's refresh couldn't be read ahead, whether or not that was asked for.
    NoReadAhead {
        reason: String,
    },
    /// tfrelay gave core this `-parallelism`, and kept the header's by itself where it had to.
    Lifted {
        parallelism: u32,
    },
    Origin(Origin),
    Instances(Instances),
    /// The size of the state that the run began with, if tfrelay read it.
    StateSize {
        bytes: u64,
    },
    /// Written at the end of each run that was given `--remote-cache`.
    RemoteCache(RemoteCache),
    /// Where tfrelay stepped aside, such as a provider left to core.
    Note {
        subject: String,
        text: String,
    },
    End(End),
}

impl Record {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        // These types hold nothing that JSON can't express.
        if serde_json::to_writer(&mut *out, self).is_ok() {
            out.push(b'\n');
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: String,
    pub version: u32,
    pub tfrelay: String,
    pub started_unix_ms: u64,
    /// The core program's file name.
    pub core: String,
    /// The subcommand alone, such as `plan` or `state show`: arguments may be secret.
    pub command: String,
    pub directory: String,
    pub parallelism: u32,
    /// Empty in a profile of version 0.1.0, like the fields below.
    pub workspace: String,
    /// The unit's path from the top of its Git checkout, which is the same in every clone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_path: Option<String>,
    /// The process that began the profile.
    pub process: u32,
    /// How many the run could use.
    pub cpus: u32,
    /// The machine's memory, or its container's limit if that is lower. Zero if unknown.
    #[serde(skip_serializing_if = "is_zero")]
    pub memory_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<Launcher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Settings>,
    /// For `import` only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streak: Option<Streak>,
    /// For `init` only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init: Option<InitFacts>,
}

impl Header {
    /// A profile's first record, read without the rest.
    pub fn read(file: impl std::io::Read) -> Option<Self> {
        let first = std::io::BufReader::new(file.take(1 << 20));
        let mut records = serde_json::Deserializer::from_reader(first).into_iter();
        match records.next()? {
            Ok(Record::Run(header)) if header.format == FORMAT => Some(*header),
            _ => None,
        }
    }

    pub fn command(&self) -> Command {
        Command::named(&self.command)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Managed,
    Data,
    Ephemeral,
    List,
    Action,
}

/// A resource, data, ephemeral, list or action block, once for each call of its module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    /// Without instance keys: `module.net.data.aws_vpc.main`.
    pub address: String,
    pub mode: Mode,
    pub type_name: String,
    /// The provider's full address.
    pub provider: String,
    /// Relative to the root module's directory.
    pub file: String,
    pub line: u32,
    pub repetition: Repetition,
    /// How many instances its `count` or `for_each` makes, where that is written out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<u64>,
    /// Whether it has a precondition or a postcondition.
    pub conditions: bool,
    /// Addresses of the blocks and calls of the same module that it names, `depends_on` included.
    pub refers_to: Vec<String>,
    /// Those of them that are in its `depends_on`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repetition {
    #[default]
    Single,
    Count,
    /// `for_each` over a plain reference or a literal.
    ForEach,
    /// `for_each` over a function call or a `for` expression, written in place.
    ForEachExpression,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PackageCheck {
    pub provider: String,
    pub start_us: u64,
    pub duration_us: u64,
    pub bytes: u64,
    /// The hash was known by file identity, so the package wasn't read.
    pub remembered: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub provider: String,
    /// Empty for a provider under the user's debugger.
    pub version: String,
    pub protocol: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessStart {
    pub provider: String,
    /// Numbered from 1 within the run.
    pub process: u32,
    pub start_us: u64,
    /// Until it could take calls.
    pub duration_us: u64,
    /// A server had started it before the run.
    pub spare: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessEnd {
    pub process: u32,
    pub at_us: u64,
    pub cpu_us: u64,
    /// For every 100 µs on a CPU, how long its threads stood in line for one.
    pub queued_percent: u32,
    pub peak_bytes: u64,
}

/// tfrelay's own `state pull`, for which core's schema call waits. A local state has no record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateRead {
    pub start_us: u64,
    pub duration_us: u64,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What core was given of a provider's schema.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    pub provider: String,
    pub whole_bytes: u64,
    pub served_bytes: u64,
    /// Why it wasn't trimmed.
    pub whole_because: Option<String>,
}

/// What a method is for, whichever protocol names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Schema,
    Validation,
    Configuration,
    /// Upgrading and reading state, reading data sources, importing.
    Refresh,
    Planning,
    Applying,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[serde(rename_all = "snake_case")]
pub enum CacheOutcome {
    /// Never cached: by its method, or by the run's options.
    #[default]
    Live,
    Miss,
    Hit,
    RemoteHit,
    /// Answered by an equal call that was in flight.
    Merged,
    /// `--verify` found the stored answer equal to the live one.
    Verified,
    /// `--verify` found it different.
    Differed,
}

impl CacheOutcome {
    /// Whether the provider was spared the call.
    pub fn is_cached(self) -> bool {
        matches!(self, Self::Hit | Self::RemoteHit | Self::Merged)
    }
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
pub enum MissReason {
    #[error("this provider package was not in the cache")]
    NewPackage,
    #[error("the request is new")]
    NewRequest,
    /// The variables' names.
    #[error("the environment changed: {}", .0.join(", "))]
    Environment(Vec<String>),
    #[error("the provider's configuration changed")]
    Configuration,
    #[error("a file that the request names changed")]
    Paths,
    #[error("the entry expired")]
    Expired,
    #[error("the entry is damaged or of another version")]
    Damaged,
    #[error(
        "the cache holds entries of another key; keep TFRELAY_CACHE_SECRET the same between runs"
    )]
    OtherKey,
    #[error("the cache directory or its key can't be written")]
    Unwritable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteCache {
    pub state: RemoteState,
    pub read_only: bool,
}

/// How the shared store served a run. The texts follow "the remote cache".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum RemoteState {
    #[error("answers")]
    Fine,
    #[error("was not needed, since the local cache had every answer")]
    NotAsked,
    #[error("can't be reached (check its address, and that it is up)")]
    Unreachable,
    #[error("denied access (check the credentials)")]
    Denied,
    #[error("denied a write (use --remote-cache-read-only with read-only credentials)")]
    WriteDenied,
    #[error("is too slow")]
    TooSlow,
    #[error("needs TFRELAY_CACHE_SECRET")]
    NoSecret,
    /// It answered, had nothing for this run, and was last written under another secret.
    #[error("holds entries of another TFRELAY_CACHE_SECRET")]
    OtherSecret,
    #[error("can't be used as configured (check its URL and credentials)")]
    Misconfigured,
    #[error("is limiting requests")]
    RateLimited,
    #[default]
    #[serde(other)]
    #[error("failed (check that it is up, and the credentials)")]
    Failed,
}

/// One call from core, written when it ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// From 1 within the run, or zero in a profile that has no requests.
    pub number: u32,
    pub provider: String,
    /// As named on the wire, without the service.
    pub method: String,
    pub phase: Phase,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub type_name: String,
    /// Set with `type_name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The provider function that was called.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub function: String,
    /// The provider instance, numbered from 1 within the run.
    pub connection: u32,
    /// Whether that instance had been configured.
    pub configured: bool,
    /// The process that answered; none when the cache did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<u32>,
    pub start_us: u64,
    pub duration_us: u64,
    /// The first part of the duration, spent waiting for a process to start.
    #[serde(skip_serializing_if = "is_zero")]
    pub waited_us: u64,
    /// The part before that, spent waiting on a `--limit`.
    #[serde(skip_serializing_if = "is_zero")]
    pub limited_us: u64,
    /// How much of that was for a service's quota instead.
    #[serde(skip_serializing_if = "is_zero")]
    pub paced_us: u64,
    /// How old the answer was that `--reuse-reads` gave.
    #[serde(skip_serializing_if = "is_zero")]
    pub age_us: u64,
    /// Whether a plan's answer shows that the type is written with SDKv2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub legacy_sdk: bool,
    /// Set by a reader that finds its start and no end.
    #[serde(skip)]
    pub unfinished: bool,
    /// Set for tfrelay's own calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<OwnCallKind>,
    /// Of a read ahead, unless it was never sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fate: Option<ReadAheadOutcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortcut: Option<Shortcut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    pub request_bytes: u64,
    pub response_bytes: u64,
    /// The gRPC status code.
    pub status: u32,
    /// Whether the answer holds an error diagnostic.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    pub cache: CacheOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub miss: Option<MissReason>,
    /// How long the provider took over the answer that the cache replayed.
    #[serde(skip_serializing_if = "is_zero")]
    pub saved_us: u64,
    /// The instance, when the state, the saved plan or the configuration leaves no doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Failing that, a number to which an [`Origin`] may give an address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<u32>,
    /// For data source reads: equal numbers mean equal requests to equally configured providers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<u32>,
    /// For slow calls: the request's largest set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_set: Option<SetSize>,
}

impl Call {
    /// Only the request of a call this slow is searched for a large set.
    pub const SLOW_US: u64 = 250_000;

    /// With waits that fit into its duration, whatever a damaged profile says.
    pub fn within_bounds(mut self) -> Self {
        self.waited_us = self.waited_us.min(self.duration_us);
        self.limited_us = self.limited_us.min(self.duration_us - self.waited_us);
        self.paced_us = self.paced_us.min(self.limited_us);
        self
    }

    /// Whether a `--limit` made it wait for longer than it takes to ask.
    pub fn was_held(&self) -> bool {
        self.limited_us.saturating_sub(self.paced_us) >= 1_000
    }

    /// By a diagnostic or by its status.
    pub fn went_wrong(&self) -> bool {
        self.failed || self.status != 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetSize {
    /// Names from the schema, joined by dots.
    pub attribute: String,
    pub elements: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct End {
    pub at_us: u64,
    pub core_exit_us: u64,
    /// 128 plus the signal when a signal ended core; none when core wasn't tfrelay's child.
    pub exit_code: Option<i32>,
    pub core_cpu_us: u64,
    pub core_peak_bytes: u64,
    pub relay_peak_bytes: u64,
}

pub(crate) fn is_zero(number: &u64) -> bool {
    *number == 0
}
