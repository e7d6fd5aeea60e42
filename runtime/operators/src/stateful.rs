//! What every operator with keyed state does alike: it freezes and restores its tables, and keeps them within budget.

use std::any::Any;
use std::ops::Range;

use weir_plan::Side;
use weir_record::{Batch, Report, Result};
use weir_state::{Frozen, Keyed, Layout, Part};

use crate::{Operator, Output};

/// An operator that leaves the upkeep of its tables to [`Stateful`].
pub trait HasTables: Operator {
    type Table: Keyed;

    fn tables(&self) -> &[Self::Table];

    /// Its tables, and the watermark by which all that was due has been dealt with.
    fn state(&mut self) -> (&mut [Self::Table], &mut i64);

    /// Whether its next turn goes on with keys or records of the last, which must then stay where they are.
    fn is_midway(&self) -> bool {
        false
    }

    /// Drops what a freeze need not take.
    fn before_freeze(&mut self) {}

    /// The watermark has been restored.
    fn after_restore(&mut self) {}
}

pub struct Stateful<O>(pub O);

impl<O: HasTables> Stateful<O> {
    /// Moves some keys to disk from each table that is over budget. `None` if there is no such table.
    fn evict(&mut self) -> Result<Option<Vec<Frozen>>> {
        let (tables, &mut watermark) = self.0.state();
        let Some(first) = tables.iter_mut().position(Keyed::is_over_budget) else { return Ok(None) };
        let evict = |(at, table): (usize, &mut O::Table)| {
            let parts = if at == first || (at > first && table.is_over_budget()) { table.evict()? } else { Vec::new() };
            Ok(Frozen { watermark, is_whole: false, parts, table: table.extent() })
        };
        tables.iter_mut().enumerate().map(evict).collect::<Result<_>>().map(Some)
    }
}

impl<O: HasTables> Operator for Stateful<O> {
    /// A turn either makes room or does work, so that neither memory nor `evicted` grows by more than one piece.
    fn process(&mut self, side: Side, input: Batch) -> Result<Output> {
        if let Some(mut evicted) = if self.0.is_midway() { None } else { self.evict()? } {
            if evicted.iter().all(|frozen| frozen.parts.is_empty()) {
                evicted.clear();
            }
            return Ok(Output { evicted, ..Output::again(input) });
        }
        let output = self.0.process(side, input)?;
        // It may get no more input, and other tables need the room all the same.
        Ok(output.with_another_turn(!self.0.is_midway() && self.0.state().0.iter_mut().any(Keyed::is_over_budget)))
    }

    fn wake_at(&self) -> Option<i64> {
        self.0.wake_at()
    }

    fn preferred_bytes(&self) -> usize {
        self.0.preferred_bytes()
    }

    fn stored(&self) -> usize {
        self.0.tables().iter().map(Keyed::count).sum()
    }

    fn stored_bytes(&self) -> usize {
        self.0.tables().iter().map(Keyed::bytes).sum()
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }

    fn layouts(&self) -> Vec<Layout> {
        self.0.tables().iter().map(Keyed::layout).collect()
    }

    fn freeze(&mut self) -> Result<Vec<Frozen>> {
        self.0.before_freeze();
        let (tables, &mut watermark) = self.0.state();
        tables.iter_mut().map(|table| table.freeze(watermark)).collect()
    }

    fn restore(&mut self, table: usize, part: &Part, groups: Range<u32>) -> Result<()> {
        let table = self.0.state().0.get_mut(table).ok_or_else(|| Report::internal("the step has no such table"))?;
        table.restore(part, groups)?;
        // Nothing has changed yet, so nothing that leaves has to be frozen.
        while self.evict()?.is_some() {}
        Ok(())
    }

    fn resume(&mut self, watermark: i64) {
        *self.0.state().1 = watermark;
        self.0.after_restore();
    }

    fn take_over(&mut self, predecessor: &mut dyn Operator) -> Result<()> {
        let predecessor = (predecessor as &mut dyn Any).downcast_mut::<Self>();
        let (old_tables, &mut old_watermark) =
            predecessor.ok_or_else(|| Report::internal("an operator was replaced by another kind"))?.0.state();
        let (tables, watermark) = self.0.state();
        tables.swap_with_slice(old_tables);
        *watermark = old_watermark;
        Ok(())
    }
}
