//! Each finding's workload, before and after its advice.

use crate::case::{Case, Way, Workload};
use crate::timing::{against, in_turns, seconds};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct, before",
    "direct, after",
    "relayed, before",
    "relayed, after",
];

pub fn rows() -> Vec<Row> {
    let mut wider = Workload::example("slow-refresh");
    wider.command = "plan -parallelism=40";
    let example = Workload::example;
    let pairs = [
        ("large-set", "large-set", example("large-set-advised")),
        ("instance-fan-out", "fan-out", example("fan-out-advised")),
        (
            "for-each-expression",
            "for-each-expression",
            example("for-each-expression-advised"),
        ),
        (
            "no-op-conditions",
            "no-op-apply",
            example("no-op-apply-advised"),
        ),
        ("slow-refresh/parallelism", "slow-refresh", wider),
        (
            "slow-refresh/chain",
            "read-chain",
            example("read-chain-advised"),
        ),
        (
            "repeated-read",
            "repeated-read",
            example("repeated-read-advised"),
        ),
        ("provider-startup", "aliases", example("aliases-advised")),
    ];
    let rows = pairs.into_iter().map(|(finding, before, after)| {
        Row::new(format!("advice/{finding}"), COLUMNS, move |options| {
            let mut cases = [&example(before), &after].map(|workload| Case::new(workload, options));
            let cells = [Way::Direct, Way::Warm("")].map(|way| {
                let [before, after] = in_turns(options, [0, 1], |form| cases[form].time(way));
                [seconds(before), against(before, after)]
            });
            cells.concat()
        })
    });
    let cache_miss = Row::new("advice/cache-miss", COLUMNS, cache_miss);
    rows.chain([cache_miss]).collect()
}

/// A variable that tfrelay doesn't know has a new value in every run.
fn cache_miss(options: &Options) -> Vec<String> {
    let mut case = Case::new(&Workload::example("queues"), options);
    case.warm_up();
    let advised = Way::Warm("--cache-ignore-env DEPLOY_STAMP");
    let mut stamp = 0;
    let ways = [Way::Direct, Way::Warm(""), advised];
    let [direct, before, after] = in_turns(options, ways, |way| {
        stamp += 1;
        case.project.env("DEPLOY_STAMP", stamp.to_string());
        case.time(way)
    });
    let (direct, after) = (seconds(direct), against(before, after));
    vec![direct, "-".into(), seconds(before), after]
}
