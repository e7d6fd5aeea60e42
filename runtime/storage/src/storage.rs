//! A flat folder, on a file system or at a URL, of files that are written once and never changed.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_record::{Report, Result};

use crate::Fence;
use crate::files::{self, OpenFile, is_url, make_folder, names, sync_folder};
use crate::local::{claim_name, unless_gone};
use crate::remote::{Address, MAX_COPY, Readers, Upload};

/// Starts the name of a file that [`Storage::put_new`] has yet to finish.
const UNFINISHED: &str = ".unfinished-";

/// Where a job's checkpoints, or one savepoint, are kept. Every method reports a fault with the path and a remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    folder: PathBuf,
    fence: Fence,
}

/// A file that is being written. It is removed unless it is finished or closed.
pub struct NewFile {
    path: PathBuf,
    body: Option<Body>,
}

enum Body {
    Local(BufWriter<File>),
    Remote(Upload),
}

/// A file that is open for reading.
pub struct StoredFile {
    path: PathBuf,
    file: OpenFile,
    /// Its length in bytes.
    pub size: u64,
}

pub(crate) fn unfinished_name() -> String {
    format!("{UNFINISHED}{:016x}", fastrand::u64(..))
}

fn unwritable(path: &Path, error: &io::Error) -> Report {
    if let Some(report) = Report::inside(error, format_args!("cannot write `{}`", path.display())) {
        return report;
    }
    let help = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "free some space and run the job again; it goes on from its last checkpoint"
        }
        _ => "check the path and its permissions, or choose another folder, as with `--state-dir`",
    };
    Report::failed(format!("cannot write `{}`: {error}", path.display())).help(help)
}

fn unreadable(path: &Path, error: &io::Error) -> Report {
    let what = format!("cannot read `{}`", path.display());
    Report::inside(error, &what)
        .unwrap_or_else(|| Report::failed(format!("{what}: {error}")).help("check the path and its permissions"))
}

impl Storage {
    /// The storage in a folder, which need not exist yet.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), fence: Fence::default() }
    }

    /// It touches nothing beyond a fence, whatever links come to lie in or on the way to its folder.
    pub fn within(self, fence: &Fence) -> Self {
        Self { fence: fence.clone(), ..self }
    }

    /// The path of a file that is about to be made or removed.
    fn changing(&self, name: &str) -> Result<PathBuf> {
        self.fence.check(&self.folder).map(|()| self.folder.join(name))
    }

    /// Where that file is, if in a bucket.
    fn address(&self, name: &str) -> Result<Option<Address>> {
        let path = self.changing(name)?;
        Address::of(&path).map_err(|error| unwritable(&path, &error))
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes the folder, if it is not there.
    pub fn make(&self) -> Result<()> {
        make_folder(&self.changing("")?).map_err(|error| unwritable(&self.folder, &error))
    }

    /// Refuses a bucket in which [`Storage::put_new`] would replace a file, as some servers do without a word.
    pub fn require_exclusive_names(&self) -> Result<()> {
        if !is_url(&self.folder) {
            return Ok(());
        }
        let name = unfinished_name();
        let is_exclusive = !(self.put_new(&name, b"", || ())? && self.put_new(&name, b"", || ())?);
        self.delete(&name)?;
        is_exclusive.then_some(()).ok_or_else(|| {
            Report::invalid(format!("the server of `{}` ignores conditional writes", self.folder.display()))
                .detail("two processes could then both take the job for their own")
                .help("use a server that heeds `If-None-Match`, or keep checkpoints in a folder")
        })
    }

    /// The names of its files and folders.
    pub fn list(&self) -> Result<Vec<String>> {
        names(&self.folder).map_err(|error| unreadable(&self.folder, &error))
    }

    /// Opens a file, if it is there.
    pub fn open(&self, name: &str) -> Result<Option<StoredFile>> {
        let path = self.folder.join(name);
        let opened = OpenFile::open(&path, &self.fence).and_then(|file| Ok(Some((file.facts()?.size, file))));
        let opened = unless_gone(opened).map_err(|error| unreadable(&path, &error))?;
        Ok(opened.map(|(size, file)| StoredFile { path, file, size }))
    }

    /// A whole file, if it is there.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.open(name)?.map(|file| file.read(0..file.size)).transpose()
    }

    /// Starts a file under a name that no other has, for its owner alone. The name is durable only after [`Storage::sync`].
    pub fn create(&self, name: &str) -> Result<NewFile> {
        let path = self.changing(name)?;
        if let Some(address) = self.address(name)? {
            return Ok(NewFile { path, body: Some(Body::Remote(Upload::new(address, Readers::Owner))) });
        }
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
            .map_err(|error| unwritable(&path, &error))?;
        Ok(NewFile { path, body: Some(Body::Local(BufWriter::new(file))) })
    }

    /// Makes a durable file appear whole, unless its name is taken. `written` is called just before it does.
    pub fn put_new(&self, name: &str, bytes: &[u8], written: impl FnOnce()) -> Result<bool> {
        if let Some(address) = self.address(name)? {
            written();
            return address.put_new(bytes).map_err(|error| unwritable(&self.folder.join(name), &error));
        }
        let hidden = unfinished_name();
        let mut file = self.create(&hidden)?;
        file.write(bytes)?;
        file.finish()?;
        written();
        let path = self.folder.join(name);
        match claim_name(&self.folder.join(&hidden), &path) {
            Ok(()) => self.sync().map(|()| true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.delete(&hidden).map(|()| false),
            Err(error) => Err(unwritable(&path, &error)),
        }
    }

    /// Makes an empty file, which a crash of the machine may lose.
    pub fn mark(&self, name: &str) -> Result<()> {
        let path = self.changing(name)?;
        match self.address(name)?.map_or_else(|| File::create_new(&path).map(drop), |address| address.put(b"")) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(unwritable(&path, &error)),
            _ => Ok(()),
        }
    }

    /// Whether a name is that of a file which [`Storage::put_new`] has not finished.
    pub fn is_unfinished(name: &str) -> bool {
        name.strip_prefix(UNFINISHED)
            .is_some_and(|random| random.len() == 16 && u64::from_str_radix(random, 16).is_ok())
    }

    /// Removes what a crash has left of [`Storage::put_new`].
    pub fn remove_unfinished(&self) -> Result<()> {
        self.list()?.iter().filter(|name| Self::is_unfinished(name)).try_for_each(|name| self.delete(name))
    }

    /// Copies a file from another storage, as [`Storage::create`] would write it.
    pub fn copy(&self, from: StoredFile, name: &str) -> Result<()> {
        let StoredFile { path, mut file, size } = from;
        if let (OpenFile::Remote(object), Some(to)) = (&file, self.address(name)?)
            && size <= MAX_COPY
            && object.address().copy_to(&to).map_err(|error| unwritable(&self.folder.join(name), &error))?
        {
            return Ok(());
        }
        let mut copy = self.create(name)?;
        if let (OpenFile::Local(from), Some(Body::Local(to))) = (&mut file, &mut copy.body) {
            // The system may share the blocks between the two.
            io::copy(from, to).map_err(|error| unwritable(&copy.path, &error))?;
            return copy.finish();
        }
        let mut buffer = vec![0; 256 << 10];
        while let length @ 1.. = file.read(&mut buffer).map_err(|error| unreadable(&path, &error))? {
            copy.write(&buffer[..length])?;
        }
        copy.finish()
    }

    /// Removes a file, if it is there.
    pub fn delete(&self, name: &str) -> Result<()> {
        let path = self.changing(name)?;
        files::remove(&path).map_err(|error| unwritable(&path, &error))
    }

    /// Makes the contents of a file that was [closed](NewFile::close) durable. Unless it `stays_cached`, the memory that
    /// held them is free for other files.
    pub fn sync_file(&self, name: &str, stays_cached: bool) -> Result<()> {
        if is_url(&self.folder) {
            return Ok(());
        }
        let path = self.folder.join(name);
        let synced = File::open(&path).and_then(|file| file.sync_data().map(|()| file));
        let file = synced.map_err(|error| unwritable(&path, &error))?;
        if !stays_cached {
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap_or_default();
        }
        Ok(())
    }

    /// Makes its list of names durable.
    pub fn sync(&self) -> Result<()> {
        sync_folder(&self.folder).map_err(|error| unwritable(&self.folder, &error))
    }
}

impl NewFile {
    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.body {
            Some(Body::Local(file)) => file.write_all(bytes),
            Some(Body::Remote(upload)) => {
                upload.write(bytes);
                upload.wait_for_room()
            }
            None => Ok(()),
        };
        written.map_err(|error| unwritable(&self.path, &error))
    }

    /// Makes its contents durable.
    pub fn finish(mut self) -> Result<()> {
        if let Some(Body::Local(file)) = &mut self.body {
            file.flush().and_then(|()| file.get_ref().sync_data()).map_err(|error| unwritable(&self.path, &error))?;
        }
        self.close()
    }

    /// Keeps it, but leaves it to [`Storage::sync_file`] to make it durable.
    pub fn close(mut self) -> Result<()> {
        if let Some(Body::Local(file)) = &mut self.body {
            file.flush().map_err(|error| unwritable(&self.path, &error))?;
        }
        match self.body.take() {
            Some(Body::Remote(upload)) => upload.finish_and_wait().map_err(|error| unwritable(&self.path, &error)),
            _ => Ok(()),
        }
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(Body::Local(_)) = self.body.take() {
            // If it stays, the next attempt removes it.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl StoredFile {
    /// The bytes in a range that lies within it.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.file.read_range(range).map_err(|error| unreadable(&self.path, &error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_taken_once_and_an_unfinished_file_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::new(folder.path());
        assert_eq!([b"one", b"two"].map(|bytes| storage.put_new("a", bytes, || ()).unwrap()), [true, false]);
        storage.create("b").unwrap().write(b"half").unwrap();
        assert_eq!((storage.list().unwrap(), storage.read("a").unwrap()), (vec!["a".into()], Some(b"one".to_vec())));
    }
}
