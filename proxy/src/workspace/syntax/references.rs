//! The named things that expressions refer to.

use std::collections::BTreeSet;

use hcl_edit::expr::Expression;
use hcl_edit::parser::parse_template;
use hcl_edit::visit::{self, Visit};

use super::json::Json;
use super::value::names;
use super::{Body, Value};

/// Addresses within a module, such as `aws_vpc.main`, `data.aws_ami.base`, `local.tags` and
/// `var.name`. Iterators look the same, so only those that the module declares mean anything.
#[derive(Clone, Debug, Default)]
pub struct References(pub BTreeSet<String>);

impl References {
    pub fn of_body(body: Body) -> Self {
        let mut references = Self::default();
        match body {
            Body::Native(body) => references.visit_body(body),
            Body::Json(json) => {
                references.visit_json(json);
                let listed = body.attribute("depends_on").and_then(Value::items);
                for path in listed.into_iter().flatten().filter_map(Value::path) {
                    references.add(&path.iter().map(String::as_str).collect::<Vec<_>>());
                }
            }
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
                for (key, value) in pairs.iter().filter(|(key, _)| key != "//") {
                    self.visit_text(key);
                    self.visit_json(value);
                }
            }
            Json::Null | Json::Bool(_) | Json::Number => {}
        }
    }

    fn visit_text(&mut self, text: &str) {
        if text.contains('{')
            && let Ok(template) = parse_template(text)
        {
            self.visit_template(&template);
        }
    }
}

impl Visit for References {
    fn visit_expr(&mut self, expression: &Expression) {
        if expression.is_traversal()
            && let Some(names) = names(expression)
        {
            self.add(&names);
        }
        visit::visit_expr(self, expression);
    }
}
