//! Tells which instance a call is about, although a call names only a type.
//!
//! A [`ResourceIndex`] lists every instance that can be, each with what is known of its arguments. A
//! request belongs to an instance when it contradicts all the others.

mod expansion;
mod facts;
mod lookup;
mod resource_index;

pub use self::lookup::{AddressResolver, Named};
pub use self::resource_index::ResourceIndex;
