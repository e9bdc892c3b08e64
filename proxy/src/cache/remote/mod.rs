//! A store that a team shares, in Redis or S3. It holds the same sealed entries as the disk.

mod address;
mod budget;
mod credentials;
mod redis;
mod s3;
mod session;

pub use self::redis::Redis;
pub use address::RemoteAddress;
pub use session::{RemoteReport, RemoteSession, RemoteStore};
