//! Parsers of options' values.

use crate::selection::{GlobError, compile_glob};

pub fn glob(pattern: &str) -> Result<String, GlobError> {
    compile_glob(pattern.trim()).map(|_| pattern.trim().into())
}

pub fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text)
}
