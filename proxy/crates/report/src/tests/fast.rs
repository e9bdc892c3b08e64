//! Advice about `--fast` and `--limit` agrees with the run's own settings.

use tfrelay_profile::{Call, Mode, OwnCallKind, Record, Settings, Shortcut};

use super::{AWS, Run, assert_says};
use crate::findings::Kind;

/// A plan whose settings `choose` has changed.
fn plan(choose: fn(&mut Settings) -> &mut Vec<String>) -> Run {
    let mut run = Run::of("plan");
    choose(run.settings()).push("p_*".into());
    run
}

/// Twenty reads of half a second, each after the one before, and then a second of other work.
fn chain(mut run: Run, adjust: fn(&mut Call)) -> String {
    for read in 0..20 {
        let call = run.call("ReadResource", read * 500, 500);
        adjust(call);
        let own = call.shortcut.map(|_| Call {
            purpose: Some(OwnCallKind::ReadAhead),
            shortcut: None,
            ..call.clone()
        });
        run.0.extend(own.map(Record::OwnCall));
    }
    run.end(11_000, 0).first("slow-refresh")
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
fn going_wider_than_parallelism_takes_a_limit_unless_the_provider_retries() {
    for (provider, limit, advice) in [
        (AWS, None, "Pass --fast, which"),
        (super::PROVIDER, None, "Pass --fast --limit p=40, which"),
        (super::PROVIDER, Some("p=50"), "Pass --fast, which"),
    ] {
        let mut run = Run::of("plan");
        run.settings().limits.extend(limit.map(String::from));
        for read in 0..200 {
            run.call("ReadResource", read / 10 * 500, 500).provider = provider.into();
        }
        assert_says(&run.end(10_000, 0).first("slow-refresh"), &[advice], &[]);
    }
}

#[test]
fn reads_that_were_made_ahead_or_held_back_get_their_own_advice() {
    let fast = || plan(|it| &mut it.read_ahead);
    let bound = ["isn't known to retry", "--limit p=40"];
    let ahead = chain(fast(), |read| read.shortcut = Some(Shortcut::ReadAhead));
    assert_says(&ahead, &bound, &["made ahead"]);
    assert_says(
        &chain(fast(), |read| read.limited_us = 300_000),
        &bound,
        &[],
    );
    let retried = chain(fast(), |read| {
        (read.shortcut, read.provider) = (Some(Shortcut::ReadAhead), AWS.into())
    });
    assert_says(&retried, &["They were made ahead"], &["--limit"]);
    let held = chain(plan(|it| &mut it.limits), |read| read.limited_us = 300_000);
    assert_says(&held, &["Raise that limit"], &["--fast"]);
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
        let findings = run.end(2000, 1).analysis.findings;
        let advice = &findings
            .iter()
            .find(|it| it.id == Kind::RepeatedRead)
            .unwrap()
            .advice;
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
        run.large_set("PlanResourceChange", 3000);
        let advice = run.end(3000, 5).first("large-set");
        assert_eq!(advice.contains("Pass --fast"), is_advised, "{advice}");
    }
}

#[test]
fn the_plan_cache_is_advised_only_where_it_would_serve() {
    let mut uncached = Run::of("plan");
    uncached.settings().no_cache = true;
    for (mut run, is_advised) in [
        (Run::of("plan"), true),
        (plan(|it| &mut it.cache_plan), false),
        (plan(|it| &mut it.cache_exclude), false),
        (uncached, false),
        (Run::of("apply"), false),
    ] {
        run.large_set("PlanResourceChange", 3000);
        let advice = run.end(3000, 5).first("large-set");
        assert_eq!(advice.contains("--cache-plan"), is_advised, "{advice}");
    }
}

#[test]
fn the_limit_is_advised_for_the_provider_whose_reads_take_longest_together() {
    for is_fast in [false, true] {
        let mut run = Run::of("plan");
        run.settings()
            .read_ahead
            .extend(is_fast.then(|| "*".into()));
        // Vault has the slowest read, and the type with the most time.
        for (provider, type_name, count, from, each) in [
            ("hashicorp/vault", "vault_policy", 30, 0, 500),
            ("cyrilgdn/postgresql", "postgresql_role", 40, 0, 300),
            ("cyrilgdn/postgresql", "postgresql_grant", 40, 1200, 300),
            ("cyrilgdn/postgresql", "postgresql_schema", 40, 2400, 300),
            ("cyrilgdn/postgresql", "postgresql_database", 40, 3600, 300),
        ] {
            for read in 0..count {
                let sent = from + read / 10 * each;
                let held = if is_fast { sent } else { 0 };
                let call = run.call("ReadResource", sent - held, held + each);
                call.provider = format!("registry.terraform.io/{provider}");
                (call.type_name, call.limited_us) = (type_name.into(), held * 1000);
            }
        }
        let finding = run.end(4800, 0).first("slow-refresh");
        assert_says(&finding, &["--limit postgresql=40"], &["vault_policy:"]);
        assert!(!is_fast || !finding.contains("vault="), "{finding}");
    }
}
