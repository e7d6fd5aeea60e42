//! Where a run starts: at the beginning, where an unfinished one stands, or at a savepoint. All that could refuse it
//! is checked before anything is changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use weir_checkpoint::{Contents, Log, Manifest, Namer, Phase, Snapshot};
use weir_connectors::{Bookmarks, RunMark};
use weir_plan::{Operation, Plan, Recovery, Step};
use weir_record::{Blame, Report, Result};
use weir_storage::{Storage, fail_point};

use crate::fitting::{fit, fit_unpublished};
use crate::keeper::{self, Keeper};
use crate::outputs::{self, Past, Sinks, Successors};
use crate::{Consent, Intent, Observer, Program, RunOptions, services, state_folder};

/// How many changes a refusal names.
const SHOWN_CHANGES: usize = 8;

/// The keeper of the run. Its phase is `Ended` if an earlier one had only its last output left to publish.
pub fn open<'a>(program: &Program, options: &'a RunOptions, observer: &mut dyn Observer) -> Result<Keeper<'a>> {
    let plan = &program.plan;
    let recovery = &plan.recovery;
    check_options(plan, options)?;
    let mut log = Log::new(storage(recovery), recovery.checkpoints.map_or(1, |checkpoints| checkpoints.keep));
    let has_state = recovery.checkpoints.is_some() || log.newest_number()? > 0;
    let lock = has_state.then(|| state_folder::lock(&recovery.state_dir)).transpose()?;
    let number = log.newest_number()?;
    let earlier = unfinished(&log, number, options, observer)?;
    if earlier.is_none() && options.intent != Intent::Fresh && options.from_savepoint.is_none() {
        require_same_folder(recovery)?;
    }
    let mut opening = Opening { plan: plan.clone(), options, observer, number, log: &mut log };
    let has_run = earlier.as_ref().is_some_and(|earlier| goes_on_as_it_was(plan, options, earlier));
    services::require_connections(&mut opening.plan, has_run)?;
    let mut manifest = opening.start(earlier)?;
    let Opening { plan, .. } = opening;
    let has_ended = manifest.phase == Phase::Ended;
    if !has_ended {
        services::settle(&plan, &mut manifest.contents, manifest.mark.attempt == 0)?;
        let Recovery { state_dir, folder, checkpoints, .. } = recovery;
        checkpoints.map_or(Ok(()), |_| state_folder::remember_checkpoint_folder(state_dir, folder))?;
    }
    let program = Program { plan, modules: program.modules.clone(), revision: program.revision.clone() };
    let keeper =
        Keeper::new(program, options, (recovery.checkpoints.is_some() || has_ended).then_some(log), manifest, lock)?;
    if has_ended {
        keeper.services.checkpointed(&keeper.manifest.contents, &[]);
    }
    Ok(keeper)
}

/// What a run would say about its start, without changing anything.
///
/// # Errors
/// If it would be refused.
pub fn preview(plan: &Plan, options: &RunOptions) -> Result<Option<String>> {
    check_options(plan, options)?;
    if let Some(path) = &options.from_savepoint {
        fit(&mut plan.clone(), &Snapshot::open(path)?.require_state()?.manifest, Past::Savepoint, &options.consent)?;
        return Ok(Some(format!("a run would start from the savepoint in {}", path.display())));
    }
    let log = Log::new(storage(&plan.recovery), 1);
    let number = log.newest_number()?;
    match (number > 0).then(|| log.read(number)).transpose()? {
        Some(earlier @ Manifest { phase: Phase::Running, .. }) => {
            require_checkpoints(plan, &earlier)?;
            if options.intent == Intent::ResumeIfSame {
                require_same(plan, &earlier)?;
            }
            let contents = fit(&mut plan.clone(), &earlier, Past::OwnRun, &options.consent)?;
            Successors::find(plan, &contents.sinks, Past::OwnRun).prepare(&contents.sinks)?;
            Ok(Some(format!("a run would resume from checkpoint {}", earlier.contents.number)))
        }
        Some(Manifest { phase: Phase::Ended, .. }) => {
            Ok(Some("a run would publish the last one's output, and end".into()))
        }
        _ => require_same_folder(&plan.recovery).and_then(|()| outputs::prepare(plan)).map(|_| None),
    }
}

/// Whether the run needs nothing new of any service to start.
fn goes_on_as_it_was(plan: &Plan, options: &RunOptions, earlier: &Manifest) -> bool {
    let is_origin = |path: &PathBuf| Snapshot::open(path).is_ok_and(|it| Some(it.manifest.id()) == earlier.origin);
    let is_resumed = options.from_savepoint.as_ref().is_none_or(|path| options.trial.is_none() && is_origin(path));
    let keeps_state = options.intent != Intent::Fresh && options.consent.drop_state.is_empty();
    is_resumed && keeps_state && earlier.phase != Phase::Begun && changes(plan, earlier).is_empty()
}

fn storage(recovery: &Recovery) -> Storage {
    Storage::new(&recovery.folder).within(&recovery.fence)
}

fn require_checkpoints(plan: &Plan, earlier: &Manifest) -> Result<()> {
    plan.recovery.checkpoints.map(drop).ok_or_else(|| {
        let number = earlier.contents.number;
        Report::invalid(format!("the job stopped at checkpoint {number}, but now has `checkpoint: false`"))
            .help("remove that line to go on with its state, or pass `--fresh` to start over")
    })
}

fn check_options(plan: &Plan, options: &RunOptions) -> Result<()> {
    if plan.recovery.checkpoints.is_none() && (options.from_savepoint.is_some() || options.savepoint.is_some()) {
        return Err(Report::invalid("a job with `checkpoint: false` has no savepoints").help("remove that line"));
    } else if Snapshot::is_savepoint(&plan.recovery.folder) {
        return Err(Report::invalid(format!("`{}` is a savepoint", plan.recovery.folder.display()))
            .help("keep checkpoints elsewhere, and start from it with `--from-savepoint`"));
    }
    options.savepoint.as_deref().map_or(Ok(()), Snapshot::require_free)
}

/// The newest manifest, unless its run has finished. One that is damaged is passed over only if the user has said where
/// else to start.
fn unfinished(log: &Log, number: u64, options: &RunOptions, observer: &mut dyn Observer) -> Result<Option<Manifest>> {
    let damage = match (number > 0).then(|| log.try_read(number)).transpose()? {
        None => return Ok(None),
        Some(Ok(newest)) => return Ok(Some(newest).filter(|newest| newest.phase != Phase::Finished)),
        Some(Err(damage)) => damage,
    };
    // A savepoint that the damaged run itself started from is no such word: the command may only have been repeated.
    let origin = || log.older(number).ok().flatten().and_then(|older| older.origin);
    let is_elsewhere = |path: &PathBuf| Snapshot::open(path).is_ok_and(|it| Some(it.manifest.id()) != origin());
    if options.intent != Intent::Fresh && !options.from_savepoint.as_ref().is_some_and(is_elsewhere) {
        return Err(damage);
    }
    observer.note(&format!("{}; any output that it had yet to publish stays hidden", damage.message()));
    Ok(None)
}

/// Refuses to start over only because `checkpoint.url` now leads elsewhere.
fn require_same_folder(recovery: &Recovery) -> Result<()> {
    let last = state_folder::last_checkpoint_folder(&recovery.state_dir);
    let has_run =
        || Snapshot::open(&last).is_ok_and(|last| matches!(last.manifest.phase, Phase::Running | Phase::Ended));
    if outputs::absolute(&last) == outputs::absolute(&recovery.folder) {
        return Ok(());
    }
    let why = match Storage::new(&last).list() {
        Err(fault) => format!("whether its last run has finished is not known: {}", fault.message()),
        Ok(_) if has_run() => format!("its last run is in `{}`, and has not finished", last.display()),
        Ok(_) => return Ok(()),
    };
    Err(Report::invalid("`checkpoint.url` has changed since the job stopped")
        .detail(why)
        .help("change it back, pass that folder to `--from-savepoint`, or start over with `--fresh`"))
}

fn changes(plan: &Plan, earlier: &Manifest) -> Vec<String> {
    let (before, now) = (&earlier.makeup, keeper::makeup(plan, &earlier.mark.run));
    let gone = before.keys().filter(|part| !now.contains_key(*part)).map(|part| format!("{part} is gone"));
    let others = now.iter().filter_map(|(part, digest)| match before.get(part) {
        Some(old) => (old != digest).then(|| format!("{part} has changed")),
        None => Some(format!("{part} is new")),
    });
    others.chain(gone).collect()
}

fn require_same(plan: &Plan, earlier: &Manifest) -> Result<()> {
    let mut changes = changes(plan, earlier);
    if changes.is_empty() {
        return Ok(());
    } else if changes.len() > SHOWN_CHANGES {
        let more = changes.split_off(SHOWN_CHANGES).len();
        changes.push(format!("and {more} more"));
    }
    Err(Report::invalid(format!(
        "job `{}` has changed since it stopped at checkpoint {}",
        plan.name, earlier.contents.number
    ))
    .detail(changes.join("\n"))
    .help("pass `--resume` to go on with its state, or `--fresh` to start over"))
}

/// Puts what was checkpointed for services in `earlier` before anything of the same sinks' own.
fn carry_over(earlier: &Sinks, sinks: &mut Sinks) {
    for (identity, state) in sinks {
        state.unpublished.splice(..0, earlier.get(identity).into_iter().flat_map(|it| it.unpublished.clone()));
    }
}

struct Opening<'a> {
    plan: Plan,
    options: &'a RunOptions,
    observer: &'a mut dyn Observer,
    log: &'a mut Log,
    /// That of the newest manifest.
    number: u64,
}

impl Opening<'_> {
    /// The manifest to start from. A new run's has yet to be claimed, and has the attempt 0.
    fn start(&mut self, earlier: Option<Manifest>) -> Result<Manifest> {
        let options = self.options;
        let savepoint =
            options.from_savepoint.as_deref().map(|path| Snapshot::open(path)?.require_state()).transpose()?;
        // The same command goes on after a crash, even if it names a savepoint.
        let is_wanted = |earlier: &Manifest| {
            let is_origin = |it: &Snapshot| options.trial.is_none() && earlier.origin == Some(it.manifest.id());
            options.intent != Intent::Fresh && savepoint.as_ref().is_none_or(is_origin)
        };
        if let Some(savepoint) = savepoint.as_ref().filter(|_| options.trial.is_some())
            && let Some(earlier @ Manifest { phase: Phase::Running, .. }) = earlier
        {
            return self.go_back(earlier, savepoint);
        }
        match earlier {
            Some(earlier) if earlier.phase == Phase::Running && is_wanted(&earlier) => self.resume(earlier),
            Some(mut earlier) if earlier.phase == Phase::Ended && is_wanted(&earlier) => {
                self.require_same(&earlier)?;
                fit_unpublished(&self.plan, &mut earlier.contents.sinks, true, &options.consent)?;
                self.take_over(&mut earlier)?;
                self.observer.note("the last run had read all of its input; the rest of its output is now published");
                Ok(earlier)
            }
            earlier => self.begin(earlier, savepoint),
        }
    }

    fn require_same(&self, earlier: &Manifest) -> Result<()> {
        if self.options.intent == Intent::Resume { Ok(()) } else { require_same(&self.plan, earlier) }
    }

    /// Fences the earlier attempts, publishes what they had checkpointed, and removes what else they had staged.
    fn take_over(&mut self, earlier: &mut Manifest) -> Result<()> {
        self.log.storage().require_exclusive_names()?;
        keeper::claim(self.log, earlier)?;
        self.number = earlier.number;
        let successors = Successors::find(&self.plan, &earlier.contents.sinks, Past::OwnRun);
        successors.publish(&mut earlier.contents.sinks)?;
        fail_point("recovered");
        successors.discard(&earlier.contents.sinks, &earlier.mark);
        Ok(())
    }

    fn resume(&mut self, mut earlier: Manifest) -> Result<Manifest> {
        let number = earlier.contents.number;
        require_checkpoints(&self.plan, &earlier)?;
        self.require_same(&earlier)?;
        // A command that is only repeated must not drop the state that has come since.
        let mut consent = self.options.consent.clone();
        if self.options.trial.is_none()
            && earlier.dropped == consent.drop_state
            && changes(&self.plan, &earlier).is_empty()
        {
            consent.drop_state.clear();
        }
        let contents = self.fit(self.log.storage().clone(), &earlier, Past::OwnRun, &consent)?;
        self.take_over(&mut earlier)?;
        self.log.clean_up(&earlier)?;
        let contents = self.with_sinks(contents, &earlier.contents, Past::OwnRun)?;
        self.observer.resuming(number);
        Ok(Manifest { contents, ..earlier })
    }

    /// The run goes on, with its sinks, from a savepoint's state. No manifest has that until the next checkpoint.
    fn go_back(&mut self, mut earlier: Manifest, savepoint: &Snapshot) -> Result<Manifest> {
        let mut contents = fit(&mut self.plan, &savepoint.manifest, Past::Savepoint, &self.options.consent)?;
        contents.sinks.values_mut().for_each(|sink| sink.undelivered.clear());
        contents.verify(&savepoint.storage)?;
        let sinks = |plan: &Plan, stored: &Sinks| Successors::find(plan, stored, Past::OwnRun).prepare(stored);
        sinks(&self.plan, &earlier.contents.sinks)?;
        fit_unpublished(&self.plan, &mut earlier.contents.sinks, true, &self.options.consent)?;
        self.take_over(&mut earlier)?;
        self.log.clean_up(&earlier)?;
        self.lend(savepoint, &mut contents, earlier.number - 1)?;
        let saved = std::mem::replace(&mut contents.sinks, sinks(&self.plan, &earlier.contents.sinks)?);
        carry_over(&saved, &mut contents.sinks);
        contents.number = earlier.contents.number;
        Ok(Manifest { contents, ..earlier })
    }

    /// Under the number before the claim, the copies count as an earlier attempt's, and go once none needs them.
    fn lend(&mut self, savepoint: &Snapshot, contents: &mut Contents, before_claim: u64) -> Result<()> {
        self.observer.note(&format!("starting from the savepoint in {}", savepoint.storage.folder().display()));
        savepoint.lend(contents, self.log.storage(), &Namer::new(before_claim, "copy"))
    }

    fn fit(&mut self, storage: Storage, stored: &Manifest, past: Past, consent: &Consent) -> Result<Contents> {
        let contents = fit(&mut self.plan, stored, past, consent)?;
        Successors::find(&self.plan, &contents.sinks, past).prepare(&contents.sinks)?;
        contents.verify(&storage)?;
        stored.verify_modules(&storage)?;
        consent
            .drop_state
            .iter()
            .for_each(|step| self.observer.note(&format!("step `{step}` starts without its state")));
        Ok(contents)
    }

    /// Fitted contents with the plan's sinks, once their stored output has been `published`.
    fn with_sinks(&self, mut contents: Contents, published: &Contents, past: Past) -> Result<Contents> {
        for (sink, published) in contents.sinks.values_mut().zip(published.sinks.values()) {
            (sink.prepared, sink.staged) = (published.prepared.clone(), None);
        }
        contents.sinks = Successors::find(&self.plan, &contents.sinks, past).prepare(&contents.sinks)?;
        Ok(contents)
    }

    fn begin(&mut self, earlier: Option<Manifest>, savepoint: Option<Snapshot>) -> Result<Manifest> {
        let mut left = earlier.as_ref().map(|earlier| earlier.contents.sinks.clone()).unwrap_or_default();
        fit_unpublished(&self.plan, &mut left, false, &self.options.consent)?;
        let first_places = earlier.as_ref().map(|earlier| self.first_places(earlier)).unwrap_or_default();
        let fitted = match savepoint {
            Some(savepoint) => Some((
                self.fit(savepoint.storage.clone(), &savepoint.manifest, Past::Savepoint, &self.options.consent)?,
                savepoint,
            )),
            None if earlier.is_some() => outputs::prepare(&self.plan).map(|_| None)?,
            None => None,
        };
        if let Some(mut earlier) = earlier {
            self.take_over(&mut earlier)?;
            if self.plan.recovery.checkpoints.is_none() {
                keeper::finish(self.log, &mut earlier)?;
            }
        }
        if self.plan.recovery.checkpoints.is_some() {
            let storage = self.log.storage();
            storage
                .make()
                .and_then(|()| storage.require_exclusive_names())
                .map_err(|report| report.blamed(Blame::Invalid))?;
        }
        let mark =
            RunMark { run: std::iter::repeat_with(fastrand::lowercase).take(RunMark::LETTERS).collect(), attempt: 0 };
        let (number, phase, (job, origin, dropped, makeup, modules, revision, contents)) =
            (self.number, Phase::Begun, Default::default());
        let mut begun = Manifest { number, job, mark, phase, origin, dropped, makeup, modules, revision, contents };
        let Some((contents, mut savepoint)) = fitted else {
            (begun.contents.sources, begun.contents.sinks) = (first_places, outputs::prepare(&self.plan)?);
            carry_over(&left, &mut begun.contents.sinks);
            return Ok(begun);
        };
        let mut contents = self.rewind(contents, &mut savepoint)?;
        if self.options.trial.is_some() {
            // If the trial fails, the job must not be left with the savepoint's state.
            begun.contents.sinks = contents.sinks.clone();
            begun
                .contents
                .sinks
                .values_mut()
                .for_each(|sink| (sink.undelivered, sink.unpublished) = Default::default());
            carry_over(&left, &mut begun.contents.sinks);
            keeper::claim(self.log, &mut begun)?;
            self.log.clean_up(&begun)?;
        } else {
            (begun.phase, begun.origin) = (Phase::Running, Some(savepoint.manifest.id()));
        }
        self.lend(&savepoint, &mut contents, number)?;
        carry_over(&left, &mut contents.sinks);
        Ok(Manifest { contents: Contents { number: number + 1, ..contents }, ..begun })
    }

    /// Where sources were to start in a run of the same job that took no checkpoint, if by now they would start later.
    fn first_places(&self, earlier: &Manifest) -> BTreeMap<String, Bookmarks> {
        let Self { plan, options, .. } = self;
        let is_same =
            earlier.phase == Phase::Begun && options.intent != Intent::Fresh && changes(plan, earlier).is_empty();
        let starts_now =
            |step: &&Step| matches!(&plan.nodes[step.node].operation, Operation::Source(it, _) if it.starts_now());
        let stored = |step: &Step| Some((step.identity.clone(), earlier.contents.sources.get(&step.identity)?.clone()));
        plan.steps.iter().filter(|step| is_same && starts_now(step)).filter_map(stored).collect()
    }

    /// Publishes what a savepoint holds, and gives the fitted contents their sinks.
    fn rewind(&mut self, contents: Contents, savepoint: &mut Snapshot) -> Result<Contents> {
        let stored = &mut savepoint.manifest.contents;
        let successors = Successors::find(&self.plan, &stored.sinks, Past::Savepoint);
        successors.publish(&mut stored.sinks)?;
        for step in successors.repeating(&stored.sinks) {
            self.observer
                .note(&format!("step `{step}` has published output since the savepoint, which will be repeated"));
        }
        self.with_sinks(contents, stored, Past::Savepoint)
    }
}
