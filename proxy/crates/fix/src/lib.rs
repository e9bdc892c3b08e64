//! Rewrites the patterns for which core's work grows with the square of the instances.
//!
//! `sources` reads the files, `module` finds their blocks, and `counts` says how many instances
//! those have. Each of the `rewrites` adds its edits to a `draft`, which `layout` splices in. The
//! result is a `patch`, and `proof` plans before and after it.

mod counts;
mod diff;
mod draft;
mod error;
mod layout;
mod module;
mod patch;
mod proof;
mod rewrites;
mod sources;
#[cfg(test)]
mod tests;

pub use self::counts::InstanceCounts;
pub use self::draft::{Remark, Scope};
pub use self::error::FixError;
pub use self::patch::Patch;
pub use self::proof::{PlanCommand, Proof, prove};
pub use self::rewrites::UNSAFE_DIFFERENCES;
pub use self::sources::SourceTree;
