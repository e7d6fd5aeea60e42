//! A fold without a window, which emits its key's result after every record.

use weir_plan::{Domain, Side, Ttl};
use weir_record::{Batch, FieldPath, Keys, Result};
use weir_state::{Budget, Keyed, Table, Touched, Visit};

use super::Folder;
use crate::pace::Stride;
use crate::stateful::HasTables;
use crate::{Clock, Operator, Output};

pub struct Rolling {
    key: Vec<FieldPath>,
    folder: Box<dyn Folder>,
    table: Table,
    ttl: Option<Domain>,
    clock: Clock,
    watermark: i64,
    keys: Keys,
    touched: Touched,
    stride: Stride,
}

impl Rolling {
    pub fn new(key: &[FieldPath], folder: Box<dyn Folder>, ttl: Option<Ttl>, clock: &Clock, budget: &Budget) -> Self {
        Self {
            key: key.to_vec(),
            table: Table::new(folder.schema(), ttl.map(|ttl| ttl.duration), budget),
            folder,
            ttl: ttl.map(|ttl| ttl.domain),
            clock: clock.clone(),
            watermark: i64::MIN,
            keys: Keys::default(),
            touched: Touched::default(),
            stride: Stride::new(),
        }
    }

    /// Each row's key, with the times that its time to live goes by.
    fn visits(&self, head: &Batch) -> Vec<Visit> {
        let (keys, now) = (self.touched.rows.iter().copied(), (self.clock)());
        match (self.ttl, &head.times) {
            (Some(Domain::Event), Some(times)) => {
                let rows = keys.zip(times.iter().copied()).zip(head.marks.by_row(self.watermark));
                rows.map(|((key, time), watermark)| Visit { key, time, watermark }).collect()
            }
            _ => keys.map(|key| Visit { key, time: now, watermark: now }).collect(),
        }
    }

    fn fold(&mut self, input: Batch) -> Result<Output> {
        let (mut head, _) =
            input.clone().split_at(self.stride.rows().min(self.folder.rows()).min(self.table.keys_a_turn()));
        let taken = head.rows();
        self.keys.fill(&head.fields(&self.key)?, taken);
        self.table.resolve(&self.keys, &mut self.touched)?;
        let visits = if self.ttl.is_some() { self.visits(&head) } else { Vec::new() };
        if !visits.is_empty() {
            head = head.split_at(self.table.expire_for(visits.iter().copied())).0;
        }
        self.table.touch(&mut self.touched);
        let Some(stored) = self.table.gather(&self.touched, taken == 1)? else {
            self.stride.retry(taken / 2);
            self.table.tidy(self.touched.records());
            return Ok(Output::again(input));
        };
        let results = self.folder.roll(&stored, &head, &self.touched.rows[..head.rows()])?;
        if results.consumed > 0 {
            self.stride.finished(taken, results.consumed);
        }

        let (consumed, rest) = input.split_at(results.consumed);
        let mut records = results.descend_from(consumed);
        if records.rows() > 0 {
            self.table.commit(&mut self.touched, &results.records, results.parents.as_deref())?;
            records = records.with_columns(self.folder.present(&results.records)?);
        }
        for result in 0..records.rows().min(visits.len()) {
            let Visit { key, time, .. } = visits[results.parents.as_ref().map_or(result, |rows| rows[result] as usize)];
            self.table.renew(key, time);
        }
        if records.rows() < taken {
            self.table.tidy(self.touched.records());
        }
        Ok(Output { records, rejections: results.rejections, rest, ..Output::default() })
    }
}

impl Operator for Rolling {
    fn process(&mut self, _: Side, input: Batch) -> Result<Output> {
        let output = if input.rows() == 0 { Output::of(input) } else { self.fold(input)? };
        self.watermark = output.records.marks.highest_before_end(self.watermark);
        let has_more = match self.ttl {
            Some(Domain::Event) => self.table.expire(self.watermark)?,
            Some(Domain::Processing) => self.table.expire((self.clock)())?,
            None => false,
        };
        Ok(output.with_another_turn(has_more))
    }

    fn wake_at(&self) -> Option<i64> {
        self.table.next_expiry().filter(|_| self.ttl == Some(Domain::Processing))
    }

    fn close(&mut self) -> Result<()> {
        self.folder.close()
    }
}

impl HasTables for Rolling {
    type Table = Table;

    fn tables(&self) -> &[Table] {
        std::slice::from_ref(&self.table)
    }

    fn state(&mut self) -> (&mut [Table], &mut i64) {
        (std::slice::from_mut(&mut self.table), &mut self.watermark)
    }
}
