//! The metrics that a collector gets.

use tfrelay_tests::{Core, Profile, Project};

use super::THINGS;
use super::collector::Collector;
use super::receiver::Receiver;

const RUNS: &str = "tfrelay.run.duration";
const CALLS: &str = "rpc.client.call.duration";
const LOOKUPS: &str = "tfrelay.cache.lookups";

#[test]
fn they_add_up_across_runs_to_what_the_profiles_hold() {
    let collector = Receiver::start();
    let mut project = Project::with(Core::Terraform, THINGS);
    project.env("TFRELAY_TRUST_CACHE", "*");
    let mut records = Profile::default();
    let mut plan = |project: &mut Project, protocol| {
        collector.receive(project, "http", protocol);
        project.relayed("plan");
        records.0.extend(project.profile().0);
        collector.series()
    };
    plan(&mut project, "grpc");
    let series = plan(&mut project, "http/protobuf");
    assert_eq!(
        plan(&mut project, "grpc"),
        series,
        "a repeated run adds no series"
    );
    project.write(
        "bad.tf",
        r#"resource "sdk_checked" "bad" { reject = "no" }"#,
    );
    plan(&mut project, "grpc");

    let calls = records.records("call");
    let count = |metric, labels: &[_]| collector.count(metric, labels) as usize;
    assert_eq!(count(RUNS, &[("tfrelay.command", "plan")]), 4);
    assert_eq!(count(CALLS, &[]), calls.len());
    assert_eq!(count(CALLS, &[("error.type", "diagnostic")]), 1);
    assert_eq!(
        count("tfrelay.provider.start.duration", &[]),
        records.records("process_start").len()
    );
    let outcomes = |outcome| records.outcomes(outcome).len() as f64;
    assert_eq!(
        collector.sum(LOOKUPS, &[]),
        calls.len() as f64 - outcomes("live")
    );
    for outcome in ["hit", "miss"] {
        let labels = [("tfrelay.cache.outcome", outcome)];
        assert!(outcomes(outcome) > 0.0);
        assert_eq!(collector.sum(LOOKUPS, &labels), outcomes(outcome));
    }
    for (metric, field) in [("tfrelay.cache.saved", "saved_us"), (CALLS, "duration_us")] {
        let recorded: f64 = calls.iter().filter_map(|call| call[field].as_f64()).sum();
        let sent = collector.sum(metric, &[]);
        assert!(
            sent > 0.0 && (sent - recorded / 1e6).abs() < 1e-6,
            "{metric}: {sent}"
        );
    }
    let in_core = collector.sum("tfrelay.core.duration", &[]);
    assert!(0.0 < in_core && in_core < collector.sum(RUNS, &[]));
}

#[test]
fn a_run_that_a_shim_has_opened_anew_counts_once() {
    let collector = Receiver::start();
    let mut project = Project::with(Core::Terraform, THINGS);
    collector.receive(&mut project, "http", "grpc");
    project.launcher("shim", r#"SHIMMED=1 exec terraform "$@""#);
    project.tfrelay("run -- ./shim plan").success();
    assert!(collector.count(CALLS, &[]) > 0);
    assert_eq!(collector.count(RUNS, &[]), 1);
}
