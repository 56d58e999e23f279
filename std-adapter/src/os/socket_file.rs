//! The file that a Unix listener has made, and removes when it closes. An adopted listener has made
//! none, so its file stays, and so does one that has been replaced.

use rustix::fs::{AtFlags, CWD, Mode, OFlags, statat, unlinkat};
use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

/// The longest path that a socket's address holds, and a NUL.
const PATH_BYTES: usize = 109;

/// Dropping this removes the file, unless another has taken its place.
///
/// Drop it while the socket is open. Until then no successor takes the file for stale, and no other
/// file can get its inode number.
pub(super) struct SocketFile {
    /// Where a relative path starts, since the process may change its directory.
    directory: Option<OwnedFd>,
    path: [u8; PATH_BYTES],
    made: Option<Identity>,
}

/// A file's device and inode.
type Identity = (u64, u64);

impl SocketFile {
    /// The file that binding to `path` has just made. An abstract socket has none.
    pub fn made_at(path: &Path) -> Option<Self> {
        let name = path.as_os_str().as_encoded_bytes();
        let has_directory = path.is_relative() && !name.starts_with(&[0]);
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = has_directory.then(|| rustix::fs::open(c".", flags, Mode::empty()).ok());
        let mut file = Self { directory: directory.flatten(), path: [0; _], made: None };
        file.path.get_mut(..name.len())?.copy_from_slice(name);
        file.made = Some(file.identity()?);
        Some(file)
    }

    fn place(&self) -> (BorrowedFd<'_>, &CStr) {
        let directory = self.directory.as_ref().map_or(CWD, AsFd::as_fd);
        (directory, CStr::from_bytes_until_nul(&self.path).unwrap_or_default())
    }

    /// Of whichever file is there now.
    #[allow(clippy::unnecessary_cast, reason = "the types differ among systems")]
    fn identity(&self) -> Option<Identity> {
        let (directory, path) = self.place();
        let file = statat(directory, path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some((file.st_dev as u64, file.st_ino as u64))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.made.is_some() && self.identity() == self.made {
            let (directory, path) = self.place();
            // A process that has given up its privileges may have to leave it.
            let _ = unlinkat(directory, path, AtFlags::empty());
        }
    }
}
