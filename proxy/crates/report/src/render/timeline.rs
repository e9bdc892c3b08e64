//! The data behind the page's timeline, kept compact because a run may have 100,000 calls.
//! `page/timeline.js` declares the same types.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use strum::IntoEnumIterator;
use tfrelay_profile::{Call, OwnCallKind, ReadAheadOutcome, Shortcut};

use crate::analysis::Analysis;
use crate::api::{self, ApiService};
use crate::measure::account::Part;
use crate::measure::addresses::Addresses;
use crate::measure::was_sent;
use crate::recording::Recording;
use crate::units::{printable, short_provider};

#[derive(Serialize)]
struct Timeline<'a> {
    wall: u64,
    parallelism: u32,
    limit: String,
    parts: Vec<&'static str>,
    walks: Vec<(&'static str, u64, u64)>,
    samples: &'a [(u64, u64)],
    labels: Vec<Label>,
    lanes: Vec<TimelineLane>,
    services: Vec<ServiceRequests>,
    operations: Vec<String>,
}

/// What the bars that differ only in time have in common.
#[derive(Serialize)]
struct Label {
    part: usize,
    call: bool,
    name: String,
    /// A call's resource, as "Slowest resources" names it, or else its function or provider.
    subject: String,
    outcome: String,
    /// Whether a provider worked on it.
    sent: bool,
}

#[derive(Serialize)]
struct TimelineLane {
    name: String,
    /// Start, duration, wait, label and the call's number, in order of start.
    bars: Vec<[u64; 5]>,
}

#[derive(Serialize)]
struct ServiceRequests {
    name: String,
    /// Start, duration, back-off, operation, 1 if refused or 2 if failed, and its call's number or 0.
    requests: Vec<[u64; 6]>,
}

/// tfrelay's own work comes first, then each provider's cache and its processes.
type LaneKey<'a> = Option<(&'a str, Track)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Cache,
    /// Core's calls that a part of `--fast` answered.
    Shortcuts,
    Process(u32),
}

pub fn json(recording: &Recording, analysis: &Analysis) -> String {
    let mut labels = Vec::new();
    let mut add_label = |label| {
        labels.push(label);
        labels.len() as u64 - 1
    };
    let mut lanes: BTreeMap<LaneKey, Vec<[u64; 5]>> = BTreeMap::new();
    for check in &recording.package_checks {
        let label = add_label(chore(Part::PackageChecks, "package check", &check.provider));
        let bar = [check.start_us, check.duration_us, 0, label, 0];
        lanes.entry(None).or_default().push(bar);
    }
    for start in &recording.process_starts {
        let label = add_label(chore(Part::ProviderStarts, "start", &start.provider));
        let lane = lanes.entry(Some((&start.provider, Track::Process(start.process))));
        let bar = [start.start_us, start.duration_us, 0, label, 0];
        lane.or_default().push(bar);
    }
    for pull in &recording.state_pulls {
        let label = add_label(chore(Part::StatePull, "state pull", "tfrelay's own"));
        let bar = [pull.start_us, pull.duration_us, 0, label, 0];
        lanes.entry(None).or_default().push(bar);
    }
    let addresses = Addresses::of(recording);
    let mut known = HashMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        let what = (&call.provider, &call.method, &call.type_name, &call.address);
        let ending = (call.cache, call.went_wrong(), outcome(call));
        let key = (
            what,
            addresses.narrowed(call),
            &call.function,
            call.mode,
            ending,
        );
        let new = || add_label(describe(call, &addresses));
        let label = *known.entry(key).or_insert_with(new);
        let track = match (call.process, call.shortcut) {
            (Some(number), _) => Track::Process(number),
            (None, Some(_)) => Track::Shortcuts,
            (None, None) => Track::Cache,
        };
        let (wait, number) = (call.waited_us + call.limited_us, call.number.into());
        let lane = lanes.entry(Some((&call.provider, track))).or_default();
        lane.push([call.start_us, call.duration_us, wait, label, number]);
    }
    let lanes = lanes.into_iter().map(|(key, mut bars)| {
        bars.sort_unstable();
        let name = printable(&lane_name(key));
        TimelineLane { name, bars }
    });
    let walks = analysis.walks.iter();
    let walks = walks.map(|walk| (walk.walk.into_str(), walk.start_ms.0, walk.wall_ms.0));
    let (services, operations) = requests(recording, analysis);
    let timeline = Timeline {
        services,
        operations,
        wall: recording.wall_us.max(1),
        parallelism: recording.slots(),
        limit: match recording.slots() {
            slots if slots > recording.parallelism() => format!("bound of {slots}"),
            _ => recording.slots_name(),
        },
        parts: Part::iter().map(Into::into).collect(),
        walks: walks.collect(),
        samples: &recording.samples,
        lanes: lanes.collect(),
        labels,
    };
    // These types hold nothing that JSON can't express.
    serde_json::to_string(&timeline).unwrap_or_default()
}

/// In the order of the table, which is by trouble.
fn requests(recording: &Recording, analysis: &Analysis) -> (Vec<ServiceRequests>, Vec<String>) {
    let (mut operations, mut known, mut services) = (Vec::new(), HashMap::new(), Vec::new());
    let mut by_service = api::by_service(recording);
    for ApiService {
        provider, service, ..
    } in &analysis.api_services
    {
        let requests = by_service.remove(&(provider, service)).unwrap_or_default();
        let requests = requests.into_iter().map(|it| {
            let outcome = it.problem().unwrap_or(format!("status {}", it.status));
            let text = format!("{service} {}, {outcome}", it.operation);
            let operation = *known.entry(text).or_insert_with_key(|text| {
                operations.push(printable(text));
                operations.len() as u64 - 1
            });
            let call = recording.callers.get(&it.caller).map_or(0, |&n| n.into());
            let trouble = u64::from(it.throttled) + 2 * u64::from(it.failed());
            [
                it.start_us,
                it.duration_us,
                it.backoff_us,
                operation,
                trouble,
                call,
            ]
        });
        services.push(ServiceRequests {
            name: printable(&api::service_name(provider, service)),
            requests: requests.collect(),
        });
    }
    (services, operations)
}

fn lane_name(key: LaneKey) -> String {
    let Some((provider, track)) = key else {
        return "tfrelay".into();
    };
    let name = provider.rsplit('/').next().unwrap_or(provider);
    match track {
        Track::Process(number) => format!("{name} #{number}"),
        Track::Shortcuts => format!("{name} --fast"),
        Track::Cache => format!("{name} cache"),
    }
}

fn chore(part: Part, name: &str, provider: &str) -> Label {
    Label {
        part: part.position(),
        call: false,
        name: name.into(),
        subject: printable(short_provider(provider)),
        outcome: String::new(),
        sent: false,
    }
}

fn describe<'a>(call: &'a Call, addresses: &Addresses<'a>) -> Label {
    let subject = match call.type_name.as_str() {
        "" if !call.function.is_empty() => call.function.clone(),
        "" => short_provider(&call.provider).into(),
        _ => addresses.origin(call).to_string(),
    };
    let failed = if call.went_wrong() { ", failed" } else { "" };
    Label {
        part: Part::from(call.phase).position(),
        call: call.purpose.is_none(),
        name: printable(&call.method),
        subject: printable(&subject),
        outcome: outcome(call) + failed,
        sent: was_sent(call),
    }
}

fn outcome(call: &Call) -> String {
    let outcome = match (call.fate, call.purpose, call.shortcut) {
        (.., Some(Shortcut::Reused)) => "reused from an earlier plan".into(),
        _ if call.unfinished => "unfinished".into(),
        (Some(ReadAheadOutcome::Used), ..) => "made ahead, and used".into(),
        (Some(fate), ..) => format!("made ahead, and dropped ({})", fate.into_str()),
        (None, Some(OwnCallKind::ReadAhead), _) => "to be made ahead, but never sent".into(),
        (None, Some(OwnCallKind::Piece), _) => format!("a piece, {}", call.cache.into_str()),
        (None, Some(OwnCallKind::IdentityCheck), _) => "made to check the caller's identity".into(),
        (None, None, Some(Shortcut::IdentityCheck)) => "answered from the identity check".into(),
        (None, None, Some(Shortcut::ReadAhead)) => "answered from a call made ahead".into(),
        (None, None, Some(Shortcut::Merged)) => "merged with an equal read".into(),
        (None, None, Some(Shortcut::Pieces)) => "answered from pieces".into(),
        (None, None, None) => call.cache.into_str().into(),
    };
    let held = match (call.was_held(), call.paced_us >= 1_000) {
        (true, _) => ", held back",
        (_, true) => ", paced",
        _ => "",
    };
    outcome + held
}
