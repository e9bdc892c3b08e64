//! Parsers of options' values.

use std::time::Duration;

use tfrelay_cache::LONGEST_REUSE;
use tfrelay_profile::{GlobError, compile_glob};
use tfrelay_report::duration;

pub fn glob(pattern: &str) -> Result<String, GlobError> {
    compile_glob(pattern.trim()).map(|_| pattern.trim().into())
}

pub fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text)
}

pub fn age(text: &str) -> Result<Duration, &'static str> {
    match duration(text) {
        _ if text.trim() == "0" => Ok(Duration::ZERO),
        Some(age) if age <= LONGEST_REUSE => Ok(age),
        Some(_) => Err("a read can be reused for 24 hours at most"),
        None => Err("write an age with its unit, such as 90s, 15m or 2h"),
    }
}
