//! The cold tier: the keys of one table that memory has no room for.
//!
//! It is a log-structured store cut down to what a table needs. A key is either in memory or here, never both, so there
//! are no versions and no tombstones. Checkpoints are the truth, so there is no journal and nothing is synced. Each key
//! group has a few [segments](segment) of its own, so that merging them is small work.

mod entry;
mod rows;
mod scratch;
mod segment;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use weir_record::{KEY_GROUPS, Keys, Result};

use self::entry::Entry;
pub use self::entry::{Draft, Dues};
use self::rows::Reader;
pub use self::rows::Writer;
use self::scratch::Scratch;
use self::segment::{Detail, Segment};
use crate::agenda::NEVER;
use crate::buckets::Buckets;
use crate::frozen::Rows;
use crate::layout::Layout;

/// A group with so many segments has some merged when it gets another.
const MOST_SEGMENTS: usize = 8;

/// How many due keys come back at once.
const MOST_DUE: usize = 4096;

/// A way for a key to come due.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Its next window, or its first timer in event time.
    First,
    /// Its first timer on the clock.
    Second,
    /// The end of its time to live.
    Expiry,
}

const LANES: [Lane; 3] = [Lane::First, Lane::Second, Lane::Expiry];

/// Seeded, like the hash of the tables in memory.
#[derive(Clone, Copy)]
struct Hasher(u64);

impl Hasher {
    #[inline]
    fn hash(self, key: &[u8]) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(key, self.0)
    }
}

/// Sums over all segments, as of the last time that any was written or came due.
#[derive(Default)]
struct Totals {
    memory: usize,
    bytes_a_key: usize,
    next_due: Dues,
}

pub struct Cold {
    layout: Layout,
    scratch: Scratch,
    hasher: Hasher,
    /// Each key group's segments, the newest last.
    groups: Vec<Vec<Segment>>,
    count: usize,
    totals: Totals,
    buffer: Vec<u8>,
}

impl Cold {
    pub fn new(layout: Layout, folder: &Path) -> Result<Self> {
        let (scratch, hasher) = (Scratch::new(folder)?, Hasher(RandomState::new().hash_one(0)));
        let (groups, totals) =
            ((0..KEY_GROUPS).map(|_| Vec::new()).collect(), Totals { next_due: [NEVER; 3], ..Totals::default() });
        Ok(Self { layout, scratch, hasher, groups, count: 0, totals, buffer: Vec::new() })
    }

    /// How many keys it has.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The bytes of memory that it takes.
    pub fn memory(&self) -> usize {
        self.totals.memory
    }

    /// How many bytes a key takes here, on average.
    pub fn bytes_a_key(&self) -> usize {
        self.totals.bytes_a_key
    }

    /// No key is due before this.
    #[inline]
    pub fn next_due(&self, lane: Lane) -> i64 {
        if self.count == 0 { NEVER } else { self.totals.next_due[lane as usize] }
    }

    /// Adds the entries of keys that it lacks; `groups` has each one's group. It reads no more than `merge_bytes` to
    /// merge a group's segments, and writes coarser ones while it takes more than `memory`.
    pub fn put(&mut self, draft: &Draft, groups: &[u16], merge_bytes: usize, memory: usize) -> Result<()> {
        let detail = if self.totals.memory <= memory { Detail::FINE } else { Detail::COARSE };
        let by_group = Buckets::new(groups.iter().map(|&group| group.into()), self.groups.len());
        for (segments, own) in self.groups.iter_mut().zip(by_group.iter()).filter(|(_, own)| !own.is_empty()) {
            let mut merged = Draft::default();
            for segment in worth_merging(segments, own.len(), merge_bytes) {
                segment.visit(&self.scratch, |entry| entry.open().map(|_| merged.push(entry)))?;
                segment.free(&mut self.scratch);
            }
            let entries =
                own.iter().map(|&at| draft.get(at as usize)).chain((0..merged.count()).map(|at| merged.get(at)));
            segments.push(Segment::write(&Vec::from_iter(entries), self.hasher, detail, &mut self.scratch)?);
        }
        self.count += draft.count();
        self.sum_up();
        Ok(())
    }

    /// Takes out those of `wanted` that it has. Each is a key's group, its number for the rows, and its bytes.
    pub fn take(&mut self, wanted: &[(u16, u32, &[u8])]) -> Result<Vec<Rows>> {
        let by_group = Buckets::new(wanted.iter().map(|&(group, ..)| group.into()), self.groups.len());
        let hashes = Vec::from_iter(wanted.iter().map(|(.., key)| self.hasher.hash(key)));
        let (mut reader, mut is_found) = (Reader::new(&self.layout), vec![false; wanted.len()]);
        let (mut passed, mut likely) = (Vec::new(), Vec::new());
        for (segments, own) in self.groups.iter_mut().zip(by_group.iter()).filter(|(_, own)| !own.is_empty()) {
            filter(segments, own, &hashes, &mut passed);
            for passed in passed.chunk_by(|a, b| a.segment == b.segment) {
                let segment = &mut segments[passed[0].segment];
                likely.clear();
                likely.extend(passed.iter().filter(|it| !is_found[it.key]).map(|it| (it.block, it.key)));
                likely.sort_unstable();
                segment.take(&likely, (&self.scratch, &mut self.buffer), |at, _, entry| {
                    let (_, number, key) = wanted[at];
                    if is_same(entry.key()?, key) {
                        reader.read(number, entry.open()?.2)?;
                        (is_found[at], self.count) = (true, self.count - 1);
                    }
                    Some(is_found[at])
                })?;
            }
            drop_empty(segments, &mut self.scratch);
        }
        reader.finish().ok_or_else(|| self.scratch.damaged())
    }

    /// Takes out some of the keys that are due first, but not after `until`. Their rows are numbered by their place
    /// among the keys. Each segment gives several at a time, so about `most` may be out before their turn.
    pub fn take_due(&mut self, lane: Lane, until: i64, most: usize) -> Result<(Keys, Vec<Rows>)> {
        let (mut keys, mut reader, until) = (Keys::default(), Reader::new(&self.layout), until.min(NEVER - 1));
        let mut due = Vec::from_iter(self.groups.iter_mut().flatten().filter(|it| it.next_due(lane) <= until));
        let share = (most / due.len().max(1)).max(1);
        let mut by_time =
            BinaryHeap::from_iter(due.iter().enumerate().map(|(at, it)| Reverse((it.next_due(lane), at))));
        while let Some(Reverse((earliest, at))) = by_time.pop().filter(|first| first.0.0 <= until)
            && let room @ 1.. = most.min(MOST_DUE) - keys.packed().len()
        {
            let segment = &mut *due[at];
            let goes_on = |due, count| due <= until && count < room && (count < share || due == earliest);
            let wanted = segment.pop_due(lane, (&self.scratch, &mut self.buffer), goes_on)?;
            segment.take(&wanted, (&self.scratch, &mut self.buffer), |wanted, index, entry: Entry<'_>| {
                if index == wanted {
                    let (key, _, rows) = entry.open()?;
                    reader.read(keys.packed().len() as u32, rows)?;
                    keys.push(key);
                }
                Some(index == wanted)
            })?;
            by_time.push(Reverse((segment.next_due(lane), at)));
        }
        self.count -= keys.packed().len();
        self.sum_up();
        Ok((keys, reader.finish().ok_or_else(|| self.scratch.damaged())?))
    }

    /// Shows all rows to `visit`, a segment at a time.
    pub fn visit(&self, mut visit: impl FnMut(&Rows) -> Result<()>) -> Result<()> {
        self.groups.iter().flatten().try_for_each(|segment| {
            let mut reader = Reader::new(&self.layout);
            segment.visit(&self.scratch, |entry| reader.read(0, entry.open()?.2))?;
            reader.finish().ok_or_else(|| self.scratch.damaged())?.iter().try_for_each(&mut visit)
        })
    }

    fn sum_up(&mut self) {
        let (mut totals, mut bytes) = (Totals { next_due: [NEVER; 3], ..Totals::default() }, 0);
        for segments in self.groups.iter_mut().filter(|segments| !segments.is_empty()) {
            drop_empty(segments, &mut self.scratch);
            for segment in segments {
                totals.memory += segment.memory();
                bytes += segment.live_bytes();
                totals.next_due = LANES.map(|lane| totals.next_due[lane as usize].min(segment.next_due(lane)));
            }
        }
        self.totals = Totals { bytes_a_key: bytes / self.count.max(1), ..totals };
    }
}

/// A block in which a key may be.
#[derive(Clone, Copy, Default)]
struct Candidate {
    segment: usize,
    block: usize,
    key: usize,
}

/// Replaces `passed` by the places where the filters of a group's segments allow its `keys` to be, the newest first. No
/// step branches on what it loads, so the cache misses overlap.
fn filter(segments: &[Segment], keys: &[u32], hashes: &[u64], passed: &mut Vec<Candidate>) {
    passed.resize(segments.len() * keys.len(), Candidate::default());
    let mut count = 0;
    for (at, segment) in segments.iter().enumerate().rev() {
        for key in keys.iter().map(|&key| key as usize) {
            passed[count] = Candidate { segment: at, block: segment.block_of(hashes[key]), key };
            count += usize::from(segment.may_have(hashes[key]));
        }
    }
    passed.truncate(count);
    passed.iter().for_each(|it| segments[it.segment].fetch(it.block));
}

/// Most keys of a block differ from the one sought, and are told from it without a call of `memcmp`.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.last_chunk::<8>() == b.last_chunk::<8>() && a == b
}

fn drop_empty(segments: &mut Vec<Segment>, scratch: &mut Scratch) {
    segments.extract_if(.., |segment| segment.live() == 0).for_each(|segment| segment.free(scratch));
}

/// Takes out the segments to write again with `count` new entries: those that are mostly taken and, if there are too
/// many, the smallest, for as long as each is not much larger than all before it. So an entry is written again about
/// once each time that the group's size is multiplied.
fn worth_merging(segments: &mut Vec<Segment>, mut count: usize, mut room: usize) -> Vec<Segment> {
    let mut fits = |segment: &Segment| room.checked_sub(segment.live_bytes()).map(|left| room = left).is_some();
    let mut merged = Vec::from_iter(segments.extract_if(.., |it| 4 * it.live() <= it.written() && fits(it)));
    let is_crowded = segments.len() >= MOST_SEGMENTS;
    while let Some((at, smallest)) = segments.iter().enumerate().min_by_key(|(_, it)| it.live()).filter(|_| is_crowded)
    {
        if (segments.len() < MOST_SEGMENTS && smallest.live() > count) || !fits(smallest) {
            break;
        }
        count += smallest.live();
        merged.push(segments.remove(at));
    }
    merged
}
