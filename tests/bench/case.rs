//! A workload set up once, and its times direct, cold, warm and served.

use std::fs;
use std::process::Command;

use tfrelay_tests::{Core, Project, Snapshot, normalize_output, set_configuration, tools};

use crate::Options;
use crate::server::Server;
use crate::timing::{in_turns, timed};

#[derive(Clone, Debug)]
pub struct Workload {
    pub source: Source,
    pub core: Core,
    pub size: Option<u64>,
    pub command: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Example(&'static str),
    /// An example after `tfrelay fix`.
    Fixed(&'static str),
    /// `examples/aliases` with any number of configurations.
    Aliases,
    /// A fixture provider's large set, perhaps already in the state.
    Set(&'static str, bool),
}

impl Workload {
    /// An example at its usual size, on Terraform.
    pub fn example(name: &'static str) -> Self {
        let (size, command) = match name.trim_end_matches("-advised") {
            "queues" => (Some(20), "plan"),
            "large-set" => (Some(200), "plan"),
            "fan-out" | "for-each-expression" | "teams" => (Some(500), "plan"),
            "no-op-apply" => (Some(500), "apply"),
            "slow-refresh" => (Some(120), "plan"),
            "repeated-read" => (Some(100), "plan"),
            _ => (None, "plan"),
        };
        Self {
            source: Source::Example(name),
            core: Core::Terraform,
            size,
            command,
        }
    }

    pub fn fixed(name: &'static str) -> Self {
        let source = Source::Fixed(name);
        Self {
            source,
            ..Self::example(name)
        }
    }

    pub fn sized(self, size: u64) -> Self {
        let size = Some(size);
        Self { size, ..self }
    }
}

/// The relayed variants hold tfrelay's options.
#[derive(Clone, Copy)]
pub enum Variant<'a> {
    Direct,
    Cold(&'a str),
    Warm(&'a str),
    Served,
}

pub struct Case {
    /// Before the project, so that it stops first.
    server: Option<Server>,
    pub project: Project,
    pub arguments: String,
    options: Options,
    resizable: bool,
    /// What an apply must start from each time.
    before: Option<Snapshot>,
    /// False when the direct runs that lead up to an apply went over the limit.
    is_set_up: bool,
    /// The first run's output, which every other must equal.
    output: Option<String>,
    is_warm: bool,
}

impl Case {
    pub fn new(workload: &Workload, options: &Options) -> Self {
        let (core, size) = (workload.core, workload.size.map(|n| options.scaled(n)));
        let mut project = match workload.source {
            Source::Example(name) => Project::example(core, name, size),
            Source::Fixed(name) => {
                let project = Project::example(core, name, size);
                project.tfrelay("fix --all --unsafe --write").success();
                project
            }
            Source::Aliases => Project::with(core, &aliases(size.unwrap(), SQS_QUEUE)),
            Source::Set(provider, stored) => large_set(core, provider, size.unwrap(), stored),
        };
        project.unset("FIXTURE_JOURNAL");
        let mut arguments = format!("{} -no-color", workload.command);
        let mut is_set_up = true;
        let before = (workload.command == "apply").then(|| {
            is_set_up = ["apply -auto-approve", "plan -out=saved"]
                .into_iter()
                .all(|step| timed(&mut project.direct_command(step), options).is_some());
            arguments += " saved";
            project.snapshot()
        });
        Self {
            project,
            arguments,
            options: options.clone(),
            resizable: matches!(workload.source, Source::Example(_)) && size.is_some(),
            before,
            is_set_up,
            output: None,
            server: None,
            is_warm: false,
        }
    }

    /// Times one run, and checks its output.
    pub fn run(&mut self, mut command: Command) -> Option<f64> {
        if !self.is_set_up {
            return None;
        }
        if let Some(before) = &self.before {
            self.project.restore(before);
        }
        let run = timed(&mut command, &self.options)?;
        let output = comparable(&run.stdout);
        let expected = self.output.get_or_insert_with(|| output.clone());
        assert!(output == *expected, "the output differs:\n{output:.4000}");
        eprint!("{}", run.stderr);
        Some(run.seconds)
    }

    pub fn run_relayed(&mut self, options: &str) -> Option<f64> {
        let seconds = self.run(self.project.relayed_command(options, &self.arguments))?;
        assert!(self.project.profile().was_relayed(), "the run was direct");
        self.is_warm = true;
        Some(seconds)
    }

    pub fn warm_up(&mut self) {
        if !self.is_warm {
            self.run_relayed("");
        }
    }

    pub fn compare<const N: usize>(&mut self, variants: [Variant; N]) -> [Option<f64>; N] {
        in_turns(&self.options.clone(), variants, |variant| {
            self.time(variant)
        })
    }

    pub fn time(&mut self, variant: Variant) -> Option<f64> {
        match variant {
            Variant::Direct => self.run(self.project.direct_command(&self.arguments)),
            Variant::Cold(options) => {
                let cache = self.project.cache_directory();
                if cache.exists() {
                    fs::remove_dir_all(cache).unwrap();
                }
                self.run_relayed(options)
            }
            Variant::Warm(options) => {
                self.warm_up();
                self.run_relayed(options)
            }
            Variant::Served => {
                let server = self.server.take().unwrap_or_else(|| self.start_server());
                let time = self.run_relayed(&server.option);

                self.server.insert(server).wait_for_spares(&self.project);
                time
            }
        }
    }

    fn start_server(&mut self) -> Server {
        self.warm_up();
        let mut server = Server::start(&self.project);
        // It learns of the directory and its providers from any run, however small.
        if self.resizable && self.arguments.starts_with("plan") {
            self.project
                .relayed_with(&server.option, "plan -var n=1")
                .success();
        } else {
            self.run_relayed(&server.option);
        }
        server.wait_for_spares(&self.project);
        server
    }
}

/// An apply's output also holds the IDs that providers chose at random.
pub fn comparable(stdout: &str) -> String {
    let lines = stdout.lines();
    let lines = lines.map(|line| line.split_once(" [id=").map_or(line, |(before, _)| before));
    normalize_output(&lines.collect::<Vec<_>>().join("\n"))
}

const SQS_QUEUE: (&str, &str) = ("aws_sqs_queue", r#"name = "queue""#);

/// So many configurations of the AWS provider, each with one resource of this type and body.
pub fn aliases(count: u64, (type_name, body): (&str, &str)) -> String {
    const REGIONS: [&str; 5] = [
        "us-east-1",
        "us-east-2",
        "us-west-2",
        "eu-west-1",
        "sa-east-1",
    ];
    tools("aws");
    let configuration = |number: u64| {
        let region = REGIONS[number as usize % REGIONS.len()];
        let body = body.replace("NUMBER", &number.to_string());
        format!(
            r#"provider "aws" {{
  alias                       = "a{number}"
  region                      = "{region}"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}}
resource "{type_name}" "a{number}" {{
  provider = aws.a{number}
  {body}
}}
output "a{number}" {{ value = {type_name}.a{number}.region }}
"#
        )
    };
    (0..count).map(configuration).collect()
}

fn large_set(core: Core, provider: &str, blocks: u64, stored: bool) -> Project {
    let project = Project::with(core, &set_configuration(provider, blocks));
    if stored {
        // Applying with the framework would take minutes, and the SDK's state has the same shape.
        let maker = Project::with(core, &set_configuration("sdk", blocks));
        maker.direct("apply -auto-approve").success();
        let state = maker.read("terraform.tfstate");
        project.write(
            "terraform.tfstate",
            if provider == "sdk" {
                state
            } else {
                as_framework(&state)
            },
        );
    }
    project
}

/// SDKv2 stores an unset text in a set as empty, which to the framework would be an edit of it.
pub fn as_framework(state: &str) -> String {
    state
        .replace("sdk", "framework")
        .replace(r#""note": """#, r#""note": null"#)
}
