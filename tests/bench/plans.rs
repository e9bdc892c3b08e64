//! The main table, the trusted cache, the plan cache, and the cost of recording.

use tfrelay_tests::Core;

use crate::case::{Case, Source, Variant, Workload};
use crate::timing::{against, median, seconds};
use crate::{Options, Row};

const VARIANTS: &[&str] = &["direct", "cold", "warm", "served"];
const FAST: &[&str] = &[
    "direct",
    "first run with --fast",
    "default options, warm",
    "warm with --fast",
];
const PLAN_CACHE: &[&str] = &[
    "direct",
    "first run",
    "default options, warm",
    "repeated with --cache-plan",
];
const RECORDING: &[&str] = &["pairs", "not recorded", "recorded", "added"];
const EXAMPLES: [&str; 6] = [
    "queues",
    "aliases",
    "large-set",
    "fan-out",
    "for-each-expression",
    "no-op-apply",
];

pub fn rows() -> Vec<Row> {
    let queues = Workload::example("queues");
    let mut workloads = Vec::new();
    for name in EXAMPLES {
        workloads.push((format!("plan/{name}"), Workload::example(name)));
    }
    workloads.push(("plan/queues-1000".into(), queues.clone().sized(1000)));
    for name in EXAMPLES {
        let mut workload = Workload::example(name);
        if name == "aliases" {
            (workload.source, workload.size) = (Source::Aliases, Some(10));
        }
        workload.size = workload.size.map(|size| size * 10);
        workloads.push((format!("plan-x10/{name}"), workload));
    }
    let mut validate = queues.clone();
    validate.command = "validate";
    workloads.push(("validate/queues".into(), validate.clone()));

    let mut rows = Vec::new();
    for (name, workload) in workloads {
        for core in Core::CURRENT {
            let mut workload = workload.clone();
            workload.core = core;
            let name = format!("{name}/{}", core.name());
            let variants = [
                Variant::Direct,
                Variant::Cold(""),
                Variant::Warm(""),
                Variant::Served,
            ];
            rows.push(Row::new(name, VARIANTS, move |options| {
                cells(Case::new(&workload, options).compare(variants))
            }));
        }
    }
    for workload in [queues.clone(), validate] {
        let name = format!("trust-cache/{}-queues", workload.command);
        let variants = [
            Variant::Direct,
            Variant::Cold("--fast"),
            Variant::Warm(""),
            Variant::Warm("--fast"),
        ];
        rows.push(Row::new(name, FAST, move |options| {
            cells(Case::new(&workload, options).compare(variants))
        }));
    }
    let mut sets = vec![("large-set".to_owned(), Workload::example("large-set"))];
    for (suffix, stored) in [("", false), ("-with-state", true)] {
        for provider in ["sdk", "framework"] {
            let mut workload = queues.clone().sized(999);
            workload.source = Source::Set(provider, stored);
            sets.push((format!("{provider}-999{suffix}"), workload));
        }
    }
    rows.extend(sets.into_iter().map(|(name, workload)| {
        let caching = "--cache-plan *";
        let variants = [
            Variant::Direct,
            Variant::Cold(caching),
            Variant::Warm(""),
            Variant::Warm(caching),
        ];
        let measure =
            move |options: &Options| cells(Case::new(&workload, options).compare(variants));
        Row::new(format!("plan-cache/{name}"), PLAN_CACHE, measure)
    }));
    rows.push(Row::new("recording", RECORDING, recording));
    rows
}

fn cells([direct, relayed @ ..]: [Option<f64>; 4]) -> Vec<String> {
    let relayed = relayed.map(|time| against(direct, time));
    [seconds(direct)].into_iter().chain(relayed).collect()
}

/// The difference is smaller than the drift between runs, so the runs come in alternating pairs.
fn recording(options: &Options) -> Vec<String> {
    let pairs = 4 * options.repeats;
    let mut case = Case::new(&Workload::example("queues").sized(1000), options);
    case.warm_up();
    let mut run = |recorded: bool| {
        let mut command = case.project.relayed_command("", &case.arguments);
        if !recorded {
            command.env("TFRELAY_PROFILE", "/dev/null");
        }
        case.run(command).unwrap()
    };
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for pair in 0..pairs {
        for recorded in [pair % 2 == 0, pair % 2 == 1] {
            let times = if recorded { &mut with } else { &mut without };
            times.push(run(recorded));
        }
    }
    let added = with
        .iter()
        .zip(&without)
        .map(|(a, b)| 100.0 * (a / b - 1.0));
    let added = format!("{:+.1}%", median(added.collect()));
    let [without, with] = [without, with].map(|times| seconds(Some(median(times))));
    vec![pairs.to_string(), without, with, added]
}
