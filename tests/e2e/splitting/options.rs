//! When sets are split, what the cache keeps of the pieces, and what the report says.

use tfrelay_tests::{Core, Profile, Project, set_configuration};

use super::{Rules, SIZE, hastened, plans, upgrades, validations};

fn pieces<'a>(profile: &'a Profile, method: &str) -> Vec<&'a serde_json::Value> {
    let mut calls = profile.records("own_call");
    calls.retain(|call| call["purpose"] == "piece" && call["method"] == method);
    calls
}

#[test]
#[ignore = "long: many runs of core"]
fn only_the_chosen_types_are_split() {
    let project = Project::with(
        Core::Terraform,
        &set_configuration("framework", SIZE as u64),
    );
    for (options, is_split) in [
        ("", false),
        ("--split-sets framework_s*", true),
        ("--split-sets other", false),
        ("--fast", true),
        ("--fast --no-split-sets", false),
        ("--fast --no-split-sets=framework", false),
        ("--fast --no-cache", false),
    ] {
        project.relayed_with(options, "validate").success();
        let expected = if is_split { &["joined"][..] } else { &[] };
        assert_eq!(validations(&project.profile()), expected, "{options}");
    }
    project.write(".tfrelay.toml", "no-split-sets = ['framework']");
    project.relayed_with("--fast", "validate").success();
    assert!(validations(&project.profile()).is_empty());
    project
        .relayed_with("--split-sets framework_set", "validate")
        .success();
    assert_eq!(validations(&project.profile()), ["joined"]);
}

#[test]
fn sdk_v2_is_not_split() {
    let project = Project::with(Core::Terraform, &set_configuration("sdk", SIZE as u64));
    project.relayed_with("--fast", "plan").success();
    assert!(project.profile().records("own_call").is_empty());
    assert_eq!(project.journal().count("PlanResourceChange"), 1);
}

#[test]
#[ignore = "long: many runs of core"]
fn apply_splits_its_planning_walk_alone() {
    for core in [Core::OldTerraform, Core::Tofu] {
        let project = hastened(Project::with(core, &set_configuration("framework", 100)));
        let applied = project.compare_with("--fast", "apply -no-color -auto-approve");
        assert_eq!(applied.profile.calls("PlanResourceChange").len(), 2);
        assert_eq!(plans(&applied.profile), ["joined"]);
        let applying = &applied.profile.calls("ApplyResourceChange")[0]["connection"];
        let own = applied.profile.records("own_call");
        assert!(own.iter().all(|call| call["connection"] != *applying));
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn after_an_edit_the_provider_plans_two_pieces_at_most() {
    let rules = Rules::new("framework_rules", "");
    let mut project = rules.project(Core::Terraform);
    // A file that a variable names is part of a plan's key, and the journal differs in every run.
    project.unset("FIXTURE_JOURNAL");
    let edit = |project: &Project| {
        project
            .relayed_with("--fast --cache-plan *", "plan")
            .success();
        let text = project.read("main.tf");
        let edited = text.replacen(r#""Key100","value":"v"#, r#""Key100","value":"vv"#, 1);
        project.write(
            "main.tf",
            edited.replacen(
                "value${item.value}",
                r#"value${item.value == 50 ? 0 : item.value}"#,
                1,
            ),
        );
        project
            .compare_with("--fast --cache-plan *", "plan -no-color")
            .profile
    };
    let without_state = edit(&project);
    project.write("main.tf", set_configuration("framework", SIZE as u64));
    project.direct("apply -auto-approve").success();
    let with_state = edit(&project);
    assert_eq!(upgrades(&with_state), ["joined"]);
    for profile in [without_state, with_state] {
        let pieces = pieces(&profile, "PlanResourceChange");
        let live = pieces
            .iter()
            .filter(|piece| piece["cache"] != "hit")
            .count();
        assert!(pieces.len() > 5 && (1..=2).contains(&live), "{pieces:?}");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn the_report_says_what_was_split_and_what_fell_back() {
    let project = Rules::new("framework_rules", r#"habit = "count""#).project(Core::Terraform);
    project.relayed_with("--fast", "plan").success();
    let report = project.tfrelay(&["report", project.profile_path().to_str().unwrap()]);
    report
        .success()
        .says("framework_rules.rule")
        .says("the pieces disagreed");
}
