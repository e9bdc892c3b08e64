//! Copies of reads that sleep in a real provider's back-off.

use tfrelay_tests::Running;

use super::{PLAN, google};

#[test]
#[ignore = "ci: needs the google provider"]
fn a_read_that_is_sent_twice_gives_the_plan_of_a_direct_run() {
    let (mut project, api) = google(r#"resource "google_pubsub_topic" "a" { name = "topic" }"#);
    project.relayed("apply -auto-approve").success();
    let drift = r#"{"labels": {"drifted": "yes"}}"#;
    api.request("PUT", "/pubsub/v1/projects/canary/topics/topic", drift);
    let direct = project.direct(PLAN);
    direct.success().says("update in-place");

    api.set("-delay 0s -quota pubsub=0.001/0.5");
    project.env("TF_LOG_PROVIDER", "debug");
    let mut run = Running::spawn(&mut project.relayed_command("--fast", PLAN));
    run.until("two tries of the read have made their first retry", |it| {
        it.stderr().matches("request attempt 1\n").count() >= 2
    });
    api.set("-delay 0s");
    assert_eq!(run.wait().success().stdout, direct.stdout);
}
