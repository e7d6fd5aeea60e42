//! Where a `flat_map` or a source puts its records.

use crate::buffers::Indices;
use crate::value::{Read, Value, Writer, batch_reader, into_batch, shape};
use crate::wire::{Batch, Shape};

/// Takes the records that a `flat_map` gives for one input, or a source in one call.
pub struct Emitter<T: Value> {
    pub(crate) records: T::Writer,
    pub(crate) parents: Indices,
    /// The input row being worked on.
    pub(crate) parent: usize,
    taken: Batch,
}

impl<T: Value> Emitter<T> {
    /// An empty emitter, for calling a function in a test.
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    #[inline(always)]
    pub(crate) fn with_capacity(rows: usize) -> Self {
        let (records, parents) = (Writer::with_capacity(rows), Writer::with_capacity(rows));
        Self { records, parents, parent: 0, taken: Batch::default() }
    }

    /// Emits a record. It is copied at once, so it may borrow from a local variable.
    #[inline(always)]
    pub fn emit(&mut self, record: T::At<'_>) {
        record.write(&mut self.records);
        self.parents.push_index(self.parent);
    }

    /// Takes the records emitted since the last call, for a test to look at.
    pub fn emitted<'a>(&'a mut self) -> Vec<T::At<'a>>
    where
        T::At<'a>: Read<'a>,
    {
        self.taken = self.finish().0;
        let reader = batch_reader::<T::At<'a>>(&self.taken);
        (0..self.taken.rows).map(|row| Read::read(&reader, row)).collect()
    }
}

/// An emitter, whatever its type.
#[doc(hidden)]
pub trait Output {
    fn shape(&self) -> Shape;

    /// Says what the next records stem from.
    fn stem_from(&mut self, parent: usize);

    fn size(&self) -> usize;

    /// Takes the records, and their parents.
    fn finish(&mut self) -> (Batch, Vec<u8>);
}

impl<T: Value> Output for Emitter<T> {
    fn shape(&self) -> Shape {
        shape::<T>()
    }

    #[inline(always)]
    fn stem_from(&mut self, parent: usize) {
        self.parent = parent;
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.records.size() + self.parents.size()
    }

    #[inline(always)]
    fn finish(&mut self) -> (Batch, Vec<u8>) {
        let Self { records, parents, .. } = std::mem::take(self);
        (into_batch::<T>(records, parents.rows()), parents.into_bytes())
    }
}

impl<T: Value> Default for Emitter<T> {
    fn default() -> Self {
        Self::new()
    }
}
