//! Windows of every kind, on event time, processing time or counts.
//!
//! A batch is first placed and stored as a whole, and the watermarks within it then fire what they make due. That gives
//! the results of going record by record, because a batch is cut before any record that touches a window which is due.

mod contents;
mod grid;
mod placement;
#[cfg(test)]
mod tests;
mod trigger;

use std::collections::VecDeque;

use arrow_buffer::ScalarBuffer;
use weir_plan::{Domain, Gap, Node, Port, Side, Window, Windowed};
use weir_record::{Batch, END_OF_TIME, FieldPath, Keys, MAX_DURATION, Marks, Result, Value};
use weir_state::{Budget, Keyed, Timelines};

use self::contents::Contents;
use self::grid::Grid;
use self::placement::{Arrival, Firing, Placed, Placement};
use self::trigger::{Fired, Trigger};
use crate::caller::{Caller, Whole};
use crate::join::{Matches, matchable};
use crate::pace::Stride;
use crate::stateful::HasTables;
use crate::{Clock, Operator, Output, Rejection};

enum Kind {
    Time(Grid),
    Count(Grid),
    Session(Gap),
}

pub struct Windows {
    /// By side.
    key: [Vec<FieldPath>; 2],
    visible: usize,
    kind: Kind,
    trigger: Trigger,
    /// The clock, if windows go by it.
    clock: Option<Clock>,
    contents: Contents,
    state: Timelines,
    /// All that was due by this has fired.
    watermark: i64,
    /// Later watermarks that have arrived.
    arrived: VecDeque<i64>,
    fired: Fired,
    /// The pairs that a join has yet to emit for `fired`.
    matches: Option<Matches>,
    keys: Keys,
    numbers: Vec<u32>,
    placement: Placement,
    stride: Stride,
}

impl Windows {
    pub fn new(
        planned: &Windowed,
        node: &Node,
        clock: &Clock,
        budget: &Budget,
        caller: &mut dyn FnMut(&weir_plan::Function) -> Result<Caller>,
    ) -> Result<Self> {
        let mut contents = Contents::new(planned, node, caller)?;
        let mut grid =
            |size, slide, offset| Grid { size, slide, offset, is_sliced: slide < size && contents.share_slices() };
        let kind = match planned.window.clone() {
            Window::Sliding { size, slide, offset } => Kind::Time(grid(size, slide, offset)),
            Window::Count { size, slide } => Kind::Count(grid(size, slide, -size)),
            Window::Session(gap) => Kind::Session(gap),
        };
        let slices =
            if let Kind::Time(grid) | Kind::Count(grid) = kind { grid.is_sliced.then_some(grid) } else { None };
        let right_key =
            if let weir_plan::Contents::Join { right_key } = &planned.contents { right_key } else { &planned.key };
        Ok(Self {
            key: [planned.key.clone(), right_key.clone()],
            visible: node.visible,
            kind,
            trigger: Trigger { slices, lateness: planned.allowed_lateness },
            clock: (planned.domain == Domain::Processing).then(|| clock.clone()),
            state: Timelines::new(&contents.schema(), budget),
            contents,
            watermark: i64::MIN,
            arrived: VecDeque::new(),
            fired: Fired::default(),
            matches: None,
            keys: Keys::default(),
            numbers: Vec::new(),
            placement: Placement::default(),
            stride: Stride::new(),
        })
    }

    /// After how many records a key without spans is as good as new.
    fn period(&self) -> i64 {
        if let Kind::Count(grid) = self.kind { grid.slide } else { 1 }
    }

    fn turn(&mut self, side: Side, mut input: Batch) -> Result<Output> {
        if let Some(clock) = &self.clock {
            let (now, ends_time) = (clock(), input.marks.ends_time());
            (input.times, input.marks) = (Some(vec![now; input.rows()].into()), Batch::of_watermark(now - 1).marks);
            ends_time.then(|| input.marks.push(input.rows() as u32, END_OF_TIME));
        }
        if let Some(first) = input.marks.as_slice().first().filter(|first| first.rows == 0) {
            self.arrive(first.watermark);
            input.marks.retain(|mark| mark.rows > 0);
        }
        if self.matches.is_some() {
            Ok(Output { rest: Some(input), ..Output::of(self.next_pairs()?) })
        } else if !self.arrived.is_empty() {
            Ok(Output { rest: Some(input), ..self.fire()? })
        } else if input.rows() > 0 {
            self.take_in(side, input)
        } else {
            Ok(Output::default())
        }
    }

    fn arrive(&mut self, watermark: i64) {
        if watermark > self.arrived.back().copied().unwrap_or(self.watermark) {
            self.arrived.push_back(watermark);
        }
    }

    /// Fires what the watermarks that have arrived make due, until the output is large.
    fn fire(&mut self) -> Result<Output> {
        let (mut marks, mut output) = (Marks::default(), Output::default());
        let (horizon, most) = (self.arrived.back().copied().unwrap_or(self.watermark), self.state.keys_a_turn());
        while let Some(&watermark) = self.arrived.front().filter(|_| !self.fired.is_full(most)) {
            if let Some((time, key)) = self.state.pop_due(watermark, horizon)? {
                self.trigger.advance(&mut self.state, key, time, &mut self.fired);
                self.trigger.schedule(&mut self.state, key, time);
                continue;
            }
            marks.push(self.fired.panes.len() as u32, watermark);
            self.watermark = watermark;
            self.arrived.pop_front();
        }
        if let (Kind::Count(grid), true) = (&self.kind, marks.ends_time()) {
            let unfinished = |counter: i64| (counter % grid.slide - (grid.slide - grid.size).max(0)).max(0) as u64;
            output.tally.unfinished = self.state.sum_counters(unfinished)?;
        }
        let mut panes = Batch::new(self.fired.panes.len(), Vec::new());
        (panes.times, panes.marks) = (Some(self.last_moments()), marks);
        output.records = self.emit(panes)?;
        Ok(output)
    }

    fn last_moments(&self) -> ScalarBuffer<i64> {
        self.fired.panes.iter().map(|pane| pane.end - 1).collect()
    }

    /// The results of the panes that have fired. `panes` has a row for each, with its time and the watermarks.
    fn emit(&mut self, panes: Batch) -> Result<Batch> {
        let records = match &self.contents {
            _ if panes.rows() == 0 => panes,
            Contents::Join(_) => {
                self.fired.sort(&self.state);
                let (mut matches, order) = (Matches::default(), self.state.records.last_integers());
                for records in self.fired.ranges().map(|range| &self.fired.records[range]) {
                    let of = |side| records.iter().copied().filter(move |&record| order[record as usize] & 1 == side);
                    matches.add(of(0), of(1));
                }
                self.matches = Some(matches.of(panes, 2 * self.state.records.widest(&self.fired.records)));
                return self.next_pairs();
            }
            _ => panes.with_columns(self.contents.present(&self.state, &mut self.fired)?),
        };
        let period = self.period();
        self.fired.finish(&mut self.state, period);
        Ok(records)
    }

    fn next_pairs(&mut self) -> Result<Batch> {
        let (Some(mut matches), Contents::Join(sides)) = (self.matches.take(), &self.contents) else {
            return Ok(Batch::default());
        };
        let (piece, [lefts, rights]) = matches.next_piece();
        let (left, both) =
            (sides.schemas[0].fields.len(), sides.schemas[0].fields.len() + sides.schemas[1].fields.len());
        let records = &self.state.records;
        let pairs = sides.pair(
            piece,
            [Some(records.gather_columns(&lefts, 0..left)?), Some(records.gather_columns(&rights, left..both)?)],
        );
        if matches.is_done() {
            self.fired.finish(&mut self.state, 1);
        } else {
            self.matches = Some(matches);
        }
        pairs
    }

    /// Places and stores the first rows of the input.
    fn take_in(&mut self, side: Side, input: Batch) -> Result<Output> {
        let (head, _) =
            input.clone().split_at(self.stride.rows().min(self.contents.rows()).min(self.state.keys_a_turn()));
        let (lifted, mut rejections) = self.contents.lift(side, &head)?;
        let mut rows = self.place(side, &head, &mut rejections)?;
        let stored = match self.placement.sources.is_empty() {
            true => Whole::Done(()),
            false => {
                let (lifted, is_sliced) = (lifted.split_at(rows).0, self.trigger.slices.is_some());
                self.contents.store(&mut self.state, &mut self.placement, side, &lifted, is_sliced)?
            }
        };
        self.stride.finished(head.rows(), rows);
        if !matches!(stored, Whole::Done(())) {
            self.placement.undo(&mut self.state, &self.numbers);
            self.placement.start(head.rows());
            let failed = if let Whole::Failed(rejection) = stored { Some(rejection) } else { None };
            // The rows before a failure are stored first, which leaves it to fail again at the start of a batch.
            self.stride.retry(failed.as_ref().map_or(rows / 2, Rejection::row));
            rejections = Vec::from_iter(failed.filter(|rejection| rejection.row() == 0));
            rows = rejections.len();
        }
        let (period, unplaced) =
            (self.period(), self.placement.order.iter().zip(&self.numbers).filter(|(order, _)| **order < 0));
        unplaced.for_each(|(_, &key)| self.state.tidy(key, period));

        let (mut consumed, rest) = input.split_at(rows);
        let mut output = Output { rejections, rest, tally: self.placement.tally, ..Output::default() };
        if !self.placement.late.is_empty() {
            let late = consumed.take(&self.placement.late.clone().into())?;
            output.tally.late = late.rows() as u64;
            output.others.push((Port::Late, self.as_late(side, late)?));
        }
        // A record fires windows only while no watermark before it has any left to fire.
        let passed = self.placement.firings.last().map_or(0, |firing| firing.row + 1);
        for mark in consumed.marks.as_slice() {
            if mark.rows < passed {
                self.watermark = self.watermark.max(mark.watermark)
            } else {
                self.arrive(mark.watermark)
            }
        }
        consumed.marks.retain(|mark| mark.rows < passed);
        output.records = self.fire_for_rows(&consumed)?;
        Ok(output)
    }

    /// Places rows until one cannot be, and says how many that was. Those that are rejected are passed over.
    fn place(&mut self, side: Side, head: &Batch, rejections: &mut Vec<Rejection>) -> Result<usize> {
        let key = head.fields(&self.key[side as usize])?;
        self.keys.fill(&key, head.rows());
        self.state.resolve(&self.keys, &mut self.numbers)?;
        self.placement.start(head.rows());
        let gaps = match &self.kind {
            Kind::Session(Gap::Field(paths)) => gaps(head, &paths[side as usize], rejections)?,
            _ => Vec::new(),
        };
        let mut is_skipped = vec![false; head.rows()];
        rejections.iter().for_each(|rejection| is_skipped[rejection.row()] = true);
        if let (Contents::Join(_), Some(matchable)) = (&self.contents, matchable(&key)) {
            is_skipped.iter_mut().zip(&matchable).for_each(|(is_skipped, is_matchable)| *is_skipped |= !is_matchable);
        }

        let Self { placement, state, trigger, .. } = self;
        let (times, mut rows) = (head.times.as_deref().unwrap_or_default(), head.rows());
        for ((row, &key), watermark) in self.numbers.iter().enumerate().zip(head.marks.by_row(self.watermark)) {
            let arrival = Arrival { row: row as u32, key, time: times.get(row).copied().unwrap_or(0), watermark };
            let placed = match &self.kind {
                _ if is_skipped[row] => continue,
                Kind::Time(grid) => placement.by_time(state, trigger, grid, arrival),
                Kind::Count(grid) => placement.by_count(state, grid, arrival),
                Kind::Session(Gap::Fixed(gap)) => placement.by_gap(state, trigger, *gap, arrival),
                Kind::Session(Gap::Field(_)) => placement.by_gap(state, trigger, gaps[row], arrival),
            };
            if placed != Placed::Yes || placement.is_full() {
                rows = row + usize::from(placed != Placed::NotYet);
                break;
            }
        }
        rejections.retain(|rejection| rejection.row() < rows);
        Ok(rows)
    }

    /// Fires the count windows that the rows just stored have filled, and the windows that they were late for.
    fn fire_for_rows(&mut self, consumed: &Batch) -> Result<Batch> {
        let (firings, is_count) = (std::mem::take(&mut self.placement.firings), matches!(self.kind, Kind::Count(_)));
        for &Firing { key, end, .. } in &firings {
            if is_count {
                self.trigger.advance(&mut self.state, key, end - 1, &mut self.fired);
            } else {
                self.trigger.fire(&self.state, key, end, &mut self.fired);
            }
        }
        let mut panes = consumed.descend(&firings.iter().map(|firing| firing.row).collect());
        if !is_count {
            panes.times = Some(self.last_moments());
        }
        self.emit(panes)
    }

    fn as_late(&self, side: Side, late: Batch) -> Result<Batch> {
        match &self.contents {
            Contents::Join(sides) => sides.alone(side, late),
            _ => Ok(late.keep_only(&vec![true; self.visible])),
        }
    }
}

/// Each row's session gap. Rows without a usable one are rejected.
fn gaps(head: &Batch, field: &FieldPath, rejections: &mut Vec<Rejection>) -> Result<Vec<i64>> {
    let column = head.field(field)?;
    let gaps =
        Vec::from_iter((0..head.rows()).map(|row| if let Value::Int(gap) = Value::at(&column, row) { gap } else { 0 }));
    let unusable = gaps.iter().enumerate().filter(|(_, gap)| !(1..=MAX_DURATION).contains(gap));
    let help = "a gap is a number of milliseconds, from 1 up to 10,000 years";
    rejections.extend(
        unusable.map(|(row, _)| Rejection::of_row(row, "its session gap is null or out of range".into(), help)),
    );
    rejections.sort_by_key(Rejection::row);
    rejections.dedup_by_key(|rejection| rejection.row());
    Ok(gaps)
}

impl Operator for Windows {
    fn process(&mut self, side: Side, input: Batch) -> Result<Output> {
        let mut output = self.turn(side, input)?;
        output.rest.take_if(|rest| rest.is_empty());
        if self.clock.is_some() {
            output.records = output.records.untimed();
        }
        Ok(output.with_another_turn(self.matches.is_some() || !self.arrived.is_empty()))
    }

    fn wake_at(&self) -> Option<i64> {
        self.clock.as_ref().and(self.state.next_due()).map(|due| due + 1)
    }

    /// Each key in a batch has all its overlapping windows copied out and back, however few records it has there. For
    /// other work, batches that outgrow the processor's cache cost more than they save.
    fn preferred_bytes(&self) -> usize {
        match self.kind {
            Kind::Time(grid) | Kind::Count(grid) if grid.slide < grid.size && !grid.is_sliced => 1 << 20,
            _ => 0,
        }
    }

    fn close(&mut self) -> Result<()> {
        self.contents.close()
    }
}

impl HasTables for Windows {
    type Table = Timelines;

    fn tables(&self) -> &[Timelines] {
        std::slice::from_ref(&self.state)
    }

    fn state(&mut self) -> (&mut [Timelines], &mut i64) {
        (std::slice::from_mut(&mut self.state), &mut self.watermark)
    }

    fn is_midway(&self) -> bool {
        self.matches.is_some()
    }

    fn after_restore(&mut self) {
        self.state.resume(self.watermark);
    }
}
