//! Runs whose times look like another cause's.

use tfrelay_profile::{CacheOutcome, Call, Record, Repetition};

use super::{AWS, Run, assert_says, open};
use crate::measure::account::Part;
use crate::{Format, Report};

impl Run {
    /// Blocks with `count`, of which each refers to the one before if they are linked.
    fn blocks(&mut self, blocks: u64, instances: u64, is_linked: bool) {
        for block in 0..blocks {
            self.block(&format!("p_thing.b{block}"), |it| {
                (it.repetition, it.instances) = (Repetition::Count, Some(instances));
                let before = block.checked_sub(1).filter(|_| is_linked);
                it.refers_to
                    .extend(before.map(|it| format!("p_thing.b{it}")));
            });
        }
    }

    fn call_for(&mut self, block: u64, method: &str, start: u64, duration: u64) -> &mut Call {
        let call = self.call(method, start, duration);
        call.address = Some(format!("p_thing.b{block}[0]"));
        call
    }

    fn text(&mut self, wall: u64) -> String {
        self.end(wall, 1).render(Format::Markdown.into())
    }
}

fn limited(command: &str) -> Run {
    let mut run = Run::of(command);
    run.settings().limits.push("p=4".into());
    run
}

#[test]
fn a_limit_that_holds_half_of_each_wave_is_named() {
    let mut run = limited("plan");
    for read in 0..24 {
        let held = read % 2 * 480;
        run.call("ReadResource", read / 8 * 1000, held + 520)
            .limited_us = held * 1000;
    }
    let finding = run.end(3000, 1).first("slow-refresh");
    assert_says(
        &finding,
        &["A --limit held"],
        &["arallelism", "Split", "--fast"],
    );
}

#[test]
fn changes_behind_a_limit_are_not_the_providers_time() {
    let mut run = limited("destroy");
    for change in 0..4 {
        run.call("ApplyResourceChange", 0, (change + 1) * 1200)
            .limited_us = change * 1_200_000;
    }
    let report = run.end(4800, 1);
    assert_eq!(report.ids(), ["queued-changes"]);
    let said = ["A --limit held 3 changes back for 3.60 s"];
    assert_says(&report.first("queued-changes"), &said, &["-parallelism"]);
}

#[test]
fn a_held_call_is_charged_only_the_time_that_its_provider_had_it() {
    let mut run = limited("plan");
    run.call("ReadResource", 0, 2000);
    run.call("PlanResourceChange", 0, 3050).limited_us = 3_000_000;
    let account = run.end(3050, 0).analysis.account;
    let times = [Part::Refresh, Part::Held, Part::Planning].map(|it| account.get(it).0 / 1000);
    assert_eq!(times, [2000, 1000, 50]);
}

#[test]
fn chains_that_fill_the_slots_do_not_wait_for_them() {
    for (chains, slots, is_linked) in [
        (8, 10, true),
        (10, 10, true),
        (1, 1, true),
        (8, 10, false),
        (1, 1, false),
    ] {
        let mut run = Run::of("plan");
        run.header().parallelism = slots;
        run.blocks(3, chains, is_linked);
        for read in 0..3 * chains {
            run.call_for(read / chains, "ReadResource", read / chains * 1000, 1000);
        }
        let finding = run.end(3000, 1).first("slow-refresh");
        assert_says(
            &finding,
            &[],
            &["Parallelism is", "-parallelism=", "--fast:"],
        );
        assert_eq!(finding.contains("A chain of"), is_linked, "{finding}");
    }
}

#[test]
fn two_reads_more_than_slots_wait_for_them() {
    let mut run = Run::of("plan");
    run.blocks(1, 12, false);
    for read in 0..12 {
        run.call_for(0, "ReadDataSource", read / 10 * 1000, 1040);
    }
    let finding = run.end(2100, 1).first("slow-refresh");
    assert_says(&finding, &["Try -parallelism=40"], &["won't help"]);
}

#[test]
fn a_late_provider_is_no_chain() {
    for (others, is_late) in [(2000, true), (9000, false)] {
        let mut run = Run::of("plan");
        run.blocks(2, 5, true);
        for _ in 0..5 {
            run.call_for(0, "ReadResource", 0, others);
        }
        for (method, start) in [("Configure", 0), ("ReadResource", 2000)] {
            let call = run.call(method, start, 2000);
            (call.provider, call.connection) = (AWS.into(), 2);
        }
        let text = run.text(others.max(4000));
        assert_says(&text, &["slow-refresh"], &["A chain of"]);
        assert_eq!(text.contains("slow-configure"), is_late, "{text}");
    }
}

fn differences(run: &Report, baseline: &Report) -> Vec<(String, bool)> {
    let warnings = crate::likeness::warnings(&run.analysis, &baseline.analysis);
    Vec::from_iter(warnings.into_iter().map(|it| (it.text, it.excuses)))
}

#[test]
fn starting_to_use_the_cache_leaves_runs_alike() {
    let [unused, cold, warm] =
        [CacheOutcome::Live, CacheOutcome::Miss, CacheOutcome::Hit].map(|outcome| {
            let mut run = Run::of("plan");
            run.call("GetSchema", 0, 10).cache = outcome;
            run.end(100, 1)
        });
    for (run, baseline) in [(&cold, &unused), (&unused, &cold), (&warm, &unused)] {
        assert!(differences(run, baseline).is_empty());
    }
    assert!(differences(&cold, &warm)[0].1);
}

#[test]
fn a_baseline_that_skipped_work_proves_no_regression() {
    let plan = |blocks, refreshes: bool| {
        let mut run = Run::of("plan");
        for block in 0..3 {
            run.block(&format!("p_thing.b{block}"), |_| ());
        }
        for block in 0..blocks {
            run.call_for(block, "UpgradeResourceState", 0, 10);
            if refreshes {
                run.call_for(block, "ReadResource", 10, 10);
            }
            run.call_for(block, "PlanResourceChange", 20, 10);
        }
        run.end(100, 1)
    };
    let whole = plan(3, true);
    assert!(differences(&whole, &plan(3, true)).is_empty());
    for (baseline, flag) in [
        (plan(1, true), "-target"),
        (plan(3, false), "-refresh=false"),
    ] {
        let (text, excuses) = &differences(&whole, &baseline)[0];
        assert!(text.contains(flag) && *excuses, "{text}");
    }
}

#[test]
fn a_failed_read_is_stuck_only_if_it_had_to_be_stopped() {
    for is_stopped in [false, true] {
        let mut run = Run::of("plan");
        run.call("ReadResource", 0, 3000).failed = true;
        if is_stopped {
            run.call("Stop", 2990, 5);
        }
        let mut report = run.end(3000, 1);
        report.analysis.exit_code = Some(1);
        assert_eq!(report.ids().contains(&"stuck-call"), is_stopped);
        let title = if is_stopped { "interrupted" } else { "failed" };
        assert_eq!(report.analysis.trouble(), Some(title));
        let text = report.render(Format::Text.into());
        assert_says(&text, &["The read of p_thing failed."], &[]);
    }
}

#[test]
fn a_change_that_is_still_going_is_not_stuck() {
    let mut run = Run::of("apply");
    let call = run.call("ApplyResourceChange", 0, 0).clone();
    run.0.pop();
    let (at_us, cpu_us) = (4_000_000, 0);
    run.0.extend([
        Record::CallStart(call),
        Record::CoreSample { at_us, cpu_us },
    ]);
    let finding = open(&run.bytes()).unwrap().first("slow-change");
    assert_says(&finding, &["had not ended after 4.00 s"], &[]);
}

#[test]
fn changes_in_one_slot_are_either_queued_or_slow() {
    for is_chain in [true, false] {
        let mut run = Run::of("apply");
        run.header().parallelism = 1;
        run.blocks(3, 1, is_chain);
        for change in 0..3 {
            let block = change * u64::from(is_chain);
            run.call_for(block, "ApplyResourceChange", change * 1200, 1200);
        }
        let text = run.text(3600);
        assert_says(&text, &[], &["beside it", "began after"]);
        assert_eq!(text.contains("slow-change"), is_chain, "{text}");
        assert_eq!(text.contains("Remove any dependency"), is_chain, "{text}");
        assert_eq!(text.contains("queued-changes"), !is_chain, "{text}");
    }
}

#[test]
fn a_change_that_a_provisioner_may_have_outlasted_is_no_finding() {
    for (wall, raised) in [(2100, 1), (4000, 0)] {
        let mut run = Run::of("apply");
        run.call("ApplyResourceChange", 0, 10);
        run.call("ApplyResourceChange", 0, 2000);
        assert_eq!(run.end(wall, 0).ids(), ["slow-change"][..raised]);
    }
}

#[test]
fn a_fast_run_names_no_option_that_it_was_not_given() {
    let mut run = Run::of("plan");
    run.0.push(Record::Lifted { parallelism: 128 });
    run.call("ReadResource", 0, 100).limited_us = 50_000;
    let report = run.end(200, 1);
    let page = report.render(Format::Html.into());
    let unsaid = ["-parallelism=128", "by a limit"];
    assert_says(&page, &["bound of 128", "held back by --fast"], &unsaid);
}

#[test]
fn an_option_in_any_sentence_of_the_page_stays_on_one_line() {
    let mut run = Run::of("plan");
    run.header().directory = "a -<b>".into();
    let page = run.end(200, 1).render(Format::Html.into());
    let option = r#"<span class="option">-parallelism=10.</span>"#;
    assert_says(&page, &[option], &["-<b>"]);
}
