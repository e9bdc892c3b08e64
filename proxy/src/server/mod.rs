//! The long-lived server: wrapped commands over its control service, and unwrapped cores over
//! sockets that `tfrelay env` names.

mod adoption;
mod bindings;
mod listener;
mod served_run;
mod service;

pub use service::{ServerSettings, serve};
