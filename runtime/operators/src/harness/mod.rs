//! Feeds one step records and watermarks, with a closure for its function, and spills, restores and rescales it on the way.

mod subtasks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use weir_plan::{Node, Operation, Port, Side};
use weir_record::{Answer, Batch, Binding, Call, Crash, Failure, Kind, Limits, Param, Result, Schema};
use weir_record::{Shape, Signature, Steps, Type, Value};
use weir_state::Budget;

use self::subtasks::{Subtasks, Turn};
use crate::{Clock, Function, Operator, Output, Tally};

pub type Record = Vec<Value>;

/// What a function does with one record, given its accumulator if it is a reducer.
pub type Model = fn(Option<&[Value]>, &[Value]) -> Verdict;

pub enum Verdict {
    Emit(Vec<Record>),
    Fail,
    Crash,
    /// Reaches a limit, but not on a fresh instance.
    CrashIfWorn(Vec<Record>),
}

/// A record with its event time, and the watermark that follows it if that rises.
#[derive(Clone, Debug)]
pub struct Timed {
    pub side: Side,
    pub record: Record,
    pub time: i64,
    pub then: Option<i64>,
}

/// An output with its event time, and the watermark that it came under.
pub type Seen = (Record, i64, i64);

/// In an order that does not depend on which key went first.
pub fn in_order(mut seen: Vec<Seen>) -> Vec<Seen> {
    seen.sort_by_cached_key(|(record, time, watermark)| (*watermark, *time, format!("{record:?}")));
    seen
}

/// A function that reads the fields `names` and, unless it is a filter, gives records of the same.
pub fn planned(kind: Kind, stream: &Schema, names: &[&str]) -> weir_plan::Function {
    let params = names.iter().map(|name| Param::required(name, stream.resolve(name).unwrap().1.ty.clone()));
    let input = Shape { bare: false, params: params.collect() };
    let output = if kind == Kind::Filter { Shape::default() } else { input.clone() };
    let (binding, limits) = (Binding::new(&input, stream).unwrap(), Limits::default());
    let signature = Signature::plain("f", kind, input, output);
    weir_plan::Function {
        name: "m.f".into(),
        module: 0,
        signature,
        reads: None,
        binding,
        config: Vec::new(),
        secrets: Vec::new(),
        limits,
        allow: Default::default(),
        concurrency: 1,
    }
}

struct Modelled {
    model: Model,
    output: Schema,
    used: bool,
}

impl Function for Modelled {
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>> {
        let worn = std::mem::take(&mut self.used);
        let crash = |worn| Ok(Err(Crash { message: "crashed".into(), worn, ..Crash::default() }));
        let (mut records, mut parents, mut failures, mut totals) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
        let (slots, sources) = match call {
            Call::Reduce { accumulators, slots } | Call::Accumulate(Steps { accumulators, slots, .. }) => {
                totals.extend((0..).zip(accumulators.to_rows()));
                (Some(slots), if let Call::Accumulate(steps) = call { Some(steps.sources) } else { None })
            }
            _ => (None, None),
        };
        // Like a real function, it sometimes stops early.
        let consumed = if input.rows().is_multiple_of(3) { input.rows() / 3 } else { input.rows() };
        for step in 0..sources.map_or(consumed, <[u32]>::len) {
            let (slot, source) =
                (slots.map(|slots| slots[step]), sources.map_or(step, |sources| sources[step] as usize));
            let next = source
                .checked_sub(input.rows())
                .map_or_else(|| input.row(source), |other| totals[&(other as u32)].clone());
            let verdict = match slot.map(|slot| totals.get(&slot)) {
                Some(None) => Verdict::Emit(vec![next]),
                total => (self.model)(total.flatten().map(Vec::as_slice), &next),
            };
            let emitted = match verdict {
                Verdict::Crash => return crash(false),
                Verdict::CrashIfWorn(_) if worn => return crash(true),
                Verdict::Emit(emitted) | Verdict::CrashIfWorn(emitted) => emitted,
                Verdict::Fail => {
                    failures.push(Failure { row: step, message: "no".into(), temporary: false });
                    if sources.is_some() {
                        return Ok(Ok(Answer { failures, ..Answer::default() }));
                    }
                    Vec::new()
                }
            };
            totals.extend(slot.zip(emitted.last().cloned()));
            parents.extend(emitted.iter().map(|_| step as u32));
            records.extend(emitted);
        }
        self.used = true;
        let (consumed, records) =
            if sources.is_some() { (input.rows(), totals.into_values().collect()) } else { (consumed, records) };
        let records = Batch::from_rows(&self.output, &records);
        Ok(Ok(Answer { consumed, records, parents: Some(parents.into()), failures, ..Answer::default() }))
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Harness {
    input: Schema,
    pub subtasks: Subtasks,
    /// The outputs of a stream with event time.
    pub seen: Vec<Seen>,
    now: Arc<AtomicI64>,
    pub batches: Vec<Batch>,
    pub late: Vec<Record>,
    pub tally: Tally,
    /// The positions in all input so far of the records that were rejected.
    pub rejected: Vec<usize>,
}

impl Harness {
    pub fn set_clock(&self, now: i64) {
        self.now.store(now, Ordering::Relaxed);
    }

    /// An operator whose inputs, one or two, have this schema.
    pub fn new(operation: Operation, input: Schema, outputs: usize, model: Model) -> Self {
        let (visible, needed) = (input.fields.len(), vec![true; outputs]);
        // Operators go by the names of its fields alone.
        let output = Schema::of((0..9).map(|at| (format!("result{at}"), Type::Int64)));
        let right = Some((input.clone(), visible));
        let key = match &operation {
            Operation::Fold { key, .. } => key.clone(),
            Operation::Window(windowed) => windowed.key.clone(),
            Operation::IntervalJoin(join) => join.keys[0].clone(),
            _ => Vec::new(),
        };
        let node = Node { step: 0, operation, parallelism: 1, chain: 0, input, visible, right, output, needed };
        let (input, now) = (node.input.clone(), Arc::new(AtomicI64::new(0)));
        let own_now = now.clone();
        let clock: Clock = Arc::new(move || own_now.load(Ordering::Relaxed));
        let open = move |budget: &Budget| {
            let mut open = |planned: &weir_plan::Function| -> Result<Box<dyn Function>> {
                Ok(Box::new(Modelled { model, output: planned.signature.output.schema(), used: false }))
            };
            crate::operator(&node, &clock, budget, &mut open).unwrap()
        };
        let (seen, batches, late, tally, rejected) = Default::default();
        Self { input, subtasks: Subtasks::new(&key, Box::new(open)), seen, now, batches, late, tally, rejected }
    }

    pub fn process(&mut self, side: Side, batch: Batch) {
        for Turn { output, position, watermark } in self.subtasks.process(side, batch) {
            let Output { records, others, rejections, tally, .. } = output;
            self.rejected.extend(rejections.iter().map(|rejection| position + rejection.row()));
            let times = records.times.as_deref().unwrap_or_default().iter().zip(records.marks.by_row(watermark));
            self.seen.extend(times.enumerate().map(|(row, (&time, watermark))| (records.row(row), time, watermark)));
            self.batches.push(records);
            self.late
                .extend(others.iter().filter(|(port, _)| *port == Port::Late).flat_map(|(_, late)| late.to_rows()));
            self.tally += tally;
        }
    }

    pub fn wake_at(&self) -> Option<i64> {
        self.subtasks.operators().filter_map(Operator::wake_at).min()
    }

    /// Feeds records without event time, as [`Harness::feed_timed`] does.
    pub fn feed(&mut self, records: &[Record], random: &mut fastrand::Rng) {
        let untimed =
            records.iter().map(|record| Timed { side: Side::Left, record: record.clone(), time: 0, then: None });
        self.feed_timed(&Vec::from_iter(untimed), random);
    }

    /// Feeds records in batches of random sizes. Between some, new subtasks take over from the frozen state. Half of all feeds
    /// are rough, as in [`Subtasks::restart_at_random`].
    pub fn feed_timed(&mut self, mut input: &[Timed], random: &mut fastrand::Rng) {
        let most = random.choice([1, 4, 90, 1000]).unwrap();
        let is_rough = random.bool();
        self.subtasks.restart_at_random(is_rough, random);
        while let Some(first) = input.first() {
            let same_side = input.iter().take_while(|timed| timed.side == first.side).count();
            let (own, rest) = input.split_at(random.usize(..=same_side.min(most)));
            let mut batch =
                Batch::from_rows(&self.input, &Vec::from_iter(own.iter().map(|timed| timed.record.clone())));
            batch.times = Some(own.iter().map(|timed| timed.time).collect());
            (1..)
                .zip(own)
                .for_each(|(rows, timed)| timed.then.into_iter().for_each(|mark| batch.marks.push(rows, mark)));
            self.process(first.side, batch);
            if random.usize(..most.min(20) * 2) > 20 || random.u8(..40) == 0 {
                self.subtasks.restart_at_random(is_rough, random);
            } else if !is_rough || random.u8(..4) == 0 {
                self.subtasks.freeze();
            }
            input = rest;
        }
    }

    pub fn emitted(&self) -> Vec<Record> {
        self.batches.iter().flat_map(Batch::to_rows).collect()
    }
}

/// Records that `record` makes from their place in line, out of order in time, and with watermarks that some are behind.
pub fn stream(
    random: &mut fastrand::Rng,
    sides: u8,
    mut record: impl FnMut(&mut fastrand::Rng, i64) -> Record,
) -> Vec<Timed> {
    let (spread, lag, mut now, mut watermark) = (random.i64(1..40), random.i64(0..25), random.i64(-200..50), i64::MIN);
    let (mut side, count) = (Side::Left, 250);
    let timed = (0..count).map(|place| {
        now += if random.u8(..40) == 0 { random.i64(0..60) } else { random.i64(0..3) };
        let time = now - random.i64(0..spread) * i64::from(random.u8(..3) == 0);
        if random.u8(..4) == 0 {
            side = if random.u8(..sides) == 0 { Side::Left } else { Side::Right };
        }
        let then = Some(if place + 1 == count { weir_record::END_OF_TIME } else { time - lag - 1 })
            .filter(|&mark| mark > watermark);
        watermark = then.unwrap_or(watermark);
        Timed { side, record: record(random, place), time, then }
    });
    timed.collect()
}
