//! Provider logs. Core has no pipe to a reattached provider, so the relay does core's part.

mod batch;
mod format;
mod level;
mod pump;
pub mod requests;
mod unasked;

pub use batch::{Batches, batches};
pub use level::silence_if_off;
pub use pump::{ProcessLog, pump};
pub use unasked::turn_on;
