//! A time to live: when each key's state runs out.

use std::sync::LazyLock;

use arrow_array::ArrayRef;
use weir_record::Result;

use crate::agenda::Agenda;
use crate::frozen;
use crate::store::Move;
use crate::usage::Bytes;

/// The deadline of a key that has no state.
pub const NO_DEADLINE: i64 = i64::MAX;

/// A record or timer that is about to see its key's state.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// The key's number.
    pub key: u32,
    /// The time from which a change that it makes would count.
    pub time: i64,
    /// The watermark as it happens.
    pub watermark: i64,
}

#[derive(Default)]
pub struct Lifetimes {
    ttl: Option<i64>,
    deadlines: Vec<i64>,
    agenda: Agenda,
}

impl Lifetimes {
    pub fn new(ttl: Option<i64>) -> Self {
        Self { ttl, ..Self::default() }
    }

    pub fn bytes(&self) -> Bytes {
        Bytes::of(&self.deadlines) + self.agenda.bytes()
    }

    /// Gives back its memory, once no key has a deadline.
    pub fn shrink(&mut self) {
        *self = Self::new(self.ttl);
    }

    /// The deadlines of these keys.
    pub fn column(&self, keys: &[u32]) -> ArrayRef {
        // Fresh memory is most of what a freeze costs, so tables without deadlines share one column.
        static NONE: LazyLock<ArrayRef> = LazyLock::new(|| frozen::integer_column([NO_DEADLINE; frozen::PART_ROWS]));
        match self.deadlines.is_empty() && keys.len() <= NONE.len() {
            true => NONE.slice(0, keys.len()),
            false => frozen::integer_column(keys.iter().map(|&key| self.deadline(key))),
        }
    }

    /// Sets deadlines from the first of `columns`.
    pub fn put(&mut self, columns: &[ArrayRef], moves: &[Move]) -> Result<()> {
        let deadlines = frozen::integers(columns, 0)?;
        moves.iter().for_each(|&(key, row)| self.set_deadline(key, deadlines[row as usize]));
        Ok(())
    }

    /// Drops the deadlines of keys that leave.
    pub fn clear(&mut self, keys: &[u32]) {
        keys.iter().for_each(|&key| self.set_deadline(key, NO_DEADLINE));
        self.agenda.withdraw(keys);
    }

    pub fn deadline(&self, key: u32) -> i64 {
        self.deadlines.get(key as usize).copied().unwrap_or(NO_DEADLINE)
    }

    pub fn set_deadline(&mut self, key: u32, deadline: i64) {
        if self.ttl.is_some() && deadline != self.deadline(key) {
            self.deadlines.resize(self.deadlines.len().max(key as usize + 1), NO_DEADLINE);
            self.deadlines[key as usize] = deadline;
            if deadline != NO_DEADLINE {
                self.agenda.schedule(key, deadline);
            }
        }
    }

    /// A key's state was changed at `time`. An earlier time than before does not shorten its life.
    pub fn renew(&mut self, key: u32, time: i64) {
        let (Some(ttl), old) = (self.ttl, self.deadline(key)) else { return };
        let new = time.saturating_add(ttl).min(NO_DEADLINE - 1);
        self.set_deadline(key, if old == NO_DEADLINE { new } else { old.max(new) });
    }

    pub fn next(&self) -> Option<i64> {
        self.agenda.next()
    }

    /// A key whose state has run out by `watermark`, and must now be dropped.
    pub fn pop_expired(&mut self, watermark: i64) -> Option<u32> {
        loop {
            let (_, key) = self.agenda.pop(watermark)?;
            match self.deadline(key) {
                NO_DEADLINE => {}
                deadline if deadline > watermark => self.agenda.schedule(key, deadline),
                _ => return Some(key),
            }
        }
    }

    /// How many of the visits can be made at once, and the keys whose state must be dropped first. They end where it
    /// would depend on an earlier one's outcome whether a key's state is still there.
    pub fn plan(&self, visits: impl Iterator<Item = Visit>) -> (usize, Vec<u32>) {
        let ttl = self.ttl.unwrap_or(0);
        let (mut earliest, mut expired, mut count) = (std::collections::HashMap::new(), Vec::new(), 0);
        for Visit { key, time, watermark } in visits {
            let (stored, own) = (self.deadline(key), time.saturating_add(ttl));
            match earliest.get_mut(&key) {
                Some(deadline) if *deadline <= watermark => break,
                Some(deadline) => *deadline = own.min(*deadline),
                None if stored != NO_DEADLINE && stored <= watermark => {
                    expired.push(key);
                    earliest.insert(key, own);
                }
                None => drop(earliest.insert(key, stored.min(own))),
            }
            count += 1;
        }
        (count, expired)
    }
}
