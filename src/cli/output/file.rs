//! Files that a command writes for the user. None replaces a file that is not of its own kind.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// The bytes at the start of a file that show its kind.
const START: u64 = 512;

/// A kind of file, and how to know one that we wrote from another program's in the same format.
#[derive(Debug)]
pub struct Kind {
    /// Such as `report`.
    pub name: &'static str,
    /// The option that says where it goes.
    pub option: &'static str,
    /// What each starts with.
    pub opening: &'static str,
    /// What stands soon after.
    pub mark: &'static str,
}

impl Kind {
    pub fn is_at(&self, path: &Path) -> bool {
        let mut start = Vec::new();
        let mut read = || File::open(path)?.take(START).read_to_end(&mut start);
        // Reading a pipe would wait.
        path.is_file()
            && read().is_ok()
            && start.starts_with(self.opening.as_bytes())
            && String::from_utf8_lossy(&start).contains(self.mark)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{} is no {} of wgpu-attn, and would be replaced; move it, or choose another file with {}", .0.display(), .1.name, .1.option)]
    Foreign(PathBuf, &'static Kind),
    #[error("{} cannot be written: {}; choose another file with {}", .0.display(), .2, .1.option)]
    Unwritable(PathBuf, &'static Kind, io::Error),
}

/// A place that can be written, and where that loses nothing. Links are followed.
pub struct OutputFile {
    path: PathBuf,
    kind: &'static Kind,
}

impl OutputFile {
    /// Call it before the work, so that a refusal wastes none. It changes nothing.
    pub fn claim(path: &Path, kind: &'static Kind) -> Result<Self, Refusal> {
        let path = path.into();
        let file = Self { path, kind };
        if !file.is_standard_output() {
            file.check()?;
        }
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// If it is, the command should print no other result.
    pub fn is_standard_output(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|it| system::is_standard_output(&it))
    }

    pub fn write(&self, content: &str) -> anyhow::Result<()> {
        if self.is_standard_output() {
            // Opening it again would empty a file that the shell appends to.
            return Ok(writeln!(io::stdout(), "{content}")?);
        }
        // The work may have taken hours.
        self.check()?;
        Ok(fs::write(&self.path, content).map_err(|cause| self.unwritable(cause))?)
    }

    fn check(&self) -> Result<(), Refusal> {
        let path = &self.path;
        let is_dispensable = |it: &Metadata| it.is_file() && it.len() == 0 || self.kind.is_at(path);
        let trial = match fs::metadata(path) {
            Ok(it) if system::is_stream(&it) => Ok(()),
            Ok(it) if is_dispensable(&it) => File::options().write(true).open(path).map(drop),
            Ok(it) if it.is_dir() => Err(ErrorKind::IsADirectory.into()),
            Ok(_) => return Err(Refusal::Foreign(path.clone(), self.kind)),
            Err(_) if path.is_symlink() => Err(io::Error::other("it is a link to nothing")),
            // Only making the file shows whether that is allowed.
            Err(_) => (File::create_new(path).map(drop)).map(|()| drop(fs::remove_file(path))),
        };
        trial.map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> Refusal {
        Refusal::Unwritable(self.path.clone(), self.kind, cause)
    }
}

#[cfg(unix)]
mod system {
    use std::fs::{File, Metadata};
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    /// A terminal or a pipe, which holds nothing that could be lost.
    pub fn is_stream(file: &Metadata) -> bool {
        file.file_type().is_char_device() || file.file_type().is_fifo()
    }

    pub fn is_standard_output(file: &Metadata) -> bool {
        let output = std::io::stdout().as_fd().try_clone_to_owned();
        (output.and_then(|it| File::from(it).metadata()))
            .is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::Metadata;

    pub fn is_stream(_: &Metadata) -> bool {
        false
    }

    pub fn is_standard_output(_: &Metadata) -> bool {
        false
    }
}
