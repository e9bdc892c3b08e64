//! What a profile says of the requests that providers make to their APIs. It has no URL, header or body.

use serde::{Deserialize, Serialize};

use super::is_zero;

/// One attempt, so a retry is another request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiRequest {
    pub provider: String,
    pub service: String,
    /// The HTTP method, where the log names no operation.
    pub operation: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub type_name: String,
    /// The provider's method that made it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub method: String,
    /// Equal for the requests of one call. A [`Record::Caller`](super::Record::Caller) may say which.
    pub caller: u32,
    pub start_us: u64,
    /// Zero for one that got no answer.
    pub duration_us: u64,
    /// From 1.
    pub attempt: u32,
    /// Since the attempt before it failed.
    #[serde(skip_serializing_if = "is_zero")]
    pub backoff_us: u64,
    /// HTTP's, or zero for no answer.
    pub status: u16,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub throttled: bool,
    /// The API's error code, or the class of a network error.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub error: String,
}

impl ApiRequest {
    /// Providers ask for optional parts of an object and expect a 404, so that is no failure.
    pub fn failed(&self) -> bool {
        !self.throttled && !matches!(self.status, 1..400 | 404)
    }

    pub fn end_us(&self) -> u64 {
        self.start_us.saturating_add(self.duration_us)
    }

    /// What went wrong, in a few words.
    pub fn problem(&self) -> Option<String> {
        (self.throttled || self.failed()).then(|| match (self.status, self.error.as_str()) {
            (0, "") => "no answer".into(),
            (status, "") => format!("status {status}"),
            (_, error) => error.into(),
        })
    }
}

/// What pacing had learned of a service when the run ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServiceRate {
    pub provider: String,
    pub service: String,
    pub per_second: f64,
}
