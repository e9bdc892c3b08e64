//! What travels between core and providers: gRPC frames, protobuf fields and msgpack values.

mod body;
mod digest;
mod fields;
pub mod grpc;
mod instance_values;
mod json;
mod leaves;
mod method;
mod msgpack;
pub mod pieces;
pub mod reads;
pub mod schema;
mod sets;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod types;
mod value;

pub use body::Observer;
pub use digest::{digest_message, strings_in};
pub use instance_values::{ChangeAction, InstanceValues};
pub use json::value_of_json;
pub use leaves::{Leaf, leaves};
pub use method::{Method, Protocol, Role, is_legacy_plan};
pub use sets::largest_set;
pub use types::Type;

pub mod proto {
    pub mod tfplugin {
        include!(concat!(env!("OUT_DIR"), "/tfplugin.rs"));
    }
    pub mod planfile {
        include!(concat!(env!("OUT_DIR"), "/planfile.rs"));
    }
    pub mod plugin {
        include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
    }
}
