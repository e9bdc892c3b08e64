//! Reattaching switches off core's check of a package's hash, so it is made here instead.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tfrelay_cache::Store;
use tfrelay_platform::lock_directory;
use tfrelay_platform::process::is_executable;
use tfrelay_profile::ProviderAddress;
use tfrelay_provider::package::{PackageHash, PackageListing};
use tfrelay_workspace::LockedProvider;

/// For another run that is hashing the same package, and may have been suspended.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct CheckedPackage {
    pub hash: PackageHash,
    pub executable: PathBuf,
    pub bytes: u64,
    pub remembered: bool,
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
    check_package_at(provider, store, SystemTime::now())
}

fn check_package_at(
    provider: &LockedProvider,
    store: Option<&Store>,
    now: SystemTime,
) -> Result<CheckedPackage, PackageError> {
    let address = || provider.address.clone();
    let unreadable = |error| PackageError::Unreadable(address(), error);
    let listing = PackageListing::read(&provider.package, now).map_err(unreadable)?;
    let name: &[&[u8]] = &[b"package", listing.identity.as_bytes()];

    let recall = || store.and_then(|store| String::from_utf8(store.recall(name)?.into()).ok());
    // Terragrunt's units start together, and all but one can wait for that one's hash.
    let mut _turn = None;
    let known = recall().or_else(|| {
        _turn = store.and_then(|_| lock_directory(&provider.package, LONGEST_WAIT).ok());
        recall()
    });
    let remembered = known.is_some();
    let hash = known
        .map_or_else(|| listing.hash(), |hash| Ok(PackageHash(hash)))
        .map_err(unreadable)?;
    if let Some(store) = store.filter(|_| !remembered && listing.is_reliable) {
        store.remember(name, hash.0.clone().into());
    }
    if !hash.is_allowed_by(&provider.hashes) {
        return Err(PackageError::Mismatch(address()));
    }
    let name = listing.executable(&provider.address);
    // The hash ignores modes, and with a warm cache nothing else would try to run it.
    let executable = name
        .map(|name| provider.package.join(name))
        .filter(|path| is_executable(path))
        .ok_or_else(|| PackageError::NoExecutable(address()))?;
    Ok(CheckedPackage {
        hash,
        executable,
        bytes: listing.bytes,
        remembered,
    })
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_hash_is_remembered_only_once_a_write_would_change_the_ctime() {
        let [package, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let store = tfrelay_cache::testing::store(cache.path());
        let provider = LockedProvider {
            address: "host/space/a".into(),
            version: "1.0.0".into(),
            package: package.path().into(),
            hashes: Vec::new(),
            named_types: Default::default(),
            most_configurations: None,
            sure_configurations: 0,
        };
        let file = package.path().join("terraform-provider-a");
        let before = SystemTime::now() - Duration::from_mins(1);
        fs::write(&file, "").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o755)).unwrap();
        let later = SystemTime::now() + Duration::from_mins(1);
        let remembered = [before, before, later, later].map(|now| {
            check_package_at(&provider, Some(&store), now)
                .unwrap()
                .remembered
        });
        assert_eq!(remembered, [false, false, false, true]);
    }
}
