//! The harness of the end-to-end tests: scratch projects, run direct and relayed and compared.
//! Its functions panic on any fault, as the tests that call them would.

mod backend;
mod clouds;
mod compare;
mod init;
mod journal;
mod launcher;
mod leftovers;
mod normalize;
mod process;
mod profile;
mod project;
mod records;
mod saved_plan;
mod server;
mod stores;
mod terminal;
mod tools;
mod workloads;

pub use backend::{HttpBackend, SecondRead};
pub use compare::{Comparison, DirectRun, Snapshot};
pub use journal::{Event, Journal};
pub use leftovers::{children, is_running};
pub use normalize::{normalize_json, normalize_output};
pub use process::{Outcome, Running, run, signal, signal_group, wait_until};
pub use profile::Profile;
pub use project::{ALL_FAST, Arguments, Project};
pub use records::Zone;
pub use rustix::process::Signal;
pub use server::{Server, free_port};
pub use stores::SharedStore;
pub use terminal::Terminal;
pub use tools::{Core, repository, tfrelay_binary, tool, tools};
pub use workloads::{set_configuration, write_large_profile};
