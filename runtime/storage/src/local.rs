//! The steps that durable writing on a local file system is made of.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// The file by which [`lock_folder`] holds a folder.
pub const LOCK: &str = "lock";

/// Renames a file without replacing another.
///
/// # Errors
/// [`ErrorKind::AlreadyExists`] if the name is taken. This and the functions below pass on the system's errors.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Some network file systems cannot do it in one step.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if to.try_exists()? => Err(ErrorKind::AlreadyExists.into()),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}

/// As [`rename_new`], but of two machines only one can succeed, on NFS too. A crash may leave both names.
pub(crate) fn claim_name(from: &Path, to: &Path) -> io::Result<()> {
    let inode = |path: &Path| fs::metadata(path).map(|found| found.ino());
    match fs::hard_link(from, to) {
        // NFS may have sent the request twice.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && inode(to).ok() != Some(inode(from)?) => Err(error),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => rename_new(from, to),
        _ => unless_gone(fs::remove_file(from)),
    }
}

/// Counts a file that is not there as dealt with.
pub fn unless_gone<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

/// The names in a folder; none if it is not there.
pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    unless_gone(fs::read_dir(folder).and_then(|entries| entries.map(|entry| entry.map(name)).collect()))
}

/// Makes a folder, and any above it, so that they last.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    let missing = Vec::from_iter(folder.ancestors().take_while(|above| !Path::new(".").join(above).exists()));
    fs::create_dir_all(folder)?;
    missing.into_iter().filter_map(Path::parent).try_for_each(sync_folder)
}

/// Makes a folder's list of names durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(Path::new(".").join(folder))?.sync_all()
}

/// Replaces a file, durably and in one step, by one that only its owner can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    sync_folder(folder)
}

/// Makes a folder this process's own until the result is dropped. `None` if it is another's.
pub fn lock_folder(folder: &Path) -> io::Result<Option<File>> {
    make_folder(folder)?;
    let file = File::options().create(true).append(true).open(folder.join(LOCK))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
