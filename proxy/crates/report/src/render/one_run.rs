//! The sections of a report on one run.

use std::collections::BTreeMap;
use std::path::Path;

use tfrelay_profile::{CacheOutcome, RemoteState};

use super::api::api;
use super::calls::{resources, rpcs};
use super::shortcuts::shortcuts;
use super::{Content, ROWS, ReportDocument, Row, or_dash, short_table};
use crate::analysis::{Analysis, ProcessUsage};
use crate::measure::account::Part;
use crate::units::{Time, counted, moment, number, percent, ratio, short_provider, size};

pub fn one_run(run: &Analysis) -> ReportDocument {
    let mut document = ReportDocument::new(title(run), vec![location(run), overview(run)]);
    document.lead.extend(caveats(run));
    if run.direct.is_none() {
        document.add("Where the time went", [account(run), walks(run)]);
        document.add("Findings", findings(run));
        document.add("API requests", api(run));
        document.add(
            "Shortcuts and limits",
            shortcuts(&run.shortcuts, run.wall_ms),
        );
        document.add("Calls in flight", concurrency(run));
        document.add("Slowest resources", resources(run));
        document.add("Provider calls", rpcs(run));
        document.add("Cache", cache(run));
        document.add("Processes", processes(run));
    }
    let notes = run.notes.iter();
    let notes = notes.map(|note| Content::Paragraph(format!("{}: {}", note.subject, note.text)));
    document.add("Notes", notes);
    document.add("Other commands", other_commands(run));
    document
}

pub fn title(run: &Analysis) -> String {
    let command = format!("{} {}", run.core, run.command);
    let trouble = run.trouble().map(|trouble| format!(", {trouble}"));
    let title = match run.direct {
        Some(_) if run.wall_ms.0 == 0 => format!("{}: run direct", command.trim()),
        Some(_) => format!("{}: {}, run direct", command.trim(), run.wall_ms),
        None => format!("{}: {}", command.trim(), run.wall_ms),
    };
    title + &trouble.unwrap_or_default()
}

pub fn location(run: &Analysis) -> String {
    let directory = &run.location.directory;
    match run.location.workspace.as_str() {
        "" => format!("In {directory}; the profile doesn't name its workspace."),
        workspace => format!("In {directory}, workspace {workspace}."),
    }
}

pub fn remote_trouble(run: &Analysis) -> Option<String> {
    let state = run.cache.remote?.state;
    let fine = matches!(state, RemoteState::Fine | RemoteState::NotAsked);
    (!fine).then(|| format!("The remote cache {state}."))
}

pub fn caveats(run: &Analysis) -> Vec<String> {
    let mut caveats = Vec::new();
    if let Some(reason) = &run.direct {
        let reason = reason.trim_end_matches('.');
        let known = match run.wall_ms.0 {
            0 => "nothing was timed",
            _ => "only its wall time is known",
        };
        caveats.push(format!("Core ran without the relay, so {known}: {reason}."));
    }
    caveats.extend(remote_trouble(run));
    for why in run.state_pulls.iter().flat_map(|it| &it.failure) {
        let caveat = format!("tfrelay couldn't read the state, so it trimmed no schema: {why}.");
        caveats.push(caveat);
    }
    if run.interrupted {
        caveats.push(
            "The profile has no end: the run was killed or is still going, or the disk was \
             full. Calls that had been in flight for less than a second are missing."
                .into(),
        );
    }
    if run.damaged_lines > 0 {
        let lines = counted(run.damaged_lines, "damaged line");
        caveats.push(format!("This leaves out {lines} of the profile."));
    }
    caveats.extend(super::unreadable(&run.unreadable));
    caveats
}

fn overview(run: &Analysis) -> String {
    let mut sentences = vec![format!("Started {} UTC.", moment(run.started_unix_ms))];
    let exit = run.exit_code.filter(|&code| code != 0);
    sentences.extend(exit.map(|code| format!("Core exited with code {code}.")));
    sentences.extend(run.direct.is_none().then(|| cache_line(run)));
    sentences.join(" ")
}

fn other_commands(run: &Analysis) -> Vec<Content> {
    let others = &run.other_commands;
    let above = Path::new(&run.location.directory).parent();
    let above = above.unwrap_or(Path::new(""));
    let rows = others.iter().rev().take(ROWS).rev().map(|other| {
        let mut name = other.command.clone();
        if !other.location.is(&run.location) {
            name += &format!(" in {}", other.location.name_in(above));
        }
        let figures = [moment(other.started_unix_ms), or_dash(other.wall_ms)];
        Row::new(name, figures)
    });
    let columns = &["command", "started (UTC)", "wall time"];
    short_table(columns, rows, others.len(), "command")
}

pub fn cache_line(run: &Analysis) -> String {
    let calls = counted(run.cache.calls, "provider call");
    let (cached, saved) = (number(run.cache.cached), run.cache.saved_ms);
    match run.cache.cached {
        0 => format!("{calls}, none from the cache."),
        _ => format!("{calls}, {cached} from the cache, which saved providers {saved}."),
    }
}

fn account(run: &Analysis) -> Content {
    let row = |name, time: Time| Row::new(name, [time.to_string(), percent(time, run.wall_ms)]);
    let entries = run.account.largest_first().into_iter();
    let rows = entries.map(|entry| Row {
        bar: Some((entry.part, ratio(entry.time.0, run.wall_ms.0))),
        ..row(entry.part.into_str(), entry.time)
    });
    let rows = rows.chain([row("total", run.wall_ms)]);
    Content::table(&["part", "wall time", "share"], rows)
}

/// A test's many walks share one row for each kind.
fn walks(run: &Analysis) -> Content {
    let mut stages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for walk in &run.walks {
        stages.entry(walk.walk as u8).or_default().push(walk);
    }
    let rows = stages.into_values().map(|walks| {
        let (mut wall, mut core, mut cpu, mut calls) = (0, 0, 0, 0);
        for walk in &walks {
            wall += walk.wall_ms.0;
            core += walk.account.get(Part::Core).0;
            cpu += walk.core_cpu_ms.0;
            calls += walk.calls;
        }
        let name = match walks.len() {
            1 => walks[0].walk.into_str().into(),
            count => format!("{} ({count} walks)", walks[0].walk.into_str()),
        };
        let [wall, core, cpu] = [wall, core, cpu].map(|time| Time(time).to_string());
        Row::new(name, [wall, core, cpu, number(calls)])
    });
    let columns = &["walk", "wall time", "inside core", "core's CPU", "calls"];
    Content::table(columns, rows)
}

pub fn findings(run: &Analysis) -> Vec<Content> {
    if run.findings.is_empty() {
        let none = "None: no known pattern cost this run much time.";
        return vec![Content::Paragraph(none.into())];
    }
    run.findings.iter().cloned().map(Content::Finding).collect()
}

pub fn concurrency(run: &Analysis) -> [Content; 2] {
    let concurrency = &run.concurrency;
    let full = match concurrency.at_limit_ms {
        Time(0) => "never reached".into(),
        time => format!("reached for {time}"),
    };
    let sentence = format!(
        "{:.1} on average and {} at most, against {}. The limit was {full}, and no \
         call was in flight for {}.",
        concurrency.mean, concurrency.peak, concurrency.limit, run.core_ms,
    );
    let calls = sparkline(&concurrency.in_flight, concurrency.parallelism.into());
    let cpu = sparkline(&concurrency.core_cpus, 1.0);
    let course = Content::Course([("calls", calls), ("core's CPU", cpu)]);
    [Content::Paragraph(sentence), course]
}

fn sparkline(levels: &[f64], top: f64) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |level: &f64| BARS[((level / top).clamp(0.0, 1.0) * 8.0).ceil() as usize];
    levels.iter().map(bar).collect()
}

fn cache(run: &Analysis) -> Vec<Content> {
    let outcomes = run.cache.outcomes.iter().filter_map(|(outcome, &count)| {
        let name = match outcome {
            CacheOutcome::Live => "not cacheable",
            CacheOutcome::Miss => return None,
            CacheOutcome::Hit => "hit",
            CacheOutcome::RemoteHit => "hit in the remote cache",
            CacheOutcome::Merged => "merged with an equal call",
            CacheOutcome::Verified => "verified",
            CacheOutcome::Differed => "differed from the live answer",
        };
        Some(Row::new(name, [number(count)]))
    });
    let misses = run.cache.misses.iter();
    let misses = misses.map(|(why, &count)| Row::new(format!("miss: {why}"), [number(count)]));
    let mut items = vec![Content::table(
        &["outcome", "calls"],
        outcomes.chain(misses),
    )];
    for schema in &run.schemas {
        let (provider, whole) = (short_provider(&schema.provider), size(schema.whole_bytes));
        let served = size(schema.served_bytes);
        items.push(Content::Paragraph(match &schema.whole_because {
            Some(reason) => format!("Core got the whole schema of {provider}, {whole}: {reason}."),
            None => format!("The schema of {provider} was trimmed from {whole} to {served}."),
        }));
    }
    items
}

fn processes(run: &Analysis) -> Vec<Content> {
    let mut shown: Vec<&ProcessUsage> = run.processes.iter().collect();
    shown.sort_by_key(|process| (process.process.is_some(), std::cmp::Reverse(process.cpu_ms)));
    shown.truncate(ROWS);
    shown.sort_by_key(|process| process.process);
    let rows = shown.into_iter().map(|process| {
        let name = match process.process {
            Some(number) => format!("{} #{number}", short_provider(&process.name)),
            None => process.name.clone(),
        };
        let start = match process.spare {
            true => "spare".into(),
            false => or_dash(process.startup_ms),
        };
        let calls = or_dash(process.calls.map(number));
        let memory = or_dash(process.peak_bytes.map(size));
        Row::new(name, [start, calls, or_dash(process.cpu_ms), memory])
    });
    let columns = &["process", "start", "calls", "CPU", "peak memory"];
    short_table(columns, rows, run.processes.len(), "row")
}
