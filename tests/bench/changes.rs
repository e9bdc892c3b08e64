//! Commands that write the state, on moto: with nothing to change, and creating a whole stack.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use tfrelay_tests::{Core, Project, Server, tool, tools};

use crate::Column::{self, Direct, First, Later, WideDirect};
use crate::deployment::{FAR, forget};
use crate::quotas::QUOTAS;
use crate::timing::{Times, against, in_turns, median, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "apply of a saved plan: direct",
    "relayed",
    "apply: direct",
    "--fast",
    "import: direct",
    "relayed",
];
const MORE: &str = r#"resource "aws_cloudwatch_log_group" "old" { name = "old" }
resource "terraform_data" "once" {
  provisioner "local-exec" { command = "true" }
}"#;

const CREATIONS: [Column; 4] = [Direct, WideDirect, First, Later];
const CREATION_COLUMNS: &[&str] = &[
    "direct",
    "-parallelism=200",
    "--fast-apply, first run",
    "later runs",
];
const OBJECTS: &str = r#"
provider "restapi" {
  uri                  = "URL"
  write_returns_object = true
}
resource "restapi_object" "object" {
  count = var.n
  path  = "/objects"
  data  = jsonencode({ id = tostring(count.index) })
}"#;

pub fn rows() -> Vec<Row> {
    let row = |core: Core| {
        Row::new(
            format!("changes/{}", core.name()),
            COLUMNS,
            move |options| measure(core, options),
        )
    };
    let mut rows = Vec::from(Core::CURRENT.map(row));
    rows.push(Row::new("fast-apply/queues", CREATION_COLUMNS, queues));
    for (name, quotas) in [("fast-apply/services", ""), ("fast-apply/quotas", QUOTAS)] {
        rows.push(Row::new(name, CREATION_COLUMNS, move |options| {
            let project = Project::example(Core::Terraform, "services", Some(options.scaled(20)));
            create(project, quotas, None, options)
        }));
    }
    rows
}

/// Beside as many objects of a provider that must get no more than ten requests at once.
fn queues(options: &Options) -> Vec<String> {
    tools("restapi");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mock = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(echo));
    let mut faraway = Command::new(tool("faraway", "faraway"));
    let fragile =
        Server::announced(faraway.args(["-listen", "127.0.0.1:0", "-live", "-mock", &mock]));
    let project = Project::example(Core::Terraform, "queues", Some(options.scaled(100)));
    project
        .write("objects.tf", OBJECTS.replace("URL", &fragile.url()))
        .init();
    create(project, "", Some(&fragile), options)
}

fn echo(stream: TcpStream) {
    let mut reader = BufReader::new(&stream);
    let head = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
    let length = head
        .iter()
        .find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
    let (length, mut body) = (length.unwrap_or(0), String::new());
    reader.take(length).read_to_string(&mut body).unwrap();
    write!(
        &stream,
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
}

/// Each run starts with an empty cloud and no state.
fn create(
    mut project: Project,
    quotas: &str,
    fragile: Option<&Server>,
    options: &Options,
) -> Vec<String> {
    let moto = Server::moto();
    let api = Server::faraway(&moto, "-live -delay 0s");
    let empty = project.use_aws_proxy(&api).snapshot();
    // moto loads each service at its first request.
    project.relayed("apply -auto-approve -var n=0").success();
    let (apply, mut counts) = (
        "apply -auto-approve -no-color",
        BTreeMap::<_, Vec<_>>::new(),
    );
    let times = Times::of(options, &CREATIONS, &CREATIONS, |column| {
        project.restore(&empty);
        moto.request("POST", "/moto-api/reset", "");
        if column == First {
            forget(&project, &project.cache_directory(), options);
        }
        api.set(&format!("{FAR} {quotas}"));
        let mut command = match column {
            Direct => project.direct_command(apply),
            WideDirect => project.direct_command(&format!("{apply} -parallelism=200")),
            _ => project.relayed_command("--fast-apply", apply),
        };
        let run = timed(&mut command, options)?;
        assert!(run.stdout.contains("Apply complete!") && !run.stderr.contains("--fast-apply"));
        let count = fragile.map_or_else(
            || api.stats()["throttled"].take(),
            |it| it.stats()["peak"].take(),
        );
        counts
            .entry(column)
            .or_default()
            .push(count.as_f64().unwrap());
        Some(run.seconds)
    });
    let counted = fragile.map_or("refusals", |_| "at once to restapi");
    let cell = |column| match counts.remove(&column) {
        Some(counts) => format!("{}, {} {counted}", times.cell(column), median(counts)),
        None => times.cell(column),
    };
    CREATIONS.map(cell).into()
}

/// Both applies change nothing, in a configuration that has a `local-exec` provisioner.
fn measure(core: Core, options: &Options) -> Vec<String> {
    let mut project = Project::example(core, "queues", Some(options.scaled(20)));
    let moto = Server::moto();
    project.use_aws_endpoint(&moto).write("more.tf", MORE);
    for step in [
        "apply -auto-approve -parallelism=100",
        "apply -auto-approve",
        "plan -out=saved",
    ] {
        project.relayed_with("--fast", step).success();
    }
    let compare = |relay: &str, arguments: &str, says: &str| {
        let before = project.snapshot();
        let [direct, relayed] = in_turns(options, [false, true], |is_relayed| {
            project.restore(&before);
            let mut command = match is_relayed {
                true => project.relayed_command(relay, arguments),
                false => project.direct_command(arguments),
            };
            let run = timed(&mut command, options)?;
            assert!(run.stdout.contains(says) && (!is_relayed || project.profile().was_trimmed()));
            Some(run.seconds)
        });
        [seconds(direct), against(direct, relayed)]
    };
    let saved = compare("", "apply saved", "0 added, 0 changed");
    let whole = compare("--fast", "apply -auto-approve", "0 added, 0 changed");
    project
        .direct("state rm aws_cloudwatch_log_group.old")
        .success();
    let import = compare(
        "",
        "import aws_cloudwatch_log_group.old old",
        "Import successful",
    );
    [saved, whole, import].concat()
}
