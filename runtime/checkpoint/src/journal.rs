//! The segments of one table in one subtask. Changes are added at the end, and a thread merges them meanwhile, so that
//! their size and number, and so the time to restore, stay in proportion to the state.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use weir_record::threads::{self, lock};
use weir_record::{Report, Result};
use weir_state::{Extent, Frozen, Part};
use weir_storage::Storage;
use weir_storage::files::is_url;

use crate::merge::merge;
use crate::segment::{Segment, SegmentWriter, overlap};
use crate::{Namer, Share};

/// So many small segments are merged among themselves.
const FAN_IN: usize = 8;

/// A segment is small below this size, or if this many would not hold the table.
const SMALL_BYTES: u64 = 512 << 10;
const MOST_LARGE: u64 = 1024;

/// Evicted keys share a file until it has this many bytes, since each file costs a sync and a deletion.
const SHARED_BYTES: u64 = 6 << 20;

/// Writes one table of one subtask.
pub struct Journal {
    storage: Storage,
    namer: Namer,
    groups: Range<u32>,
    /// What a merge may take.
    memory: u64,
    /// Oldest first.
    segments: Vec<Segment>,
    /// The newest segment, while it takes further layers.
    open: Option<SegmentWriter>,
    has_spilled: bool,
    /// The files that no checkpoint has heard of, and that no one else would delete.
    unshared: HashSet<String>,
    merge: Option<Merge>,
}

struct Merge {
    inputs: Range<usize>,
    cancelled: Arc<AtomicBool>,
    thread: JoinHandle<Result<Segment>>,
}

impl Journal {
    /// A journal for `groups`, which starts with what the `earlier` subtasks had of them.
    pub fn new(storage: &Storage, namer: &Namer, groups: Range<u32>, earlier: &[Share], memory: u64) -> Self {
        let own = earlier.iter().flat_map(|share| &share.segments).filter_map(|segment| {
            let groups = overlap(&segment.groups, &groups);
            (!groups.is_empty()).then(|| Segment { groups, ..segment.clone() })
        });
        let (storage, namer, segments) = (storage.clone(), namer.clone(), own.collect());
        let (open, has_spilled, unshared, merge) = Default::default();
        Self { storage, namer, groups, memory, segments, open, has_spilled, unshared, merge }
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.open.is_none()
    }

    /// Whether it has been given keys that left memory.
    pub fn has_spilled(&self) -> bool {
        self.has_spilled
    }

    /// Visits its parts, oldest first, each with the key groups that count of it.
    ///
    /// # Errors
    /// If the disk fails, a file is damaged, or `visit` fails.
    pub fn read(&mut self, visit: &mut dyn FnMut(Part, Range<u32>) -> Result<()>) -> Result<()> {
        self.close()?;
        self.segments.iter().try_for_each(|segment| segment.read(&self.storage, &self.groups, &mut *visit))
    }

    /// Adds the keys that were frozen at a barrier.
    ///
    /// # Errors
    /// If they cannot be written, or a merge has failed.
    pub fn append(&mut self, frozen: Frozen) -> Result<()> {
        self.add(frozen, 0)
    }

    /// Adds keys that have left memory. They may be in no [share](Journal::share) until the next [`Journal::append`].
    ///
    /// # Errors
    /// If they cannot be written, or a merge has failed.
    pub fn append_evicted(&mut self, frozen: Frozen) -> Result<()> {
        self.has_spilled |= frozen.rows() > 0;
        // What is out of date is dropped only from closed files, so a small table has small ones.
        let room = SHARED_BYTES.min(frozen.table.bytes / 8);
        // At a URL an open file would wait in memory, and a merge would fetch it again for each layer.
        self.add(frozen, if is_url(self.storage.folder()) { 0 } else { room })
    }

    /// The file stays open for another layer if it has fewer bytes than `room`.
    fn add(&mut self, frozen: Frozen, room: u64) -> Result<()> {
        if frozen.is_whole {
            self.open = None;
            self.cancel_merge();
            self.replace(0..self.segments.len(), None)?;
        }
        if frozen.rows() > 0 {
            let writer = match &mut self.open {
                Some(writer) => writer.start_layer().map(|()| writer)?,
                None => self.open.insert(SegmentWriter::create(&self.storage, &self.namer)?),
            };
            frozen.parts.into_iter().try_for_each(|part| writer.write(&part))?;
        }
        if self.open.as_ref().is_some_and(|writer| writer.size() >= room) {
            self.close()?;
        }
        if let Some(Merge { inputs, thread, .. }) = self.merge.take_if(|merge| merge.thread.is_finished()) {
            let merged = thread.join().unwrap_or_else(|_| Err(Report::internal("a merge panicked")))?;
            self.replace(inputs, Some(merged))?;
        }
        match self.due_for_merging(frozen.table).filter(|_| self.merge.is_none()) {
            Some(first) => self.start_merge(first),
            None => Ok(()),
        }
    }

    /// Replaces its segments by one with what `convert` makes of each current part.
    ///
    /// # Errors
    /// If `convert` fails, or the disk.
    pub fn rewrite(&mut self, convert: &mut dyn FnMut(Part) -> Result<Part>) -> Result<()> {
        self.close()?;
        self.cancel_merge();
        let Self { storage, namer, groups, memory, segments, .. } = &*self;
        let rewritten = merge(storage, namer, segments, groups, true, *memory, convert)?;
        self.replace(0..self.segments.len(), Some(rewritten))
    }

    /// Its part of a checkpoint, and those of its files that are in no earlier one. They have yet to be synced.
    pub fn share(&mut self, watermark: i64) -> (Share, Vec<String>) {
        let share = Share { groups: self.groups.clone(), watermark, segments: self.segments.clone() };
        (share, self.unshared.drain().collect())
    }

    fn close(&mut self) -> Result<()> {
        let Some(writer) = self.open.take() else { return Ok(()) };
        self.replace(self.segments.len()..self.segments.len(), Some(writer.finish(self.groups.clone())?))
    }

    fn replace(&mut self, old: Range<usize>, new: Option<Segment>) -> Result<()> {
        self.unshared.extend(new.iter().map(|new| new.file.name.clone()));
        let old = Vec::from_iter(self.segments.splice(old, new));
        old.iter()
            .filter(|old| self.unshared.remove(&old.file.name))
            .try_for_each(|old| self.storage.delete(&old.file.name))
    }

    /// The oldest segment that is worth merging with all after it. They must outweigh it, so that a row is written again
    /// only when about as much has come after it. And they must be many and small, or half out of date: merging the
    /// segments of a table that only grows would drop nothing.
    fn due_for_merging(&self, table: Extent) -> Option<usize> {
        let small = SMALL_BYTES.max(table.bytes / MOST_LARGE);
        let (mut bytes, mut keys, mut first) = (0, 0, None);
        for ((at, segment), count) in self.segments.iter().enumerate().rev().zip(1..) {
            let is_outweighed = count > 1 && (segment.file.size <= bytes || (at == 0 && segment.keys <= keys));
            (bytes, keys) = (bytes + segment.file.size, keys + segment.keys);
            let is_stale = at == 0 && (keys >= 2 * table.keys || bytes >= 2 * table.bytes);
            let are_crumbs = count >= FAN_IN as u64 && bytes < count * small;
            if is_outweighed && (is_stale || are_crumbs) {
                first = Some(at);
            }
        }
        first
    }

    fn start_merge(&mut self, first: usize) -> Result<()> {
        /// Merges take turns, so that together they take no more than one core and one allowance.
        static TURN: Mutex<()> = Mutex::new(());
        let (storage, namer, groups, memory) =
            (self.storage.clone(), self.namer.clone(), self.groups.clone(), self.memory);
        let (inputs, cancelled) = (self.segments[first..].to_vec(), Arc::new(AtomicBool::new(false)));
        let is_cancelled = cancelled.clone();
        let work = move || {
            let _turn = lock(&TURN);
            merge(&storage, &namer, &inputs, &groups, first == 0, memory, &mut |part| {
                let is_wanted = !is_cancelled.load(Ordering::Relaxed);
                is_wanted.then_some(part).ok_or_else(|| Report::failed("the merge was cancelled"))
            })
        };
        let thread = threads::start("merge", work)?;
        self.merge = Some(Merge { inputs: first..self.segments.len(), cancelled, thread });
        Ok(())
    }

    fn cancel_merge(&mut self) {
        let Some(Merge { cancelled, thread, .. }) = self.merge.take() else { return };
        cancelled.store(true, Ordering::Relaxed);
        if let Ok(Ok(merged)) = thread.join() {
            // If it stays, the next attempt removes it.
            let _ = self.storage.delete(&merged.file.name);
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.cancel_merge();
        self.unshared.iter().for_each(|name| drop(self.storage.delete(name)));
    }
}

#[cfg(test)]
mod tests;
