//! Stacks that are deployed on a mock cloud. Each is applied once, and its state and the mock's memory are
//! kept in `target/deployments` for every later row and run. Nothing there is written twice.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use tfrelay_tests::{Core, Project, Server, repository, run, tools};
use walkdir::WalkDir;

use crate::Options;
use crate::timing::timed;

pub const FAR: &str = "-delay 100ms";
const STATE: &str = "terraform.tfstate";

/// Each with its usual size.
#[derive(Clone, Copy)]
pub enum Stack {
    Services(u64),
    LogGroups(u64),
    IamGroups(u64),
    /// Distinct ones, of one request each.
    DataSources(u64),
    Azure,
    Google,
}

/// A project of its own, and a mock of its own that is [`FAR`] away.
pub struct Deployment {
    pub api: Server,
    pub project: Project,
}

impl Stack {
    pub fn deployed(self, core: Core, options: &Options) -> Deployment {
        let mut project = self.project(core, options);
        let kept = kept_at(&project);
        if !kept.exists() {
            self.deploy(&mut project, &kept, options);
        }
        fs::copy(kept.join(STATE), project.path(STATE)).unwrap();
        let store = kept.join("store.json");
        let api = if let Self::Azure | Self::Google = self {
            project.use_clouds(&["-store", store.to_str().unwrap()])
        } else {
            let api = Server::replaying(&store);
            project.use_aws_proxy(&api);
            api
        };
        api.set(FAR);
        Deployment { api, project }
    }

    fn project(self, core: Core, options: &Options) -> Project {
        let aws = |size, arguments: &str, block: &str, argument: &str| {
            tools("aws");
            let main = format!(
                "provider \"aws\" {{\n skip_metadata_api_check = true\n {arguments}\n}}\n\
                 variable \"n\" {{ default = {} }}\n\
                 {block} \"each\" {{\n count = var.n\n {argument}\n}}\n",
                options.scaled(size)
            );
            Project::with(core, &main)
        };
        let name = r#"name = "group-${count.index}""#;
        match self {
            Self::Services(size) => Project::example(core, "services", Some(options.scaled(size))),
            Self::LogGroups(size) => aws(size, "", r#"resource "aws_cloudwatch_log_group""#, name),
            Self::IamGroups(size) => aws(size, "", r#"resource "aws_iam_group""#, name),
            Self::DataSources(size) => aws(
                size,
                "skip_credentials_validation = true\n skip_requesting_account_id = true",
                r#"data "aws_ssm_parameters_by_path""#,
                r#"path = "/service-${count.index}""#,
            ),
            Self::Azure => {
                tools("azurerm");
                let (project, size) = (Project::example(core, "azure", None), options.scaled(60));
                let sizes = format!("records = {size}\nidentities = {size}\n");
                project.write("terraform.tfvars", sizes);
                project
            }
            Self::Google => {
                tools("google");
                Project::example(core, "google", Some(options.scaled(40)))
            }
        }
    }

    fn deploy(self, project: &mut Project, kept: &Path, options: &Options) {
        let (api, _moto) = if let Self::Azure | Self::Google = self {
            (project.use_clouds("-delay 0s"), None)
        } else {
            let moto = Server::moto();
            let api = Server::faraway(&moto, "-delay 0s -live");
            project.use_aws_proxy(&api);
            (api, Some(moto))
        };
        // The second reads everything, and with it the values that a mock fills in.
        for _ in 0..2 {
            let apply = "apply -auto-approve -parallelism=100";
            timed(&mut project.relayed_command("", apply), options).unwrap();
        }
        let parent = kept.parent().unwrap();
        fs::create_dir_all(parent).unwrap();
        let staged = tempfile::tempdir_in(parent).unwrap();
        fs::copy(project.path(STATE), staged.path().join(STATE)).unwrap();
        fs::write(staged.path().join("store.json"), api.store()).unwrap();
        // Another process may have been quicker. Then its deployment serves.
        let renamed = fs::rename(&staged, kept);
        assert!(kept.exists(), "{renamed:?}");
    }
}

/// Named by the configuration, the lock file, the core and the mocks' sources.
fn kept_at(project: &Project) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    project.core.name().hash(&mut hasher);
    let mocks = ["clouds", "faraway"].map(|name| repository().join("tests/fixtures").join(name));
    for root in mocks.into_iter().chain([project.path("")]) {
        let entries = WalkDir::new(root).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != ".terraform");
        for entry in entries
            .map(Result::unwrap)
            .filter(|it| it.file_type().is_file())
        {
            fs::read(entry.path()).unwrap().hash(&mut hasher);
        }
    }
    repository().join(format!("target/deployments/{:016x}", hasher.finish()))
}

impl Deployment {
    /// Leaves only so many instances of a type, in the state and by the variable that counts them.
    /// Returns what undoes that for the configuration alone.
    pub fn shrink(&self, type_name: &str, variable: &str, count: usize) -> impl FnOnce() {
        let mut state = self.project.state();
        let resources = state["resources"].as_array_mut().unwrap();
        for resource in resources.iter_mut().filter(|it| it["type"] == type_name) {
            resource["instances"]
                .as_array_mut()
                .unwrap()
                .truncate(count);
        }
        resources.retain(|it| it["instances"][0].is_object());
        let file = self.project.path("shrunk.auto.tfvars");
        self.project.write(STATE, state.to_string());
        self.project.write(&file, format!("{variable} = {count}\n"));
        || fs::remove_file(file).unwrap()
    }

    /// Does something, and then puts the state back.
    pub fn keeping_state<T>(&self, work: impl FnOnce() -> T) -> T {
        let state = self.project.read(STATE);
        let result = work();
        self.project.write(STATE, state);
        result
    }
}

/// Leaves a cache that has the schemas, and knows nothing of the API.
pub fn forget(project: &Project, cache: &Path, options: &Options) {
    let schemas = project.root().join("schemas");
    if !schemas.exists() {
        let relay = ["--cache-dir", schemas.to_str().unwrap()];
        timed(&mut project.relayed_command(&relay, "validate"), options).unwrap();
    }
    if cache.exists() {
        fs::remove_dir_all(cache).unwrap();
    }
    run(Command::new("cp").arg("-Rp").args([&schemas, cache])).success();
}
