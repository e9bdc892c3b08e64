//! The dashboard's queries, against Prometheus behind the collector.

use serde_json::Value;
use tfrelay_tests::{Core, Project, repository, wait_until};

use super::THINGS;
use super::collector::Collector;
use super::servers::{Jaeger, Prometheus};

#[test]
#[ignore = "slow: builds Jaeger and Prometheus"]
fn the_dashboard_adds_up_across_runs() {
    let prometheus = Prometheus::start();
    let jaeger = Jaeger::start("{}", Some(&prometheus));
    let mut project = Project::with(Core::Terraform, THINGS);
    project.env("TFRELAY_TRUST_CACHE", "*");
    let mut records = tfrelay_tests::Profile::default();
    let mut plan = |project: &mut Project, protocol| {
        jaeger.receive(project, "http", protocol);
        project.relayed("plan");
        records.0.extend(project.profile().0);
        let runs = records.records("end").len() as f64;
        let query = "sum(sum_over_time(tfrelay_run_duration_seconds_count[1h]))";
        wait_until("Prometheus has the run", || {
            prometheus.query(query) == [runs]
        });
        prometheus.query(r#"count({__name__=~".+"})"#)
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

    let (mut throttled, [api, _moto]) = crate::api::services(2, crate::api::TIGHT);
    plan(&mut throttled, "grpc");
    let counted = api.stats();

    let dashboard = std::fs::read(repository().join("deploy/grafana/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let shown = |panel: &Value| -> f64 {
        let answer = |target: &Value| {
            let query = target["expr"].as_str().unwrap();
            let query = query.replace("$__range", "1h").replace("$__interval", "1h");
            let values = prometheus.query(&query);
            assert!(!values.is_empty(), "no data for {query}");
            values
        };
        panel["targets"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(answer)
            .sum()
    };
    for panel in panels {
        assert!(shown(panel) > 0.0, "{}", panel["title"]);
    }

    let count = |kind| records.records(kind).len() as f64;
    let calls = records.records("call");
    let seconds = |key: &str| {
        calls
            .iter()
            .filter_map(|call| call[key].as_f64())
            .sum::<f64>()
            / 1e6
    };
    let lookups = count("call") - records.outcomes("live").len() as f64;
    let hits = (records.outcomes("hit").len() + records.outcomes("merged").len()) as f64;
    for (title, expected) in [
        ("Runs", 5.0),
        ("Provider starts", count("process_start")),
        ("Calls, by provider", count("call")),
        ("Cache outcomes", lookups),
        ("Cache hit rate", hits / lookups),
        ("Provider time saved", seconds("saved_us")),
        ("Failed calls", 1.0),
        ("API requests", counted["requests"].as_f64().unwrap()),
        (
            "Refused API requests",
            counted["throttled"].as_f64().unwrap(),
        ),
    ] {
        let value = shown(panels.iter().find(|panel| panel["title"] == title).unwrap());
        assert!(
            (value - expected).abs() < 1e-6,
            "{title}: {value}, not {expected}"
        );
    }
}
