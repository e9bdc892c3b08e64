//! Memory: tfrelay's own, the whole process tree's, and that of a large report.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use tfrelay_tests::{Core, Project, Running, Server, tfrelay_binary, write_large_profile};

use crate::case::{Case, Workload, aliases, comparable};
use crate::timing::{in_turns, seconds};
use crate::{Options, Row};

const OWN: &[&str] = &["tfrelay's peak RSS, cold", "warm"];
const TREE: &[&str] = &["peak PSS of all processes, direct", "relayed, warm"];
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
