//! HDFS, through its own protocol. As on a disk, a file shows while it is being written, and renaming is one step.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use object_store::path::Path as Key;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use weir_record::Report;

use super::client::Fault;
use super::{Address, Found, Later, Readers, Service, Settings, Transfer};
use crate::files::Facts;
use crate::local::unless_gone;
use crate::storage::unfinished_name;

const ADDRESS: &str = "check the NameNode's host and RPC port, and that the DataNodes can be reached";

/// Ends the name of a file that `hdfs dfs -put` has yet to finish.
const BEING_COPIED: &str = "._COPYING_";

#[derive(Clone)]
pub(super) struct Hdfs(Client);

fn path_of(at: &Address) -> String {
    format!("/{}", at.key)
}

fn facts(status: &FileStatus) -> Facts {
    let modified = UNIX_EPOCH + Duration::from_millis(status.modification_time);
    Facts { size: status.length as u64, modified, version: Some(status.modification_time) }
}

fn explain(error: HdfsError) -> Fault {
    // What follows the first line is a Java stack trace.
    let said = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    let outage = |message: String, help: &str| Fault::Outage(Report::temporary(message).help(help));
    let (kind, message, help) = match error {
        HdfsError::FileNotFound(_) => (ErrorKind::NotFound, "there is no such file".into(), "check the URL"),
        HdfsError::AlreadyExists(text) => (ErrorKind::AlreadyExists, said(&text), "choose another name"),
        HdfsError::PermissionDenied(text) => {
            (ErrorKind::Other, format!("HDFS refuses: {}", said(&text)), "grant that, or set `HADOOP_USER_NAME`")
        }
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            let passing = ["SafeModeException", "RetriableException", "StandbyException", ".IOException"];
            if passing.iter().any(|name| class.ends_with(name)) {
                return outage(format!("HDFS is failing: {}", said(&text)), "run the job again once it works");
            }
            (ErrorKind::Other, format!("HDFS refuses: {}", said(&text)), "check the URL, and the folder's quota")
        }
        HdfsError::IOError(_)
        | HdfsError::LookupError(_)
        | HdfsError::DataTransferError(_)
        | HdfsError::OperationFailed(_) => {
            return outage(format!("HDFS does not answer: {}", said(&error.to_string())), ADDRESS);
        }
        other => (ErrorKind::Other, format!("HDFS cannot be used: {other}"), "check the URL and `HADOOP_CONF_DIR`"),
    };
    Fault::Refusal(io::Error::new(kind, Report::failed(message).help(help)))
}

async fn create(client: &Client, path: &str, readers: Readers) -> Result<FileWriter, HdfsError> {
    let permission = if readers == Readers::Owner { 0o600 } else { 0o666 };
    client.create(path, WriteOptions::default().overwrite(true).permission(permission)).await
}

/// Closing alone would leave it in the DataNodes' caches.
async fn close(mut file: FileWriter) -> Result<(), HdfsError> {
    match file.hsync().await {
        // An erasure-coded file cannot be synced.
        Ok(()) | Err(HdfsError::UnsupportedFeature(_)) => file.close().await,
        failed => failed,
    }
}

/// The file's facts, with what it has of a range.
async fn read(client: Client, path: String, range: Range<u64>) -> Result<(Facts, Bytes), HdfsError> {
    let file = client.read(&path).await?;
    // Asked second, so that it shows if the file that is open has been replaced.
    let (status, length) = (client.get_file_info(&path).await?, file.file_length().min(range.end as usize));
    let bytes = match length.checked_sub(range.start as usize) {
        Some(count @ 1..) => file.read_range(range.start as usize, count).await?,
        _ => Bytes::new(),
    };
    Ok((facts(&status), bytes))
}

impl Hdfs {
    pub fn new(url: &str, runtime: &Handle) -> Result<Self, Report> {
        let settings = Settings::own();
        // The library would send it as it is, and the NameNode hang up without a word.
        if std::env::var_os("HADOOP_USER_NAME").is_some_and(|user| user.is_empty()) {
            return Err(Report::invalid("`HADOOP_USER_NAME` is empty").help("give it a name, or unset it"));
        }
        // Waiting out an outage is left to the caller. The library need only try each NameNode.
        let tries = [("dfs.client.failover.max.attempts", "4"), ("dfs.client.failover.sleep.max.millis", "100")];
        let mut builder = ClientBuilder::new().with_url(url).with_io_runtime(runtime.clone()).with_config(tries);
        let home = settings.get("HADOOP_HOME").map(|home| format!("{home}/etc/hadoop"));
        builder = settings
            .get("HADOOP_CONF_DIR")
            .or(home.as_deref())
            .into_iter()
            .fold(builder, ClientBuilder::with_config_dir);
        builder = settings.get("HADOOP_USER_NAME").into_iter().fold(builder, ClientBuilder::with_user);
        builder.build().map(Self).map_err(|error| {
            Report::invalid(format!("`{url}` cannot be used: {error}"))
                .help("give the NameNode's port, as in `hdfs://HOST:8020`, or a name service of the files in `HADOOP_CONF_DIR`")
        })
    }

    fn ask<T, F>(&self, at: &Address, request: impl Fn(Client, String) -> F + Send + Sync + 'static) -> Later<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, HdfsError>> + Send,
    {
        let (hdfs, client, path) = (self.0.clone(), at.client.clone(), path_of(at));
        Box::pin(async move {
            client.patiently(|| async { request(hdfs.clone(), path.clone()).await.map_err(explain) }).await
        })
    }

    fn status(&self, at: &Address) -> io::Result<FileStatus> {
        at.client.wait(self.ask(at, |hdfs, path| async move { hdfs.get_file_info(&path).await }))
    }

    fn list(&self, at: &Address, is_deep: bool) -> io::Result<Vec<FileStatus>> {
        let (mut all, mut folders) = (Vec::new(), vec![path_of(at)]);
        // Folder by folder, so that one which vanishes meanwhile does not pass for the whole being gone.
        while let Some(folder) = folders.pop() {
            let own = folder.clone();
            let listing = self.ask(at, move |hdfs, _| {
                let folder = own.clone();
                async move { hdfs.list_status(&folder, false).await }
            });
            // A file lists as itself.
            let found =
                Vec::from_iter(unless_gone(at.client.wait(listing))?.into_iter().filter(|it| it.path != folder));
            folders.extend(found.iter().filter(|it| is_deep && it.isdir).map(|it| it.path.clone()));
            all.extend(found);
        }
        Ok(all)
    }

    fn move_file(&self, from: &Address, to: &Address, replaces: bool) -> io::Result<()> {
        let target = path_of(to);
        let moving = self.ask(from, move |hdfs, path| {
            let target = target.clone();
            async move {
                // A missing folder would be reported as a missing file is.
                hdfs.get_file_info(&path).await?;
                hdfs.mkdirs(target.rsplit_once('/').map_or("/", |(folder, _)| folder.max("/")), 0o777, true).await?;
                hdfs.rename(&path, &target, replaces).await
            }
        });
        from.client.wait(moving)
    }

    fn remove(&self, at: &Address, is_deep: bool) -> io::Result<()> {
        at.client.wait(self.ask(at, move |hdfs, path| async move { hdfs.delete(&path, is_deep).await.map(drop) }))
    }
}

impl Service for Hdfs {
    fn silence(&self) -> Report {
        Report::temporary("HDFS does not answer").help(ADDRESS)
    }

    fn names(&self, at: &Address, start: &str) -> io::Result<Vec<String>> {
        let name = |status: FileStatus| {
            status.path.rsplit('/').next().filter(|name| name.starts_with(start)).map(String::from)
        };
        Ok(self.list(at, false)?.into_iter().filter_map(name).collect())
    }

    fn walk(&self, at: &Address) -> io::Result<Vec<(String, Facts)>> {
        let files = self.list(at, true)?.into_iter().filter(|it| !it.isdir && !it.path.ends_with(BEING_COPIED));
        Ok(files.map(|file| (file.path.trim_start_matches('/').into(), facts(&file))).collect())
    }

    fn open(&self, at: &Address, length: u64) -> io::Result<(Found, Bytes)> {
        let (facts, head) = at.client.wait(self.ask(at, move |hdfs, path| read(hdfs, path, 0..length)))?;
        Ok((Found { facts, tag: None }, head))
    }

    fn fetch(&self, at: &Address, &Found { facts: before, .. }: &Found, range: Range<u64>) -> Later<Bytes> {
        let (length, reading) =
            (range.end - range.start, self.ask(at, move |hdfs, path| read(hdfs, path, range.clone())));
        Box::pin(async move {
            let (now, bytes) = reading.await?;
            let changed =
                || Report::failed("it has changed while being read").help("leave files alone while a job reads");
            let is_same = (now.version, now.size, bytes.len() as u64) == (before.version, before.size, length);
            is_same.then_some(bytes).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, changed()))
        })
    }

    fn put(&self, at: &Address, bytes: Bytes, readers: Readers) -> Later<()> {
        self.ask(at, move |hdfs, path| {
            let bytes = bytes.clone();
            async move {
                let mut file = create(&hdfs, &path, readers).await?;
                file.write_bytes(bytes).await?;
                close(file).await
            }
        })
    }

    fn transfer(&self, at: &Address, readers: Readers) -> Arc<dyn Transfer> {
        Arc::new(Stream {
            hdfs: self.clone(),
            at: at.clone(),
            readers,
            turn: watch::Sender::new(0),
            file: Mutex::new(None),
        })
    }

    fn put_new(&self, at: &Address, bytes: Bytes) -> io::Result<bool> {
        let folder = at.key.parts().take(at.key.parts().count().saturating_sub(1));
        let hidden = Address { key: Key::from_iter(folder.chain([unfinished_name().into()])), ..at.clone() };
        at.client.wait(self.put(&hidden, bytes, Readers::Owner))?;
        let own = self.status(&hidden)?;
        match self.move_file(&hidden, at, false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.remove(&hidden, false).map(|()| false),
            // An earlier try may have got through unanswered, or a rival may have cleared the file away.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let times = |it: &FileStatus| (it.access_time, it.modification_time, it.length);
                self.status(at).map(|found| times(&found) == times(&own))
            }
            moved => moved.map(|()| true),
        }
    }

    fn copy(&self, _: &Address, _: &Address) -> io::Result<bool> {
        Ok(false)
    }

    fn rename(&self, from: &Address, to: &Address) -> io::Result<()> {
        self.move_file(from, to, true)
    }

    fn delete(&self, at: &Address) -> io::Result<()> {
        self.remove(at, false)
    }

    fn delete_folder(&self, at: &Address) -> io::Result<()> {
        self.remove(at, true)
    }
}

/// A large file, whose pieces are written in turn. What fails halfway cannot be repeated, so its job restarts.
struct Stream {
    hdfs: Hdfs,
    at: Address,
    readers: Readers,
    /// The index of the piece to write next.
    turn: watch::Sender<usize>,
    /// `None` before the first piece, and after a failure.
    file: Mutex<Option<FileWriter>>,
}

fn cut_short(cause: impl ToString) -> io::Error {
    let cause = cause.to_string();
    let report = Report::temporary(format!("HDFS has failed midway: {}", cause.lines().next().unwrap_or_default()));
    io::Error::other(report.help("run the job again once it works"))
}

impl Stream {
    async fn once<T>(&self, request: impl Future<Output = Result<T, HdfsError>>) -> io::Result<T> {
        self.at.client.unless_silent(request).await.map_err(io::Error::other)?.map_err(cut_short)
    }

    async fn write(&self, index: usize, piece: Bytes) -> io::Result<()> {
        let (mut own, readers) = (self.file.lock().await, self.readers);
        let mut file = match index {
            0 => self.hdfs.ask(&self.at, move |hdfs, path| async move { create(&hdfs, &path, readers).await }).await?,
            _ => own.take().ok_or_else(|| cut_short("an earlier piece is missing"))?,
        };
        self.once(file.write_bytes(piece)).await?;
        *own = Some(file);
        Ok(())
    }
}

impl Transfer for Stream {
    fn send(self: Arc<Self>, index: usize, piece: Bytes) -> Later<()> {
        Box::pin(async move {
            self.turn.subscribe().wait_for(|&turn| turn == index).await.map(drop).map_err(cut_short)?;
            let written = self.write(index, piece).await;
            self.turn.send_replace(index + 1);
            written
        })
    }

    fn complete(self: Arc<Self>) -> Later<()> {
        Box::pin(async move {
            let file = self.file.lock().await.take().ok_or_else(|| cut_short("a piece is missing"))?;
            self.once(close(file)).await
        })
    }
}
