//! The loops that run a function of one record over a batch, one for each kind of function.
//!
//! Each takes a [`Request`], so that the same closure that runs a function also tells its types.

#![allow(missing_docs)]

use crate::buffers::index;
use crate::emitter::Output;
use crate::value::{Read, Value, Writer, batch_reader, into_batch, shape};
use crate::wire::{Batch, Call, Description, Outcome};
use crate::{Emitter, Error};

pub use crate::nested::Struct;

/// A call ends early once it has this much output, so that batches stay in the processor's cache.
pub(crate) const OUTPUT_BYTES: usize = 256 << 10;

pub enum Request<'a, 'r> {
    Describe(&'r mut Description),
    Run(&'a Call, &'r mut Outcome),
}

impl<'a, 'r> Request<'a, 'r> {
    /// The call to make, or else nothing, after describing the function: its input and output, and `more`.
    pub(crate) fn run_or_describe<I: Value, O: Value>(
        self,
        more: impl FnOnce(&mut Description),
    ) -> Option<(&'a Call, &'r mut Outcome)> {
        match self {
            Request::Describe(description) => {
                (description.input, description.output) = (shape::<I>(), shape::<O>());
                more(description);
            }
            Request::Run(call, outcome) => return Some((call, outcome)),
        }
        None
    }
}

/// What a function returns: a `T`, or a `Result` of one.
#[diagnostic::on_unimplemented(
    message = "a function cannot return `{Self}`",
    note = "return a type that Weir knows, or a `Result` of one whose error is `Display`"
)]
pub trait Returned {
    type Ok;
    const CAN_FAIL: bool = false;

    fn into_result(self) -> Result<Self::Ok, Error>;
}

macro_rules! infallible {
    ($([$($bound:tt)*] $ty:ty),*) => {$(
        impl<$($bound)*> Returned for $ty {
            type Ok = Self;

            #[inline(always)]
            fn into_result(self) -> Result<Self, Error> {
                Ok(self)
            }
        }
    )*};
}

infallible!([T: Value] T, [] (), [] u32);

impl<T, E: Into<Error>> Returned for Result<T, E> {
    type Ok = T;
    const CAN_FAIL: bool = true;

    #[inline(always)]
    fn into_result(self) -> Result<T, Error> {
        self.map_err(Into::into)
    }
}

/// Runs `step`, which writes one output or fails, on each row until the output is large.
#[inline(always)]
fn one_for_each<O: Value>(
    rows: usize,
    outcome: &mut Outcome,
    mut step: impl FnMut(usize, &mut O::Writer) -> Result<(), Error>,
) {
    const ROWS_BETWEEN_CHECKS: usize = 8;
    let mut writer = O::Writer::with_capacity(rows);
    let mut row = 0;
    while row < rows && (row == 0 || writer.size() < 2 * OUTPUT_BYTES) {
        let end = rows.min(row + ROWS_BETWEEN_CHECKS);
        for row in row..end {
            if let Err(error) = step(row, &mut writer) {
                outcome.failures.push((row, error));
            }
        }
        row = end;
    }
    outcome.consumed = row;
    outcome.records = into_batch::<O>(writer, row - outcome.failures.len());
    if !outcome.failures.is_empty() {
        let mut failed = outcome.failures.iter().map(|(row, _)| *row).peekable();
        let passed = (0..row).filter(|row| failed.next_if_eq(row).is_none());
        outcome.parents = passed.flat_map(|row| (row as u32).to_le_bytes()).collect();
    }
}

pub fn map<'a, I: Read<'a>, R: Returned<Ok: Value>>(request: Request<'a, '_>, mut function: impl FnMut(I) -> R) {
    let Some((call, outcome)) = request.run_or_describe::<I, R::Ok>(|_| {}) else { return };
    let reader = batch_reader::<I>(&call.input);
    one_for_each::<R::Ok>(call.input.rows, outcome, |row, writer| {
        function(I::read(&reader, row)).into_result().map(|record| record.write(writer))
    });
}

pub fn partition<'a, I: Read<'a>, R: Returned<Ok = u32>>(
    request: Request<'a, '_>,
    mut function: impl FnMut(I, u32) -> R,
) {
    let partitions = if let Request::Run(call, _) = request { call.partitions } else { 0 };
    map(request, |key| function(key, partitions).into_result().map(u32::cast_signed));
}

pub fn filter<'a, I: Read<'a>, R: Returned<Ok = bool>>(request: Request<'a, '_>, mut function: impl FnMut(I) -> R) {
    let Some((call, outcome)) = request.run_or_describe::<I, bool>(|_| {}) else { return };
    let reader = batch_reader::<I>(&call.input);
    let (mut parents, mut kept) = (vec![[0; 4]; call.input.rows], 0);
    for row in 0..call.input.rows {
        // Writing every row and counting only those kept spares a branch that cannot be predicted.
        parents[kept] = (row as u32).to_le_bytes();
        match function(I::read(&reader, row)).into_result() {
            Ok(keep) => kept += usize::from(keep),
            Err(error) => outcome.failures.push((row, error)),
        }
    }
    parents.truncate(kept);
    outcome.consumed = call.input.rows;
    outcome.records = Batch { rows: kept, columns: Vec::new() };
    outcome.parents = parents.into_flattened();
}

pub fn flat_map<'a, I: Read<'a>, O: Value, R: Returned<Ok = ()>>(
    request: Request<'a, '_>,
    mut function: impl FnMut(I, &mut Emitter<O>) -> R,
) {
    let Some((call, outcome)) = request.run_or_describe::<I, O>(|_| {}) else { return };
    let reader = batch_reader::<I>(&call.input);
    many_for_each(call.input.rows, outcome, |row, out| function(I::read(&reader, row), out).into_result());
}

/// Runs `step`, which emits any number of outputs or fails, on each row until the output is large.
#[inline(always)]
pub(crate) fn many_for_each<O: Value>(
    rows: usize,
    outcome: &mut Outcome,
    mut step: impl FnMut(usize, &mut Emitter<O>) -> Result<(), Error>,
) {
    let mut out = Emitter::<O>::with_capacity((rows * 16).min(OUTPUT_BYTES / 16));
    while out.parent < rows && out.size() < OUTPUT_BYTES {
        let before = out.parents.rows();
        if let Err(error) = step(out.parent, &mut out) {
            out.records.truncate(before);
            out.parents.truncate(before);
            outcome.failures.push((out.parent, error));
        }
        out.parent += 1;
    }
    outcome.consumed = out.parent;
    (outcome.records, outcome.parents) = out.finish();
}

pub fn reduce<'a, T: Read<'a>, R: Returned<Ok = T>>(request: Request<'a, '_>, mut function: impl FnMut(T, T) -> R) {
    let Some((call, outcome)) = request.run_or_describe::<T, T>(|_| {}) else { return };
    let (reader, slots, rows) = (batch_reader::<T>(&call.input), call.slots.as_chunks().0, call.input.rows);
    let stored = batch_reader::<T>(&call.stored);
    let mut totals: Vec<Option<T>> = (0..call.stored.rows).map(|row| Some(T::read(&stored, row))).collect();
    let Some((count, sources)) = &call.steps else {
        return one_for_each::<T>(rows, outcome, |row, writer| {
            let (slot, next) = (index(slots[row]), T::read(&reader, row));
            if slot >= totals.len() {
                totals.resize_with(slot + 1, || None);
            }
            let place = &mut totals[slot];
            let total = match place.take() {
                None => next,
                Some(total) => {
                    // The function takes the accumulator, which must stay as it was if that fails.
                    *place = R::CAN_FAIL.then(|| total.duplicate());
                    function(total, next).into_result()?
                }
            };
            total.write(writer);
            *place = Some(total);
            Ok(())
        });
    };

    totals.resize_with(*count, || None);
    for (step, (&slot, &source)) in slots.iter().zip(sources.as_chunks().0).enumerate() {
        let next = match index(source) {
            row if row < rows => T::read(&reader, row),
            other => totals[other - rows].as_ref().expect("the host merges no empty accumulator").duplicate(),
        };
        let place = &mut totals[index(slot)];
        *place = Some(match place.take() {
            None => next,
            Some(total) => match function(total, next).into_result() {
                Ok(total) => total,
                Err(error) => return outcome.failures.push((step, error)),
            },
        });
    }
    let mut writer = T::Writer::with_capacity(*count);
    totals.iter().flatten().for_each(|total| total.write(&mut writer));
    outcome.records = into_batch::<T>(writer, *count);
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn batch<T: Value>(values: &[T]) -> Batch {
        let mut writer = T::Writer::with_capacity(0);
        values.iter().for_each(|value| value.write(&mut writer));
        into_batch::<T>(writer, values.len())
    }

    pub fn values<'a, T: Read<'a>>(batch: &'a Batch) -> Vec<T> {
        let reader = batch_reader::<T>(batch);
        (0..batch.rows).map(|row| T::read(&reader, row)).collect()
    }

    fn indices(rows: &[u32]) -> Vec<u8> {
        rows.iter().flat_map(|row| row.to_le_bytes()).collect()
    }

    #[test]
    fn nested_values_come_back_as_they_were_written() {
        let records = [(None, vec![Some("é"), None]), (Some((true, 1.5)), vec![]), (None, vec![Some("")])];
        assert_eq!(values::<(Option<(bool, f64)>, Vec<Option<&str>>)>(&batch(&records)), records);
    }

    #[test]
    fn a_flat_map_that_fails_takes_back_what_it_emitted() {
        let (call, mut outcome) = (Call { input: batch(&["1 2", "3 x", "4"]), ..Call::default() }, Outcome::default());
        flat_map(Request::Run(&call, &mut outcome), |line: &str, out: &mut Emitter<Vec<i64>>| {
            line.split(' ').try_for_each(|word| word.parse().map(|number| out.emit(vec![number])))
        });
        assert_eq!(values::<Vec<i64>>(&outcome.records), [[1], [2], [4]]);
        assert_eq!((outcome.parents, outcome.failures[0].0), (indices(&[0, 0, 2]), 1));
    }

    fn join(total: String, next: String) -> Result<String, &'static str> {
        if next == "!" { Err("no") } else { Ok(total + &next) }
    }

    #[test]
    fn a_reduce_that_fails_leaves_its_accumulator() {
        let (input, slots) = (batch(&["b", "c", "!", "d", "!"]), indices(&[0, 1, 0, 0, 1]));
        let (call, mut outcome) = (Call { input, stored: batch(&["a"]), slots, ..Call::default() }, Outcome::default());
        reduce(Request::Run(&call, &mut outcome), join);
        assert_eq!(values::<&str>(&outcome.records), ["ab", "c", "abd"]);
        assert_eq!((outcome.parents, outcome.failures.len()), (indices(&[0, 1, 3]), 2));
    }

    #[test]
    fn steps_share_rows_merge_accumulators_and_end_at_a_failure() {
        let run = |sources: &[u32]| {
            let (slots, steps) = (indices(&[0, 1, 1, 0]), Some((2, indices(sources))));
            let call = Call { input: batch(&["b", "c", "!"]), stored: batch(&["a"]), slots, steps, ..Call::default() };
            let mut outcome = Outcome::default();
            reduce(Request::Run(&call, &mut outcome), join);
            outcome
        };
        assert_eq!(values::<&str>(&run(&[0, 0, 1, 4]).records), ["abbc", "bc"]);
        assert_eq!(run(&[0, 0, 2, 2]).failures, [(2, "no".into())]);
    }

    #[test]
    fn values_come_back_from_their_bytes_as_state() {
        let value = (-7, Some((true, 1.5)), vec![Some("é".to_owned()), None], crate::Timestamp(-1));
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        assert_eq!(value, Read::decode(&mut &bytes[..]));
    }
}
