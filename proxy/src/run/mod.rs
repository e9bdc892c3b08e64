//! One core process: its providers, and where its profile, logs and messages go.

mod attach;
pub mod control;
mod error;
mod lifecycle;
mod outlet;
mod packages;
pub mod profiles;
pub mod reattach;
mod sampling;
mod spec;
mod subject;

pub use lifecycle::Run;
pub use outlet::Outlet;
pub use packages::check_package;
pub use sampling::sample_core;
pub use spec::{Attachment, RunOptions, Services, Spec};
pub use subject::Subject;
