//! One key's windows, slices or timers, in order.

use std::collections::BTreeMap;

use crate::prefetch::prefetch;

/// A stretch of time with the record that stands for it. A key's spans differ in their `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Where it starts.
    pub start: i64,
    /// Where it ends.
    pub end: i64,
    /// Its record, or the first of a chain of them.
    pub record: u32,
}

/// Past this many, moving the others for each that comes or goes would cost more than a tree does.
const FEW: usize = 128;

/// Spans by their ends.
#[derive(Clone, Debug)]
pub struct Spans(Layout);

#[derive(Clone, Debug)]
enum Layout {
    /// Many keys never have a second, and so need no allocation.
    One(Span),
    Few(Vec<Span>),
    #[allow(clippy::box_collection, reason = "every key has one of these, and few have many spans")]
    Many(Box<BTreeMap<i64, Span>>),
}

impl Default for Spans {
    fn default() -> Self {
        Self(Layout::Few(Vec::new()))
    }
}

/// Where the first span is that ends at or after `end`. Most work is on the oldest or the latest.
#[inline(always)]
fn position(spans: &[Span], end: i64) -> usize {
    match spans {
        [] => 0,
        [first, ..] if first.end >= end => 0,
        [.., before, _] if before.end >= end => spans.partition_point(|span| span.end < end),
        [.., last] => spans.len() - usize::from(last.end >= end),
    }
}

impl Spans {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Layout::Few(spans) if spans.is_empty())
    }

    /// The spans, unless they are many.
    #[inline(always)]
    fn in_a_row(&self) -> Result<&[Span], &BTreeMap<i64, Span>> {
        match &self.0 {
            Layout::One(span) => Ok(std::slice::from_ref(span)),
            Layout::Few(spans) => Ok(spans),
            Layout::Many(spans) => Err(spans),
        }
    }

    /// Brings them into the processor's cache.
    #[inline(always)]
    pub(crate) fn fetch(&self) {
        if let Ok(spans @ [_, ..]) = self.in_a_row() {
            [0, spans.len() / 4, spans.len() / 2, spans.len() - 1].into_iter().for_each(|at| prefetch(spans, at));
        }
    }

    /// The first that ends at or after `end`.
    #[inline(always)]
    pub fn first_from(&self, end: i64) -> Option<Span> {
        match self.in_a_row() {
            Ok(spans) => spans.get(position(spans, end)).copied(),
            Err(spans) => spans.range(end..).next().map(|(_, span)| *span),
        }
    }

    /// The first of all.
    #[inline]
    pub fn first(&self) -> Option<Span> {
        self.in_a_row().map_or_else(|spans| spans.values().next(), <[Span]>::first).copied()
    }

    /// Visits, in order, those that end from `first` to `last`, both included.
    #[inline(always)]
    pub fn visit(&self, first: i64, last: i64, mut visit: impl FnMut(Span)) {
        let mut step = |span: &Span| (span.end <= last).then(|| visit(*span));
        match self.in_a_row() {
            Ok(spans) => spans[position(spans, first)..].iter().try_for_each(&mut step),
            Err(spans) => spans.range(first..).try_for_each(|(_, span)| step(span)),
        };
    }

    /// The bytes that they take beside this.
    #[inline(always)]
    pub(crate) fn heap(&self) -> usize {
        match &self.0 {
            Layout::One(_) => 0,
            Layout::Few(spans) => spans.capacity() * size_of::<Span>(),
            // A tree's nodes are about half full.
            Layout::Many(spans) => 2 * spans.len() * size_of::<(i64, Span)>(),
        }
    }

    /// As [`Spans::replace`], and keeps up a sum of [`Spans::heap`].
    #[inline]
    pub(crate) fn replace_counting(&mut self, old: Option<i64>, new: Option<Span>, heap: &mut usize) {
        *heap -= self.heap();
        self.replace(old, new);
        *heap += self.heap();
    }

    /// Puts `new` in place of the span that ends at `old`; either may be missing. No other may end between the two.
    #[inline]
    fn replace(&mut self, old: Option<i64>, new: Option<Span>) {
        match (&mut self.0, old, new) {
            (_, None, None) => {}
            (Layout::One(span), Some(_), Some(new)) => *span = new,
            (Layout::One(_), Some(_), None) => *self = Self::default(),
            (Layout::One(span), None, Some(new)) => {
                self.0 = Layout::Few(if span.end < new.end { vec![*span, new] } else { vec![new, *span] });
            }
            (Layout::Few(spans), Some(old), Some(new)) => {
                let at = position(spans, old);
                spans[at] = new;
            }
            (Layout::Few(spans), Some(_), None) if spans.len() == 1 => *self = Self::default(),
            (Layout::Few(spans), Some(old), None) => drop(spans.remove(position(spans, old))),
            (Layout::Few(spans), None, Some(new)) if spans.is_empty() => self.0 = Layout::One(new),
            (Layout::Few(spans), None, Some(new)) if spans.len() < FEW => spans.insert(position(spans, new.end), new),
            (Layout::Few(spans), None, new) => {
                self.0 = Layout::Many(Box::new(spans.iter().chain(&new).map(|span| (span.end, *span)).collect()));
            }
            (Layout::Many(spans), old, new) => {
                old.map(|old| spans.remove(&old));
                new.map(|new| spans.insert(new.end, new));
                if spans.len() < FEW / 4 {
                    self.0 = Layout::Few(spans.values().copied().collect());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_stay_in_order_as_they_grow_many_and_few_again() {
        let (mut spans, mut model, mut random) = (Spans::default(), BTreeMap::new(), fastrand::Rng::with_seed(2));
        for round in 0..6000 {
            let end = random.i64(0..400);
            let (span, is_growing) = (Span { start: round, end, record: 0 }, round % 3000 < 700);
            let old = if is_growing { model.insert(end, span) } else { model.remove(&end) };
            if is_growing || old.is_some() {
                spans.replace(old.map(|old| old.end), is_growing.then_some(span));
            }
            let (from, mut seen) = (random.i64(0..400), Vec::new());
            spans.visit(from, from + 50, |span| seen.push(span));
            assert_eq!(seen, Vec::from_iter(model.range(from..=from + 50).map(|(_, span)| *span)));
            assert_eq!(spans.first_from(from), model.range(from..).next().map(|(_, span)| *span));
            assert_eq!((spans.first(), spans.is_empty()), (model.values().next().copied(), model.is_empty()));
        }
    }
}
