//! The account, the walks and the addresses of real runs.

use serde_json::Value;
use tfrelay_tests::{Core, Project, Running, Signal};

use super::{json, list, number, report};

const THINGS: &str = r#"resource "sdk_thing" "first" {
  for_each = toset(["a", "b"])
  name     = "canary-${each.key}"
}
resource "sdk_thing" "second" {
  name = "canary-c"
}
"#;

fn sum(values: &Value, field: &str) -> f64 {
    list(values).iter().map(|item| number(&item[field])).sum()
}

fn walks(run: &Value) -> Vec<&str> {
    let walks = list(&run["walks"]).iter();
    walks.map(|walk| walk["walk"].as_str().unwrap()).collect()
}

#[test]
fn an_apply_adds_up_by_part_and_by_walk() {
    for core in Core::current() {
        let mut project = Project::with(core, THINGS);
        project.env("FIXTURE_RULES", "ApplyResourceChange:sleep=1s");
        project.relayed("apply -auto-approve").success();
        let run = json(&project);
        let wall = number(&run["wall_ms"]);
        assert!((sum(&run["account"], "ms") - wall).abs() < 0.01);
        assert!((sum(&run["walks"], "wall_ms") - wall).abs() < 0.01);
        assert_eq!(
            walks(&run),
            ["start", "validate", "plan", "apply", "finish"]
        );
        assert!(number(&run["core_ms"]) <= wall - 1000.0);

        let apply = list(&run["walks"][3]["account"]).iter();
        let applying = apply.filter(|entry| entry["part"] == "applying");
        assert!(applying.map(|entry| number(&entry["ms"])).sum::<f64>() >= 900.0);

        let mut rpcs = list(&run["rpcs"]).iter();
        let rpc = rpcs
            .find(|rpc| rpc["method"] == "ApplyResourceChange")
            .unwrap();
        assert_eq!(rpc["provider"], core.address("sdk"));
        assert_eq!(rpc["type_name"], "sdk_thing");
        assert_eq!([&rpc["count"], &rpc["cached"]], [3, 0]);
        assert!(number(&rpc["total_ms"]) >= 3000.0);

        assert!(list(&run["processes"]).len() >= 4);
        for process in list(&run["processes"]) {
            assert!(process["peak_bytes"].as_u64() > Some(1 << 20), "{process}");
        }
        assert!(number(&run["processes"][0]["cpu_ms"]) > 0.0);
    }
}

#[test]
fn a_saved_plan_has_an_apply_walk_alone() {
    let project = Project::with(Core::Terraform, THINGS);
    project.direct("plan -out=saved").success();
    project.relayed("apply saved").success();
    assert_eq!(walks(&json(&project)), ["start", "apply", "finish"]);
}

#[test]
fn addresses_are_named_and_hold_no_value() {
    let project = Project::with(Core::Terraform, THINGS);
    project.relayed("apply -auto-approve").success();
    report(&project, "")
        .says(r#"sdk_thing.first["b"] (main.tf:1)"#)
        .says("sdk_thing.second (main.tf:5)");

    project.relayed("plan").success();
    report(&project, "")
        .says(r#"sdk_thing.first["b"] (main.tf:1)"#)
        .says("sdk_thing.second (main.tf:5)");
    for format in ["text", "json", "markdown", "html"] {
        let shown = report(&project, &format!("--format {format}")).stdout;
        assert!(!shown.contains("canary"), "{format} holds a value");
    }
}

#[test]
fn the_profile_of_a_killed_run_opens() {
    let mut project = Project::with(Core::Terraform, THINGS);
    project.env("FIXTURE_RULES", "PlanResourceChange:hang");
    let mut running = Running::spawn(&mut project.relayed_command("", "plan"));
    running.until("the configuration is recorded", |_| {
        !project.profile().calls("Configure").is_empty()
    });
    running.signal_group(Signal::KILL);
    running.wait();
    report(&project, "")
        .says("killed or still running")
        .says("Configure");
    assert_eq!(json(&project)["interrupted"], true);
}

#[test]
fn a_direct_run_gives_its_reason() {
    let project = Project::with(Core::Terraform, THINGS);
    project.write("broken.tf", "resource {");
    project.relayed("plan").failure();
    let profile = project.profile();
    let reason = profile.direct_reason().unwrap();
    report(&project, "").says("run direct").says(reason);
    assert_eq!(json(&project)["direct"], reason);
}
