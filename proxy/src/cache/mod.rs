//! Stored answers: their keys, their sealing, and the memory, disk and remote stores.
//!
//! A [`Store`] lives as long as the process, a [`Cache`] as long as a run, and a [`ProviderCache`]
//! answers the calls to one provider of that run.

mod budget;
mod disk;
mod entry;
mod history;
pub mod housekeeping;
mod key;
mod keyring;
mod lookup;
mod options;
mod paths;
mod protocol;
mod remote;
mod run_cache;
mod store;
mod tiers;
mod variables;

pub use key::Configuration;
pub use lookup::{Answer, Lookup, ProviderCache, Question};
pub use options::{CacheOptions, StoreSettings};
pub use remote::RemoteAddress;
pub use run_cache::Cache;
pub use store::Store;
pub use variables::input_variables;
