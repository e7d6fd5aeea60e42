//! `process`. One call takes a batch's rows and the timers due between them, with the state of their keys.
//!
//! A function stops early when it sets a timer that is due before its next event, so the results are those of going
//! event by event. A call that fails changes nothing, and is made again up to the event that failed.
//!
//! Half of that is the SDK's doing, so the two are tested together, in `tests/e2e/process_model.rs`.

mod results;
mod script;

use weir_plan::{Column, Domain, Node, Side};
use weir_record::{Answer, Batch, Call, Cause, Change, END_OF_TIME, Edit, Keys, ProcessCall};
use weir_record::{Result, Schema, StateKind, Type, Value, encoded};
use weir_state::{Budget, Keyed, UserState, Visit};

use self::results::with_mark;
use self::script::{CLOCK_TIME, Rows, Script, timer_domain};
use crate::caller::{Caller, Whole, bind};
use crate::operator::BATCH_BYTES;
use crate::pace::Stride;
use crate::stateful::HasTables;
use crate::{Clock, Operator, Output, Rejection, Subject};

pub struct Process {
    planned: weir_plan::Process,
    input: Schema,
    key: Schema,
    /// `None` for a kept column that nothing downstream reads.
    layout: Vec<Option<Column>>,
    caller: Caller,
    clock: Clock,
    state: UserState,
    /// All timers up to this have fired.
    watermark: i64,
    /// The watermark that a time to live goes by, which does not end with the input.
    aged_to: i64,
    /// How many more timers may fire at the end of time.
    last_timers: Option<usize>,
    keys: Keys,
    numbers: Vec<u32>,
    script: Script,
    stride: Stride,
}

impl Process {
    pub fn new(planned: &weir_plan::Process, node: &Node, clock: &Clock, budget: &Budget, caller: Caller) -> Self {
        Self {
            planned: planned.clone(),
            input: node.input.clone(),
            key: node.key_schema(),
            layout: crate::transform::needed_layout(&planned.layout, &node.needed),
            caller,
            clock: clock.clone(),
            state: UserState::new(
                &planned.function.signature.process.states,
                planned.ttl.map(|ttl| ttl.duration),
                budget,
            ),
            watermark: i64::MIN,
            aged_to: i64::MIN,
            last_timers: None,
            keys: Keys::default(),
            numbers: Vec::new(),
            script: Script::default(),
            stride: Stride::new(),
        }
    }

    /// Finds the keys of the rows before the first that the function cannot take. Gives their bound columns, and that
    /// row's rejection.
    fn prepare(&mut self, side: Side, head: &Batch) -> Result<(Batch, Option<Rejection>)> {
        if head.rows() == 0 {
            self.numbers.clear();
            let input = self.planned.function.signature.input.schema();
            return Ok((Batch::from_rows(&input, &[]), None));
        }
        let (name, rows) = (&self.caller.name, head.rows());
        let ((bound, nulls), key) = match self.planned.right.as_ref().filter(|_| side == Side::Right) {
            Some(right) => (bind(name, &right.binding, head.columns().to_vec(), rows)?, right.key.as_deref()),
            None => (self.caller.bind(head)?, Some(&self.planned.key[..])),
        };
        let columns = head.fields(key.unwrap_or_default())?;
        let null_keys =
            if key.is_some() { bind(name, &self.planned.key_binding, columns.clone(), rows)?.1 } else { Vec::new() };
        let first = nulls.into_iter().chain(null_keys).min_by_key(Rejection::row);
        let (key, _) = Batch::new(rows, columns).split_at(first.as_ref().map_or(rows, Rejection::row));
        self.keys.fill(key.columns(), key.rows());
        self.state.resolve(&self.keys, &mut self.numbers)?;
        Ok((bound, first))
    }

    fn turn(&mut self, side: Side, input: Batch) -> Result<Output> {
        let kept = crate::transform::kept_bytes(&self.layout, &input).filter(|_| side == Side::Left);
        let limit = self.stride.rows().min(self.caller.rows()).min((BATCH_BYTES / kept.unwrap_or(1)).max(1));
        let limit = limit.min(self.state.keys_a_turn());
        let (head, _) = input.clone().split_at(limit);
        let (bound, unusable) = self.prepare(side, &head)?;
        let (now, cause) = ((self.clock)(), if side == Side::Left { Cause::Left } else { Cause::Right });
        self.script.write(
            &mut self.state,
            &Rows { batch: &head, cause, keys: &self.numbers },
            [self.watermark, self.aged_to],
            now,
            limit,
        )?;
        if self.script.events.is_empty() {
            let (consumed, rest) = input.split_at(0);
            return Ok(match unusable {
                Some(rejection) if consumed.marks.is_empty() => {
                    let (rejected, rest) = rest.unwrap_or_default().split_at(1);
                    Output {
                        rejections: vec![rejection],
                        rest: Some(with_mark(rest, &rejected, 1)),
                        ..Output::default()
                    }
                }
                _ => Output { rest, ..Output::of(consumed) },
            });
        }

        let mut events = self.script.events.len();
        if let Some(ttl) = self.planned.ttl {
            let by_clock = self.script.visits.iter_mut().filter(|_| ttl.domain == Domain::Processing);
            by_clock.for_each(|visit| *visit = Visit { time: now, watermark: now, ..*visit });
            events = self.state.expire_for(self.script.visits.iter().copied());
        }
        self.script.number(&mut self.state, events);
        if events > 1 && self.state.size(self.script.touched.records()) > 2 * BATCH_BYTES {
            self.stride.retry(events / 2);
            return Ok(Output::again(input));
        }
        let reads_key = !self.planned.function.signature.key.params.is_empty();
        let (keys, collections) = self.state.gather(self.script.touched.records(), reads_key.then_some(&self.key));
        let call = ProcessCall { events: self.script.events.clone(), keys, now, collections };
        let answer = match self.caller.call_whole(Call::Process(&call), &bound.split_at(self.rows_among(events)).0)? {
            Whole::Done(answer) => self.overreach(&answer).map_or(Whole::Done(answer), Whole::Failed),
            other => other,
        };
        match answer {
            Whole::Done(answer) => {
                self.stride.finished(self.script.visits.len(), answer.consumed);
                self.finish(side, input, answer)
            }
            Whole::Failed(rejection) if rejection.row() == 0 => self.reject(side, input, rejection),
            Whole::Failed(rejection) => {
                self.stride.retry(rejection.row());
                Ok(Output::again(input))
            }
            Whole::Again => Ok(Output::again(input)),
        }
    }

    fn rows_among(&self, events: usize) -> usize {
        self.script.events[..events].iter().filter(|event| timer_domain(event).is_none()).count()
    }

    /// The first event that changed what is not its to change. Broadcast state must stay the same in every subtask.
    fn overreach(&self, answer: &Answer) -> Option<Rejection> {
        self.planned.right.as_ref().filter(|right| right.key.is_none())?;
        let states = &self.planned.function.signature.process.states;
        let is_shared = |change: &Change<'_>| {
            !matches!(change.edit, Edit::SetTimer | Edit::DeleteTimer)
                && states[change.state].kind == StateKind::Broadcast
        };
        let is_broadcast = |change: &Change<'_>| self.script.events[change.event].cause == Cause::Right;
        let change =
            changes(answer).filter(|change| is_shared(change) != is_broadcast(change)).min_by_key(|it| it.event)?;
        let (what, help) = match is_shared(&change) {
            true => ("changed broadcast state", "only a record of the broadcast input may change it"),
            false => (
                "changed keyed state or a timer",
                "a broadcast record has no key, so it may change only broadcast state",
            ),
        };
        Some(Rejection::of_row(change.event, format!("function `{}` {what}", self.caller.name), help))
    }

    /// Passes over the first event, as if it had done nothing.
    fn reject(&mut self, side: Side, input: Batch, mut rejection: Rejection) -> Result<Output> {
        let (event, key) = (self.script.events[0], self.state.key(self.script.visits[0].key));
        if timer_domain(&event).is_some() {
            let values = encoded::key_values(&self.key, key).unwrap_or_default();
            let key = match &self.key.fields[..] {
                [only] => (only.ty.clone(), values.into_iter().next().unwrap_or_default()),
                _ => (Type::Struct(self.key.clone()), Value::Struct(values)),
            };
            let (schema, values) =
                (Schema::of([("key", key.0), ("timer", Type::Timestamp)]), vec![key.1, event.time.into()]);
            rejection.subject = Subject::Timer(schema.clone(), Batch::from_rows(&schema, &[values]));
        }
        let nothing = Answer { consumed: 1, parents: Some(Vec::new().into()), ..Answer::default() };
        Ok(Output { rejections: vec![rejection], ..self.finish(side, input, nothing)? })
    }
}

fn changes(answer: &Answer) -> impl Iterator<Item = Change<'_>> {
    let mut bytes = &answer.changes[..];
    std::iter::from_fn(move || Change::read(&mut bytes))
}

impl Operator for Process {
    fn process(&mut self, side: Side, input: Batch) -> Result<Output> {
        if self.watermark != END_OF_TIME {
            self.aged_to = self.watermark;
        }
        let mut output = self.turn(side, input)?;
        self.state.tidy(self.script.touched.records());
        // Keys may also have been looked up for events that the call then left out.
        let (called, rows) = (self.script.events.len(), self.rows_among(self.script.events.len()));
        self.numbers.extend(self.script.visits[called..].iter().map(|visit| visit.key));
        self.state.tidy(&self.numbers[rows..]);
        if output.records.marks.ends_time() && self.watermark != END_OF_TIME {
            output.tally.unfired_timers = self.state.timers(CLOCK_TIME)? as u64;
        }
        self.watermark = output.records.marks.highest(self.watermark);
        self.aged_to = output.records.marks.highest_before_end(self.aged_to);
        let has_more = match self.planned.ttl.map(|ttl| ttl.domain) {
            Some(Domain::Event) => self.state.expire(self.aged_to)?,
            Some(Domain::Processing) => self.state.expire((self.clock)())?,
            None => false,
        };
        Ok(output.with_another_turn(has_more))
    }

    fn wake_at(&self) -> Option<i64> {
        let expiry =
            self.state.next_expiry().filter(|_| self.planned.ttl.is_some_and(|ttl| ttl.domain == Domain::Processing));
        self.state.next_timer(CLOCK_TIME).into_iter().chain(expiry).min()
    }

    fn close(&mut self) -> Result<()> {
        self.caller.close()
    }
}

impl HasTables for Process {
    type Table = UserState;

    fn tables(&self) -> &[UserState] {
        std::slice::from_ref(&self.state)
    }

    fn state(&mut self) -> (&mut [UserState], &mut i64) {
        (std::slice::from_mut(&mut self.state), &mut self.watermark)
    }
}
