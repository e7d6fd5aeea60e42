//! A table's keys, and which of them have changed since it was last frozen.

use std::ops::Range;

use arrow_array::ArrayRef;
use weir_record::{Batch, Keys, Result};

use crate::frozen::{self, Frozen, PART_ROWS, Section};
use crate::index::Index;
use crate::store::Move;

const IN_USE: u8 = 1;
const CHANGED: u8 = 2;
/// A freeze has taken it, so its removal must be frozen too.
const WAS_FROZEN: u8 = 4;

pub struct KeySpace {
    index: Index,
    flags: Vec<u8>,
    removed: Keys,
}

impl KeySpace {
    pub fn new() -> Self {
        Self { index: Index::new(), flags: Vec::new(), removed: Keys::default() }
    }

    pub fn capacity(&self) -> usize {
        self.index.capacity()
    }

    pub fn count(&self) -> usize {
        self.index.count()
    }

    pub fn key(&self, key: u32) -> &[u8] {
        self.index.key(key)
    }

    #[inline(always)]
    pub fn read(&self, key: u32) -> (&[u8], usize) {
        self.index.read(key)
    }

    /// See [`Index::resolve`]. A new key must then be changed, or [released](KeySpace::release).
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>, add: bool) {
        let before = self.index.count();
        self.index.resolve(keys, numbers, add);
        if self.index.count() > before {
            self.flags.resize(self.index.capacity(), 0);
            numbers.iter().for_each(|&key| self.flags[key as usize] |= IN_USE);
        }
    }

    #[inline]
    pub fn change(&mut self, key: u32) {
        self.flags[key as usize] |= CHANGED;
    }

    /// Removes a key that holds nothing, unless that has been done.
    pub fn release(&mut self, key: u32) {
        let flags = std::mem::take(&mut self.flags[key as usize]);
        if flags & WAS_FROZEN != 0 {
            self.removed.push(self.index.key(key));
        }
        if flags & IN_USE != 0 {
            self.index.remove(key);
        }
    }

    /// Starts a frozen copy with the removed keys, and gives the keys whose contents must follow.
    ///
    /// Once half of them have changed it gives all, which costs little more and makes earlier copies needless.
    pub fn freeze(&mut self, watermark: i64) -> (Frozen, Vec<u32>) {
        let removed = std::mem::take(&mut self.removed);
        let changed = self.flags.iter().filter(|&flags| flags & CHANGED != 0).count();
        let is_whole = 2 * (changed + removed.packed().len()) >= self.count();
        let removed = Vec::from_iter((0..removed.packed().len()).filter(|_| !is_whole).map(|at| removed.bytes(at)));
        let part = |keys: &[&[u8]]| (Section::Removed, Batch::new(keys.len(), vec![frozen::bytes_column(keys.iter())]));
        let frozen = Frozen { watermark, is_whole, parts: removed.chunks(PART_ROWS).map(part).collect() };

        let wanted = if is_whole { CHANGED | WAS_FROZEN } else { CHANGED };
        let taken = self.flags.iter_mut().zip(0..).filter(|(flags, _)| **flags & wanted != 0).map(|(flags, key)| {
            *flags = IN_USE | WAS_FROZEN;
            key
        });
        (frozen, taken.collect())
    }

    /// A part of a frozen copy, with a row for each of `keys`.
    pub fn part(&self, keys: impl ExactSizeIterator<Item = u32>, columns: impl IntoIterator<Item = ArrayRef>) -> Batch {
        let (rows, keys) = (keys.len(), frozen::bytes_column(keys.map(|key| self.index.key(key))));
        Batch::new(rows, [keys].into_iter().chain(columns).collect())
    }

    /// The rows of a frozen part whose keys are in `groups`, each after its key's number here.
    pub fn adopt(&mut self, part: &Batch, groups: &Range<u32>) -> Result<Vec<Move>> {
        let (mut all, mut owned, mut rows) = (Keys::default(), Keys::default(), Vec::new());
        frozen::bytes(part, 0)?.iter().for_each(|key| all.push(key.unwrap_or_default()));
        for (row, _) in all.groups().enumerate().filter(|(_, group)| groups.contains(group)) {
            owned.push(all.bytes(row));
            rows.push(row as u32);
        }
        let mut keys = Vec::new();
        self.resolve(&owned, &mut keys, true);
        keys.iter().for_each(|&key| self.flags[key as usize] = IN_USE | WAS_FROZEN);
        Ok(keys.into_iter().zip(rows).collect())
    }

    /// Removes a key that a frozen copy says is gone, which the next freeze then need not say again.
    pub fn forget(&mut self, key: u32) {
        self.flags[key as usize] &= !WAS_FROZEN;
        self.release(key);
    }
}
