//! Parsers of options' values.

pub fn glob(pattern: &str) -> Result<String, globset::Error> {
    globset::Glob::new(pattern.trim()).map(|glob| glob.glob().into())
}

pub fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text)
}
