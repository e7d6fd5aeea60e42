//! `reduce`: the accumulator is the function's own record.

use arrow_array::ArrayRef;
use weir_record::{Batch, Binding, Call, Report, Result, Schema, Shape, Steps};

use super::Folder;
use crate::Rejection;
use crate::caller::{Caller, Results, Whole};

pub struct Reduce {
    caller: Caller,
    schema: Schema,
    /// Of the function's record to itself.
    binding: Result<Binding>,
}

impl Reduce {
    pub fn new(caller: Caller, record: &Shape) -> Self {
        let schema = record.schema();
        let binding = Binding::new(record, &schema).map_err(|_| Report::internal("a record does not fit itself"));
        Self { caller, schema, binding }
    }

    /// Earlier code may have stored a null in a field that is no longer optional.
    fn check(&self, stored: &Batch) -> Result<()> {
        let may_have_null = |column: &ArrayRef| column.null_count() > 0 || column.data_type().is_nested();
        if !stored.columns().iter().any(may_have_null) {
            return Ok(());
        }
        let Some((_, field)) = self.binding.clone()?.apply(stored)?.nulls.pop_first() else { return Ok(()) };
        Err(Report::failed(format!(
            "function `{}` needs a value for `{field}`, but its state has none",
            self.caller.name
        ))
        .help("declare the field as optional, as it was, or pass `--drop-state STEP`"))
    }
}

impl Folder for Reduce {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn rows(&self) -> usize {
        self.caller.rows()
    }

    fn roll(&mut self, stored: &Batch, input: &Batch, slots: &[u32]) -> Result<Results> {
        self.check(stored)?;
        self.caller.call(Call::Reduce { accumulators: stored, slots }, input)
    }

    fn lift(&self, input: &Batch) -> Result<(Batch, Vec<Rejection>)> {
        self.caller.bind(input)
    }

    fn accumulate(&mut self, steps: Steps<'_>, lifted: &Batch) -> Result<Whole<Batch>> {
        self.check(steps.accumulators)?;
        Ok(match self.caller.call_whole(Call::Accumulate(steps), lifted)? {
            Whole::Done(answer) => Whole::Done(answer.records),
            Whole::Failed(rejection) => Whole::Failed(rejection),
            Whole::Again => Whole::Again,
        })
    }

    fn present(&self, accumulators: &Batch) -> Result<Vec<ArrayRef>> {
        Ok(accumulators.columns().to_vec())
    }

    fn close(&mut self) -> Result<()> {
        self.caller.close()
    }
}
