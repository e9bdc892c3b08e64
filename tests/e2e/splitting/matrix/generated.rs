//! Generated sets and edits: the saved plan is a direct run's. `SETS_SEED` and `SETS_CASES` run more.

use serde_json::{Value, json};
use tfrelay_tests::Core;

use crate::conformance::Dice;
use crate::splitting::{PLAN, Rules, plans};

const TYPES: [&str; 4] = [
    "framework_rules",
    "framework_rules_defaulted",
    "framework_rules_computed",
    "framework_rules_kept",
];

fn rule(dice: &mut Dice, key: String) -> Value {
    let mut rule = json!({"key": key, "value": dice.pick(&["a", "b", "é\n", ""])});
    for (name, value) in [("level", "high"), ("level", "low"), ("password", "secret")] {
        if dice.below(6) == 0 {
            rule[name] = value.into();
        }
    }
    rule
}

fn edit(dice: &mut Dice, rules: &mut Vec<Value>) {
    let at = dice.below(rules.len());
    let key = format!("Key{:03}", dice.below(2 * rules.len()) | 1);
    match dice.below(12) {
        0..3 => rules[at]["value"] = format!("edit{at}").into(),
        3..6 => rules.push(rule(dice, key)),
        6..8 => drop(rules.remove(at)),
        8 => rules[at]["level"] = dice.pick(&[Some("top"), None]).into(),
        9 => rules[at][dice.pick(&["key", "value", "level"])] = "LATER".into(),
        10 => rules[at]["key"] = key.into(),
        _ => rules[at]["zone"] = "west".into(),
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn compare_generated(core: Core, first_seed: u64) {
    let (mut joined, mut all) = (0, 0);
    for case in 0..setting("SETS_CASES", 2) {
        let seed = setting("SETS_SEED", 0) * 1000 + first_seed + 2 * case;
        let mut dice = Dice(seed);
        let habit = dice.pick(&["", "", "", "reverse", "match", "grow-only"]);
        let arguments = format!("habit = \"{habit}\"");
        let mut before = match TYPES[seed as usize % TYPES.len()] {
            "framework_rules_computed" => Rules::shuffled(),
            type_name => Rules::new(type_name, ""),
        };
        for old in &mut before.rules {
            *old = rule(&mut dice, old["key"].as_str().unwrap().into());
        }
        let project = before.applied(core);
        before.arguments = if habit.is_empty() {
            String::new()
        } else {
            arguments
        };
        for _ in 0..3 {
            let mut after = before.clone();
            (0..=dice.below(3)).for_each(|_| edit(&mut dice, &mut after.rules));
            after.save(&project);
            let fates = plans(&project.compare_with("--fast", PLAN).profile);
            println!("seed {seed}, {} {habit}: {fates:?}", before.type_name);
            joined += usize::from(fates == ["joined"]);
            all += 1;
        }
    }
    assert!(
        3 * joined >= all,
        "only {joined} of {all} plans came from pieces"
    );
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn generated_edits_on_terraform() {
    compare_generated(Core::Terraform, 0);
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn generated_edits_on_opentofu() {
    compare_generated(Core::Tofu, 1);
}
