//! Hands out one split's records in portions, and knows at any time where to go on after a restore.
//!
//! A reader has a position only between its batches, so a bookmark is a position and the records dealt with since.

use std::time::{Duration, Instant};

use weir_connectors::{Bookmark, Hush, Read, Rejected, SplitReader};
use weir_record::{Batch, Result};

use crate::exchange::DELAY;

/// An open split.
pub struct Portions {
    reader: Box<dyn SplitReader>,
    pub bookmark: Bookmark,
    /// How many of the reader's next records were dealt with before it was opened.
    to_skip: u64,
    /// What is left of the reader's last batch.
    rest: Option<Records>,
}

type Records = (Batch, Vec<Rejected>);

fn count((good, bad): &Records) -> usize {
    good.rows() + bad.len()
}

/// The first `records`, good or bad, and the rest if there are any.
fn cut(all: Records, records: usize) -> (Records, Option<Records>) {
    if records >= count(&all) {
        return (all, None);
    }
    let (batch, mut bad) = all;
    let first_bad = bad.iter().enumerate().take_while(|(earlier, bad)| bad.after + earlier < records).count();
    let (mut later, rows) = (bad.split_off(first_bad), records - first_bad);
    later.iter_mut().for_each(|bad| bad.after -= rows);
    let (head, tail) = batch.split_at(rows);
    ((head, bad), Some((tail.unwrap_or_default(), later)))
}

impl Portions {
    /// `reader` stands at a bookmark's position, of whose records `skip` have been dealt with.
    pub fn new(reader: Box<dyn SplitReader>, skip: u64) -> Self {
        Self {
            bookmark: Bookmark { position: reader.position(), skip, ended: false },
            reader,
            to_skip: skip,
            rest: None,
        }
    }

    pub fn progress(&self) -> u64 {
        self.reader.progress()
    }

    pub fn hush(&self) -> Hush {
        self.reader.hush()
    }

    pub fn take_tombstones(&mut self) -> u64 {
        self.reader.take_tombstones()
    }

    pub fn wind_down(&mut self) -> bool {
        self.reader.wind_down()
    }

    /// At most `most` records, good or bad, if the reader lets its batches be cut.
    pub fn read(&mut self, most: usize) -> Result<Read> {
        if let Some(read) = self.reader.read_whole(most).transpose()? {
            let ended = matches!(read, Read::Finished);
            self.bookmark = Bookmark { position: self.reader.position(), skip: 0, ended };
            return Ok(read);
        }
        let records = loop {
            if let Some(rest) = self.rest.take() {
                break rest;
            }
            match self.reader.read()? {
                Read::Records(good, bad) if self.to_skip > 0 => {
                    let (skipped, rest) = cut((good, bad), self.to_skip as usize);
                    (self.to_skip, self.rest) = (self.to_skip - count(&skipped) as u64, rest);
                }
                Read::Records(good, bad) => break (good, bad),
                Read::Finished => {
                    self.bookmark = Bookmark { position: self.reader.position(), skip: 0, ended: true };
                    return Ok(Read::Finished);
                }
                pending => return Ok(pending),
            }
        };
        let (portion, rest) = cut(records, most);
        match rest {
            Some(_) => self.bookmark.skip += count(&portion) as u64,
            None => (self.bookmark.position, self.bookmark.skip) = (self.reader.position(), 0),
        }
        self.rest = rest;
        Ok(Read::Records(portion.0, portion.1))
    }
}

/// How many records make a portion: all that a reader gives, unless they take so long that a barrier would wait.
pub struct Appetite {
    records: usize,
    /// A bound from further on. While credit lasts, a portion seems to take no time at all.
    pub most: Option<usize>,
    /// When the last portion was handed out, and its size.
    last: Option<(Instant, usize)>,
}

impl Appetite {
    pub fn new() -> Self {
        Self { records: 8, most: None, last: None }
    }

    pub fn served(&mut self, records: usize) {
        self.last = Some((Instant::now(), records));
    }

    /// The last portion has been dealt with.
    pub fn next(&mut self) -> usize {
        if let Some((since, records)) = self.last.take() {
            self.records = match since.elapsed() {
                took if took > DELAY => (records as f64 * DELAY.div_duration_f64(took)) as usize + 1,
                took if took > DELAY / 2 => self.records,
                took => self.records.max(records * if took < Duration::from_millis(5) { 8 } else { 2 }),
            };
        }
        self.most.map_or(self.records, |most| most.clamp(1, self.records))
    }
}

#[cfg(test)]
mod tests {
    use weir_connectors::Position;
    use weir_record::{Schema, Type, Value};

    use super::*;

    /// Gives 0 to 199 in batches of random sizes. Multiples of 3 or 7 are bad.
    struct Numbers(u8, fastrand::Rng);

    impl SplitReader for Numbers {
        fn read(&mut self) -> Result<Read> {
            let (numbers, mut good, mut bad) = (self.0..(self.0 + self.1.u8(1..20)).min(200), Vec::new(), Vec::new());
            self.0 = numbers.end;
            for number in numbers.clone() {
                let (position, message) = Default::default();
                match number % 3 * (number % 7) {
                    0 => bad.push(Rejected { after: good.len(), position, message, help: None, raw: vec![number] }),
                    _ => good.push(vec![Value::Int(number.into())]),
                }
            }
            let good = Batch::from_rows(&Schema::of([("n", Type::Int64)]), &good);
            Ok(if numbers.is_empty() { Read::Finished } else { Read::Records(good, bad) })
        }

        fn position(&self) -> Position {
            Position(vec![self.0])
        }

        fn progress(&self) -> u64 {
            0
        }
    }

    #[test]
    fn each_record_comes_once_and_in_order_however_often_the_split_is_opened_again() {
        for seed in 0..50 {
            let (mut random, mut seen) = (fastrand::Rng::with_seed(seed), Vec::new());
            let mut portions = Portions::new(Box::new(Numbers(0, random.fork())), 0);
            while let Read::Records(good, bad) = portions.read(random.usize(1..12)).unwrap() {
                let mut own = good.to_rows().concat();
                bad.iter().rev().for_each(|bad| own.insert(bad.after, Value::Int(bad.raw[0].into())));
                seen.extend(own);
                if random.bool() {
                    let Bookmark { position, skip, .. } = portions.bookmark;
                    portions = Portions::new(Box::new(Numbers(position.0[0], random.fork())), skip);
                }
            }
            assert_eq!(seen, Vec::from_iter((0..200).map(Value::Int)));
        }
    }
}
