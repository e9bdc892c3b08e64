//! With `--fast`, core gets a higher `-parallelism`, and tfrelay keeps the bound where it must.

use tfrelay_tests::{Core, Project, Running};

use super::{APPLY, PLAN};

const DATA: &str = r#"
data "sdk_echo" "wide" {
  count = 30
  input = "w${count.index}"
}
data "framework_echo" "fragile" {
  count = 30
  input = "f${count.index}"
}
"#;
const WIDE: &str = "--fast --limit sdk=30";

fn was_lifted(project: &Project) -> bool {
    !project.profile().records("lifted").is_empty()
}

#[test]
fn data_sources_go_side_by_side_and_a_cautious_provider_sees_ten() {
    for core in Core::CURRENT {
        let mut project = Project::with(core, DATA);
        project.compare_with(WIDE, PLAN);
        assert!(was_lifted(&project));

        project.env("FIXTURE_RULES", "ReadDataSource:wait=../gate");
        project.clear_journal();
        let mut plan = Running::spawn(&mut project.relayed_command(WIDE, PLAN));
        let reads = |name: &str| {
            let journal = project.journal();
            let calls = journal.calls("ReadDataSource");
            calls.iter().filter(|it| it.provider == name).count()
        };
        plan.until("all that may go have gone", |_| {
            reads("sdk") == 30 && reads("framework") >= 10
        });
        assert_eq!(reads("framework"), 10);
        project.write("../gate", "");
        plan.wait().success();
        assert_eq!(project.journal().most_in_flight(&["ReadDataSource"]), 40);
    }
}

#[test]
fn nothing_is_lifted_that_the_user_gave_or_that_would_escape() {
    let mut project = Project::with(Core::Terraform, &DATA.replace("30", "1"));
    let lifts = |project: &Project, options: &str, command: &str| {
        project.relayed_with(options, command).success();
        was_lifted(project)
    };
    assert!(lifts(&project, WIDE, "-chdir=. refresh"));
    for (options, command) in [
        (WIDE, "plan -parallelism 10"),
        (WIDE, APPLY),
        ("--limit sdk=30", PLAN),
        ("--fast", PLAN),
        ("--fast --limit sdk=30 --no-read-ahead", PLAN),
        ("--fast --limit sdk=30 --bypass framework", PLAN),
    ] {
        assert!(!lifts(&project, options, command), "{options} {command}");
    }
    let remote_state = "data \"terraform_remote_state\" \"each\" {\n count = 2\n backend = \"local\"\n \
        config = { path = \"terraform.tfstate\" }\n}";
    assert!(!lifts(project.write("more.tf", remote_state), WIDE, PLAN));
    let single = remote_state.replace("count = 2", "");
    assert!(lifts(project.write("more.tf", single), WIDE, PLAN));
    project.env("TF_CLI_ARGS_plan", "-parallelism=3");
    assert!(!lifts(&project, WIDE, PLAN));
}
