//! One core process: its providers, and where its profile, logs and messages go.
//!
//! A [`Spec`] is all that is known of a [`CoreProcess`] once its files are read. A [`Run`] is opened from
//! it, by the wrapper and the server alike, and tells an [`Outlet`] what it has to say.

mod adoption;
mod attach;
mod cannot_relay;
pub mod control;
mod core_process;
mod lifecycle;
mod lifting;
mod options;
mod outlet;
mod packages;
pub mod profiles;
pub mod progress;
pub mod reattach;
mod recent_plans;
mod sampling;
mod spec;

pub use adoption::{Adopted, CoreOrigin, Expectation, WrappedCore};
pub use cannot_relay::CannotRelay;
pub use core_process::CoreProcess;
pub use lifecycle::Run;
pub use options::RunOptions;
pub use outlet::Outlet;
pub use packages::check_package;
pub use reattach::Attachment;
pub use sampling::sample_core;
pub use spec::{Services, Spec};
