//! What a run needs done where the user is, which may be across a server's socket.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tfrelay_profile::Record;
use tfrelay_workspace::{Invocation, StateSource, StateSummary, WholeReason};
use tokio::sync::oneshot;

pub type StateResult = Result<StateSummary, WholeReason>;

pub enum Event {
    /// Whole lines.
    Profile(Vec<u8>),
    /// Whole entries.
    Log(Vec<u8>),
    /// For standard error: something has failed.
    Notice(String),
    /// For standard error, unless a program may be reading that.
    Warning(String),
    /// Comes once a second.
    Waiting(Waiting),
    /// From the side that core runs on: its process, and whether it waits for the state's lock.
    CoreProcess(u32, bool),
    /// Comes before any `ReadState`, from the side that core runs on.
    Core(Box<KnownCore>),
    ReadState(Duration, oneshot::Sender<StateResult>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Waiting {
    /// Since a call of core's began or ended.
    pub quiet: Duration,
    /// The call that has run longest: its time, and what to say of it.
    pub call: Option<(Duration, String)>,
    /// Those that are done, and the state's objects.
    pub reads: Option<(u64, u64)>,
    /// Those that are done, once core has begun to make any.
    pub changes: Option<u64>,
}

pub struct KnownCore {
    /// With tfrelay's reattach entries, which spare a `state pull` hashing the packages.
    pub invocation: Invocation,
    pub state: StateSource,
    /// Whether to keep the state's objects, in order to read them ahead.
    pub with_objects: bool,
    /// What the profile says of its configuration.
    pub records: Vec<Record>,
    pub log: Option<std::fs::File>,
}
