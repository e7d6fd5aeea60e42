//! Triggering: when a key's windows fire and close. Each key has one time at which it is next due, from which all its
//! later ones follow.

use weir_state::{Span, Timelines};

use super::grid::Grid;
use crate::operator::BATCH_BYTES;

/// How many windows fire in one turn.
const MOST_WINDOWS: usize = 8192;

pub struct Trigger {
    /// The windows' grid, if spans are their slices. Otherwise each span is a window.
    pub slices: Option<Grid>,
    pub lateness: i64,
}

/// One window that fires.
#[derive(Clone, Copy)]
pub struct Pane {
    pub key: u32,
    pub start: i64,
    pub end: i64,
    /// Where its records end in [`Fired::records`].
    records_end: usize,
}

/// The windows that fire in one turn, and what can go once they have been emitted.
#[derive(Default)]
pub struct Fired {
    pub panes: Vec<Pane>,
    /// The panes' records in a row.
    pub records: Vec<u32>,
    bytes: usize,
    closed: Vec<u32>,
    keys: Vec<u32>,
}

impl Fired {
    /// Whether the turn must end, if it may touch `most_keys`.
    pub fn is_full(&self, most_keys: usize) -> bool {
        self.panes.len().max(self.keys.len()) >= MOST_WINDOWS.min(most_keys)
            || self.bytes + 8 * self.records.len() >= BATCH_BYTES
    }

    /// Each pane's place in `records`.
    pub fn ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<'_> {
        self.panes.iter().scan(0, |start, pane| Some(std::mem::replace(start, pane.records_end)..pane.records_end))
    }

    /// Puts each pane's records in the order that they arrived in, which their last column tells.
    pub fn sort(&mut self, state: &Timelines) {
        let (order, mut start) = (state.records.last_integers(), 0);
        for pane in &self.panes {
            self.records[start..pane.records_end].sort_unstable_by_key(|&record| order[record as usize]);
            start = pane.records_end;
        }
    }

    /// Frees what has closed. `period` is as in [`Timelines::tidy`].
    pub fn finish(&mut self, state: &mut Timelines, period: i64) {
        state.free_all(&self.closed);
        self.closed.clear();
        self.keys.drain(..).for_each(|key| state.tidy(key, period));
        self.panes.clear();
        self.records.clear();
        self.bytes = 0;
    }
}

impl Trigger {
    /// The watermark at which the window that ends at `end` takes no more records.
    #[inline]
    pub fn closes(&self, end: i64) -> i64 {
        end - 1 + self.lateness
    }

    /// The watermark at which a span is needed no more.
    fn retires(&self, span: Span) -> i64 {
        self.closes(self.slices.map_or(span.end, |grid| grid.slice(span.start).last_end))
    }

    /// Makes a key due at the first time after `watermark` that one of its windows fires or closes.
    pub fn schedule(&self, state: &mut Timelines, key: u32, watermark: i64) {
        let spans = state.spans(key);
        let Some(first) = spans.first() else { return };
        let next_end = match self.slices {
            None => spans.first_from(watermark + 2).map(|span| span.end),
            Some(grid) => {
                let end = grid.first_end_after(watermark + 1);
                spans.first_from(end - grid.size + 1).map(|slice| end.max(grid.first_end_after(slice.start)))
            }
        };
        state.schedule(key, next_end.map_or(i64::MAX, |end| end - 1).min(self.retires(first)));
    }

    /// Fires a key's window that ends at `end`, if there is one and it holds anything.
    pub fn fire(&self, state: &Timelines, key: u32, end: i64, fired: &mut Fired) {
        let before = fired.records.len();
        let (mut start, first_end) = match self.slices {
            Some(grid) if grid.first_end_after(end - 1) != end => return,
            Some(grid) => (end - grid.size, end - grid.size + 1),
            None => (end, end),
        };
        state.spans(key).visit(first_end, end, |span| {
            start = start.min(span.start);
            fired.records.extend(state.chain(span.record));
        });
        if fired.records.len() > before {
            fired.bytes += state.records.size(&fired.records[before..]);
            fired.panes.push(Pane { key, start, end, records_end: fired.records.len() });
        }
    }

    /// Fires and closes what is due for a key at `time`.
    pub fn advance(&self, state: &mut Timelines, key: u32, time: i64, fired: &mut Fired) {
        self.fire(state, key, time + 1, fired);
        while let Some(first) = state.spans(key).first().filter(|&first| self.retires(first) <= time) {
            state.replace(key, Some(first.end), None);
            fired.closed.push(first.record);
        }
        fired.keys.push(key);
    }
}
