//! Many runs: a Terragrunt repository, and picking one run among others.

use std::os::unix::fs::symlink;

use serde_json::Value;
use tfrelay_tests::{Core, Outcome, Project, run, tfrelay_binary, tool};

use super::{list, number, texts};

const MODULE: &str = r#"variable "name" {}
data "sdk_echo" "read" { input = var.name }
output "name" { value = var.name }
"#;

/// `app` needs `network`, whose read is slow. `tools` stands alone, and has no `source`.
pub fn repository(core: Core) -> Project {
    let mut project = Project::new(core);
    let source = "terraform { source = \"../../module\" }\n";
    let needs = "dependency \"network\" {\nconfig_path = \"../network\"\nmock_outputs = { name = \"mock\" }\n}\n";
    let inputs = |name| format!("inputs = {{ name = \"{name}\" }}\n");
    project
        .write("module/main.tf", MODULE)
        .write("live/network/terragrunt.hcl", inputs("slow") + source)
        .write("live/app/terragrunt.hcl", inputs("app") + source + needs)
        .write("live/tools é/terragrunt.hcl", inputs("tools"))
        .write("live/tools é/main.tf", MODULE);
    let terragrunt = tool("terragrunt", "terragrunt");
    symlink(terragrunt, project.root().join("bin/terragrunt")).unwrap();
    symlink(tfrelay_binary(), project.root().join("bin/tfrelay")).unwrap();
    project
        .env("TG_NON_INTERACTIVE", "true")
        .env("TG_TF_PATH", core.name())
        .env("FIXTURE_RULES", "ReadDataSource@slow:sleep=4s");
    project
}

pub fn inside(project: &Project, directory: &str, program: &str, arguments: &str) -> Outcome {
    let mut command = project.command(project.root().join("bin").join(program), arguments);
    run(command.current_dir(project.path(directory)))
}

fn json_in(project: &Project, directory: &str, arguments: &str) -> Value {
    let arguments = format!("report --format json {arguments}");
    let outcome = inside(project, directory, "tfrelay", &arguments);
    outcome.success().json()
}

#[test]
#[ignore = "long: many runs of core"]
fn terragrunt_units_get_one_view_and_each_its_own() {
    let mut project = repository(Core::Terraform);
    let link = project.root().join("home/terraform");
    symlink(tfrelay_binary(), &link).unwrap();
    project.env("TG_TF_PATH", link);
    let fresh = inside(&project, "live/app", "tfrelay", "doctor");
    fresh.success().says("Terragrunt hasn't initialised");

    project.env("TFRELAY_PROFILE", "profiles/");
    inside(&project, "live", "terragrunt", "run --all -- plan").success();
    project.unset("TFRELAY_PROFILE");

    let all = json_in(&project, "live", "");
    let unit = |name: &str| list(&all["units"]).iter().find(|it| it["name"] == name);
    let commands = |name| texts(&unit(name).unwrap()["runs"], "command");
    assert_eq!(list(&all["units"]).len(), 3);
    assert_eq!(commands("network"), ["init", "plan", "output"]);
    assert_eq!(commands("app"), ["init", "plan"]);
    assert_eq!(commands("tools é"), ["init", "plan"]);
    let mut runs = list(&all["units"]).iter().flat_map(|it| list(&it["runs"]));
    assert!(runs.all(|run| number(&run["wall_ms"]) > 0.0), "{all:#}");
    let network = unit("network").unwrap();
    assert_eq!(network["workspace"], "default");
    assert!(texts(&network["findings"], "id").contains(&"slow-refresh"));
    assert!(network["main_cost"]["name"].is_string());
    let chain = list(&all["chain"]).iter();
    let chain: Vec<_> = chain.map(|it| [&it["unit"], &it["command"]]).collect();
    let expected = [
        ["network", "init"],
        ["network", "plan"],
        ["network", "output"],
        ["app", "init"],
        ["app", "plan"],
    ];
    assert_eq!(chain, expected);

    for format in ["text", "markdown", "html"] {
        let arguments = format!("report --format {format}");
        let shown = inside(&project, "live", "tfrelay", &arguments);
        for text in ["plan in 3 units", "tools é", "slow-refresh", "Timeline"] {
            shown.success().says(text);
        }
        shown
            .says("network: init, plan, output")
            .says("app: init, plan");
        assert!(format != "text" || shown.stdout.lines().all(|it| it.chars().count() <= 80));
    }

    // From above, and from the one directory that a relative TFRELAY_PROFILE named for all units.
    for path in ["", "live", "live/profiles"] {
        assert_eq!(json_in(&project, "", path)["chain"], all["chain"]);
    }
    for one in [
        json_in(&project, "live/app", ""),
        json_in(&project, "", "live/app"),
    ] {
        assert_eq!([&one["command"], &one["workspace"]], ["plan", "default"]);
        assert!(one["directory"].as_str().unwrap().ends_with("/live/app"));
        assert_eq!(texts(&one["other_commands"], "command"), ["init"]);
    }
    for unit in ["live/app", "live/tools é"] {
        let doctor = inside(&project, unit, "tfrelay", "doctor");
        assert!(doctor.success().stdout.starts_with("Healthy"), "{doctor}");
        doctor
            .says("hashicorp/sdk 2.0.0 passes")
            .says("plan relayed");
    }

    // A later Terragrunt process is another set of runs.
    inside(&project, "live/app", "terragrunt", "plan").success();
    let one = json_in(&project, "live/app", "");
    assert_eq!(texts(&one["other_commands"], "command"), ["output"]);
    assert_eq!(json_in(&project, "live", "")["directory"], one["directory"]);
    let earlier = json_in(&project, "live", "--command init --all");
    assert_eq!(earlier["chain"], all["chain"]);
    project.assert_nothing_left();
}

#[test]
fn a_loop_over_directories_gets_one_view_too() {
    let project = Project::new(Core::Tofu);
    for unit in ["a", "b"] {
        project.write(
            format!("stacks/{unit}/main.tf"),
            "output \"o\" { value = 1 }",
        );
    }
    for unit in ["a", "b", "a", "b"] {
        let unit = format!("stacks/{unit}");
        let mut command = project.command(tfrelay_binary(), "tofu plan");
        run(command.current_dir(project.path(unit))).success();
    }
    let all = project.tfrelay("report --format json").json();
    assert_eq!(texts(&all["chain"], "unit"), ["a", "b"]);

    // A directory's own last run goes first.
    for unit in ["a", "b"] {
        let command = format!("tofu -chdir=stacks/{unit} plan");
        project.tfrelay(&command).success();
    }
    let own = project.tfrelay("report --format json").json();
    assert!(own["directory"].as_str().unwrap().ends_with("/stacks/b"));
    project.tfrelay("report --all").says("plan in 2 units");
}

#[test]
fn runs_are_listed_and_picked() {
    let project = Project::new(Core::Terraform);
    project.write("main.tf", r#"data "sdk_echo" "one" {}"#);
    project
        .tfrelay("report")
        .failure()
        .says("no run has been recorded");
    for command in [
        "init",
        "workspace new blue",
        "plan -out=saved",
        "show -json saved",
        "output",
    ] {
        project.tfrelay(&format!("terraform {command}")).success();
    }
    let json = |arguments: &str| {
        let outcome = project.tfrelay(&format!("report --format json {arguments}"));
        outcome.success().json()
    };
    let runs = &json("--list")["runs"];
    let commands = ["output", "show", "plan", "workspace new", "init"];
    assert_eq!(texts(runs, "command"), commands);
    assert!(list(runs).iter().all(|run| number(&run["wall_ms"]) > 0.0));
    project.tfrelay("report --list").says("plan in . (blue) 3");
    assert_eq!(json("--list --command show")["runs"][0]["number"], 2);

    for (arguments, command) in [
        ("", "plan"),
        ("--command show", "show"),
        ("--command init", "init"),
        ("--run 4", "workspace new"),
        ("--age 0s", "plan"),
    ] {
        assert_eq!(json(arguments)["command"], command);
    }
    let directory = project.path("").canonicalize().unwrap();
    let site = format!("In {}, workspace blue.", directory.display());
    for format in ["text", "markdown", "html"] {
        project
            .tfrelay(&format!("report --format {format}"))
            .says(&site);
    }

    // The same plan, as if it had run two hours ago.
    let path = runs[2]["profile"].as_str().unwrap();
    let started = runs[2]["started_unix_ms"].as_u64().unwrap();
    let [now, then] = [started, started - 7_200_000].map(|ms| ms.to_string());
    let profile = std::fs::read_to_string(path).unwrap().replace(&now, &then);
    std::fs::write(path.replace(&now, &then), profile).unwrap();
    assert_eq!(json("--age 1h")["started_unix_ms"].to_string(), then);
    assert_eq!(
        json("--against .")["baseline"]["started_unix_ms"].to_string(),
        then
    );
    for (arguments, message) in [
        ("--age 1d", "no recorded run matches"),
        ("--command apply", "no recorded run matches"),
        ("--run 9", "no recorded run matches"),
        ("--age soon", "write a time such as"),
    ] {
        let outcome = project.tfrelay(&format!("report {arguments}"));
        assert_eq!(outcome.says(message).code, 1);
    }
}
