//! A workload set up once, and its times direct, cold, warm and served.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::time::Duration;

use tfrelay_tests::{
    Core, Project, Running, Signal, Snapshot, normalize_output, set_configuration, tfrelay_binary,
    tools,
};

use crate::Options;
use crate::timing::{repeated, timed};

/// Long enough for a server to have started its next spare provider.
const PAUSE: Duration = Duration::from_millis(1500);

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
            "fan-out" | "for-each-expression" => (Some(500), "plan"),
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

    pub fn sized(self, size: u64) -> Self {
        let size = Some(size);
        Self { size, ..self }
    }
}

pub struct Case {
    pub project: Project,
    pub arguments: String,
    options: Options,
    resizable: bool,
    /// What an apply must start from each time.
    before: Option<Snapshot>,
    /// The first run's output, which every other must equal.
    output: Option<String>,
    times: HashMap<&'static str, Option<f64>>,
    is_warm: bool,
}

impl Case {
    pub fn new(workload: &Workload, options: &Options) -> Self {
        let (core, size) = (workload.core, workload.size.map(|n| options.scaled(n)));
        let mut project = match workload.source {
            Source::Example(name) => Project::example(core, name, size),
            Source::Aliases => Project::with(core, &aliases(size.unwrap(), SQS_QUEUE)),
            Source::Set(provider, stored) => large_set(core, provider, size.unwrap(), stored),
        };
        project.unset("FIXTURE_JOURNAL");
        let mut arguments = format!("{} -no-color", workload.command);
        let before = (workload.command == "apply").then(|| {
            project.direct("apply -auto-approve").success();
            project.direct("plan -out=saved").success();
            arguments += " saved";
            project.snapshot()
        });
        Self {
            project,
            arguments,
            options: options.clone(),
            resizable: matches!(workload.source, Source::Example(_)) && size.is_some(),
            before,
            output: None,
            times: HashMap::new(),
            is_warm: false,
        }
    }

    /// Times one run, and checks its output.
    pub fn run(&mut self, mut command: Command) -> Option<f64> {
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

    pub fn repeated(&mut self, mut run: impl FnMut(&mut Self) -> Option<f64>) -> Option<f64> {
        repeated(&self.options.clone(), || run(self))
    }

    fn once(
        &mut self,
        way: &'static str,
        measure: impl FnOnce(&mut Self) -> Option<f64>,
    ) -> Option<f64> {
        if !self.times.contains_key(way) {
            let time = measure(self);
            self.times.insert(way, time);
        }
        self.times[way]
    }

    pub fn direct(&mut self) -> Option<f64> {
        self.once("direct", |case| {
            case.repeated(|case| case.run(case.project.direct_command(&case.arguments)))
        })
    }

    /// Takes away all that tfrelay keeps on this machine.
    pub fn forget(&mut self) {
        let home = self.project.root().join("home");
        for directory in [self.project.cache_directory(), home] {
            fs::create_dir_all(&directory).unwrap();
            fs::remove_dir_all(&directory).unwrap();
        }
        fs::create_dir(self.project.root().join("home")).unwrap();
        self.is_warm = false;
    }

    pub fn run_cold(&mut self, options: &str) -> Option<f64> {
        self.forget();
        self.run_relayed(options)
    }

    pub fn cold(&mut self) -> Option<f64> {
        self.once("cold", |case| case.repeated(|case| case.run_cold("")))
    }

    pub fn warm_up(&mut self) {
        if !self.is_warm {
            self.run_relayed("");
        }
    }

    pub fn warm(&mut self) -> Option<f64> {
        self.once("warm", |case| {
            case.warm_up();
            case.repeated(|case| case.run_relayed(""))
        })
    }

    pub fn served(&mut self) -> Option<f64> {
        self.warm_up();
        let socket = self.project.root().join("server.sock");
        let socket = socket.to_str().unwrap();
        let mut serve = self
            .project
            .command(tfrelay_binary(), &["serve", "--socket", socket]);
        let mut server = Running::spawn(&mut serve);
        let answers = |_: &Running| self.project.tfrelay(&["probe", "--server", socket]).code == 0;
        server.until("the server answers", answers);

        // The server learns of the directory and its providers from any run, however small.
        let options = format!("--server {socket}");
        if self.resizable && self.arguments.starts_with("plan") {
            self.project
                .relayed_with(&options, "plan -var n=1")
                .success();
        } else {
            self.run_relayed(&options);
        }
        let time = self.repeated(|case| {
            std::thread::sleep(PAUSE);
            case.run_relayed(&options)
        });
        assert!(!server.has_exited(), "the server died: {}", server.stderr());
        server.signal(Signal::TERM);
        server.wait();
        time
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
        project.write("terraform.tfstate", state.replace("sdk", provider));
    }
    project
}
