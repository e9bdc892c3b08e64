//! The commands in a piece of shell code, as far as they can be told without running it.

use std::iter::Peekable;
use std::str::Chars;

/// Stands in a word for text that is known only at run time.
const COMPUTED: char = '\u{fffd}';
const MOST_NESTING: usize = 16;
/// Words that may come before a command. A loop's are missing, so they read as unknown programs.
const KEYWORDS: &str = "if then elif else fi ! { } exec";

#[derive(Debug, Default, PartialEq)]
pub struct SimpleCommand {
    pub assignments: Vec<String>,
    /// Without their quotes. Redirections are among them.
    pub words: Vec<String>,
}

impl SimpleCommand {
    /// Whether its program is in a list of names with spaces between them.
    pub fn is_one_of(&self, names: &str) -> bool {
        let is_listed = |program: &String| names.split(' ').any(|name| name == program);
        self.words.first().is_some_and(is_listed)
    }

    fn push(&mut self, word: String) {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match (&self.words[..], word.split_once('=')) {
            ([], Some((name, _))) if is_name(name) => self.assignments.push(word),
            ([], None) if KEYWORDS.split(' ').any(|keyword| keyword == word) => {}
            _ => self.words.push(word),
        }
    }
}

/// Those in substitutions too. None for a here-document, a backquote or anything left open, and for
/// an expansion that is more than a name, since bash may evaluate a variable's text there.
pub fn commands(code: &str) -> Option<Vec<SimpleCommand>> {
    let mut all = Vec::new();
    read(&mut code.chars().peekable(), &mut all, 0)?;
    all.retain(|command| *command != SimpleCommand::default());
    Some(all)
}

/// Reads to the end of the code or, below depth 0, to the closing parenthesis.
fn read(code: &mut Peekable<Chars>, all: &mut Vec<SimpleCommand>, depth: usize) -> Option<()> {
    let (mut command, mut word, mut quote) = (SimpleCommand::default(), None::<String>, None);
    loop {
        match (quote, code.next()) {
            (Some(_), None) => return None,
            (Some(open), Some(next)) if open == next => quote = None,
            (Some('\''), Some(next)) => word.get_or_insert_default().push(next),
            (_, Some('`')) => return None,
            (_, Some('\\')) => match code.next()? {
                '\n' => {}
                next => word.get_or_insert_default().push(next),
            },
            (_, Some('$')) if code.next_if_eq(&'(').is_some() => {
                (depth < MOST_NESTING).then(|| read(code, all, depth + 1))??;
                word.get_or_insert_default().push(COMPUTED);
            }
            (_, Some('$')) if code.peek() == Some(&'[') => return None,
            (_, Some('$')) if code.next_if_eq(&'{').is_some() => {
                while code
                    .next_if(|c| c.is_ascii_alphanumeric() || *c == '_')
                    .is_some()
                {}
                code.next_if_eq(&'}')?;
                word.get_or_insert_default().push(COMPUTED);
            }
            // In `$'...'`, a backslash can hide the closing quote.
            (None, Some('$')) if code.peek() == Some(&'\'') => return None,
            (None, Some(open @ ('"' | '\''))) => {
                quote = Some(open);
                word.get_or_insert_default();
            }
            (None, Some('#')) if word.is_none() => while code.next_if(|c| *c != '\n').is_some() {},
            (None, Some('<')) if code.peek() == Some(&'<') => return None,
            (None, Some('(')) => return None,
            (None, Some('>')) if code.next_if_eq(&'&').is_some() => {
                word.get_or_insert_default().push_str(">&");
            }
            (None, end @ (None | Some(' ' | '\t' | '\n' | ';' | '&' | '|' | ')'))) => {
                word.take().into_iter().for_each(|word| command.push(word));
                if !matches!(end, Some(' ' | '\t')) {
                    all.push(std::mem::take(&mut command));
                }
                if matches!(end, None | Some(')')) {
                    return (end.is_some() == (depth > 0)).then_some(());
                }
            }
            (_, Some(next)) => word.get_or_insert_default().push(next),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(code: &str) -> Option<String> {
        let all = commands(code)?.into_iter();
        Some(Vec::from_iter(all.filter_map(|it| it.words.into_iter().next())).join(" "))
    }

    #[test]
    fn every_program_is_found_and_no_argument_is_taken_for_one() {
        for (code, expected) in [
            ("a x; b && c || d | e & f\ng", "a b c d e f g"),
            ("a 'x; y' \"x | y\" x\\;y 2>&1 # ; z\nb", "a b"),
            ("X=$(a \"$(b)\") Y='1 2' exec c \\\n x", "b a c"),
            ("if ! a; then b; else { c; }; fi", "a b c"),
            ("a '$(x)' \"it's $(b)\" x#y; \"c\"", "b a c"),
            ("$(a) x", "a \u{fffd}"),
        ] {
            assert_eq!(programs(code).as_deref(), Some(expected), "{code}");
        }
        let deep = "a $(".repeat(100_000);
        for code in [
            "a `b`",
            "a <<E\nb\nE",
            "a 'x",
            "a $(b",
            "a )",
            "(a)",
            "a ${X@P}",
            "a $[X]",
            "a $'x'",
            &deep,
        ] {
            assert_eq!(programs(code), None, "{code:.20}");
        }
    }
}
