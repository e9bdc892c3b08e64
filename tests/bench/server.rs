//! A `tfrelay serve` for one project.

use std::fs;
use std::time::Duration;

use tfrelay_tests::{Project, Running, Signal, tfrelay_binary};

/// Spares have started once they use no CPU for this long.
const QUIET: Duration = Duration::from_millis(250);

pub struct Server {
    process: Running,
    /// What makes a run use it.
    pub option: String,
}

impl Server {
    pub fn start(project: &Project) -> Self {
        let socket = project.root().join("server.sock");
        let socket = socket.to_str().unwrap();
        // The other variants' turns can outlast a spare's usual life.
        let serve = ["serve", "--socket", socket, "--spare-seconds", "86400"];
        let mut process = Running::spawn(&mut project.command(tfrelay_binary(), &serve));
        let answers = |_: &Running| project.tfrelay(&["probe", "--server", socket]).code == 0;
        process.until("the server answers", answers);
        let option = format!("--server {socket}");
        Self { process, option }
    }

    /// Their start belongs to no run, and must not compete with the next one.
    pub fn wait_for_spares(&mut self, project: &Project) {
        let used = || -> Vec<_> {
            project
                .processes()
                .iter()
                .map(|(pid, _)| cpu_ticks(*pid))
                .collect()
        };
        let mut before = Vec::new();
        while std::mem::replace(&mut before, used()) != before {
            std::thread::sleep(QUIET);
        }
        assert!(
            !self.process.has_exited(),
            "the server died: {}",
            self.process.stderr()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !self.process.has_exited() {
            self.process.signal(Signal::TERM);
            self.process.wait();
        }
    }
}

/// In user and in kernel mode; none once the process has gone.
fn cpu_ticks(pid: u32) -> Option<Vec<String>> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = status.rsplit_once(") ")?.1.split(' ');
    Some(fields.skip(11).take(2).map(String::from).collect())
}
