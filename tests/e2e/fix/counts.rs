//! Only what pays is rewritten, by the state or by the last profile.

use tfrelay_tests::{Core, Project, run, tfrelay_binary};

use super::{CURED, PAIR};

#[test]
fn the_state_says_what_pays() {
    let project = Project::with(Core::Terraform, PAIR);
    project.tfrelay("fix").failure().says("pass --all");
    project.direct("apply -auto-approve").success();
    project
        .tfrelay("fix --check")
        .success()
        .says("1 match has too few instances");
    project.direct("apply -auto-approve -var=n=50").success();
    project.tfrelay("fix").success().says(CURED);
}

#[test]
fn the_last_plan_says_what_pays_and_its_markdown_has_the_diff() {
    let configuration = r#"variable "n" {}
data "sdk_echo" "a" { count = var.n }
resource "sdk_thing" "b" {
  count = var.n
  name  = data.sdk_echo.a[count.index].id
}
"#;
    let project = Project::with(Core::Terraform, configuration);
    for (size, pays) in [(3, false), (50, true)] {
        run(&mut project.command(tfrelay_binary(), &format!("terraform plan -var=n={size}")))
            .success();
        for command in ["fix", "report --format markdown"] {
            let outcome = project.tfrelay(command);
            let has_diff = outcome
                .success()
                .stdout
                .contains("+  name  = local.data_sdk_echo_a[");
            assert_eq!(has_diff, pays, "{outcome}");
        }
    }
}
