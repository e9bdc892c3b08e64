//! `slow-refresh` names what held the reads back.

use tfrelay_profile::{ProcessEnd, Record};

use super::{Run, assert_says};

#[test]
fn reads_compute_when_their_process_is_on_a_cpu_or_in_line_for_one() {
    for (reads, cpu_ms, queued_percent, limit) in [
        (6, 7500, 0, "CPU is the limit"),
        (6, 1500, 400, "The machine was busy"),
        (6, 1500, 0, "6 reads ran side by side"),
        (6, 100, 400, "6 reads ran side by side"),
        (1, 100, 0, "One read is the limit"),
    ] {
        let mut run = Run::of("plan");
        run.header().cpus = 2;
        for _ in 0..reads {
            run.call("ReadDataSource", 0, 4000).process = Some(1);
        }
        run.0.push(Record::ProcessEnd(ProcessEnd {
            process: 1,
            cpu_us: cpu_ms * 1000,
            queued_percent,
            ..ProcessEnd::default()
        }));
        let evidence = &run.end(4000, 1).analysis.findings[0].evidence;
        assert!(evidence.contains(limit), "{evidence}");
    }
}

#[test]
fn a_long_read_is_the_limit_only_while_the_others_leave_slots_free() {
    for (others, limit) in [(1, "One read is"), (8, "Parallelism is")] {
        let mut run = Run::of("plan");
        run.header().parallelism = 3;
        run.call("ReadDataSource", 0, 4000);
        for read in 0..others {
            run.call("ReadDataSource", read / 2 * 1000, 1000);
        }
        assert_says(&run.end(4000, 1).first("slow-refresh"), &[limit], &[]);
    }
}

#[test]
fn reads_that_lag_behind_their_type_are_told_without_a_cause() {
    let mut run = Run::of("plan");
    for read in 0..20 {
        let duration = if read < 8 { 10 } else { 4000 };
        run.call("ReadResource", 0, duration).process = Some(1);
    }
    let finding = run.end(4000, 1).first("slow-refresh");
    let unsaid = ["throttle", "--limit", "--fast", "-parallelism"];
    assert_says(&finding, &["12 of them took far longer"], &unsaid);
}

#[test]
fn reads_behind_a_lock_are_told_from_reads_that_wait_for_slots() {
    for (slots, is_locked) in [(10, true), (40, true), (10, false)] {
        let mut run = Run::of("plan");
        run.header().parallelism = slots as u32;
        for read in 0..40_u64 {
            // Both end 200 ms apart, and soon take 2 s each.
            let (start, end) = match is_locked {
                true => ((read + 1).saturating_sub(slots) * 200, (read + 1) * 200),
                false => (read * 200, read * 200 + 2000),
            };
            run.call("ReadResource", start, end - start);
        }
        let finding = run.end(10_000, 1).first("slow-refresh");
        match is_locked {
            true => assert_says(
                &finding,
                &["one at a time"],
                &["=40", "Pass --fast", "thrott"],
            ),
            false => assert_says(&finding, &["Parallelism is the limit"], &[]),
        }
    }
}

#[test]
fn slow_upgrades_are_named_instead_of_parallelism() {
    let mut run = Run::of("plan");
    for object in 0..24 {
        run.call("UpgradeResourceState", object / 10 * 2000, 1000);
        run.call("ReadResource", object / 10 * 2000 + 1000, 1000);
    }
    let report = run.end(6000, 1);
    let said = ["50% of", "UpgradeResourceState for p_thing"];
    assert_says(
        &report.first("slow-refresh"),
        &said,
        &["arallelism", "--fast"],
    );
    assert_eq!(report.ids().len(), 1);
}
