//! tfrelay: a caching, tracing relay between Terraform or OpenTofu and their providers.
//!
//! The library's whole public surface is [`main`]. Modules import only from the floors below:
//!
//! ```text
//! cli
//! wrapper  server
//! run
//! relay    report
//! cache    provider  workspace  telemetry
//! wire
//! profile  platform  environment  command  address  selection  shell  known_providers  tls
//! ```

mod address;
mod cache;
mod cli;
mod command;
mod environment;
mod known_providers;
mod platform;
mod profile;
mod provider;
mod relay;
mod report;
mod run;
mod selection;
mod server;
mod shell;
mod telemetry;
mod tls;
mod wire;
mod workspace;
mod wrapper;

pub use cli::main;
