//! Assigning: works out, record by record, which windows a batch goes into. It changes the keys' spans as it goes, but
//! no contents, and can be undone if folding the batch then fails.

use weir_state::{Span, Timelines, Touched};

use super::grid::{Grid, Slice};
use super::trigger::Trigger;
use crate::Tally;

/// Marks a source that is an accumulator and not a row.
pub const MERGE: u32 = 1 << 31;

/// How many steps one batch may take.
const MOST_STEPS: usize = 1 << 19;

/// How many windows the late records of one batch may fire.
const MOST_REFIRINGS: usize = 256;

/// A record to be placed.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub row: u32,
    pub key: u32,
    pub time: i64,
    pub watermark: i64,
}

/// Whether the batch can go on after a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placed {
    Yes,
    /// It has been placed, and must be the last.
    AsLast,
    /// Windows must fire before it can be.
    NotYet,
}

/// A window that fires because of a record, and not of a watermark.
#[derive(Clone, Copy)]
pub struct Firing {
    pub row: u32,
    pub key: u32,
    pub end: i64,
}

#[derive(Clone, Copy, Default)]
struct Recent {
    batch: u64,
    first_end: i64,
    last_end: i64,
    /// Where their records are in `touched.rows`.
    targets: (u32, u32),
}

#[derive(Default)]
pub struct Placement {
    /// `touched.rows` has the records that are changed.
    pub touched: Touched,
    /// Which of those each step changes.
    pub targets: Vec<u32>,
    /// What each step folds into it: a row, or a record with [`MERGE`].
    pub sources: Vec<u32>,
    /// The records of sessions that have been merged into others.
    pub merged: Vec<u32>,
    /// Each row's place among its key's records, or -1 if it has none.
    pub order: Vec<i64>,
    pub late: Vec<u32>,
    pub firings: Vec<Firing>,
    pub tally: Tally,
    /// Keys with the span that was replaced, and the one that took its place.
    changes: Vec<(u32, Option<Span>, Option<Span>)>,
    /// The slice of the last record, which is most likely that of the next.
    slice: Slice,
    overlapping: Vec<Span>,
    /// For each key, the overlapping windows that its last record went into. Its next most likely shares them.
    recent: Vec<Recent>,
    /// For each key, the last batch in which a late record fired one of its windows.
    refired: Vec<u64>,
    /// Counts batches.
    batch: u64,
}

impl Placement {
    pub fn start(&mut self, rows: usize) {
        self.batch += 1;
        [&mut self.touched.rows, &mut self.targets, &mut self.sources, &mut self.merged, &mut self.late]
            .into_iter()
            .for_each(Vec::clear);
        self.order.clear();
        self.order.resize(rows, -1);
        self.firings.clear();
        self.changes.clear();
        self.tally = Tally::default();
    }

    pub fn is_full(&self) -> bool {
        self.sources.len() >= MOST_STEPS
    }

    /// Takes back all changes to the spans and counters. `keys` has each row's.
    pub fn undo(&mut self, state: &mut Timelines, keys: &[u32]) {
        for (key, old, new) in self.changes.drain(..).rev() {
            state.replace(key, new.map(|new| new.end), old);
            new.filter(|_| old.is_none()).into_iter().for_each(|new| state.free(new.record));
        }
        let counted = self.order.iter().zip(keys).rev().filter(|(order, _)| **order >= 0);
        counted.for_each(|(&order, &key)| *state.counter(key) = order);
    }

    /// The row that a step is taken for.
    pub fn row_of(&self, step: usize) -> usize {
        self.sources[step..].iter().find(|&&source| source & MERGE == 0).map_or(0, |&row| row as usize)
    }

    /// Whether a window of this key is to fire for an earlier record, and so must not change yet.
    #[inline(always)]
    fn awaits_firing(&self, key: u32) -> bool {
        !self.firings.is_empty() && self.refired.get(key as usize) == Some(&self.batch)
    }

    /// Fires these windows for a late record.
    fn refire(&mut self, Arrival { row, key, .. }: Arrival, ends: impl Iterator<Item = i64>) -> Placed {
        self.refired.resize(self.refired.len().max(key as usize + 1), 0);
        self.refired[key as usize] = self.batch;
        self.firings.extend(ends.map(|end| Firing { row, key, end }));
        if self.firings.len() < MOST_REFIRINGS { Placed::Yes } else { Placed::AsLast }
    }

    /// Gives a record its place among its key's.
    #[inline(always)]
    fn count(&mut self, state: &mut Timelines, row: u32, key: u32) -> i64 {
        let counter = state.counter(key);
        self.order[row as usize] = *counter;
        *counter += 1;
        *counter - 1
    }

    #[inline(always)]
    fn step(&mut self, record: u32, source: u32) {
        self.targets.push(self.touched.rows.len() as u32);
        self.touched.rows.push(record);
        self.sources.push(source);
    }

    #[inline]
    fn replace(&mut self, state: &mut Timelines, key: u32, old: Option<Span>, new: Option<Span>) {
        state.replace(key, old.map(|old| old.end), new);
        self.changes.push((key, old, new));
    }

    fn add(&mut self, state: &mut Timelines, Arrival { row, key, .. }: Arrival, start: i64, end: i64) {
        let record = state.allocate();
        self.replace(state, key, None, Some(Span { start, end, record }));
        self.step(record, row);
    }

    #[inline(always)]
    fn slice(&mut self, grid: &Grid, time: i64) -> Slice {
        if !(self.slice.start..self.slice.end).contains(&time) {
            self.slice = grid.slice(time);
        }
        self.slice
    }

    /// Puts a record in its slice, or in each of its windows from `slice.first_end` on. True if any of them is new.
    #[inline(always)]
    fn join(&mut self, state: &mut Timelines, grid: &Grid, arrival: Arrival, slice: Slice) -> bool {
        let spans = state.spans(arrival.key);
        if grid.is_sliced || slice.first_end == slice.last_end {
            let (start, end) =
                if grid.is_sliced { (slice.start, slice.end) } else { (slice.last_end - grid.size, slice.last_end) };
            let found = spans.first_from(end).filter(|span| span.end == end);
            match found {
                Some(span) => self.step(span.record, arrival.row),
                None => self.add(state, arrival, start, end),
            }
            return found.is_none();
        }
        self.join_each(state, grid, arrival, slice)
    }

    fn join_each(
        &mut self,
        state: &mut Timelines,
        grid: &Grid,
        Arrival { row, key, .. }: Arrival,
        slice: Slice,
    ) -> bool {
        let (Slice { first_end, last_end, .. }, mut has_new) = (slice, false);
        self.recent.resize(self.recent.len().max(key as usize + 1), Recent::default());
        let mut recent = self.recent[key as usize];
        if (recent.batch, recent.first_end, recent.last_end) != (self.batch, first_end, last_end) {
            let (first, mut expected) = (self.touched.rows.len() as u32, first_end);
            state.spans(key).visit(first_end, last_end, |span| {
                self.touched.rows.push(span.record);
                expected += grid.slide;
            });
            has_new = expected <= last_end;
            for end in (first_end..=last_end).rev().step_by(grid.slide as usize) {
                if expected > last_end {
                    break;
                } else if state.spans(key).first_from(end).is_none_or(|span| span.end != end) {
                    let record = state.allocate();
                    self.replace(state, key, None, Some(Span { start: end - grid.size, end, record }));
                    self.touched.rows.push(record);
                    expected += grid.slide;
                }
            }
            recent =
                Recent { batch: self.batch, first_end, last_end, targets: (first, self.touched.rows.len() as u32) };
            self.recent[key as usize] = recent;
        }
        self.targets.extend(recent.targets.0..recent.targets.1);
        self.sources.resize(self.targets.len(), row);
        has_new
    }

    /// Places a record in count windows.
    #[inline]
    pub fn by_count(&mut self, state: &mut Timelines, grid: &Grid, mut arrival: Arrival) -> Placed {
        arrival.time = self.count(state, arrival.row, arrival.key);
        let slice = self.slice(grid, arrival.time);
        if slice.first_end > slice.last_end {
            self.tally.between_windows += 1;
            return Placed::Yes;
        }
        self.join(state, grid, arrival, slice);
        if arrival.time + 1 == slice.first_end {
            self.firings.push(Firing { row: arrival.row, key: arrival.key, end: slice.first_end });
        }
        // Each firing merges up to a slice for each slide.
        if self.firings.len() as i64 * (grid.size / grid.slide) > MOST_STEPS as i64 {
            Placed::AsLast
        } else {
            Placed::Yes
        }
    }

    /// Places a record in tumbling or sliding windows.
    #[inline(always)]
    pub fn by_time(&mut self, state: &mut Timelines, trigger: &Trigger, grid: &Grid, arrival: Arrival) -> Placed {
        let slice = self.slice(grid, arrival.time);
        if slice.first_end - 1 <= arrival.watermark || slice.first_end > slice.last_end {
            return self.by_time_behind(state, trigger, grid, arrival, slice);
        }
        self.count(state, arrival.row, arrival.key);
        if self.join(state, grid, arrival, slice) {
            state.schedule(arrival.key, slice.first_end - 1);
        }
        Placed::Yes
    }

    /// Places a record that is in no window, or in one that the watermark has passed.
    #[inline(never)]
    fn by_time_behind(
        &mut self,
        state: &mut Timelines,
        trigger: &Trigger,
        grid: &Grid,
        arrival: Arrival,
        slice: Slice,
    ) -> Placed {
        let (Arrival { row, key, time, watermark }, is_between) = (arrival, slice.first_end > slice.last_end);
        if if is_between { time + trigger.lateness } else { trigger.closes(slice.last_end) } <= watermark {
            self.late.push(row);
            return Placed::Yes;
        } else if is_between {
            self.tally.between_windows += 1;
            return Placed::Yes;
        } else if self.awaits_firing(key) || state.next_due().is_some_and(|due| due <= watermark) {
            return Placed::NotYet;
        }
        let first_open = slice.first_end.max(grid.first_end_after(watermark - trigger.lateness + 1));
        self.tally.partly_late += u64::from(first_open > slice.first_end);
        self.count(state, row, key);
        self.join(state, grid, arrival, Slice { first_end: first_open, ..slice });
        trigger.schedule(state, key, watermark);
        // The latest window fires first, as in Flink.
        let last_passed = slice.last_end.min(grid.first_end_after(watermark + 1) - grid.slide);
        self.refire(arrival, (first_open..=last_passed).rev().step_by(grid.slide as usize))
    }

    /// Places a record in a session, merging those that it touches.
    #[inline]
    pub fn by_gap(&mut self, state: &mut Timelines, trigger: &Trigger, gap: i64, arrival: Arrival) -> Placed {
        let Arrival { row, key, time, watermark } = arrival;
        if self.awaits_firing(key) {
            return Placed::NotYet;
        }
        let mut overlapping = std::mem::take(&mut self.overlapping);
        overlapping.clear();
        let mut next = state.spans(key).first_from(time);
        while let Some(span) = next.filter(|span| span.start <= time + gap) {
            overlapping.push(span);
            next = if span.end >= time + gap { None } else { state.spans(key).first_from(span.end + 1) };
        }
        let start = overlapping.first().map_or(time, |first| first.start.min(time));
        let end = overlapping.last().map_or(time + gap, |last| last.end.max(time + gap));
        let is_behind = overlapping.first().map_or(end, |first| first.end) - 1 <= watermark;
        let placed = if overlapping.is_empty() && trigger.closes(end) <= watermark {
            self.late.push(row);
            Placed::Yes
        } else if is_behind && state.next_due().is_some_and(|due| due <= watermark) {
            Placed::NotYet
        } else {
            self.count(state, row, key);
            self.merge(state, arrival, &overlapping, start, end);
            if end - 1 > watermark {
                state.schedule(key, end - 1);
                Placed::Yes
            } else {
                trigger.schedule(state, key, watermark);
                self.refire(arrival, std::iter::once(end))
            }
        };
        self.overlapping = overlapping;
        placed
    }

    #[inline(always)]
    fn merge(&mut self, state: &mut Timelines, arrival: Arrival, sessions: &[Span], start: i64, end: i64) {
        let Some((&first, later)) = sessions.split_first() else { return self.add(state, arrival, start, end) };
        for &session in later {
            self.replace(state, arrival.key, Some(session), None);
            self.step(first.record, MERGE | session.record);
            self.merged.push(session.record);
        }
        if (start, end) != (first.start, first.end) {
            self.replace(state, arrival.key, Some(first), Some(Span { start, end, ..first }));
        }
        self.step(first.record, arrival.row);
    }
}
