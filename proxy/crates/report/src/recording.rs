//! Reads a profile, whole or cut short, into memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use tfrelay_profile::{
    self as profile, ApiRequest, Block, Call, End, Header, Instances, ModuleCall, Origin,
    PackageCheck, ProcessEnd, ProcessStart, Provider, Record, RemoteCache, Schema, ServiceRate,
    StateRead,
};

use super::units::SECOND;

/// Bounds what is read of a file that is no profile. Real lines are far shorter.
const LONGEST_LINE: u64 = 4 << 20;
/// A record with a longer time is damaged. The bound also keeps sums from overflowing.
const LONGEST_TIME: u64 = 7 * 24 * 3600 * SECOND;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("can't read the profile {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is not a tfrelay profile; `tfrelay --profile FILE` writes one", .0.display())]
    NotAProfile(PathBuf),
    #[error("the profile {} is empty or cut short; the disk may have been full", .0.display())]
    CutShort(PathBuf),
    #[error(
        "{} is a version {version} profile, and this tfrelay reads up to version {}; upgrade tfrelay",
        path.display(),
        profile::VERSION
    )]
    LaterVersion { path: PathBuf, version: u64 },
    #[error("{} is damaged: it has a line of more than 4 MiB", .0.display())]
    LongLine(PathBuf),
}

#[derive(Default)]
pub struct Recording {
    pub header: Header,
    pub direct: Option<String>,
    pub blocks: Vec<Block>,
    pub modules: Vec<ModuleCall>,
    pub package_checks: Vec<PackageCheck>,
    pub providers: Vec<Provider>,
    pub core_start_us: u64,
    /// Core's CPU time at moments of the run. Neither ever falls.
    pub samples: Vec<(u64, u64)>,
    pub process_starts: Vec<ProcessStart>,
    pub process_ends: Vec<ProcessEnd>,
    pub schemas: Vec<Schema>,
    /// In order of start.
    pub calls: Vec<Call>,
    pub own_calls: Vec<Call>,
    /// By number, until their ends are read.
    started_calls: HashMap<u32, Call>,
    /// In order of start.
    pub requests: Vec<ApiRequest>,
    /// The number of each caller's call, where that is known.
    pub callers: HashMap<u32, u32>,
    lifted: u32,
    pub service_rates: Vec<ServiceRate>,
    pub recent_plans: u32,
    pub no_read_ahead: Option<String>,
    /// By the number of the calls' arguments.
    pub origins: HashMap<u32, Origin>,
    pub instances: Instances,
    pub state_pulls: Vec<StateRead>,
    pub state_bytes: u64,
    pub notes: Vec<(String, String)>,
    pub remote_cache: Option<RemoteCache>,
    pub end: Option<End>,
    /// Up to the last record, when the run was interrupted.
    pub wall_us: u64,
    pub damaged_lines: u64,
}

/// What the first line of every version has.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Signature {
    Run { format: String, version: u64 },
}

struct ProfileLines<'a>(&'a Path, BufReader<File>);

impl<'a> ProfileLines<'a> {
    /// Reads the first.
    fn open(path: &'a Path) -> Result<(Self, Header), ProfileError> {
        let file =
            File::open(path).map_err(|cause| ProfileError::Unreadable(path.into(), cause))?;
        let (mut lines, mut first) = (Self(path, BufReader::new(file)), Vec::new());
        lines.read(&mut first)?;
        Ok((lines, parse_header(&first, path)?))
    }

    fn read(&mut self, line: &mut Vec<u8>) -> Result<usize, ProfileError> {
        line.clear();
        let read = self.1.by_ref().take(LONGEST_LINE).read_until(b'\n', line);
        read.map_err(|cause| ProfileError::Unreadable(self.0.into(), cause))
    }
}

pub fn read_header(path: &Path) -> Result<Header, ProfileError> {
    Ok(ProfileLines::open(path)?.1)
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self, ProfileError> {
        let ((mut lines, header), mut line) = (ProfileLines::open(path)?, Vec::new());
        let mut recording = Self {
            header,
            ..Self::default()
        };
        while lines.read(&mut line)? > 0 {
            if line.len() as u64 == LONGEST_LINE {
                return Err(ProfileError::LongLine(path.into()));
            }
            match serde_json::from_slice(&line) {
                Ok(record) => recording.add(record),
                Err(_) => recording.damaged_lines += u64::from(is_damaged(&line)),
            }
        }
        recording.put_in_order();
        Ok(recording)
    }

    fn add(&mut self, record: Record) {
        let (latest, other_time) = times(&record);
        if latest.max(other_time) > LONGEST_TIME {
            self.damaged_lines += 1;
            return;
        }
        self.wall_us = self.wall_us.max(latest);
        match record {
            Record::Run(_) => self.damaged_lines += 1,
            Record::Direct { reason } => self.direct = Some(reason),
            Record::Block(block) => self.blocks.push(block),
            Record::Module(module) => self.modules.push(module),
            Record::PackageCheck(check) => self.package_checks.push(check),
            Record::Provider(provider) => self.providers.push(provider),
            Record::CoreStart { at_us } => {
                self.core_start_us = at_us;
                self.samples.push((at_us, 0));
            }
            Record::CoreSample { at_us, cpu_us } => self.samples.push((at_us, cpu_us)),
            Record::ProcessStart(start) => self.process_starts.push(start),
            Record::ProcessEnd(end) => self.process_ends.push(end),
            Record::StateRead(pull) => self.state_pulls.push(pull),
            Record::OwnCall(call) => self.own_calls.push(call.within_bounds()),
            Record::NoReadAhead { reason } => self.no_read_ahead = Some(reason),
            Record::Lifted { parallelism } => self.lifted = parallelism,
            Record::Schema(schema) => self.schemas.push(schema),
            Record::Call(call) => self.calls.push(call.within_bounds()),
            Record::CallStart(call) => drop(self.started_calls.insert(call.number, call)),
            Record::Request(request) => self.requests.push(request),
            Record::Caller { caller, call } => drop(self.callers.insert(caller, call)),
            Record::ServiceRate(rate) => self.service_rates.push(rate),
            Record::RecentPlans { count } => self.recent_plans = count,
            Record::RemoteCache(remote) => self.remote_cache = Some(remote),
            Record::Origin(origin) => drop(self.origins.insert(origin.arguments, origin)),
            Record::Instances(mut instances) => {
                self.instances.some.append(&mut instances.some);
                self.instances.none.append(&mut instances.none);
            }
            Record::StateSize { bytes } => self.state_bytes = bytes,
            Record::Note { subject, text } => self.notes.push((subject, text)),
            Record::End(end) => self.end = Some(end),
        }
    }

    /// The requests that are known to be this call's, or those of the read ahead that answered it.
    pub fn requests_of(&self, call: &Call) -> Vec<&ApiRequest> {
        let ahead = self.own_calls.iter().filter(|it| {
            call.address.is_some() && (&it.address, &it.method) == (&call.address, &call.method)
        });
        let numbers = Vec::from_iter(ahead.chain([call]).map(|it| it.number));
        let call_of = |request: &ApiRequest| self.callers.get(&request.caller);
        let is_its = |it: &&ApiRequest| call_of(it).is_some_and(|call| numbers.contains(call));
        self.requests.iter().filter(is_its).collect()
    }

    fn put_in_order(&mut self) {
        for call in &self.calls {
            self.started_calls.remove(&call.number);
        }
        for (_, mut call) in self.started_calls.drain() {
            call.duration_us = self.wall_us - call.start_us;
            (call.status, call.unfinished) = (0, true);
            self.calls.push(call.within_bounds());
        }
        self.requests.sort_by_key(|request| request.start_us);
        for call in self.calls.iter_mut().filter(|call| call.address.is_none()) {
            let origin = call.arguments.and_then(|number| self.origins.get(&number));
            call.address = origin.and_then(|origin| origin.address.clone());
        }
        self.calls.sort_by_cached_key(|call| call.start_us);
        self.drop_unsent_retries();
        self.process_starts.sort_by_key(|start| start.process);
        self.samples.sort_unstable();
        let mut highest = 0;
        for (_, cpu_us) in &mut self.samples {
            highest = highest.max(*cpu_us);
            *cpu_us = highest;
        }
    }

    /// Azure's log announces a retry before the wait for it. If the call times out in that wait,
    /// the retry is never sent. So one that got no answer counts only if a call outlasted its wait.
    fn drop_unsent_retries(&mut self) {
        let calls = self.calls.iter().chain(&self.own_calls);
        let spans = calls.map(|it| (&it.provider, it.start_us, it.start_us + it.duration_us));
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable();
        for next in 1..spans.len() {
            if spans[next - 1].0 == spans[next].0 {
                spans[next].2 = spans[next].2.max(spans[next - 1].2);
            }
        }
        self.requests.retain(|it| {
            let announced = (&it.provider, it.start_us.saturating_sub(it.backoff_us));
            let earlier = &spans[..spans.partition_point(|span| (span.0, span.1) <= announced)];
            let is_over =
                |span: &(&String, u64, u64)| *span.0 == it.provider && span.2 < it.start_us;
            it.status != 0 || it.backoff_us == 0 || !earlier.last().is_some_and(is_over)
        });
    }

    pub fn core_exit_us(&self) -> u64 {
        let exit = self.end.as_ref().map(|end| end.core_exit_us);
        let exit = exit.filter(|&exit| exit > 0).unwrap_or(self.wall_us);
        exit.max(self.core_start_us)
    }

    /// How many calls core could make at once.
    pub fn slots(&self) -> u32 {
        self.parallelism().max(self.lifted)
    }

    /// Names `-parallelism` only with a number that the user knows.
    pub fn slots_name(&self) -> String {
        match self.slots() {
            slots if slots == self.parallelism() => format!("-parallelism={slots}"),
            slots => format!("tfrelay's bound of {slots}"),
        }
    }

    /// Whether the user set a limit. Without one, `--fast` holds calls back too.
    pub fn has_limits(&self) -> bool {
        let mut settings = self.header.settings.iter();
        settings.any(|it| !it.limits.is_empty() || !it.shared_limits.is_empty())
    }

    /// When core told its providers to stop, which it does when it gets a signal.
    pub fn stopped_us(&self) -> Option<u64> {
        let is_stop = |call: &&Call| matches!(&*call.method, "Stop" | "StopProvider");
        self.calls.iter().find(is_stop).map(|call| call.start_us)
    }

    /// The user's, or core's default.
    pub fn parallelism(&self) -> u32 {
        self.header.parallelism.max(1)
    }

    /// The CPU time that core used between two moments, interpolated between samples.
    pub fn core_cpu(&self, from_us: u64, to_us: u64) -> u64 {
        self.cpu_at(to_us).saturating_sub(self.cpu_at(from_us))
    }

    fn cpu_at(&self, at_us: u64) -> u64 {
        let next = self.samples.partition_point(|&(at, _)| at <= at_us);
        let (before, after) = self.samples.split_at(next);
        match (before.last(), after.first()) {
            (Some(&(from, low)), Some(&(to, high))) => {
                low + ((high - low) as f64 * (at_us - from) as f64 / (to - from) as f64) as u64
            }
            (Some(&(_, cpu_us)), None) => cpu_us,
            (None, _) => 0,
        }
    }
}

fn parse_header(line: &[u8], path: &Path) -> Result<Header, ProfileError> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let version = match serde_json::from_slice(line) {
        Ok(Signature::Run { format, version }) if format == profile::FORMAT => version,
        Err(error) if error.is_eof() => return Err(ProfileError::CutShort(path.into())),
        _ => return Err(ProfileError::NotAProfile(path.into())),
    };
    if version > u64::from(profile::VERSION) {
        let path = path.into();
        return Err(ProfileError::LaterVersion { path, version });
    }
    match serde_json::from_slice(line) {
        Ok(Record::Run(header)) => Ok(*header),
        _ => Err(ProfileError::NotAProfile(path.into())),
    }
}

/// A line that is no known record may be a later tfrelay's, or the last of an interrupted run.
fn is_damaged(line: &[u8]) -> bool {
    line.ends_with(b"\n")
        && !line.trim_ascii().is_empty()
        && serde_json::from_slice::<IgnoredAny>(line).is_err()
}

/// The latest moment that a record speaks of, and the longest other time in it.
fn times(record: &Record) -> (u64, u64) {
    match record {
        Record::PackageCheck(check) => (check.start_us.saturating_add(check.duration_us), 0),
        Record::ProcessStart(start) => (start.start_us.saturating_add(start.duration_us), 0),
        Record::StateRead(pull) => (pull.start_us.saturating_add(pull.duration_us), 0),
        Record::Request(request) => (request.end_us(), request.backoff_us),
        Record::Call(call) | Record::OwnCall(call) | Record::CallStart(call) => (
            call.start_us.saturating_add(call.duration_us),
            call.saved_us.max(call.limited_us),
        ),
        Record::CoreStart { at_us } => (*at_us, 0),
        Record::CoreSample { at_us, cpu_us } => (*at_us, *cpu_us),
        Record::ProcessEnd(end) => (end.at_us, end.cpu_us),
        Record::End(end) => (end.at_us.max(end.core_exit_us), end.core_cpu_us),
        _ => (0, 0),
    }
}
