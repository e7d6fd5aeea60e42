//! Output that a sink which cannot stage had not delivered at a checkpoint. Each piece is written once, as a block.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_connectors::Backlog;
use weir_record::Result;
use weir_storage::Storage;

use crate::blocks::{BlockWriter, FileRef, Namer};

const KIND: u8 = 16;

/// Pieces in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BacklogFile {
    pub(crate) file: FileRef,
    /// The pieces' numbers.
    pieces: std::ops::Range<u64>,
}

/// What one of a sink's queues has yet to deliver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undelivered {
    delivered: u64,
    pub(crate) files: Vec<BacklogFile>,
}

impl Undelivered {
    /// Stores what is new in a backlog.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn write(storage: &Storage, namer: &Namer, backlog: &Backlog) -> Result<Self> {
        let mut own = Self { delivered: backlog.delivered, files: Vec::new() };
        if !backlog.pieces.is_empty() {
            let mut writer = BlockWriter::create(storage, namer)?;
            backlog.pieces.iter().try_for_each(|piece| writer.write(KIND, 0..0, piece))?;
            let pieces = backlog.first..backlog.first + backlog.pieces.len() as u64;
            let file = writer.finish()?;
            storage.sync_file(&file.name, true)?;
            own.files.push(BacklogFile { file, pieces });
        }
        Ok(own)
    }

    /// Adds later news of the same queue.
    pub fn add(&mut self, later: Self) {
        self.delivered = self.delivered.max(later.delivered);
        self.files.extend(later.files);
        self.files.sort_by_key(|file| file.pieces.start);
        self.files.retain(|file| file.pieces.end > self.delivered);
    }

    /// Whether all has been delivered.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The pieces, in order.
    ///
    /// # Errors
    /// If a file is damaged.
    pub fn read(&self, storage: &Storage) -> Result<Vec<Arc<Vec<u8>>>> {
        let mut all = Vec::new();
        for BacklogFile { file, pieces } in &self.files {
            let reader = file.open(storage)?;
            for block in reader.blocks.iter().skip(self.delivered.saturating_sub(pieces.start) as usize) {
                all.push(reader.read(block)?.into());
            }
        }
        Ok(all)
    }
}
