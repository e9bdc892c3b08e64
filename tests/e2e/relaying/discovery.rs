//! Finding the providers wherever core would.

use std::fs;

use tfrelay_tests::{Core, Project, tools};

use super::{APPLY, PLAN, THINGS};

#[test]
#[ignore = "long: many runs of core"]
fn follows_chdir_the_data_directory_the_plugin_cache_and_workspaces() {
    for core in Core::current() {
        let mut project = Project::new(core);
        let plugins = project.root().join("plugin cache");
        fs::create_dir(&plugins).unwrap();
        project
            .env("TF_DATA_DIR", "données")
            .env("TF_PLUGIN_CACHE_DIR", plugins)
            .env("TF_CLI_ARGS_plan", "-var 'word=two words'");
        let echo = "variable \"word\" { default = \"\" }\ndata \"sdk_echo\" \"e\" {}\noutput \"seen\" { value = \"${var.word} in ${basename(data.sdk_echo.e.cwd)}\" }";
        project.write("é/main.tf", format!("{THINGS}{echo}"));
        project.relayed("-chdir=é init").success();
        project.relayed("-chdir=é workspace new other").success();
        project
            .compare(&format!("-chdir=é {APPLY}"))
            .relayed
            .success();

        // The things are now in that workspace's state alone.
        let planned = project
            .write("é/main.tf", echo)
            .compare(&format!("-chdir=é {PLAN}"));
        planned.relayed.says("2 to destroy").says("two words in é");
        assert!(planned.profile.was_trimmed());
        project.tfrelay("report").success().says("sdk_thing");
    }
}

#[test]
fn a_provider_under_dev_overrides_is_left_to_core() {
    let mut project = Project::with(Core::Terraform, THINGS);
    let settings = format!(
        "provider_installation {{\ndev_overrides {{\n\"hashicorp/sdk\" = \"{}/bin\"\n}}\n}}\n",
        tools("fixtures").display()
    );
    project.write("cli.tfrc", settings);
    project.env("TF_CLI_CONFIG_FILE", project.path("cli.tfrc"));
    let planned = project.compare(PLAN);
    planned.relayed.success().says("development overrides");
    assert_eq!(planned.profile.records("provider").len(), 1);
    assert!(
        planned.profile.records("note")[0]["text"]
            .as_str()
            .unwrap()
            .contains("dev_overrides")
    );
}

#[test]
fn a_directory_without_init_gets_cores_error() {
    let project = Project::new(Core::Tofu);
    project
        .write("main.tf", THINGS)
        .compare_unrelayed("", PLAN)
        .relayed
        .failure()
        .says("init");
}
