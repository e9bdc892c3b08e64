//! The operators and functions with which modules switch a block off.

use super::literals::Term;

#[derive(Clone, Copy)]
pub enum Operator {
    /// Brackets, or a conversion of a collection.
    Same,
    Conditional,
    Not,
    And,
    Or,
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Length,
    For,
    ForIf,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "(" | "toset" | "tolist" | "tomap" => Self::Same,
            "?" => Self::Conditional,
            "!" => Self::Not,
            "&&" => Self::And,
            "||" => Self::Or,
            "==" => Self::Equal,
            "!=" => Self::NotEqual,
            ">" => Self::Greater,
            ">=" => Self::AtLeast,
            "<" => Self::Less,
            "<=" => Self::AtMost,
            "length" => Self::Length,
            "for" => Self::For,
            "for if" => Self::ForIf,
            _ => return None,
        })
    }

    /// Of operands that have been evaluated. None unless core either gets this value or fails.
    pub fn apply(self, operands: &[Term]) -> Option<Term> {
        let plain = |value: bool| Term::Plain(value.to_string().into());
        let empty = || Term::List([].into());
        Some(match (self, operands) {
            (Self::Same, [only]) => only.clone(),
            (Self::Conditional, [arms @ .., otherwise]) => {
                let open = arms.chunks(2).find(|arm| truth(&arm[0]) != Some(false));
                match open {
                    Some(arm) => truth(&arm[0]).and(arm.get(1))?.clone(),
                    None => otherwise.clone(),
                }
            }
            (Self::Not, [only]) => plain(!truth(only)?),
            (Self::And, all) => plain(!has(all, false)?),
            (Self::Or, all) => plain(has(all, true)?),
            (Self::Equal, [left, right]) => plain(equal(left, right)?),
            (Self::NotEqual, [left, right]) => plain(!equal(left, right)?),
            (Self::Greater, [left, right]) => plain(whole(left)? > whole(right)?),
            (Self::AtLeast, [left, right]) => plain(whole(left)? >= whole(right)?),
            (Self::Less, [left, right]) => plain(whole(left)? < whole(right)?),
            (Self::AtMost, [left, right]) => plain(whole(left)? <= whole(right)?),
            // A variable's type may drop an object's attributes or a list's repeats, so no other
            // length is sure.
            (Self::Length, [only]) if is_empty(only) || only.text() == Some("") => {
                Term::Plain("0".into())
            }
            (Self::For | Self::ForIf, [collection, ..]) if is_empty(collection) => empty(),
            (Self::ForIf, [.., condition]) if !truth(condition)? => empty(),
            _ => return None,
        })
    }
}

pub fn is_empty(term: &Term) -> bool {
    match term {
        Term::List(items) => items.is_empty(),
        Term::Object(members) => members.is_empty(),
        _ => false,
    }
}

fn truth(term: &Term) -> Option<bool> {
    match term.text()? {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn whole(term: &Term) -> Option<i32> {
    term.text()?.parse().ok()
}

/// One such operand decides, whatever the others are.
fn has(operands: &[Term], wanted: bool) -> Option<bool> {
    let truths = || operands.iter().map(truth);
    let found = truths().any(|it| it == Some(wanted));
    (found || truths().all(|it| it.is_some())).then_some(found)
}

/// A plain term has no type, and `1` is not `"1"`. So two that may be converted into each other are
/// neither equal nor unequal.
fn equal(left: &Term, right: &Term) -> Option<bool> {
    let finite = |term: &Term| term.text()?.parse().ok().filter(|it: &f64| it.is_finite());
    let number = |term: &Term| truth(term).map(f64::from).or_else(|| finite(term));
    match (left, right) {
        (Term::Unknown, _) | (_, Term::Unknown) => None,
        (Term::Null, other) | (other, Term::Null) => Some(matches!(other, Term::Null)),
        _ => match (number(left), number(right)) {
            (Some(left), Some(right)) => (left != right).then_some(false),
            _ => Some(left.text()? == right.text()?),
        },
    }
}
