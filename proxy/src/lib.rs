//! tfrelay: a caching, tracing relay between Terraform or OpenTofu and their providers.

mod environment;
mod profile;
mod report;
mod telemetry;
mod workspace;
