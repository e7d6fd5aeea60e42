//! Files wherever they are: a path that starts with `s3://` or `hdfs://` is remote, and any other on a file system.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

use crate::remote::{Address, Object, SCHEMES};
use crate::{Fence, local};

/// What is known of a file without reading it.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written.
    pub modified: SystemTime,
    /// Of a remote file: it changes with the contents.
    pub version: Option<u64>,
}

impl From<fs::Metadata> for Facts {
    fn from(found: fs::Metadata) -> Self {
        Self { size: found.len(), modified: found.modified().unwrap_or(SystemTime::UNIX_EPOCH), version: None }
    }
}

/// Whether a path is remote.
pub fn is_url(path: &Path) -> bool {
    SCHEMES.iter().any(|scheme| path.as_os_str().as_encoded_bytes().starts_with(scheme.as_bytes()))
}

/// A path that starts at `base`, unless it is absolute or a URL.
pub fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    if is_url(path.as_ref()) { path.as_ref().into() } else { base.join(path) }
}

/// Whether there is a regular file.
///
/// # Errors
/// If a bucket cannot tell. The functions below pass on the errors of the system too.
pub fn is_file(path: &Path) -> io::Result<bool> {
    match Address::of(path)? {
        Some(address) => local::unless_gone(address.open().map(|_| true)),
        None => Ok(path.is_file()),
    }
}

/// The names in a folder; none if it is not there.
pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    names_from(folder, "")
}

/// Those of them that start so. A bucket lists no others.
pub fn names_from(folder: &Path, start: &str) -> io::Result<Vec<String>> {
    match Address::of(folder)? {
        Some(address) => address.names(start),
        None => Ok(local::names(folder)?.into_iter().filter(|name| name.starts_with(start)).collect()),
    }
}

/// Does some work for each of a folder's files: in their order on a file system, and several at once in a bucket, where
/// each mostly waits. After a failure, others may still have been done.
pub fn for_each<T: Sync, E: Send>(
    folder: &Path,
    all: &[T],
    work: impl Fn(&T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    const AT_ONCE: usize = 16;
    if !is_url(folder) || all.len() < 2 {
        return all.iter().try_for_each(work);
    }
    let do_share = |share: &[T]| share.iter().try_for_each(&work);
    std::thread::scope(|scope| {
        let start = |share| std::thread::Builder::new().spawn_scoped(scope, move || do_share(share)).map_err(|_| share);
        Vec::from_iter(all.chunks(all.len().div_ceil(AT_ONCE)).map(start)).into_iter().try_for_each(|started| {
            started
                .map_or_else(do_share, |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    local::unless_gone(Address::of(path)?.map_or_else(|| fs::remove_file(path), |address| address.delete()))
}

/// Removes a folder with all that it holds, if it is there.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match Address::of(folder)? {
        Some(address) => address.delete_folder(),
        None => local::unless_gone(fs::remove_dir_all(folder)),
    }
}

/// The folders in `folder` that hold a file of this name, each with the size of its files. A bucket is asked once for all.
pub fn folders_with(folder: &Path, file: &str) -> io::Result<BTreeMap<String, u64>> {
    let Some(address) = Address::of(folder)? else {
        // One that is being deleted has no size.
        let size =
            |own: PathBuf| fs::read_dir(own).into_iter().flatten().flat_map(|it| it?.metadata()).map(|it| it.len());
        let holders = local::names(folder)?.into_iter().filter(|name| folder.join(name).join(file).is_file());
        return Ok(holders.map(|name| (name.clone(), size(folder.join(name)).sum())).collect());
    };
    let mut all = BTreeMap::<String, (bool, u64)>::new();
    for (object, facts) in address.walk()? {
        if let Some((name, rest)) = object.strip_prefix(folder).ok().and_then(|path| path.to_str()?.split_once('/')) {
            let (holds, size) = all.entry(name.into()).or_default();
            (*holds, *size) = (*holds || rest == file, *size + facts.size);
        }
    }
    Ok(all.into_iter().filter_map(|(name, (holds, size))| holds.then_some((name, size))).collect())
}

/// Makes a folder that lasts. A bucket needs none.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    if is_url(folder) { Ok(()) } else { local::make_folder(folder) }
}

/// Makes a folder's list of names durable, as a bucket's always is.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if is_url(folder) { Ok(()) } else { local::sync_folder(folder) }
}

/// Makes a small, durable file under a name that no other has.
pub fn write_new(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    if let Some(address) = Address::of(&folder.join(name))? {
        return address.put(bytes);
    }
    let mut file = File::create_new(folder.join(name))?;
    file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| local::sync_folder(folder))
}

/// A file that is open for reading.
pub enum OpenFile {
    /// On a file system.
    Local(File),
    /// At a URL.
    Remote(Box<Object>),
}

impl OpenFile {
    /// Opens a file within a fence.
    pub fn open(path: &Path, fence: &Fence) -> io::Result<Self> {
        match Address::of(path)? {
            Some(address) if fence.admits(path) => Ok(Self::Remote(address.open()?.into())),
            Some(_) => Err(io::Error::new(ErrorKind::PermissionDenied, fence.refusal(path))),
            None => fence.open(path).map(Self::Local),
        }
    }

    /// Its size and time.
    pub fn facts(&self) -> io::Result<Facts> {
        match self {
            Self::Local(file) => file.metadata().map(Facts::from),
            Self::Remote(object) => Ok(object.facts()),
        }
    }

    /// The bytes in a range that lies within it.
    pub fn read_range(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        match self {
            Self::Local(file) => {
                let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
            }
            Self::Remote(object) => object.read_range(range).map(Vec::from),
        }
    }

    /// The same, for a reader who jumps about: nothing is fetched ahead.
    pub fn fetch_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self {
            Self::Local(_) => self.read_range(range).map(Bytes::from),
            Self::Remote(object) => object.fetch_range(range),
        }
    }

    /// Has [`Read`] go on from an offset.
    pub fn go_to(&mut self, offset: u64) -> io::Result<()> {
        match self {
            Self::Local(file) => _ = file.seek(SeekFrom::Start(offset))?,
            Self::Remote(object) => object.go_to(offset),
        }
        Ok(())
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Local(file) => file.read(buffer),
            Self::Remote(object) => object.read(buffer),
        }
    }
}
