//! Applies whose provisioners have no instance to run for.

use tfrelay_tests::{Core, Project};

use super::{APPLY, THINGS};

const PACKAGED: &str = r#"variable "create" { default = true }
variable "create_package" { default = true }
resource "sdk_thing" "archive" {
  count = var.create && var.create_package ? 1 : 0
  name  = "archive"
  provisioner "local-exec" { command = "sh -c 'echo \"<$TF_REATTACH_PROVIDERS>\"' >>ran" }
  provisioner "local-exec" {
    when    = destroy
    command = "sh -c 'echo \"<$TF_REATTACH_PROVIDERS>\"' >>ran"
  }
}
"#;
const CALL: &str = r#"variable "package" { default = false }
module "function" {
  source         = "./function"
  create_package = var.package
}"#;

#[test]
#[ignore = "long: several applies"]
fn an_apply_is_relayed_only_while_the_block_has_no_instance() {
    for core in Core::current() {
        let project = Project::new(core);
        project.write("function/main.tf", PACKAGED);
        project.write("main.tf", format!("{THINGS}{CALL}")).init();
        project.compare(APPLY).relayed.success().says("2 added");
        for (variables, change) in [("-var package=true", "1 added"), ("", "1 destroyed")] {
            let applied =
                project.compare_unrelayed("--summary always", &format!("{APPLY} {variables}"));
            let block = "module.function.sdk_thing.archive in function/main.tf";
            applied.relayed.success().says(change).says(block);
        }
        assert_eq!(project.read("ran"), "<>\n<>\n");
        project.compare("destroy -no-color -auto-approve");
    }
}
