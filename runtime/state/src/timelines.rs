//! For each key, spans of time in order, each with a record or a chain of them: the state of windows and joins.

use arrow_array::ArrayRef;
use weir_record::{Keys, Result, Schema};

use crate::agenda::{Agenda, NEVER};
use crate::budget::Budget;
use crate::cold::{Dues, Lane};
use crate::frozen::{self, Rows, Section};
use crate::key_space::KeySpace;
use crate::keyed::Contents;
use crate::layout::Layout;
use crate::prefetch::ahead;
use crate::records::Records;
use crate::spans::{Span, Spans};
use crate::store::Move;
use crate::tier::Tier;
use crate::usage::{Bytes, Usage};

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
    tier: Tier,
    lines: Vec<Line>,
    /// The bytes that `lines` point to.
    heap: usize,
    agenda: Agenda,
    /// The watermark at which it was restored. What earlier copies had due before then may still be listed.
    resumed_at: i64,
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
    pub fn new(schema: &Schema, budget: &Budget) -> Self {
        let (keys, tier, records) = (KeySpace::new(), Tier::new(budget), Records::new(schema));
        let (lines, heap, agenda, links, has_next, unused) = Default::default();
        Self { keys, tier, lines, heap, agenda, resumed_at: i64::MIN, records, links, has_next, unused }
    }

    /// The number of each of `keys`. Call [`Timelines::tidy`] for any that may then stay empty.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>) -> Result<()> {
        self.look_up(keys, numbers, true).map(|()| self.fetch(numbers))
    }

    /// The number of each of `keys`, or [`crate::ABSENT`].
    ///
    /// # Errors
    /// If the disk fails.
    pub fn find(&mut self, keys: &Keys, numbers: &mut Vec<u32>) -> Result<()> {
        self.look_up(keys, numbers, false).map(|()| self.fetch(numbers))
    }

    /// Brings keys' spans into the cache. Work on them goes record by record, and would wait for each cache miss in
    /// turn. Here they overlap.
    pub fn fetch(&self, keys: &[u32]) {
        keys.iter().filter_map(|&key| self.lines.get(key as usize)).for_each(|line| line.spans.fetch());
        self.agenda.fetch(keys);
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
        self.lines[key as usize].spans.replace_counting(old, new, &mut self.heap);
    }

    /// A key's counter. Asking for it marks the key as changed.
    #[inline]
    pub fn counter(&mut self, key: u32) -> &mut i64 {
        self.keys.change(key);
        &mut self.lines[key as usize].counter
    }

    /// The sum of what `weigh` makes of each key's counter. It must make 0 of 0.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn sum_counters(&self, weigh: impl Fn(i64) -> u64) -> Result<u64> {
        let mut sum = self.lines.iter().map(|line| weigh(line.counter)).sum();
        self.visit_cold(Section::Keys, |columns| {
            frozen::integers(columns, 0).map(|counters| counters.iter().for_each(|&counter| sum += weigh(counter)))
        })?;
        Ok(sum)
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
        self.keys.change(key);
        self.agenda.schedule(key, time);
    }

    /// No key is due before this.
    pub fn next_due(&self) -> Option<i64> {
        let next = self.tier.earliest(Lane::First, self.agenda.next());
        next.map(|due| due.max(self.resumed_at.saturating_add(1).min(NEVER - 1)))
    }

    /// Ends a restore. Nothing is due by `watermark`.
    pub fn resume(&mut self, watermark: i64) {
        self.resumed_at = watermark;
    }

    /// A key with the earliest time that is due by `watermark`, after that time. It is not due again until scheduled.
    /// If it has to go to the disk, it also fetches keys that are due by `horizon`, which is no earlier.
    ///
    /// # Errors
    /// If the disk fails.
    #[inline]
    pub fn pop_due(&mut self, watermark: i64, horizon: i64) -> Result<Option<(i64, u32)>> {
        self.take_due(Lane::First, watermark, horizon, Self::pop_due_in_memory)
    }

    /// As [`Timelines::pop_due`], for whoever needs no order among the keys.
    #[inline]
    pub fn pop_due_in_memory(&mut self, watermark: i64) -> Option<(i64, u32)> {
        self.agenda.pop(watermark).inspect(|&(_, key)| self.keys.change(key))
    }

    /// Brings some of the keys that are due by `watermark` into memory. True if more of them may be on disk.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn warm(&mut self, watermark: i64) -> Result<bool> {
        self.bring_due(Lane::First, watermark).map(|()| self.tier.has_due(Lane::First, watermark))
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

    /// [Frees](Timelines::free) each of many records.
    pub fn free_all(&mut self, records: &[u32]) {
        for (at, &record) in records.iter().enumerate() {
            self.records.fetch_to_clear(ahead(records, at));
            self.free(record);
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
}

/// A key's row has its counter and when it is due. Each record is an entry, after its span's start and end.
impl Contents for Timelines {
    fn own_layout(&self) -> Layout {
        Layout::Timelines(self.records.schema().clone())
    }

    fn space(&self) -> (&KeySpace, &Tier) {
        (&self.keys, &self.tier)
    }

    fn space_mut(&mut self) -> (&mut KeySpace, &mut Tier) {
        (&mut self.keys, &mut self.tier)
    }

    fn records(&self) -> usize {
        self.records.capacity() - self.unused.len() + self.tier.entries
    }

    fn usage(&self) -> Usage {
        let keys = self.keys.bytes() + Bytes::of(&self.lines).and_heap(self.heap) + self.agenda.bytes();
        let (records, capacity) = (self.records.bytes() + Bytes::of(&self.links), self.records.capacity());
        keys.usage(self.keys.count(), self.keys.capacity()) + records.usage(capacity - self.unused.len(), capacity)
    }

    fn grow(&mut self) {
        self.lines.resize_with(self.keys.capacity(), Line::default);
    }

    fn shrink(&mut self) {
        (self.lines, self.heap, self.agenda, self.links, self.has_next, self.unused) = Default::default();
        self.records.shrink();
    }

    fn copy(&self, keys: &[u32]) -> Result<Vec<Rows>> {
        let counters = frozen::integer_column(keys.iter().map(|&key| self.lines[key as usize].counter));
        let due = frozen::integer_column(keys.iter().map(|&key| self.dues(key)[0]));
        let (mut places, mut records) = (Vec::with_capacity(keys.len()), Vec::with_capacity(keys.len()));
        for keys in keys.chunks(256) {
            self.fetch(keys);
            for &key in keys {
                self.spans(key).visit(i64::MIN, i64::MAX, |span| {
                    for record in self.chain(span.record) {
                        records.push(record);
                        places.push((key, span.start, span.end));
                    }
                });
            }
        }
        let entries = self.records.gather_in_parts(&records)?.into_iter().map(|(own, records)| {
            let places = places[own].iter();
            let starts = frozen::integer_column(places.clone().map(|&(_, start, _)| start));
            let ends = frozen::integer_column(places.clone().map(|&(.., end)| end));
            let columns = [&[starts, ends], records.columns()].concat();
            Rows { section: Section::Entries, keys: places.map(|&(key, ..)| key).collect(), columns }
        });
        let own = Rows { section: Section::Keys, keys: keys.into(), columns: vec![counters, due] };
        Ok([own].into_iter().chain(entries).collect())
    }

    fn put(&mut self, section: Section, columns: &[ArrayRef], mut moves: Vec<Move>) -> Result<()> {
        let (firsts, seconds) = (frozen::integers(columns, 0)?, frozen::integers(columns, 1)?);
        if section == Section::Keys {
            moves.iter().for_each(|&(key, row)| self.lines[key as usize].counter = firsts[row as usize]);
            let due = moves.iter().map(|&(key, row)| (key, seconds[row as usize])).filter(|&(_, due)| due != NEVER);
            due.for_each(|(key, due)| self.agenda.schedule(key, due));
            return Ok(());
        }
        for (target, row) in &mut moves {
            let (key, start, end) = (*target, firsts[*row as usize], seconds[*row as usize]);
            *target = self.allocate();
            match self.spans(key).first_from(end).filter(|span| span.end == end) {
                Some(span) => self.append(span.record, *target),
                None => {
                    let span = Span { start, end, record: *target };
                    self.lines[key as usize].spans.replace_counting(None, Some(span), &mut self.heap);
                }
            }
        }
        self.records.write(&moves, &columns[2..])
    }

    fn clear(&mut self, keys: &[u32]) {
        for &key in keys {
            let Line { spans, .. } = std::mem::take(&mut self.lines[key as usize]);
            spans.visit(i64::MIN, i64::MAX, |span| self.free(span.record));
            self.heap -= spans.heap();
        }
        self.agenda.withdraw(keys);
    }

    fn dues(&self, key: u32) -> Dues {
        [self.agenda.due(key).unwrap_or(NEVER), NEVER, NEVER]
    }
}
