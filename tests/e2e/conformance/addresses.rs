//! Blocks that name a type without declaring a resource: `moved`, `removed`, `import`, `check`.

use std::fs;

use tfrelay_tests::{Core, Project};

use super::life_cycle::SETS;
use super::steps::{APPLY, PLAN, Steps};

const PROVIDERS: &str = "provider \"framework\" {}\nprovider \"sdk\" {}\n";

pub fn removed_block(core: Core, address: &str) -> String {
    let lifecycle = match core {
        Core::OldTofu => "",
        _ => " lifecycle { destroy = false }\n",
    };
    format!("removed {{\n from = {address}\n{lifecycle}}}\n")
}

pub fn moved_and_removed(core: Core) {
    let project = Project::new(core);
    let thing = "resource \"sdk_thing\" \"x\" { name = \"x\" }\n";
    project
        .write("providers.tf", PROVIDERS)
        .write("child/main.tf", thing);
    project
        .write("main.tf", format!("{thing}{SETS}"))
        .init()
        .direct(APPLY)
        .success();

    let moved = r#"
module "child" {
  source   = "./child"
  for_each = toset(["k"])
}
moved {
  from = sdk_thing.x
  to   = module.child["k"].sdk_thing.x
}
moved {
  from = sdk_checked.never
  to   = sdk_checked.there
}
"#;
    project.write("main.tf", format!("{moved}{SETS}")).init();
    project
        .trimmed("plan -no-color -out=saved")
        .says("has moved to");
    project
        .trimmed("apply -no-color saved")
        .says("0 added, 0 changed, 0 destroyed");

    if core != Core::OldTerraform {
        // One at a time: Terraform lists the objects that it forgets in no fixed order.
        project.write("main.tf", removed_block(core, "framework_set.x") + moved);
        project.trimmed(APPLY).says("1 destroyed");
        project.write("main.tf", removed_block(core, "module.child"));
        project.trimmed(APPLY).says("0 destroyed");
        assert!(project.thing("x").exists());
    }
}

/// One resource a project: with more, what core writes and says depends on which is planned last.
pub fn imported(core: Core) {
    for provider in ["framework", "sdk"] {
        let import = |kind| format!("import {{\n to = {provider}_{kind}.x\n id = \"x\"\n}}\n");
        let project = Project::with(core, &format!("{PROVIDERS}{}", import("thing")));
        fs::write(project.thing("x"), "found").unwrap();
        project
            .trimmed("plan -no-color -generate-config-out=generated.tf")
            .says("1 to import");
        assert!(project.read("generated.tf").contains("\"found\""));
        project.trimmed(APPLY).says("1 imported");

        project.write("typo.tf", import("thingy"));
        project
            .whole("plan -no-color -generate-config-out=more.tf", "thingy")
            .failure();
    }
}

pub fn checks(core: Core) {
    let main = r#"
provider "framework" { region = "north" }
variable "region" { default = "north" }
resource "framework_thing" "x" {
  name = "x"
  lifecycle {
    postcondition {
      condition     = self.region == var.region
      error_message = "Wrong region."
    }
  }
}
check "scoped" {
  data "framework_echo" "only_here" { input = framework_thing.x.id }
  assert {
    condition     = data.framework_echo.only_here.region == "south"
    error_message = "Not in the south."
  }
}
"#;
    let project = Project::with(core, main);
    project.trimmed(APPLY).success().says("Not in the south.");
    project.trimmed("plan -out=saved").success();
    project
        .trimmed(&format!("{PLAN} -var region=west"))
        .failure()
        .says("Wrong region.");
}
