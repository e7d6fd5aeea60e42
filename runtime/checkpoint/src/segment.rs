//! A file of keyed state: all that some keys of one table held. Each block is a part, as an Arrow IPC stream.
//!
//! It has one or more layers, each from one freeze or eviction. A later one replaces what an earlier one has for a key.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_record::{Batch, KEY_GROUPS, Result};
use weir_state::{Part, Section, owned_keys};
use weir_storage::Storage;

use crate::blocks::{Block, BlockReader, BlockWriter, FileRef, Namer};

/// By the kind of their blocks. For each key, this is also the order in which they come.
pub(crate) const SECTIONS: [Section; 5] =
    [Section::Removed, Section::Keys, Section::Entries, Section::Timers, Section::Broadcast];

/// The kind of the empty block between two layers. It is in no key group.
const DIVIDER: u8 = 5;

pub(crate) fn kind(section: Section) -> usize {
    SECTIONS.iter().position(|&other| other == section).unwrap_or_default()
}

/// A file of keyed state. A later one replaces what it has for a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// The file.
    pub file: FileRef,
    /// The key groups for which it counts. After a rescale it may hold others too.
    pub groups: Range<u32>,
    /// How many keys it holds or removes, summed over its layers.
    pub keys: u64,
}

/// The groups that are in both; an empty range if there are none.
pub(crate) fn overlap(one: &Range<u32>, other: &Range<u32>) -> Range<u32> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// A range that holds the groups of a part's keys. It is narrow only if the state was frozen in their order.
fn groups_of(part: &Batch) -> Result<Range<u32>> {
    let keys_of = |part: &Batch| owned_keys(part, &(0..KEY_GROUPS)).map(|(keys, _)| keys);
    if !keys_of(&part.clone().split_at(32).0)?.groups().is_sorted() {
        return Ok(0..KEY_GROUPS);
    }
    let widen = |(first, end): (u32, u32), group: u32| (first.min(group), end.max(group + 1));
    let (first, end) = keys_of(part)?.groups().fold((KEY_GROUPS, 0), widen);
    Ok(first..end)
}

impl Segment {
    /// Visits, in order, the parts that may have keys in `groups`, each with those of the groups that count.
    ///
    /// # Errors
    /// If the file is damaged, or `visit` fails.
    pub fn read(
        &self,
        storage: &Storage,
        groups: &Range<u32>,
        mut visit: impl FnMut(Part, Range<u32>) -> Result<()>,
    ) -> Result<()> {
        let groups = overlap(&self.groups, groups);
        if groups.is_empty() {
            return Ok(());
        }
        let reader = self.file.open(storage)?;
        read_parts(&reader, &reader.blocks, &groups, |part| visit(part, groups.clone()))
    }
}

/// The blocks of each of a segment's layers, oldest first.
pub(crate) fn layers<'a>(reader: &'a BlockReader<'_>) -> Vec<&'a [Block]> {
    reader.blocks.split(|block| block.kind == DIVIDER).collect()
}

/// Visits, in order, the parts in these blocks that may have keys in `groups`.
pub(crate) fn read_parts(
    reader: &BlockReader<'_>,
    blocks: &[Block],
    groups: &Range<u32>,
    mut visit: impl FnMut(Part) -> Result<()>,
) -> Result<()> {
    blocks.iter().filter(|block| !overlap(&block.groups, groups).is_empty()).try_for_each(|block| {
        let part = SECTIONS.get(block.kind as usize).copied().zip(Batch::from_ipc(&reader.read(block)?));
        visit(part.ok_or_else(|| reader.damaged("a block is not keyed state"))?)
    })
}

pub(crate) struct SegmentWriter {
    blocks: BlockWriter,
    keys: u64,
}

impl SegmentWriter {
    pub fn create(storage: &Storage, namer: &Namer) -> Result<Self> {
        Ok(Self { blocks: BlockWriter::create(storage, namer)?, keys: 0 })
    }

    pub fn write(&mut self, (section, rows): &Part) -> Result<()> {
        if let Section::Removed | Section::Keys = section {
            self.keys += rows.rows() as u64;
        }
        let groups = if *section == Section::Broadcast { 0..KEY_GROUPS } else { groups_of(rows)? };
        self.blocks.write(kind(*section) as u8, groups, &rows.to_ipc()?)
    }

    /// What follows may have the same keys again.
    pub fn start_layer(&mut self) -> Result<()> {
        self.blocks.write(DIVIDER, 0..0, &[])
    }

    /// How many bytes it has so far.
    pub fn size(&self) -> u64 {
        self.blocks.size
    }

    pub fn finish(self, groups: Range<u32>) -> Result<Segment> {
        Ok(Segment { file: self.blocks.finish()?, groups, keys: self.keys })
    }
}
