//! Entries of one key group that were written together, and the little that memory keeps to find them.
//!
//! ```text
//! blocks     the entries, each in the block that its key's hash names
//! due lists  for each lane, the entries that are due in it, by time: 8 bytes of that, and 4 of the entry's index
//! ```
//!
//! The bytes never change. An entry that goes back to memory is only marked as taken.

use weir_record::{Report, Result};

use super::entry::{Entry, read_sized, write_integer};
use super::scratch::Scratch;
use super::{Hasher, Lane};
use crate::agenda::NEVER;
use crate::buckets::Buckets;
use crate::prefetch::prefetch;

/// Blocks this close are read at once, since a system call costs as much as copying so many bytes.
const NEAR_BYTES: u32 = 4096;

const DUE_BYTES: usize = 12;

/// How much of a due list is read at once.
const DUES_AT_ONCE: usize = 256;

/// How much memory a segment spends on finding entries quickly.
#[derive(Clone, Copy)]
pub struct Detail {
    block_entries: usize,
    block_bytes: usize,
    filter_bits: usize,
}

impl Detail {
    /// Two bytes a key, or one in a hundred of large entries. Nearly every look-up is one small read, or none.
    pub const FINE: Self = Self { block_entries: 16, block_bytes: 1024, filter_bits: 11 };
    /// Little more than a bit a key. A look-up reads a block of each segment.
    pub const COARSE: Self = Self { block_entries: 256, block_bytes: 16_384, filter_bits: 0 };
}

#[derive(Clone, Copy)]
struct Block {
    offset: u32,
    first_entry: u32,
}

/// What is left of a due list.
#[derive(Clone, Copy)]
struct DueList {
    first: i64,
    offset: usize,
    end: usize,
}

pub struct Segment {
    start: u64,
    length: usize,
    /// With one more for the end.
    blocks: Box<[Block]>,
    /// A Bloom filter in which all of a key's bits are in one word.
    filter: Box<[u64]>,
    /// A bit for each entry.
    taken: Box<[u64]>,
    written: usize,
    live: usize,
    lists: [DueList; 3],
}

/// Which of `count` places a hash falls into. The order of hashes is kept.
#[inline(always)]
fn place(hash: u64, count: usize) -> usize {
    (((hash >> 32) * count as u64) >> 32) as usize
}

#[inline(always)]
fn filter_bits(hash: u64) -> u64 {
    (0..5).fold(0, |bits, at| bits | 1 << (hash >> (6 * at) & 63))
}

impl Segment {
    /// Writes entries, of which there is at least one.
    pub fn write(entries: &[Entry<'_>], hasher: Hasher, detail: Detail, scratch: &mut Scratch) -> Result<Self> {
        let bytes: usize = entries.iter().map(|entry| entry.0.len()).sum();
        let count = (entries.len() / detail.block_entries).max(bytes / detail.block_bytes).clamp(1, entries.len());
        let hashes = Vec::from_iter(entries.iter().map(|entry| hasher.hash(entry.key().unwrap_or_default())));
        let mut filter = vec![0; (entries.len() * detail.filter_bits).div_ceil(64)];
        if let words @ 1.. = filter.len() {
            hashes.iter().for_each(|&hash| filter[place(hash, words)] |= filter_bits(hash));
        }

        let (mut out, mut blocks) = (Vec::with_capacity(bytes + 16 * entries.len()), Vec::with_capacity(count + 1));
        let (mut dues, mut index): ([Vec<(i64, u32)>; 3], _) = (Default::default(), 0);
        for block in Buckets::new(hashes.iter().map(|&hash| place(hash, count)), count).iter() {
            blocks.push(Block { offset: out.len() as u32, first_entry: index });
            for entry in block.iter().map(|&at| entries[at as usize]) {
                let (_, own, _) = entry.open().ok_or_else(|| scratch.damaged())?;
                let due = dues.iter_mut().zip(own).filter(|(_, due)| *due != NEVER);
                due.for_each(|(list, due)| list.push((due, index)));
                write_integer(&mut out, entry.0.len() as i64);
                out.extend_from_slice(entry.0);
                index += 1;
            }
        }
        let too_large = |_| Report::failed("a key's state is too large to move to disk").help("raise `state.memory`");
        blocks.push(Block { offset: out.len().try_into().map_err(too_large)?, first_entry: index });

        let lists = dues.map(|mut list| {
            list.sort_unstable();
            let offset = out.len();
            for (due, index) in &list {
                out.extend_from_slice(&due.to_le_bytes());
                out.extend_from_slice(&index.to_le_bytes());
            }
            DueList { first: list.first().map_or(NEVER, |&(due, _)| due), offset, end: out.len() }
        });
        let (start, taken) = (scratch.write(&out)?, vec![0; entries.len().div_ceil(64)].into());
        let (blocks, filter) = (blocks.into(), filter.into());
        Ok(Self { start, length: out.len(), blocks, filter, taken, written: entries.len(), live: entries.len(), lists })
    }

    pub fn free(&self, scratch: &mut Scratch) {
        scratch.free(self.start, self.length);
    }

    /// How many entries have not been taken.
    pub fn live(&self) -> usize {
        self.live
    }

    /// About how many bytes those take.
    pub fn live_bytes(&self) -> usize {
        self.length * self.live / self.written()
    }

    /// How many entries it was written with.
    pub fn written(&self) -> usize {
        self.written
    }

    /// The bytes of memory that it takes.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.blocks) + size_of_val(&*self.filter) + size_of_val(&*self.taken)
    }

    /// None of its entries is due before this.
    pub fn next_due(&self, lane: Lane) -> i64 {
        self.lists[lane as usize].first
    }

    /// False only if it has no key with this hash.
    #[inline(always)]
    pub fn may_have(&self, hash: u64) -> bool {
        let (word, bits) = (self.filter.get(place(hash, self.filter.len())), filter_bits(hash));
        word.is_none_or(|word| word & bits == bits)
    }

    #[inline(always)]
    pub fn block_of(&self, hash: u64) -> usize {
        place(hash, self.blocks.len() - 1)
    }

    /// Brings into the cache what taking from a block looks at first.
    #[inline(always)]
    pub fn fetch(&self, block: usize) {
        prefetch(&self.taken, self.blocks[block].first_entry as usize / 64);
    }

    #[inline(always)]
    fn is_taken(&self, index: u32) -> bool {
        self.taken[index as usize / 64] >> (index % 64) & 1 == 1
    }

    /// For each of `wanted`, which ascend by their block, takes the first entry there that `pick` accepts. It is shown
    /// each entry's index too, and gives `None` for one that it cannot read.
    #[inline]
    pub fn take<T: Copy>(
        &mut self,
        wanted: &[(usize, T)],
        (scratch, buffer): (&Scratch, &mut Vec<u8>),
        mut pick: impl FnMut(T, u32, Entry<'_>) -> Option<bool>,
    ) -> Result<()> {
        let Self { blocks, taken, live, .. } = self;
        for near in wanted.chunk_by(|a, b| blocks[b.0].offset.saturating_sub(blocks[a.0 + 1].offset) <= NEAR_BYTES) {
            let (start, end) = (blocks[near[0].0].offset, blocks[near[near.len() - 1].0 + 1].offset);
            let bytes = scratch.read(self.start + u64::from(start), (end - start) as usize, buffer)?;
            for &(block, own) in near {
                let mut rest = &bytes[(blocks[block].offset - start) as usize..];
                for index in blocks[block].first_entry..blocks[block + 1].first_entry {
                    let entry = Entry(read_sized(&mut rest).ok_or_else(|| scratch.damaged())?);
                    let (word, bit) = (&mut taken[index as usize / 64], 1 << (index % 64));
                    if *word & bit == 0 && pick(own, index, entry).ok_or_else(|| scratch.damaged())? {
                        (*word, *live) = (*word | bit, *live - 1);
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves on in a due list for as long as `goes_on` accepts the times, given how many entries it has yielded. Gives
    /// those entries' blocks and indices, for [`Segment::take`].
    pub fn pop_due(
        &mut self,
        lane: Lane,
        (scratch, buffer): (&Scratch, &mut Vec<u8>),
        goes_on: impl Fn(i64, usize) -> bool,
    ) -> Result<Vec<(usize, u32)>> {
        let (mut list, mut wanted) = (self.lists[lane as usize], Vec::new());
        let length = (list.end - list.offset).min((DUES_AT_ONCE + 1) * DUE_BYTES);
        let (items, _) = scratch.read(self.start + list.offset as u64, length, buffer)?.as_chunks::<DUE_BYTES>();
        list.first = NEVER;
        for (at, &[due @ .., a, b, c, d]) in items.iter().enumerate() {
            let (due, index) = (i64::from_le_bytes(due), u32::from_le_bytes([a, b, c, d]));
            if index as usize >= self.written() {
                return Err(scratch.damaged());
            } else if at == DUES_AT_ONCE || !(self.is_taken(index) || goes_on(due, wanted.len())) {
                list.first = due;
                break;
            } else if !self.is_taken(index) {
                wanted.push((self.blocks.partition_point(|block| block.first_entry <= index) - 1, index));
            }
            list.offset += DUE_BYTES;
        }
        self.lists[lane as usize] = list;
        wanted.sort_unstable();
        Ok(wanted)
    }

    /// Shows each entry that has not been taken to `visit`, which gives `None` for one that it cannot read.
    pub fn visit(&self, scratch: &Scratch, mut visit: impl FnMut(Entry<'_>) -> Option<()>) -> Result<()> {
        let mut buffer = Vec::new();
        let mut rest = scratch.read(self.start, self.blocks[self.blocks.len() - 1].offset as usize, &mut buffer)?;
        let next = |index| {
            let entry = Entry(read_sized(&mut rest)?);
            if self.is_taken(index) { Some(()) } else { visit(entry) }
        };
        (0..self.written() as u32).try_for_each(next).ok_or_else(|| scratch.damaged())
    }
}
