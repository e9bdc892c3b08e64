//! Everything that depends on the operating system, and all unsafe code.

#![allow(unsafe_code)]

mod child;
pub mod confinement;
mod environment;
mod files;
pub mod go_build;
mod group;
mod guard;
pub mod limits;
pub mod process;
pub mod signals;
mod sockets;
pub mod stopwatch;
pub mod tls;

pub use child::{Child, Exit, end_with_parent};
pub use environment::Environment;
pub use files::{create_private_directory, ctime_is_reliable, lock_directory};
pub use group::Group;
pub use guard::Guard;
pub use sockets::{SOCKET_PATH_LIMIT, SocketDirectory, accept};
