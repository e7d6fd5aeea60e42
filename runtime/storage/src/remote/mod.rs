//! Files that have a URL: in S3 or a server that speaks its protocol, or in HDFS. Every call blocks, and an error holds
//! a [`Report`].

mod client;
#[cfg(feature = "hdfs")]
mod hdfs;
mod object;
mod s3;
mod settings;
mod upload;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use object_store::path::Path as Key;
use weir_record::Report;

use self::client::Client;
pub use self::client::hurry;
pub use self::object::Object;
pub use self::settings::Settings;
pub use self::upload::{Finishing, Upload};
use crate::files::Facts;

pub(crate) const SCHEMES: [&str; 2] = [s3::SCHEME, "hdfs://"];

/// About the most that a server is asked to copy, so that the request ends in time.
pub const MAX_COPY: u64 = 256 << 20;

/// A file, or a folder; which in a bucket is only a prefix.
#[derive(Clone)]
pub struct Address {
    client: Arc<Client>,
    key: Key,
}

/// Who may read a new file, where files have permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Its owner alone.
    Owner,
    /// Whoever may read other new files.
    Usual,
}

/// One version of a file.
#[derive(Clone)]
struct Found {
    facts: Facts,
    /// What its service knows that version by.
    tag: Option<String>,
}

type Later<T> = BoxFuture<'static, io::Result<T>>;

/// One bucket, or one HDFS. Each request is repeated through [`Client::patiently`], so it must do no harm if it is carried
/// out twice. A file that is not there is [`io::ErrorKind::NotFound`], and nothing else is.
trait Service: Send + Sync {
    /// The report for a request that was given up.
    fn silence(&self) -> Report;

    /// The names of the files and folders in a folder that start so.
    fn names(&self, at: &Address, start: &str) -> io::Result<Vec<String>>;

    /// Every file under a folder, by its key.
    fn walk(&self, at: &Address) -> io::Result<Vec<(String, Facts)>>;

    /// A file as it is now, with up to so many of its first bytes.
    fn open(&self, at: &Address, length: u64) -> io::Result<(Found, Bytes)>;

    /// It fails if the file has been replaced since it was `found`.
    fn fetch(&self, at: &Address, found: &Found, range: Range<u64>) -> Later<Bytes>;

    /// Makes a durable file, or replaces it.
    fn put(&self, at: &Address, bytes: Bytes, readers: Readers) -> Later<()>;

    /// The same for one that comes in pieces.
    fn transfer(&self, at: &Address, readers: Readers) -> Arc<dyn Transfer>;

    /// Makes a file appear whole, unless its name is taken.
    fn put_new(&self, at: &Address, bytes: Bytes) -> io::Result<bool>;

    /// Has the server copy a file of up to [`MAX_COPY`] bytes. False if it is no server to do that.
    fn copy(&self, from: &Address, to: &Address) -> io::Result<bool>;

    /// Gives such a file another name, replacing what has that. A crash may leave both.
    fn rename(&self, from: &Address, to: &Address) -> io::Result<()>;

    fn delete(&self, at: &Address) -> io::Result<()>;

    fn delete_folder(&self, at: &Address) -> io::Result<()>;
}

/// A file that is being sent. Dropping it gives that up, unless it is complete.
trait Transfer: Send + Sync {
    /// Pieces count from 0, and several may be under way.
    fn send(self: Arc<Self>, index: usize, piece: Bytes) -> Later<()>;

    /// Makes it durable, once every piece has been sent.
    fn complete(self: Arc<Self>) -> Later<()>;
}

fn panicked() -> io::Error {
    io::Error::other(Report::internal("a request for a remote file panicked"))
}

impl Address {
    /// `None` if the path is no URL.
    ///
    /// # Errors
    /// If it is not a valid one, or the settings are not.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let split = |scheme| Some((scheme, path.to_str()?.strip_prefix(scheme)?));
        let Some((scheme, rest)) = SCHEMES.into_iter().find_map(split) else { return Ok(None) };
        let (marks, help) = match scheme {
            s3::SCHEME => {
                (".-_", "write it like `s3://bucket/folder`, with no `.`, `..` or `//` in it, and no user or port")
            }
            _ => (
                ".-_:",
                "write it like `hdfs://HOST:8020/folder` or `hdfs://NAMESERVICE/folder`, with no `.`, `..` or `//` in it",
            ),
        };
        let (server, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = server.starts_with(|first: char| first.is_ascii_alphanumeric())
            && server.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter));
        let Some(key) = Key::parse(key).ok().filter(|_| is_name && !key.starts_with('/')) else {
            return Err(io::Error::other(Report::invalid("it is not a valid URL").help(help)));
        };
        Ok(Some(Self { client: Client::of(scheme, server)?, key }))
    }

    fn service(&self) -> &dyn Service {
        &*self.client.service
    }

    /// The names of the files and folders in it that start so.
    pub(crate) fn names(&self, start: &str) -> io::Result<Vec<String>> {
        self.service().names(self, start)
    }

    /// Every file under it, at any depth.
    ///
    /// # Errors
    /// If it cannot be listed.
    pub fn walk(&self) -> io::Result<Vec<(PathBuf, Facts)>> {
        let found = self.service().walk(self)?.into_iter();
        Ok(found.map(|(key, facts)| (format!("{}/{key}", self.client.url).into(), facts)).collect())
    }

    /// Makes a file, or replaces it.
    pub(crate) fn put(&self, bytes: &[u8]) -> io::Result<()> {
        self.client.wait(self.service().put(self, Bytes::copy_from_slice(bytes), Readers::Usual))
    }

    /// Makes a file, unless its name is taken.
    pub(crate) fn put_new(&self, bytes: &[u8]) -> io::Result<bool> {
        self.service().put_new(self, Bytes::copy_from_slice(bytes))
    }

    /// Has the server copy a file of about [`MAX_COPY`] bytes or fewer. False if it cannot.
    pub(crate) fn copy_to(&self, to: &Self) -> io::Result<bool> {
        Ok(self.client.url == to.client.url && self.service().copy(self, to)?)
    }

    /// Moves such a file on its server, replacing what is there. After a crash it may be in both places.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if it is gone.
    pub fn move_to(&self, to: &Self) -> io::Result<()> {
        self.service().rename(self, to)
    }

    pub(crate) fn delete(&self) -> io::Result<()> {
        self.service().delete(self)
    }

    pub(crate) fn delete_folder(&self) -> io::Result<()> {
        self.service().delete_folder(self)
    }
}
