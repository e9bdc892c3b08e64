//! Writing to the standard streams, either of which may be a closed pipe.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::error::{ContextKind, ContextValue};
use tfrelay_report::printable;

pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout();
    let written = stdout.write_all(text.as_ref());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The text may quote a path or a file, so only a hint can start another line.
pub fn warn(text: impl Display) {
    const HINT: &str = "\nhint: ";
    let text = Vec::from_iter(text.to_string().split(HINT).map(printable)).join(HINT);
    let _ = io::stderr().write_all(format!("tfrelay: {text}\n").as_bytes());
}

/// `render` is told whether to use colour.
pub fn summary(render: impl FnOnce(bool) -> String) {
    let _ = io::stderr().write_all(render(wants_colour(&io::stderr())).as_bytes());
}

/// clap quotes an argument or a variable as it is, however long.
pub fn with_plain_quotes(mut error: clap::Error) -> clap::Error {
    use ContextKind::{InvalidArg, InvalidSubcommand, InvalidValue, Suggested};
    for kind in [InvalidArg, InvalidSubcommand, InvalidValue] {
        if let Some(ContextValue::String(text)) = error.get(kind) {
            let plain: String = printable(text).chars().take(200).collect();
            if plain != *text {
                error.insert(kind, ContextValue::String(plain));
                error.remove(Suggested);
            }
        }
    }
    error
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
