//! A table's keys in memory, and which of them have changed since it was last frozen.

use std::ops::Range;

use weir_record::{Batch, KEY_GROUPS, Keys, Result};

use crate::buckets::Buckets;
use crate::frozen::{self, PART_ROWS, Part, Rows, Section};
use crate::index::{AT_ONCE, Index};
use crate::sweep::Sweep;
use crate::usage::Bytes;

const IN_USE: u8 = 1;
const CHANGED: u8 = 2;
/// A freeze has taken it, so its removal must be frozen too.
const WAS_FROZEN: u8 = 4;
/// It has been sought again since the sweep last passed, and so is spared once.
const IS_WANTED: u8 = 8;

pub struct KeySpace {
    index: Index,
    flags: Vec<u8>,
    removed: Keys,
    /// Kept only from the first time that keys must leave memory.
    sweep: Option<Sweep>,
}

impl KeySpace {
    pub fn new() -> Self {
        Self { index: Index::new(), flags: Vec::new(), removed: Keys::default(), sweep: None }
    }

    pub fn capacity(&self) -> usize {
        self.index.capacity()
    }

    pub fn count(&self) -> usize {
        self.index.count()
    }

    pub fn bytes(&self) -> Bytes {
        let sweep = Bytes { slots: size_of::<u16>() * self.capacity(), heap: 0 };
        self.index.bytes() + Bytes::of(&self.flags) + sweep.and_heap(self.removed_bytes())
    }

    /// The bytes of the removed keys that wait to be frozen.
    pub fn removed_bytes(&self) -> usize {
        self.removed.size()
    }

    /// Gives back its memory, once it has no key.
    pub fn shrink(&mut self) {
        (self.index, self.flags) = (Index::new(), Vec::new());
        self.sweep.iter_mut().for_each(Sweep::shrink);
    }

    pub fn key(&self, key: u32) -> &[u8] {
        self.index.key(key)
    }

    #[inline(always)]
    pub fn read(&self, key: u32) -> (&[u8], usize) {
        self.index.read(key)
    }

    #[inline]
    pub fn group(&self, key: u32) -> u16 {
        self.sweep.as_ref().map_or_else(|| self.index.group(key) as u16, |sweep| sweep.group(key))
    }

    /// See [`Index::resolve`]. A new key must then be changed, or [released](KeySpace::release). Once keys have left
    /// memory, this gives the new ones, which may be among them.
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>, add: bool) -> Vec<u32> {
        let (before, mut new) = (self.index.count(), Vec::new());
        self.index.resolve(keys, numbers, add);
        self.flags.resize(self.index.capacity(), 0);
        if let Some(sweep) = self.sweep.as_mut().filter(|_| add) {
            for &key in numbers.iter() {
                let flags = &mut self.flags[key as usize];
                new.extend((*flags == 0).then_some(key));
                *flags |= if *flags == 0 { IN_USE } else { IS_WANTED };
            }
            new.iter().for_each(|&key| sweep.add(key, self.index.group(key)));
        } else if self.index.count() > before {
            numbers.iter().for_each(|&key| self.flags[key as usize] |= IN_USE);
        }
        new
    }

    #[inline]
    pub fn change(&mut self, key: u32) {
        self.flags[key as usize] |= CHANGED;
    }

    pub fn has_changed(&self, key: u32) -> bool {
        self.flags[key as usize] & CHANGED != 0
    }

    /// What a key holds has come from a frozen copy, or from disk.
    #[inline]
    pub fn set_frozen(&mut self, key: u32) {
        self.flags[key as usize] |= WAS_FROZEN;
    }

    pub fn was_frozen(&self, key: u32) -> bool {
        self.flags[key as usize] & WAS_FROZEN != 0
    }

    pub fn is_in_use(&self, key: u32) -> bool {
        self.flags[key as usize] & IN_USE != 0
    }

    /// Removes a key that holds nothing, unless that has been done.
    pub fn release(&mut self, key: u32) {
        if self.was_frozen(key) {
            self.removed.push(self.index.key(key));
        }
        self.drop_key(key);
    }

    /// Removes keys without the next freeze saying so: they are on disk, or a frozen copy has said it already.
    pub fn forget(&mut self, keys: &[u32]) {
        for keys in keys.chunks(AT_ONCE) {
            self.index.fetch(keys);
            keys.iter().for_each(|&key| self.drop_key(key));
        }
    }

    #[inline]
    fn drop_key(&mut self, key: u32) {
        if std::mem::take(&mut self.flags[key as usize]) & IN_USE != 0 {
            self.index.remove(key);
            self.sweep.iter_mut().for_each(|sweep| sweep.remove(key));
        }
    }

    /// The next keys to leave memory, by group. There are about `count`, less those that are spared.
    pub fn pick_victims(&mut self, count: usize) -> Vec<u32> {
        let Self { index, flags, sweep, .. } = self;
        let sweep = sweep.get_or_insert_with(|| {
            let (mut sweep, in_use) = (Sweep::new(), (0..).zip(flags.iter()).filter(|(_, flags)| **flags != 0));
            in_use.for_each(|(key, _)| sweep.add(key, index.group(key)));
            sweep
        });
        let mut keys = sweep.next(count);
        keys.retain(|&key| {
            let flags = &mut flags[key as usize];
            std::mem::replace(flags, *flags & !IS_WANTED) & IS_WANTED == 0
        });
        self.by_group(keys)
    }

    /// Whether so many keys have changed or gone that freezing all costs little more, and makes earlier copies needless.
    pub fn has_mostly_changed(&self) -> bool {
        let count = |chunk: &[u8]| usize::from(chunk.iter().map(|flags| flags & CHANGED).sum::<u8>() / CHANGED);
        2 * (self.flags.chunks(64).map(count).sum::<usize>() + self.removed.packed().len()) >= self.count()
    }

    /// The keys that have changed, or all if `is_whole`. They count as frozen from now on.
    pub fn take_changed(&mut self, is_whole: bool) -> Vec<u32> {
        let (wanted, mut keys) = (if is_whole { CHANGED | WAS_FROZEN } else { CHANGED }, Vec::new());
        for (chunk, first) in self.flags.chunks_mut(8).zip((0..).step_by(8)) {
            let padded = || std::array::from_fn(|at| chunk.get(at).copied().unwrap_or(0));
            let word = u64::from_le_bytes(chunk.first_chunk().copied().unwrap_or_else(padded));
            let mut bits = word & u64::from_le_bytes([wanted; 8]);
            while bits != 0 {
                let at = bits.trailing_zeros() / 8;
                chunk[at as usize] = chunk[at as usize] & !CHANGED | WAS_FROZEN;
                keys.push(first + at);
                bits &= !(0xff << (8 * at));
            }
        }
        self.by_group(keys)
    }

    /// The keys that have been removed since this was last called.
    pub fn take_removed(&mut self) -> Result<Vec<Part>> {
        let removed = std::mem::take(&mut self.removed);
        let rows = match self.sweep {
            Some(_) => Vec::from_iter(by_group(&Vec::from_iter(removed.groups().map(|it| it as u16))).indices()),
            None => Vec::from_iter(0..removed.packed().len()),
        };
        let column = |rows: &[usize]| {
            frozen::bytes_column(rows.iter().map(|&row| removed.bytes(row)).map(|key| (key, key.len())))
        };
        rows.chunks(PART_ROWS).map(|rows| Ok((Section::Removed, Batch::new(rows.len(), vec![column(rows)?])))).collect()
    }

    /// Drops the removed keys, of which a whole copy need say nothing.
    pub fn clear_removed(&mut self) {
        self.removed = Keys::default();
    }

    /// Once a table has outgrown memory, so will its checkpoints, which are then merged a few groups at a time.
    fn by_group(&self, keys: Vec<u32>) -> Vec<u32> {
        let Some(sweep) = &self.sweep else { return keys };
        by_group(&Vec::from_iter(keys.iter().map(|&key| sweep.group(key)))).indices().map(|at| keys[at]).collect()
    }

    /// Rows as a part of a frozen copy.
    pub fn part(&self, Rows { section, keys, columns }: Rows) -> Result<Part> {
        let own = frozen::bytes_column(keys.iter().map(|&key| self.index.read(key)))?;
        Ok((section, Batch::new(keys.len(), [own].into_iter().chain(columns).collect())))
    }
}

fn by_group(groups: &[u16]) -> Buckets {
    Buckets::new(groups.iter().map(|&group| group.into()), KEY_GROUPS as usize)
}

/// The keys of a frozen part that are in `groups`, and their rows.
///
/// # Errors
/// If its first column holds no keys.
pub fn owned_keys(part: &Batch, groups: &Range<u32>) -> Result<(Keys, Vec<u32>)> {
    let (column, mut keys, mut rows) = (frozen::bytes(part.columns(), 0)?, Keys::default(), Vec::new());
    for (row, span) in (0..).zip(column.value_offsets().windows(2)) {
        if keys.push_if_in(&column.value_data()[span[0] as usize..], (span[1] - span[0]) as usize, groups) {
            rows.push(row);
        }
    }
    Ok((keys, rows))
}
