//! What a run of segments comes to: for each key, the rows of the newest layer that has it.
//!
//! They are read newest first, with a set of the keys seen so far. If that would be too large, it takes several passes,
//! each over a range of key groups.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use weir_record::{Batch, Result};
use weir_state::{Part, Section, owned_keys};
use weir_storage::Storage;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::Namer;
use crate::segment::{SECTIONS, Segment, SegmentWriter, kind, layers, overlap, read_parts};

/// About what a key takes in the set, and on its way there.
const KEY_BYTES: u64 = 56;

/// Small parts are joined up to these sizes.
const PART_ROWS: usize = 4096;
const PART_BYTES: usize = 1 << 20;

/// For keys that are hashes already.
#[derive(Default)]
struct Unchanged(u64);

impl Hasher for Unchanged {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |first| u64::from_ne_bytes(*first));
    }
}

/// Visits what is current in `segments`, which are oldest first, in about `memory` bytes. Removed keys are left out if
/// it `is_all` of a table's segments.
pub(crate) fn visit_current(
    storage: &Storage,
    segments: &[Segment],
    groups: &Range<u32>,
    is_all: bool,
    memory: u64,
    visit: &mut dyn FnMut(Part) -> Result<()>,
) -> Result<()> {
    let Some(oldest) = segments.first() else { return Ok(()) };
    // The keys of the oldest layer hide no others.
    let is_one_layer = layers(&oldest.file.open(storage)?).len() == 1;
    let remembered: u64 = segments.iter().skip(is_one_layer.into()).map(|segment| segment.keys).sum();
    let width = groups.len().div_ceil((remembered * KEY_BYTES).div_ceil(memory.max(1)).max(1) as usize).max(1);
    let (seed, mut broadcast_from) = (fastrand::u64(..), None);
    let (mut seen, mut newly_seen) = (HashSet::<u128, BuildHasherDefault<Unchanged>>::default(), Vec::new());
    for first in groups.clone().step_by(width) {
        seen.clear();
        for (at, segment) in segments.iter().enumerate().rev() {
            let groups = overlap(&segment.groups, &(first..groups.end.min(first + width as u32)));
            if groups.is_empty() {
                continue;
            }
            let reader = segment.file.open(storage)?;
            for (layer, blocks) in layers(&reader).into_iter().enumerate().rev() {
                read_parts(&reader, blocks, &groups, |(section, rows)| {
                    if section == Section::Broadcast {
                        let is_newest = *broadcast_from.get_or_insert((first, at, layer)) == (first, at, layer);
                        return if is_newest { visit((section, rows)) } else { Ok(()) };
                    }
                    let (keys, own) = owned_keys(&rows, &groups)?;
                    // Hashing apart from the look-ups lets their cache misses overlap.
                    let hashed = |(key, row)| (row, xxh3_128_with_seed(keys.bytes(key), seed));
                    let mut own = Vec::from_iter(own.into_iter().enumerate().map(hashed));
                    own.retain(|(_, hash)| !seen.contains(hash));
                    if (at, layer) != (0, 0) && matches!(section, Section::Removed | Section::Keys) {
                        newly_seen.extend(own.iter().map(|&(_, hash)| hash));
                    }
                    let current: Vec<u32> = own.into_iter().map(|(row, _)| row).collect();
                    match current.len() {
                        _ if is_all && section == Section::Removed => Ok(()),
                        0 => Ok(()),
                        all if all == rows.rows() => visit((section, rows)),
                        _ => visit((section, rows.take(&current.into())?)),
                    }
                })?;
                seen.extend(newly_seen.drain(..));
            }
        }
    }
    Ok(())
}

/// Writes what [`visit_current`] finds as one segment, each part as `convert` gives it.
pub(crate) fn merge(
    storage: &Storage,
    namer: &Namer,
    segments: &[Segment],
    groups: &Range<u32>,
    is_all: bool,
    memory: u64,
    convert: &mut dyn FnMut(Part) -> Result<Part>,
) -> Result<Segment> {
    let mut joiner = Joiner { writer: SegmentWriter::create(storage, namer)?, waiting: Default::default() };
    visit_current(storage, segments, groups, is_all, memory, &mut |part| joiner.add(convert(part)?))?;
    joiner.flush_through(Section::Broadcast)?;
    joiner.writer.finish(groups.clone())
}

/// Joins small parts, and keeps each key's sections in their order.
struct Joiner {
    writer: SegmentWriter,
    /// By kind: the batches, their rows and their bytes.
    waiting: [(Vec<Batch>, usize, usize); SECTIONS.len()],
}

impl Joiner {
    fn add(&mut self, (section, batch): Part) -> Result<()> {
        let (batches, rows, bytes) = &mut self.waiting[kind(section)];
        (*rows, *bytes) = (*rows + batch.rows(), *bytes + batch.size());
        batches.push(batch);
        if *rows >= PART_ROWS / 2 || *bytes >= PART_BYTES { self.flush_through(section) } else { Ok(()) }
    }

    fn flush_through(&mut self, last: Section) -> Result<()> {
        for (section, waiting) in SECTIONS.into_iter().zip(&mut self.waiting).take(kind(last) + 1) {
            let (batches, ..) = std::mem::take(waiting);
            if !batches.is_empty() {
                self.writer.write(&(section, Batch::concat(&batches)?))?;
            }
        }
        Ok(())
    }
}
