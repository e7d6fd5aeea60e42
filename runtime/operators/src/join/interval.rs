//! The interval join. Each record meets those of the other side that are stored, and is then stored itself until the
//! watermark says that no partner can come.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use weir_plan::{IntervalJoin, Node, Port, Side};
use weir_record::{Batch, END_OF_TIME, Field, Keys, Result, Schema, Type, column};
use weir_state::{ABSENT, Budget, Keyed, Span, Timelines};

use super::{Matches, Sides, matchable};
use crate::operator::BATCH_ROWS;
use crate::pace::Stride;
use crate::stateful::HasTables;
use crate::{Operator, Output};

/// Old records are dropped after so many new ones, since going through the keys costs as much for a few each as for one.
/// No one can tell, because a record that could still meet them would be late.
const SWEEP_ROWS: usize = 32_768;

pub struct Interval {
    planned: IntervalJoin,
    sides: Sides,
    /// By side. A span is the records of one millisecond, which is its end. Each has that time as its last column.
    state: [Timelines; 2],
    watermark: i64,
    /// The records last taken in, and the pairs that they have yet to emit.
    waiting: Option<(Side, Batch, Matches)>,
    /// How many records have come since the last sweep, counting large ones several times.
    unswept: usize,
    keys: Keys,
    stride: Stride,
}

impl Interval {
    pub fn new(planned: &IntervalJoin, node: &Node, budget: &Budget) -> Self {
        let sides = Sides::of(node);
        let time = [Field { name: "time".into(), ty: Type::Timestamp }];
        let state = sides
            .schemas
            .each_ref()
            .map(|own| Timelines::new(&Schema { fields: [&own.fields[..], &time].concat() }, budget));
        let keys = Keys::default();
        Self {
            planned: planned.clone(),
            sides,
            state,
            watermark: i64::MIN,
            waiting: None,
            unswept: 0,
            keys,
            stride: Stride::new(),
        }
    }

    /// How far before and after a record of this side its partners are.
    fn reach(&self, side: usize) -> (i64, i64) {
        let IntervalJoin { lower, upper, .. } = self.planned;
        if side == 0 { (lower, upper) } else { (-upper, -lower) }
    }

    /// The watermark at which a record of this side can meet no more partners.
    fn expiry(&self, side: usize, time: i64) -> i64 {
        time + self.reach(side).1 + 1
    }

    fn take_in(&mut self, side: Side, input: Batch) -> Result<Output> {
        let most = self.state.iter().map(Keyed::keys_a_turn).fold(self.stride.rows(), usize::min);
        let (own, other, (head, _)) = (side as usize, 1 - side as usize, input.clone().split_at(most));
        let key = head.fields(&self.planned.keys[own])?;
        let (mut numbers, mut partners, matchable) = (Vec::new(), Vec::new(), matchable(&key));
        self.keys.fill(&key, head.rows());
        self.state[own].resolve(&self.keys, &mut numbers)?;
        self.state[other].find(&self.keys, &mut partners)?;

        let (mut matches, mut late, mut moves, mut found) = (Matches::default(), Vec::new(), Vec::new(), Vec::new());
        let ((before, after), mut rows) = (self.reach(own), 0);
        let times = head.times.as_deref().unwrap_or_default();
        for (row, (&time, watermark)) in times.iter().zip(head.marks.by_row(self.watermark)).enumerate() {
            if time < watermark {
                late.push(row as u32);
            } else if matchable.as_ref().is_none_or(|matchable| matchable.is_valid(row)) {
                let (stored, partner) = (&self.state[other], partners[row]);
                if partner != ABSENT {
                    stored
                        .spans(partner)
                        .visit(time + before, time + after, |span| found.extend(stored.chain(span.record)));
                }
                moves.push((self.store(own, numbers[row], time), row as u32));
            }
            if own == 0 {
                matches.add([row as u32], found.drain(..))
            } else {
                matches.add(found.drain(..), [row as u32])
            }
            rows += 1;
            if matches.records(other).len() >= 2 * BATCH_ROWS {
                break;
            }
        }
        let visible = self.sides.schemas[own].fields.len();
        let time: ArrayRef = Arc::new(Int64Array::new(head.times.clone().unwrap_or_default(), None));
        self.state[own].records.write(&moves, &[&head.columns()[..visible], &[time]].concat())?;
        if moves.len() < head.rows() {
            numbers.iter().for_each(|&key| self.state[own].tidy(key, 1));
        }
        self.stride.finished(head.rows(), rows);
        self.unswept += rows.max(head.size() / 128);

        let (consumed, rest) = input.split_at(rows);
        let mut output = Output { rest, ..Output::default() };
        if !late.is_empty() {
            output.tally.late = late.len() as u64;
            output.others.push((Port::Late, self.sides.alone(side, consumed.take(&late.into())?)?));
        }
        let widest = consumed.widest() + self.state[other].records.widest(matches.records(other));
        self.waiting = Some((side, consumed.clone(), matches.of(consumed, widest)));
        Ok(output)
    }

    fn store(&mut self, side: usize, key: u32, time: i64) -> u32 {
        let is_oldest = self.state[side].spans(key).first().is_none_or(|first| time < first.end);
        let sweep = is_oldest.then(|| self.expiry(side, time));
        let state = &mut self.state[side];
        let record = state.allocate();
        match state.spans(key).first_from(time).filter(|span| span.end == time) {
            Some(span) => {
                state.append(span.record, record);
                state.replace(key, Some(time), Some(span));
            }
            None => state.replace(key, None, Some(Span { start: time, end: time, record })),
        }
        sweep.into_iter().for_each(|sweep| state.schedule(key, sweep));
        record
    }

    fn next_pairs(&mut self, (side, input, mut matches): (Side, Batch, Matches)) -> Result<Batch> {
        let (own, other) = (side as usize, 1 - side as usize);
        let (mut piece, mut pairs) = matches.next_piece();
        let (rows, stored) = (std::mem::take(&mut pairs[own]).into(), &self.state[other].records);
        let taken = input.columns()[..self.sides.schemas[own].fields.len()].iter().map(|it| column::take(it, &rows));
        let mut columns = [None, None];
        columns[own] = Some(taken.collect::<Result<_>>()?);
        columns[other] = Some(stored.gather_columns(&pairs[other], 0..self.sides.schemas[other].fields.len())?);
        let later = |(&time, &partner): (&i64, &u32)| stored.last_integers()[partner as usize].max(time);
        piece.times = piece.times.map(|times| times.iter().zip(&pairs[other]).map(later).collect());
        self.waiting = (!matches.is_done()).then_some((side, input, matches));
        self.sides.pair(piece, columns)
    }

    /// Drops the old records of the keys in memory.
    fn sweep(&mut self) {
        for side in 0..2 {
            let due = Vec::from_iter(
                std::iter::from_fn(|| self.state[side].pop_due_in_memory(self.watermark)).map(|(_, key)| key),
            );
            for keys in due.chunks(256) {
                self.state[side].fetch(keys);
                keys.iter().for_each(|&key| self.sweep_key(side, key));
            }
        }
    }

    fn sweep_key(&mut self, side: usize, key: u32) {
        while let Some(first) = self.state[side].spans(key).first() {
            let (expiry, state) = (self.expiry(side, first.end), &mut self.state[side]);
            if expiry > self.watermark {
                return state.schedule(key, expiry);
            }
            state.replace(key, Some(first.end), None);
            state.free(first.record);
        }
        self.state[side].tidy(key, 1);
    }
}

impl Operator for Interval {
    fn process(&mut self, side: Side, input: Batch) -> Result<Output> {
        let mut output = match &self.waiting {
            Some(_) => Output { rest: Some(input).filter(|rest| !rest.is_empty()), ..Output::default() },
            None if input.rows() == 0 => Output::of(input),
            None => self.take_in(side, input)?,
        };
        if let Some(waiting) = self.waiting.take() {
            output.records = self.next_pairs(waiting)?;
        }
        self.watermark = output.records.marks.highest(self.watermark);
        let is_sweeping = self.waiting.is_none() && (self.unswept >= SWEEP_ROWS || self.watermark == END_OF_TIME);
        let has_more = is_sweeping && self.state[0].warm(self.watermark)? | self.state[1].warm(self.watermark)?;
        if is_sweeping {
            self.sweep();
            self.unswept = if has_more { SWEEP_ROWS } else { 0 };
        }
        Ok(output.with_another_turn(has_more || self.waiting.is_some()))
    }
}

impl HasTables for Interval {
    type Table = Timelines;

    fn tables(&self) -> &[Timelines] {
        &self.state
    }

    fn state(&mut self) -> (&mut [Timelines], &mut i64) {
        (&mut self.state, &mut self.watermark)
    }

    fn is_midway(&self) -> bool {
        self.waiting.is_some()
    }

    fn before_freeze(&mut self) {
        self.sweep();
    }
}
