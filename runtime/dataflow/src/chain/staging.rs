//! One subtask of a sink that writes to a service exactly once. It only writes a parcel for each epoch, which control
//! publishes after the checkpoint.

use weir_checkpoint::{Parcel, ParcelWriter};
use weir_record::{Batch, Report, Result, Schema};

use crate::Event;
use crate::worker::Context;

/// Smaller batches gather up to this many bytes, or this many batches.
const BLOCK: usize = 64 << 10;
const GATHERED: usize = 256;

pub struct Staging {
    node: usize,
    pub schema: Schema,
    epoch: u64,
    gathered: Vec<Batch>,
    bytes: usize,
    parcel: Option<ParcelWriter>,
}

impl Staging {
    pub fn new(node: usize, schema: Schema) -> Self {
        Self { node, schema, epoch: 0, gathered: Vec::new(), bytes: 0, parcel: None }
    }

    pub fn write(&mut self, context: &Context, records: &Batch) -> Result<()> {
        self.bytes += records.size();
        self.gathered.push(Batch::new(records.rows(), records.columns().to_vec()));
        if self.bytes >= BLOCK || self.gathered.len() >= GATHERED { self.flush(context) } else { Ok(()) }
    }

    fn flush(&mut self, context: &Context) -> Result<()> {
        let storage = context.shared.deployment.storage.as_ref();
        let storage = storage.ok_or_else(|| Report::internal("a job without checkpoints stages records"))?;
        let parcel = match &mut self.parcel {
            Some(parcel) => parcel,
            None => self.parcel.insert(ParcelWriter::create(storage, &context.namer, &self.schema)?),
        };
        let bytes = parcel.write(&Batch::concat(&std::mem::take(&mut self.gathered))?)?;
        self.bytes = 0;
        context.shared.report(Event::Staged { epoch: self.epoch, node: self.node, bytes });
        Ok(())
    }

    /// Ends the epoch. Its parcel, if it had records, has yet to be made durable.
    pub fn finish(&mut self, context: &Context) -> Result<Option<Parcel>> {
        if !self.gathered.is_empty() {
            self.flush(context)?;
        }
        self.epoch += 1;
        self.parcel.take().map(ParcelWriter::finish).transpose()
    }
}
