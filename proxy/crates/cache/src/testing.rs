//! A store and a provider's cache in a scratch directory.

use std::path::Path;
use std::sync::Arc;

use tfrelay_platform::Environment;
use tfrelay_profile::{Command, ProviderAddress};

use super::{Cache, CacheOptions, ProviderCache, Store, StoreSettings};

pub fn store(directory: &Path) -> Arc<Store> {
    let settings = StoreSettings {
        directory: directory.into(),
        size_limit: 1 << 30,
        secret: Some("secret".into()),
        key_file: None,
        remote: None,
        remote_read_only: false,
    };
    Store::open(settings, 1 << 20).unwrap()
}

pub fn provider_cache(
    directory: &Path,
    address: &ProviderAddress,
    command: Command,
    options: &CacheOptions,
) -> Option<Arc<ProviderCache>> {
    let cache = Cache::new(
        store(directory),
        options,
        command,
        directory,
        &Environment::default(),
    );
    ProviderCache::new(&cache, address, "h1:package")
}
