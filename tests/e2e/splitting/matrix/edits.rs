//! Plans that depend on the prior set, or on the whole one.

use serde_json::json;
use tfrelay_tests::Core;

use crate::splitting::{PLAN, Rules, plan_fates, plans};

#[test]
#[ignore = "run by scripts/test --matrix"]
fn elements_keep_the_prior_values_that_they_would_in_the_whole() {
    let by_place = (Rules::new("framework_rules_kept", ""), "");
    for (mut rules, arguments) in [by_place, (Rules::shuffled(), r#"habit = "match""#)] {
        let project = rules.applied(Core::Tofu);
        rules.arguments = arguments.into();
        rules.rules[70]["value"] = "changed".into();
        rules.rules[20] = json!({"key": "Key001"});
        rules.save(&project);
        assert_eq!(plan_fates(&project), ["joined"]);
    }
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn replacement_by_an_element_is_decided_on_the_whole() {
    let mut rules = Rules::new("framework_rules", "");
    rules.rules[100]["zone"] = "east".into();
    let project = rules.applied(Core::Terraform);
    // No zone changes, but the framework compares each rule with the one that was in its place.
    rules.rules.remove(10);
    rules.save(&project);
    let planned = project.compare_with("--fast", PLAN);
    planned.relayed.says("must be replaced");
    assert_eq!(plans(&planned.profile), ["replacement", "may_replace"]);
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn replacement_by_another_attribute_is_planned_whole() {
    let mut rules = Rules::new("framework_rules_defaulted", r#"name = "a""#);
    let project = rules.applied(Core::Tofu);
    rules.arguments = r#"name = "b""#.into();
    rules.save(&project);
    let planned = project.compare_with("--fast", PLAN);
    planned.relayed.says("must be replaced");
    assert_eq!(plans(&planned.profile), ["replacement", "may_replace"]);
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn what_depends_on_the_whole_set_is_planned_whole() {
    let project = Rules::new("framework_rules", "").project(Core::Terraform);
    for (habit, fate) in [
        ("count", "disagreement"),
        ("digest", "disagreement"),
        ("private", "disagreement"),
        ("rank", "disagreement"),
        ("reverse", "joined"),
    ] {
        Rules::new("framework_rules_computed", &format!("habit = \"{habit}\"")).save(&project);
        assert_eq!(plan_fates(&project), [fate], "{habit}");
    }
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn a_set_that_the_provider_finds_unchanged_stays_so() {
    let mut rules = Rules::new("framework_rules", r#"habit = "ignore-case""#);
    let project = rules.applied(Core::Tofu);
    rules.rules[30]["key"] = "key060".into();
    rules.save(&project);
    let planned = project.compare_with("--fast", PLAN);
    planned.relayed.says("No changes");
    assert_eq!(plans(&planned.profile), ["rewritten"]);
}
