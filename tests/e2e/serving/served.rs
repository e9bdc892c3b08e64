//! `tfrelay --server`, and the server's life.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use tfrelay_tests::{
    Core, HttpBackend, Project, Running, Signal, is_running, run, tfrelay_binary, wait_until,
};

use super::{APPLY, ECHO, PLAN, Relay, configured};

#[test]
#[ignore = "long: many runs of core"]
fn a_served_life_cycle_equals_a_direct_one() {
    let relay = Relay::start("--spares 0");
    for core in Core::current() {
        let mut project = Project::new(core);
        let _backend = HttpBackend::start(&project);
        project
            .write(
                "main.tf",
                format!("{ECHO}resource \"sdk_thing\" \"b\" {{ name = \"b\" }}"),
            )
            .init();
        relay.serve(
            project
                .env("AWS_PROFILE", "mine")
                .env("TFRELAY_TRUST_CACHE", "*")
                .env("FIXTURE_PADDING", "1100"),
        );
        project.compare("plan -no-color -out saved");
        let applied = project.compare("apply -no-color saved");
        applied.relayed.says(r#"profile = "mine""#);
        assert_eq!(configured(&applied.journal).parent, relay.process.pid());

        // A type that is only in the remote state, which the client pulls for the server.
        let orphaned = project.write("main.tf", ECHO).compare(PLAN);
        orphaned.relayed.says("1 to destroy");
        assert_eq!(
            (
                orphaned.journal.count("GetProviderSchema"),
                orphaned.relayed.stderr.as_str()
            ),
            (0, "")
        );
        project
            .tfrelay("report")
            .success()
            .says("framework_thing.a");
    }
}

#[test]
fn logs_panics_and_a_failed_check_go_to_their_own_run() {
    let relay = Relay::start("--spares 0");
    let mut project = Project::with(Core::Terraform, ECHO);
    relay.serve(&mut project);
    project
        .env("TF_LOG_PROVIDER", "info")
        .relayed(PLAN)
        .success()
        .says("fixture says info");
    project
        .unset("TF_LOG_PROVIDER")
        .env("FIXTURE_RULES", "PlanResourceChange:panic");
    project
        .relayed(PLAN)
        .failure()
        .says("Stack trace from the terraform-provider-framework");
    assert_eq!(relay.process.stderr().lines().count(), 1);

    let lock = project.read(".terraform.lock.hcl");
    project.write(".terraform.lock.hcl", lock.replace("h1:", "h1:A"));
    assert_eq!(project.compare_unrelayed("", PLAN).journal.starts(), 0);
}

#[test]
fn a_spare_is_used_once_and_only_in_equal_surroundings() {
    let relay = Relay::start("--spares 1");
    let mut project = Project::with(Core::Terraform, ECHO);
    relay.serve(project.env("FIXTURE_TOKEN", "first"));
    project.relayed(PLAN).success();
    let spare = relay.spare(&project);
    project.relayed(PLAN).success();
    assert_eq!(configured(&project.journal()).pid, spare);
    assert!(!is_running(spare));

    // A credential's value is no part of a schema's key, and must still tell spares apart.
    let spare = relay.spare(&project);
    project
        .env("FIXTURE_TOKEN", "second")
        .relayed(PLAN)
        .success();
    assert_ne!(configured(&project.journal()).pid, spare);

    let spare = relay.spare(&project);
    project
        .write("copy/main.tf", ECHO)
        .direct("-chdir=copy init")
        .success();
    project
        .relayed("-chdir=copy plan -no-color")
        .success()
        .says(r#"directory = "copy""#);
    assert_ne!(configured(&project.journal()).pid, spare);
}

#[test]
fn spares_expire() {
    let relay = Relay::start("--spare-seconds 3");
    let mut project = Project::with(Core::Tofu, ECHO);
    relay.serve(&mut project);
    project.relayed(PLAN).success();
    wait_until("there is a spare", || !relay.providers().is_empty());
    wait_until("it has expired", || relay.providers().is_empty());
}

#[test]
fn a_client_runs_by_itself_when_the_server_is_absent_or_stopped() {
    let relay = Relay::start("");
    let mut project = Project::with(Core::Terraform, ECHO);
    relay.process.signal(Signal::STOP);
    for socket in [project.root().join("absent.sock"), relay.socket()] {
        project
            .env("TFRELAY_SERVER", socket)
            .tfrelay("probe")
            .failure();
        project
            .compare(PLAN)
            .relayed
            .says("running without the server");
    }
}

#[test]
fn sigterm_drains_the_server() {
    let mut relay = Relay::start("");
    let mut project = Project::with(Core::Terraform, ECHO);
    let go = project.root().join("go");
    relay.serve(project.env(
        "FIXTURE_RULES",
        format!("ApplyResourceChange:wait={}", go.display()),
    ));
    project.tfrelay("probe").success();
    let mut apply = Running::spawn(&mut project.relayed_command("", APPLY));
    apply.until("the apply is under way", |_| {
        !project.journal().events("waiting").is_empty()
    });

    relay.process.signal_group(Signal::TERM);
    wait_until("the server is draining", || {
        project.tfrelay("probe").stderr.contains("shutting down")
    });
    fs::write(go, "").unwrap();
    apply.wait().success().says("1 added");
    relay.process.wait().success();
    project.assert_nothing_left();
    let left: Vec<_> = fs::read_dir(relay.socket().parent().unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(left, ["relay.sock.lock"]);
}

#[test]
fn a_stale_socket_is_taken_over_and_a_live_one_or_a_file_never() {
    let mut relay = Relay::start("");
    let mut project = Project::new(Core::Terraform);
    let serve = |project: &Project, path: &std::path::Path| {
        project.tfrelay(&["serve", "--socket", path.to_str().unwrap()])
    };
    serve(&project, &relay.socket())
        .failure()
        .says("another server is listening");
    serve(project.write("file", "mine"), &project.path("file"))
        .failure()
        .says("not a socket");
    assert_eq!(project.read("file"), "mine");
    let _other_program =
        std::os::unix::net::UnixListener::bind(project.path("other.sock")).unwrap();
    serve(&project, &project.path("other.sock"))
        .failure()
        .says("another server is listening");

    relay.process.signal(Signal::KILL);
    relay.process.wait();
    assert!(relay.socket().exists());
    let successor = Relay::start_in(relay.home, &[], "");
    successor.serve(&mut project);
    project.tfrelay("probe").success();
}

#[test]
#[ignore = "ci: changing user needs root"]
fn another_user_is_not_served() {
    let relay = Relay::start("");
    // With the files open to all, only the peer's credentials stand in the way.
    for path in relay.socket().ancestors().take(3) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    let copy = relay.home.path().join("tfrelay");
    run(std::process::Command::new("cp")
        .arg(tfrelay_binary())
        .arg(&copy))
    .success();
    let mut client = std::process::Command::new(copy);
    run(client
        .uid(65534)
        .current_dir("/")
        .arg("probe")
        .arg("--server")
        .arg(relay.socket()))
    .failure()
    .says("another user");

    // A client that doesn't check gets no HTTP/2 greeting either.
    let greeting = |user: u32| {
        let script = "use IO::Socket::UNIX; $s = IO::Socket::UNIX->new($ARGV[0]) or die; print $s->sysread($b, 1)";
        let mut command = std::process::Command::new("perl");
        run(command
            .uid(user)
            .current_dir("/")
            .args(["-e", script])
            .arg(relay.socket()))
        .success()
        .stdout
        .clone()
    };
    assert_eq!([greeting(0), greeting(65534)], ["1", "0"]);
}
