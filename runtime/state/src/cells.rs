//! Byte strings that are replaced in place.

use weir_record::Packed;

use crate::prefetch::{ahead, prefetch};
use crate::usage::Bytes;

/// Strings too long for their slot, up to this many bytes, share one buffer. That spares each an allocation, and each
/// read a cache miss.
const SHARED_BYTES: usize = 256;

/// In the shared buffer a string takes a multiple of this.
const BLOCK: usize = 16;

/// A byte string for each slot. Short ones lie in the slot itself; for the others it has a [`Place`].
#[derive(Default)]
pub struct Cells {
    packed: Vec<Packed>,
    shared: Vec<u8>,
    /// Free offsets in `shared`, by the number of blocks, less one.
    gaps: Box<[Vec<usize>; SHARED_BYTES / BLOCK]>,
    large: Vec<Box<[u8]>>,
    large_bytes: usize,
    unused: Vec<usize>,
}

/// An offset in the shared buffer with a length, or with no length an index among the large strings.
#[derive(Clone, Copy)]
struct Place {
    at: usize,
    length: usize,
}

impl Place {
    const LENGTH_BITS: u32 = SHARED_BYTES.ilog2() + 1;

    #[inline(always)]
    fn of(packed: &Packed) -> Option<Self> {
        packed.index().map(|index| Self { at: index >> Self::LENGTH_BITS, length: index % (1 << Self::LENGTH_BITS) })
    }

    fn packed(self) -> Packed {
        Packed::elsewhere(self.at << Self::LENGTH_BITS | self.length)
    }
}

/// Where the blocks of a string of at least one start; the last may overlap the one before. For strings this short,
/// going through them beats a call of `memcpy` or `memcmp`.
#[inline(always)]
fn blocks(length: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(BLOCK)).map(move |block| (block * BLOCK).min(length - BLOCK))
}

#[inline(always)]
fn copy_blocks(to: &mut [u8], from: &[u8]) {
    blocks(from.len()).for_each(|at| to[at..][..BLOCK].copy_from_slice(&from[at..][..BLOCK]));
}

impl Cells {
    /// Whether a cell holds these bytes, of which there are too many to pack.
    #[inline(always)]
    pub fn holds_long(&self, slot: usize, bytes: &[u8]) -> bool {
        let own = self.get(slot);
        own.len() == bytes.len() && blocks(bytes.len()).all(|at| own[at..][..BLOCK] == bytes[at..][..BLOCK])
    }

    /// Adds empty cells until there are `slots`.
    pub fn grow_to(&mut self, slots: usize) {
        self.packed.resize(slots, Packed::default());
    }

    pub fn bytes(&self) -> Bytes {
        // The allocator rounds sizes up.
        Bytes::of(&self.packed) + Bytes::of(&self.shared) + Bytes::of(&self.large).and_heap(self.large_bytes / 8 * 9)
    }

    /// Each cell, as far as it is short.
    pub fn packed(&self) -> &[Packed] {
        &self.packed
    }

    /// A cell's bytes.
    #[inline]
    pub fn get(&self, slot: usize) -> &[u8] {
        let (bytes, length) = self.read(slot);
        &bytes[..length]
    }

    /// Whether any cell has been too long for its slot.
    pub fn has_long(&self) -> bool {
        !self.shared.is_empty() || !self.large.is_empty()
    }

    /// Whether any cell is large enough for its size to matter.
    pub fn has_large(&self) -> bool {
        self.large.len() > self.unused.len()
    }

    /// Bytes that start with a cell's, and the cell's length.
    #[inline(always)]
    pub fn read(&self, slot: usize) -> (&[u8], usize) {
        let packed = &self.packed[slot];
        match Place::of(packed) {
            None => (packed.unpack().0, packed.unpack().1),
            Some(Place { at, length: 0 }) => (&self.large[at], self.large[at].len()),
            Some(Place { at, length }) => (&self.shared[at..], length),
        }
    }

    /// About how many bytes these cells have. If long ones are common, it counts them and brings them into the cache.
    pub fn fetch(&self, slots: &[u32]) -> usize {
        if self.shared.len() + self.large_bytes < self.packed.len() {
            return slots.len() * Packed::CAPACITY;
        }
        self.fetch_all(slots)
    }

    /// Brings these cells into the cache, and counts their bytes. Slots that it lacks are passed over.
    pub fn fetch_all(&self, slots: &[u32]) -> usize {
        let fetch = |(at, &slot): (usize, &u32)| {
            prefetch(&self.packed, ahead(slots, at) as usize);
            let cell = self.get(slot as usize);
            prefetch(cell, 0);
            prefetch(cell, cell.len().saturating_sub(1));
            cell.len()
        };
        slots.iter().enumerate().filter(|(_, slot)| (**slot as usize) < self.packed.len()).map(fetch).sum()
    }

    /// Empties a cell.
    #[inline(always)]
    pub fn clear(&mut self, slot: usize) {
        // A source as wide as a packed cell is copied in one move.
        self.write(slot, &[0; 16], 0);
    }

    /// Sets a cell to the first `length` bytes of `source`.
    #[inline(always)]
    pub fn write(&mut self, slot: usize, source: &[u8], length: usize) {
        match Packed::new(source, length) {
            // Looking at the old cell would wait for it to be in the cache.
            Some(short) if !self.has_long() || self.packed[slot].index().is_none() => self.packed[slot] = short,
            _ => self.write_long(slot, &source[..length]),
        }
    }

    fn write_long(&mut self, slot: usize, bytes: &[u8]) {
        let class = |length: usize| (length - 1) / BLOCK;
        match Place::of(&self.packed[slot]) {
            Some(Place { at, length: 0 }) => {
                self.large_bytes -= std::mem::take(&mut self.large[at]).len();
                self.unused.push(at);
            }
            Some(Place { at, length }) if length == bytes.len() => {
                return copy_blocks(&mut self.shared[at..][..length], bytes);
            }
            Some(Place { at, length }) => self.gaps[class(length)].push(at),
            None => {}
        }
        self.packed[slot] = match (Packed::new(bytes, bytes.len()), bytes.len()) {
            (Some(short), _) => short,
            (None, length @ ..=SHARED_BYTES) => {
                let at = self.gaps[class(length)].pop().unwrap_or(self.shared.len());
                self.shared.resize(self.shared.len().max(at + length.next_multiple_of(BLOCK)), 0);
                copy_blocks(&mut self.shared[at..][..length], bytes);
                Place { at, length }.packed()
            }
            (None, _) => {
                let at = self.unused.pop().unwrap_or(self.large.len());
                self.large.resize_with(self.large.len().max(at + 1), Box::default);
                self.large[at] = bytes.into();
                self.large_bytes += bytes.len();
                Place { at, length: 0 }.packed()
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_of_every_length_replace_each_other_in_bounded_space() {
        let (mut cells, mut model, mut random) = (Cells::default(), vec![Vec::new(); 20], fastrand::Rng::with_seed(4));
        cells.grow_to(20);
        for _ in 0..20_000 {
            let slot = random.usize(..20);
            model[slot] = vec![random.u8(..); random.usize(..300)];
            cells.write(slot, &model[slot], model[slot].len());
            assert!(model.iter().enumerate().all(|(slot, bytes)| cells.get(slot) == bytes));
        }
        assert!(cells.shared.len() < 20 * 4 * SHARED_BYTES && cells.large.len() <= 20);
    }
}
