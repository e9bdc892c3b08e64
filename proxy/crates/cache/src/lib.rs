//! Providers' answers that are used again: their keys, their sealing, and the memory, disk and
//! remote stores.
//!
//! A [`Store`] lives as long as the process, a [`Cache`] as long as a run, and a [`ProviderCache`]
//! answers the calls to one provider of that run. Each file imports only from the lines below it:
//!
//! ```text
//! reads
//! lookup
//! run_cache  history
//! tiers
//! store  variables  policy  housekeeping
//! options
//! remote  disk
//! entry  paths  reply
//! keyring
//! ```

mod disk;
mod entry;
mod history;
pub mod housekeeping;
mod keyring;
mod ledger;
mod lookup;
mod options;
mod paths;
mod policy;
mod reads;
mod remote;
mod reply;
mod run_cache;
mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod tiers;
mod variables;

pub use entry::LONGEST_REUSE;
pub use ledger::{Ledger, Unshared};
pub use lookup::{CacheAnswer, Lookup, ProviderCache};
pub use options::{CacheOptions, StoreSettings};
pub use policy::{CacheRequest, ConfigurationKey};
pub use reads::{ReadKey, ReadName, StoredRead, StoredReads};
pub use run_cache::Cache;
pub use store::Store;
pub use variables::input_variables;
