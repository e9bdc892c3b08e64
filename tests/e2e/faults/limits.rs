//! Tight resource limits. Whatever passes direct under one passes through tfrelay.

use tfrelay_tests::{Core, Outcome, Project, normalize_output, run, tfrelay_binary};

use super::{APPLY, CHAIN};

fn aliases(count: usize) -> Project {
    let alias = |n| {
        format!(
            "provider \"sdk\" {{ alias = \"a{n}\" }}\nresource \"sdk_set\" \"a{n}\" {{\nprovider = sdk.a{n}\nname = \"a\"\n}}\n"
        )
    };
    Project::with(Core::Terraform, &String::from_iter((0..count).map(alias)))
}

fn limited(project: &Project, limit: &str, command: &str) -> Outcome {
    let script = format!("ulimit {limit}; exec {command}");
    let mut shell = project.command("sh", &["-c", &script]);
    // Core closes some descriptors only as it collects garbage.
    shell.env("RELAY", tfrelay_binary()).env_remove("GOGC");
    run(shell.env("TFRELAY_PROFILE", project.profile_path()))
}

#[test]
#[ignore = "long: many runs of core"]
fn with_too_few_descriptors_the_run_is_direct() {
    let few = Project::with(Core::Terraform, CHAIN);
    for (project, limit) in [(few, "-n 24"), (aliases(40), "-n 192")] {
        // So that what core itself needs is the same in every run.
        let outcome = limited(&project, limit, r#""$RELAY" terraform plan -parallelism=1"#);
        outcome.success().says("to add");
        let profile = project.profile();
        assert!(profile.direct_reason().unwrap().contains("ulimit -n"));
    }
}

#[test]
fn the_descriptors_that_are_asked_for_suffice() {
    let project = aliases(20);
    limited(&project, "-n 64", r#""$RELAY" terraform show"#).success();
    let profile = project.profile();
    let needed = profile.direct_reason().unwrap().rsplit(' ').next().unwrap();
    let apply = format!(r#""$RELAY" terraform {APPLY}"#);
    limited(&project, &format!("-n {needed}"), &apply)
        .success()
        .says("20 added");
    assert!(project.profile().was_relayed());
    project.assert_nothing_left();
}

#[test]
fn a_file_size_limit_costs_only_the_profile_and_the_cache() {
    let mut project = Project::with(Core::Terraform, CHAIN);
    project
        .unset("FIXTURE_JOURNAL")
        .env("FIXTURE_PADDING", "50");
    let direct = limited(&project, "-f 4", "terraform plan -no-color");
    for _ in 0..2 {
        let relayed = limited(&project, "-f 4", r#""$RELAY" terraform plan -no-color"#);
        relayed.success().says("can't write the profile");
        assert_eq!(
            normalize_output(&relayed.stdout),
            normalize_output(&direct.success().stdout)
        );
        project.assert_nothing_left();
    }
    // Nothing that was cut short is taken for whole, and core's children still get the signal.
    project.compare("plan -no-color");
    project.launcher("large", "head -c 100000 /dev/zero >filler");
    let [direct, relayed] = ["./large", r#""$RELAY" run -- ./large plan"#]
        .map(|command| limited(&project, "-f 4", command).code);
    assert_eq!([direct, relayed], [128 + libc::SIGXFSZ; 2]);
}
