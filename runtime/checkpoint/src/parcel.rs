//! Records that are staged for a broker or a database. A file has their schema as JSON, and then their batches.

use serde::{Deserialize, Serialize};
use weir_connectors::Destination;
use weir_record::{Batch, Report, Result, Schema};
use weir_storage::Storage;

use crate::blocks::{BlockWriter, FileRef, Namer};

const SCHEMA: u8 = 17;
const RECORDS: u8 = 18;

/// What one subtask has staged in one epoch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    /// Its file.
    pub file: FileRef,
    /// How many records that has.
    pub records: u64,
}

/// A parcel in a checkpoint, which may have been published since, in whole or in part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpublished {
    /// The lane that it is published in.
    pub lane: String,
    /// The number of its first record there.
    pub first: u64,
    /// Where its sink published then.
    pub destination: Destination,
    /// The parcel.
    pub parcel: Parcel,
}

/// Writes a parcel. Its methods report a fault of the storage.
pub struct ParcelWriter {
    blocks: BlockWriter,
    records: u64,
}

impl ParcelWriter {
    /// Starts one for records of this schema.
    pub fn create(storage: &Storage, namer: &Namer, schema: &Schema) -> Result<Self> {
        let mut blocks = BlockWriter::create(storage, namer)?;
        blocks.write(SCHEMA, 0..0, &serde_json::to_vec(schema).map_err(Report::internal)?)?;
        Ok(Self { blocks, records: 0 })
    }

    /// Adds records, and gives the bytes that they take.
    pub fn write(&mut self, records: &Batch) -> Result<u64> {
        let bytes = records.to_ipc()?;
        self.records += records.rows() as u64;
        self.blocks.write(RECORDS, 0..0, &bytes).map(|()| bytes.len() as u64)
    }

    /// The file is not durable yet.
    pub fn finish(self) -> Result<Parcel> {
        Ok(Parcel { file: self.blocks.finish()?, records: self.records })
    }
}

impl Parcel {
    /// Hands its batches to `take`, in order.
    ///
    /// # Errors
    /// If the file is damaged, or `take` fails.
    pub fn read(&self, storage: &Storage, mut take: impl FnMut(&Schema, Batch) -> Result<()>) -> Result<()> {
        let reader = self.file.open(storage)?;
        let damaged = || reader.damaged("it does not hold staged records");
        let (first, others) = reader.blocks.split_first().ok_or_else(damaged)?;
        let schema: Schema = serde_json::from_slice(&reader.read(first)?).map_err(|_| damaged())?;
        // A savepoint may come from anywhere.
        let fits = |batch: &Batch| {
            let types = batch.columns().iter().map(|column| column.data_type().clone());
            types.eq(schema.fields.iter().map(|field| field.ty.arrow()))
        };
        others.iter().try_for_each(|block| {
            take(&schema, Batch::from_ipc(&reader.read(block)?).filter(fits).ok_or_else(damaged)?)
        })
    }
}
