//! APIs that invite a wrong guess about their quotas. `--fast` should be no slower on them than the default.

use std::time::Duration;

use tfrelay_tests::{Running, Signal};

use crate::Column::{Default, Direct, First, Later};
use crate::Row;
use crate::deployment::Stack;
use crate::quotas::ONE_LIMIT;
use crate::scenario::{PLAN, Scenario, Stage};
use crate::timing::timed;

const OUTAGE: &str = "-outage 20/1s";
const WINDOW: &str = "-window Microsoft.Network=25/10s";
const LIMITS: &str =
    "--limit azurerm_dns_a_record=5/s:reads --limit azurerm_user_assigned_identity=5/s:reads";

pub fn rows() -> Vec<Row> {
    // The API is healthy by the time of these runs. Only what came before can harm them.
    let after = |history, stack| Scenario {
        history,
        columns: &[Direct, Default, First, Later],
        ..Scenario::new(stack, "")
    };
    let outage = Scenario {
        history: healthy_plan,
        ..Scenario::new(Stack::LogGroups(100), OUTAGE)
    };
    let limits = Scenario {
        relay: LIMITS,
        floor: Some(12.0),
        ..Scenario::new(Stack::Azure, "")
    };
    vec![
        outage.row("harm/outage"),
        after(interrupted_outage, Stack::LogGroups(100)).row("harm/after-interrupt"),
        after(stray_refusal_and_apply, Stack::IamGroups(100)).row("harm/after-stray-refusal"),
        Scenario::new(Stack::LogGroups(150), "-random 0.05").row("harm/random-refusals"),
        Scenario::new(Stack::Services(20), ONE_LIMIT).row("harm/one-limit"),
        Scenario::new(Stack::Google, "-rate 6 -burst 20").row("harm/google-one-limit"),
        Scenario::new(Stack::Azure, WINDOW).row("harm/azure-window"),
        after(throttled_records, Stack::Azure).row("harm/azure-after-other-stack"),
        limits.row("harm/azure-limits"),
    ]
}

fn run_fast(stage: &Stage, api: &str, arguments: &str) {
    stage.set_api(api);
    timed(&mut stage.fast_command(arguments), stage.options).expect("over the limit");
}

fn refusals(stage: &Stage) -> u64 {
    stage.deployment.api.stats()["throttled"].as_u64().unwrap()
}

fn healthy_plan(stage: &Stage) {
    run_fast(stage, "", PLAN);
    std::thread::sleep(Duration::from_secs(10));
}

/// Ctrl-C, as the outage ends.
fn interrupted_outage(stage: &Stage) {
    healthy_plan(stage);
    stage.set_api(OUTAGE);
    let mut plan = Running::spawn(&mut stage.fast_command(PLAN));
    let mut is_out = false;
    plan.until("the outage has begun", |_| {
        is_out |= refusals(stage) > 0;
        is_out
    });
    std::thread::sleep(Duration::from_secs(1));
    if !plan.has_exited() {
        plan.signal_group(Signal::INT);
    }
    plan.wait();
}

/// A plan of three groups has one request refused. Then an apply adds the others.
fn stray_refusal_and_apply(stage: &Stage) {
    stage.deployment.keeping_state(|| {
        let grow = stage.deployment.shrink("aws_iam_group", "n", 3);
        run_fast(stage, "-stray 3", PLAN);
        let stats = stage.deployment.api.stats();
        assert_eq!(stats["services"]["iam"]["throttled"], 1, "{stats}");
        grow();
        run_fast(stage, "", "apply -auto-approve");
    });
}

/// In the same subscription, a stack of DNS records alone is throttled.
fn throttled_records(stage: &Stage) {
    stage.deployment.keeping_state(|| {
        let grow = (stage.deployment).shrink("azurerm_user_assigned_identity", "identities", 0);
        run_fast(stage, WINDOW, PLAN);
        assert!(refusals(stage) > 0, "nothing was refused");
        grow();
    });
}
