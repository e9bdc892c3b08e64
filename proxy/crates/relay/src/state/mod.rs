//! What core has done on one connection. [`TrackLayer`] alone writes it, from core's calls and at the
//! top of the stack, where no layer can hide one. The layers below only read it.

mod track;
mod walks;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use blake3::Hash;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::track::TrackLayer;
pub use self::walks::{Walk, Walks};

/// What a Configure call makes of a connection.
#[derive(Clone, Copy)]
pub struct ProviderInstance {
    /// Its place among the run's instances, in the order that core configured them.
    pub number: u32,
    /// Equal for equal Configure requests.
    pub configuration: Hash,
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
            asked_for_schema: false.into(),
            types_with_objects: Mutex::default(),
            walks: walks.clone(),
        })
    }

    pub fn phase(&self) -> ConnectionPhase {
        *self.phase.lock()
    }

    pub fn walk(&self) -> Walk {
        match self.phase() {
            ConnectionPhase::Unconfigured => self.walks.of_unconfigured(),
            ConnectionPhase::Configured(instance) => self.walks.of(instance.number),
            _ => Walk::Unknown,
        }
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
