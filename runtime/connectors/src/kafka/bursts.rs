//! Keeps the client's batches within a topic's `max.message.bytes`, where the sink may not ask what that is.
//!
//! A client's `batch.size` is fixed. But no batch is larger than a *burst*: what is sent before waiting for answers.

use weir_formats::record_to_json;
use weir_record::{Batch, Schema};

/// No batch of several records is larger, so the search starts below this.
const LARGEST: usize = 2 << 20;

/// The most bytes in a burst of several records; no limit at first.
///
/// A record beyond it goes alone. So one that is too large by itself cannot bring it below a quarter of its own size.
#[derive(Default)]
pub(super) struct Bursts(Option<usize>);

/// The running total of the records' sizes. JSON stands in for any format, since the limit is learnt in the same unit.
fn totals<'a>(schema: &'a Schema, records: &'a Batch) -> impl Iterator<Item = usize> + 'a {
    (0..records.rows()).scan(0, |total, row| {
        *total += record_to_json(schema, records, row).len();
        Some(*total)
    })
}

impl Bursts {
    /// The first burst of these records, and the rest.
    pub fn split(&self, schema: &Schema, records: Batch) -> (Batch, Option<Batch>) {
        let Some(most) = self.0 else { return (records, None) };
        let rows = totals(schema, &records).take_while(|&total| total <= most).count();
        records.split_at(rows.max(1))
    }

    /// Notes that the broker has found a batch from this burst too large.
    pub fn shrink_below(&mut self, schema: &Schema, burst: &Batch) {
        if burst.rows() > 1 {
            let size = totals(schema, burst).find(|&total| total > LARGEST).map(|_| LARGEST);
            self.0 = size.or_else(|| totals(schema, burst).last()).map(|size| size / 4);
        }
    }
}
