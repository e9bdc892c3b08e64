//! Memory: tfrelay's own, the whole process tree's, and that of a large report.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use tfrelay_tests::{Core, Project, Running, Server, tfrelay_binary, write_large_profile};

use crate::case::{Case, Workload, aliases, comparable};
use crate::timing::{against, in_turns, seconds};
use crate::{Options, Row};

const OWN: &[&str] = &["tfrelay's peak RSS, cold", "warm"];
const TREE: &[&str] = &["peak PSS of all processes, direct", "relayed, warm"];
const BOUNDED: &[&str] = &["direct", "relayed", "--max-processes 4", "its restarts"];
const REPORT: &[&str] = &["calls", "time", "peak RSS"];

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let queues = Workload::example("queues");
    for (name, workload) in [
        ("queues", queues.clone()),
        ("aliases", Workload::example("aliases")),
        ("queues-10000", queues.sized(10_000)),
    ] {
        let measure = move |options: &Options| own(options, &workload);
        rows.push(Row::new(format!("memory/{name}"), OWN, measure));
    }
    rows.push(Row::new("tree-memory/apply-30-aliases", TREE, apply));
    rows.push(Row::new("tree-memory/test-20-runs", TREE, test));
    for (name, count, shape) in [
        ("30", 30, Shape::Apart),
        ("100", 100, Shape::Apart),
        ("chain", 30, Shape::Chain),
        ("crosswise", 30, Shape::Crosswise),
    ] {
        let measure = move |options: &Options| bounded(options, options.scaled(count), shape);
        rows.push(Row::new(format!("max-processes/{name}"), BOUNDED, measure));
    }
    for format in ["text", "json", "markdown", "html"] {
        let measure = move |options: &Options| report(options, format);
        rows.push(Row::new(format!("report/{format}"), REPORT, measure));
    }
    rows
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.0} MiB", bytes as f64 / 1_048_576.0)
}

/// A `NAME: 123 kB` line of a process's file, in bytes; zero once the process has gone.
fn figure(pid: u32, file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    let kibibytes = value.and_then(|value| value.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0_u64) * 1024
}

fn own(options: &Options, workload: &Workload) -> Vec<String> {
    let mut case = Case::new(workload, options);
    let mut peak = || {
        case.run_relayed("").unwrap();
        let profile = case.project.profile();
        mebibytes(
            profile.records("end")[0]["relay_peak_bytes"]
                .as_u64()
                .unwrap(),
        )
    };
    vec![peak(), peak()]
}

/// Runs a command to its end, and returns the highest reading taken meanwhile and its output.
fn watch(mut command: Command, every: Duration, read: impl Fn(u32) -> u64) -> (u64, String) {
    let mut process = Running::spawn(&mut command);
    let mut peak = 0;
    while !process.has_exited() {
        peak = peak.max(read(process.pid()));
        std::thread::sleep(every);
    }
    (peak, process.wait().success().stdout.clone())
}

/// `reset` runs between the two commands.
fn tree(project: &Project, arguments: &str, reset: impl FnOnce()) -> Vec<String> {
    let all = |_| {
        let processes = project.processes().into_iter();
        processes
            .map(|(pid, _)| figure(pid, "smaps_rollup", "Pss:"))
            .sum()
    };
    let every = Duration::from_millis(100);
    project.relayed("validate").success();
    let (direct, expected) = watch(project.direct_command(arguments), every, all);
    reset();
    let (relayed, output) = watch(project.relayed_command("", arguments), every, all);
    assert!(project.profile().was_relayed(), "the run was direct");
    assert_eq!(comparable(&output), comparable(&expected));
    let ratio = relayed as f64 / direct as f64;
    let relayed = format!("{} ({ratio:.2} of direct)", mebibytes(relayed));
    vec![mebibytes(direct), relayed]
}

fn apply(options: &Options) -> Vec<String> {
    let group = ("aws_cloudwatch_log_group", r#"name = "group-NUMBER""#);
    let mut project = Project::with(Core::Terraform, &aliases(options.scaled(30), group));
    let moto = Server::moto();
    project.use_aws_endpoint(&moto);
    let before = project.snapshot();
    tree(&project, "apply -auto-approve -no-color", || {
        project.restore(&before);
        moto.request("POST", "/moto-api/reset", "");
    })
}

/// How the aliases depend on each other.
#[derive(Clone, Copy)]
enum Shape {
    Apart,
    /// Each is configured from the resource of the one before.
    Chain,
    /// Each has a second resource, which waits for the first of all.
    Crosswise,
}

/// Each cell has the time, and the peak of all processes' private memory.
fn bounded(options: &Options, count: u64, shape: Shape) -> Vec<String> {
    let mut main = aliases(count, ("aws_sqs_queue", r#"name = "queue""#));
    let all = Vec::from_iter((0..count).map(|it| format!("aws_sqs_queue.a{it}")));
    for number in 0..count as usize {
        let alias = format!("= \"a{number}\"\n");
        match shape {
            Shape::Chain if number > 0 => {
                let token = format!("{alias}  sts_region = {}.region\n", all[number - 1]);
                main = main.replace(&alias, &token);
            }
            Shape::Crosswise => {
                main += &format!(
                    "resource \"aws_sqs_queue\" \"b{number}\" {{\n provider = aws.a{number}\n depends_on = [{}]\n}}\n",
                    all.join(", ")
                )
            }
            _ => {}
        }
    }
    let project = Project::with(Core::Terraform, &main);
    project.relayed("validate").success();
    let private = |_| {
        let processes = project.processes().into_iter();
        processes
            .map(|(pid, _)| figure(pid, "status", "RssAnon:"))
            .sum()
    };
    let (mut peaks, mut expected, mut restarts) = ([0; 3], None, 0);
    let times = in_turns(options, [0, 1, 2], |variant| {
        let command = match variant {
            0 => project.direct_command("plan -no-color"),
            1 => project.relayed_command("", "plan -no-color"),
            _ => project.relayed_command("--max-processes 4", "plan -no-color"),
        };
        let start = Instant::now();
        let (peak, output) = watch(command, Duration::from_millis(100), private);
        let (time, output) = (start.elapsed().as_secs_f64(), comparable(&output));
        assert_eq!(expected.get_or_insert_with(|| output.clone()), &output);
        peaks[variant] = peak.max(peaks[variant]);
        if variant == 2 {
            let profile = project.profile();
            let calls = profile
                .records("call")
                .into_iter()
                .filter(|it| it["configured"] == true || it["method"] == "Configure");
            let processes = BTreeSet::from_iter(calls.filter_map(|it| it["process"].as_u64()));
            restarts = restarts.max(processes.len() as u64 - count);
        }
        Some(time)
    });
    let cell = |variant: usize| {
        let (memory, share) = (
            mebibytes(peaks[variant]),
            peaks[variant] as f64 / peaks[0] as f64,
        );
        match variant {
            0 => format!("{}, {memory}", seconds(times[0])),
            _ => format!(
                "{}, {memory} ({share:.2} of direct)",
                against(times[0], times[variant])
            ),
        }
    };
    vec![cell(0), cell(1), cell(2), restarts.to_string()]
}

fn test(options: &Options) -> Vec<String> {
    let project = Project::example(Core::Terraform, "queues", None);
    let run = |number| format!("run \"plan_{number}\" {{\n  command = plan\n}}\n");
    let runs: String = (0..options.scaled(20)).map(run).collect();
    project.write("main.tftest.hcl", runs);
    tree(&project, "test -no-color", || ())
}

fn report(options: &Options, format: &str) -> Vec<String> {
    let calls = options.scaled(100_000);
    let project = Project::new(Core::Terraform);
    write_large_profile(&project.path("profile"), calls);
    let mut highest = 0;
    let [time] = in_turns(options, [format], |format| {
        let command = project.command(tfrelay_binary(), &["report", "profile", "--format", format]);
        let start = Instant::now();
        let high_water = |pid| figure(pid, "status", "VmHWM:");
        let (peak, output) = watch(command, Duration::from_millis(1), high_water);
        let time = start.elapsed().as_secs_f64();
        assert!(output.contains("PlanResourceChange"));
        highest = peak.max(highest);
        Some(time)
    });
    vec![calls.to_string(), seconds(time), mebibytes(highest)]
}
