//! A provider that isn't known to retry gets no more at once than a direct run sends.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tfrelay_tests::{Core, Project, Running, Server, repository, run, tools};

use super::{APPLY, PLAN, deployed, served};

const TWO_ALIASES: &str = r#"
provider "sdk" { alias = "other" }
resource "sdk_thing" "a" {
  count = 12
  name  = "a${count.index}"
}
resource "sdk_thing" "b" {
  provider = sdk.other
  count    = 12
  name     = "b${count.index}"
}
"#;

#[test]
#[ignore = "long: many runs of core"]
fn reads_stay_within_parallelism_unless_a_limit_names_another_number() {
    let mut project = deployed(Core::Terraform, TWO_ALIASES);
    let run = project.compare_with("--fast", "plan -no-color -parallelism=3");
    assert!(run.journal.most_in_flight(&["ReadResource"]) <= 3);
    assert!(served(&run.profile) > 0);

    // No read ends until there have been more at once than core would send.
    project.env("FIXTURE_RULES", "ReadResource:wait=../gate");
    project.clear_journal();
    let mut wide = Running::spawn(
        &mut project.relayed_command("--fast --limit sdk=30", "plan -no-color -parallelism=3"),
    );
    wide.until("a fourth read is in flight", |_| {
        project.journal().most_in_flight(&["ReadResource"]) > 3
    });
    project.write("../gate", "");
    wide.wait().success().says("No changes");
}

/// Installed in `directory`: PostgreSQL refuses to run as root, and another user may have no way
/// into the checkout. A copy wouldn't do, since it reads its files from where it was installed.
fn postgresql(directory: &std::path::Path) -> Server {
    fs::set_permissions(directory, fs::Permissions::from_mode(0o777)).unwrap();
    let mut install = Command::new(repository().join("scripts/tools"));
    run(install.arg("postgresql").env("TFRELAY_TOOLS", directory)).success();
    let command = |name: &str, arguments: &str| {
        let mut command = Command::new(directory.join("bin").join(name));
        command
            .args(arguments.split(' '))
            .env_clear()
            .current_dir(directory);
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        command
    };
    run(&mut command(
        "initdb",
        "-D data -U admin -A trust --no-sync",
    ))
    .success();
    let mut server = Server::start(|port| {
        command(
            "postgres",
            &format!("-D data -h 127.0.0.1 -p {port} -k . -F -N 25"),
        )
    });
    (server.process).until("it is ready", |it| it.stderr().contains("ready to accept"));
    server
}

const DATABASES: &str = r#"
provider "postgresql" {
  host     = "127.0.0.1"
  port     = PORT
  username = "admin"
  sslmode  = "disable"
}
resource "postgresql_role" "role" {
  count = 40
  name  = "role${count.index}"
}
resource "postgresql_database" "database" {
  count = 12
  name  = "database${count.index}"
}
resource "postgresql_grant" "grant" {
  count       = 80
  role        = postgresql_role.role[count.index % 40].name
  database    = postgresql_database.database[count.index % 12].name
  schema      = "public"
  object_type = "schema"
  privileges  = ["USAGE"]
}
"#;

#[test]
#[ignore = "ci: PostgreSQL"]
fn postgresql_is_never_short_of_connections() {
    tools("postgresql-provider");
    let directory = tempfile::tempdir().unwrap();
    let server = postgresql(directory.path());
    let configuration = DATABASES.replace("PORT", &server.port.to_string());
    let project = Project::with(Core::Terraform, &configuration);
    // Grants on one schema collide when they are made side by side.
    project.direct(&format!("{APPLY} -parallelism=1")).success();
    for _ in 0..3 {
        project
            .relayed_with("--fast", PLAN)
            .success()
            .says("No changes");
        assert!(served(&project.profile()) > 0);
    }
    assert!(!server.process.stderr().contains("too many clients"));
}

/// How an API that is under load answers a read.
#[derive(Clone, Copy)]
enum Overload {
    /// With an empty field, above 12 requests at once.
    Falsifies,
    /// With 429, above 25 requests a second.
    Refuses,
}

#[derive(Default)]
struct Load {
    in_flight: usize,
    arrivals: VecDeque<Instant>,
}

fn answer(mut stream: TcpStream, overload: Overload, load: &Mutex<Load>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
    let (mut status, mut body) = (200, String::new());
    if let Some(path) = head[0].strip_prefix("GET /objects/") {
        let (in_flight, a_second) = {
            let mut load = load.lock().unwrap();
            load.arrivals
                .retain(|arrival| arrival.elapsed() < Duration::from_secs(1));
            load.arrivals.push_back(Instant::now());
            load.in_flight += 1;
            (load.in_flight, load.arrivals.len())
        };
        let (name, latency) = match overload {
            Overload::Falsifies => (if in_flight > 12 { "" } else { "right" }, 100),
            Overload::Refuses => ("right", 500),
        };
        status = if matches!(overload, Overload::Refuses) && a_second > 25 {
            429
        } else {
            200
        };
        let id = path.split(' ').next().unwrap();
        body = format!(r#"{{"id":"{id}","name":"{name}"}}"#);
        std::thread::sleep(Duration::from_millis(latency));
        load.lock().unwrap().in_flight -= 1;
    } else {
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("Content-Length: "));
        reader
            .take(length.unwrap().parse().unwrap())
            .read_to_string(&mut body)?;
    }
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

const OBJECTS: &str = r#"
provider "restapi" {
  uri                  = "http://ADDRESS"
  write_returns_object = true
}
resource "restapi_object" "object" {
  count = 120
  path  = "/objects"
  data  = jsonencode({ id = tostring(count.index), name = "right" })
}
"#;

#[test]
#[ignore = "ci: the restapi provider"]
fn an_api_that_cannot_take_more_gives_the_plan_of_a_direct_run() {
    tools("restapi");
    for overload in [Overload::Falsifies, Overload::Refuses] {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let configuration = OBJECTS.replace("ADDRESS", &listener.local_addr().unwrap().to_string());
        let load = Arc::new(Mutex::default());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let load = Arc::clone(&load);
                std::thread::spawn(move || answer(stream, overload, &load));
            }
        });
        let project = Project::with(Core::Terraform, &configuration);
        project.direct(APPLY).success();
        let run = project.compare_with("--fast", PLAN);
        run.relayed.success().says("No changes");
        assert!(!run.profile.records("own_call").is_empty());
    }
}
