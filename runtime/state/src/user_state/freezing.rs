//! A process function's state as rows, and back.

use arrow_array::ArrayRef;
use weir_record::threads::lock;
use weir_record::{Batch, Edit, Report, Result};

use super::{Timers, UserState};
use crate::agenda::NEVER;
use crate::cold::Dues;
use crate::frozen::{self, PART_BYTES, PART_ROWS, Part, Rows, Section};
use crate::key_space::KeySpace;
use crate::keyed::Contents;
use crate::layout::Layout;
use crate::store::Move;
use crate::tier::Tier;
use crate::usage::{Bytes, Usage};

/// Rows of an index and some bytes, cut into parts as they come.
struct Cutter {
    section: Section,
    done: Vec<Rows>,
    keys: Vec<u32>,
    indices: Vec<i64>,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    /// Whether a row was left out, because no column can hold it.
    has_overflowed: bool,
}

impl Cutter {
    fn new(section: Section) -> Self {
        let (done, keys, indices, bytes) = Default::default();
        Self { section, done, keys, indices, bytes, offsets: vec![0], has_overflowed: false }
    }

    /// Adds a row whose bytes are those of `pieces`.
    #[inline]
    fn push(&mut self, key: u32, index: usize, pieces: [&[u8]; 2]) {
        let Ok(end) = i32::try_from(self.bytes.len() + pieces[0].len() + pieces[1].len()) else {
            self.has_overflowed = true;
            return;
        };
        self.keys.push(key);
        self.indices.push(index as i64);
        pieces.into_iter().filter(|piece| !piece.is_empty()).for_each(|piece| self.bytes.extend_from_slice(piece));
        self.offsets.push(end);
        if self.keys.len() == PART_ROWS || self.bytes.len() >= PART_BYTES {
            self.cut();
        }
    }

    fn cut(&mut self) {
        let Self { section, mut done, keys, indices, bytes, offsets, has_overflowed } =
            std::mem::replace(self, Self::new(self.section));
        let columns = vec![frozen::integer_column(indices), frozen::offset_column(offsets, bytes)];
        done.extend((!keys.is_empty()).then_some(Rows { section, keys, columns }));
        (self.done, self.has_overflowed) = (done, has_overflowed);
    }

    fn finish(mut self) -> Result<Vec<Rows>> {
        if self.has_overflowed {
            return Err(Report::failed("a key's state is too large to store: one list or value may take 2 GiB")
                .help("have the function clear what it no longer needs, or keep the items in a map"));
        }
        self.cut();
        Ok(self.done)
    }
}

impl UserState {
    /// Makes each of these rows' edits: an entry to put, or if it is empty a state to clear.
    fn put_entries(&mut self, columns: &[ArrayRef], moves: impl Iterator<Item = Move>, is_keyed: bool) -> Result<()> {
        let (states, data) = (frozen::integers(columns, 0)?, frozen::bytes(columns, 1)?);
        let mut holders = lock(&self.holders);
        for (key, row) in moves.map(|(key, row)| (key as usize, row as usize)) {
            let holder = holders.get_mut(states[row] as usize).filter(|holder| holder.is_keyed() == is_keyed);
            let edit = if data.value(row).is_empty() { Edit::Clear } else { Edit::Put };
            holder.ok_or_else(frozen::other_type)?.edit(key, edit, data.value(row));
        }
        Ok(())
    }
}

/// A key's row has its deadline; an entry's has its state's index and its bytes; a timer's has its domain and its time.
impl Contents for UserState {
    fn own_layout(&self) -> Layout {
        Layout::User(self.states.clone())
    }

    fn space(&self) -> (&KeySpace, &Tier) {
        (&self.keys, &self.tier)
    }

    fn space_mut(&mut self) -> (&mut KeySpace, &mut Tier) {
        (&mut self.keys, &mut self.tier)
    }

    fn usage(&self) -> Usage {
        let holders: Bytes = lock(&self.holders).iter().map(|holder| holder.bytes()).sum();
        let timers: Bytes = self.timers.iter().map(Timers::bytes).sum();
        let all = self.keys.bytes() + holders + timers + self.lifetimes.bytes() + Bytes::of(&self.slots);
        all.usage(self.keys.count(), self.keys.capacity())
    }

    fn grow(&mut self) {
        let keys = self.keys.capacity();
        lock(&self.holders).iter_mut().for_each(|holder| holder.grow_to(keys));
        self.slots.resize(keys, 0);
    }

    fn shrink(&mut self) {
        lock(&self.holders).iter_mut().for_each(|holder| holder.shrink());
        (self.timers, self.slots) = Default::default();
        self.lifetimes.shrink();
    }

    fn copy(&self, keys: &[u32]) -> Result<Vec<Rows>> {
        let (holders, mut entries, mut timers) =
            (lock(&self.holders), Cutter::new(Section::Entries), Cutter::new(Section::Timers));
        holders.iter().for_each(|holder| holder.fetch(keys));
        self.timers.iter().for_each(|timers| timers.fetch(keys));
        for &key in keys {
            for (state, holder) in holders.iter().enumerate().filter(|(_, holder)| holder.is_keyed()) {
                holder.visit(key as usize, |pieces| entries.push(key, state, pieces));
            }
            for (domain, all) in self.timers.iter().enumerate() {
                all.visit(key, |time| timers.push(key, domain, [&time.to_le_bytes(), &[]]));
            }
        }
        let own = Rows { section: Section::Keys, keys: keys.into(), columns: vec![self.lifetimes.column(keys)] };
        Ok([own].into_iter().chain(entries.finish()?).chain(timers.finish()?).collect())
    }

    fn put(&mut self, section: Section, columns: &[ArrayRef], moves: Vec<Move>) -> Result<()> {
        match section {
            Section::Keys => self.lifetimes.put(columns, &moves),
            Section::Timers => {
                let (domains, times) = (frozen::integers(columns, 0)?, frozen::bytes(columns, 1)?);
                moves.into_iter().try_for_each(|(key, row)| {
                    let timers = self.timers.get_mut(domains[row as usize] as usize);
                    let (timers, time) =
                        timers.zip(times.value(row as usize).try_into().ok()).ok_or_else(frozen::other_type)?;
                    timers.set(key, i64::from_le_bytes(time), true);
                    Ok(())
                })
            }
            _ => self.put_entries(columns, moves.into_iter(), true),
        }
    }

    fn clear(&mut self, keys: &[u32]) {
        for holder in lock(&self.holders).iter_mut().filter(|holder| holder.is_keyed()) {
            keys.iter().for_each(|&key| holder.edit(key as usize, Edit::Clear, &[]));
        }
        self.timers.iter_mut().for_each(|timers| timers.clear(keys));
        self.lifetimes.clear(keys);
    }

    fn dues(&self, key: u32) -> Dues {
        let [event, clock] = self.timers.each_ref().map(|it| it.first(key).map_or(NEVER, |time| time.min(NEVER - 1)));
        [event, clock, self.lifetimes.deadline(key)]
    }

    fn freeze_broadcast(&mut self, is_whole: bool) -> Result<Vec<Part>> {
        let mut rows = Cutter::new(Section::Broadcast);
        if std::mem::take(&mut self.broadcast_has_changed) || is_whole {
            for (state, holder) in lock(&self.holders).iter().enumerate().filter(|(_, holder)| !holder.is_keyed()) {
                // An empty entry stands for clearing the map, so that this copy replaces an earlier one.
                rows.push(0, state, [&[], &[]]);
                holder.visit(0, |pieces| rows.push(0, state, pieces));
            }
        }
        Ok(rows.finish()?.into_iter().map(|rows| (rows.section, Batch::new(rows.keys.len(), rows.columns))).collect())
    }

    fn restore_broadcast(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = frozen::integers(columns, 0)?.len() as u32;
        self.put_entries(columns, (0..rows).map(|row| (0, row)), false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_no_column_can_hold_is_an_error() {
        // Its pages are never touched, and so take no memory.
        let (mut rows, list) = (Cutter::new(Section::Entries), vec![0; 1 << 31]);
        rows.push(0, 0, [&list, &[]]);
        (1..=PART_ROWS as u32).for_each(|key| rows.push(key, 0, [&[1], &[]]));
        assert!(rows.finish().is_err());
    }
}
