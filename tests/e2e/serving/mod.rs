//! The ways to run other than the plain wrapper: a server, bare reattaching, a debugger, a link.

mod callers;
mod commands;
mod debugger;
mod link;
mod served;
mod soak;
mod unwrapped;

use std::path::PathBuf;

use tfrelay_tests::{Journal, Project, Running, children, tfrelay_binary, wait_until};

const PLAN: &str = "plan -no-color";
const APPLY: &str = "apply -no-color -auto-approve";

const ECHO: &str = r#"
resource "framework_thing" "a" { name = "a" }
data "framework_echo" "a" { env = "AWS_PROFILE" }
output "profile" { value = data.framework_echo.a.env_value }
output "directory" { value = basename(data.framework_echo.a.cwd) }
output "reattach" { value = data.framework_echo.a.reattach }
"#;

/// A `tfrelay serve` with a directory and environment of its own.
pub struct Relay {
    process: Running,
    home: tempfile::TempDir,
}

impl Relay {
    pub fn start(options: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &[], options)
    }

    /// `prefix` is a command that runs the server.
    fn start_in(home: tempfile::TempDir, prefix: &[&str], options: &str) -> Self {
        let mut words = prefix.iter().map(PathBuf::from).chain([tfrelay_binary()]);
        let mut command = std::process::Command::new(words.next().unwrap());
        command
            .args(words)
            .args(["serve", "--socket", "it's here/relay.sock"])
            .args(options.split_whitespace());
        command
            .current_dir(&home)
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        command
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .env("AWS_PROFILE", "the server's");
        let mut process = Running::spawn(&mut command);
        process.until("the server listens", |process| {
            process.stderr().contains("serving on")
        });
        Self { process, home }
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    fn socket(&self) -> PathBuf {
        self.home.path().join("it's here/relay.sock")
    }

    pub fn serve(&self, project: &mut Project) {
        project.env("TFRELAY_SERVER", self.socket());
    }

    /// The server's children, less its guard.
    fn providers(&self) -> Vec<u32> {
        children(self.pid(), "terraform-provider-")
    }

    /// Waits for exactly one spare, which has started and has had no call.
    fn spare(&self, project: &Project) -> u32 {
        let is_spare = |id: &u32| {
            project
                .journal()
                .0
                .iter()
                .filter(|event| event.pid == *id)
                .map(|event| &event.event)
                .eq(["start"])
        };
        wait_until(
            "there is a spare",
            || matches!(&self.providers()[..], [id] if is_spare(id)),
        );
        self.providers()[0]
    }
}

/// The process of the run's first Configure.
fn configured(journal: &Journal) -> &tfrelay_tests::Event {
    journal.calls("ConfigureProvider")[0]
}
