//! The subtasks of one keyed step with their checkpoints, as the engine would run, stop and rescale them.
//!
//! The model test of process functions, which needs the sandbox, includes this file too.

use std::ops::Range;

use weir_plan::Side;
use weir_record::{Batch, FieldPath, Keys, group_owner, owned_groups};
use weir_state::{Budget, Frozen, Part, Section};

use super::{Operator, Output};

/// A part as a checkpoint has it: its table, and the groups for which nothing has replaced it as a whole.
type Stored = (usize, Part, Range<u32>);

pub type Open = Box<dyn Fn(&Budget) -> Box<dyn Operator>>;

struct Subtask {
    operator: Box<dyn Operator>,
    groups: Range<u32>,
    stored: Vec<Stored>,
    /// The last watermark that it has emitted.
    emitted: i64,
}

impl Subtask {
    fn store(&mut self, tables: Vec<Frozen>) {
        for (table, frozen) in tables.into_iter().enumerate() {
            let is_removal = |(section, _): &Part| *section == Section::Removed;
            assert!(!frozen.parts.iter().skip_while(|part| is_removal(part) && !frozen.is_whole).any(is_removal));
            self.stored.retain(|(own, ..)| *own != table || !frozen.is_whole);
            self.stored.extend(frozen.parts.into_iter().map(|part| (table, part, self.groups.clone())));
        }
    }
}

/// What one turn gave.
pub struct Turn {
    pub output: Output,
    /// How many rows of all input came before those that it was given.
    pub position: usize,
    /// The watermark that its records start under.
    pub watermark: i64,
}

pub struct Subtasks {
    open: Open,
    key: Vec<FieldPath>,
    subtasks: Vec<Subtask>,
    position: usize,
    folder: tempfile::TempDir,
}

impl Subtasks {
    /// One subtask, with all the memory that it wants.
    pub fn new(key: &[FieldPath], open: Open) -> Self {
        let (operator, folder) = (open(&Budget::default()), tempfile::tempdir().unwrap());
        let only = Subtask { operator, groups: owned_groups(0, 1), stored: Vec::new(), emitted: i64::MIN };
        Self { open, key: key.to_vec(), subtasks: vec![only], position: 0, folder }
    }

    pub fn stored(&self) -> usize {
        self.subtasks.iter().map(|subtask| subtask.operator.stored()).sum()
    }

    pub fn operators(&self) -> impl Iterator<Item = &dyn Operator> {
        self.subtasks.iter().map(|subtask| &*subtask.operator)
    }

    /// Gives each record to its key's owner and each watermark to all, and keeps the order of the records.
    pub fn process(&mut self, side: Side, batch: Batch) -> Vec<Turn> {
        let (mut keys, count, mut turns) = (Keys::default(), self.subtasks.len(), Vec::new());
        if batch.rows() > 0 {
            keys.fill(&batch.fields(&self.key).unwrap(), batch.rows());
        }
        let owners = Vec::from_iter(keys.groups().map(|group| group_owner(group, count as u32) as usize));
        let (mut runs, mut rest) = (owners.chunk_by(|a, b| a == b), Some(batch));
        while let Some(batch) = rest {
            let (run, own) = (runs.next().unwrap_or_default(), &mut turns);
            let (owner, head);
            (owner, (head, rest)) = (run.first().copied().unwrap_or(0), batch.split_at(run.len()));
            for other in (0..count).filter(|&other| other != owner) {
                let marks = head.marks.as_slice().iter();
                marks.for_each(|mark| self.give(other, side, Batch::of_watermark(mark.watermark), own));
            }
            self.give(owner, side, head, own);
        }
        turns
    }

    fn give(&mut self, subtask: usize, side: Side, batch: Batch, turns: &mut Vec<Turn>) {
        let (subtask, mut rest) = (&mut self.subtasks[subtask], Some(batch));
        while let Some(input) = rest {
            let (rows, mut output) = (input.rows(), subtask.operator.process(side, input).unwrap());
            assert!(output.evicted.iter().all(|frozen| !frozen.is_whole));
            subtask.store(std::mem::take(&mut output.evicted));
            rest = output.rest.take();
            let (position, watermark) = (self.position, subtask.emitted);
            self.position += rows - rest.as_ref().map_or(0, Batch::rows);
            subtask.emitted = output.records.marks.highest(watermark);
            turns.push(Turn { output, position, watermark });
        }
    }

    /// Takes a checkpoint, and gives its watermark.
    pub fn freeze(&mut self) -> i64 {
        let freeze = |subtask: &mut Subtask| {
            let tables = subtask.operator.freeze().unwrap();
            let watermark = tables.first().map_or(i64::MIN, |table| table.watermark);
            subtask.store(tables);
            watermark
        };
        self.subtasks.iter_mut().map(freeze).min().unwrap()
    }

    /// Takes a checkpoint, and lets `count` new subtasks take over from it, with so many `bytes` of memory.
    pub fn restart(&mut self, count: u32, bytes: u64) {
        let (watermark, before) = (self.freeze(), self.stored());
        let budget = Budget::new(Some(bytes), self.folder.path().into());
        let restored = (0..count).map(|subtask| {
            let (mut operator, groups) = ((self.open)(&budget), owned_groups(subtask, count));
            let all = self.subtasks.iter().flat_map(|former| former.stored.iter().cloned());
            let own = all.map(|(table, part, its)| (table, part, its.start.max(groups.start)..its.end.min(groups.end)));
            let stored = Vec::from_iter(own.filter(|(.., groups)| !groups.is_empty()));
            stored.iter().for_each(|(table, part, groups)| operator.restore(*table, part, groups.clone()).unwrap());
            operator.resume(watermark);
            Subtask { operator, groups, stored, emitted: self.subtasks[0].emitted }
        });
        self.subtasks = restored.collect();
        assert_eq!(self.stored(), before);
    }

    /// Restarts with one subtask and all the memory that it wants or, if `is_rough`, with up to three and so little
    /// that some or all keys must be on disk.
    pub fn restart_at_random(&mut self, is_rough: bool, random: &mut fastrand::Rng) {
        match is_rough {
            true => self.restart(random.choice([1, 1, 2, 3]).unwrap(), random.choice([0, 500, 2000, 8000]).unwrap()),
            false => self.restart(1, u64::MAX),
        }
    }
}
