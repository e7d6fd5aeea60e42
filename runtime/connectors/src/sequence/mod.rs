//! The `sequence` source: counting numbers, as fast as they are taken or at a set rate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::Int64Array;
use serde::{Deserialize, Serialize};
use weir_formats::MAX_ROWS;
use weir_options::Node;
use weir_record::{Batch, Origin, Report, Result, Schema, Type};

use crate::stored::{load, store};
use crate::{Bookmarks, Position, Read, ReadContext, Source, Split, SplitReader};

/// A split that was held back makes up for at most this long, so that it does not burst.
const CATCH_UP: Duration = Duration::from_millis(250);
/// At high rates, records gather for this long rather than wake a worker each.
const TICK: Duration = Duration::from_millis(1);

/// The numbers from one to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SequenceSource {
    schema: Schema,
    from: i64,
    to: Option<i64>,
    /// Records a second, over all splits.
    rate: Option<f64>,
    splits: usize,
}

/// One split's numbers. They are wide, since a sequence may span all of `i64`.
#[derive(Clone, Copy)]
struct Share {
    first: i128,
    step: i128,
    count: i128,
}

/// What a position holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    from: i64,
    to: Option<i64>,
    splits: usize,
    done: i128,
}

impl SequenceSource {
    pub(crate) fn parse(node: &Node, parallelism: Option<usize>) -> Result<Self> {
        let table = node.table("a sequence source", &["type", "from", "to", "rate", "event_time"])?;
        let from = table.optional("from", Node::integer)?.unwrap_or(0);
        let rate = table.optional("rate", |node| {
            let rate = node.float().or_else(|_| node.integer().map(|rate| rate as f64));
            let rate = rate.ok().filter(|rate| (1e-6..=1e12).contains(rate));
            rate.ok_or_else(|| node.expected("a number of records a second, above zero", "`1000` or `0.5`"))
        })?;
        let to = table.optional("to", |node| match node.integer()? {
            to if to < from => Err(node
                .error("`to` is less than `from`")
                .help("a sequence counts up from `from`, which is 0 by default; raise `to` or lower `from`")),
            to => Ok(to),
        })?;
        Ok(Self {
            schema: Schema::of([("value", Type::Int64)]),
            from,
            to,
            rate,
            splits: parallelism.unwrap_or(1).max(1),
        })
    }

    /// Keeps the splits that it had, whatever its parallelism is now. With one split, its end may move.
    pub(crate) fn resume(&mut self, bookmarks: &mut Bookmarks) -> Result<()> {
        for bookmark in bookmarks.values_mut() {
            let Place { from, to, splits, .. } = load(&bookmark.position.0)?;
            if from != self.from || (to != self.to && splits > 1) {
                return Err(Report::invalid("the sequence has other bounds than when the job read from it")
                    .help("put `from` and `to` back as they were, or pass `--drop-state STEP` to start it over"));
            }
            (self.splits, bookmark.ended) = (splits.max(1), false);
        }
        Ok(())
    }

    /// A bounded sequence is cut into ranges. An endless one is dealt out in turn.
    fn share(&self, split: usize) -> Share {
        let (from, split, splits) = (i128::from(self.from), split as i128, self.splits as i128);
        let total = i128::from(self.to.unwrap_or(i64::MAX)) - from + 1;
        let count = total / splits + i128::from(split < total % splits);
        match self.to {
            Some(_) => Share { first: from + total / splits * split + split.min(total % splits), step: 1, count },
            None => Share { first: from + split, step: splits, count },
        }
    }
}

impl Source for SequenceSource {
    fn describe(&self) -> String {
        match self.to {
            Some(to) => format!("sequence {} to {to}", self.from),
            None => format!("sequence from {}", self.from),
        }
    }

    fn identity(&self) -> String {
        format!("sequence from {}", self.from)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn is_bounded(&self) -> bool {
        self.to.is_some()
    }

    fn can_reject(&self) -> bool {
        false
    }

    fn splits(&self) -> Vec<Split> {
        let size = |split| self.to.and_then(|_| self.share(split).count.try_into().ok());
        (0..self.splits).map(|split| Split { name: format!("sequence {split}"), size: size(split) }).collect()
    }

    fn open(&self, split: usize, _context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let splits = self.splits as f64;
        // Splits take turns, so that a slow sequence is as even as from one split.
        let pace =
            self.rate.map(|rate| Pace { rate: rate / splits, due: 1.0 - split as f64 / splits, at: Instant::now() });
        let done = from.map_or(Ok(0), |from| load(&from.0).map(|place: Place| place.done))?;
        let place = Place { from: self.from, to: self.to, splits: self.splits, done };
        Ok(Box::new(Reader { share: self.share(split), place, pace }))
    }
}

/// How many records are due at a rate.
struct Pace {
    rate: f64,
    due: f64,
    /// When `due` was worked out.
    at: Instant,
}

impl Pace {
    /// Takes at most `wanted` of the records that are due, or says how long it is until one is.
    fn take(&mut self, wanted: usize, now: Instant) -> Result<usize, Duration> {
        let most = 1.0 + self.rate * CATCH_UP.as_secs_f64();
        self.due = (self.due + (now - self.at).as_secs_f64() * self.rate).min(most);
        self.at = now;
        let least = (self.rate * TICK.as_secs_f64()).floor().clamp(1.0, wanted as f64);
        if self.due < least {
            return Err(Duration::from_secs_f64((least - self.due) / self.rate));
        }
        let taken = wanted.min(self.due as usize);
        self.due -= taken as f64;
        Ok(taken)
    }
}

struct Reader {
    share: Share,
    place: Place,
    pace: Option<Pace>,
}

impl SplitReader for Reader {
    fn read(&mut self) -> Result<Read> {
        let wanted = (self.share.count - self.place.done).clamp(0, MAX_ROWS as i128) as usize;
        if wanted == 0 {
            return Ok(Read::Finished);
        }
        let rows = match self.pace.as_mut().map_or(Ok(wanted), |pace| pace.take(wanted, Instant::now())) {
            Ok(rows) => rows,
            Err(wait) => return Ok(Read::Pending(Some(wait))),
        };
        let (first, step) = ((self.share.first + self.place.done * self.share.step) as i64, self.share.step as i64);
        let value = move |row: usize| first + row as i64 * step;
        self.place.done += rows as i128;
        let mut batch = Batch::new(rows, vec![Arc::new(Int64Array::from(Vec::from_iter((0..rows).map(value))))]);
        batch.origin = Some(Origin::new(move |row: usize| format!("sequence value {}", value(row))));
        Ok(Read::Records(batch, Vec::new()))
    }

    fn position(&self) -> Position {
        Position(store(&self.place))
    }

    fn progress(&self) -> u64 {
        self.place.done as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_holds_and_does_not_burst_after_a_stall() {
        let start = Instant::now();
        let mut pace = Pace { rate: 100.0, due: 1.0, at: start };
        assert_eq!(pace.take(MAX_ROWS, start), Ok(1));
        assert_eq!(pace.take(MAX_ROWS, start), Err(Duration::from_millis(10)));
        assert_eq!(pace.take(MAX_ROWS, start + Duration::from_millis(105)), Ok(10));
        assert_eq!(pace.take(MAX_ROWS, start + Duration::from_secs(60)), Ok(26));
    }
}
