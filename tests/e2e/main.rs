//! End-to-end tests, one module a topic. `docs/maintainers/testing.md` says how to run and write them.

mod api;
mod caching;
mod conformance;
mod fast;
mod faults;
mod fix;
mod fixtures;
mod harness;
mod known_providers;
mod manual;
mod relaying;
mod report;
mod serving;
mod shipping;
mod splitting;
mod telemetry;
