//! The second plan after an edit, with `--reuse-reads`.

use std::time::Duration;

use tfrelay_tests::{Core, Project, Server};

use crate::case::comparable;
use crate::deployment::{Deployment, FAR, Stack};
use crate::quotas::QUOTAS;
use crate::sets::{change_one, fixtures};
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "direct, -refresh=false",
    "--fast --reuse-reads",
    "its API requests",
    "of it: core",
    "providers",
    "tfrelay's memory",
];
const REUSE: &str = "--fast --reuse-reads 2h";
const PLAN: &str = "plan -no-color";

pub fn rows() -> Vec<Row> {
    let deployed = |(name, size, quotas): (&str, u64, &'static str)| {
        Row::new(format!("reuse/{name}"), COLUMNS, move |options| {
            let Deployment { api, project } =
                Stack::Services(size).deployed(Core::Terraform, options);
            api.set(&format!("{FAR} {quotas}"));
            measure(
                &project,
                Some(&api),
                |main| {
                    format!("{main}\nresource \"aws_sqs_queue\" \"added\" {{ name = \"added\" }}\n")
                },
                options,
            )
        })
    };
    let large_set = Row::new("reuse/framework-999", COLUMNS, |options| {
        measure(
            &fixtures(options.scaled(999), true)[0],
            None,
            change_one,
            options,
        )
    });
    [
        ("services", 20, ""),
        ("quotas", 20, QUOTAS),
        ("services-x10", 200, ""),
    ]
    .map(deployed)
    .into_iter()
    .chain([large_set])
    .collect()
}

fn measure(
    project: &Project,
    api: Option<&Server>,
    edit: impl Fn(&str) -> String,
    options: &Options,
) -> Vec<String> {
    timed(&mut project.relayed_command(REUSE, PLAN), options).unwrap();
    project.write("main.tf", edit(&project.read("main.tf")));
    let (mut expected, mut facts) = (None, Vec::new());
    let [direct, unrefreshed, reused] = in_turns(options, [0, 1, 2], |variant| {
        // The API regains its burst.
        std::thread::sleep(Duration::from_millis(1300));
        api.map(Server::stats);
        let run = match variant {
            0 => timed(&mut project.direct_command(PLAN), options)?,
            1 => {
                return Some(
                    timed(&mut project.direct_command("plan -refresh=false"), options)?.seconds,
                );
            }
            _ => timed(&mut project.relayed_command(REUSE, PLAN), options)?,
        };
        let output = comparable(&run.stdout);
        assert!(
            output == *expected.get_or_insert(output.clone()),
            "the output differs"
        );
        if variant == 2 {
            let report = project.tfrelay("report ../profile --format json").json();
            let processes = report["processes"].as_array().unwrap();
            let cpu = |processes: &[serde_json::Value]| {
                Some(
                    processes
                        .iter()
                        .flat_map(|it| it["cpu_ms"].as_f64())
                        .sum::<f64>()
                        / 1e3,
                )
            };
            facts = vec![
                api.map_or("-".into(), |api| api.stats()["requests"].to_string()),
                format!("{} CPU", seconds(cpu(&processes[..1]))),
                format!("{} CPU", seconds(cpu(&processes[2..]))),
                format!("{} MiB", processes[1]["peak_bytes"].as_u64()? >> 20),
            ];
        }
        Some(run.seconds)
    });
    [
        vec![
            seconds(direct),
            against(direct, unrefreshed),
            against(direct, reused),
        ],
        facts,
    ]
    .concat()
}
