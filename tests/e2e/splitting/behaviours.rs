//! What a provider can do with a set, one behaviour at a time.

use serde_json::json;
use tfrelay_tests::Core;

use super::{PLAN, Rules, SIZE, plan_fates, plans, upgrades, validations};

/// Core plans again before it applies, whole, and refuses a saved plan that differs.
#[test]
#[ignore = "long: many runs of core"]
fn a_plan_from_pieces_applies_direct() {
    let mut rules = Rules::new("framework_rules_kept", r#"secret_wo = "hush""#);
    rules.rules[3]["password"] = "hunter2".into();
    rules.rules[50]["value"] = "LATER".into();
    rules.rules[51]["key"] = "LATER".into();
    let project = rules.project(Core::Terraform);
    assert_eq!(plan_fates(&project), ["joined"]);
    project.direct("apply saved").success();

    let unchanged = project.compare_with("--fast", PLAN);
    unchanged.relayed.says("No changes");
    assert_eq!(plans(&unchanged.profile), ["joined"]);
    assert_eq!(upgrades(&unchanged.profile), ["joined"]);
    let profile = std::fs::read_to_string(project.profile_path()).unwrap();
    assert!(!profile.contains("hunter2") && !profile.contains("Key0"));
}

#[test]
#[ignore = "long: many runs of core"]
fn elements_that_become_equal_once_planned_meet() {
    let mut defaulted = Rules::new("framework_rules_defaulted", "");
    defaulted
        .rules
        .push(json!({"key": "Key010", "value": "v", "level": "low"}));
    let mut lowered = Rules::new("framework_rules", r#"habit = "lower""#);
    lowered.rules.push(json!({"key": "KEY010", "value": "v"}));
    let project = defaulted.project(Core::Terraform);
    for rules in [defaulted, lowered] {
        rules.save(&project);
        let planned = project.compare_with("--fast", PLAN);
        planned.relayed.failure().says("Duplicate Set Element");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn diagnostics_are_a_direct_runs() {
    let project = Rules::new("framework_rules", "").project(Core::Tofu);
    for (value, text, is_of_validation) in [
        ("invalid", "Key014 is invalid", true),
        ("doubtful", "Key014 is doubtful", true),
        ("unplannable", "Key014 is unplannable", false),
        ("risky", "Key014 is risky", false),
    ] {
        let mut rules = Rules::new("framework_rules", "");
        rules.rules[7]["value"] = value.into();
        rules.save(&project);
        let planned = project.compare_with("--fast", "plan -no-color");
        planned.relayed.says(text);
        let fates = if is_of_validation { validations } else { plans };
        assert_eq!(fates(&planned.profile)[0], "diagnostic");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_minimum_size_costs_one_attempt() {
    let project = Rules::new("framework_rules", "least = 100").project(Core::Terraform);
    let planned = project.compare_with("--fast", PLAN);
    planned.relayed.success();
    assert_eq!(validations(&planned.profile), ["diagnostic", "earlier"]);
    assert_eq!(plans(&planned.profile), ["earlier"]);
}

#[test]
#[ignore = "long: many runs of core"]
fn apply_refuses_what_only_the_whole_set_shows() {
    let too_many = Rules::new("framework_rules", &format!("most = {}", SIZE - 1));
    let mut duplicated = Rules::new("framework_rules", r#"habit = "unique""#);
    duplicated
        .rules
        .push(json!({"key": "Key100", "value": "another"}));
    for (core, rules, error) in [
        (Core::Terraform, too_many, "are too many"),
        (Core::Tofu, duplicated, "two have the key Key100"),
    ] {
        let project = rules.project(core);
        project.relayed_with("--fast", PLAN).success();
        for apply in ["apply -no-color saved", "apply -no-color -auto-approve"] {
            project.relayed_with("--fast", apply).failure().says(error);
            assert_eq!(project.journal().count("ApplyResourceChange"), 0);
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_replacement_is_checked_whole_before_anything_is_destroyed() {
    for core in Core::current() {
        let mut old = Rules::new("framework_rules", r#"name = "a""#);
        old.rules.truncate(1);
        let project = old.applied(core);
        let refuse = |name: &str, flag: &str| {
            let arguments = format!(
                "name = \"{name}\"\n secret_wo = \"hush\"\n most = {}",
                SIZE - 1
            );
            Rules::new("framework_rules", &arguments).save(&project);
            let apply = format!("apply -no-color -auto-approve {flag}");
            project
                .relayed_with("--fast", &apply)
                .failure()
                .says("150 are too many");
            assert_eq!(project.journal().count("ApplyResourceChange"), 0);
            assert_eq!(validations(&project.profile())[1], "joined");
        };
        refuse("b", "");
        refuse("a", "-replace=framework_rules.large");
        project.direct("taint framework_rules.large").success();
        refuse("a", "");
    }
}

#[test]
fn a_test_with_a_mocked_provider_validates_the_whole_set() {
    let rules = Rules::new("framework_rules", &format!("most = {}", SIZE - 1));
    let project = rules.project(Core::Terraform);
    let test = "mock_provider \"framework\" {}\nrun \"only\" {}\n";
    project.write("main.tftest.hcl", test);
    let tested = project.relayed_with("--fast", "test -no-color");
    tested.failure().says("are too many");
}
