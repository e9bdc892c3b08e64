//! The dependency lock file, and where its packages are unpacked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tfrelay_hcl::{HclBody, HclFile};
use tfrelay_profile::ProviderAddress;

use super::address::{Dialect, Source};
use super::files;
use super::reasons::{DirectReason, Unread};
use super::version::{Constraint, Version};

pub const NAME: &str = ".terraform.lock.hcl";

pub struct Lock {
    pub version: Version,
    /// As they were when core last wrote the file.
    pub constraints: Vec<Constraint>,
    pub hashes: Vec<String>,
}

/// By full address. What core would reject is rejected here too, so that nothing is started for it.
pub fn read(root: &Path) -> Result<BTreeMap<ProviderAddress, Lock>, DirectReason> {
    let mut locks = BTreeMap::new();
    let Some(text) = files::read_if_present(&root.join(NAME), NAME)? else {
        return Ok(locks);
    };
    let invalid = || Unread::LockEntry.in_file(NAME);
    for block in HclFile::parse(NAME, &text)?.body().blocks("provider") {
        let [address] = block.labels;
        let source = Source::parse(address).ok_or_else(invalid)?;
        let lock = entry(block.body).ok_or_else(invalid)?;
        let canonical = source.address(Dialect::Terraform).as_str() == address;
        if !canonical || locks.insert(address.into(), lock).is_some() {
            return Err(invalid());
        }
    }
    Ok(locks)
}

fn entry(body: HclBody) -> Option<Lock> {
    let is_expected = |name: &str| matches!(name, "version" | "constraints" | "hashes");
    if !body.attributes().iter().all(|(name, _)| is_expected(name)) {
        return None;
    }
    let constraints = match body.attribute("constraints") {
        Some(list) => Constraint::parse_list(&list.text()?)?,
        None => Vec::new(),
    };
    let mut hashes = Vec::new();
    if let Some(list) = body.attribute("hashes") {
        for hash in list.items().filter(|items| !items.is_empty())? {
            hashes.push(hash.text().filter(|hash| hash.find(':') > Some(0))?.into());
        }
    }
    let version = Version::parse(&body.attribute("version")?.text()?)?;
    Some(Lock {
        version,
        constraints,
        hashes,
    })
}

/// With a plugin cache this is a link into the cache.
pub fn package_directory(
    data_directory: &Path,
    address: &ProviderAddress,
    version: &Version,
) -> PathBuf {
    unpacked_in(&data_directory.join("providers"), address, version)
}

/// The layout that the data directory, the plugin cache and unpacked mirrors share.
pub fn unpacked_in(base: &Path, address: &ProviderAddress, version: &Version) -> PathBuf {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    base.join(format!("{address}/{version}/{system}_{architecture}"))
}
