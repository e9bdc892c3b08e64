//! What lasts between runs, and what must not.

use std::fs;

use tfrelay_tests::{Core, tools};

use super::{THINGS, VALIDATE, serve, trusting};

#[test]
fn an_old_provider_is_not_started_to_say_that_a_method_is_unimplemented() {
    let mut project = trusting(Core::Terraform, THINGS);
    project.env("FIXTURE_OLD", "1").relayed(VALIDATE).success();
    assert!(project.journal().count("GetResourceIdentitySchemas") > 0);
    assert_eq!(project.compare(VALIDATE).journal.starts(), 0);
    assert_eq!(project.relayed_with("--verify", VALIDATE).stderr, "");
}

#[test]
#[ignore = "ci: the AWS provider"]
fn nor_is_the_old_aws_provider() {
    tools("old-aws");
    let project = trusting(
        Core::Terraform,
        r#"
        terraform {
          required_providers {
            aws = { source = "hashicorp/aws", version = "4.67.0" }
          }
        }
        resource "aws_sqs_queue" "a" {}
        "#,
    );
    let starts = [(); 2].map(|()| {
        project.relayed(VALIDATE).success();
        project.profile().records("process_start").len()
    });
    assert_eq!(starts, [1, 0]);
}

#[test]
fn any_other_status_is_asked_again() {
    let mut project = trusting(Core::Terraform, THINGS);
    project.env("FIXTURE_RULES", "GetResourceIdentitySchemas:status=14");
    project.relayed(VALIDATE);
    project.relayed(VALIDATE);
    assert!(project.journal().count("GetResourceIdentitySchemas") > 0);
}

#[test]
fn an_empty_key_file_does_not_turn_the_cache_off() {
    let project = trusting(Core::Tofu, THINGS);
    let key = project.root().join("home/.local/state/tfrelay/key");
    fs::create_dir_all(key.parent().unwrap()).unwrap();
    fs::write(&key, "").unwrap();
    project.relayed(VALIDATE).success();
    assert_eq!(project.compare(VALIDATE).journal.starts(), 0);
}

#[test]
#[ignore = "long: many runs of core"]
fn a_server_forgets_what_another_process_clears_or_evicts() {
    let checked = r#"resource "framework_checked" "a" { not_after = "2100-01-01T00:00:00Z" }"#;
    let mut project = trusting(Core::Terraform, checked);
    let clock = project.root().join("clock");
    project.env("FIXTURE_CLOCK", &clock);
    let (_server, served) = serve(&project);

    let ways_to_forget: [&dyn Fn(); 4] = [
        &|| _ = project.tfrelay("cache clear").success(),
        &|| {
            _ = project
                .relayed_with("--verify", VALIDATE)
                .says("was evicted")
        },
        &|| {
            _ = project
                .relayed_with(&format!("{served} --verify"), VALIDATE)
                .failure()
        },
        &|| fs::remove_dir_all(project.cache_directory()).unwrap(),
    ];
    for forget in ways_to_forget {
        fs::write(&clock, "2099-01-01T00:00:00Z").unwrap();
        project.relayed_with(&served, VALIDATE).success();
        fs::write(&clock, "2101-01-01T00:00:00Z").unwrap();
        assert_eq!(project.relayed_with(&served, VALIDATE).success().stderr, "");
        forget();
        project
            .relayed_with(&served, VALIDATE)
            .failure()
            .says("has passed");
    }
}
