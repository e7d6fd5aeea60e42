//! When each key is next due, so that a watermark costs what it makes due and not what is stored.

use std::collections::BTreeMap;

use crate::prefetch::prefetch;
use crate::usage::Bytes;

/// No time, since nothing can be due after the end of time.
pub const NEVER: i64 = i64::MAX;

/// Times that differ only in so many low bits share a page.
const PAGE_BITS: u32 = 10;

/// A key is listed only under the earliest time asked for. Whoever takes it off must schedule it again.
///
/// An entry counts only while its time is its key's `due`; the others are skipped when their time comes. Entries wait in
/// pages, in no order, and are sorted only once their page is due. So the trees stay small enough for the cache.
#[derive(Default)]
pub struct Agenda {
    due: Vec<i64>,
    /// The entries of the pages up to `opened`.
    keys: BTreeMap<i64, Vec<u32>>,
    opened: Option<i64>,
    pages: BTreeMap<i64, Page>,
    entries: usize,
}

struct Page {
    earliest: i64,
    /// The low bits of each time, with its key.
    entries: Vec<(u16, u32)>,
}

impl Agenda {
    /// When a key is due, if it is.
    pub fn due(&self, key: u32) -> Option<i64> {
        self.due.get(key as usize).copied().filter(|&due| due != NEVER)
    }

    /// Brings into the cache when these keys are due.
    pub fn fetch(&self, keys: &[u32]) {
        keys.iter().for_each(|&key| prefetch(&self.due, key as usize));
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
        if Some(time >> PAGE_BITS) <= self.opened {
            self.keys.entry(time).or_default().push(key);
        } else {
            let page = self.pages.entry(time >> PAGE_BITS).or_insert(Page { earliest: time, entries: Vec::new() });
            page.earliest = page.earliest.min(time);
            page.entries.push((time.rem_euclid(1 << PAGE_BITS) as u16, key));
        }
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

    /// Cancels keys whose time may be far off, and so does not wait for it to drop their entries.
    pub fn withdraw(&mut self, keys: &[u32]) {
        keys.iter().for_each(|&key| self.cancel(key));
        if self.entries > self.due.len() / 2 * 3 + 1024 {
            self.drop_stale();
        }
    }

    /// It counts two entries for each key, for those that no longer count and for the room to grow.
    pub fn bytes(&self) -> Bytes {
        const A_TIME: usize = 72;
        Bytes {
            slots: self.due.len() * (size_of::<i64>() + 2 * size_of::<(u16, u32)>()),
            heap: (self.keys.len() + self.pages.len()) * A_TIME,
        }
    }

    /// No key is due before this.
    pub fn next(&self) -> Option<i64> {
        self.keys
            .first_key_value()
            .map(|(&time, _)| time)
            .or_else(|| self.pages.first_key_value().map(|(_, page)| page.earliest))
    }

    /// Takes off a key with the earliest time, if that is at most `until`.
    pub fn pop(&mut self, until: i64) -> Option<(i64, u32)> {
        loop {
            if self.keys.is_empty() {
                self.open_page(until)?;
            }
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

    /// Sorts the entries of the first page, if any of them is due by `until`.
    fn open_page(&mut self, until: i64) -> Option<()> {
        let (number, page) = self.pages.first_entry().filter(|first| first.get().earliest <= until)?.remove_entry();
        for same in page.entries.chunk_by(|a, b| a.0 == b.0) {
            let listed = self.keys.entry(number << PAGE_BITS | i64::from(same[0].0)).or_default();
            listed.extend(same.iter().map(|&(_, key)| key));
        }
        self.opened = Some(number);
        Some(())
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

    #[test]
    fn keys_come_due_in_order_whether_their_page_is_open_or_not() {
        let (mut agenda, mut model, mut random) = (Agenda::default(), BTreeMap::new(), fastrand::Rng::with_seed(9));
        for now in (-20_000..20_000).step_by(7) {
            for _ in 0..3 {
                let (key, time) = (random.u32(..500), now + random.i64(-1500..5000));
                agenda.schedule(key, time);
                model.entry(key).and_modify(|due: &mut i64| *due = time.min(*due)).or_insert(time);
            }
            assert!(agenda.next().unwrap() <= *model.values().min().unwrap());
            while let Some((time, key)) = agenda.pop(now) {
                assert_eq!((model.values().min().copied(), model.remove(&key)), (Some(time), Some(time)));
            }
            assert!(model.values().all(|&due| due > now));
        }
    }
}
