//! A chain's part in checkpoints: restoring its operators, and handing what they freeze to the scribe.

use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use weir_checkpoint::{Journal, Namer, Undelivered, shift_deadlines};
use weir_connectors::Backlog;
use weir_operators::{Migration, Operator};
use weir_plan::Plan;
use weir_record::threads::lock;
use weir_record::{END_OF_TIME, Report, Result, owned_groups};
use weir_state::{Extent, Frozen, Layout};

use super::function;
use crate::worker::{Context, Shared};
use crate::{Event, Passed};

/// The most memory that a merge takes, however large the budget is.
const MERGE_MEMORY: u64 = 256 << 20;

/// One for each of an operator's tables.
#[derive(Clone)]
pub struct Journals {
    /// Each with the watermark of its last freeze.
    tables: Arc<Mutex<Vec<(Journal, i64)>>>,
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
pub fn restore(context: &Rc<Context>, node: usize, operator: &mut dyn Operator) -> Result<Option<Restored>> {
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
        let own = shares.iter().filter(|share| share.groups.start < groups.end && groups.start < share.groups.end);
        watermarks.extend(own.map(|share| share.watermark));
        journals.push((Journal::new(storage, &context.namer, groups.clone(), shares, memory), i64::MIN));
    }
    let journals = Journals { tables: Arc::new(Mutex::new(journals)), ttl };
    journals.load(context, plan, node, stored.map_or(&[], |stored| &stored.layouts), operator)?;
    // Without event time no record can be late, so an input that had ended may bring more.
    if !plan.edges.iter().any(|edge| edge.to == node && edge.timed) {
        watermarks.retain(|&watermark| watermark != END_OF_TIME);
    }
    let watermarks = [watermarks.iter().min(), watermarks.iter().max()].map(|found| found.copied().unwrap_or(i64::MIN));
    operator.resume(watermarks[0]);
    Ok(Some(Restored { journals, watermarks }))
}

impl Journals {
    fn tables(&self) -> MutexGuard<'_, Vec<(Journal, i64)>> {
        lock(&self.tables)
    }

    /// Fills an operator from the files. They have the `stored` layouts, and are rewritten first if it has others.
    fn load(
        &self,
        context: &Rc<Context>,
        plan: &Plan,
        node: usize,
        stored: &[Layout],
        operator: &mut dyn Operator,
    ) -> Result<()> {
        let (mut tables, cancelled) = (self.tables(), &context.shared.cancelled);
        let go_on = || match cancelled.load(Ordering::Relaxed) {
            true => Err(Report::failed("the restore was cancelled")),
            false => Ok(()),
        };
        let layouts = stored.iter().zip(operator.layouts()).enumerate();
        for ((journal, _), (table, (old, new))) in tables.iter_mut().zip(layouts) {
            if !journal.is_empty()
                && let Some(mut migration) = Migration::plan(plan, node, old, &new)?
            {
                migration.open(&mut |planned| function::open(context, plan, node, planned))?;
                journal.rewrite(&mut |part| go_on().and_then(|()| migration.apply(part)))?;
            }
            journal.read(&mut |part, groups| {
                go_on().and_then(|()| operator.restore(table, &shift_deadlines(part, self.ttl), groups))
            })?;
        }
        Ok(())
    }

    /// At the cut, fills the operator that replaces one with the `stored` layouts; with `None`, the state is dropped.
    pub fn reload(
        &self,
        context: &Rc<Context>,
        plan: &Plan,
        node: usize,
        stored: Option<&[Layout]>,
        operator: &mut dyn Operator,
    ) -> Result<()> {
        context.scribe.borrow_mut().wait()?;
        let watermark = self.tables().first().map_or(i64::MIN, |(_, watermark)| *watermark);
        let nothing = Frozen { watermark, is_whole: true, parts: Vec::new(), table: Extent::default() };
        match stored {
            Some(stored) => self.load(context, plan, node, stored, operator)?,
            None => self.tables().iter_mut().try_for_each(|(journal, _)| journal.append(nothing.clone()))?,
        }
        operator.resume(watermark);
        Ok(())
    }

    /// Calls `append` with each table's number, its journal and its frozen keys, as they are to be stored.
    fn append(
        &self,
        frozen: Vec<Frozen>,
        mut append: impl FnMut(usize, &mut Journal, Frozen) -> Result<()>,
    ) -> Result<()> {
        self.tables().iter_mut().zip(frozen).enumerate().try_for_each(|(table, ((journal, watermark), frozen))| {
            *watermark = frozen.watermark;
            let parts = frozen.parts.into_iter().map(|part| shift_deadlines(part, -self.ttl)).collect();
            append(table, journal, Frozen { parts, ..frozen })
        })
    }

    /// Adds changed keys that have left memory to the coming checkpoint.
    pub fn add_evicted(&self, context: &Context, evicted: Vec<Frozen>) -> Result<()> {
        let journals = self.clone();
        let append = |_, journal: &mut Journal, frozen| journal.append_evicted(frozen);
        context.scribe.borrow_mut().add_in_turn(move |_| journals.append(evicted, append))
    }
}

/// A barrier on its way through a chain.
pub struct Passing {
    /// When the barrier reached the chain.
    pub reached: Instant,
    /// How many stages have done their part.
    pub stages: usize,
    pub passed: Passed,
    /// What has yet to be written, by node.
    pub frozen: Vec<(usize, Journals, Vec<Frozen>)>,
    pub backlogs: Vec<(usize, Backlog)>,
}

impl Passing {
    pub fn new() -> Self {
        let (stages, passed, frozen, backlogs) = Default::default();
        Self { reached: Instant::now(), stages, passed, frozen, backlogs }
    }

    /// Reports that the chain has passed the barrier, once its part of the checkpoint is durable.
    pub fn finish(self, context: &Context, epoch: u64) -> Result<()> {
        let Self { mut passed, frozen, backlogs, .. } = self;
        passed.epoch = epoch;
        let (namer, has_files) =
            (context.namer.clone(), backlogs.iter().any(|(_, backlog)| !backlog.pieces.is_empty()));
        if frozen.is_empty() && !has_files && passed.parcels.is_empty() {
            return make_durable(&context.shared, &namer, passed, &[], &backlogs);
        }
        let (written, shares) = channel();
        context.scribe.borrow_mut().add(move |_| {
            let mut unsynced = Vec::new();
            for (node, journals, frozen) in frozen {
                journals.append(frozen, |table, journal, frozen| {
                    let watermark = frozen.watermark;
                    journal.append(frozen)?;
                    let (share, files) = journal.share(watermark);
                    passed.shares.push((node, table, share));
                    // The cold keys of a table that spills have more need of the cache.
                    unsynced.extend(files.into_iter().map(|name| (name, !journal.has_spilled())));
                    Ok(())
                })?;
            }
            // No one waits for it only if the attempt is over.
            _ = written.send((passed, unsynced));
            Ok(())
        })?;
        context.syncer.borrow_mut().add(move |shared| {
            shares
                .recv()
                .map_or(Ok(()), |(passed, unsynced)| make_durable(shared, &namer, passed, &unsynced, &backlogs))
        })
    }
}

fn make_durable(
    shared: &Shared,
    namer: &Namer,
    mut passed: Passed,
    unsynced: &[(String, bool)],
    backlogs: &[(usize, Backlog)],
) -> Result<()> {
    if let Some(storage) = &shared.deployment.storage {
        unsynced.iter().try_for_each(|(name, stays_cached)| storage.sync_file(name, *stays_cached))?;
        passed.parcels.iter().try_for_each(|(_, parcel)| storage.sync_file(&parcel.file.name, true))?;
        for (node, backlog) in backlogs {
            passed.undelivered.push((*node, backlog.queue, Undelivered::write(storage, namer, backlog)?));
        }
    }
    shared.report(Event::Passed(passed.into()));
    Ok(())
}
