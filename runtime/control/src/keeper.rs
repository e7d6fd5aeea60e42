//! Makes a run's checkpoints durable, and publishes their output.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use weir_checkpoint::{Contents, Log, Manifest, Phase, SinkState, Snapshot, Undelivered, salted};
use weir_dataflow::{Deployment, Passed, origin};
use weir_plan::{Makeup, Operation, Plan};
use weir_record::{Report, Result};
use weir_storage::fail_point;

use crate::fitting::empty_steps;
use crate::outputs::{self, Successors};
use crate::services::Services;
use crate::{Program, RunOptions};

/// How long a savepoint waits for services to get its output. It has to hold what they have not.
const SAVEPOINT_PATIENCE: Duration = Duration::from_secs(2);

/// One run's hold on its job's state.
pub struct Keeper<'a> {
    /// Its sources know where they go on.
    pub program: Program,
    options: &'a RunOptions,
    /// `None` if the job takes no checkpoints.
    log: Option<Log>,
    /// The newest, as far as it has been published, and fitted to the plan.
    pub manifest: Manifest,
    /// Whether there may be staged output that a checkpoint holds, and that has not been published.
    pub is_in_doubt: bool,
    /// This attempt's, by node and queue.
    undelivered: BTreeMap<usize, BTreeMap<usize, Undelivered>>,
    pub services: Arc<Services>,
    _lock: Option<File>,
}

pub fn makeup(plan: &Plan, run: &str) -> Makeup {
    plan.makeup.iter().map(|(part, digest)| (part.clone(), salted(run, digest))).collect()
}

/// Takes the next number, with the same contents. No earlier attempt can add a checkpoint after that.
pub fn claim(log: &mut Log, manifest: &mut Manifest) -> Result<()> {
    manifest.number += 1;
    manifest.mark.attempt = manifest.number;
    log.append(manifest)?;
    fail_point("claimed");
    log.storage().remove_unfinished()
}

impl<'a> Keeper<'a> {
    /// A new run's manifest has the attempt 0, and is claimed here.
    pub fn new(
        program: Program,
        options: &'a RunOptions,
        log: Option<Log>,
        manifest: Manifest,
        lock: Option<File>,
    ) -> Result<Self> {
        let (undelivered, services) = Default::default();
        let mut keeper =
            Self { program, options, log, manifest, is_in_doubt: false, undelivered, services, _lock: lock };
        if keeper.manifest.mark.attempt == 0 {
            keeper.claim()?;
        }
        keeper.services = Services::start(&keeper.program.plan, &keeper.manifest, keeper.log.as_ref())?.into();
        Ok(keeper)
    }

    pub fn deployment(&self) -> Deployment {
        let (mut plan, contents) = (self.program.plan.clone(), self.manifest.contents.clone());
        for step in &plan.steps {
            if let Operation::Source(source, _) = &mut plan.nodes[step.node].operation {
                contents.sources.get(&step.identity).into_iter().for_each(|bookmarks| source.take_splits(bookmarks));
            }
        }
        Deployment {
            plan,
            mark: self.manifest.mark.clone(),
            storage: self.log.as_ref().map(|log| log.storage().clone()),
            contents,
            most_records: self.options.stop_after,
            credit: None,
        }
    }

    /// Says in the manifest that this plan is the job's.
    fn describe_job(&mut self) -> Result<()> {
        let Self { program: Program { plan, modules, .. }, manifest, .. } = self;
        manifest.job.clone_from(&plan.name);
        manifest.dropped.clone_from(&self.options.consent.drop_state);
        manifest.makeup = makeup(plan, &manifest.mark.run);
        manifest.modules = plan.modules.iter().map(|module| (module.alias.clone(), module.digest.clone())).collect();
        let mut steps = empty_steps(plan, &manifest.mark.run)?;
        for (identity, step) in &mut steps {
            if let Some(stored) = manifest.contents.steps.remove(identity) {
                // Files keep their layouts until a checkpoint has them migrated.
                (step.layouts, step.tables) = (stored.layouts, stored.tables);
            }
        }
        manifest.contents.steps = steps;
        match self.log.as_ref().filter(|_| manifest.phase == Phase::Running) {
            Some(log) => manifest.modules.values().try_for_each(|digest| log.add_module(digest, || modules(digest))),
            None => Ok(()),
        }
    }

    /// Starts a further attempt, or a new run's first.
    pub fn claim(&mut self) -> Result<()> {
        self.undelivered.clear();
        self.describe_job()?;
        let Some(log) = &mut self.log else { return Ok(()) };
        claim(log, &mut self.manifest)?;
        log.clean_up(&self.manifest)
    }

    /// Takes a checkpoint of what has passed a barrier, and publishes its output.
    pub fn commit(&mut self, mut passed: Vec<Passed>, phase: Phase) -> Result<()> {
        self.is_in_doubt = true;
        (self.manifest.number, self.manifest.phase) = (self.manifest.number + 1, phase);
        self.manifest.revision.clone_from(&self.program.revision);
        self.manifest.contents.steps.clear();
        self.describe_job()?;
        let parcels = passed.iter_mut().flat_map(|passed| std::mem::take(&mut passed.parcels)).collect();
        self.gather(passed);
        let staged = self.services.stage(&mut self.manifest.contents.sinks, parcels);
        let has_staged =
            |sink: &SinkState| sink.staged.iter().flatten().next().is_some() || !sink.unpublished.is_empty();
        let has_output = self.manifest.contents.sinks.values().any(has_staged)
            || outputs::sinks(&self.program.plan).any(|(_, sink)| sink.overwrites());
        // With nothing to publish, one manifest can say that the run has finished.
        let mut log = self.log.as_mut().filter(|_| phase == Phase::Running || has_output);
        if log.is_none() {
            self.manifest.number -= 1;
        }
        fail_point("barrier-passed");
        log.as_mut()
            .map_or(Ok(()), |log| log.append(&self.manifest))
            .map_err(|report| report.within("the checkpoint failed"))?;
        self.services.checkpointed(&self.manifest.contents, &staged);
        Successors::same(&self.program.plan).publish(&mut self.manifest.contents.sinks)?;
        fail_point("published");
        self.is_in_doubt = false;
        log.map_or(Ok(()), |log| log.clean_up(&self.manifest))
    }

    fn gather(&mut self, all: Vec<Passed>) {
        let (plan, Manifest { number, phase, contents, .. }) = (&self.program.plan, &mut self.manifest);
        let identity = |node: usize| plan.steps[plan.nodes[node].step].identity.clone();
        let time = weir_record::now();
        let Contents { mut steps, mut sinks, .. } = std::mem::take(contents);
        steps.values_mut().for_each(|step| step.tables = vec![Vec::new(); step.layouts.len()]);
        steps.retain(|_, _| *phase == Phase::Running);
        sinks.values_mut().for_each(|sink| sink.staged = Some(Vec::new()));
        for passed in all {
            for (node, staged) in passed.staged {
                sinks.entry(plan.sink_identity(node)).or_default().staged.get_or_insert_default().push(staged);
            }
            for (node, queue, news) in passed.undelivered {
                self.undelivered.entry(node).or_default().entry(queue).or_default().add(news);
            }
            for (node, bookmarks) in passed.bookmarks {
                contents.sources.entry(identity(node)).or_default().extend(bookmarks);
            }
            for (node, origin, watermark) in passed.watermarks {
                let known = contents.watermarks.entry(identity(node)).or_default().entry(origin).or_insert(watermark);
                *known = watermark.max(*known);
            }
            for (node, subtask, watermark) in passed.subtask_watermarks {
                contents.subtask_watermarks.entry(identity(node)).or_default().insert(subtask, watermark);
            }
            for (node, table, share) in passed.shares {
                steps.get_mut(&identity(node)).into_iter().for_each(|step| step.tables[table].push(share.clone()));
            }
        }
        for (&node, queues) in &self.undelivered {
            sinks.entry(plan.sink_identity(node)).or_default().undelivered = queues.clone();
        }
        steps
            .values_mut()
            .flat_map(|step| &mut step.tables)
            .for_each(|shares| shares.sort_by_key(|it| it.groups.start));
        let open = contents.sources.iter().flat_map(|(source, bookmarks)| {
            bookmarks.iter().filter(|(_, bookmark)| !bookmark.ended).map(|(split, _)| origin(source, split))
        });
        let open = HashSet::<u64>::from_iter(open);
        contents.watermarks.values_mut().for_each(|splits| splits.retain(|origin, _| open.contains(origin)));
        (contents.number, contents.time, contents.steps, contents.sinks) = (*number, time, steps, sinks);
    }

    /// The report that another process has taken over, if one has. Whatever has failed here then comes from that.
    pub fn replaced(&self) -> Option<Report> {
        self.log.as_ref()?.claim().lost().ok()?
    }

    /// Removes the staged output that no checkpoint holds, if it is certain which that is.
    pub fn discard(&self) {
        if !self.is_in_doubt {
            Successors::same(&self.program.plan).discard(&self.manifest.contents.sinks, &self.manifest.mark);
        }
    }

    /// Makes a savepoint of the newest checkpoint.
    pub fn save(&self, path: &Path) -> Result<()> {
        let log =
            self.log.as_ref().ok_or_else(|| Report::invalid("a job with `checkpoint: false` has no savepoints"))?;
        let mut manifest = self.manifest.clone();
        self.services.linger(SAVEPOINT_PATIENCE);
        self.services.forget_published(&mut manifest.contents.sinks);
        let saved = Snapshot { storage: log.storage().clone(), manifest }.save_to(path);
        saved.map_err(|report| report.within("the job has its last checkpoint, but no savepoint could be made of it"))
    }

    /// Records what services have got since the newest checkpoint, so that the next run need not ask them.
    pub fn note_published(&mut self) -> Result<()> {
        let is_news = self.services.forget_published(&mut self.manifest.contents.sinks);
        let Some(log) = self.log.as_mut().filter(|_| is_news) else { return Ok(()) };
        self.manifest.number += 1;
        log.append(&self.manifest)?;
        log.clean_up(&self.manifest)
    }

    /// Records that all has been published, so that the next run starts anew.
    pub fn finish(&mut self) -> Result<()> {
        self.log.as_mut().map_or(Ok(()), |log| finish(log, &mut self.manifest))
    }
}

pub fn finish(log: &mut Log, manifest: &mut Manifest) -> Result<()> {
    (manifest.number, manifest.phase) = (manifest.number + 1, Phase::Finished);
    manifest.contents = Contents { number: manifest.number, time: manifest.contents.time, ..Contents::default() };
    fail_point("finishing");
    log.append(manifest)?;
    fail_point("finished");
    log.clean_up(manifest)
}
