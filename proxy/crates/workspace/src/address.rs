//! Provider addresses, and the two dialects that complete them differently.

use tfrelay_profile::ProviderAddress;

/// Whose rules a configuration is read by. An executable's name proves nothing, so whatever must
/// be right is worked out for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Terraform,
    OpenTofu,
}

impl Dialect {
    pub const BOTH: [Self; 2] = [Self::Terraform, Self::OpenTofu];

    pub fn registry(self) -> &'static str {
        match self {
            Self::Terraform => "registry.terraform.io",
            Self::OpenTofu => "registry.opentofu.org",
        }
    }
}

pub const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// `[[host/]namespace/]type`, normalised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    host: Option<String>,
    /// `namespace/type`.
    path: String,
}

impl Source {
    /// Accepts ASCII only: core folds other letters by IDNA rules, and a near miss here would hide
    /// a version constraint.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let parts: Vec<&str> = text.split('/').collect();
        let plain = |part: &&str| {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
            !part.is_empty() && !part.starts_with('.') && part.bytes().all(allowed)
        };
        if !parts.iter().all(plain) {
            return None;
        }
        let (host, namespace, name) = match parts[..] {
            [name] => (None, "hashicorp", name),
            [namespace, name] => (None, namespace, name),
            [host, namespace, name] => (Some(host), namespace, name),
            _ => return None,
        };
        let host = host.map(|host| host.strip_suffix(":443").unwrap_or(host).to_owned());
        let path = format!("{namespace}/{name}");
        Some(Self { host, path })
    }

    pub fn address(&self, dialect: Dialect) -> ProviderAddress {
        let host = self.host.as_deref().unwrap_or(dialect.registry());
        format!("{host}/{}", self.path).into()
    }

    /// Whether either core would complete this to `address`.
    pub fn may_be(&self, address: &ProviderAddress) -> bool {
        let mut dialects = Dialect::BOTH.into_iter();
        dialects.any(|dialect| self.address(dialect) == *address)
    }
}

/// The provider that a local name stands for when `required_providers` gives it no source.
pub fn implied(name: &str, dialect: Dialect) -> ProviderAddress {
    if name == "terraform" {
        return BUILT_IN.into();
    }
    format!("{}/hashicorp/{}", dialect.registry(), name.to_lowercase()).into()
}
