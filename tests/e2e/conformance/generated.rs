//! Seeded histories: a configuration, then rounds of edits and commands, each of them compared.

use std::fs;

use tfrelay_tests::{Core, Project};

use super::addresses::removed_block;
use super::model::{self, Dice, Item};
use super::steps::{APPLY, DESTROY, Steps};

pub fn one_seed(core: Core) {
    history(core, 0, 3);
}

/// Each core gets seeds of its own. `CONFORMANCE_SEEDS=100..200` tries others.
pub fn many_seeds(core: Core) {
    let first = 1 + 3 * core as u64;
    let seeds = std::env::var("CONFORMANCE_SEEDS").map_or(first..first + 3, |range| {
        let (start, end) = range
            .split_once("..")
            .expect("CONFORMANCE_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    seeds.for_each(|seed| history(core, seed, 5));
}

struct History {
    project: Project,
    dice: Dice,
    items: Vec<Item>,
    numbers: std::ops::RangeFrom<usize>,
}

fn history(core: Core, seed: u64, rounds: usize) {
    println!("seed {seed}");
    let mut history = History {
        project: Project::new(core),
        dice: Dice(seed),
        items: Vec::new(),
        numbers: 0..,
    };
    for _ in 0..6 {
        let item = history.new_item();
        history.items.push(item);
    }
    model::write(&history.project, &history.items);
    history.project.init().trimmed(APPLY).success();
    for _ in 0..rounds {
        let refactoring = history.edit();
        model::write(&history.project, &history.items);
        history.project.write("refactoring.tf", &refactoring);
        history.command(!refactoring.is_empty());
    }
    history
        .project
        .write("refactoring.tf", "")
        .trimmed(DESTROY)
        .success();
    assert_eq!(history.project.state()["resources"], serde_json::json!([]));
}

impl History {
    fn new_item(&mut self) -> Item {
        Item::new(&mut self.dice, self.numbers.next().unwrap())
    }

    /// Edits one block, adds another, and returns the `moved`, `removed` and `import` blocks.
    fn edit(&mut self) -> String {
        let mut refactoring = String::new();
        let mut new = self.new_item();
        let (dice, core) = (&mut self.dice, self.project.core);
        let index = dice.below(self.items.len());
        let item = &mut self.items[index];
        let edit = dice.pick(&[
            "change", "respell", "drift", "vanish", "move", "forget", "delete", "delete",
        ]);
        println!("{edit} {item:?}");
        let object = self.project.thing(&format!("n{}", item.number));
        match edit {
            "respell" => (item.in_json, item.overridden) = (!item.in_json, !item.overridden),
            "drift" if object.exists() => fs::write(object, "drifted").unwrap(),
            "vanish" if object.exists() => fs::remove_file(object).unwrap(),
            "move" if item.is_managed() => {
                let from = item.address();
                item.label += "_moved";
                item.module = dice.below(model::MODULES.len());
                refactoring += &format!("moved {{\n from = {from}\n to = {}\n}}\n", item.address());
            }
            // Terraform lists the instances that it forgets in no fixed order.
            "forget" if item.is_managed() && item.count.is_none() && core != Core::OldTerraform => {
                refactoring += &removed_block(core, &self.items.remove(index).address());
            }
            "delete" => drop(self.items.remove(index)),
            _ => item.value = dice.pick(&model::VALUES),
        }
        if new.kind == "thing" && dice.below(2) == 0 {
            (new.count, new.aliased) = (None, false);
            let id = format!("n{}", new.number);
            fs::write(self.project.thing(&id), "found").unwrap();
            refactoring += &format!("import {{\n to = {}\n id = \"{id}\"\n}}\n", new.address());
        }
        println!("add {new:?}");
        self.items.push(new);
        refactoring
    }

    /// One command that only looks or changes a part, then an apply of the rest.
    fn command(&mut self, refactoring: bool) {
        let project = &self.project;
        let target = self.items[self.dice.below(self.items.len())].address();
        let command = self
            .dice
            .pick(&["validate", "show", "refresh", "target", "typo", "invalid"]);
        println!("{command}");
        let outcome = match command {
            "show" => project.trimmed("show -json"),
            "refresh" => project.trimmed("plan -no-color -refresh-only"),
            // Core refuses to target around a move.
            "target" if !refactoring => project.trimmed(&format!("{APPLY} -target={target}")),
            "typo" => project
                .write("fault.tf", "data \"framework_ecko\" \"x\" {}\n")
                .whole("plan -no-color", "framework_ecko"),
            "invalid" => project
                .write(
                    "fault.tf",
                    "resource \"sdk_checked\" \"x\" { reject = \"no\" }\n",
                )
                .trimmed("plan -no-color"),
            _ => project.trimmed("validate -json"),
        };
        assert_eq!(
            outcome.code == 1,
            matches!(command, "typo" | "invalid"),
            "{outcome}"
        );
        project.write("fault.tf", "");
        if self.dice.below(2) == 0 {
            project.trimmed("plan -no-color -out=saved").success();
            project.trimmed("apply -no-color saved").success();
        } else {
            project.trimmed(APPLY).success();
        }
    }
}
