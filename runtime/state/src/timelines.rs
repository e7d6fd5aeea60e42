//! For each key, spans of time in order, each with a record or a chain of them: the state of windows and joins.

use std::ops::Range;

use weir_record::{Keys, Result, Schema};

use crate::agenda::Agenda;
use crate::frozen::{self, Frozen, PART_ROWS, Part, Section};
use crate::key_space::KeySpace;
use crate::layout::Layout;
use crate::records::Records;
use crate::spans::{Span, Spans};

#[derive(Clone, Default)]
struct Line {
    spans: Spans,
    /// Counts the key's records, for count windows and to tell which came first.
    counter: i64,
}

/// A chain's link from one record, which for its first is also the way to its last.
#[derive(Clone, Copy, Default)]
struct Link {
    next: u32,
    last: u32,
}

/// Keys with their spans, and when each is next due.
pub struct Timelines {
    keys: KeySpace,
    lines: Vec<Line>,
    agenda: Agenda,
    /// The spans' records.
    pub records: Records,
    /// Empty until a chain is made.
    links: Vec<Link>,
    /// A bit for each record that has a next. It is small enough to stay in the cache, which `links` is not.
    has_next: Vec<u64>,
    unused: Vec<u32>,
}

impl Timelines {
    /// No keys, and records of this schema.
    pub fn new(schema: &Schema) -> Self {
        let (lines, agenda, links, has_next, unused) = Default::default();
        Self { keys: KeySpace::new(), lines, agenda, records: Records::new(schema), links, has_next, unused }
    }

    /// What it stores.
    pub fn layout(&self) -> Layout {
        Layout::Timelines(self.records.schema().clone())
    }

    /// How many keys and records it holds.
    pub fn count(&self) -> usize {
        self.keys.count() + self.records.capacity() - self.unused.len()
    }

    /// The number of each of `keys`. Call [`Timelines::tidy`] for any that may then stay empty.
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>) {
        self.keys.resolve(keys, numbers, true);
        self.lines.resize_with(self.keys.capacity(), Line::default);
        self.fetch(numbers);
    }

    /// The number of each of `keys`, or [`crate::ABSENT`].
    pub fn find(&mut self, keys: &Keys, numbers: &mut Vec<u32>) {
        self.keys.resolve(keys, numbers, false);
        self.fetch(numbers);
    }

    /// Brings keys' spans into the cache. Work on them goes record by record, and would wait for each cache miss in turn. Here they overlap.
    pub fn fetch(&self, keys: &[u32]) {
        let lines = keys.iter().filter_map(|&key| self.lines.get(key as usize));
        std::hint::black_box(lines.fold(0, |sum, line| sum ^ line.spans.fetch()));
    }

    /// A key's canonical bytes.
    pub fn key(&self, key: u32) -> &[u8] {
        self.keys.key(key)
    }

    /// A key's spans.
    #[inline]
    pub fn spans(&self, key: u32) -> &Spans {
        &self.lines[key as usize].spans
    }

    /// Puts `new` in place of the span that ends at `old`; either may be missing. No other span may end between the two.
    /// Records are not freed.
    #[inline]
    pub fn replace(&mut self, key: u32, old: Option<i64>, new: Option<Span>) {
        self.keys.change(key);
        self.lines[key as usize].spans.replace(old, new);
    }

    /// A key's counter. Asking for it marks the key as changed.
    #[inline]
    pub fn counter(&mut self, key: u32) -> &mut i64 {
        self.keys.change(key);
        &mut self.lines[key as usize].counter
    }

    /// Every key's counter.
    pub fn counters(&self) -> impl Iterator<Item = i64> {
        self.lines.iter().map(|line| line.counter)
    }

    /// Removes a key if it has no span, and its counter is a multiple of `period`, and so as good as 0.
    #[inline]
    pub fn tidy(&mut self, key: u32, period: i64) {
        let line = &mut self.lines[key as usize];
        if line.spans.is_empty() && line.counter % period == 0 {
            line.counter = 0;
            self.agenda.cancel(key);
            self.keys.release(key);
        }
    }

    /// Makes a key due at `time`, unless it is due sooner.
    #[inline]
    pub fn schedule(&mut self, key: u32, time: i64) {
        self.agenda.schedule(key, time);
    }

    /// No key is due before this.
    pub fn next_due(&self) -> Option<i64> {
        self.agenda.next()
    }

    /// A key with the earliest time that is due by `watermark`, after that time. It is not due again until scheduled.
    pub fn pop_due(&mut self, watermark: i64) -> Option<(i64, u32)> {
        self.agenda.pop(watermark).inspect(|&(_, key)| self.keys.change(key))
    }

    /// An empty record.
    #[inline]
    pub fn allocate(&mut self) -> u32 {
        self.unused.pop().unwrap_or_else(|| {
            self.records.grow_to(self.records.capacity() + 1);
            self.records.capacity() as u32 - 1
        })
    }

    /// Frees a record, and the rest of its chain.
    #[inline]
    pub fn free(&mut self, first: u32) {
        let mut next = Some(first);
        while let Some(record) = next {
            self.records.clear(record);
            self.unused.push(record);
            next = self.next(record);
            if next.is_some() {
                self.has_next[record as usize / 64] &= !(1 << (record % 64));
            }
        }
    }

    #[inline(always)]
    fn next(&self, record: u32) -> Option<u32> {
        let has_next = self.has_next.get(record as usize / 64)? >> (record % 64) & 1 == 1;
        has_next.then(|| self.links[record as usize].next)
    }

    /// Appends the chain that starts at `more` to the one that starts at `first`.
    pub fn append(&mut self, first: u32, more: u32) {
        self.links.resize(self.records.capacity(), Link::default());
        self.has_next.resize(self.records.capacity().div_ceil(64), 0);
        let [joint, last] =
            [first, more].map(|first| self.next(first).map_or(first, |_| self.links[first as usize].last));
        self.has_next[joint as usize / 64] |= 1 << (joint % 64);
        self.links[joint as usize].next = more;
        self.links[first as usize].last = last;
    }

    /// The records of the chain that starts at `first`.
    #[inline]
    pub fn chain(&self, first: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(first), |&record| self.next(record))
    }

    /// Copies keys out: each with its counter and when it is due, and then each record with its span's start and end.
    ///
    /// # Errors
    /// As [`Records::gather`].
    pub fn freeze(&mut self, watermark: i64) -> Result<Frozen> {
        let (mut frozen, keys) = self.keys.freeze(watermark);
        for keys in keys.chunks(PART_ROWS).map(|keys| keys.iter().copied()) {
            let counters = frozen::integer_column(keys.clone().map(|key| self.lines[key as usize].counter));
            let due = frozen::integer_column(keys.clone().map(|key| self.agenda.due(key).unwrap_or(i64::MAX)));
            frozen.parts.push((Section::Keys, self.keys.part(keys, [counters, due])));
        }
        let (mut places, mut records) = (Vec::new(), Vec::new());
        for key in keys {
            self.spans(key).visit(i64::MIN, i64::MAX, |span| {
                records.extend(self.chain(span.record));
                places.resize(records.len(), (key, span));
            });
        }
        for (first, records) in self.records.gather_in_parts(&records)? {
            let places = places[first..][..records.rows()].iter();
            let starts = frozen::integer_column(places.clone().map(|(_, span)| span.start));
            let ends = frozen::integer_column(places.clone().map(|(_, span)| span.end));
            let columns = [starts, ends].into_iter().chain(records.columns().iter().cloned());
            frozen.parts.push((Section::Entries, self.keys.part(places.map(|(key, _)| *key), columns)));
        }
        Ok(frozen)
    }

    /// Takes over the frozen keys that are in `groups`.
    ///
    /// # Errors
    /// If their records are not of this schema.
    pub fn restore(&mut self, (section, part): &Part, groups: Range<u32>) -> Result<()> {
        let mut moves = self.keys.adopt(part, &groups)?;
        self.lines.resize_with(self.keys.capacity(), Line::default);
        if *section == Section::Removed {
            for (key, _) in moves {
                self.clear(key);
                self.keys.forget(key);
            }
            return Ok(());
        }
        let (firsts, seconds) = (frozen::integers(part, 1)?, frozen::integers(part, 2)?);
        for (target, row) in &mut moves {
            let (key, first, second) = (*target, firsts[*row as usize], seconds[*row as usize]);
            if *section == Section::Keys {
                self.clear(key);
                self.lines[key as usize].counter = first;
                (second != i64::MAX).then(|| self.schedule(key, second));
                continue;
            }
            *target = self.allocate();
            match self.spans(key).first_from(second).filter(|span| span.end == second) {
                Some(span) => self.append(span.record, *target),
                None => self.lines[key as usize]
                    .spans
                    .replace(None, Some(Span { start: first, end: second, record: *target })),
            }
        }
        if *section == Section::Entries {
            self.records.write(&moves, &part.columns()[3..])?;
        }
        Ok(())
    }

    /// Ends a restore.
    pub fn resume(&mut self, watermark: i64) {
        // What an earlier copy had due may be long past, and must not look as if it had yet to fire.
        if self.agenda.next().is_some_and(|due| due <= watermark) {
            self.agenda.drop_stale();
        }
    }

    fn clear(&mut self, key: u32) {
        std::mem::take(&mut self.lines[key as usize]).spans.visit(i64::MIN, i64::MAX, |span| self.free(span.record));
        self.agenda.cancel(key);
    }
}
