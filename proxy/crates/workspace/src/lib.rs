//! What a core command will do, learned from its arguments and files before core starts.

mod address;
mod arguments;
mod blocks;
mod changes;
mod cli_configuration;
mod configuration;
mod decisions;
mod files;
mod flags;
mod init;
mod inputs;
mod inspection;
mod instances;
mod invocation;
mod lifting;
mod lock;
mod module_calls;
mod naming;
mod overrides;
mod owners;
mod provisioners;
mod reasons;
mod saved_plan;
mod shell;
mod state;
pub mod terragrunt;
#[cfg(test)]
mod tests;
mod version;
mod wiring;

pub use self::arguments::{CommandLine, Stages};
pub use self::decisions::{EarlierState, LockedProvider, Workspace};
pub use self::init::{Installation, Places, WantedProvider};
pub use self::inspection::{Choices, inspect};
pub use self::invocation::Invocation;
pub use self::lifting::NoLiftReason;
pub use self::naming::{AddressResolver, Named};
pub use self::owners::{LeftToCore, NoReadAheadReason, Owners};
pub use self::reasons::{DirectReason, WholeReason};
pub use self::state::{Objects, StateSource, StateSummary, StoredObject, providers_environment};
