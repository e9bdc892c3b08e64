//! Reattaching switches off core's check of a package's hash, so it is made here instead.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::address::ProviderAddress;
use crate::cache::{self, Store};
use crate::platform::process::is_executable;
use crate::provider::package::{Listing, PackageHash};
use crate::workspace::LockedProvider;

pub struct CheckedPackage {
    pub hash: PackageHash,
    pub executable: PathBuf,
    pub bytes: u64,
    pub remembered: bool,
    listing: Arc<Listing>,
}

impl CheckedPackage {
    pub fn for_cache(&self) -> cache::Package {
        let listing = self.listing.clone();
        cache::Package {
            hash: self.hash.0.clone(),
            search: Arc::new(move |names, end| listing.search(names, || end.is_cancelled())),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("the package of {0} can't be read: {1}")]
    Unreadable(ProviderAddress, io::Error),
    #[error("the package of {0} matches no checksum in the lock file")]
    Mismatch(ProviderAddress),
    #[error("the package of {0} has no executable")]
    NoExecutable(ProviderAddress),
}

/// Reads the whole package, unless `store` knows the hash of these very files.
pub fn check_package(
    provider: &LockedProvider,
    store: Option<&Store>,
) -> Result<CheckedPackage, PackageError> {
    let address = || provider.address.clone();
    let unreadable = |error| PackageError::Unreadable(address(), error);
    let listing = Listing::read(&provider.package).map_err(unreadable)?;
    let subject: &[&[u8]] = &[b"package", listing.identity.as_bytes()];

    let known = store.and_then(|store| String::from_utf8(store.recall(subject)?.into()).ok());
    let remembered = known.is_some();
    let hash = known
        .map_or_else(|| listing.hash(), |hash| Ok(PackageHash(hash)))
        .map_err(unreadable)?;
    if let Some(store) = store.filter(|_| !remembered && listing.settled) {
        store.remember(subject, hash.0.clone().into());
    }
    if !hash.is_allowed_by(&provider.hashes) {
        return Err(PackageError::Mismatch(address()));
    }
    let executable = listing
        .executable(&provider.address)
        .map(|name| provider.package.join(name));
    // The hash ignores modes, and with a warm cache nothing else would try to run it.
    let executable = executable
        .filter(|path| is_executable(path))
        .ok_or_else(|| PackageError::NoExecutable(address()))?;
    Ok(CheckedPackage {
        hash,
        executable,
        bytes: listing.bytes,
        remembered,
        listing: listing.into(),
    })
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::iter::repeat_with;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::cache::StoreSettings;

    #[test]
    fn a_hash_is_remembered_only_once_the_files_have_settled() {
        let [package, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let settings = StoreSettings {
            directory: cache.path().into(),
            size_limit: 1 << 30,
            secret: Some("secret".into()),
            key_file: None,
            remote: None,
            remote_read_only: false,
        };
        let store = Store::open(settings, 0).unwrap();
        let provider = LockedProvider {
            address: "host/space/a".into(),
            version: "1.0.0".into(),
            package: package.path().into(),
            hashes: Vec::new(),
            named_types: Default::default(),
            most_configurations: None,
            sure_configurations: 0,
        };
        let is_remembered = || check_package(&provider, Some(&store)).unwrap().remembered;
        let is_settled = || Listing::read(package.path()).unwrap().settled;

        // No program can set a ctime, so this tries until a check falls within the write's tick.
        let file = package.path().join("terraform-provider-a");
        let attempts = repeat_with(|| {
            fs::write(&file, "").unwrap();
            fs::set_permissions(&file, Permissions::from_mode(0o755)).unwrap();
            is_remembered();
            is_settled()
        });
        assert!(attempts.take(1000).any(|settled| !settled));
        while !is_settled() {}
        assert_eq!([is_remembered(), is_remembered()], [false, true]);
    }
}
