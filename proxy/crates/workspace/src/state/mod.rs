//! Where a run's state is, and reading it.

mod backend;
mod exports;
mod objects;
mod pull;
mod record;
mod source;
mod summary;

pub(super) use self::backend::locate;
pub use self::exports::providers_environment;
pub use self::objects::{Objects, StoredObject, StoredResource, index};
pub use self::source::StateSource;
pub use self::summary::StateSummary;
