//! What core was told of a provider's types, for the layers that look into values.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::profile::Mode;
use crate::wire::{Protocol, Type, schema};

struct Served {
    protocol: Protocol,
    schema: Bytes,
    call_is_optional: bool,
}

type Types = HashMap<(Mode, String), Option<Arc<Type>>>;

#[derive(Default)]
pub struct Catalog {
    served: OnceLock<Served>,
    decoded: Mutex<Types>,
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
}
