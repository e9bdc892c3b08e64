//! An attribute's value, as far as it can be read without evaluating it.

use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::parser::{parse_expr, parse_template};

use super::json::Json;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Native(&'a Expression),
    Json(&'a Json<'a>),
}

impl<'a> Value<'a> {
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Native(Expression::String(text)) => Some(text.as_str()),
            Self::Json(Json::String(text)) => Some(text),
            _ => None,
        }
    }

    pub fn is_false(self) -> bool {
        match self {
            Self::Native(expression) => expression.as_bool() == Some(false),
            Self::Json(json) => matches!(json, Json::Bool(false)),
        }
    }

    pub fn items(self) -> Option<Vec<Self>> {
        match self {
            Self::Native(Expression::Array(items)) => {
                Some(items.iter().map(Self::Native).collect())
            }
            Self::Json(Json::Array(items)) => Some(items.iter().map(Self::Json).collect()),
            _ => None,
        }
    }

    /// An object's entries. A key that is a traversal is given with dots, as JSON writes it.
    pub fn entries(self) -> Option<Vec<(String, Self)>> {
        match self {
            Self::Native(Expression::Object(object)) => {
                let entries = object.iter().map(|(key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(Expression::String(text)) => text.as_str().to_owned(),
                        ObjectKey::Expression(other) => names(other)?.join("."),
                    };
                    Some((key, Self::Native(value.expr())))
                });
                entries.collect()
            }
            Self::Json(json @ Json::Object(_)) => {
                let entries = json.properties();
                Some(
                    entries
                        .map(|(key, value)| (key.to_owned(), Self::Json(value)))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    /// The names in an address such as `module.a["x"].aws_vpc.main`, without its keys. JSON, and
    /// native syntax of old, write it as a string.
    pub fn path(self) -> Option<Vec<String>> {
        let owned = |expression: &Expression| {
            Some(names(expression)?.into_iter().map(str::to_owned).collect())
        };
        match (self.text(), self) {
            (Some(text), _) => {
                let wrapped = text
                    .strip_prefix("${")
                    .and_then(|rest| rest.strip_suffix('}'));
                owned(&parse_expr(wrapped.unwrap_or(text).trim()).ok()?)
            }
            (None, Self::Native(expression)) => owned(expression),
            (None, Self::Json(_)) => None,
        }
    }

    /// Whether it is a function call or a `for` expression.
    pub fn is_computed(self) -> bool {
        match self {
            Self::Native(expression) => is_computed(expression),
            Self::Json(_) => {
                let template = self.text().and_then(|text| parse_template(text).ok());
                let only = template
                    .as_ref()
                    .and_then(|template| template.as_single_element());
                only.and_then(|element| element.as_interpolation())
                    .is_some_and(|interpolation| is_computed(&interpolation.expr))
            }
        }
    }
}

fn is_computed(expression: &Expression) -> bool {
    match expression {
        Expression::FuncCall(_) | Expression::ForExpr(_) => true,
        Expression::Parenthesis(inner) => is_computed(inner.inner()),
        Expression::Traversal(traversal) => is_computed(&traversal.expr),
        Expression::Conditional(choice) => {
            is_computed(&choice.true_expr) || is_computed(&choice.false_expr)
        }
        _ => false,
    }
}

pub(super) fn names(expression: &Expression) -> Option<Vec<&str>> {
    match expression {
        Expression::Variable(name) => Some(vec![name.as_str()]),
        // In an address a keyword is a name, which the `null` provider depends on.
        Expression::Null(_) => Some(vec!["null"]),
        Expression::Bool(value) => Some(vec![if **value { "true" } else { "false" }]),
        Expression::Traversal(traversal) => {
            let mut names = names(&traversal.expr)?;
            for operator in &traversal.operators {
                if let TraversalOperator::GetAttr(name) = operator.value() {
                    names.push(name.as_str());
                }
            }
            Some(names)
        }
        _ => None,
    }
}
