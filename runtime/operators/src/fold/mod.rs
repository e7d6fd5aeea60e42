//! Folds: each key's records become one accumulator.

mod built_in;
mod combine;
mod reduce;
mod rolling;
#[cfg(test)]
mod tests;

use arrow_array::ArrayRef;
pub use rolling::Rolling;
use weir_plan::{Fold, Node};
use weir_record::{Batch, FieldPath, Result, Schema, Steps};

use crate::Rejection;
use crate::caller::{Caller, Results, Whole};

/// How records fold. It keeps no state: accumulators come in, and new ones go out.
pub trait Folder: Send {
    /// The accumulator's schema.
    fn schema(&self) -> &Schema;

    /// How many rows it may be given next.
    fn rows(&self) -> usize;

    /// Folds the first rows of `input`, and gives the accumulator after each. `slots` has each row's accumulator: a row
    /// of `stored`, or a new one if it is past the end.
    fn roll(&mut self, stored: &Batch, input: &Batch, slots: &[u32]) -> Result<Results>;

    /// Each record as an accumulator of its own, and the rows that cannot be one.
    fn lift(&self, input: &Batch) -> Result<(Batch, Vec<Rejection>)>;

    /// Every accumulator after the steps, whose rows are `lifted`. A failure's row is its step.
    fn accumulate(&mut self, steps: Steps<'_>, lifted: &Batch) -> Result<Whole<Batch>>;

    /// Gives accumulators a last column for the place in line of their record, so that they can be merged whatever
    /// order they were filled in. False if the fold depends on more than that.
    fn allow_merging(&mut self) -> bool {
        false
    }

    /// The records that accumulators stand for.
    fn present(&self, accumulators: &Batch) -> Result<Vec<ArrayRef>>;

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn folder(
    fold: &Fold,
    key: &[FieldPath],
    node: &Node,
    caller: &mut dyn FnMut(&weir_plan::Function) -> Result<Caller>,
) -> Result<Box<dyn Folder>> {
    use built_in::BuiltIn;
    use combine::Combine;

    let (input, visible) = (&node.input, node.visible);
    Ok(match fold {
        Fold::Reduce(function) => Box::new(reduce::Reduce::new(caller(function)?, &function.signature.output)),
        Fold::Sum(field) => Box::new(BuiltIn::of_field(input, visible, key, field, Combine::Sum)),
        Fold::Extreme(end, field) => Box::new(BuiltIn::of_field(input, visible, key, field, Combine::Extreme(*end))),
        Fold::ExtremeBy(end, field) => Box::new(BuiltIn::of_winner(input, visible, key, field, *end)),
        Fold::Aggregate(aggregates) => Box::new(BuiltIn::of_aggregates(input, key, aggregates, &node.output)),
    })
}
