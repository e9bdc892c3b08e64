//! What is known of one connection. [`TrackLayer`] writes it, from core's calls and at the top of the
//! stack, where no layer can hide one. The provider's log adds to it. The layers below only read it.

mod track;
mod walks;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_cache::ConfigurationKey;
use tfrelay_wire::Method;
use tokio_util::sync::CancellationToken;

pub use self::track::TrackLayer;
pub use self::walks::{Walk, Walks};
use super::api::ApiEvent;

/// What a Configure call makes of a connection.
#[derive(Clone, Copy)]
pub struct ProviderInstance {
    /// Its place among the run's instances, in the order that core configured them.
    pub number: u32,
}

/// The Configure call, which is the one identity of a provider configuration.
pub struct ProviderConfiguration {
    pub method: &'static Method,
    /// None if it is too large to look into.
    pub request: Option<Bytes>,
    /// The request with the files that it names, as the provider found them. None if no stored answer
    /// may be used with this configuration.
    pub key: Option<ConfigurationKey>,
}

#[derive(Clone, Copy)]
pub enum ConnectionPhase {
    Unconfigured,
    Configuring(ProviderInstance),
    Configured(ProviderInstance),
    /// Configure failed or came twice, so nothing is assumed about the provider.
    Misconfigured(ProviderInstance),
}

impl ConnectionPhase {
    pub fn instance(self) -> Option<ProviderInstance> {
        match self {
            Self::Unconfigured => None,
            Self::Configuring(it) | Self::Configured(it) | Self::Misconfigured(it) => Some(it),
        }
    }
}

pub struct ConnectionState {
    /// From 1, within the run.
    pub number: u32,
    /// Core has sent Stop, was interrupted, or has left. The provider ends the calls that it has,
    /// and whatever tfrelay holds back or has begun by itself ends with this.
    pub stopped: CancellationToken,
    phase: Mutex<ConnectionPhase>,
    configuration: OnceLock<ProviderConfiguration>,
    account: OnceLock<String>,
    types_with_requests: Mutex<HashSet<String>>,
    asked_for_schema: AtomicBool,
    types_with_objects: Mutex<HashSet<String>>,
    walks: Arc<Walks>,
}

impl ConnectionState {
    pub fn new(number: u32, walks: &Arc<Walks>) -> Arc<Self> {
        Arc::new(Self {
            number,
            stopped: walks.interrupted.child_token(),
            phase: ConnectionPhase::Unconfigured.into(),
            configuration: OnceLock::new(),
            account: OnceLock::new(),
            types_with_requests: Mutex::default(),
            asked_for_schema: false.into(),
            types_with_objects: Mutex::default(),
            walks: walks.clone(),
        })
    }

    pub fn phase(&self) -> ConnectionPhase {
        *self.phase.lock()
    }

    /// There before any layer sees the Configure call.
    pub fn configuration(&self) -> Option<&ProviderConfiguration> {
        self.configuration.get()
    }

    /// The account that the provider found itself in, if its log has named one so far.
    pub fn account(&self) -> Option<&str> {
        self.account.get().map(String::as_str)
    }

    /// Whether the provider's log has shown a read of this resource type asking the API.
    pub fn reads_from_api(&self, type_name: &str) -> bool {
        self.types_with_requests.lock().contains(type_name)
    }

    pub fn note_api_event(&self, event: ApiEvent) {
        match event {
            ApiEvent::Account(account) => drop(self.account.set(account.into())),
            ApiEvent::Sent(attempt) if let ("ReadResource", type_name) = attempt.call => {
                self.types_with_requests.lock().insert(type_name.into());
            }
            _ => {}
        }
    }

    pub fn walk(&self) -> Walk {
        match self.phase() {
            ConnectionPhase::Unconfigured => self.walks.of_unconfigured(),
            ConnectionPhase::Configured(instance) => self.walks.of(instance.number),
            _ => Walk::Unknown,
        }
    }

    /// Unlike [`Self::walk`], also while its Configure runs, and after that has failed.
    pub fn is_of_planning_walk(&self) -> bool {
        let instance = self.phase().instance();
        instance.is_some_and(|it| self.walks.of(it.number) == Walk::Planning)
    }

    /// Whether or not the cache answered.
    pub fn asked_for_schema(&self) -> bool {
        self.asked_for_schema.load(Relaxed)
    }

    /// Whether core has asked about an existing object of this type.
    pub fn has_objects_of(&self, type_name: &str) -> bool {
        self.types_with_objects.lock().contains(type_name)
    }
}
