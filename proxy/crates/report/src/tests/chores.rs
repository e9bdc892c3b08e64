//! What the view of many runs says of `init`, `output` and `--no-trim`.

use tfrelay_profile::{InitFacts, Launcher, Record, Schema, StateRead};

use super::{Run, assert_says};
use crate::analysis::Analysis;
use crate::overview::Overview;
use crate::{AnyReport, Format};

fn command(unit: &str, name: &str, wall: u64, adjust: impl FnOnce(&mut Run)) -> Analysis {
    let mut run = Run::of(name);
    run.header().directory = format!("/live/{unit}");
    run.header().launcher = Some(Launcher::default());
    adjust(&mut run);
    run.end(wall, 50).analysis
}

fn report(runs: impl IntoIterator<Item = Analysis>) -> String {
    let all = Overview::of(runs.into_iter().collect(), Vec::new());
    AnyReport::Many(all).render(Format::Markdown.into())
}

#[test]
fn a_slow_init_gets_the_cure_for_what_it_lacked() {
    for (locked, on_machine, taken_over, plugin_cache, cure) in [
        (0, 0, 0, true, "Commit each unit's"),
        (2, 1, 0, false, "**Advice:** Set TF_PLUGIN_CACHE_DIR"),
        (2, 1, 1, true, "keep TF_PLUGIN_CACHE_DIR between jobs"),
        (2, 2, 0, true, "**Advice:** Pass --fast"),
        (2, 2, 2, true, "doesn't show what for"),
    ] {
        let facts = Some(InitFacts {
            locked,
            on_machine,
            taken_over,
            plugin_cache,
        });
        let init = |unit| command(unit, "init", 2000, |run| run.header().init = facts);
        let plan = command("a", "plan", 4000, |_| ());
        let text = report([init("a"), init("a"), init("b"), plan]);
        let evidence = "init ran 3 times in 2 units and took 6.00 s, which is 60%";
        assert_says(
            &text,
            &["slow-init", evidence, cure],
            &["`tfrelay", "none for"],
        );
    }
}

#[test]
fn outputs_are_named_by_their_share_and_only_under_terragrunt() {
    for (wall, is_terragrunt, is_named) in
        [(2000, true, true), (600, true, false), (2000, false, false)]
    {
        let output = command("a", "output", wall, |run| {
            run.header().launcher.take_if(|_| !is_terragrunt);
        });
        let text = report([output, command("b", "plan", 20_000, |_| ())]);
        let is_advised = text.contains("--dependency-fetch-output-from-state");
        assert_eq!(is_advised, is_named, "{text}");
        assert_eq!(text.contains("often little to gain"), is_named, "{text}");
    }
}

#[test]
fn no_trim_is_advised_only_where_nothing_was_trimmed() {
    let plan = |unit, served_bytes| {
        command(unit, "plan", 2100, |run| {
            run.call("GetSchema", 0, 2000);
            run.settings().no_trust_cache.push("p".into());
            let (mut pull, mut schema) = (StateRead::default(), Schema::default());
            (pull.duration_us, schema.whole_bytes, schema.served_bytes) =
                (2_000_000, 9, served_bytes);
            run.0
                .extend([Record::StateRead(pull), Record::Schema(schema)]);
        })
    };
    assert!(plan("a", 1).findings.is_empty());
    assert!(report([plan("a", 9), plan("b", 9)]).contains("--no-trim"));
    assert!(!report([plan("a", 9), plan("b", 1)]).contains("--no-trim"));
}
