//! Uploads one subtask's parts to a bucket as they are written.

use std::io;
use std::path::{Path, PathBuf};
use std::task::{Poll, Waker};

use weir_formats::Encoder;
use weir_record::{Batch, Report, Result, Schema};
use weir_storage::bucket::{Address, Finishing, MAX_COPY, Upload};
use weir_storage::fail_point;

use super::parts::{StagedPart, unwritable};
use crate::stored::store;
use crate::{RunMark, Sink, SinkWriter, Staged, WriteContext};

pub(super) struct PartUploader {
    folder: PathBuf,
    encoder: Encoder,
    mark: RunMark,
    subtask: usize,
    sequence: u64,
    waker: Waker,
    lines: Vec<u8>,
    open: Option<Upload>,
    finishing: Vec<Finishing>,
    /// All of this epoch's.
    parts: Vec<StagedPart>,
}

impl PartUploader {
    pub fn new(folder: &Path, encoder: &Encoder, sequence: u64, context: &WriteContext<'_>) -> Self {
        let (mark, subtask, waker) = (context.mark.clone(), context.subtask, context.waker.clone());
        let (lines, open, finishing, parts) = Default::default();
        Self {
            folder: folder.into(),
            encoder: encoder.clone(),
            mark,
            subtask,
            sequence,
            waker,
            lines,
            open,
            finishing,
            parts,
        }
    }

    fn checked<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| unwritable(&self.folder, &error))
    }

    fn start_part(&mut self) -> Result<Upload> {
        let part = StagedPart::new(&self.mark, self.subtask, self.sequence, self.encoder.format().extension());
        let address = self.checked(Address::of(&self.folder.join(&part.name)))?;
        self.sequence += 1;
        self.parts.push(part);
        self.lines.extend(self.encoder.header());
        address.map(Upload::new).ok_or_else(|| Report::internal("an upload outside a bucket"))
    }

    /// Whether every part that has ended is durable.
    fn has_finished(&mut self) -> Result<bool> {
        while let Some(Poll::Ready(finished)) = self.finishing.last_mut().map(|last| last.poll(&self.waker)) {
            self.finishing.pop();
            self.checked(finished)?;
            fail_point("part-staged");
        }
        Ok(self.finishing.is_empty())
    }
}

impl SinkWriter for PartUploader {
    fn ready(&mut self) -> Result<Poll<()>> {
        self.has_finished()?;
        match self.open.as_mut().map(|upload| upload.poll_room(&self.waker)) {
            Some(Poll::Pending) => Ok(Poll::Pending),
            Some(Poll::Ready(room)) => self.checked(room).map(Poll::Ready),
            None => Ok(Poll::Ready(())),
        }
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.rows() == 0 {
            return Ok(());
        }
        let mut upload = self.open.take().map_or_else(|| self.start_part(), Ok)?;
        self.encoder.encode(batch, "", &mut self.lines);
        upload.write(&self.lines);
        self.lines.clear();
        // Publishing copies a part in one request.
        match upload.size() < MAX_COPY {
            true => self.open = Some(upload),
            false => self.finishing.push(upload.finish()),
        }
        Ok(())
    }

    fn change_fields(&mut self, sink: &dyn Sink, _schema: &Schema) {
        sink.encoder().into_iter().for_each(|encoder| self.encoder = encoder.clone());
    }

    fn stage(&mut self) -> Result<Poll<Vec<Staged>>> {
        self.finishing.extend(self.open.take().map(Upload::finish));
        Ok(match self.has_finished()? {
            true => Poll::Ready(self.parts.drain(..).map(|part| Staged(store(&part))).collect()),
            false => Poll::Pending,
        })
    }
}
