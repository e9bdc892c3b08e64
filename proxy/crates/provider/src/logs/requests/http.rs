//! The lines of an HTTP message that Go has dumped into a log.

/// The method and the path.
pub fn request_line(line: &str) -> Option<(&str, &str)> {
    let (method, rest) = line.split_once(' ')?;
    let (path, version) = rest.rsplit_once(' ')?;
    version.starts_with("HTTP/").then_some((method, path))
}

pub fn status_line(line: &str) -> Option<u16> {
    line.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()
}

pub fn header<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (key, value) = line.split_once(": ")?;
    key.eq_ignore_ascii_case(name).then_some(value)
}

/// The first text with this key, in a line of JSON that need not be whole.
pub fn json_text<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("\"{key}\":"))?;
    Some(rest.trim_start().strip_prefix('"')?.split_once('"')?.0)
}

/// What follows the date and time with which Go's `log` begins an entry.
pub fn after_date(line: &str) -> Option<&str> {
    const FORM: &str = "0000/00/00 00:00:00 ";
    let (date, rest) = line.split_at_checked(FORM.len())?;
    let fits = |(byte, form): (u8, u8)| byte == form || (form == b'0' && byte.is_ascii_digit());
    date.bytes().zip(FORM.bytes()).all(fits).then_some(rest)
}
