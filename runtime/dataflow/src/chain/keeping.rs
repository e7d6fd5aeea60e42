//! A chain's part in checkpoints: restoring its operators, and handing what they freeze to the scribe.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use weir_checkpoint::{Journal, Undelivered, shift_deadlines};
use weir_connectors::Backlog;
use weir_operators::Operator;
use weir_record::{END_OF_TIME, Report, Result, owned_groups};
use weir_state::Frozen;

use crate::worker::{Context, Shared};
use crate::{Event, Passed};

/// The most memory that a merge takes, however large the budget is.
const MERGE_MEMORY: u64 = 256 << 20;

/// One for each of an operator's tables.
#[derive(Clone)]
pub struct Journals {
    tables: Arc<Mutex<Vec<Journal>>>,
    /// Its time to live, or 0.
    ttl: i64,
}

/// An operator with the state of its key groups in place.
pub struct Restored {
    pub journals: Journals,
    /// The least and the greatest watermark of the subtasks that it has keys from.
    pub watermarks: [i64; 2],
}

/// Gives an operator its state. `None` if it has no tables, or the job no checkpoints.
pub fn restore(context: &Context, node: usize, operator: &mut dyn Operator) -> Result<Option<Restored>> {
    let (shared, tables) = (&context.shared, operator.layouts().len());
    let (plan, Some(storage), 1..) = (&shared.deployment.plan, &shared.deployment.storage, tables) else {
        return Ok(None);
    };
    let groups = owned_groups(context.subtask as u32, plan.nodes[node].parallelism as u32);
    let stored = shared.deployment.contents.steps.get(&plan.steps[plan.nodes[node].step].identity);
    let (mut journals, mut watermarks) = (Vec::new(), Vec::new());
    let ttl = plan.meaning(node).and_then(|meaning| meaning.ttl).map_or(0, |ttl| ttl.duration);
    for table in 0..tables {
        let shares = stored.and_then(|stored| stored.tables.get(table)).map_or(&[][..], Vec::as_slice);
        let memory = (shared.budget.bytes() / 8).min(MERGE_MEMORY);
        let journal = Journal::new(storage, &context.namer, groups.clone(), shares, memory);
        for segment in journal.segments() {
            segment.read(storage, &groups, |part, groups| match shared.cancelled.load(Ordering::Relaxed) {
                true => Err(Report::failed("the restore was cancelled")),
                false => operator.restore(table, &shift_deadlines(part, ttl), groups),
            })?;
        }
        let own = shares.iter().filter(|share| share.groups.start < groups.end && groups.start < share.groups.end);
        watermarks.extend(own.map(|share| share.watermark));
        journals.push(journal);
    }
    // Without event time no record can be late, so an input that had ended may bring more.
    if !plan.edges.iter().any(|edge| edge.to == node && edge.timed) {
        watermarks.retain(|&watermark| watermark != END_OF_TIME);
    }
    let watermarks = [watermarks.iter().min(), watermarks.iter().max()].map(|found| found.copied().unwrap_or(i64::MIN));
    operator.resume(watermarks[0]);
    Ok(Some(Restored { journals: Journals { tables: Arc::new(Mutex::new(journals)), ttl }, watermarks }))
}

impl Journals {
    /// Appends each table's frozen keys, and then calls `appended` with its journal and watermark.
    fn append(
        &self,
        frozen: Vec<Frozen>,
        mut appended: impl FnMut(usize, &mut Journal, i64) -> Result<()>,
    ) -> Result<()> {
        let mut journals = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        journals.iter_mut().zip(frozen).enumerate().try_for_each(|(table, (journal, frozen))| {
            let watermark = frozen.watermark;
            let parts = frozen.parts.into_iter().map(|part| shift_deadlines(part, -self.ttl)).collect();
            journal.append(Frozen { parts, ..frozen }).and_then(|()| appended(table, journal, watermark))
        })
    }

    /// Adds changed keys that have left memory to the coming checkpoint.
    pub fn add_evicted(&self, context: &Context, evicted: Vec<Frozen>) -> Result<()> {
        let journals = self.clone();
        context.scribe.borrow_mut().add_in_turn(move |_| journals.append(evicted, |_, _, _| Ok(())))
    }
}

/// A barrier on its way through a chain.
#[derive(Default)]
pub struct Passing {
    /// How many stages have done their part.
    pub stages: usize,
    pub passed: Passed,
    /// What has yet to be written, by node.
    pub frozen: Vec<(usize, Journals, Vec<Frozen>)>,
    pub backlogs: Vec<(usize, Backlog)>,
}

impl Passing {
    /// Reports that the chain has passed the barrier, once its part of the checkpoint is durable.
    pub fn finish(self, context: &Context, epoch: u64) -> Result<()> {
        let Self { mut passed, frozen, backlogs, .. } = self;
        passed.epoch = epoch;
        let (namer, has_files) =
            (context.namer.clone(), backlogs.iter().any(|(_, backlog)| !backlog.pieces.is_empty()));
        let is_quick = frozen.is_empty() && !has_files;
        let write = move |shared: &Shared| {
            for (node, journals, frozen) in frozen {
                journals.append(frozen, |table, journal, watermark| {
                    journal.share(watermark).map(|share| passed.shares.push((node, table, share)))
                })?;
            }
            for ((node, backlog), storage) in backlogs.iter().zip(shared.deployment.storage.iter().cycle()) {
                passed.undelivered.push((*node, backlog.queue, Undelivered::write(storage, &namer, backlog)?));
            }
            shared.report(Event::Passed(passed.into()));
            Ok(())
        };
        if is_quick { write(&context.shared) } else { context.scribe.borrow_mut().add(write) }
    }
}
