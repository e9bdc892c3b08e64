//! What the tables, the titles and a comparison say.

use tfrelay_profile::{End, OwnCallKind, Record, Shortcut};

use super::{Report, Run, assert_says};
use crate::Format;
use crate::units::Time;

/// Three reads of 5 s side by side, and one of 1 s.
fn plan(is_fast: bool) -> Report {
    let mut run = Run::of("plan");
    let settings = run.settings();
    if is_fast {
        settings.read_ahead.push("*".into());
        settings.split_sets.push("*".into());
        settings.trust_cache.push("*".into());
    } else {
        settings.limits.push("p=5".into());
    }
    run.call("ReadResource", 0, 1000).address = Some("p_thing.quick".into());
    for read in 0..3 {
        let call = run.call("ReadResource", 0, 5000);
        call.address = Some(format!("p_thing.slow[{read}]"));
        if is_fast {
            let mut own = call.clone();
            own.purpose = Some(OwnCallKind::ReadAhead);
            (call.duration_us, call.shortcut) = (1000, Some(Shortcut::ReadAhead));
            run.0.push(Record::OwnCall(own));
        }
        run.request("Network", read, 0, if is_fast { 429 } else { 200 }, 0);
    }
    run.end(if is_fast { 5000 } else { 8000 }, 1)
}

#[test]
fn a_read_that_was_made_ahead_is_among_the_slowest() {
    let report = plan(true);
    let slowest = report.analysis.resources[0].origin.to_string();
    assert_eq!(slowest, "p_thing.slow[0]");
    let said = [
        "| 1 | 1.0 ms | 5.00 s |",
        r"16.0 s\* |",
        "times that overlap",
    ];
    assert_says(&report.render(Format::Markdown.into()), &said, &[]);
}

#[test]
fn a_comparison_has_both_times_the_options_and_the_requests() {
    let against = |run: &Report, baseline| {
        let output = Format::Markdown.into();
        run.render_against(baseline, &[], output).0
    };
    let (fast, plain) = (plan(true), plan(false));
    let said = [
        "This run was 3.00 s faster",
        "Only this run had --fast. Only the baseline had --limit=p=5.",
        "| azurerm Network | 3 | 0 to 3 |",
        r"| ReadResource p_thing | 16.0 s\* | 16.0 s\* | the same | 4 |",
        r"| ReadResource p_thing | 16.0 s\* | 1.00 s | 15.0 s faster | 4 |",
    ];
    assert_says(&against(&fast, &plain), &said, &[]);
    assert_says(&against(&plain, &fast), &["was 3.00 s slower"], &[]);
    assert_says(&against(&plain, &plain), &["the same options"], &[]);
}

#[test]
fn a_title_says_how_the_run_ended() {
    for (code, title) in [
        (None, "1.00 s, killed or still running"),
        (Some(137), "1.00 s, killed"),
        (Some(1), "1.00 s, failed"),
        (Some(2), "1.00 s"),
    ] {
        let mut run = Run::of("plan");
        run.call("ReadResource", 0, 1000);
        run.0.extend(code.map(|_| {
            Record::End(End {
                exit_code: code,
                ..End::default()
            })
        }));
        let page = super::open(&run.bytes())
            .unwrap()
            .render(Format::Html.into());
        assert_says(&page, &[&format!("<title>terraform plan: {title}<")], &[]);
    }
}

#[test]
fn long_times_are_in_minutes() {
    let shown = [119, 125, 1500, 7300].map(|seconds| Time(seconds * 1_000_000).to_string());
    assert_eq!(shown, ["119.0 s", "2 min 5 s", "25 min", "122 min"]);
}
