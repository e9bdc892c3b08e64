//! One wrapped command, relayed by this process or by a server, or else run direct.

pub mod client;
mod command;
mod core;
mod gate;
mod init;
mod locate;
mod nested;
mod preconditions;
mod program;
mod session;
mod supervisor;
mod unlocked;

pub use self::core::run_to_end;
pub use command::{Outcome, Wrapper};
pub use locate::{is_tfrelay, locate};
pub use preconditions::core_will_be_seen;
pub use program::CoreProgram;
