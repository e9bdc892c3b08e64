//! Full disks, long paths and closed pipes.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use tfrelay_tests::{Core, Project, Running, run, tfrelay_binary};

use super::{APPLY, CHAIN};

#[test]
fn a_profile_and_a_log_on_a_full_device_cost_only_themselves() {
    let mut project = Project::with(Core::Terraform, CHAIN);
    project
        .env("TF_LOG_PROVIDER", "trace")
        .env("TF_LOG_PATH", "/dev/full");
    project
        .relayed_with("--profile /dev/full", APPLY)
        .success()
        .says("3 added")
        .says("can't write the profile: No space left");
    project
        .relayed_with("--profile no/such/directory", APPLY)
        .failure()
        .says("no/such/directory");
    assert_eq!(project.journal().starts(), 0);
}

#[test]
#[ignore = "ci: needs the right to mount"]
fn a_cache_on_a_full_or_read_only_disk_is_a_miss() {
    for spoil in [
        "cat /dev/zero >$disk/filler || true",
        "mount -o remount,ro $disk",
    ] {
        let mut project = Project::with(Core::Terraform, CHAIN);
        project
            .env("disk", project.cache_directory())
            .env("RELAY", tfrelay_binary());
        let script = format!(
            "mkdir $disk; mount -t tmpfs -o size=1m none $disk; $RELAY terraform validate; {spoil}; $RELAY terraform {APPLY}"
        );
        run(&mut project.command(
            "unshare",
            &["--map-root-user", "--mount", "sh", "-ec", &script],
        ))
        .success()
        .says("3 added");
        project.assert_nothing_left();
    }
}

#[test]
fn a_very_long_tmpdir_is_passed_over() {
    let mut project = Project::with(Core::Tofu, CHAIN);
    let long = project.root().join("t".repeat(200));
    fs::create_dir(&long).unwrap();
    project
        .env("TMPDIR", long)
        .relayed(APPLY)
        .success()
        .says("3 added");
    assert!(project.profile().was_relayed());
}

#[test]
fn a_closed_stdout_ends_the_run_as_it_does_direct() {
    let project = Project::with(Core::Terraform, CHAIN);
    let close = |mut command: std::process::Command| {
        let outcome = Running::spawn_with(&mut command, |command| {
            std::os::unix::process::CommandExt::process_group(command, 0)
                .stdout(std::io::pipe().unwrap().1);
        })
        .wait();
        (outcome.code, outcome.signal)
    };
    let relayed = close(project.relayed_command("", "plan"));
    project.assert_nothing_left();
    assert_eq!(
        close(project.command(tfrelay_binary(), "report")),
        (0, None)
    );
    assert_eq!(close(project.direct_command("plan")), relayed);
    // Core dies of SIGPIPE before it can stop its own providers.
    for (id, _) in project.processes() {
        let _ = kill_process(Pid::from_raw(id as i32).unwrap(), Signal::KILL);
    }
}

#[test]
fn few_descriptors_and_an_ignored_sigchld_change_nothing() {
    let alias = |n| {
        format!(
            "provider \"sdk\" {{ alias = \"a{n}\" }}\ndata \"sdk_echo\" \"a{n}\" {{ provider = sdk.a{n} }}\n"
        )
    };
    let mut project = Project::with(Core::Terraform, &String::from_iter((0..16).map(alias)));
    project.env("RELAY", tfrelay_binary());
    let script = r#"ulimit -Sn 40; exec env --ignore-signal=CHLD "$RELAY" terraform plan"#;
    run(&mut project.command("sh", &["-c", script])).success();
    assert_eq!(project.journal().count("ReadDataSource"), 16);
}
