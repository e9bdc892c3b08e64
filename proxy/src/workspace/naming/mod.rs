//! What the profile says of module calls.

mod outline;

pub use self::outline::Outline;
