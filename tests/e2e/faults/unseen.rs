//! A core whose process tfrelay can't look at.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tfrelay_tests::{Core, Project, run, tfrelay_binary};

use super::CHAIN;

#[test]
fn a_program_that_gains_privileges_runs_direct() {
    let mut project = Project::with(Core::Terraform, CHAIN);
    let shim = project.launcher("shim", r#"exec terraform "$@""#);
    fs::set_permissions(shim, fs::Permissions::from_mode(0o4755)).unwrap();
    project.env("TFRELAY_PROFILE", project.profile_path());
    project.tfrelay("run -- ./shim plan").success();
    assert!(project.profile().direct_reason().unwrap().contains("/proc"));
}

#[test]
#[ignore = "ci: needs the right to make namespaces"]
fn without_a_proc_of_its_own_a_run_is_direct() {
    let mut project = Project::with(Core::Terraform, CHAIN);
    project
        .env("TFRELAY_PROFILE", project.profile_path())
        .env("RELAY", tfrelay_binary());
    for (namespaces, step) in [("-rm", "mount -t tmpfs none /proc"), ("-rpf", "true")] {
        let script = format!("{step}; $RELAY terraform plan");
        run(&mut project.command("unshare", &[namespaces, "sh", "-ec", &script])).success();
        assert!(project.profile().direct_reason().unwrap().contains("/proc"));
    }

    // Here core's directory is not the one that has its path outside.
    let inside = r#"cp -a . ../copy; mount --bind ../copy "$PWD"; cd "$PWD"; exec terraform plan"#;
    project.script("shim", &format!("exec unshare -rm sh -ec '{inside}'"));
    project.tfrelay("run -- ./shim plan").success();
    assert!(
        project
            .profile()
            .direct_reason()
            .unwrap()
            .contains("script")
    );
}
