//! tfrelay as users get it: from a package, from git, and in a container.

mod action;
mod atlantis;
mod install;
mod release;
mod setup;
mod sidecar;
mod tools;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use tfrelay_tests::repository;

const THINGS: &str = r#"
resource "framework_thing" "one" { name = "one" }
resource "sdk_thing" "two" { name = "two" }
"#;

/// A directory for cargo's intermediate files, with the dependencies already compiled and nothing
/// of tfrelay. One test holds it at a time.
struct BuildDirectory {
    path: PathBuf,
    _lock: File,
}

impl BuildDirectory {
    fn take() -> Self {
        let scratch = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
        let lock = File::create(scratch.join("shipping.lock")).unwrap();
        lock.lock().unwrap();
        let path = scratch.join("shipping");
        for part in ["deps", "build", ".fingerprint"] {
            let copy = path.join("debug").join(part);
            if !copy.exists() {
                fs::create_dir_all(&copy).unwrap();
                let original = scratch.with_file_name("debug").join(part).join(".");
                build(Command::new("cp").arg("-pR").args([&original, &copy]));
            }
            for entry in fs::read_dir(copy).unwrap().map(Result::unwrap) {
                if entry.file_name().to_string_lossy().contains("tfrelay") {
                    let path = entry.path();
                    (fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))).unwrap();
                }
            }
        }
        Self { path, _lock: lock }
    }
}

/// Runs a step that may outlast the harness's deadline, and returns its output.
#[track_caller]
fn build(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout.trim_end().to_owned()
}

fn in_repository(program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository()).args(arguments.split(' '));
    command
}
