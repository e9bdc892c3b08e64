//! Advice about `--fast` and `--limit` agrees with the run's own settings.

use super::{Report, Run};
use crate::profile::{Call, Mode, SetSize, Settings, Shortcut};

/// A plan whose settings `choose` has changed.
fn plan(choose: fn(&mut Settings) -> &mut Vec<String>) -> Run {
    let (mut run, mut settings) = (Run::of("plan"), Settings::default());
    choose(&mut settings).push("p_*".into());
    run.header().settings = Some(settings);
    run
}

/// The finding's evidence and advice.
#[track_caller]
fn told(report: &Report, id: &str) -> String {
    let mut findings = report.analysis.findings.iter();
    let finding = findings.find(|finding| finding.id == id).unwrap();
    format!("{} {}", finding.evidence, finding.advice)
}

/// Twenty reads of half a second, each after the one before, and then a second of other work.
fn chain(mut run: Run, adjust: fn(&mut Call)) -> String {
    for read in 0..20 {
        adjust(run.call("ReadResource", read * 500, 500));
    }
    told(&run.end(11_000, 0), "slow-refresh")
}

#[test]
fn the_estimate_keeps_the_first_read_the_slowest_and_all_other_work() {
    let advice = chain(Run::of("plan"), |_| ());
    assert!(
        advice.contains("would take about 2.00 s instead of 11.0 s"),
        "{advice}"
    );
}

#[test]
fn reading_ahead_is_not_advised_once_it_is_decided() {
    for run in [
        plan(|it| &mut it.read_ahead),
        plan(|it| &mut it.no_read_ahead),
    ] {
        let advice = chain(run, |_| ());
        assert!(!advice.contains("--fast"), "{advice}");
    }
}

#[test]
fn reads_that_were_made_ahead_or_held_back_get_their_own_advice() {
    let ahead = chain(plan(|it| &mut it.read_ahead), |read| {
        read.shortcut = Some(Shortcut::ReadAhead)
    });
    assert!(ahead.contains("The API is the limit"), "{ahead}");
    let held = chain(plan(|it| &mut it.limits), |read| read.limited_us = 300_000);
    assert!(
        held.contains("Raise that limit") && !held.contains("--fast"),
        "{held}"
    );
}

#[test]
fn merging_is_advised_by_name_until_it_is_decided() {
    for (mut run, type_name, expected) in [
        (Run::of("plan"), "aws_caller_identity", Some("pass --fast")),
        (
            Run::of("plan"),
            "p_thing",
            Some("pass --merge-reads p_thing"),
        ),
        (plan(|it| &mut it.merge_reads), "p_thing", None),
        (plan(|it| &mut it.no_merge_reads), "p_thing", None),
    ] {
        for number in 0..20 {
            let read = run.call("ReadDataSource", number * 100, 100);
            (read.request, read.mode) = (Some(1), Some(Mode::Data));
            read.type_name = type_name.into();
        }
        let advice = told(&run.end(2000, 1), "repeated-read");
        let option = advice
            .split_once("Or ")
            .and_then(|(_, rest)| rest.split(',').next());
        assert_eq!(option, expected);
    }
}

#[test]
fn splitting_is_advised_until_it_is_decided() {
    for (mut run, is_advised) in [
        (Run::of("plan"), true),
        (plan(|it| &mut it.split_sets), false),
        (plan(|it| &mut it.no_split_sets), false),
    ] {
        run.call("PlanResourceChange", 0, 3000).largest_set = Some(SetSize {
            attribute: "item".into(),
            elements: 200,
        });
        let advice = told(&run.end(3000, 5), "large-set");
        assert_eq!(advice.contains("Pass --fast"), is_advised, "{advice}");
    }
}
