//! One view of HCL's native and JSON syntaxes. Nothing is evaluated.
//!
//! A block that core sees and tfrelay misses can hide a version constraint, so the native syntax
//! is parsed here, by the rules of core's own library, and is tested against that library.

mod body;
mod document;
mod json;
mod lexer;
mod outline;
mod parser;
mod references;
#[cfg(test)]
mod tests;
mod tree;
mod value;

pub use self::body::{HclBlock, HclBody};
pub use self::document::{HclFile, SyntaxError, decode};
pub use self::outline::{FunctionCall, Operator, Outline, Span, Traversal, Variable};
pub use self::references::References;
pub use self::tree::{NativeAttribute, NativeBlock, NativeBody};
pub use self::value::{HclValue, Literal};
