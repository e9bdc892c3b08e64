//! The profile that `--profile` asks for, in a directory or as one file that many commands want.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tfrelay_platform::process;
use tfrelay_profile::{Header, ProfileName};

/// How long the end of a direct command may take to reach its profile, on a loaded machine.
const END_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct NamedProfile {
    /// None when the file holds a profile that matters more.
    pub file: Option<(PathBuf, File)>,
    /// What the user must know in order to find every profile.
    pub notice: Option<String>,
}

impl NamedProfile {
    pub fn create(path: &Path, header: &Header, caller: &Path) -> io::Result<Self> {
        // Terragrunt runs each unit in a directory of its own, but they are to share this one.
        let launcher = header.launcher.as_ref();
        let directory = launcher.map_or(path.into(), |by| Path::new(&by.directory).join(path));
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") || directory.is_dir() {
            if matches!(header.command.as_str(), "" | "version") {
                return Ok(Self::default());
            }
            fs_err::create_dir_all(&directory)?;
            let path = ProfileName::new(&directory, header, caller).path;
            return Ok(Self::silent((path.clone(), super::create(&path, 0o666)?)));
        }
        let mut options = fs_err::File::options();
        let file: File = options.write(true).create(true).open(path)?.into();
        if !file.metadata()?.is_file() {
            return Ok(Self::silent((path.into(), file)));
        }
        await_end(path);
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let earlier = File::open(path).ok().and_then(Header::read);
        let was_relayed = earlier.as_ref().is_some_and(|it| it.command().is_relayed());
        if !header.command().is_relayed() && (was_relayed || is_taken) {
            return Ok(Self::default());
        }
        if is_taken {
            return Self::beside(path);
        }
        file.set_len(0)?;
        let kind = |it: &Header| (it.command(), it.directory.clone(), it.workspace.clone());
        let displaced = earlier.filter(|earlier| was_relayed && kind(earlier) != kind(header));
        let notice = displaced.map(|earlier| {
            format!(
                "{path:?} held the profile of `{}` in {:?}, which `tfrelay report --list` still \
                 finds; end the path with / to keep every profile in a directory",
                earlier.command(),
                earlier.unit(),
            )
        });
        let file = Some((path.into(), file));
        Ok(Self { file, notice })
    }

    fn silent(file: (PathBuf, File)) -> Self {
        let file = Some(file);
        Self { file, notice: None }
    }

    fn beside(path: &Path) -> io::Result<Self> {
        let own = path.with_added_extension(std::process::id().to_string());
        let file = fs_err::File::create(&own)?.into();
        Ok(Self {
            notice: Some(format!(
                "another run is writing {path:?}, so this profile goes to {own:?}; end the path \
                 with / to keep every profile in a directory"
            )),
            file: Some((own, file)),
        })
    }
}

/// A direct command's end is written a moment after it has gone. This waits for that moment, but
/// not for a run that is still going.
pub fn await_end(path: &Path) {
    let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else {
        return;
    };
    let is_held = || matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    if !is_held() || Header::read(&file).is_none_or(|header| process::exists(header.process)) {
        return;
    }
    let began = Instant::now();
    while is_held() && began.elapsed() < END_TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
}
