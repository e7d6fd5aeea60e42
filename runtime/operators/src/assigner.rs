//! `event_time`: gives records their time, and keeps a watermark for each split.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use weir_plan::EventTime;
use weir_record::{Batch, END_OF_TIME, MAX_TIME, Marks, Result, Schema};

use crate::caller::passed;
use crate::{Clock, Output, Rejection, Tally};

/// A split, on one of the ways by which its records can arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct SplitId {
    /// The split, by a number that is the same in every attempt.
    pub origin: u64,
    /// The way.
    pub path: u64,
}

/// Why a split may start or stop holding the watermark back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Quiet {
    /// It has just been found, and has given no record yet.
    Begun,
    /// It has ended.
    Ended,
    /// Its source has been silent, so it is idle until its next record.
    Idle,
    /// It is idle here if none of its records has come since this was last said: all may be filtered out, or go to other
    /// subtasks.
    IfUnseen,
}

/// A split that has not ended.
struct Open {
    watermark: i64,
    /// Whether it has given a record since [`Quiet::IfUnseen`] was last said of it.
    is_seen: bool,
}

/// One subtask's watermark: the least of its splits'. A split that has given no record yet holds it back; one that has
/// ended or is idle does not.
pub struct Assigner {
    planned: EventTime,
    field: String,
    clock: Clock,
    splits: BTreeMap<SplitId, Open>,
    /// The watermarks that splits start with, by origin.
    restored: BTreeMap<u64, i64>,
    /// The splits that hold the watermark back, after their own.
    holding: BTreeSet<(i64, SplitId)>,
    /// The greatest of any split.
    furthest: i64,
    emitted: i64,
}

impl Assigner {
    /// An assigner for a stream that starts with these splits, some of which may have `restored` watermarks.
    pub fn new(
        planned: &EventTime,
        input: &Schema,
        splits: &[SplitId],
        restored: BTreeMap<u64, i64>,
        clock: &Clock,
    ) -> Self {
        let mut assigner = Self {
            planned: planned.clone(),
            field: input.field(&planned.field).name.clone(),
            clock: clock.clone(),
            splits: BTreeMap::new(),
            restored,
            holding: BTreeSet::new(),
            furthest: i64::MIN,
            emitted: i64::MIN,
        };
        splits.iter().for_each(|&split| assigner.hold(split));
        assigner.emitted = assigner.slowest().unwrap_or(i64::MIN);
        assigner
    }

    /// Goes on with records of another schema.
    pub fn replan(&mut self, planned: &EventTime) {
        self.planned = planned.clone();
    }

    /// Restores the watermark of a subtask that starts with no split.
    pub fn start_at(&mut self, watermark: i64) {
        (self.emitted, self.furthest) = (watermark, watermark);
    }

    fn open(&mut self, split: SplitId) -> &mut Open {
        self.splits.entry(split).or_insert_with(|| {
            let watermark = self.restored.get(&split.origin).copied().unwrap_or(i64::MIN);
            self.furthest = self.furthest.max(watermark);
            Open { watermark, is_seen: false }
        })
    }

    fn hold(&mut self, split: SplitId) {
        let watermark = self.open(split).watermark;
        self.holding.insert((watermark, split));
    }

    /// Stops a split holding the watermark back, and gives its own.
    fn let_go(&mut self, split: SplitId) -> i64 {
        let watermark = self.open(split).watermark;
        self.holding.remove(&(watermark, split));
        watermark
    }

    /// A split's own watermark.
    pub fn watermark(&self, split: SplitId) -> i64 {
        self.splits.get(&split).map_or(i64::MIN, |open| open.watermark)
    }

    /// The subtask's watermark.
    pub fn emitted(&self) -> i64 {
        self.emitted
    }

    /// What a checkpoint holds of it: watermarks by origin. Of several for one origin, the greatest counts.
    pub fn watermarks(&self) -> impl Iterator<Item = (u64, i64)> {
        let own = self.splits.iter().map(|(split, open)| (split.origin, open.watermark));
        own.chain(self.restored.clone()).filter(|&(_, watermark)| watermark > i64::MIN)
    }

    /// The least watermark of the splits that hold it back, if any do.
    fn slowest(&self) -> Option<i64> {
        self.holding.first().map(|&(watermark, _)| watermark)
    }

    /// Whether every split that has not ended is idle, so that this subtask must not hold others back.
    pub fn is_idle(&self) -> bool {
        self.holding.is_empty() && !self.splits.is_empty()
    }

    /// Times the records of one split.
    ///
    /// # Errors
    /// If they are not of the planned schema.
    pub fn process(&mut self, split: SplitId, input: Batch) -> Result<Output> {
        if input.rows() == 0 {
            return Ok(Output::of(input.untimed()));
        }
        let rejections = self.rejections(&input.field(&self.planned.field)?);
        let mut records = if rejections.is_empty() { input } else { input.take(&passed(&rejections, input.rows()))? };
        let times = records.field(&self.planned.field)?.as_primitive::<Int64Type>().values().clone();

        let mut own = self.let_go(split);
        let (others, mut marks) = (self.slowest().unwrap_or(END_OF_TIME), Marks::default());
        if let Some(lag) = self.planned.max_out_of_orderness {
            for (rows, watermark) in (1..).zip(times.iter().map(|time| time - lag - 1)) {
                if watermark > own {
                    own = watermark;
                    if own.min(others) > self.emitted {
                        self.emitted = own.min(others);
                        marks.push(rows, self.emitted);
                    }
                }
            }
        }
        (*self.open(split), self.furthest) = (Open { watermark: own, is_seen: true }, self.furthest.max(own));
        self.hold(split);
        if records.marks.ends_time() {
            marks.push(records.rows() as u32, END_OF_TIME);
        }
        let like_seconds = times.iter().filter(|time| (1_000_000_000..4_000_000_000).contains(*time)).count() as u64;
        (records.times, records.marks) = (Some(times), marks);
        Ok(Output { rejections, tally: Tally { like_seconds, ..Tally::default() }, ..Output::of(records) })
    }

    /// Takes news of a split, and gives the watermark that this may release.
    pub fn release(&mut self, split: SplitId, quiet: Quiet) -> Batch {
        match quiet {
            Quiet::Begun => self.hold(split),
            Quiet::IfUnseen if std::mem::take(&mut self.open(split).is_seen) => return Batch::default(),
            Quiet::IfUnseen | Quiet::Idle => _ = self.let_go(split),
            Quiet::Ended => {
                self.let_go(split);
                self.splits.remove(&split);
            }
        }
        // Splits that are found together are announced one by one.
        if quiet == Quiet::Begun {
            return Batch::default();
        }
        // Once all are idle, it must not matter which went idle last.
        let watermark = self.slowest().unwrap_or(self.furthest);
        if watermark <= self.emitted {
            return Batch::default();
        }
        self.emitted = watermark;
        Batch::of_watermark(watermark)
    }

    fn rejections(&self, times: &dyn Array) -> Vec<Rejection> {
        let (times, field) = (times.as_primitive::<Int64Type>(), &self.field);
        let latest = self.planned.max_future.map_or(MAX_TIME, |ahead| (self.clock)() + ahead);
        let is_sound = |time: &i64| (-MAX_TIME..=latest).contains(time);
        if times.null_count() == 0 && times.values().iter().fold(true, |all, time| all & is_sound(time)) {
            return Vec::new();
        }
        let reject = |(row, time): (usize, Option<i64>)| match time {
            None => {
                Some(Rejection::of_row(row, format!("its event time `{field}` is null"), "give every record a time"))
            }
            Some(time) if is_sound(&time) => None,
            Some(time) if !(-MAX_TIME..=MAX_TIME).contains(&time) => {
                let message = format!("its event time `{field}` is more than 285,000 years from 1970");
                Some(Rejection::of_row(
                    row,
                    message,
                    "event time is in milliseconds: check the source's `timestamp_unit`",
                ))
            }
            Some(_) => {
                let message =
                    format!("its event time `{field}` is further ahead of the clock than `max_future` allows");
                Some(Rejection::of_row(
                    row,
                    message,
                    "such a record would make all later ones late; if it is right, raise `max_future`",
                ))
            }
        };
        times.iter().enumerate().filter_map(reject).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weir_record::{FieldPath, Type, Value};

    use super::*;

    fn id(origin: u64) -> SplitId {
        SplitId { origin, path: 0 }
    }

    fn assigner(splits: u64) -> Assigner {
        restored(splits, BTreeMap::new())
    }

    fn restored(splits: u64, watermarks: BTreeMap<u64, i64>) -> Assigner {
        let (splits, clock) = (Vec::from_iter((0..splits).map(id)), Arc::new(|| 1000_i64) as Clock);
        let planned = EventTime { field: FieldPath::top(0), max_out_of_orderness: Some(10), max_future: Some(500) };
        Assigner::new(&planned, &Schema::of([("ts", Type::Timestamp)]), &splits, watermarks, &clock)
    }

    fn feed(assigner: &mut Assigner, split: u64, times: &[Value]) -> Output {
        let rows = Vec::from_iter(times.iter().map(|time| vec![time.clone()]));
        assigner.process(id(split), Batch::from_rows(&Schema::of([("ts", Type::Timestamp)]), &rows)).unwrap()
    }

    fn marks(batch: &Batch) -> Vec<(u32, i64)> {
        batch.marks.as_slice().iter().map(|mark| (mark.rows, mark.watermark)).collect()
    }

    #[test]
    fn the_watermark_moves_after_each_record_but_not_for_a_bad_one() {
        let output =
            feed(&mut assigner(1), 0, &[100.into(), 90.into(), Value::Null, 1501.into(), i64::MIN.into(), 120.into()]);
        assert_eq!(marks(&output.records), [(1, 89), (3, 109)]);
        assert_eq!(Vec::from_iter(output.rejections.iter().map(Rejection::row)), [2, 3, 4]);
        assert_eq!(output.records.times.as_deref(), Some(&[100, 90, 120][..]));
    }

    #[test]
    fn a_split_holds_the_watermark_until_it_starts_ends_or_idles() {
        let mut assigner = assigner(3);
        assert_eq!(marks(&feed(&mut assigner, 0, &[500.into()]).records), []);
        assert_eq!(marks(&feed(&mut assigner, 1, &[200.into()]).records), []);
        assert_eq!(marks(&assigner.release(id(2), Quiet::Ended)), [(0, 189)]);
        assert_eq!(marks(&assigner.release(id(0), Quiet::Idle)), []);
        assert_eq!((marks(&assigner.release(id(1), Quiet::Idle)), assigner.is_idle()), (vec![(0, 489)], true));
        assert_eq!(marks(&feed(&mut assigner, 1, &[300.into(), 600.into()]).records), [(2, 589)]);
        assert!(!assigner.is_idle());
    }

    #[test]
    fn a_busy_split_steps_aside_only_where_none_of_its_records_come() {
        let mut assigner = assigner(2);
        feed(&mut assigner, 0, &[500.into()]);
        feed(&mut assigner, 1, &[100.into()]);
        assert_eq!(marks(&assigner.release(id(1), Quiet::IfUnseen)), []);
        assert_eq!(marks(&assigner.release(id(1), Quiet::IfUnseen)), [(0, 489)]);
    }

    #[test]
    fn splits_go_on_from_their_watermarks_and_a_new_one_holds_them_back() {
        let mut before = assigner(2);
        feed(&mut before, 0, &[500.into()]);
        feed(&mut before, 1, &[200.into()]);
        let mut assigner = restored(2, before.watermarks().collect());
        assert_eq!(assigner.emitted(), 189);
        assert_eq!(marks(&feed(&mut assigner, 1, &[150.into(), 900.into()]).records), [(2, 489)]);
        assigner.release(id(7), Quiet::Begun);
        assert_eq!(marks(&feed(&mut assigner, 0, &[800.into()]).records), []);
        assert_eq!(marks(&assigner.release(id(7), Quiet::Ended)), [(0, 789)]);
    }
}
