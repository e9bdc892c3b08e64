//! The no-change plan of a deployed stack, whose time goes to waiting for reads.

use serde_json::Value;
use tfrelay_tests::{Core, Project, Server};

use crate::Column::{self, Default, Direct, First, Later, Unrefreshed, WideDefault, WideDirect};
use crate::case::comparable;
use crate::deployment::{Deployment, Stack, forget};
use crate::scenario::Scenario;
use crate::timing::{Times, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "direct, -parallelism=50",
    "relayed",
    "relayed, -parallelism=50",
    "--fast, first run",
    "--fast",
    "relayed, -refresh=false",
    "requests: direct, --fast",
    "read ahead",
    "the report's estimate",
    "tfrelay's memory",
];
const TIMED: [Column; 7] = [
    Direct,
    WideDirect,
    Default,
    WideDefault,
    First,
    Later,
    Unrefreshed,
];

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for core in Core::CURRENT {
        let name = |workload| format!("refresh/{workload}/{}", core.name());
        for (workload, size) in [("services", 20), ("services-x10", 200)] {
            rows.push(Row::new(name(workload), COLUMNS, move |options| {
                let Deployment { api, project } = Stack::Services(size).deployed(core, options);
                measure(&project, Some(&api), options)
            }));
        }

        let measure = move |options: &Options| independent(core, options);
        rows.push(Row::new(name("independent-1000"), COLUMNS, measure));
        rows.push(Row::new(name("chain-20"), COLUMNS, move |options| {
            let link = |n: u64| {
                let name = n
                    .checked_sub(1)
                    .map_or("first".into(), |n| format!("${{sdk_thing.t{n}.name}}-"));
                format!("resource \"sdk_thing\" \"t{n}\" {{ name = \"{name}\" }}\n")
            };
            fixtures(
                core,
                &String::from_iter((0..options.scaled(20)).map(link)),
                options,
            )
        }));
    }
    let data_sources = Scenario {
        columns: &[Direct, Default, First, Later],
        ..Scenario::new(Stack::DataSources(120), "-delay 1s")
    };
    rows.push(data_sources.row("refresh/data-sources"));
    rows
}

/// In blocks of 25. Core's own work on one block grows with the square of its instances, and would
/// hide the reads.
fn independent(core: Core, options: &Options) -> Vec<String> {
    let block = |n| {
        let name = format!("{n}-${{count.index}}");
        format!("resource \"sdk_thing\" \"t{n}\" {{\n count = 25\n name = \"{name}\"\n}}\n")
    };
    let main = String::from_iter((0..options.scaled(40)).map(block));
    fixtures(core, &main, options)
}

fn fixtures(core: Core, main: &str, options: &Options) -> Vec<String> {
    let mut project = Project::with(core, main);
    project.unset("FIXTURE_JOURNAL");
    timed(
        &mut project.relayed_command("", "apply -auto-approve"),
        options,
    )
    .unwrap();
    project.env("FIXTURE_RULES", "ReadResource:sleep=200ms");
    // tfrelay doesn't know that the fixtures retry, so without this --fast stays within -parallelism.
    project.env("TFRELAY_LIMIT", "sdk=256");
    measure(&project, None, options)
}

fn measure(project: &Project, api: Option<&Server>, options: &Options) -> Vec<String> {
    let requests = || requests(api?);
    let (mut expected, mut is_warm) = (None, false);
    let mut facts = [(); 5].map(|()| "-".to_owned());
    let times = Times::of(options, &TIMED, &TIMED, |column| {
        let (relay, flag) = match column {
            Direct => (None, ""),
            WideDirect => (None, "-parallelism=50"),
            Default => (Some(""), ""),
            WideDefault => (Some(""), "-parallelism=50"),
            Unrefreshed => (Some(""), "-refresh=false"),
            _ => (Some("--fast"), ""),
        };
        if column == First {
            forget(project, &project.cache_directory(), options);
        } else if relay.is_some() && !is_warm {
            timed(&mut project.relayed_command("--fast", "plan"), options)?;
        }
        is_warm |= relay.is_some();
        let arguments = format!("plan -no-color {flag}");
        let mut command = match relay {
            Some(relay) => project.relayed_command(relay, &arguments),
            None => project.direct_command(&arguments),
        };
        api.map(Server::stats);
        let run = timed(&mut command, options)?;
        let output = comparable(&run.stdout);
        assert!(
            column == Unrefreshed || output == *expected.get_or_insert_with(|| output.clone()),
            "the output differs"
        );
        match column {
            Direct => facts[0] = requests().unwrap_or("-".into()),
            Default => {
                let estimate = advised(&report(project), "would take about ", " instead");
                facts[3] = estimate.unwrap_or("-".into());
            }
            Later => {
                let report = report(project);
                let ahead = &report["shortcuts"]["read_ahead"];
                facts[1] = requests().unwrap_or("-".into());
                facts[2] = format!("{} of {}", ahead["used"], ahead["core_reads"]);
                facts[4] = format!(
                    "{} MiB",
                    report["processes"][1]["peak_bytes"].as_u64()? >> 20
                );
            }
            _ => {}
        }
        Some(run.seconds)
    });
    let [direct_requests, fast_requests, rest @ ..] = facts;
    TIMED
        .map(|column| times.cell(column))
        .into_iter()
        .chain([format!("{direct_requests}, {fast_requests}")])
        .chain(rest)
        .collect()
}

/// How many the API has had since it was last asked.
fn requests(api: &Server) -> Option<String> {
    Some(api.stats()["requests"].to_string())
}

fn report(project: &Project) -> Value {
    project.tfrelay("report ../profile --format json").json()
}

/// What a finding's advice says between two texts.
fn advised(report: &Value, before: &str, after: &str) -> Option<String> {
    let mut advice = report["findings"]
        .as_array()?
        .iter()
        .flat_map(|finding| finding["advice"].as_str());
    let (_, rest) = advice.find_map(|advice| advice.split_once(before))?;
    Some(rest.split_once(after)?.0.into())
}
