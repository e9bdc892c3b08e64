//! Each finding's workload, before and after its advice.

use crate::case::{Case, Workload};
use crate::timing::{against, seconds};
use crate::{Bench, Row};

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
        Row::new(format!("advice/{finding}"), COLUMNS, move |bench| {
            let [before, after] = [&example(before), &after].map(|workload| {
                let case = bench.case(workload);
                [case.direct(), case.warm()]
            });
            let cells = |way: usize| [seconds(before[way]), against(before[way], after[way])];
            [cells(0), cells(1)].concat()
        })
    });
    let cache_miss = Row::new("advice/cache-miss", COLUMNS, cache_miss);
    rows.chain([cache_miss]).collect()
}

/// A variable that tfrelay doesn't know has a new value in every run.
fn cache_miss(bench: &mut Bench) -> Vec<String> {
    let case = bench.case(&Workload::example("queues"));
    let direct = case.direct();
    let mut stamp = 0;
    let mut run = |case: &mut Case, options: &str| {
        stamp += 1;
        case.project.env("DEPLOY_STAMP", stamp.to_string());
        let time = case.run_relayed(options);
        case.project.unset("DEPLOY_STAMP");
        time
    };
    case.warm_up();
    let before = case.repeated(|case| run(case, ""));
    let ignoring = "--cache-ignore-env DEPLOY_STAMP";
    run(case, ignoring);
    let after = case.repeated(|case| run(case, ignoring));
    let (direct, after) = (seconds(direct), against(before, after));
    vec![direct, "-".into(), seconds(before), after]
}
