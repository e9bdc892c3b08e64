//! `test`, in which providers are configured many times over.

use tfrelay_tests::{Core, Project};

use super::steps::Steps;

const ROOT: &str = r#"
variable "value" { default = "first" }
resource "framework_thing" "x" {
  name  = "x"
  value = var.value
}
"#;

fn run_block(name: &str, settings: &str, condition: &str) -> String {
    let assertion =
        format!("assert {{\n condition = {condition}\n error_message = \"Untrue.\"\n}}");
    format!("run \"{name}\" {{\n{settings}\n{assertion}\n}}\n")
}

pub fn mocks_and_helpers(core: Core) {
    let helper = "resource \"sdk_set\" \"only_here\" { name = \"helper\" }\n\
        output \"name\" { value = sdk_set.only_here.name }\n";
    let real = [
        "provider \"framework\" { region = \"north\" }\n".to_owned(),
        run_block(
            "setup",
            "module { source = \"./helper\" }",
            "output.name == \"helper\"",
        ),
        run_block("create", "", "framework_thing.x.region == \"north\""),
        run_block(
            "change",
            "variables { value = run.setup.name }",
            "framework_thing.x.value == \"helper\"",
        ),
    ];
    let mock = "mock_provider \"framework\" {\n mock_resource \"framework_thing\" {\n \
        defaults = { region = \"mocked\" }\n }\n}\n";
    let mocked = run_block("mocked", "", "framework_thing.x.region == \"mocked\"");

    let project = Project::new(core);
    project
        .write("main.tf", ROOT)
        .write("helper/main.tf", helper);
    project.write("tests/real.tftest.hcl", real.concat());
    project
        .write("mock.tftest.hcl", format!("{mock}{mocked}"))
        .init();
    project.trimmed("validate").success();
    project.trimmed("test -no-color").success().says("4 passed");
    assert!(!project.thing("x").exists());

    project.write("mock.tftest.hcl", mocked);
    project
        .trimmed("test -no-color -filter=mock.tftest.hcl")
        .failure()
        .says("Untrue.");
}

/// The test file's configuration must outlive those that each run makes of the root's alias.
pub fn lasting_providers(core: Core) {
    let aliased = r#"
provider "framework" {
  alias  = "south"
  region = "south"
}
resource "framework_thing" "y" {
  provider = framework.south
  name     = "y"
  value    = var.value
}
"#;
    let condition =
        "[framework_thing.x.region, framework_thing.y.region] == [\"north\", \"south\"]";
    let runs = (0..4).map(|index| {
        run_block(
            &format!("run{index}"),
            &format!("variables {{ value = {index} }}"),
            condition,
        )
    });
    let runs: String = runs.collect();
    let project = Project::with(core, &format!("{ROOT}{aliased}"));
    let provider = "provider \"framework\" { region = \"north\" }\n";
    project.write("a.tftest.hcl", format!("{provider}{runs}"));
    project.trimmed("test -no-color").success().says("4 passed");

    // With every configuration in the root, finished instances can be stopped as the runs go on.
    project
        .write("a.tftest.hcl", runs)
        .write("provider.tf", provider);
    project.trimmed("test -no-color").success().says("4 passed");
    let journal = project.journal();
    assert!(journal.most_at_once() < journal.count("ConfigureProvider") / 2);
}

pub fn parallel_runs(core: Core) {
    let runs = (0..4).map(|index| {
        let settings = format!("state_key = \"{index}\"\nvariables {{ name = \"n{index}\" }}");
        run_block(
            &format!("run{index}"),
            &settings,
            &format!("sdk_thing.x.id == \"n{index}\""),
        )
    });
    let project = Project::with(
        core,
        "variable \"name\" {}\nresource \"sdk_thing\" \"x\" { name = var.name }\n",
    );
    let runs: String = runs.collect();
    project.write(
        "a.tftest.hcl",
        format!("test {{ parallel = true }}\n{runs}"),
    );
    // The runs report in the order in which they finish, so only the verdicts can be compared.
    for outcome in [
        project.direct("test -no-color"),
        project.relayed("test -no-color"),
    ] {
        outcome.success().says("4 passed, 0 failed");
    }
    assert!(project.profile().was_trimmed());
    project.journal().assert_configured_once();
    project.assert_nothing_left();
}
