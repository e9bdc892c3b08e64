//! An attribute's value, as far as it can be read without evaluating it.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::json::Json;
use super::parser;
use super::tree::Expression;

#[derive(Clone, Copy)]
pub enum HclValue<'a> {
    Native(&'a Expression<'a>),
    Json(&'a Json<'a>),
    JsonKey(&'a str),
}

#[derive(Debug, PartialEq)]
pub enum Literal<'a> {
    Null,
    Bool(bool),
    /// The nearest `f64`; core keeps more digits.
    Number(f64),
    /// In Unicode's composed form, as core holds every string.
    Text(Cow<'a, str>),
}

impl<'a> HclValue<'a> {
    /// A heredoc is not read as a literal. Nor is a JSON string that looks like a template: whether
    /// core takes it for one depends on the attribute.
    pub fn literal(self) -> Option<Literal<'a>> {
        let text = |text| Literal::Text(ComposingNormalizerBorrowed::new_nfc().normalize(text));
        match self {
            Self::Native(Expression::Null) | Self::Json(Json::Null) => Some(Literal::Null),
            Self::Native(Expression::Bool(value)) | Self::Json(Json::Bool(value)) => {
                Some(Literal::Bool(*value))
            }
            Self::Native(Expression::Number(value)) | Self::Json(Json::Number(value)) => {
                Some(Literal::Number(*value))
            }
            Self::Native(Expression::Text(value)) => Some(text(value)),
            _ => (self.json_string())
                .filter(|value| !value.contains("${") && !value.contains("%{"))
                .map(text),
        }
    }

    fn json_string(self) -> Option<&'a str> {
        match self {
            Self::Json(Json::String(text)) => Some(text),
            Self::JsonKey(text) => Some(text),
            _ => None,
        }
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.literal()? {
            Literal::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_false(self) -> bool {
        self.literal() == Some(Literal::Bool(false))
    }

    pub fn items(self) -> Option<Vec<Self>> {
        match self {
            Self::Native(Expression::List(items)) => Some(items.iter().map(Self::Native).collect()),
            Self::Json(Json::Array(items)) => Some(items.iter().map(Self::Json).collect()),
            _ => None,
        }
    }

    /// An object's keys and values. Read a key with [`Self::key`] or [`Self::path`].
    pub fn entries(self) -> Option<Vec<(Self, Self)>> {
        Some(match self {
            Self::Native(Expression::Object(entries)) => (entries.iter())
                .map(|(key, value)| (Self::Native(key), Self::Native(value)))
                .collect(),
            Self::Json(json @ Json::Object(_)) => (json.properties())
                .map(|(key, value)| (Self::JsonKey(key), Self::Json(value)))
                .collect(),
            _ => return None,
        })
    }

    /// The text of an object's key, where a bare name stands for itself.
    pub fn key(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Native(Expression::Address { names, keys }) => match (&**names, &**keys) {
                ([name], []) => Self::JsonKey(name).text(),
                _ => None,
            },
            _ => self.text(),
        }
    }

    /// The names in an address such as `module.a["x"].aws_vpc.main`, without its keys. JSON, and
    /// native syntax of old, write it as a string.
    pub fn path(self) -> Option<Vec<String>> {
        let names = |expression: &Expression| {
            Some(expression.names()?.iter().map(|&it| it.into()).collect())
        };
        match self {
            Self::Native(Expression::Text(_)) => names(&parser::expression(&self.text()?)?),
            Self::Native(expression) => names(expression),
            Self::Json(_) | Self::JsonKey(_) => {
                let text = self.json_string()?;
                let wrapped = text.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
                names(&parser::expression(wrapped.unwrap_or(text))?)
            }
        }
    }

    /// The key of an address in native syntax that has just one, such as `aws.region[each.key]`.
    pub fn only_key(self) -> Option<Self> {
        match self {
            Self::Native(Expression::Address { keys, .. }) if keys.len() == 1 => {
                Some(Self::Native(&keys[0]))
            }
            _ => None,
        }
    }

    /// Whether it is an address in JSON syntax that may have a key.
    pub fn hides_a_key(self) -> bool {
        matches!(self, Self::Json(Json::String(text)) if text.contains('['))
    }

    /// The parts of a quoted template that only puts them one after another.
    pub fn joined(self) -> Option<impl Iterator<Item = Self>> {
        match self {
            Self::Native(Expression::Joined(parts)) => Some(parts.iter().map(Self::Native)),
            _ => None,
        }
    }

    /// A function or a logical or comparing operator, with its operands. Brackets are named `(`.
    /// `?` has each condition with its result, and then the last result. `for` has the collection
    /// first, and `for if` also has the condition last.
    pub fn applied(self) -> Option<(&'a str, Vec<Self>)> {
        match self {
            Self::Native(Expression::Applied { name, operands, .. }) => {
                Some((name, operands.iter().map(Self::Native).collect()))
            }
            _ => None,
        }
    }

    /// The names in a reference that has no keys, such as `each.value.name`.
    pub fn reference(self) -> Option<Vec<String>> {
        matches!(self, Self::Native(Expression::Address { keys, .. }) if keys.is_empty())
            .then(|| self.path())?
    }

    /// Whether it is a function call or a `for` expression.
    pub fn is_computed(self) -> bool {
        match self {
            Self::Native(expression) => expression.is_computed(),
            _ => (self.json_string().and_then(parser::template))
                .is_some_and(|template| template.is_computed()),
        }
    }
}
