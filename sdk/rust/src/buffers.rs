//! The buffers that columns are made of.
//!
//! Functions are built with overflow checks. A list's lengths cannot overflow, so they wrap here, which needs no branch.

use crate::value::Writer;
use crate::wire::Column;

/// How many more items fit.
#[inline(always)]
fn room<T>(items: &Vec<T>) -> usize {
    items.capacity().wrapping_sub(items.len())
}

/// Makes room for `more` items. A list whose address no call is given can stay in registers, so it moves to grow.
#[inline(always)]
fn reserve<T>(items: &mut Vec<T>, more: usize) {
    #[cold]
    #[inline(never)]
    fn grown<T>(mut items: Vec<T>, more: usize) -> Vec<T> {
        items.reserve(more);
        items
    }
    if room(items) < more {
        *items = grown(std::mem::take(items), more);
    }
}

#[inline(always)]
fn extend<T: Copy>(items: &mut Vec<T>, more: &[T]) {
    reserve(items, more.len());
    let end = items.len();
    // SAFETY: there is room for them now.
    unsafe {
        items.as_mut_ptr().add(end).copy_from_nonoverlapping(more.as_ptr(), more.len());
        items.set_len(end.wrapping_add(more.len()));
    }
}

/// Values of `N` bytes each.
pub struct Fixed<const N: usize>(Vec<[u8; N]>);

impl<const N: usize> Fixed<N> {
    #[inline(always)]
    pub(crate) fn push(&mut self, value: [u8; N]) {
        extend(&mut self.0, &[value]);
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0.into_flattened()
    }
}

impl<const N: usize> Writer for Fixed<N> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.push([0; N]);
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.0.truncate(rows);
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.0.len() * N
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        columns.push(Column { values: self.into_bytes(), ..Column::default() });
    }
}

/// Rows or offsets.
pub type Indices = Fixed<4>;

impl Indices {
    /// Offsets with room for `rows` rows, which start with 0.
    #[inline(always)]
    pub(crate) fn offsets(rows: usize) -> Self {
        let mut offsets = Self::with_capacity(rows + 1);
        offsets.push_index(0);
        offsets
    }

    #[inline(always)]
    pub(crate) fn push_index(&mut self, index: usize) {
        self.push((index as u32).to_le_bytes());
    }

    pub(crate) fn last(&self) -> usize {
        self.0.last().map_or(0, |&last| index(last))
    }
}

#[inline(always)]
pub(crate) fn index(bytes: [u8; 4]) -> usize {
    u32::from_le_bytes(bytes) as usize
}

/// The range that `offsets` give a row.
#[inline(always)]
pub(crate) fn span(offsets: &[[u8; 4]], row: usize) -> std::ops::Range<usize> {
    index(offsets[row])..index(offsets[row + 1])
}

/// A bit a row.
pub struct Bitmap(Vec<bool>);

impl Bitmap {
    #[inline(always)]
    pub(crate) fn push(&mut self, bit: bool) {
        extend(&mut self.0, &[bit]);
    }

    pub(crate) fn is_all_set(&self) -> bool {
        !self.0.contains(&false)
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect()
    }
}

#[inline(always)]
pub(crate) fn bit(bitmap: &[u8], row: usize) -> bool {
    bitmap[row / 8] >> (row % 8) & 1 == 1
}

impl Writer for Bitmap {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.push(false);
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.0.truncate(rows);
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        columns.push(Column { values: self.into_bytes(), ..Column::default() });
    }
}

/// Text or bytes.
pub struct Variable {
    offsets: Indices,
    values: Vec<u8>,
}

impl Variable {
    #[inline(always)]
    pub(crate) fn push(&mut self, value: &[u8]) {
        append(&mut self.values, value);
        self.offsets.push_index(self.values.len());
    }
}

/// Appends a short value as one block. `memcpy` is a call out of the sandbox, which costs more than most functions.
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[inline(always)]
fn append(values: &mut Vec<u8>, value: &[u8]) {
    use std::arch::wasm32::v128;

    #[repr(C, packed)]
    #[derive(Clone, Copy)]
    struct Block(v128);
    const BLOCK: usize = size_of::<Block>();
    const PAGE: usize = 1 << 16;

    let (from, end) = (value.as_ptr(), values.len());
    if value.len().wrapping_sub(1) >= BLOCK || from.addr() % PAGE > PAGE - BLOCK || room(values) < BLOCK {
        return extend(values, value);
    }
    // SAFETY: the block lies within one page of linear memory, all of which is readable, and being volatile the read
    // lets the compiler assume nothing about the bytes past `value`. Those land in spare capacity and are never used.
    unsafe {
        let block = from.cast::<Block>().read_volatile();
        values.as_mut_ptr().add(end).cast::<Block>().write(block);
        values.set_len(end.wrapping_add(value.len()));
    }
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
#[inline(always)]
fn append(values: &mut Vec<u8>, value: &[u8]) {
    extend(values, value);
}

impl Writer for Variable {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { offsets: Indices::offsets(rows), values: Vec::with_capacity(rows * 16) }
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.offsets.push_index(self.values.len());
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.offsets.truncate(rows + 1);
        self.values.truncate(self.offsets.last());
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.offsets.size() + self.values.len()
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        columns.push(Column { validity: Vec::new(), offsets: self.offsets.into_bytes(), values: self.values });
    }
}
