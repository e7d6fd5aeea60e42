//! The timers of one kind of time.

use crate::agenda::Agenda;
use crate::spans::{Span, Spans};
use crate::usage::Bytes;

/// A timer is a span that ends at its time. A key has at most one for each time.
#[derive(Default)]
pub struct Timers {
    by_key: Vec<Spans>,
    /// The bytes that `by_key` points to.
    heap: usize,
    agenda: Agenda,
}

impl Timers {
    pub fn bytes(&self) -> Bytes {
        Bytes::of(&self.by_key).and_heap(self.heap) + self.agenda.bytes()
    }

    /// Brings keys' timers into the cache, so that the misses overlap.
    pub fn fetch(&self, keys: &[u32]) {
        if !self.by_key.is_empty() {
            keys.iter().filter_map(|&key| self.by_key.get(key as usize)).for_each(Spans::fetch);
            self.agenda.fetch(keys);
        }
    }

    /// Sets a timer, or deletes it. False if that changes nothing.
    #[inline]
    pub fn set(&mut self, key: u32, time: i64, is_set: bool) -> bool {
        self.by_key.resize_with(self.by_key.len().max(key as usize + 1), Spans::default);
        let timers = &mut self.by_key[key as usize];
        match (timers.first_from(time).is_some_and(|timer| timer.end == time), is_set) {
            (false, true) => {
                timers.replace_counting(None, Some(Span { start: time, end: time, record: 0 }), &mut self.heap);
                self.agenda.schedule(key, time);
            }
            (true, false) => timers.replace_counting(Some(time), None, &mut self.heap),
            _ => return false,
        }
        true
    }

    /// Deletes all timers of these keys.
    pub fn clear(&mut self, keys: &[u32]) {
        for &key in keys {
            self.heap -= self.by_key.get_mut(key as usize).map_or(0, |own| std::mem::take(own).heap());
        }
        self.agenda.withdraw(keys);
    }

    /// The time of a key's first timer.
    #[inline]
    pub fn first(&self, key: u32) -> Option<i64> {
        self.by_key.get(key as usize)?.first().map(|first| first.end)
    }

    /// Visits the times of a key's timers, in order.
    #[inline]
    pub fn visit(&self, key: u32, mut visit: impl FnMut(i64)) {
        self.by_key.get(key as usize).into_iter().for_each(|own| own.visit(i64::MIN, i64::MAX, |it| visit(it.end)));
    }

    /// How many are set. It takes as long as there are timers.
    pub fn count(&self) -> usize {
        let mut count = 0;
        (0..self.by_key.len() as u32).for_each(|key| self.visit(key, |_| count += 1));
        count
    }

    /// None is due before this.
    pub fn next(&self) -> Option<i64> {
        self.agenda.next()
    }

    /// The earliest timer up to `until` that has not been given out, with its key.
    #[inline]
    pub fn take(&mut self, until: i64) -> Option<(i64, u32)> {
        let Self { by_key, agenda, .. } = self;
        loop {
            let (due, key) = agenda.pop(until)?;
            let Some(timer) = by_key[key as usize].first_from(due) else { continue };
            // The agenda holds no time later than this, so the last two possible times come due together.
            if timer.end.min(i64::MAX - 1) > due {
                agenda.schedule(key, timer.end);
                continue;
            }
            let later = timer.end.checked_add(1).filter(|&next| next < i64::MAX);
            if let Some(next) = later.and_then(|next| by_key[key as usize].first_from(next)) {
                agenda.schedule(key, next.end);
            }
            return Some((timer.end, key));
        }
    }

    /// Makes a key due at its first timer, and says whether it has one.
    #[inline]
    pub fn reschedule(&mut self, key: u32) -> bool {
        let first = self.first(key);
        match first {
            Some(time) => self.agenda.schedule(key, time),
            None => self.agenda.cancel(key),
        }
        first.is_some()
    }
}
