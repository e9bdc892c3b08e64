//! What core was told of a provider's types, for the layers that look into values.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::profile::Mode;
use crate::wire::pieces::Outline;
use crate::wire::{Protocol, Type, schema};

struct Served {
    protocol: Protocol,
    schema: Bytes,
    call_is_optional: bool,
}

type Types = HashMap<(Mode, String), Option<Arc<Type>>>;

/// What it takes to read a stored object of one type.
pub struct StoredType {
    pub version: u64,
    /// With its own version. None also for a core that knows nothing of identities, and so has not
    /// asked for them.
    pub identity: Option<(u64, Type)>,
    pub provider_meta: Option<Type>,
}

#[derive(Default)]
pub struct Catalog {
    served: OnceLock<Served>,
    identities: OnceLock<Bytes>,
    decoded: Mutex<Types>,
    stored: Mutex<HashMap<String, Option<Arc<StoredType>>>>,
    outlines: Mutex<HashMap<String, Option<Arc<Outline>>>>,
    /// The resource types whose pieces had to be thrown away.
    kept_whole: Mutex<HashSet<String>>,
}

impl Catalog {
    /// Whether this is the run's first schema, which is the one that stands.
    pub(super) fn learn(&self, protocol: Protocol, schema: &Bytes) -> bool {
        let served = || Served {
            protocol,
            schema: schema.clone(),
            call_is_optional: schema::call_is_optional(schema),
        };
        self.served.get().is_none() && self.served.set(served()).is_ok()
    }

    pub(super) fn learn_identities(&self, schemas: Bytes) {
        self.identities.get_or_init(|| schemas);
    }

    pub(super) fn stored(&self, type_name: &str) -> Option<Arc<StoredType>> {
        let Served {
            protocol, schema, ..
        } = self.served.get()?;
        let decode = || {
            let identity = self
                .identities
                .get()
                .and_then(|all| schema::of_identity(all, type_name));
            let meta = schema::of_provider_meta(schema);
            Some(Arc::new(StoredType {
                version: schema::version(&schema::of_type(schema, Mode::Managed, type_name)?)?,
                identity: identity.and_then(|identity| Type::of_identity(&identity).ok()),
                provider_meta: meta.and_then(|meta| Type::of_schema(*protocol, meta).ok()),
            }))
        };
        self.stored
            .lock()
            .entry(type_name.into())
            .or_insert_with(decode)
            .clone()
    }

    pub(super) fn schema_call_is_required(&self) -> bool {
        self.served
            .get()
            .is_some_and(|served| !served.call_is_optional)
    }

    pub(super) fn type_of(&self, mode: Mode, type_name: &str) -> Option<Arc<Type>> {
        let served = self.served.get()?;
        let decode = || {
            let schema = schema::of_type(&served.schema, mode, type_name)?;
            Type::of_schema(served.protocol, &schema).ok().map(Arc::new)
        };
        let mut decoded = self.decoded.lock();
        let entry = decoded.entry((mode, type_name.into()));
        entry.or_insert_with(decode).clone()
    }

    /// Of a resource type whose sets may be cut.
    pub(super) fn outline(&self, type_name: &str) -> Option<Arc<Outline>> {
        let served = self.served.get()?;
        let decode = || {
            let schema = schema::of_type(&served.schema, Mode::Managed, type_name)?;
            Outline::of_schema(served.protocol, &schema).map(Arc::new)
        };
        let mut outlines = self.outlines.lock();
        let entry = outlines.entry(type_name.into());
        entry.or_insert_with(decode).clone()
    }

    pub(super) fn keep_whole(&self, type_name: &str) {
        self.kept_whole.lock().insert(type_name.into());
    }

    pub(super) fn is_kept_whole(&self, type_name: &str) -> bool {
        self.kept_whole.lock().contains(type_name)
    }
}
