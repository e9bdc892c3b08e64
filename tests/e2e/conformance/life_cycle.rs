//! Creating, changing and destroying, on one provider of each protocol.

use std::fs;

use tfrelay_tests::{Core, Project, run};

use super::steps::{APPLY, DESTROY, PLAN, Steps};

pub const THINGS: &str = r#"
provider "framework" { region = "north" }
provider "framework" {
  alias  = "south"
  region = "south"
}
provider "sdk" { region = "east" }

resource "framework_thing" "a" {
  name  = "a"
  value = "one"
}
resource "framework_thing" "b" {
  provider = framework.south
  count    = 2
  name     = "b${count.index}"
  value    = framework_thing.a.id
}
resource "sdk_thing" "c" {
  name  = "c"
  value = data.sdk_echo.where.region
}
data "sdk_echo" "where" {}

output "regions" { value = "${framework_thing.a.region} ${try(framework_thing.b[1].region, "")} ${sdk_thing.c.value}" }
"#;

pub const SETS: &str = r#"
resource "framework_set" "x" {
  item { key = "k" }
}
resource "sdk_set" "y" { name = "y" }
"#;

pub fn saved_plans(core: Core) {
    let project = Project::with(core, THINGS);
    project.write("sets.tf", SETS);
    project.trimmed("validate -json").success();
    project.trimmed("plan -out=saved").says("6 to add");
    project.trimmed("apply saved").success();
    assert_eq!(project.output("regions"), "north south east");

    // The sets are now only in the state, and after the plan the configuration names neither
    // provider's types: the plan alone knows them.
    fs::write(project.thing("a"), "drifted").unwrap();
    project.write("sets.tf", "");
    project
        .trimmed("plan -out=saved -no-color")
        .says("1 to change, 2 to destroy");
    project.write(
        "main.tf",
        "provider \"framework\" {}\nprovider \"sdk\" {}\n",
    );
    project.trimmed("show -json saved").says("framework_set.x");
    project.trimmed("apply -json saved").success();
    project.write("main.tf", THINGS);
    project.trimmed("show -no-color").says("sdk_thing.c");
    project.trimmed(DESTROY).says("4 destroyed");
}

pub fn narrowed(core: Core) {
    let project = Project::with(core, THINGS);
    project.write("sets.tf", SETS);
    project
        .trimmed(&format!("{APPLY} -target framework_thing.a"))
        .says("1 added");
    project.direct(APPLY).success();
    project.write("sets.tf", "");
    let replace = format!("{APPLY} -replace=sdk_thing.c -target=sdk_thing.c");
    project
        .trimmed(&replace)
        .says("1 added, 0 changed, 1 destroyed");

    fs::write(project.thing("b0"), "drifted").unwrap();
    fs::remove_file(project.thing("c")).unwrap();
    project
        .trimmed(&format!("{PLAN} -refresh=false"))
        .says("0 to add, 0 to change, 2 to destroy");
    project
        .trimmed(&format!("{APPLY} -refresh-only"))
        .says("drifted");
    project.trimmed("refresh -no-color").success();
    project
        .trimmed(&format!("{PLAN} -destroy"))
        .says("5 to destroy");
    if core.name() == "tofu" {
        project
            .trimmed(&format!("{APPLY} -exclude=sdk_thing.c"))
            .says("0 added, 1 changed");
    }
}

pub fn whole_schema_commands(core: Core) {
    let project = Project::with(core, THINGS);
    fs::write(project.thing("a"), "one").unwrap();
    project
        .trimmed("import -no-color framework_thing.a a")
        .success();
    project.direct(APPLY).success();
    project
        .whole("state show sdk_thing.c", "state show")
        .says("east");
    project
        .whole("providers schema -json", "providers schema")
        .says("sdk_checked");
    project
        .whole("graph -type=plan", "graph")
        .says("sdk_thing.c");
    project
        .whole(&format!("{PLAN} -state=terraform.tfstate"), "-state")
        .success();
    project
        .trimmed("show -json terraform.tfstate")
        .says("framework_thing.b[1]");

    project.write("question", "upper(framework_thing.b[0].region)\n");
    let ask = |mut command: std::process::Command| {
        run(command.stdin(fs::File::open(project.path("question")).unwrap()))
    };
    let direct = ask(project.direct_command("console"));
    let relayed = ask(project.relayed_command("", "console"));
    assert_eq!(
        (&direct.success().stdout, &direct.stderr),
        (&relayed.success().stdout, &relayed.stderr)
    );
    relayed.says("SOUTH");
    assert!(project.profile().was_relayed());

    project.write("typo.tf", "resource \"sdk_sett\" \"x\" {}\n");
    project
        .whole(PLAN, "sdk_sett")
        .failure()
        .says("Did you mean \"sdk_set\"?");
}

pub fn workspaces(core: Core) {
    let mut project = Project::new(core);
    let backend = "terraform {\n backend \"local\" {}\n}\n";
    project
        .write("my root/main.tf", THINGS)
        .write("my root/backend.tf", backend);
    project.write("my root/sets.tf", SETS);
    project.env("TF_DATA_DIR", "../data");
    std::os::unix::fs::symlink("my root", project.path("root")).unwrap();
    project
        .direct("-chdir=root init -backend-config=workspace_dir=spaces")
        .success();
    project.direct("-chdir=root workspace new blue").success();
    project
        .env("TF_CLI_ARGS", "-no-color")
        .env("TF_CLI_ARGS_apply", "-auto-approve");
    project.trimmed("-chdir=root apply").says("6 added");
    project.write("my root/sets.tf", "");
    project.trimmed("-chdir=root plan").says("2 to destroy");
    project.env("TF_WORKSPACE", "default");
    project.trimmed("-chdir=root plan").says("4 to add");
}

/// Providers that fail every call until their own process has been asked for the schema.
pub fn old_providers(core: Core) {
    let mut project = Project::with(core, SETS);
    project.env("FIXTURE_OLD", "1");
    project.trimmed(APPLY).says("2 added");
    project.trimmed(PLAN).success();
    project.trimmed(DESTROY).says("2 destroyed");
}
