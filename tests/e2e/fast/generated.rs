//! Seeded graphs of things, over aliases and modules, with drift and changes of hands.

use std::fs;

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN, compare, served};
use crate::conformance::Dice;

const REGIONS: [&str; 3] = ["home", "east", "west"];
const PROVIDERS: [&str; 2] = ["sdk", "framework"];

struct Node {
    provider: &'static str,
    region: &'static str,
    /// It is a call of a module that holds the thing.
    in_module: bool,
    count: usize,
    after: Vec<usize>,
}

impl Node {
    fn address(&self, number: usize) -> String {
        match self.in_module {
            true => format!("module.n{number}"),
            false => format!("{}_thing.n{number}", self.provider),
        }
    }
}

fn write(project: &Project, nodes: &[Node]) {
    let mut text = String::new();
    for provider in PROVIDERS {
        for region in REGIONS {
            text += &format!(
                "provider \"{provider}\" {{\n alias = \"{region}\"\n region = \"{region}\"\n}}\n"
            );
        }
        let module = format!(
            "terraform {{\n required_providers {{\n {provider} = {{}}\n }}\n}}\nvariable \"name\" {{}}\n\
             resource \"{provider}_thing\" \"it\" {{ name = var.name }}\n"
        );
        project.write(format!("{provider}/main.tf"), module);
    }
    for (number, node) in nodes.iter().enumerate() {
        let Node {
            provider,
            region,
            count,
            ..
        } = node;
        let after =
            Vec::from_iter(node.after.iter().map(|other| nodes[*other].address(*other))).join(", ");
        let head = match node.in_module {
            true => format!(
                "module \"n{number}\" {{\n source = \"./{provider}\"\n providers = {{ {provider} = {provider}.{region} }}"
            ),
            false => format!(
                "resource \"{provider}_thing\" \"n{number}\" {{\n provider = {provider}.{region}"
            ),
        };
        text += &format!(
            "{head}\n count = {count}\n name = \"n{number}-${{count.index}}\"\n depends_on = [{after}]\n}}\n"
        );
    }
    project.write("main.tf", text);
}

/// Returns how many reads were answered ahead.
fn check(core: Core, seed: u64) -> usize {
    let dice = &mut Dice(seed);
    let node = |number: usize| Node {
        provider: dice.pick(&PROVIDERS),
        region: dice.pick(&REGIONS),
        in_module: dice.below(3) == 0,
        count: 1 + dice.below(3),
        after: (0..number).filter(|_| dice.below(3) == 0).collect(),
    };
    let mut nodes: Vec<_> = (0..14).map(node).collect();
    let mut project = Project::new(core);
    write(project.env("FIXTURE_REGIONAL", "1"), &nodes);
    project.init().direct(APPLY).success();
    for (number, node) in nodes.iter_mut().enumerate() {
        for (region, index) in REGIONS
            .iter()
            .flat_map(|region| (0..3).map(move |index| (region, index)))
        {
            let thing = project.thing(&format!("{region}/n{number}-{index}"));
            match dice.below(6) {
                0 => drop(fs::remove_file(thing)),
                1 | 2 if *region == node.region => {}
                _ => drop(project.write(thing, format!("drift in {region}"))),
            }
        }
        match dice.below(6) {
            0 => node.region = dice.pick(&REGIONS),
            1 => node.count = dice.below(4),
            _ => {}
        }
    }
    write(&project, &nodes);
    project.env("FIXTURE_RULES", "ReadResource:sleep=40ms");
    let command = dice.pick(&[PLAN, PLAN, "apply -no-color -auto-approve -refresh-only"]);
    let run = compare(&project, command);
    run.relayed.success();
    served(&run.profile)
}

#[test]
#[ignore = "long: many runs of core"]
fn a_few_seeds() {
    let cores = Core::current();
    let seeds = |core| if core == Core::Tofu { [3, 4] } else { [1, 2] };
    let served = cores
        .iter()
        .flat_map(|&core| seeds(core).map(|seed| check(core, seed)));
    assert!(served.sum::<usize>() > 10 * cores.len());
}

mod matrix {
    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn many_seeds() {
        let served = (10..40).map(|seed| super::check(super::Core::ALL[seed as usize % 4], seed));
        assert!(served.sum::<usize>() > 150);
    }
}
