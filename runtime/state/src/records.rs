//! Numbered records of one schema, in typed columns.
//!
//! Work on them takes three steps: [`Records::touch`] finds those that a batch is about, [`Records::gather_touched`]
//! copies them out, and [`Records::commit`] writes results back. Nothing changes before the last, so failed work can be
//! repeated.

use arrow_array::ArrayRef;
use weir_record::{Batch, Result, Schema};

use crate::frozen::{PART_BYTES, PART_ROWS, other_type};
use crate::layout::with_unique_names;
use crate::prefetch::{ahead, prefetch};
use crate::store::{Move, Store};
use crate::usage::Bytes;

/// Records by number. One that has not been written yet is empty.
pub struct Records {
    schema: Schema,
    stores: Vec<Store>,
    is_written: Vec<bool>,
    /// Each record's slot in the batch that last touched it, which that batch's `records` confirm or belie.
    slots: Vec<u32>,
}

/// The distinct records of one batch, in slots from 0: first those that have been written, then the empty ones.
#[derive(Debug, Default)]
pub struct Touched {
    /// Before [`Records::touch`], each row's record; afterwards, that record's slot.
    pub rows: Vec<u32>,
    records: Vec<u32>,
    written: usize,
    moves: Vec<Move>,
}

impl Touched {
    /// Forgets the last batch.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.records.clear();
    }

    /// The record in each slot.
    pub fn records(&self) -> &[u32] {
        &self.records
    }

    /// Gives each distinct number in `rows` a slot. `slots` is scratch space with a place for every number.
    pub(crate) fn number(&mut self, slots: &mut [u32]) {
        // Whether a number repeats cannot be predicted, so this loop does not branch on it.
        self.records.clear();
        self.records.resize(self.rows.len() + 1, u32::MAX);
        let (mut count, last, records) = (0, self.rows.len(), &mut self.records[..]);
        let rows = &mut self.rows[..];
        for row in 0..rows.len() {
            prefetch(slots, ahead(rows, row) as usize);
            let entry = &mut rows[row];
            let slot = &mut slots[*entry as usize];
            let seen = records[(*slot as usize).min(last)] == *entry;
            *slot = std::hint::select_unpredictable(seen, *slot, count);
            records[count as usize] = *entry;
            count += u32::from(!seen);
            *entry = *slot;
        }
        self.records.truncate(count as usize);
    }
}

impl Records {
    pub(crate) fn new(schema: &Schema) -> Self {
        let stores = schema.fields.iter().map(|field| Store::new(&field.ty)).collect();
        Self { schema: with_unique_names(schema), stores, is_written: Vec::new(), slots: Vec::new() }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn bytes(&self) -> Bytes {
        self.stores.iter().map(Store::bytes).sum::<Bytes>() + Bytes::of(&self.is_written) + Bytes::of(&self.slots)
    }

    /// Gives back its memory, once no record is in use.
    pub(crate) fn shrink(&mut self) {
        *self = Self::new(&self.schema);
    }

    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn grow_to(&mut self, records: usize) {
        self.is_written.resize(records, false);
        self.slots.resize(records, 0);
    }

    /// Whether a record has been written.
    #[inline]
    pub fn is_written(&self, record: u32) -> bool {
        self.is_written[record as usize]
    }

    /// Brings into the cache what clearing a record looks at.
    #[inline]
    pub(crate) fn fetch_to_clear(&self, record: u32) {
        prefetch(&self.is_written, record as usize);
        self.stores.iter().for_each(|store| store.fetch_to_clear(record as usize));
    }

    pub(crate) fn clear(&mut self, record: u32) {
        if std::mem::take(&mut self.is_written[record as usize]) {
            self.stores.iter_mut().for_each(|store| store.clear(record as usize));
        }
    }

    /// Turns the records in `touched.rows` into slots.
    pub fn touch(&mut self, touched: &mut Touched) {
        touched.number(&mut self.slots);
        let Touched { rows, records, written, .. } = touched;
        *written = records.iter().filter(|&&record| self.is_written(record)).count();
        if *written < records.len() && !records[..*written].iter().all(|&record| self.is_written(record)) {
            let (mut ordered, mut next) = (vec![0; records.len()], [*written, 0]);
            for record in records.iter_mut() {
                let next = &mut next[usize::from(self.is_written(*record))];
                ordered[*next] = std::mem::replace(record, *next as u32);
                *next += 1;
            }
            rows.iter_mut().for_each(|slot| *slot = records[*slot as usize]);
            *records = ordered;
        }
    }

    /// The touched records that have been written, by slot; `None` if they are too large to work on at once, unless
    /// the batch `is_indivisible`.
    ///
    /// # Errors
    /// As [`Records::gather`].
    pub fn gather_touched(&self, touched: &Touched, is_indivisible: bool) -> Result<Option<Batch>> {
        let records = &touched.records[..touched.written];
        (is_indivisible || self.size(records) <= PART_BYTES).then(|| self.gather(records)).transpose()
    }

    /// Copies out records that have been written.
    ///
    /// # Errors
    /// If a column of them exceeds 2 GiB.
    pub fn gather(&self, records: &[u32]) -> Result<Batch> {
        Ok(Batch::new(records.len(), self.gather_columns(records, 0..self.stores.len())?))
    }

    /// Copies out some of their columns.
    ///
    /// # Errors
    /// As [`Records::gather`].
    pub fn gather_columns(&self, records: &[u32], columns: std::ops::Range<usize>) -> Result<Vec<ArrayRef>> {
        self.stores[columns].iter().map(|store| store.gather(records)).collect()
    }

    /// About how many bytes written records take, beyond the few that every field does.
    pub fn size(&self, records: &[u32]) -> usize {
        let bulky = self.stores.iter().filter(|store| store.is_bulky());
        bulky.map(|store| records.iter().map(|&record| store.size(record as usize)).sum::<usize>()).sum()
    }

    /// A bound on the bytes of any one of these written records.
    pub fn widest(&self, records: &[u32]) -> usize {
        let widest = |store: &Store| records.iter().map(|&record| store.size(record as usize)).max().unwrap_or(0);
        self.stores.iter().map(|store| if store.is_bulky() { widest(store) } else { 16 }).sum()
    }

    /// The values of the last column, by record, if it is an `int64`.
    pub fn last_integers(&self) -> &[i64] {
        self.stores.last().map_or(&[], Store::integers)
    }

    /// Stores the last result of each touched record. Result `i` is for row `parents[i]`, or else for row `i`. Gives the
    /// records that changed.
    ///
    /// # Errors
    /// This and [`Records::write`] refuse columns of another schema.
    pub fn commit<'a>(
        &mut self,
        touched: &'a mut Touched,
        results: &Batch,
        parents: Option<&[u32]>,
    ) -> Result<&'a [Move]> {
        const NONE: u32 = u32::MAX;
        let Touched { rows, records, moves, .. } = touched;
        moves.clear();
        moves.extend(records.iter().map(|&record| (record, NONE)));
        let mut note = |(result, slot): (usize, u32)| moves[slot as usize].1 = result as u32;
        match parents {
            None => rows[..results.rows()].iter().copied().enumerate().for_each(&mut note),
            Some(parents) => parents.iter().map(|&row| rows[row as usize]).enumerate().for_each(&mut note),
        }
        if results.rows() < rows.len() {
            moves.retain(|&(_, result)| result != NONE);
        }
        self.write(moves, results.columns()).map(|()| &moves[..])
    }

    /// Writes rows of `columns` to records.
    pub fn write(&mut self, moves: &[Move], columns: &[ArrayRef]) -> Result<()> {
        if columns.len() != self.stores.len() || !self.stores.iter().zip(columns).all(|(store, it)| store.accepts(it)) {
            return Err(other_type());
        }
        self.stores.iter_mut().zip(columns).for_each(|(store, column)| store.write(moves, column, self.slots.len()));
        moves.iter().for_each(|&(record, _)| self.is_written[record as usize] = true);
        Ok(())
    }

    /// Copies out many records in batches of a handy size, each after its place among them.
    pub(crate) fn gather_in_parts(&self, records: &[u32]) -> Result<Vec<(std::ops::Range<usize>, Batch)>> {
        let (mut parts, mut first) = (Vec::new(), 0);
        while first < records.len() {
            let mut part = &records[first..records.len().min(first + PART_ROWS)];
            while part.len() > 1 && self.size(part) > PART_BYTES {
                part = &part[..part.len() / 2];
            }
            parts.push((first..first + part.len(), self.gather(part)?));
            first += part.len();
        }
        Ok(parts)
    }
}
