//! Takes stored state apart as far as its sets' elements. Every leaf keeps its JSON text, in a
//! [`Value::String`], since a number may be more precise than a float.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::fields::Malformed;
use crate::types::Type;
use crate::value::Value;

pub fn read(of: &Type, json: &[u8]) -> Result<Value, Malformed> {
    let mut parser = StateParser(std::str::from_utf8(json).map_err(|_| Malformed)?);
    let value = parser.value(of)?;
    parser.0.trim().is_empty().then_some(value).ok_or(Malformed)
}

/// With its leaves decoded too, well enough to recognise an element in an answer.
pub fn decode(value: &Value) -> Value {
    let members = |members: &BTreeMap<String, Value>| {
        let decoded = members.iter().map(|(name, it)| (name.clone(), decode(it)));
        decoded.collect()
    };
    match value {
        Value::List(elements) => Value::List(elements.iter().map(decode).collect()),
        Value::Set(elements) => Value::Set(elements.iter().map(decode).collect()),
        Value::Map(all) => Value::Map(members(all)),
        Value::Object(all) => Value::Object(members(all)),
        Value::String(json) => match serde_json::from_str(json) {
            Ok(Json::String(text)) => Value::String(text),
            Ok(Json::Bool(truth)) => Value::Bool(truth),
            Ok(Json::Number(_)) => {
                (json.parse().map(Value::Integer)).unwrap_or_else(|_| Value::Decimal(json.clone()))
            }
            _ => Value::Null,
        },
        _ => Value::Null,
    }
}

pub fn text(value: &Value) -> String {
    match value {
        Value::List(elements) | Value::Set(elements) => {
            format!("[{}]", Vec::from_iter(elements.iter().map(text)).join(","))
        }
        Value::Map(members) | Value::Object(members) => {
            let member = |(name, it): (&String, _)| format!("{}:{}", Json::from(&**name), text(it));
            let members = Vec::from_iter(members.iter().map(member));
            format!("{{{}}}", members.join(","))
        }
        Value::String(json) => json.clone(),
        _ => "null".into(),
    }
}

struct StateParser<'a>(&'a str);

impl<'a> StateParser<'a> {
    fn value(&mut self, of: &Type) -> Result<Value, Malformed> {
        Ok(match of {
            Type::List(of) if self.skip('[') => Value::List(self.elements(of)?),
            Type::Set(of) if self.skip('[') => Value::Set(self.elements(of)?),
            Type::Map(of) if self.skip('{') => Value::Map(self.members(|_| of)?),
            // State may hold attributes that the schema has dropped.
            Type::Object(types) if self.skip('{') => {
                Value::Object(self.members(|name| types.get(name).unwrap_or(&Type::Dynamic))?)
            }
            _ => Value::String(self.parse::<&RawValue>()?.get().into()),
        })
    }

    fn elements(&mut self, of: &Type) -> Result<Vec<Value>, Malformed> {
        let mut elements = Vec::new();
        while self.has_more(elements.is_empty(), ']')? {
            elements.push(self.value(of)?);
        }
        Ok(elements)
    }

    fn members<'t>(
        &mut self,
        of: impl Fn(&str) -> &'t Type,
    ) -> Result<BTreeMap<String, Value>, Malformed> {
        let mut members = BTreeMap::new();
        while self.has_more(members.is_empty(), '}')? {
            let name: String = self.parse()?;
            if !self.skip(':') || members.contains_key(&name) {
                return Err(Malformed);
            }
            let member = self.value(of(&name))?;
            members.insert(name, member);
        }
        Ok(members)
    }

    fn has_more(&mut self, is_first: bool, end: char) -> Result<bool, Malformed> {
        match self.skip(end) {
            true => Ok(false),
            false if is_first || self.skip(',') => Ok(true),
            false => Err(Malformed),
        }
    }

    fn skip(&mut self, mark: char) -> bool {
        let rest = self.0.trim_ascii_start().strip_prefix(mark);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn parse<T: Deserialize<'a>>(&mut self) -> Result<T, Malformed> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next().and_then(Result::ok).ok_or(Malformed)?;
        self.0 = &self.0[values.byte_offset()..];
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of() -> Type {
        Type::parse(br#"["object",{"set":["set",["map","number"]],"text":"string"}]"#).unwrap()
    }

    #[test]
    fn leaves_keep_their_text_whatever_the_layout() {
        let json = "{\r\n \"text\": \"\\u00e9]\", \"dropped\": [ 1 ],
            \"set\" : [ {\"a\\\"\": 0.10000000000000000000000001}, null, { } ] }\n";
        let expected = r#"{"dropped":[ 1 ],"set":[{"a\"":0.10000000000000000000000001},null,{}],"text":"\u00e9]"}"#;
        let value = read(&of(), json.as_bytes()).unwrap();
        assert_eq!(text(&value), expected);
        assert!(matches!(value.member("set"), Value::Set(elements) if elements.len() == 3));
    }

    #[test]
    fn broken_json_is_refused() {
        for json in [
            r#"{"set":[{},]}"#,
            r#"{"set":[{} {}]}"#,
            r#"{"set":["#,
            r#"{"text":"a","text":"b"}"#,
            r#"{"text" "a"}"#,
            "{} {}",
        ] {
            assert!(read(&of(), json.as_bytes()).is_err(), "{json}");
        }
    }
}
