//! Turns what a provider wrote into the entry that core would have logged, in hclog's formats.

use std::fmt::Write;

use jiff::Zoned;
use serde_json::{Map, Value};

use super::level::Level;

pub struct LogEntry {
    pub level: Level,
    pub message: String,
    pub fields: Vec<(String, Value)>,
}

impl LogEntry {
    pub fn plain(level: Level, message: &str) -> Self {
        Self {
            level,
            message: message.into(),
            fields: Vec::new(),
        }
    }

    /// Reads a line of standard error as go-plugin does. `untagged` is the level of a bare line.
    pub fn parse(line: &str, untagged: Level) -> Self {
        if let Ok(object) = serde_json::from_str(line) {
            return Self::structured(object).unwrap_or_else(|| Self::plain(Level::Debug, line));
        }
        let tag = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let tagged = tag.and_then(|(tag, _)| Level::of_entry(tag).filter(|it| it.name() == tag));
        Self::plain(tagged.unwrap_or(untagged), line)
    }

    fn structured(mut object: Map<String, Value>) -> Option<Self> {
        let mut take = |name: &str| Some(object.remove(name)?.as_str()?.to_owned());
        let level = Level::of_entry(take("@level")?.trim())?;
        let message = take("@message").unwrap_or_default();
        let timestamp = match take("@timestamp") {
            // From microseconds and `+01:00` to milliseconds and `+0100`.
            Some(time) => format!("{}{}", time.get(..23)?, time.get(26..)?.replace(':', "")),
            None => "0001-01-01T00:00:00.000Z".into(),
        };
        let mut fields = Vec::from_iter(object);
        fields.push(("timestamp".into(), timestamp.into()));
        Some(Self {
            level,
            message,
            fields,
        })
    }

    pub fn to_text(&self, logger: &str, now: &Zoned) -> String {
        let level = format!("[{}]", self.level.name());
        let mut out = format!("{} {level:7} {logger}", timestamp(now, "%3f", "%z"));
        if !logger.is_empty() && !self.message.is_empty() {
            out += ": ";
        }
        out += &self.message;
        if !self.fields.is_empty() {
            out.push(':');
        }
        for (name, value) in &self.fields {
            write_field(&mut out, name, value);
        }
        out + "\n"
    }

    pub fn to_json(&self, logger: &str, now: &Zoned) -> String {
        let mut object = Map::new();
        object.insert("@level".into(), self.level.name().to_lowercase().into());
        object.insert("@message".into(), self.message.clone().into());
        object.insert("@timestamp".into(), timestamp(now, "%6f", "%:z").into());
        if !logger.is_empty() {
            object.insert("@module".into(), logger.into());
        }
        object.extend(self.fields.iter().cloned());
        format!("{}\n", Value::Object(object))
    }
}

fn timestamp(now: &Zoned, fraction: &str, offset: &str) -> String {
    let offset = if now.offset().is_zero() { "Z" } else { offset };
    now.strftime(&format!("%Y-%m-%dT%H:%M:%S.{fraction}{offset}"))
        .to_string()
}

fn write_field(out: &mut String, name: &str, value: &Value) {
    let (text, bare) = match value {
        Value::String(text) if text.is_empty() => ("\"\"".to_owned(), true),
        Value::Array(items) => {
            let item = |item| match go_text(item) {
                text if text.contains([' ', '\t', '\n', '\r']) => format!("{text:?}"),
                text => text,
            };
            let items = Vec::from_iter(items.iter().map(item));
            (format!("[{}]", items.join(", ")), true)
        }
        other => (go_text(other), false),
    };
    let _ = if text.contains('\n') {
        let lines = text
            .split_terminator('\n')
            .map(|line| format!("  | {}\n", escape(line)));
        write!(out, "\n  {name}=\n{}  ", lines.collect::<String>())
    } else if bare || text.chars().all(|c| ('-'..='~').contains(&c)) {
        write!(out, " {name}={text}")
    } else {
        write!(out, " {name}=\"{}\"", escape(&text).replace('"', "\\\""))
    };
}

/// As Go's `%v` prints a decoded JSON value.
fn go_text(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::String(text) => text.clone(),
        Value::Number(number) => go_float(number.as_f64().unwrap_or_default()),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(go_text)).join(" ")),
        Value::Object(members) => {
            let member = |(name, value)| format!("{name}:{}", go_text(value));
            let members = Vec::from_iter(members.iter().map(member));
            format!("map[{}]", members.join(" "))
        }
    }
}

fn go_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    if let Some((digits, exponent)) = scientific.split_once('e')
        && let Ok(exponent @ (..-4 | 6..)) = exponent.parse::<i32>()
    {
        return format!("{digits}e{exponent:+03}");
    }
    number.to_string()
}

fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let _ = match c {
            '\x07'..='\r' => write!(out, "\\{}", b"abtnvfr"[c as usize - 7] as char),
            '\0'..' ' => write!(out, "\\x{:02x}", c as u32),
            _ if c != ' ' && (c.is_control() || c.is_whitespace()) => {
                write!(out, "\\u{:04x}", c as u32)
            }
            _ => out.write_char(c),
        };
    }
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text(line: &str) -> String {
        let now = "2026-01-02T03:04:05.678901+01:00[+01:00]".parse().unwrap();
        LogEntry::parse(line, Level::Debug).to_text("provider.p", &now)
    }

    #[test]
    fn writes_structured_lines_as_hclog_does() {
        let line = r#"{"@level":"info","@message":"hi","@timestamp":"2026-01-02T03:04:05.123456Z",
            "a":"x \"y\"\t","b":"","c":12000000,"d":[1,"a b"],"e":{"k":null},"f":"one\ntwo"}"#;
        let expected = "2026-01-02T03:04:05.678+0100 [INFO]  provider.p: hi: a=\"x \\\"y\\\"\\t\" b=\"\" \
            c=\"1.2e+07\" d=[1, \"a b\"] e=map[k:<nil>]\n  f=\n  | one\n  | two\n   timestamp=2026-01-02T03:04:05.123Z\n";
        assert_eq!(text(line), expected);
    }

    #[test]
    fn other_lines_keep_their_text() {
        assert!(text("[WARN] careful").ends_with(" [WARN]  provider.p: [WARN] careful\n"));
        assert!(text(r#"{"a":1}"#).ends_with(" [DEBUG] provider.p: {\"a\":1}\n"));
    }

    proptest! {
        #![proptest_config(tfrelay_wire::testing::seeded())]

        #[test]
        fn any_message_survives(message in ".{1,20}", time in ".{0,32}") {
            let line = serde_json::json!({"@level": "warn", "@message": message, "@timestamp": time}).to_string();
            let entry = LogEntry::parse(&line, Level::Debug);
            prop_assert!(entry.message == message || entry.message == line);
            // Only a time that can't be read may leave the line as it is.
            let time = "2026-01-02T03:04:05.123456Z";
            let line = serde_json::json!({"@level": "warn", "@message": message, "@timestamp": time}).to_string();
            prop_assert_eq!(LogEntry::parse(&line, Level::Debug).message, message);
        }
    }
}
