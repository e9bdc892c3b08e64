//! CI jobs whose variables tfrelay doesn't know, and which change in every job.

use tfrelay_tests::SharedStore;

use crate::case::{Case, Variant, Workload};
use crate::timing::{against, in_turns, seconds};
use crate::{Options, Row};

const COLUMNS: &[&str] = &["direct", "first job", "second job", "later jobs"];
const REAL_NAMES: &str =
    "GITHUB_ARTIFACTS CI_TRACEPARENT ATUIN_HISTORY_ID CIRCLE_BUILD_NUM BUILDKITE_JOB_ID";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("jobs/kept-cache", COLUMNS, |options| jobs(options, None)),
        Row::new("jobs/fresh-runner", COLUMNS, |options| {
            jobs(options, Some(SharedStore::redis()))
        }),
    ]
}

/// `queues`, with 50 such variables. With a store, each job starts with an empty local cache.
fn jobs(options: &Options, store: Option<SharedStore>) -> Vec<String> {
    let mut case = Case::new(&Workload::example("queues"), options);
    let secret = "a secret for a store that lasts one benchmark";
    case.project.env("TFRELAY_CACHE_SECRET", secret);
    let remote = store
        .as_ref()
        .map(|store| format!("--remote-cache {}", store.url));
    let made_up = (0..options.scaled(45)).map(|number| format!("OUR_PIPELINE_{number}_ID"));
    let names: Vec<_> = REAL_NAMES
        .split(' ')
        .map(String::from)
        .chain(made_up)
        .collect();
    let mut job = 0;
    let mut run = |relayed: bool| {
        job += 1;
        for name in &names {
            case.project.env(name, format!("job-{job}"));
        }
        let time = match &remote {
            _ if !relayed => case.time(Variant::Direct),
            Some(remote) => case.time(Variant::Cold(remote)),
            None => case.run_relayed(""),
        };
        if relayed && job > 1 {
            let profile = case.project.profile();
            assert!(profile.outcomes("miss").is_empty(), "the schema missed");
        }
        time
    };
    let [first, second] = [true; 2].map(&mut run);
    let [direct, later] = in_turns(options, [false, true], run);
    let relayed = [first, second, later].map(|time| against(direct, time));
    [seconds(direct)].into_iter().chain(relayed).collect()
}
