//! Stacks under token buckets, whose floor `--fast` should reach.

use tfrelay_tests::Core;

use crate::Column::{Direct, First, Later};
use crate::deployment::{Deployment, FAR, Stack};
use crate::scenario::{PAUSE, PLAN, Scenario};
use crate::timing::{in_turns, seconds, timed};
use crate::{Options, Row};

const LIFTED_COLUMNS: &[&str] = &[
    "never throttled",
    "the same, --no-api-requests",
    "runs after it was lifted",
];
pub const QUOTAS: &str = "-quota iam=10/10 -quota ec2=20/20 -quota logs=5/5 -quota ssm=6/6";
pub const ONE_LIMIT: &str = "-rate 40 -burst 50";
const OTHER_QUOTAS: &str = "-quota iam=25/50 -quota ec2=8/16 -quota s3=12/24 -quota ssm=3/6";
const AZURE: &str = "-quota Microsoft.Network=4/4 -quota Microsoft.ManagedIdentity=6/6";
const GOOGLE: &str = "-quota compute=3/3 -quota pubsub=4/4 -quota cloudresourcemanager=6/6";

pub fn rows() -> Vec<Row> {
    let one = Scenario::new(Stack::Services(20), QUOTAS);
    // The columns that are left out take many minutes.
    let four = Scenario {
        at_once: 4,
        columns: &[Direct, First, Later],
        ..one
    };
    let other_quotas = Scenario {
        api: OTHER_QUOTAS,
        at_once: 1,
        ..four
    };
    let four_runners = Scenario {
        through_redis: true,
        columns: &[First, Later],
        ..four
    };
    let large = Scenario {
        stack: Stack::Services(200),
        columns: &[First, Later],
        ..one
    };
    vec![
        one.row("quotas/services"),
        Scenario::new(Stack::Azure, AZURE).row("quotas/azure"),
        Scenario::new(Stack::Google, GOOGLE).row("quotas/google"),
        other_quotas.row("quotas/other-quotas"),
        Scenario::new(one.stack, ONE_LIMIT).row("quotas/one-limit"),
        four.row("quotas/four-at-once"),
        four_runners.row("quotas/four-runners"),
        large.row("quotas/services-x10"),
        Row::new("quotas/lifted", LIFTED_COLUMNS, lifted),
    ]
}

fn lifted(options: &Options) -> Vec<String> {
    let Deployment { api, project } = Stack::Services(20).deployed(Core::Terraform, options);
    let plan = |relay| {
        std::thread::sleep(PAUSE);
        Some(timed(&mut project.relayed_command(relay, PLAN), options)?.seconds)
    };
    plan("--fast");
    let [never, unseen] = in_turns(options, ["--fast", "--fast --no-api-requests"], plan);

    api.set(&format!("{FAR} {QUOTAS}"));
    for _ in 0..2 {
        plan("--fast");
    }
    assert!(api.stats()["throttled"] != 0, "nothing was refused");
    api.set(FAR);
    let after = [(); 5].map(|()| seconds(plan("--fast")));
    vec![seconds(never), seconds(unseen), after.join(", ")]
}
