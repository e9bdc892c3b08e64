//! The named things that expressions refer to.

use std::collections::BTreeSet;

use super::body::HclBody;
use super::json::Json;
use super::parser;
use super::tree::{Expression, NativeBody};
use super::value::HclValue;

/// Addresses within a module, such as `aws_vpc.main`, `data.aws_ami.base`, `local.tags` and
/// `var.name`. Iterators look the same, so only those that the module declares mean anything.
#[derive(Clone, Debug, Default)]
pub struct References(pub BTreeSet<String>);

impl References {
    pub fn of_body(body: HclBody) -> Self {
        let mut references = Self::default();
        match body {
            HclBody::Native(section) => references.visit_section(section),
            HclBody::Json(json) => {
                references.visit_json(json);
                let listed = body.attribute("depends_on").and_then(HclValue::items);
                for path in listed.into_iter().flatten().filter_map(HclValue::path) {
                    references.add(&path.iter().map(String::as_str).collect::<Vec<_>>());
                }
            }
        }
        references
    }

    pub fn of_value(value: HclValue) -> Self {
        let mut references = Self::default();
        match value {
            HclValue::Native(expression) => references.visit(expression),
            HclValue::Json(json) => references.visit_json(json),
            HclValue::JsonKey(text) => references.visit_text(text),
        }
        references
    }

    fn add(&mut self, names: &[&str]) {
        let address = match names {
            ["data" | "ephemeral" | "list" | "action", _, _, ..] => &names[..3],
            ["resource", _, _, ..] => &names[1..3],
            [_, _, ..] => &names[..2],
            _ => return,
        };
        self.0.insert(address.join("."));
    }

    fn visit_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.visit_text(text),
            Json::Array(items) => items.iter().for_each(|item| self.visit_json(item)),
            Json::Object(pairs) => {
                // In a body this key is a comment.
                for (key, value) in pairs.iter().filter(|(key, _)| key != "//") {
                    self.visit_text(key);
                    self.visit_json(value);
                }
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
    }

    fn visit_text(&mut self, text: &str) {
        if text.contains('{')
            && let Some(template) = parser::template(text)
        {
            self.visit(&template);
        }
    }

    fn visit_section(&mut self, section: &NativeBody) {
        for attribute in &section.attributes {
            self.visit(&attribute.value);
        }
        for block in &section.blocks {
            self.visit_section(&block.section);
        }
    }

    fn visit(&mut self, expression: &Expression) {
        match expression {
            Expression::Address { names, keys } => {
                self.add(names);
                keys.iter().for_each(|key| self.visit(key));
            }
            Expression::List(parts)
            | Expression::Computed(parts)
            | Expression::Applied {
                operands: parts, ..
            }
            | Expression::Joined(parts)
            | Expression::Other(parts) => parts.iter().for_each(|part| self.visit(part)),
            Expression::Object(entries) => {
                for (key, value) in entries {
                    self.visit(key);
                    self.visit(value);
                }
            }
            Expression::Null
            | Expression::Bool(_)
            | Expression::Number(_)
            | Expression::Text(_) => {}
        }
    }
}
