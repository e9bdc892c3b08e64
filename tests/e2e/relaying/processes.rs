//! How many provider processes a run has, and what each is sent.

use std::collections::BTreeSet;

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN, THINGS, VALIDATE};

fn aliases(count: usize) -> String {
    let alias = |n| {
        format!(
            "provider \"sdk\" {{\nalias = \"r{n}\"\nregion = \"r{n}\"\n}}\nresource \"sdk_thing\" \"r{n}\" {{\nprovider = sdk.r{n}\nname = \"r{n}\"\n}}\n\
             output \"r{n}\" {{ value = sdk_thing.r{n}.region }}\n"
        )
    };
    (0..count).map(alias).collect()
}

#[test]
fn a_warm_run_starts_only_what_it_configures_and_starts_it_early() {
    for core in Core::current() {
        let mut project = Project::with(core, THINGS);
        project.env("TFRELAY_TRUST_CACHE", "*");
        project.relayed(PLAN).success();
        assert_eq!(project.compare(VALIDATE).journal.starts(), 0);
        let planned = project.compare(PLAN);
        assert_eq!(
            (
                planned.journal.starts(),
                planned.journal.events("exit").len()
            ),
            (2, 2)
        );
        let core_start = planned.profile.records("core_start")[0]["at_us"].as_u64();
        let starts = planned.profile.records("process_start");
        assert_eq!(starts.len(), 2);
        for start in starts {
            assert!(start["start_us"].as_u64().unwrap() < core_start.unwrap());
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn each_alias_has_a_process_and_finished_ones_are_stopped() {
    for core in Core::current() {
        let project = Project::with(core, &aliases(12));
        let applied = project.compare(APPLY);
        (0..12).for_each(|n| assert_eq!(project.output(&format!("r{n}")), format!("r{n}")));
        let configured: BTreeSet<_> = applied
            .journal
            .calls("ConfigureProvider")
            .iter()
            .map(|call| call.pid)
            .collect();
        assert_eq!(configured.len(), 24);
        // The aliases, the default configuration that state could call for, and an unconfigured one.
        assert!(
            applied.journal.most_at_once() <= 14,
            "{}",
            applied.journal.most_at_once()
        );
    }
}

#[test]
fn the_process_that_applies_starts_during_planning_unless_a_prompt_comes_between() {
    let started_while_planning = |project: &Project| {
        let profile = project.profile();
        let began = |record: &&serde_json::Value| record["start_us"].as_u64();
        let planning = profile.calls("PlanResourceChange").iter().map(began).min();
        let starts = profile.records("process_start");
        let early = starts.iter().filter(|start| Some(began(start)) < planning);
        (early.count(), starts.len())
    };
    for core in Core::current() {
        let project = Project::with(core, r#"resource "sdk_thing" "a" { name = "a" }"#);
        project.relayed(PLAN).success();
        project.relayed("apply").failure().says("approval");
        assert_eq!(started_while_planning(&project), (1, 1));
        project.compare(APPLY).relayed.says("1 added");
        assert_eq!(started_while_planning(&project), (2, 2));
    }
}

#[test]
fn a_test_of_many_runs_keeps_few_processes() {
    for core in Core::current() {
        let project = Project::with(
            core,
            "variable \"v\" {}\nresource \"sdk_thing\" \"a\" {\nname = \"a\"\nvalue = var.v\n}",
        );
        let runs: String = (0..6)
            .map(|n| format!("run \"r{n}\" {{\nvariables {{ v = {n} }}\n}}\n"))
            .collect();
        let tested = project
            .write("main.tftest.hcl", runs)
            .compare("test -no-color");
        tested.relayed.says("6 passed");
        assert!(
            tested.journal.count("ConfigureProvider") >= 12 && tested.journal.most_at_once() <= 2,
            "{}",
            tested.journal.most_at_once()
        );
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn an_old_provider_gets_its_schema_call_though_the_cache_answered() {
    // The second claims not to need the call, and works only under cores that always make it.
    for (core, kind) in [
        (Core::Terraform, "1"),
        (Core::Tofu, "1"),
        (Core::OldTerraform, "mux"),
    ] {
        let mut project = Project::with(
            core,
            &THINGS
                .replace("framework_thing.a.id", "1")
                .replace("framework_thing", "framework_set"),
        );
        project.env("TFRELAY_TRUST_CACHE", "*");
        project.env("FIXTURE_OLD", kind).relayed(PLAN).success();
        let applied = project.compare(APPLY);
        applied.relayed.says("2 added");
        assert_eq!(
            applied.journal.count("GetProviderSchema"),
            applied.journal.starts()
        );
        for method in ["GetSchema", "GetProviderSchema"] {
            let calls = applied.profile.calls(method);
            assert!(!calls.is_empty() && calls.iter().all(|call| call["cache"] == "hit"));
        }
    }
}
