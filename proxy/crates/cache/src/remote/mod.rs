//! A store that a team shares, in Redis or a bucket. It holds the same sealed entries as the disk.

mod address;
mod azure;
mod bucket;
mod budget;
mod credentials;
mod redis;
mod session;

pub use self::redis::Redis;
pub use address::RemoteAddress;
pub use bucket::BucketClient;
pub use session::{RemoteReport, RemoteSession};
