//! The URL of `--remote-cache`.

use std::str::FromStr;
use std::time::Duration;

use url::Url;

/// All that a slow or dead store may cost a run.
const DEFAULT_TIMEOUT: Duration = Duration::from_millis(800);

/// Has no `Debug` or `Display`: the URL may hold a password.
#[derive(Clone)]
pub struct RemoteAddress(pub(super) Url);

/// None of these quotes the URL.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(transparent)]
    Syntax(#[from] url::ParseError),
    #[error("it must start with redis://, rediss://, s3://, gs:// or azblob://")]
    Scheme,
    #[error("it names no host or bucket")]
    NoHost,
    #[error("it takes only these parameters: {}", .0.join(", "))]
    Parameter(&'static [&'static str]),
    #[error("its path must be a database number")]
    Database,
    #[error("its timeout must be a time of up to an hour, such as 2s")]
    Timeout,
}

impl FromStr for RemoteAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let url = Url::parse(text)?;
        let parameters: &[&str] = match url.scheme() {
            "redis" | "rediss" => &["prefix", "timeout"],
            "s3" => &["endpoint", "region", "timeout"],
            "gs" => &["endpoint", "timeout"],
            "azblob" => &["account", "endpoint", "timeout"],
            _ => return Err(AddressError::Scheme),
        };
        if url.host_str().is_none_or(str::is_empty) {
            return Err(AddressError::NoHost);
        }
        let mut names = url.query_pairs().map(|(name, _)| name);
        if names.any(|name| !parameters.contains(&&*name)) {
            return Err(AddressError::Parameter(parameters));
        }
        let address = Self(url);
        let database = address.0.path().trim_matches('/');
        if address.is_redis() && !database.is_empty() && database.parse::<i64>().is_err() {
            return Err(AddressError::Database);
        }
        address.parsed_timeout().ok_or(AddressError::Timeout)?;
        Ok(address)
    }
}

impl RemoteAddress {
    pub fn is_redis(&self) -> bool {
        self.0.scheme().starts_with("redis")
    }

    pub(super) fn parameter(&self, wanted: &str) -> Option<String> {
        let (_, value) = self.0.query_pairs().find(|(name, _)| name == wanted)?;
        Some(value.into_owned())
    }

    pub fn timeout(&self) -> Duration {
        self.parsed_timeout().unwrap_or(DEFAULT_TIMEOUT)
    }

    fn parsed_timeout(&self) -> Option<Duration> {
        let Some(text) = self.parameter("timeout") else {
            return Some(DEFAULT_TIMEOUT);
        };
        let timeout = Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok()?;
        (timeout <= Duration::from_hours(1)).then_some(timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_is_a_time_or_an_error() {
        let millis = |query: &str| {
            let address = format!("redis://127.0.0.1{query}").parse::<RemoteAddress>();
            Some(address.ok()?.timeout().as_millis())
        };
        assert_eq!(["", "?timeout=2s"].map(millis), [Some(800), Some(2000)]);
        for wrong in ["2", "-1s", "soon", "9999999h"] {
            assert_eq!(millis(&format!("?timeout={wrong}")), None, "{wrong}");
        }
    }
}
