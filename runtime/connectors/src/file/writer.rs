//! Writes one subtask's parts. Each ends with its epoch at the latest.
//!
//! Records may be for more folders than can have a part open. Those of the others gather in memory, and the folder that
//! has most gets its turn.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::task::Poll;

use weir_record::{Batch, Report, Result, Schema};

use super::FileSink;
use super::encoding::Part;
use super::parts::{StagedPart, unwritable};
use super::shelf::{Shelf, shelf};
use crate::{RunMark, Sink, SinkWriter, Staged, WriteContext};

/// Bytes gather up to this many for one write.
const BUFFER: usize = 128 << 10;

const MOST_OPEN: usize = 8;

/// For the records that gather, and likewise for the row groups that are not complete.
const MEMORY: usize = 32 << 20;

/// What a column of a batch takes besides its values.
const COLUMN_BYTES: usize = 256;

/// How many folders one subtask may write to in one epoch.
const MOST_FOLDERS: usize = 10_000;

pub(super) struct PartWriter {
    sink: FileSink,
    shelf: Box<dyn Shelf>,
    mark: RunMark,
    subtask: usize,
    sequence: u64,
    /// By folder, with an entry for each of this epoch.
    waiting: HashMap<String, Waiting>,
    waiting_bytes: usize,
    /// The folders whose waiting records are being written.
    due: VecDeque<String>,
    /// The one that was written to last is last.
    open: Vec<(StagedPart, Part)>,
    ended: Vec<StagedPart>,
}

#[derive(Default)]
struct Waiting {
    batches: VecDeque<Batch>,
    bytes: usize,
}

fn weight(batch: &Batch) -> usize {
    batch.size() + COLUMN_BYTES * batch.columns().len()
}

impl PartWriter {
    pub fn new(sink: &FileSink, sequence: u64, context: &WriteContext<'_>) -> Self {
        let (shelf, (waiting, waiting_bytes, due, open, ended)) =
            (shelf(sink.folder(), &context.waker), Default::default());
        let (sink, mark, subtask) = (sink.clone(), context.mark.clone(), context.subtask);
        Self { sink, shelf, mark, subtask, sequence, waiting, waiting_bytes, due, open, ended }
    }

    fn on_shelf<T>(&mut self, work: impl FnOnce(&mut dyn Shelf) -> io::Result<T>) -> Result<T> {
        work(&mut *self.shelf).map_err(|error| unwritable(self.sink.folder(), &error))
    }

    fn start_part(&mut self, folder: &str) -> Result<(StagedPart, Part)> {
        if self.open.len() >= MOST_OPEN {
            let oldest = self.open.remove(0);
            self.end_part(oldest)?;
        }
        self.sink.fence.check(&self.sink.folder().join(folder))?;
        let staged = StagedPart::new(&self.mark, self.subtask, self.sequence, self.sink.encoding.extension(), folder);
        self.sequence += 1;
        self.on_shelf(|shelf| shelf.append(&staged.name, &[]))?;
        Ok((staged, self.sink.encoding.start(if self.sink.folders.is_empty() { MEMORY } else { MEMORY / MOST_OPEN })?))
    }

    fn end_part(&mut self, (staged, part): (StagedPart, Part)) -> Result<()> {
        let rest = part.finish()?;
        self.on_shelf(|shelf| shelf.append(&staged.name, &rest).map(|()| shelf.end(&staged.name)))?;
        self.ended.push(staged);
        Ok(())
    }

    /// Writes to a folder's part, and gives back the records that are too many for one step towards its size.
    fn write_some(&mut self, folder: &str, batch: Batch) -> Result<Option<Batch>> {
        let open = self.open.iter().position(|(staged, _)| staged.folder == folder).map(|at| self.open.remove(at));
        let (staged, mut part) = open.map_or_else(|| self.start_part(folder), Ok)?;
        let largest = self.sink.roll_size.unwrap_or(u64::MAX).min(self.shelf.largest_part());
        // As text, a record may take several times its memory.
        let rows = (largest / 64 / (batch.size() / batch.rows()).max(1) as u64).clamp(1, batch.rows() as u64);
        let (some, rest) = batch.split_at(rows as usize);
        part.write(&some)?;
        if part.has_reached(largest)? {
            return self.end_part((staged, part)).map(|()| rest);
        } else if part.bytes.len() >= BUFFER {
            self.on_shelf(|shelf| shelf.append(&staged.name, &part.bytes))?;
            part.bytes.clear();
        }
        self.open.push((staged, part));
        Ok(rest)
    }

    /// Writes what is due, for as long as the shelf has room.
    fn catch_up(&mut self) -> Result<Poll<()>> {
        while let Some(folder) = self.due.front().cloned() {
            if self.on_shelf(|shelf| shelf.poll_room())?.is_pending() {
                return Ok(Poll::Pending);
            }
            let waiting = self.waiting.entry(folder.clone()).or_default();
            self.waiting_bytes -= std::mem::take(&mut waiting.bytes);
            let Some(batch) = waiting.batches.pop_front() else {
                self.due.pop_front();
                continue;
            };
            if let Some(rest) = self.write_some(&folder, batch)? {
                self.waiting.entry(folder).or_default().batches.push_front(rest);
            }
        }
        Ok(Poll::Ready(()))
    }
}

impl SinkWriter for PartWriter {
    fn ready(&mut self) -> Result<Poll<()>> {
        if self.catch_up()?.is_pending() { Ok(Poll::Pending) } else { self.on_shelf(|shelf| shelf.poll_room()) }
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        for (folder, batch) in self.sink.folders.deal(batch)?.into_iter().filter(|(_, batch)| batch.rows() > 0) {
            let has_part = self.open.iter().any(|(staged, _)| staged.folder == folder);
            let (bytes, waiting) = (weight(&batch), self.waiting.entry(folder.clone()).or_default());
            waiting.batches.push_back(batch);
            (waiting.bytes, self.waiting_bytes) = (waiting.bytes + bytes, self.waiting_bytes + bytes);
            if has_part || self.open.len() + self.due.len() < MOST_OPEN {
                self.due.push_back(folder);
            }
        }
        if self.waiting.len() > MOST_FOLDERS {
            let report = Report::failed(format!("a subtask has records for more than {MOST_FOLDERS} folders at once"));
            return Err(report.help("give `partition_by` a field with fewer values, or a longer unit of time"));
        } else if self.waiting_bytes > MEMORY {
            let mut largest = Vec::from_iter(self.waiting.iter().map(|(folder, waiting)| (waiting.bytes, folder)));
            largest.sort_unstable_by(|a, b| b.cmp(a));
            let mut left = self.waiting_bytes;
            for (bytes, folder) in largest {
                self.due.extend((left > MEMORY * 3 / 4).then(|| folder.clone()));
                left -= bytes;
            }
        }
        self.catch_up().map(drop)
    }

    fn change_fields(&mut self, sink: &dyn Sink, _schema: &Schema) {
        sink.as_files().into_iter().for_each(|sink| self.sink = sink.clone());
    }

    fn stage(&mut self) -> Result<Poll<Vec<Staged>>> {
        if self.catch_up()?.is_pending() {
            return Ok(Poll::Pending);
        }
        self.due.extend(self.waiting.iter().filter(|(_, waiting)| waiting.bytes > 0).map(|(folder, _)| folder.clone()));
        if self.catch_up()?.is_pending() {
            return Ok(Poll::Pending);
        }
        self.waiting.clear();
        std::mem::take(&mut self.open).into_iter().try_for_each(|open| self.end_part(open))?;
        let durable = self.on_shelf(|shelf| shelf.poll_durable())?;
        Ok(durable.map(|()| self.ended.drain(..).map(|part| part.store()).collect()))
    }
}
