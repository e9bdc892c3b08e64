//! Reading ahead: the refresh that core is about to make, made sooner.
//!
//! A forecast says which objects each provider configuration owns. Once a connection is known to be
//! one of those, a [`Reader`] makes its reads and leaves the answers on a [`Shelf`], where core's own
//! requests find them.

mod crowding;
mod reader;
mod shelf;
mod window;

pub use crowding::Crowding;
pub use reader::Reader;
pub use shelf::Shelf;
