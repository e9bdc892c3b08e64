//! tfrelay: a caching, tracing relay between Terraform or OpenTofu and their providers.
//!
//! This crate is the command: `cli` reads the arguments, and starts either a `wrapper` around one
//! core or the `server`. Its whole public surface is [`main`].

mod cli;
mod server;
mod wrapper;

pub use cli::main;
