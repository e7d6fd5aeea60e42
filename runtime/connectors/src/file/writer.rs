//! Writes one subtask's part for each epoch. Waiting for the disk is left to other threads.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::task::{Poll, Waker};

use weir_formats::Encoder;
use weir_record::{Batch, Result, Schema};
use weir_storage::{fail_point, local};

use super::parts::{StagedPart, unwritable};
use crate::stored::store;
use crate::{Fence, RunMark, Sink, SinkWriter, Staged, WriteContext, threads};

/// Lines gather up to this many bytes for one write.
const BUFFER: usize = 128 << 10;
/// The disk is told to catch up after this many bytes, so that little is left to wait for at the epoch's end.
const WRITE_BACK: usize = 8 << 20;

pub(super) struct PartWriter {
    folder: PathBuf,
    fence: Fence,
    encoder: Encoder,
    mark: RunMark,
    subtask: usize,
    sequence: u64,
    waker: Waker,
    lines: Vec<u8>,
    /// The part being written.
    open: Option<(StagedPart, Arc<File>)>,
    /// The part that is complete, and staged once `syncing` ends.
    closed: Option<StagedPart>,
    /// Bytes written since the last sync began.
    unsynced: usize,
    syncing: Option<Receiver<io::Result<()>>>,
}

impl PartWriter {
    pub fn new(folder: &Path, fence: &Fence, encoder: &Encoder, sequence: u64, context: &WriteContext<'_>) -> Self {
        Self {
            folder: folder.into(),
            fence: fence.clone(),
            encoder: encoder.clone(),
            mark: context.mark.clone(),
            subtask: context.subtask,
            sequence,
            waker: context.waker.clone(),
            lines: Vec::new(),
            open: None,
            closed: None,
            unsynced: 0,
            syncing: None,
        }
    }

    fn checked<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| unwritable(&self.folder, &error))
    }

    fn start_part(&mut self) -> io::Result<()> {
        local::make_folder(&self.folder)?;
        let extension = self.encoder.format().extension();
        let part = StagedPart::new(&self.mark, self.subtask, self.sequence, extension);
        let file = File::create_new(self.folder.join(&part.name))?;
        self.sequence += 1;
        self.open = Some((part, file.into()));
        self.lines.extend(self.encoder.header());
        Ok(())
    }

    fn flush(&mut self, mut file: &File) -> Result<()> {
        self.checked(file.write_all(&self.lines))?;
        self.unsynced += self.lines.len();
        self.lines.clear();
        Ok(())
    }

    /// Runs `sync` on another thread, beside any that is running already. It fails if either does.
    fn start_sync(&mut self, sync: impl FnOnce() -> io::Result<()> + Send + 'static) -> Result<()> {
        let (sender, outcome) = channel();
        let (earlier, waker) = (self.syncing.replace(outcome), self.waker.clone());
        self.unsynced = 0;
        threads::spawn("sync", move || {
            let synced = sync().and(earlier.and_then(|earlier| earlier.recv().ok()).unwrap_or(Ok(())));
            if sender.send(synced).is_ok() {
                waker.wake();
            }
        })
    }

    fn is_syncing(&mut self) -> Result<bool> {
        let synced = match self.syncing.as_ref().map(Receiver::try_recv) {
            None => return Ok(false),
            Some(Err(TryRecvError::Empty)) => return Ok(true),
            Some(outcome) => outcome.unwrap_or_else(|error| Err(io::Error::other(error))),
        };
        self.syncing = None;
        self.checked(synced).map(|()| false)
    }
}

impl SinkWriter for PartWriter {
    fn ready(&mut self) -> Result<Poll<()>> {
        self.is_syncing().map(|_| Poll::Ready(()))
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        if self.open.is_none() && batch.rows() > 0 {
            self.fence.check(&self.folder)?;
            let started = self.start_part();
            self.checked(started)?;
        }
        let Some(file) = self.open.as_ref().map(|(_, file)| file.clone()) else { return Ok(()) };
        self.encoder.encode(batch, "", &mut self.lines);
        if self.lines.len() >= BUFFER {
            self.flush(&file)?;
        }
        if self.unsynced >= WRITE_BACK && !self.is_syncing()? {
            self.start_sync(move || file.sync_data())?;
        }
        Ok(())
    }

    fn change_fields(&mut self, sink: &dyn Sink, _schema: &Schema) {
        sink.encoder().into_iter().for_each(|encoder| self.encoder = encoder.clone());
    }

    fn stage(&mut self) -> Result<Poll<Vec<Staged>>> {
        if self.closed.is_none()
            && let Some((part, file)) = self.open.take()
        {
            self.flush(&file)?;
            let (folder, path) = (self.folder.clone(), self.folder.join(&part.name));
            self.closed = Some(part);
            self.start_sync(move || {
                file.sync_all()?;
                // Publishing takes a part that is gone for one that is published, so a removal must show here.
                fs::metadata(path)?;
                local::sync_folder(&folder).inspect(|()| fail_point("part-staged"))
            })?;
        }
        if self.is_syncing()? {
            return Ok(Poll::Pending);
        }
        Ok(Poll::Ready(Vec::from_iter(self.closed.take().map(|part| Staged(store(&part))))))
    }
}
