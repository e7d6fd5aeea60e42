//! Range partitioning without given bounds. Each sender holds its records back in a temporary file while it samples
//! them; at the end the senders swap samples, work out the same bounds, and send what they held.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};
use weir_operators::SplitId;
use weir_record::{Batch, FieldPath, Report, Result, Type, Value};

/// How many values each sender's sample has at most.
const SAMPLE_VALUES: usize = 8192;

/// A sample keeps only the start of a long value, which makes as good a bound.
const VALUE_BYTES: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    sender: usize,
    values: Vec<Value>,
    /// How many values they stand for.
    seen: u64,
}

pub struct Spool {
    field: FieldPath,
    ty: Type,
    own: Sample,
    random: fastrand::Rng,
    /// The samples of the senders that have ended.
    samples: Vec<Sample>,
    file: Option<BufReader<File>>,
    /// The length in the file of each batch that is still held.
    lengths: std::collections::VecDeque<usize>,
}

fn cannot_hold(error: io::Error) -> Report {
    Report::temporary(format!("cannot hold records back in {}: {error}", std::env::temp_dir().display()))
        .help("point TMPDIR at a folder with room, or give the range partitioner its `bounds`")
}

impl Spool {
    pub fn new(field: &FieldPath, ty: &Type, sender: usize) -> Self {
        let (own, random) = (Sample { sender, ..Sample::default() }, fastrand::Rng::with_seed(sender as u64));
        Self { field: field.clone(), ty: ty.clone(), own, random, samples: Vec::new(), file: None, lengths: [].into() }
    }

    pub fn hold(&mut self, batch: &Batch, split: Option<SplitId>) -> Result<()> {
        if batch.rows() > 0 {
            let values = batch.field(&self.field)?;
            (0..batch.rows()).for_each(|row| self.sample(&values, row));
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufReader::new(tempfile::tempfile().map_err(cannot_hold)?)),
        };
        let bytes = postcard::to_stdvec(&(batch, split)).map_err(Report::internal)?;
        self.lengths.push_back(bytes.len());
        file.get_mut().write_all(&bytes).map_err(cannot_hold)
    }

    fn sample(&mut self, values: &ArrayRef, row: usize) {
        self.own.seen += 1;
        let is_full = self.own.values.len() == SAMPLE_VALUES;
        let place = if is_full { self.random.u64(..self.own.seen) as usize } else { self.own.values.len() };
        if place < SAMPLE_VALUES {
            self.own.values.resize(self.own.values.len().max(place + 1), Value::Null);
            self.own.values[place] = match Value::at(values, row) {
                Value::Text(text) => text[..text.floor_char_boundary(VALUE_BYTES)].into(),
                Value::Bytes(bytes) => Value::Bytes(bytes[..bytes.len().min(VALUE_BYTES)].to_vec()),
                other => other,
            };
        }
    }

    /// Ends the input, and gives the sample for every sender.
    pub fn finish(&mut self) -> Result<Sample> {
        self.file.as_mut().map(Seek::rewind).transpose().map_err(cannot_hold)?;
        Ok(std::mem::take(&mut self.own))
    }

    /// Takes a sender's sample, and gives the bounds once all `senders` have sent theirs.
    pub fn learn(&mut self, sample: Sample, senders: usize, receivers: usize) -> Option<ArrayRef> {
        self.samples.push(sample);
        // Every sender must add up the weights in the same order.
        self.samples.sort_by_key(|sample| sample.sender);
        (self.samples.len() == senders).then(|| Value::column(&self.ty, &bounds(&self.samples, receivers)))
    }

    /// The next batch that was held, with its split.
    pub fn release(&mut self) -> Result<Option<(Batch, Option<SplitId>)>> {
        let Some((file, length)) = self.file.as_mut().zip(self.lengths.pop_front()) else { return Ok(None) };
        let mut bytes = vec![0; length];
        file.read_exact(&mut bytes).map_err(cannot_hold)?;
        postcard::from_bytes(&bytes).map(Some).map_err(Report::internal)
    }
}

/// The values that cut the samples into `ranges` equal parts.
fn bounds(samples: &[Sample], ranges: usize) -> Vec<&Value> {
    let weighted = samples
        .iter()
        .flat_map(|sample| sample.values.iter().map(|value| (value, sample.seen as f64 / sample.values.len() as f64)));
    let mut weighted = Vec::from_iter(weighted);
    weighted.sort_by(|a, b| a.0.order(b.0));
    let share = samples.iter().map(|sample| sample.seen as f64).sum::<f64>() / ranges as f64;
    let (mut bounds, mut below) = (Vec::new(), 0.0);
    for (value, weight) in weighted {
        below += weight;
        if *value != Value::Null && bounds.len() + 1 < ranges && below >= share * (bounds.len() + 1) as f64 {
            bounds.push(value);
        }
    }
    bounds
}

#[cfg(test)]
mod tests {
    use weir_record::Schema;

    use super::*;

    #[test]
    fn bounds_weigh_each_sender_by_how_much_it_saw() {
        let held = |sender, numbers: std::ops::Range<i64>| {
            let mut spool = Spool::new(&FieldPath::top(0), &Type::Int64, sender);
            let rows = Vec::from_iter(numbers.map(|n| vec![n.into()]));
            spool.hold(&Batch::from_rows(&Schema::of([("n", Type::Int64)]), &rows), None).unwrap();
            (spool.finish().unwrap(), spool)
        };
        let ((large, mut spool), (small, _)) = (held(0, 0..80_000), held(1, 80_000..90_000));
        assert!(spool.learn(small, 2, 3).is_none());
        let bounds = spool.learn(large, 2, 3).unwrap();
        assert!(matches!(Value::at(&bounds, 0), Value::Int(28_000..32_000)));
        assert!(matches!(Value::at(&bounds, 1), Value::Int(58_000..62_000)));
        assert_eq!(spool.release().unwrap().unwrap().0.rows(), 80_000);
        assert!(spool.release().unwrap().is_none());
    }
}
