//! The cases whose direct runs take long. They are run with the conformance matrix.

mod aws;
mod edits;
mod generated;
mod shapes;
