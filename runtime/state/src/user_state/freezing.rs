//! A process function's state as rows, and back.

use std::ops::Range;

use weir_record::{Batch, Edit, Result};

use super::UserState;
use super::holder::lock;
use crate::frozen::{self, Frozen, PART_ROWS, Part, Section};
use crate::spans::Spans;

impl UserState {
    /// Copies keys out: each with its deadline, then each entry with its state's index, then each timer with its domain.
    pub fn freeze(&mut self, watermark: i64) -> Frozen {
        let (mut frozen, keys) = self.keys.freeze(watermark);
        let holders = lock(&self.holders);
        let (mut entries, mut timers) = (Vec::new(), Vec::new());
        for &key in &keys {
            for (state, holder) in (0..).zip(holders.iter()).filter(|(_, holder)| holder.is_keyed()) {
                entries.extend(holder.entries(key as usize).into_iter().map(|entry| (key, state, entry)));
            }
            for (domain, own) in
                (0..).zip(&self.timers).filter_map(|(at, all)| Some((at, all.by_key.get(key as usize)?)))
            {
                own.visit(i64::MIN, i64::MAX, |timer| timers.push((key, domain, timer.end.to_le_bytes().to_vec())));
            }
        }
        for keys in keys.chunks(PART_ROWS).map(|keys| keys.iter().copied()) {
            let deadlines = frozen::integer_column(keys.clone().map(|key| self.lifetimes.deadline(key)));
            frozen.parts.push((Section::Keys, self.keys.part(keys, [deadlines])));
        }
        let columns = |rows: &[(u32, i64, Vec<u8>)]| {
            [frozen::integer_column(rows.iter().map(|row| row.1)), frozen::bytes_column(rows.iter().map(|row| &row.2))]
        };
        for (section, rows) in [(Section::Entries, entries), (Section::Timers, timers)] {
            let part = |rows: &[(u32, _, _)]| (section, self.keys.part(rows.iter().map(|row| row.0), columns(rows)));
            frozen.parts.extend(rows.chunks(PART_ROWS).map(part));
        }
        if std::mem::take(&mut self.broadcast_has_changed) || frozen.is_whole {
            let shared = (0..).zip(holders.iter()).filter(|(_, holder)| !holder.is_keyed());
            // An empty entry stands for clearing the map, so that this copy replaces an earlier one.
            let rows = shared.flat_map(|(state, holder)| {
                [Vec::new()].into_iter().chain(holder.entries(0)).map(move |entry| (0, state, entry))
            });
            let part = |rows: &[_]| (Section::Broadcast, Batch::new(rows.len(), columns(rows).into()));
            frozen.parts.extend(Vec::from_iter(rows).chunks(PART_ROWS).map(part));
        }
        frozen
    }

    /// Takes over the frozen keys that are in `groups`, and the broadcast state.
    ///
    /// # Errors
    /// If they have states that this function lacks.
    pub fn restore(&mut self, (section, part): &Part, groups: Range<u32>) -> Result<()> {
        let is_keyed = *section != Section::Broadcast;
        let rows = if is_keyed {
            self.keys.adopt(part, &groups)?
        } else {
            (0..part.rows() as u32).map(|row| (0, row)).collect()
        };
        self.grow();
        for (key, row) in rows.into_iter().map(|(key, row)| (key, row as usize)) {
            if let Section::Removed | Section::Keys = section {
                self.clear_state(key);
                self.timers
                    .iter_mut()
                    .filter_map(|timers| timers.by_key.get_mut(key as usize))
                    .for_each(|own| *own = Spans::default());
                match section {
                    Section::Removed => self.keys.forget(key),
                    _ => self.lifetimes.set_deadline(key, frozen::integers(part, 1)?[row]),
                }
                continue;
            }
            let at = usize::from(is_keyed);
            let (state, data) = (frozen::integers(part, at)?[row] as usize, frozen::bytes(part, at + 1)?.value(row));
            if *section == Section::Timers {
                let time = data.try_into().ok().filter(|_| state < 2).ok_or_else(frozen::other_type)?;
                self.set_timer(state, key, i64::from_le_bytes(time), true);
                continue;
            }
            let mut holders = lock(&self.holders);
            let holder = holders.get_mut(state).filter(|holder| holder.is_keyed() == is_keyed);
            holder.ok_or_else(frozen::other_type)?.edit(
                key as usize,
                if data.is_empty() { Edit::Clear } else { Edit::Put },
                data,
            );
        }
        Ok(())
    }
}
