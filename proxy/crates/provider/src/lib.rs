//! Provider packages, the processes started from them, and their logs.

mod handshake;
mod launch;
pub mod logs;
pub mod package;
mod process;
mod spares;

pub use handshake::{Handshake, StartError};
pub use launch::{Host, Launch};
pub use process::{Ended, Process};
pub use spares::Spares;
