//! What core was told of a provider's types, for the layers that look into values.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_profile::Mode;
use tfrelay_wire::pieces::Outline;
use tfrelay_wire::{Protocol, Type, schema};

struct ServedSchema {
    protocol: Protocol,
    schema: Bytes,
    call_is_optional: bool,
}

/// Each type is decoded once, even if that fails.
type Decoded<K, T> = Mutex<HashMap<K, Option<Arc<T>>>>;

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
    served: OnceLock<ServedSchema>,
    identities: OnceLock<Bytes>,
    types: Decoded<(Mode, String), Type>,
    stored: Decoded<String, StoredType>,
    outlines: Decoded<String, Outline>,
    /// The resource types whose pieces had to be thrown away.
    kept_whole: Mutex<HashSet<String>>,
}

impl Catalog {
    /// Whether this is the run's first schema, which is the one that stands.
    pub(super) fn learn(&self, protocol: Protocol, schema: &Bytes) -> bool {
        let served = || ServedSchema {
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
        let served = self.served.get()?;
        decode_once(&self.stored, type_name.into(), || {
            let (schema, identities) = (&served.schema, self.identities.get());
            let identity = identities.and_then(|all| schema::of_identity(all, type_name));
            let meta = schema::of_provider_meta(schema);
            Some(StoredType {
                version: schema::version(&schema::of_type(schema, Mode::Managed, type_name)?)?,
                identity: identity.and_then(|identity| Type::of_identity(&identity).ok()),
                provider_meta: meta.and_then(|meta| Type::of_schema(served.protocol, meta).ok()),
            })
        })
    }

    pub(super) fn schema_call_is_required(&self) -> bool {
        self.served.get().is_some_and(|it| !it.call_is_optional)
    }

    pub(super) fn type_of(&self, mode: Mode, type_name: &str) -> Option<Arc<Type>> {
        let served = self.served.get()?;
        decode_once(&self.types, (mode, type_name.into()), || {
            let schema = schema::of_type(&served.schema, mode, type_name)?;
            Type::of_schema(served.protocol, &schema).ok()
        })
    }

    /// Of a resource type whose sets may be cut.
    pub(super) fn outline(&self, type_name: &str) -> Option<Arc<Outline>> {
        let served = self.served.get()?;
        decode_once(&self.outlines, type_name.into(), || {
            let schema = schema::of_type(&served.schema, Mode::Managed, type_name)?;
            Outline::of_schema(served.protocol, &schema)
        })
    }

    pub(super) fn keep_whole(&self, type_name: &str) {
        self.kept_whole.lock().insert(type_name.into());
    }

    pub(super) fn is_kept_whole(&self, type_name: &str) -> bool {
        self.kept_whole.lock().contains(type_name)
    }
}

fn decode_once<K: Eq + Hash, T>(
    all: &Decoded<K, T>,
    key: K,
    decode: impl FnOnce() -> Option<T>,
) -> Option<Arc<T>> {
    let decode = || decode().map(Arc::new);
    all.lock().entry(key).or_insert_with(decode).clone()
}
