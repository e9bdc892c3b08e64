//! The records of a profile, and the small names that all crates share: providers' addresses, core's
//! commands, and the globs that select types.

mod address;
mod api;
mod command;
mod context;
mod file_name;
mod origins;
mod records;
mod selection;
mod shortcuts;
mod split;

pub use self::address::ProviderAddress;
pub use self::api::{ApiRequest, ServiceRate};
pub use self::command::Command;
pub use self::context::{InitFacts, Launcher, ModuleCall, Settings, Streak, unit_of};
pub use self::file_name::{ProfileName, directory_hash};
pub use self::origins::{Instances, Origin, without_keys};
pub use self::records::*;
pub use self::selection::{GlobError, Selection, compile_glob};
pub use self::shortcuts::{OwnCallKind, ReadAheadOutcome, Shortcut};
pub use self::split::{Fallback, Split};
