//! The no-change plan of a deployed stack, whose time goes to waiting for reads.

use serde_json::Value;
use tfrelay_tests::{Core, Project, Server};

use crate::case::comparable;
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "direct, -parallelism=50",
    "relayed",
    "relayed, -parallelism=50",
    "--fast",
    "relayed, -refresh=false",
    "requests: direct, --fast",
    "read ahead",
    "the report's estimate",
    "tfrelay's memory",
];
/// tfrelay's options, if it is used, and core's.
const VARIANTS: [(Option<&str>, &str); 6] = [
    (None, ""),
    (None, "-parallelism=50"),
    (Some(""), ""),
    (Some(""), "-parallelism=50"),
    (Some("--fast"), ""),
    (Some(""), "-refresh=false"),
];

pub const FAR: &str = "-delay 100ms";

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for core in Core::CURRENT {
        let name = |workload| format!("refresh/{workload}/{}", core.name());
        for (workload, size, api) in [("services", 20, FAR), ("services-x10", 200, FAR)] {
            rows.push(Row::new(name(workload), COLUMNS, move |options| {
                let (project, [api, _moto]) = services(core, size, api, options);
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
    rows
}

/// Deployed, with the distant API and the mock behind it.
pub fn services(core: Core, size: u64, api: &str, options: &Options) -> (Project, [Server; 2]) {
    let mut project = Project::example(core, "services", Some(options.scaled(size)));
    let moto = Server::moto();
    project.use_aws_proxy(&moto);
    timed(
        &mut project.relayed_command("", "apply -auto-approve -parallelism=100"),
        options,
    )
    .unwrap();
    // The mock leaves a few values to be read back.
    timed(
        &mut project.relayed_command("--fast", "apply -auto-approve"),
        options,
    )
    .unwrap();
    let api = Server::faraway(&moto, api);
    project.use_aws_proxy(&api);
    (project, [api, moto])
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
    // This fills the cache, and the distant API's memory.
    let first = timed(
        &mut project.relayed_command("--fast", "plan -no-color"),
        options,
    )
    .unwrap();
    let expected = comparable(&first.stdout);
    let mut facts = [(); 5].map(|()| "-".to_owned());
    let times = in_turns(options, VARIANTS, |(relay, flag)| {
        let arguments = format!("plan -no-color {flag}");
        let mut command = match relay {
            Some(relay) => project.relayed_command(relay, &arguments),
            None => project.direct_command(&arguments),
        };
        api.map(Server::stats);
        let run = timed(&mut command, options)?;
        assert!(
            flag == "-refresh=false" || comparable(&run.stdout) == expected,
            "the output differs"
        );
        match (relay, flag) {
            (None, "") => facts[0] = requests().unwrap_or("-".into()),
            (Some(""), "") => {
                let estimate = advised(&report(project), "would take about ", " instead");
                facts[3] = estimate.unwrap_or("-".into());
            }
            (Some("--fast"), _) => {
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
    let [direct, others @ ..] = times;
    let [direct_requests, fast_requests, rest @ ..] = facts;
    let cells = [seconds(direct)]
        .into_iter()
        .chain(others.map(|time| against(direct, time)));
    cells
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
