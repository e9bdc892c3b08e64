//! A call that may have an effect is made as often as core makes it, and no more.

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN};

const FILES: &str = r#"
resource "local_file" "each" {
  count    = 30
  filename = "file${count.index}"
  content  = "text"
}
"#;
const COMMAND: &str = r#"
data "local_command" "failing" {
  command    = "sh"
  arguments  = ["-c", "echo ran >>../lines; exit 1"]
  depends_on = [local_file.each]
}
"#;

#[test]
fn a_failing_data_source_runs_once() {
    tfrelay_tests::tools("small-providers");
    let project = Project::with(Core::Terraform, FILES);
    project.direct(APPLY).success();
    project.write("command.tf", COMMAND);
    project.direct(PLAN).failure();
    assert_eq!(project.read("../lines"), "ran\n");
    project.relayed_with("--fast", PLAN).failure();
    assert_eq!(project.read("../lines"), "ran\nran\n");
    assert!(!project.profile().records("own_call").is_empty());
}
