//! No secret is left behind.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tfrelay_tests::Core;

use super::{PLAN, THINGS, miss_reasons, trusting};

const CANARIES: &str = r#"
variable "argument" {}
provider "framework" { token = "CANARY-configuration" }
provider "sdk" {}
ephemeral "framework_secret" "a" { input = "CANARY-ephemeral" }
resource "framework_thing" "a" {
  name      = "CANARY-id"
  value     = "CANARY-state"
  secret_wo = "CANARY-write-only${ephemeral.framework_secret.a.value}"
}
resource "sdk_thing" "b" {
  name  = "b"
  value = var.argument
}
resource "sdk_checked" "c" { warn = "CANARY-diagnostic" }
data "sdk_echo" "d" { env = "SOME_SETTING" }
"#;

#[test]
fn no_canary_reaches_the_cache_a_profile_or_a_report() {
    let mut project = trusting(Core::Terraform, CANARIES);
    project
        .env("FIXTURE_TOKEN", "CANARY-credential")
        .env("TFRELAY_CACHE_PLAN", "*");
    for (command, setting) in [
        ("apply -auto-approve", "CANARY-one"),
        ("plan", "CANARY-two"),
        ("plan", "CANARY-two"),
    ] {
        project.env("SOME_SETTING", setting);
        let outcome = project.relayed_with(
            "--summary always",
            &format!("{command} -var argument=CANARY-argument"),
        );
        assert!(!outcome.success().stderr.contains("CANARY"), "{outcome}");
    }
    assert_eq!(
        project.journal().count("PlanResourceChange"),
        0,
        "the values were cached"
    );
    assert!(
        project
            .read("terraform.tfstate")
            .contains("CANARY-credential")
    );

    let mut files = 0;
    for entry in [
        project.cache_directory(),
        project.root().join("home/.local"),
    ]
    .iter()
    .flat_map(walkdir::WalkDir::new)
    {
        let path = entry.unwrap().into_path();
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?} is not private"
        );
        if path.is_file() {
            files += 1;
            assert!(
                !fs::read(&path)
                    .unwrap()
                    .windows(6)
                    .any(|bytes| bytes == b"CANARY"),
                "{path:?}"
            );
        }
    }
    assert!(files > 20);
    for format in ["text", "json", "markdown", "html"] {
        assert!(
            !project
                .tfrelay(&format!("report --format {format}"))
                .success()
                .stdout
                .contains("CANARY")
        );
    }
}

#[test]
fn the_cache_directory_alone_opens_nothing() {
    let mut project = trusting(Core::Tofu, THINGS);
    project.relayed(PLAN).success();
    project.env("XDG_STATE_HOME", project.root().join("another machine"));
    let elsewhere = project.compare(PLAN);
    assert_eq!(elsewhere.journal.count("GetProviderSchema"), 2);
    assert_eq!(miss_reasons(&project), ["other_key"]);

    // With a secret, the key file plays no part.
    project
        .env("TFRELAY_CACHE_SECRET", "the team's secret")
        .relayed(PLAN)
        .success();
    project.unset("XDG_STATE_HOME");
    assert_eq!(project.compare(PLAN).journal.count("GetProviderSchema"), 0);
}
