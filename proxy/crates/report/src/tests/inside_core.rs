//! Work inside core is blamed on a block only where that block's instances explain it.

use tfrelay_profile::{Block, ModuleCall, Record, Repetition};

use super::{Report, Run, assert_says};

impl Run {
    /// Makes each group's calls in turn, with so many milliseconds of core's CPU before each.
    fn computing(&mut self, groups: &[(&str, &str, u64, u64)]) -> Report {
        let mut now = 0;
        for &(method, type_name, count, each) in groups {
            for _ in 0..count {
                now += each;
                let call = self.call(method, now, 0);
                (call.type_name, call.duration_us) = (type_name.into(), 1);
                call.connection += u32::from(method == APPLY);
            }
        }
        self.end(now + 1, 100)
    }
}

const PLAN: &str = "PlanResourceChange";
const APPLY: &str = "ApplyResourceChange";

fn counted(block: &mut Block) {
    block.repetition = Repetition::Count;
}

fn refers(block: &mut Block) {
    block.repetition = Repetition::ForEach;
    block.refers_to.push("p_thing.first".into());
}

fn computes(block: &mut Block) {
    block.repetition = Repetition::ForEachExpression;
}

#[test]
fn a_small_for_each_is_not_blamed_for_the_changes_of_a_large_count() {
    for written in [Some(5), None] {
        let mut run = Run::of("apply");
        run.block("p_thing.many", counted);
        run.block("p_thing.few", |block| {
            computes(block);
            block.instances = written;
        });
        let report = run.computing(&[(PLAN, "p_thing", 1505, 4), (APPLY, "p_thing", 1505, 9)]);
        assert_eq!(report.ids(), ["many-changes"]);
        assert_says(
            &report.first("many-changes"),
            &["1,505 changes"],
            &["few", "fix"],
        );
    }
}

#[test]
fn a_computed_for_each_needs_the_instances_and_the_cpu_time() {
    for (beside, instances, each, raised) in [
        (Some(5), 500, 20, 1),
        (None, 500, 20, 0),
        (Some(5), 50, 200, 0),
        (Some(5), 500, 2, 0),
    ] {
        let mut run = Run::of("plan");
        run.block("p_thing.item", computes);
        run.block("p_thing.other", |block| {
            counted(block);
            block.instances = beside;
        });
        let report = run.computing(&[(PLAN, "p_thing", instances, each)]);
        assert_eq!(report.ids(), ["for-each-expression"][..raised]);
    }
}

#[test]
fn fan_out_within_a_type_needs_the_later_instances_to_cost_more() {
    let awaits = |block: &mut Block| {
        refers(block);
        block.depends_on = block.refers_to.clone();
    };
    let cases = [
        (&refers as &dyn Fn(&mut Block), 2, 5, 1),
        (&refers, 5, 5, 0),
        (&counted, 2, 5, 0),
        (&awaits, 2, 5, 0),
    ];
    for (second, early, late, raised) in cases {
        let mut run = Run::of("plan");
        run.block("p_thing.first", counted);
        run.block("p_thing.second", second);
        let report = run.computing(&[(PLAN, "p_thing", 250, early), (PLAN, "p_thing", 250, late)]);
        assert_eq!(report.ids(), ["instance-fan-out"][..raised]);
    }
}

#[test]
fn fan_out_between_types_needs_many_instances_on_both_sides() {
    for (targets, referrers, raised) in [(250, 250, 1), (5, 250, 0), (250, 50, 0)] {
        let mut run = Run::of("plan");
        run.block("p_thing.first", counted);
        run.block("p_other.second", |block| {
            refers(block);
            block.type_name = "p_other".into();
        });
        let groups = [
            (PLAN, "p_thing", targets, 1),
            (PLAN, "p_other", referrers, 20),
        ];
        assert_eq!(run.computing(&groups).ids(), ["instance-fan-out"][..raised]);
    }
}

#[test]
fn fan_out_between_module_instances_is_found() {
    let mut run = Run::of("plan");
    for (name, refers_to) in [("first", None), ("second", Some("module.first"))] {
        run.block(&format!("module.{name}.p_thing.this"), |_| {});
        run.0.push(Record::Module(ModuleCall {
            address: format!("module.{name}"),
            repeated: true,
            refers_to: Vec::from_iter(refers_to.map(String::from)),
            ..ModuleCall::default()
        }));
    }
    // Core works out every instance's variables before it plans the first.
    let groups = [(250, 1), (1, 800), (249, 1)].map(|(count, each)| (PLAN, "p_thing", count, each));
    let said = ["module.second: ", "refers to module.first", "tfrelay fix"];
    assert_says(
        &run.computing(&groups).first("instance-fan-out"),
        &said,
        &[],
    );
}
