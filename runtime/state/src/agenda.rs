//! When each key is next due, so that a watermark costs what it makes due and not what is stored.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::usage::Bytes;

/// No time, since nothing can be due after the end of time.
pub const NEVER: i64 = i64::MAX;

/// A key is listed only under the earliest time asked for. Whoever takes it off must schedule it again.
#[derive(Default)]
pub struct Agenda {
    due: Vec<i64>,
    /// An entry counts only while its time is its key's `due`; the others are skipped when their time comes.
    keys: BTreeMap<i64, Vec<u32>>,
    entries: usize,
}

impl Agenda {
    /// When a key is due, if it is.
    pub fn due(&self, key: u32) -> Option<i64> {
        self.due.get(key as usize).copied().filter(|&due| due != NEVER)
    }

    /// Makes a key due at `time`, unless it is due sooner.
    #[inline]
    pub fn schedule(&mut self, key: u32, time: i64) {
        let time = time.min(NEVER - 1);
        if self.due.get(key as usize).is_none_or(|&due| time < due) {
            self.list(key, time);
        }
    }

    fn list(&mut self, key: u32, time: i64) {
        self.due.resize(self.due.len().max(key as usize + 1), NEVER);
        self.due[key as usize] = time;
        self.keys.entry(time).or_default().push(key);
        self.entries += 1;
        // Entries that no longer count must not pile up while the watermark stands still.
        if self.entries > 4 * self.due.len() + 1024 {
            self.drop_stale();
        }
    }

    /// Drops the entries that no longer count.
    fn drop_stale(&mut self) {
        let due = std::mem::take(self).due;
        self.due = vec![NEVER; due.len()];
        due.into_iter().zip(0..).filter(|&(due, _)| due != NEVER).for_each(|(due, key)| self.list(key, due));
    }

    pub fn cancel(&mut self, key: u32) {
        self.due.get_mut(key as usize).into_iter().for_each(|due| *due = NEVER);
    }

    /// Cancels keys whose time may be far off, and so gives back the memory of their entries without waiting for it.
    pub fn withdraw(&mut self, keys: &[u32]) {
        for &key in keys {
            let Some(time) = self.due(key) else { continue };
            self.cancel(key);
            if let Entry::Occupied(mut listed) = self.keys.entry(time)
                && listed.get().len() <= 16
            {
                self.entries -= listed.get_mut().extract_if(.., |other| *other == key).count();
                listed.get().is_empty().then(|| listed.remove());
            }
        }
        if self.entries > 2 * self.due.len() + 1024 {
            self.drop_stale();
        }
    }

    /// It counts two entries for each key, which is about the most that it keeps.
    pub fn bytes(&self) -> Bytes {
        const A_TIME: usize = 72;
        Bytes { slots: self.due.len() * (size_of::<i64>() + 2 * size_of::<u32>()), heap: self.keys.len() * A_TIME }
    }

    /// No key is due before this.
    pub fn next(&self) -> Option<i64> {
        self.keys.first_key_value().map(|(&time, _)| time)
    }

    /// Takes off a key with the earliest time, if that is at most `until`.
    pub fn pop(&mut self, until: i64) -> Option<(i64, u32)> {
        loop {
            let mut first = self.keys.first_entry().filter(|first| *first.key() <= until)?;
            let (time, key) = (*first.key(), first.get_mut().pop()?);
            if first.get().is_empty() {
                first.remove();
            }
            self.entries -= 1;
            if self.due[key as usize] == time {
                self.due[key as usize] = NEVER;
                return Some((time, key));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_due_once_at_its_earliest_time_and_old_entries_do_not_pile_up() {
        let mut agenda = Agenda::default();
        (0..100_000).rev().for_each(|time| agenda.schedule(1, 10 + time));
        agenda.schedule(1, 50);
        agenda.schedule(0, i64::MAX);
        agenda.schedule(2, 5);
        agenda.cancel(2);
        assert!(agenda.entries < 2000);
        assert_eq!([agenda.pop(9), agenda.pop(60), agenda.pop(i64::MAX - 2)], [None, Some((10, 1)), None]);
        assert_eq!([agenda.pop(i64::MAX), agenda.pop(i64::MAX)], [Some((i64::MAX - 1, 0)), None]);
    }
}
