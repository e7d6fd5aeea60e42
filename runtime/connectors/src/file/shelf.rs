//! Where a subtask's hidden parts go as they are written: to a disk, or to a URL. Neither keeps its caller waiting.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::task::{Poll, Waker};

use weir_storage::files::is_url;
use weir_storage::remote::{Address, Finishing, MAX_COPY, Readers, Upload};
use weir_storage::{fail_point, local};

use crate::threads;

/// How many parts that have ended may be on their way to being durable.
const MOST_ENDING: usize = 32;

/// The disk is told to catch up after this many bytes, so that little is left to wait for at the epoch's end.
const WRITE_BACK: usize = 8 << 20;

/// Parts are known by their names in the folder.
pub(super) trait Shelf {
    /// The size at which a part must end.
    fn largest_part(&self) -> u64;

    /// Adds to a part, which is made if it is new.
    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()>;

    /// Starts to make a part durable.
    fn end(&mut self, name: &str);

    /// Whether it can take more.
    fn poll_room(&mut self) -> io::Result<Poll<()>>;

    /// Whether every part that has ended is durable.
    fn poll_durable(&mut self) -> io::Result<Poll<()>>;
}

pub(super) fn shelf(folder: &Path, waker: &Waker) -> Box<dyn Shelf> {
    let (folder, waker) = (folder.to_owned(), waker.clone());
    match is_url(&folder) {
        true => Box::new(Remote { folder, waker, open: HashMap::new(), ending: VecDeque::new() }),
        false => Box::new(Disk { folder, waker, open: HashMap::new(), ended: Vec::new(), unsynced: 0, syncing: None }),
    }
}

fn ready_if(is_ready: bool) -> Poll<()> {
    if is_ready { Poll::Ready(()) } else { Poll::Pending }
}

struct Disk {
    folder: PathBuf,
    waker: Waker,
    open: HashMap<String, Arc<File>>,
    /// Those whose sync has yet to start.
    ended: Vec<(String, Arc<File>)>,
    /// Bytes written since the last sync began.
    unsynced: usize,
    syncing: Option<Receiver<io::Result<()>>>,
}

impl Disk {
    /// Runs `sync` on another thread, beside any that is running already. It fails if either does.
    fn start_sync(&mut self, sync: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
        let (sender, outcome) = channel();
        let (earlier, waker) = (self.syncing.replace(outcome), self.waker.clone());
        self.unsynced = 0;
        let started = threads::spawn("sync", move || {
            let synced = sync().and(earlier.and_then(|earlier| earlier.recv().ok()).unwrap_or(Ok(())));
            if sender.send(synced).is_ok() {
                waker.wake();
            }
        });
        started.map_err(io::Error::other)
    }

    fn sync_ended(&mut self) -> io::Result<()> {
        let (folder, ended) = (self.folder.clone(), std::mem::take(&mut self.ended));
        self.start_sync(move || {
            for (name, file) in ended {
                file.sync_all()?;
                // Publishing takes a part that is gone for one that is published, so a removal must show here.
                fs::metadata(folder.join(name))?;
            }
            local::sync_folder(&folder).inspect(|()| fail_point("part-staged"))
        })
    }

    fn is_syncing(&mut self) -> io::Result<bool> {
        let synced = match self.syncing.as_ref().map(Receiver::try_recv) {
            None => return Ok(false),
            Some(Err(TryRecvError::Empty)) => return Ok(true),
            Some(outcome) => outcome.unwrap_or_else(|error| Err(io::Error::other(error))),
        };
        self.syncing = None;
        synced.map(|()| false)
    }
}

impl Shelf for Disk {
    fn largest_part(&self) -> u64 {
        u64::MAX
    }

    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        if !self.open.contains_key(name) {
            local::make_folder(&self.folder)?;
            self.open.insert(name.into(), File::create_new(self.folder.join(name))?.into());
        }
        let file = self.open[name].clone();
        (&*file).write_all(bytes)?;
        self.unsynced += bytes.len();
        if self.unsynced >= WRITE_BACK && !self.is_syncing()? {
            self.start_sync(move || file.sync_data())?;
        }
        Ok(())
    }

    fn end(&mut self, name: &str) {
        self.ended.extend(self.open.remove_entry(name));
    }

    fn poll_room(&mut self) -> io::Result<Poll<()>> {
        if !self.is_syncing()? && !self.ended.is_empty() {
            self.sync_ended()?;
        }
        Ok(ready_if(self.ended.len() < MOST_ENDING))
    }

    fn poll_durable(&mut self) -> io::Result<Poll<()>> {
        if !self.ended.is_empty() {
            self.sync_ended()?;
        }
        self.is_syncing().map(|is_syncing| ready_if(!is_syncing))
    }
}

struct Remote {
    folder: PathBuf,
    waker: Waker,
    open: HashMap<String, Upload>,
    ending: VecDeque<Finishing>,
}

impl Remote {
    /// How many parts that have ended are not durable yet.
    fn still_ending(&mut self) -> io::Result<usize> {
        while let Some(Poll::Ready(finished)) = self.ending.front_mut().map(|oldest| oldest.poll(&self.waker)) {
            self.ending.pop_front();
            finished?;
            fail_point("part-staged");
        }
        Ok(self.ending.len())
    }
}

impl Shelf for Remote {
    /// In a bucket, publishing copies a part in one request.
    fn largest_part(&self) -> u64 {
        MAX_COPY
    }

    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        if !self.open.contains_key(name) {
            self.open.extend(
                Address::of(&self.folder.join(name))?
                    .map(|address| (name.into(), Upload::new(address, Readers::Usual))),
            );
        }
        self.open.get_mut(name).map(|upload| upload.write(bytes)).ok_or_else(|| io::Error::other("it has no URL"))
    }

    fn end(&mut self, name: &str) {
        self.ending.extend(self.open.remove(name).map(Upload::finish));
    }

    fn poll_room(&mut self) -> io::Result<Poll<()>> {
        // Each may still hold a few pieces of 8 MiB.
        let mut has_room = self.still_ending()? < MOST_ENDING / 4;
        for upload in self.open.values_mut() {
            has_room &= upload.poll_room(&self.waker)?.is_ready();
        }
        Ok(ready_if(has_room))
    }

    fn poll_durable(&mut self) -> io::Result<Poll<()>> {
        self.still_ending().map(|ending| ready_if(ending == 0))
    }
}
