//! `--cache-plan`.

use std::fs;

use tfrelay_tests::{Core, Project};

use super::{PLAN, THINGS, warnings};

const OPT_IN: &str = "--cache-plan *_thing";

#[test]
#[ignore = "long: many runs of core"]
fn a_repeated_plan_is_replayed_and_says_so_but_drift_is_not() {
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        project.direct("apply -auto-approve").success();
        assert!(warnings(&project.compare_with(OPT_IN, PLAN).relayed.stderr).is_empty());

        let warm = project.compare_with(OPT_IN, PLAN);
        let counts = ["PlanResourceChange", "UpgradeResourceState", "ReadResource"]
            .map(|method| warm.journal.count(method));
        assert_eq!(counts, [0, 0, 2]);
        let notice = "tfrelay: this plan used 4 cached plan answers (--cache-plan) for framework_thing, sdk_thing";
        assert_eq!(warnings(&warm.relayed.stderr), [notice]);

        fs::write(project.thing("a"), "drifted").unwrap();
        let drifted = project.compare_with(OPT_IN, PLAN);
        drifted.relayed.says("1 to change");
        assert_eq!(drifted.journal.count("PlanResourceChange"), 1);
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn only_plan_replays_and_only_the_chosen_types() {
    let project = Project::with(Core::Terraform, THINGS);
    project.relayed_with(OPT_IN, PLAN).success();
    assert_eq!(project.compare(PLAN).journal.count("PlanResourceChange"), 2);
    let chosen = project
        .compare_with("--cache-plan sdk_*", "plan -no-color -out saved")
        .journal;
    assert_eq!(
        Vec::from_iter(
            chosen
                .calls("PlanResourceChange")
                .iter()
                .map(|call| call.type_name.as_str())
        ),
        ["framework_thing"]
    );

    let before = project.snapshot();
    assert_eq!(
        project
            .compare_with(OPT_IN, "apply -no-color saved")
            .journal
            .count("PlanResourceChange"),
        2
    );
    project.restore(&before);
    assert_eq!(
        project
            .compare_with(OPT_IN, "apply -no-color -auto-approve")
            .journal
            .count("PlanResourceChange"),
        4
    );
}

#[test]
fn another_provider_configuration_is_planned_afresh() {
    let project = Project::with(Core::Tofu, THINGS);
    project.relayed_with(OPT_IN, PLAN).success();
    project.write("main.tf", THINGS.replace("north", "south"));
    project.compare_with(OPT_IN, PLAN).relayed.says("south");
}

#[test]
#[ignore = "long: many runs of core"]
fn verify_finds_nothing_wrong_with_a_large_set() {
    let block = r#"dynamic "item" {
        for_each = range(30)
        content { key = "k${item.value}" }
    }"#;
    let resources = ["framework", "sdk"].map(|provider| {
        format!("resource \"{provider}_set\" \"a\" {{\nname = \"a\"\n{block}\n}}\n")
    });
    let project = Project::with(Core::Terraform, &resources.concat());
    project.direct("apply -auto-approve").success();
    project.relayed_with("--cache-plan *", PLAN).success();
    let verified = project.compare_with("--cache-plan * --verify", PLAN);
    assert_eq!(warnings(&verified.relayed.stderr), [""; 0]);
    assert_eq!(
        Vec::from_iter(
            verified
                .profile
                .calls("PlanResourceChange")
                .iter()
                .map(|call| &call["cache"])
        ),
        ["verified"; 2]
    );
}
