//! End-to-end tests, one module a topic. `docs/testing.md` says how to run and write them.

mod fixtures;
mod shipping;
mod telemetry;
