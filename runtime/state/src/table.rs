//! A record for each key, with a time to live if need be.

use arrow_array::ArrayRef;
use weir_record::{Batch, Keys, Result, Schema};

use crate::agenda::NEVER;
use crate::budget::Budget;
use crate::cold::{Dues, Lane};
use crate::frozen::{self, Rows, Section};
use crate::key_space::KeySpace;
use crate::keyed::Contents;
use crate::layout::Layout;
use crate::lifetimes::{Lifetimes, NO_DEADLINE, Visit};
use crate::records::{Records, Touched};
use crate::store::Move;
use crate::tier::Tier;
use crate::usage::Usage;

/// Keyed records of one schema. A key's number is also its record's.
pub struct Table {
    keys: KeySpace,
    tier: Tier,
    records: Records,
    lifetimes: Lifetimes,
}

impl Table {
    /// An empty table.
    pub fn new(schema: &Schema, ttl: Option<i64>, budget: &Budget) -> Self {
        Self {
            keys: KeySpace::new(),
            tier: Tier::new(budget),
            records: Records::new(schema),
            lifetimes: Lifetimes::new(ttl),
        }
    }

    /// Puts the number of each row's key in `touched.rows`. Once done with the batch, call [`Table::tidy`].
    ///
    /// # Errors
    /// If the disk fails.
    pub fn resolve(&mut self, keys: &Keys, touched: &mut Touched) -> Result<()> {
        self.look_up(keys, &mut touched.rows, true)
    }

    /// Drops the records that these visits would find expired, and says how many of them can be made at once.
    pub fn expire_for(&mut self, visits: impl Iterator<Item = Visit>) -> usize {
        let (count, expired) = self.lifetimes.plan(visits);
        expired.into_iter().for_each(|key| self.clear_record(key));
        count
    }

    /// See [`Records::touch`].
    pub fn touch(&mut self, touched: &mut Touched) {
        self.records.touch(touched);
    }

    /// See [`Records::gather_touched`].
    ///
    /// # Errors
    /// As there.
    pub fn gather(&self, touched: &Touched, is_indivisible: bool) -> Result<Option<Batch>> {
        self.records.gather_touched(touched, is_indivisible)
    }

    /// See [`Records::commit`].
    ///
    /// # Errors
    /// As there.
    pub fn commit(&mut self, touched: &mut Touched, results: &Batch, parents: Option<&[u32]>) -> Result<()> {
        self.records.commit(touched, results, parents)?.iter().for_each(|&(key, _)| self.keys.change(key));
        Ok(())
    }

    /// A key's record was changed at `time`, from which its time to live counts.
    pub fn renew(&mut self, key: u32, time: i64) {
        self.lifetimes.renew(key, time);
    }

    /// Removes those of `keys` that have no record.
    pub fn tidy(&mut self, keys: &[u32]) {
        keys.iter().filter(|&&key| !self.records.is_written(key)).for_each(|&key| self.keys.release(key));
    }

    /// Removes keys whose time to live has run out by `watermark`. True if more of them may be on disk.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn expire(&mut self, watermark: i64) -> Result<bool> {
        self.bring_due(Lane::Expiry, watermark)?;
        while let Some(key) = self.lifetimes.pop_expired(watermark) {
            self.clear_record(key);
            self.keys.release(key);
        }
        Ok(self.tier.has_due(Lane::Expiry, watermark))
    }

    /// No key's time to live runs out before this.
    pub fn next_expiry(&self) -> Option<i64> {
        self.tier.earliest(Lane::Expiry, self.lifetimes.next())
    }

    fn clear_record(&mut self, key: u32) {
        self.records.clear(key);
        self.lifetimes.set_deadline(key, NO_DEADLINE);
    }
}

/// A key's row has its deadline, and then its record.
impl Contents for Table {
    fn own_layout(&self) -> Layout {
        Layout::Table(self.records.schema().clone())
    }

    fn space(&self) -> (&KeySpace, &Tier) {
        (&self.keys, &self.tier)
    }

    fn space_mut(&mut self) -> (&mut KeySpace, &mut Tier) {
        (&mut self.keys, &mut self.tier)
    }

    fn usage(&self) -> Usage {
        let all = self.keys.bytes() + self.records.bytes() + self.lifetimes.bytes();
        all.usage(self.keys.count(), self.keys.capacity())
    }

    fn grow(&mut self) {
        self.records.grow_to(self.keys.capacity());
    }

    fn shrink(&mut self) {
        self.records.shrink();
        self.lifetimes.shrink();
    }

    fn copy(&self, keys: &[u32]) -> Result<Vec<Rows>> {
        let parts = self.records.gather_in_parts(keys)?.into_iter().map(|(own, records)| {
            let columns = [&[self.lifetimes.column(&keys[own.clone()])], records.columns()].concat();
            Rows { section: Section::Keys, keys: keys[own].into(), columns }
        });
        Ok(parts.collect())
    }

    fn put(&mut self, section: Section, columns: &[ArrayRef], moves: Vec<Move>) -> Result<()> {
        if section != Section::Keys {
            return Err(frozen::other_type());
        }
        self.lifetimes.put(columns, &moves)?;
        self.records.write(&moves, &columns[1..])
    }

    fn clear(&mut self, keys: &[u32]) {
        keys.iter().for_each(|&key| self.records.clear(key));
        self.lifetimes.clear(keys);
    }

    fn dues(&self, key: u32) -> Dues {
        [NEVER, NEVER, self.lifetimes.deadline(key)]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use weir_record::{KEY_GROUPS, Type, Value, owned_groups};

    use super::*;
    use crate::Keyed;

    fn schema() -> Schema {
        let types = [Type::String, Type::Bool, Type::Int32, Type::Float64, Type::List(Box::new(Type::Int64))];
        Schema::of(types.into_iter().enumerate().map(|(at, ty)| (at.to_string(), ty)))
    }

    fn record(random: &mut fastrand::Rng) -> Vec<Value> {
        let n = random.i64(0..30);
        let text = Value::Text("ü".repeat(n as usize));
        let values = [text, Value::Bool(n < 9), n.into(), Value::Float(n as f64), Value::List(vec![n.into()])];
        values.map(|value| if random.u8(..9) == 0 { Value::Null } else { value }).to_vec()
    }

    fn touch(table: &mut Table, names: &[String]) -> Touched {
        let (mut keys, mut touched) = (Keys::default(), Touched::default());
        keys.fill(&[Arc::new(arrow_array::StringArray::from(names.to_vec()))], names.len());
        table.resolve(&keys, &mut touched).unwrap();
        table.touch(&mut touched);
        touched
    }

    fn read(table: &mut Table, names: &[String]) -> Vec<Option<Vec<Value>>> {
        let touched = touch(table, names);
        let records = table.gather(&touched, true).unwrap().unwrap().to_rows();
        touched.rows.iter().map(|&number| records.get(number as usize).cloned()).collect()
    }

    #[test]
    fn a_table_behaves_like_a_map_through_freezes_and_rescaling() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut table, mut model, mut changes) =
            (Table::new(&schema(), None, &Budget::default()), HashMap::new(), Vec::new());
        let name = |n: usize| format!("{}{n}", "k".repeat(n % 25));
        for round in 0..300 {
            let names = Vec::from_iter((0..random.usize(..40)).map(|_| name(random.usize(..=round))));
            assert_eq!(read(&mut table, &names), Vec::from_iter(names.iter().map(|name| model.get(name).cloned())));

            let parents = Vec::from_iter((0..names.len() as u32).filter(|_| random.u8(..4) > 0));
            let results = Vec::from_iter(parents.iter().map(|_| record(&mut random)));
            let mut touched = touch(&mut table, &names);
            table.commit(&mut touched, &Batch::from_rows(&schema(), &results), Some(&parents)).unwrap();
            model.extend(parents.iter().map(|&row| names[row as usize].clone()).zip(results));
            changes.push(table.freeze(0).unwrap());
            assert!(changes[round].rows() <= parents.len() * (1 + usize::from(changes[round].is_whole)));
        }

        let (names, records): (Vec<_>, Vec<_>) = model.into_iter().map(|(name, record)| (name, Some(record))).unzip();
        let mut whole = Table::new(&schema(), None, &Budget::default());
        let parts = || changes.iter().flat_map(|frozen| &frozen.parts);
        parts().for_each(|part| whole.restore(part, 0..KEY_GROUPS).unwrap());
        assert_eq!(read(&mut whole, &names), records);

        let shares = Vec::from_iter((0..3).map(|subtask| {
            let mut share = Table::new(&schema(), None, &Budget::default());
            parts().for_each(|part| share.restore(part, owned_groups(subtask, 3)).unwrap());
            read(&mut share, &names)
        }));
        for (at, record) in records.iter().enumerate() {
            assert_eq!(Vec::from_iter(shares.iter().map(|share| &share[at]).filter(|found| found.is_some())), [record]);
        }
    }

    #[test]
    fn state_of_another_type_is_refused() {
        let mut table = Table::new(&Schema::of([("n", Type::Int64)]), None, &Budget::default());
        let mut touched = touch(&mut table, &["a".into()]);
        table
            .commit(&mut touched, &Batch::from_rows(&Schema::of([("n", Type::Int64)]), &[vec![1.into()]]), None)
            .unwrap();
        let frozen = table.freeze(0).unwrap();
        assert!(
            Table::new(&Schema::of([("n", Type::String)]), None, &Budget::default())
                .restore(&frozen.parts[0], 0..KEY_GROUPS)
                .is_err()
        );
    }
}
