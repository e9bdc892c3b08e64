//! The commands around a plan: `init`, `output`, remote states, and a Terragrunt repository's day.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use tfrelay_tests::{Core, HttpBackend, Project, Server, run, tfrelay_binary, tool, tools};

use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const ONE_COMMAND: &[&str] = &["direct", "relayed", "--fast"];
const STATES: &[&str] = &["local", "http", "s3"];
const CHECKOUT: &[&str] = &[
    "direct",
    "direct, outputs from the state",
    "relayed",
    "--fast",
];
const KINDS: &[&str] = &["init", "plan", "apply", "destroy", "the day"];

/// Each unit with those whose outputs it reads.
const UNITS: [(&str, &[&str]); 6] = [
    ("network", &[]),
    ("keys", &[]),
    ("database", &["network", "keys"]),
    ("queue", &["keys"]),
    ("api", &["network", "database"]),
    ("worker", &["queue", "database"]),
];
const UNIT: &str = r#"variable "name" {}
variable "upstream" {}
variable "release" {}
provider "aws" { skip_metadata_api_check = true }
resource "aws_cloudwatch_log_group" "log" { name = var.name }
resource "aws_iam_group" "team" { name = var.name }
resource "aws_ssm_parameter" "settings" {
  name  = "/${var.name}/settings"
  type  = "String"
  value = jsonencode([var.release, var.upstream])
}
output "id" { value = aws_cloudwatch_log_group.log.name }
"#;
const S3: &str = r#"bucket = "states"
region = "us-east-1"
use_lockfile = true
use_path_style = true
skip_credentials_validation = true
skip_requesting_account_id = true
skip_metadata_api_check = true"#;

pub fn rows() -> Vec<Row> {
    let one = |name: &str, arguments: &'static str, is_new: bool| {
        let measure = move |options: &Options| command(options, arguments, is_new);
        Row::new(format!("day/commands/{name}"), ONE_COMMAND, measure)
    };
    vec![
        one("output", "output -json", false),
        one("init-installed", "init", false),
        one("init-new", "init", true),
        Row::new("day/states", STATES, states),
        Row::new("day/fresh-checkout", CHECKOUT, fresh_checkout),
        Row::new("day/whole", KINDS, whole_day),
    ]
}

/// With a plugin cache that has the provider.
fn queues() -> Project {
    let mut project = Project::example(Core::Terraform, "queues", None);
    let cache = project.root().join("plugins");
    fs::create_dir(&cache).unwrap();
    fs::remove_dir_all(project.path(".terraform")).unwrap();
    project.env("TF_PLUGIN_CACHE_DIR", cache).init();
    project
}

fn states_bucket(project: &mut Project) -> Server {
    let moto = Server::moto();
    assert!(moto.request("PUT", "/states", "").contains(" 200 "));
    project.use_aws_proxy(&moto);
    moto
}

fn command(options: &Options, arguments: &str, is_new: bool) -> Vec<String> {
    let project = queues();
    project.relayed("validate").success();
    let times = in_turns(options, [None, Some(""), Some("--fast")], |relay| {
        if is_new {
            fs::remove_dir_all(project.path(".terraform")).unwrap();
        }
        let mut command = match relay {
            Some(relay) => project.relayed_command(relay, arguments),
            None => project.direct_command(arguments),
        };
        Some(timed(&mut command, options)?.seconds)
    });
    project.direct("validate").success();
    compared(&times)
}

/// Relayed plans of `queues`.
fn states(options: &Options) -> Vec<String> {
    let mut projects = [(); 3].map(|()| queues());
    let _http = HttpBackend::start(&projects[1]);
    let _moto = states_bucket(&mut projects[2]);
    let s3 = format!("terraform {{\n backend \"s3\" {{\n key = \"state\"\n{S3}\n}}\n}}\n");
    projects[2].write("backend.tf", s3);
    for project in &projects {
        project
            .init()
            .direct("apply -refresh-only -auto-approve")
            .success();
        project.relayed("plan").success();
    }
    let times = in_turns(options, projects.each_ref(), |project| {
        let planned = timed(&mut project.relayed_command("", "plan"), options)?;
        assert!(planned.stdout.contains("20 to add") && project.profile().was_trimmed());
        Some(planned.seconds)
    });
    compared(&times)
}

fn compared(times: &[Option<f64>]) -> Vec<String> {
    let others = times[1..].iter().map(|time| against(times[0], *time));
    [seconds(times[0])].into_iter().chain(others).collect()
}

/// Six units with lock files and states in S3.
struct Repository {
    project: Project,
    _moto: Server,
}

impl Repository {
    fn new() -> Self {
        tools("aws");
        let mut project = queues();
        let moto = states_bucket(&mut project);
        for (name, dependencies) in UNITS {
            let block = |it: &&str| {
                format!(
                    "dependency \"{it}\" {{\n config_path = \"../{it}\"\n mock_outputs = {{ id = \"{it}\" }}\n}}\n"
                )
            };
            let blocks = String::from_iter(dependencies.iter().map(block));
            let ids = dependencies
                .iter()
                .map(|it| format!("dependency.{it}.outputs.id,"));
            let ids = String::from_iter(ids);
            let settings = format!(
                "{blocks}remote_state {{\n backend = \"s3\"\n\
                 generate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n\
                 config = {{\n key = \"{name}\"\n{S3}\n}}\n}}\n\
                 inputs = {{ name = \"{name}\", upstream = [{ids}], release = get_env(\"RELEASE\") }}\n"
            );
            let lock_file = project.read(".terraform.lock.hcl");
            project
                .write(format!("units/{name}/terragrunt.hcl"), settings)
                .write(format!("units/{name}/main.tf"), UNIT)
                .write(format!("units/{name}/.terraform.lock.hcl"), lock_file);
        }
        let terragrunt = tool("terragrunt", "terragrunt");
        symlink(terragrunt, project.root().join("bin/terragrunt")).unwrap();
        project.env("RELEASE", "1");
        Self {
            project,
            _moto: moto,
        }
    }

    fn check_out_again(&self) {
        for (name, _) in UNITS {
            let _ =
                fs::remove_dir_all(self.project.path(format!("units/{name}/.terragrunt-cache")));
        }
    }

    /// `relay` has tfrelay's options, if it is to be used.
    fn all(&self, relay: Option<&str>, arguments: &str) -> Command {
        let mut command = match relay {
            Some(relay) => self
                .project
                .command(tfrelay_binary(), &format!("{relay} terragrunt")),
            None => self.project.command("terragrunt", ""),
        };
        let words =
            format!("run --all --non-interactive --no-color --tf-forward-stdout {arguments}");
        command.args(words.split_whitespace());
        command.current_dir(self.project.path("units"));
        command
    }
}

fn fresh_checkout(options: &Options) -> Vec<String> {
    let repository = Repository::new();
    run(&mut repository.all(Some("--fast"), "-- apply")).success();
    let from_state = "--dependency-fetch-output-from-state";
    let variants = [
        (None, ""),
        (None, from_state),
        (Some(""), ""),
        (Some("--fast"), ""),
    ];
    let times = in_turns(options, variants, |(relay, flags)| {
        repository.check_out_again();
        let planned = timed(
            &mut repository.all(relay, &format!("{flags} -- plan")),
            options,
        )?;
        assert_eq!(planned.stdout.matches("No changes.").count(), UNITS.len());
        Some(planned.seconds)
    });
    compared(&times)
}

/// Each cell is the direct time, and then the time with `--fast`, whose cache starts empty.
fn whole_day(options: &Options) -> Vec<String> {
    let steps = [
        ("init", "1", "successfully initialized"),
        ("plan", "1", "3 to add"),
        ("apply", "1", "3 added"),
        ("plan", "2", "1 to change"),
        ("plan", "3", "1 to change"),
        ("apply", "3", "1 changed"),
        ("destroy", "3", "3 destroyed"),
    ];
    let [direct, fast] = [None, Some("--fast")].map(|relay| {
        let repository = Repository::new();
        steps.map(|(kind, release, says)| {
            let mut command = repository.all(relay, &format!("-- {kind}"));
            let ran = timed(command.env("RELEASE", release), options).unwrap();
            assert!(
                ran.stdout.matches(says).count() >= UNITS.len(),
                "{}",
                ran.stdout
            );
            ran.seconds
        })
    });
    let cell = |kind: &&str| {
        let [direct, fast] = [direct, fast].map(|times| {
            let chosen = steps
                .iter()
                .zip(times)
                .filter(|(step, _)| [step.0, "the day"].contains(kind));
            Some(chosen.map(|(_, time)| time).sum())
        });
        format!("{}, {}", seconds(direct), against(direct, fast))
    };
    KINDS.iter().map(cell).collect()
}
