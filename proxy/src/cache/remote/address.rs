//! The URL of `--remote-cache`.

use std::str::FromStr;

use url::Url;

/// Has no `Debug` or `Display`: the URL may hold a password.
#[derive(Clone)]
pub struct RemoteAddress(pub(super) Url);

/// None of these quotes the URL.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(transparent)]
    Syntax(#[from] url::ParseError),
    #[error("it must start with redis://, rediss:// or s3://")]
    Scheme,
    #[error("it names no host or bucket")]
    NoHost,
    #[error("it takes no parameter but {}", .0.join(" and "))]
    Parameter(&'static [&'static str]),
    #[error("its path must be a database number")]
    Database,
}

impl FromStr for RemoteAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let url = Url::parse(text)?;
        let parameters: &[&str] = match url.scheme() {
            "redis" | "rediss" => &["prefix"],
            "s3" => &["endpoint", "region"],
            _ => return Err(AddressError::Scheme),
        };
        if url.host_str().is_none_or(str::is_empty) {
            return Err(AddressError::NoHost);
        }
        if url
            .query_pairs()
            .any(|(name, _)| !parameters.contains(&&*name))
        {
            return Err(AddressError::Parameter(parameters));
        }
        let address = Self(url);
        if !address.is_s3() && address.database().is_none() {
            return Err(AddressError::Database);
        }
        Ok(address)
    }
}

impl RemoteAddress {
    pub(super) fn is_s3(&self) -> bool {
        self.0.scheme() == "s3"
    }

    pub(super) fn parameter(&self, wanted: &str) -> Option<String> {
        self.0
            .query_pairs()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    }

    pub(super) fn database(&self) -> Option<i64> {
        match self.0.path().trim_matches('/') {
            "" => Some(0),
            number => number.parse().ok(),
        }
    }
}
