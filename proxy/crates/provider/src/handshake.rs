//! go-plugin's handshake: the line that says where a provider listens, and in which protocol.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use tfrelay_wire::Protocol;
use tfrelay_wire::grpc::Channel;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::net::UnixStream;

/// As in core.
const TIMEOUT: Duration = Duration::from_secs(60);
const LINE_LIMIT: u64 = 64 << 10;

/// What a provider printed stays out of these, as they go into the profile.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StartError {
    #[error("it can't be run: {0}")]
    Spawn(String),
    #[error("it exited before its handshake")]
    Exited,
    #[error("it sent no handshake within 60 s")]
    Silent,
    #[error("its first line of output is not a plugin handshake")]
    Garbage,
    #[error("its handshake asks for a protocol or transport that tfrelay doesn't speak")]
    Unsupported,
    #[error("its socket can't be reached: {0}")]
    Unreachable(String),
}

#[derive(Clone)]
pub struct Handshake {
    pub protocol: Protocol,
    pub channel: Channel,
    /// An old provider put its socket outside the private directory, writable by any user.
    pub exposed: bool,
}

impl Handshake {
    pub(super) async fn perform(
        stdout: &mut (impl AsyncBufRead + Unpin),
        private: &Path,
    ) -> Result<Self, StartError> {
        let mut line = Vec::new();
        let mut limited = stdout.take(LINE_LIMIT);
        match tokio::time::timeout(TIMEOUT, limited.read_until(b'\n', &mut line)).await {
            Err(_) => return Err(StartError::Silent),
            Ok(Err(_) | Ok(0)) => return Err(StartError::Exited),
            Ok(Ok(_)) => {}
        }
        let line = String::from_utf8_lossy(&line);
        let (protocol, socket) = parse(&line)?;

        let metadata = std::fs::symlink_metadata(socket).map_err(unreachable)?;
        let stream = UnixStream::connect(socket).await.map_err(unreachable)?;
        // There is never a second connection, so nobody else needs a way in.
        if metadata.file_type().is_socket() {
            let _ = std::fs::remove_file(socket);
        }
        Ok(Self {
            protocol,
            channel: Channel::over(stream).await.map_err(unreachable)?,
            exposed: !socket.starts_with(private) && metadata.permissions().mode() & 0o002 != 0,
        })
    }
}

fn unreachable(error: impl ToString) -> StartError {
    StartError::Unreachable(error.to_string())
}

fn parse(line: &str) -> Result<(Protocol, &Path), StartError> {
    let fields: Vec<_> = line.trim().split('|').collect();
    let ["1", version, network, address, rest @ ..] = &fields[..] else {
        return Err(StartError::Garbage);
    };
    let version = version.parse().map_err(|_| StartError::Garbage)?;
    match (Protocol::from_number(version), *network, rest) {
        (Some(protocol), "unix", ["grpc"] | ["grpc", "", ..]) => {
            Ok((protocol, Path::new(*address)))
        }
        _ => Err(StartError::Unsupported),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_plaintext_grpc_on_a_unix_socket_only() {
        assert_eq!(
            parse("1|6|unix|/a b/é|grpc|\r\n"),
            Ok((Protocol::Six, Path::new("/a b/é")))
        );
        for line in [
            "1|4|unix|/s|grpc|",
            "1|5|tcp|:1|grpc|",
            "1|5|unix|/s",
            "1|5|unix|/s|grpc|certificate",
        ] {
            assert_eq!(parse(line), Err(StartError::Unsupported));
        }
        assert_eq!(parse("hello"), Err(StartError::Garbage));
    }

    proptest! {
        #![proptest_config(tfrelay_wire::testing::seeded())]

        /// A sound line is accepted, and refused once any field but the address is spoiled.
        #[test]
        fn every_field_of_a_line_counts(
            (number, protocol) in prop::sample::select(&[("5", Protocol::Five), ("6", Protocol::Six)]),
            socket in "/[a-z é/]{0,20}",
            spoiled in prop::sample::select(&[0, 1, 2, 4, 5]),
            addition in "[1-9a-z]{1,3}",
        ) {
            let mut fields = ["1", number, "unix", &socket, "grpc", ""].map(String::from);
            let line = fields.join("|") + "\n";
            prop_assert_eq!(parse(&line), Ok((protocol, Path::new(&socket))));
            fields[spoiled] += &addition;
            prop_assert!(parse(&fields.join("|")).is_err());
        }
    }
}
