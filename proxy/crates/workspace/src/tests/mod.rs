//! Tests of this crate through its interface, on scratch directories.

mod arguments;
mod checks;
mod configuration;
mod fuzz;
mod instances;
mod provisioners;
mod state;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;
use tfrelay_platform::Environment;
use tfrelay_profile::{Block, Mode};

use super::reasons::DirectReason;
use super::version::Version;
use super::*;

const AWS: &str = "registry.terraform.io/hashicorp/aws";
const LOCK: &str = ".terraform.lock.hcl";

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

struct Scratch {
    root: TempDir,
    environment: Environment,
}

impl Scratch {
    /// A root module for which AWS 6.46.0 is locked and installed.
    fn new(main: &str) -> Self {
        let root = TempDir::with_prefix("répertoire de ").unwrap();
        let environment = [("HOME", root.path().join("home"))].into_iter().collect();
        let scratch = Self { root, environment };
        scratch.write("main.tf", main).lock(AWS, "6.46.0");
        scratch
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn lock(&self, address: &str, version: &str) -> &Self {
        let parsed = Version::parse(version).unwrap();
        fs::create_dir_all(lock::package_directory(
            &self.path(".terraform"),
            &address.into(),
            &parsed,
        ))
        .unwrap();
        let entry = format!("version = \"{version}\"\nhashes = [\"h1:a\", \"zh:b\"]");
        self.write(LOCK, format!("provider \"{address}\" {{\n{entry}\n}}\n"))
    }

    /// Records module calls as `init` does, by key and directory.
    fn install(&self, calls: &[(&str, &str)]) -> &Self {
        let manifest = serde_json::json!({ "Modules": manifest(calls) });
        self.write(".terraform/modules/modules.json", manifest.to_string())
    }

    /// Writes the saved plan `saved`, of a root module and the module call `child`.
    fn save_plan(&self, root: &str, child: &str, states: [&str; 2]) {
        let manifest = manifest(&[("", "."), ("child", "child")]).to_string();
        let root = format!("{root}\nmodule \"child\" {{}}");
        let mut archive = zip::ZipWriter::new(fs::File::create(self.path("saved")).unwrap());
        for (name, content) in [
            ("tfplan", ""),
            ("tfstate", states[0]),
            ("tfstate-prev", states[1]),
            ("tfconfig/modules.json", &manifest),
            ("tfconfig/m-/main.tf", &root),
            ("tfconfig/m-child/main.tf", child),
        ] {
            archive
                .start_file(name, zip::write::SimpleFileOptions::default())
                .unwrap();
            archive.write_all(content.as_bytes()).unwrap();
        }
        archive.finish().unwrap();
    }

    fn invocation(&self, arguments: &str) -> Invocation {
        Invocation {
            program: self.path("core"),
            arguments: arguments.split_whitespace().map(Into::into).collect(),
            directory: self.root.path().to_owned(),
            environment: self.environment.clone(),
        }
    }

    fn inspect(&self, arguments: &str) -> Result<Workspace, DirectReason> {
        let invocation = self.invocation(arguments);
        inspect(
            &invocation,
            CommandLine::parse(&invocation),
            Choices::default(),
        )
    }

    #[track_caller]
    fn direct(&self, arguments: &str) -> DirectReason {
        self.inspect(arguments).unwrap_err()
    }

    #[track_caller]
    fn provider(&self, arguments: &str) -> LockedProvider {
        self.inspect(arguments).unwrap().providers.remove(0)
    }

    /// Sorted, and joined by spaces.
    #[track_caller]
    fn types(&self, arguments: &str) -> Result<String, WholeReason> {
        Ok(Vec::from_iter(self.inspect(arguments).unwrap().types?).join(" "))
    }
}

fn manifest(calls: &[(&str, &str)]) -> serde_json::Value {
    let entry = |(key, directory): &(&str, &str)| serde_json::json!({"Key": key, "Dir": directory});
    calls.iter().map(entry).collect()
}

/// A `terraform` block with one setting, which may be a block itself.
fn settings(inside: &str) -> String {
    format!("terraform {{\n{inside}\n}}\n")
}

fn requiring(constraint: &str) -> String {
    settings(&format!(
        "required_providers {{\naws = {{ version = \"{constraint}\" }}\n}}"
    ))
}
