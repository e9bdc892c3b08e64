//! A provider's address, and the shorter names that users give it.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// `host/namespace/type`, as the lock file has it. A provider under a debugger has the address
/// that the user wrote, which may be shorter.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ProviderAddress(Arc<str>);

impl ProviderAddress {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The whole address, then `hashicorp/aws`, then `aws`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |name| Some(name.split_once('/')?.1))
    }

    /// Such as `aws`.
    pub fn short_name(&self) -> &str {
        self.names().last().unwrap_or_default()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl From<&str> for ProviderAddress {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for ProviderAddress {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<ProviderAddress> for String {
    fn from(address: ProviderAddress) -> Self {
        address.as_str().into()
    }
}

impl Borrow<str> for ProviderAddress {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
