//! What follows a call of a process function: its changes are made, and its results get their times and kept fields.

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::ScalarBuffer;
use weir_plan::{Column, Port, Side};
use weir_record::{Answer, Batch, Cause, END_OF_TIME, Event, MAX_TIME, Origin, Report, Result, column};

use super::Process;
use super::script::{EVENT_TIME, timer_domain};
use crate::Output;

/// Once the input has ended, so many timers may fire for each that was set by then, counting at least a thousand.
const LAST_TIMERS: usize = 1000;

impl Process {
    /// Makes a call's changes, and lays out its results.
    pub(super) fn finish(&mut self, side: Side, input: Batch, answer: Answer) -> Result<Output> {
        let (events, rows) = (&self.script.events[..answer.consumed], self.rows_among(answer.consumed));
        let fired = events.iter().enumerate().filter_map(|(at, event)| Some((at, timer_domain(event)?, event.time)));
        let fired = Vec::from_iter(fired);
        self.state.apply(&answer.changes, &self.script.visits, &fired);
        self.count_last_timers(answer.consumed)?;

        let origins = self.origins(&input, answer.consumed);
        let descend = |parents: Option<&ScalarBuffer<u32>>| {
            parents.map_or_else(|| origins.clone(), |parents| origins.descend(parents))
        };
        let mut records = descend(answer.parents.as_ref());
        if records.rows() > 0 {
            records = records.with_columns(self.lay_out(side, &input, &answer)?);
        }
        let sides = answer.side_outputs.iter().enumerate();
        let others = sides.map(|(at, (side, parents))| {
            (Port::Side(at), descend(Some(parents)).with_columns(side.columns().to_vec()))
        });

        // The watermark after the last row stays, since this call may have set timers that it makes due.
        let (consumed, rest) = input.split_at(rows);
        let rest = Some(with_mark(rest, &consumed, rows)).filter(|rest| !rest.is_empty());
        Ok(Output { records, others: others.collect(), timers: fired.len(), rest, ..Output::default() })
    }

    /// A row for each of the first `events` events, with its time and origin, and the watermarks between them.
    fn origins(&self, input: &Batch, events: usize) -> Batch {
        let (mut origins, own) = (Batch::new(events, Vec::new()), &self.script.events[..events]);
        origins.marks = self.script.marks.clone();
        origins.marks.retain(|mark| (mark.rows as usize) < events);
        let time = |event: &Event| match event.cause {
            Cause::ClockTimer => event.watermark.saturating_add(1),
            _ if event.time == i64::MIN => event.watermark.saturating_add(1),
            _ => event.time,
        };
        origins.times =
            self.planned.timed.then(|| own.iter().map(|event| time(event).clamp(-MAX_TIME, MAX_TIME)).collect());
        origins.origin = input.origin.clone().map(|origin| {
            let rows = Vec::from_iter(self.event_rows(events));
            Origin::new(move |event: usize| rows[event].map_or("a timer".into(), |row| origin.locate(row as usize)))
        });
        origins
    }

    /// Each event's row, unless it is a timer.
    fn event_rows(&self, events: usize) -> impl Iterator<Item = Option<u32>> + use<'_> {
        let mut rows = 0..;
        self.script.events[..events].iter().map(move |event| timer_domain(event).map_or_else(|| rows.next(), |_| None))
    }

    fn lay_out(&self, side: Side, input: &Batch, answer: &Answer) -> Result<Vec<ArrayRef>> {
        let (outputs, mut kept_rows) = (answer.records.rows(), None);
        let rows = || {
            let rows = Vec::from_iter(self.event_rows(answer.consumed));
            let parent = |output: usize| answer.parents.as_ref().map_or(output, |parents| parents[output] as usize);
            UInt32Array::from_iter((0..outputs).map(|output| rows[parent(output)]))
        };
        let column = |column: &Option<Column>| match *column {
            Some(Column::Result(at)) => Ok(answer.records.columns()[at].clone()),
            Some(Column::Kept(at)) if side == Side::Right || input.rows() == 0 => {
                Ok(new_null_array(&self.input.fields[at].ty.arrow(), outputs))
            }
            Some(Column::Kept(at)) => {
                Ok(arrow_select::take::take(&input.columns()[at], kept_rows.get_or_insert_with(rows), None)?)
            }
            None => Ok(column::skipped(outputs)),
        };
        self.layout.iter().map(column).collect()
    }

    /// At the end of time every timer is due, so one that always sets the next would never let the job end.
    fn count_last_timers(&mut self, events: usize) -> Result<()> {
        let fired = self.script.events[..events].iter().filter(|event| event.watermark == END_OF_TIME).count();
        if fired == 0 {
            return Ok(());
        }
        let allowed = match self.last_timers {
            Some(allowed) => allowed,
            None => (self.state.timers(EVENT_TIME)? + fired).max(1000) * LAST_TIMERS,
        };
        self.last_timers = Some(allowed.checked_sub(fired).ok_or_else(|| {
            Report::failed(format!("function `{}` keeps setting timers after the input has ended", self.caller.name))
                .help("every timer is due then, so set no new one once the context says that the input has ended")
        })?);
        Ok(())
    }
}

/// `rest`, after the watermark that follows the last of the `rows` rows of `consumed`, if there is one.
pub fn with_mark(rest: Option<Batch>, consumed: &Batch, rows: usize) -> Batch {
    let mut rest = rest.unwrap_or_default();
    let last = consumed.marks.as_slice().last().filter(|mark| mark.rows as usize == rows);
    let first = last.map(|mark| weir_record::Mark { rows: 0, ..*mark });
    rest.marks = first.into_iter().chain(rest.marks.as_slice().iter().copied()).collect();
    rest
}
