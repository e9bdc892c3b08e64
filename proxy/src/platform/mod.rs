//! Everything that depends on the operating system, and all unsafe code.

#![allow(unsafe_code)]

mod child;
mod guard;
pub mod process;
pub mod signals;
mod sockets;

pub use child::{Child, Exit};
pub use guard::Guard;
pub use sockets::{SOCKET_PATH_LIMIT, SocketDirectory, accept};
