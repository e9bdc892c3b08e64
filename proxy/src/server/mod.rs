//! The long-lived server: wrapped commands over its control service, and unwrapped cores over
//! sockets that `tfrelay env` names.

mod bindings;
mod listener;
mod served_run;
mod service;
mod state;
mod unwrapped;

pub use service::{ServerSettings, serve};
