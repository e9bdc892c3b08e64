//! A private directory for Unix sockets, removed when dropped.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::net::UnixListener;

/// macOS allows 104 bytes and Linux 108, with the terminator.
pub const SOCKET_PATH_LIMIT: usize = 103;
/// This directory's name, and in it the name that go-plugin gives its socket.
const NAME_ROOM: usize = "/tfrelay-XXXXXX/plugin4294967295".len();

pub struct SocketDirectory(tempfile::TempDir);

impl SocketDirectory {
    /// In the temporary directory, or in `/tmp` when that can't hold a socket.
    pub fn new() -> io::Result<Self> {
        let preferred = std::env::temp_dir();
        let usable = preferred.is_absolute()
            && preferred.as_os_str().len() + NAME_ROOM <= SOCKET_PATH_LIMIT
            // The path goes into JSON, into `PATH`, and into a handshake whose fields `|` divides.
            && preferred.to_str().is_some_and(|path| !path.contains(['|', ':', '\n']));
        Self::inside(if usable { &preferred } else { "/tmp".as_ref() })
    }

    pub fn inside(parent: &Path) -> io::Result<Self> {
        tempfile::Builder::new()
            .prefix("tfrelay-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map(Self)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn listen(&self, name: impl ToString) -> io::Result<(PathBuf, UnixListener)> {
        let path = self.path().join(name.to_string());
        let listener = UnixListener::bind(&path)?;
        Ok((path, listener))
    }
}

/// Failures here pass, such as having no descriptor free.
pub async fn accept(listener: &UnixListener) -> tokio::net::UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    }
}
