//! Everything that a report says of one run. Serialised, it is the JSON format.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use tfrelay_profile::{
    CacheOutcome, Call, Command, InitFacts, Phase, Provider, RemoteCache, Schema, Settings,
};

use super::api::{self, ApiService, Operation};
use super::findings::{self, Finding};
use super::identity::{ListedRun, RunLocation};
use super::measure::account::Account;
use super::measure::activity::Slice;
use super::measure::walks::Stage;
use super::measure::{Measured, span};
use super::recording::Recording;
use super::scope::Scope;
use super::shortcuts::Shortcuts;
use super::totals::{ResourceTotal, Rpc, resources, rpcs, saved_us};
use super::units::Time;
use crate::sums::covered;

/// The equal steps in which a run's course is sampled.
const STEPS: u64 = 60;

#[derive(Serialize)]
pub struct Analysis {
    pub core: String,
    pub command: String,
    #[serde(flatten)]
    pub location: RunLocation,
    pub started_unix_ms: u64,
    /// Zero when the profile doesn't say.
    pub cpus: u32,
    pub settings: Option<Settings>,
    /// The user's, or core's default.
    #[serde(skip)]
    pub parallelism: u32,
    #[serde(skip)]
    pub under_terragrunt: bool,
    #[serde(skip)]
    pub scope: Option<Scope>,
    /// Whether core got a signal, and ended by itself.
    #[serde(skip)]
    pub stopped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init: Option<InitFacts>,
    /// Why core ran without the relay.
    pub direct: Option<String>,
    pub interrupted: bool,
    pub damaged_lines: u64,
    pub exit_code: Option<i32>,
    pub wall_ms: Time,
    /// Time with no provider call in flight.
    pub core_ms: Time,
    pub account: Account,
    pub walks: Vec<WalkAccount>,
    pub concurrency: Concurrency,
    pub cache: CacheUse,
    pub shortcuts: Shortcuts,
    pub findings: Vec<Finding>,
    /// The longest first, like `resources`.
    pub rpcs: Vec<Rpc>,
    pub resources: Vec<ResourceTotal>,
    pub api: Vec<Operation>,
    pub api_services: Vec<ApiService>,
    pub processes: Vec<ProcessUsage>,
    pub providers: Vec<Provider>,
    pub schemas: Vec<Schema>,
    pub state_pulls: Vec<StatePull>,
    pub notes: Vec<Note>,
    /// Such as the `init` before it. Known only when the run was picked from a directory.
    pub other_commands: Vec<ListedRun>,
    /// Why any of those was left out.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct WalkAccount {
    pub walk: Stage,
    pub start_ms: Time,
    pub wall_ms: Time,
    pub calls: u64,
    pub core_cpu_ms: Time,
    pub account: Account,
}

#[derive(Serialize)]
pub struct Concurrency {
    pub parallelism: u32,
    /// What to call that number.
    #[serde(skip)]
    pub limit: String,
    pub peak: u32,
    pub mean: f64,
    pub at_limit_ms: Time,
    /// Mean calls in flight in each step.
    pub in_flight: Vec<f64>,
    /// The CPUs that core kept busy in each step.
    pub core_cpus: Vec<f64>,
}

#[derive(Default, Serialize)]
pub struct CacheUse {
    pub calls: u64,
    pub cached: u64,
    /// Providers' time, which may have overlapped, rather than wall time.
    pub saved_ms: Time,
    pub outcomes: BTreeMap<CacheOutcome, u64>,
    pub misses: BTreeMap<String, u64>,
    pub warmth: Warmth,
    pub remote: Option<RemoteCache>,
}

/// Whether the cache had the schemas. Other misses come with any edit, and say nothing of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Warmth {
    #[default]
    #[strum(to_string = "no use of the cache")]
    Unused,
    #[strum(to_string = "a cold cache")]
    Cold,
    #[strum(to_string = "a partly warm cache")]
    Partial,
    #[strum(to_string = "a warm cache")]
    Warm,
}

#[derive(Default, Serialize)]
pub struct ProcessUsage {
    /// `core`, `tfrelay` or a provider's address.
    pub name: String,
    /// A provider process's number within the run.
    pub process: Option<u32>,
    pub spare: bool,
    pub startup_ms: Option<Time>,
    pub calls: Option<u64>,
    pub cpu_ms: Option<Time>,
    pub peak_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct StatePull {
    pub wall_ms: Time,
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Note {
    pub subject: String,
    pub text: String,
}

impl Analysis {
    pub fn of(recording: &Recording) -> Self {
        let run = Measured::of(recording);
        let header = &recording.header;
        let notes = recording.notes.iter().cloned();
        let notes = notes.map(|(subject, text)| Note { subject, text });
        let state_pulls = recording.state_pulls.iter().map(|pull| StatePull {
            wall_ms: Time(pull.duration_us),
            failure: pull.reason.clone(),
        });
        Self {
            core: header.core.clone(),
            command: header.command.clone(),
            location: RunLocation::of(header),
            cpus: header.cpus,
            settings: header.settings.clone(),
            parallelism: recording.parallelism(),
            under_terragrunt: header.launcher.is_some(),
            scope: Scope::of(&run),
            stopped: recording.stopped_us().is_some(),
            init: header.init,
            other_commands: Vec::new(),
            unreadable: Vec::new(),
            started_unix_ms: header.started_unix_ms,
            direct: recording.direct.clone(),
            interrupted: recording.end.is_none() && recording.direct.is_none(),
            damaged_lines: recording.damaged_lines,
            exit_code: recording.end.as_ref().and_then(|end| end.exit_code),
            wall_ms: Time(recording.wall_us),
            core_ms: Time(recording.wall_us - covered(recording.calls.iter().map(span))),
            account: run.account.clone(),
            walks: walks(&run),
            concurrency: concurrency(&run),
            cache: cache_use(recording),
            shortcuts: Shortcuts::of(recording),
            findings: findings::raise(&run),
            rpcs: rpcs(recording),
            resources: resources(&run),
            api: api::operations(recording),
            api_services: run.services.clone(),
            processes: processes(recording),
            providers: recording.providers.clone(),
            schemas: recording.schemas.clone(),
            state_pulls: state_pulls.collect(),
            notes: notes.collect(),
        }
    }

    /// Exit code 2 is how `plan -detailed-exitcode` says that there are changes.
    pub fn failed(&self) -> bool {
        let has_changes =
            Command::named(&self.command) == Command::Plan && self.exit_code == Some(2);
        self.exit_code.is_some_and(|code| code != 0) && !has_changes
    }

    /// Why its time may be shorter than its work.
    pub fn trouble(&self) -> Option<&'static str> {
        match self.exit_code {
            _ if self.interrupted => Some("killed or still running"),
            Some(129..) => Some("killed"),
            _ if self.stopped && self.failed() => Some("interrupted"),
            _ => self.failed().then_some("failed"),
        }
    }
}

fn walks(run: &Measured) -> Vec<WalkAccount> {
    let accounts = run.walks.iter().map(|walk| WalkAccount {
        walk: walk.stage,
        start_ms: Time(walk.span.start),
        wall_ms: Time(walk.span.end - walk.span.start),
        calls: run.calls_in(walk).len() as u64,
        core_cpu_ms: Time(run.recording.core_cpu(walk.span.start, walk.span.end)),
        account: Account::of(run.activity.during(walk.span.clone())),
    });
    accounts.collect()
}

fn concurrency(run: &Measured) -> Concurrency {
    let (wall, parallelism) = (run.recording.wall_us, run.recording.slots());
    let slices = run.slices().iter();
    let full = slices.clone().filter(|s| s.in_flight() >= parallelism);
    let steps = (0..STEPS).map(|step| wall * step / STEPS..wall * (step + 1) / STEPS);
    let steps = steps.filter(|step| !step.is_empty());
    let rounded = |value: f64| (value * 100.0).round() / 100.0;
    let cpus = steps.clone().map(|step| {
        run.recording.core_cpu(step.start, step.end) as f64 / (step.end - step.start) as f64
    });
    let in_flight = steps.map(|step| run.activity.mean_in_flight(step));
    Concurrency {
        parallelism,
        limit: run.recording.slots_name(),
        peak: slices.map(Slice::in_flight).max().unwrap_or(0),
        mean: rounded(run.activity.mean_in_flight(0..wall)),
        at_limit_ms: Time(full.map(Slice::length).sum()),
        in_flight: in_flight.map(rounded).collect(),
        core_cpus: cpus.map(rounded).collect(),
    }
}

/// Goes by each provider's first schema call, since the later ones hit what that one stored.
fn warmth(calls: &[Call]) -> Warmth {
    let mut first = BTreeMap::new();
    for call in calls.iter().filter(|call| call.phase == Phase::Schema) {
        first.entry(&call.provider).or_insert(call.cache);
    }
    let hits = first.values().filter(|it| it.is_cached()).count();
    let misses = first.values().filter(|it| **it == CacheOutcome::Miss);
    match (hits, misses.count()) {
        (0, 0) => Warmth::Unused,
        (0, _) => Warmth::Cold,
        (_, 0) => Warmth::Warm,
        _ => Warmth::Partial,
    }
}

fn cache_use(recording: &Recording) -> CacheUse {
    let mut cache = CacheUse {
        warmth: warmth(&recording.calls),
        remote: recording.remote_cache,
        ..CacheUse::default()
    };
    for call in &recording.calls {
        cache.calls += 1;
        cache.cached += u64::from(call.cache.is_cached());
        cache.saved_ms.0 += saved_us(call);
        *cache.outcomes.entry(call.cache).or_default() += 1;
        if let Some(reason) = &call.miss {
            *cache.misses.entry(reason.to_string()).or_default() += 1;
        }
    }
    cache
}

fn processes(recording: &Recording) -> Vec<ProcessUsage> {
    if recording.direct.is_some() {
        return Vec::new();
    }
    // Zero stands for what the platform couldn't measure.
    let known = |value: Option<u64>| value.filter(|&value| value > 0);
    let end = recording.end.as_ref();
    let sampled = recording.core_cpu(0, recording.wall_us);
    let core_cpu = known(end.map(|end| end.core_cpu_us)).or(known(Some(sampled)));
    let mut processes = vec![
        ProcessUsage {
            name: "core".into(),
            cpu_ms: core_cpu.map(Time),
            peak_bytes: known(end.map(|end| end.core_peak_bytes)),
            ..ProcessUsage::default()
        },
        ProcessUsage {
            name: "tfrelay".into(),
            peak_bytes: known(end.map(|end| end.relay_peak_bytes)),
            ..ProcessUsage::default()
        },
    ];
    let mut calls: HashMap<_, u64> = HashMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        *calls.entry(call.process).or_default() += 1;
    }
    let ends = recording.process_ends.iter();
    let ends: HashMap<_, _> = ends.map(|end| (end.process, end)).collect();
    processes.extend(recording.process_starts.iter().map(|start| {
        let end = ends.get(&start.process);
        ProcessUsage {
            name: start.provider.clone(),
            process: Some(start.process),
            spare: start.spare,
            startup_ms: Some(Time(start.duration_us)),
            calls: Some(calls.get(&Some(start.process)).copied().unwrap_or(0)),
            cpu_ms: known(end.map(|end| end.cpu_us)).map(Time),
            peak_bytes: known(end.map(|end| end.peak_bytes)),
        }
    }));
    processes
}
