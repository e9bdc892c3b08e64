//! Each command on both cores, and the ways that it fails.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tfrelay_tests::{Core, Project, Terminal, repository, run, tools};

use super::{APPLY, PLAN, THINGS, VALIDATE};

#[test]
fn a_life_cycle_equals_a_direct_one() {
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        for command in [
            VALIDATE,
            "plan -no-color -detailed-exitcode -out saved",
            "show -no-color saved",
            "apply -no-color saved",
            "show -json",
        ] {
            assert!(project.compare(command).profile.was_trimmed(), "{command}");
        }
        fs::write(project.thing("c"), "found").unwrap();
        project.write("more.tf", r#"resource "sdk_thing" "c" { name = "c" }"#);
        project
            .compare("import -no-color sdk_thing.c c")
            .relayed
            .success();
        project.compare(APPLY).relayed.says("1 changed");
        project
            .compare("destroy -no-color -auto-approve")
            .relayed
            .says("3 destroyed");
        project.compare_unrelayed("", "output -json");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn mistakes_get_cores_own_errors_cold_and_warm() {
    for core in Core::current() {
        let mut project = Project::with(core, THINGS);
        project.env("TFRELAY_TRUST_CACHE", "*");
        let mistakes = [
            (
                r#"resource "sdk_chekced" "c" {}"#,
                r#"Did you mean "sdk_checked"?"#,
            ),
            (
                r#"resource "framework_checked" "c" { reject = "this" }"#,
                "the fixture rejects: this",
            ),
        ];
        for (block, error) in mistakes {
            project.write("more.tf", block);
            for command in [VALIDATE, PLAN] {
                project.compare(command).relayed.failure().says(error);
            }
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_type_that_is_only_in_the_state_is_destroyed() {
    for core in Core::current() {
        let project = Project::with(
            core,
            &format!("{THINGS}resource \"sdk_set\" \"c\" {{ name = \"c\" }}"),
        );
        project.relayed(APPLY).success();
        let applied = project.write("main.tf", THINGS).compare(APPLY);
        applied.relayed.says("1 destroyed");
        assert!(applied.profile.was_trimmed());
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn the_switches_do_what_they_say() {
    let project = Project::with(Core::Terraform, THINGS);
    project.relayed(PLAN).success();
    let disabled = project.compare_unrelayed("--disable", PLAN).profile;
    assert_eq!(disabled.direct_reason(), Some("--disable is set"));
    assert!(
        !project
            .compare_with("--no-trim", PLAN)
            .profile
            .was_trimmed()
    );
    let uncached = project.compare_with("--no-cache", PLAN).profile;
    assert!(
        !uncached.was_trimmed()
            && uncached.outcomes("live").len() == uncached.records("call").len()
    );
    let bypassed = project.compare_with("--bypass sdk", PLAN).profile;
    assert!(
        bypassed
            .records("call")
            .iter()
            .all(|call| call["provider"] == Core::Terraform.address("framework"))
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_damaged_or_unusable_cache_is_a_miss() {
    let mut project = Project::with(Core::Tofu, THINGS);
    project.env("TFRELAY_TRUST_CACHE", "*");
    project.relayed(PLAN).success();
    for (index, entry) in fs::read_dir(project.cache_directory().join("entries-v1"))
        .unwrap()
        .enumerate()
    {
        let path = entry.unwrap().path();
        let bytes = fs::read(&path).unwrap();
        fs::write(
            path,
            &bytes[..[0, 9, bytes.len().saturating_sub(1)][index % 3].min(bytes.len())],
        )
        .unwrap();
    }
    assert_eq!(project.compare(PLAN).journal.count("GetProviderSchema"), 2);
    assert_eq!(project.compare(PLAN).journal.count("GetProviderSchema"), 0);

    // Not even root can make a directory inside a file.
    project.env("TFRELAY_CACHE_DIR", project.path("main.tf/cache"));
    assert_eq!(project.compare(PLAN).relayed.stderr, "");
    project
        .env("HOME", project.path("main.tf/home"))
        .unset("TFRELAY_CACHE_DIR");
    project.relayed(PLAN).success().says("2 to add");
}

#[test]
fn a_terminal_gets_prompts_colour_and_the_summary() {
    let project = Project::with(Core::Terraform, &format!("{THINGS}variable \"asked\" {{}}"));
    let mut terminal = Terminal::spawn(project.relayed_command("", "apply"));
    terminal.expect("var.asked");
    terminal.send("anything\n");
    terminal.expect("Only 'yes' will be accepted");
    let sockets = project.sockets();
    assert!(
        !sockets.is_empty()
            && sockets.iter().all(|socket| socket
                .parent()
                .unwrap()
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077
                == 0)
    );
    terminal.send("yes\n");
    terminal
        .wait()
        .success()
        .says("2 added")
        .says("\x1b[32m")
        .says("tfrelay report");

    project.write("input", "sdk_thing.b.name\n");
    let console = run(project
        .relayed_command("", "console -var asked=")
        .stdin(fs::File::open(project.path("input")).unwrap()));
    assert_eq!(
        (console.stdout.as_str(), console.stderr.as_str()),
        ("\"b-a\"\n", "")
    );
}

#[test]
fn a_long_call_is_named_on_a_line_of_its_own() {
    let mut project = Project::with(Core::Terraform, THINGS);
    let go = project.root().join("go");
    project.env(
        "FIXTURE_RULES",
        format!("PlanResourceChange/sdk_thing:wait={}", go.display()),
    );
    let mut terminal = Terminal::spawn(project.relayed_command("", PLAN));
    let line = " s in PlanResourceChange";
    terminal.expect(line);
    fs::write(go, "").unwrap();
    let shown = terminal.wait().success().stdout.clone();
    assert!(
        shown
            .lines()
            .any(|it| it.contains("tfrelay: sdk_thing") && it.ends_with(line)),
        "{shown}"
    );
}

fn aws_example(name: &str) -> String {
    tools("aws");
    fs::read_to_string(repository().join("examples").join(name).join("main.tf")).unwrap()
}

#[test]
fn the_aws_workloads_plan_as_they_do_direct() {
    for core in Core::CURRENT {
        let project = Project::with(core, &aws_example("queues"));
        project.relayed(PLAN).success();
        let warm = project.compare("plan -no-color -out saved");
        warm.relayed.says("20 to add");
        assert!(warm.profile.was_trimmed() && warm.profile.outcomes("miss").is_empty());
        assert_eq!(
            (
                warm.profile.records("process_start").len(),
                &warm.profile.records("package_check")[0]["remembered"]
            ),
            (1, &true.into())
        );
    }
}

#[test]
#[ignore = "ci: a dozen starts of the AWS provider"]
fn the_aws_schema_verifies_and_each_alias_keeps_its_region() {
    let project = Project::with(Core::Terraform, &aws_example("queues"));
    project.relayed(PLAN).success();
    assert_eq!(project.relayed_with("--verify", PLAN).success().stderr, "");
    project
        .write("main.tf", aws_example("aliases"))
        .relayed("plan -out saved")
        .success();
    let plan = project.relayed("show -json saved").json();
    let outputs = plan["planned_values"]["outputs"].as_object().unwrap();
    assert_eq!(
        outputs
            .iter()
            .filter(|(name, output)| output["value"] == **name)
            .count(),
        10
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_trimmed_import_still_brings_in_objects_of_another_type() {
    for core in Core::all() {
        let project = Project::with(core, r#"resource "sdk_bundle" "a" { name = "a" }"#);
        fs::write(project.thing("a"), "found").unwrap();
        let imported = project.compare("import -no-color -lock-timeout 1s sdk_bundle.a a");
        assert!(imported.relayed.code == 0 && imported.profile.was_trimmed());
        assert_eq!(project.state()["resources"][1]["type"], "sdk_thing");
        project
            .compare_any("", "import -no-color sdk_set.undeclared a")
            .relayed
            .failure();
    }
}
