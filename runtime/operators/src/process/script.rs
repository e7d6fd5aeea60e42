//! The events of one call of a process function: rows, and between them the timers that the watermarks make due.

use weir_record::{Batch, Cause, END_OF_TIME, Event, Marks, Result};
use weir_state::{Touched, UserState, Visit};

pub const EVENT_TIME: usize = 0;
pub const CLOCK_TIME: usize = 1;

#[derive(Default)]
pub struct Script {
    pub events: Vec<Event>,
    /// Each event's key, with the times that its time to live goes by.
    pub visits: Vec<Visit>,
    /// The watermarks, each after the events that it comes after, its own timers included.
    pub marks: Marks,
    pub touched: Touched,
}

/// The rows that a script is written for.
pub struct Rows<'a> {
    pub batch: &'a Batch,
    pub cause: Cause,
    /// Each row's key. There may be fewer than rows, and the script then ends before the next row.
    pub keys: &'a [u32],
}

impl Script {
    /// Writes at most `limit` events. All timers up to `watermark` have fired, unless they were set since. A
    /// time to live goes by `aged_to`, which differs from it only once an input has ended.
    pub fn write(
        &mut self,
        state: &mut UserState,
        rows: &Rows<'_>,
        [mut watermark, mut aged_to]: [i64; 2],
        now: i64,
        limit: usize,
    ) -> Result<()> {
        self.events.clear();
        self.visits.clear();
        self.touched.clear();
        self.marks = Marks::default();
        // They leave room for rows, in case each sets another that is due at once.
        while self.events.len() < limit.div_ceil(2)
            && let Some((time, key)) = state.take_timer(CLOCK_TIME, now, now)?
        {
            let visit = Visit { key, time: aged_to.saturating_add(1), watermark: aged_to };
            self.add(Cause::ClockTimer, time, watermark, visit);
        }
        let (mut marks, times) = (rows.batch.marks.as_slice().iter().peekable(), rows.batch.times.as_deref());
        let horizon = rows.batch.marks.highest(watermark);
        for row in 0.. {
            if let Some(mark) = marks.next_if(|mark| mark.rows == row).filter(|mark| mark.watermark > aged_to) {
                loop {
                    if self.events.len() == limit {
                        return Ok(());
                    }
                    let Some((time, key)) = state.take_timer(EVENT_TIME, mark.watermark, horizon)? else { break };
                    // A timer sees its key's state as of its own time, however far this watermark has jumped.
                    let visit = Visit { key, time, watermark: time.max(aged_to) };
                    self.add(Cause::EventTimer, time, mark.watermark, visit);
                }
                watermark = watermark.max(mark.watermark);
                aged_to = if mark.watermark == END_OF_TIME { aged_to } else { mark.watermark };
                self.marks.push(self.events.len() as u32, mark.watermark);
            }
            let Some(&key) = rows.keys.get(row as usize).filter(|_| self.events.len() < limit) else { break };
            let time = times.map_or(i64::MIN, |times| times[row as usize]);
            self.add(rows.cause, time, watermark, Visit { key, time, watermark: aged_to });
        }
        Ok(())
    }

    fn add(&mut self, cause: Cause, time: i64, watermark: i64, visit: Visit) {
        self.events.push(Event { cause, slot: 0, time, watermark });
        self.visits.push(visit);
    }

    /// Gives each of the first `events` events its key's slot, and drops the others.
    pub fn number(&mut self, state: &mut UserState, events: usize) {
        self.events.truncate(events);
        self.touched.rows.clear();
        self.touched.rows.extend(self.visits[..events].iter().map(|visit| visit.key));
        state.touch(&mut self.touched);
        self.events.iter_mut().zip(&self.touched.rows).for_each(|(event, &slot)| event.slot = slot);
    }
}

/// The kind of time of a timer's event, or `None` for a row's.
pub fn timer_domain(event: &Event) -> Option<usize> {
    match event.cause {
        Cause::Left | Cause::Right => None,
        Cause::EventTimer => Some(EVENT_TIME),
        Cause::ClockTimer => Some(CLOCK_TIME),
    }
}
