//! The server's own socket. It takes over a stale one, and never a live one.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tfrelay_platform::SOCKET_PATH_LIMIT;
use tokio::net::UnixListener;

/// The directory of the runs' sockets, and a socket's number.
const NAME_ROOM: usize = "/tfrelay-XXXXXX/4294967295".len();

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("another server is listening there")]
    Live,
    #[error("something that is not a socket is there")]
    Occupied,
    #[error("the path is too long for a socket; keep its directory to {} bytes", SOCKET_PATH_LIMIT - NAME_ROOM)]
    TooLong,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Removes the socket when dropped.
pub struct SocketLock {
    path: PathBuf,
    /// Decides between servers that start together. The file stays: removing it would let two hold it.
    _lock: File,
}

pub fn listen(path: &Path) -> Result<(UnixListener, SocketLock), ListenError> {
    let directory = path.parent().unwrap_or(path);
    let longest_beside = directory.as_os_str().len() + NAME_ROOM;
    if path.as_os_str().len().max(longest_beside) > SOCKET_PATH_LIMIT {
        return Err(ListenError::TooLong);
    }
    tfrelay_platform::create_private_directory(directory)?;
    let lock = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        std::fs::TryLockError::WouldBlock => ListenError::Live,
        std::fs::TryLockError::Error(error) => error.into(),
    })?;
    if let Ok(metadata) = path.symlink_metadata() {
        if !metadata.file_type().is_socket() {
            return Err(ListenError::Occupied);
        }
        match std::os::unix::net::UnixStream::connect(path).map_err(|error| error.kind()) {
            Err(ErrorKind::ConnectionRefused) => fs_err::remove_file(path)?,
            _ => return Err(ListenError::Live),
        }
    }
    let listener = UnixListener::bind(path)?;
    fs_err::set_permissions(path, Permissions::from_mode(0o600))?;
    let path = path.into();
    Ok((listener, SocketLock { path, _lock: lock }))
}

impl Drop for SocketLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_free_and_short_path_is_taken() {
        let directory = tempfile::tempdir_in("/tmp").unwrap();
        let path = |name: &str| directory.path().join(name);
        let (_listener, lock) = listen(&path("socket")).unwrap();
        assert!(matches!(listen(&path("socket")), Err(ListenError::Live)));
        drop(lock);
        assert!(!path("socket").exists());

        std::fs::write(path("file"), "").unwrap();
        assert!(matches!(listen(&path("file")), Err(ListenError::Occupied)));
        let deep = path(&"d".repeat(70)).join("s");
        assert!(matches!(listen(&deep), Err(ListenError::TooLong)));
    }
}
