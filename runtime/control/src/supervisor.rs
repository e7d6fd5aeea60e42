//! One attempt as control sees it: it sends barriers, has each checkpoint committed behind them, and ends the attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use weir_checkpoint::Phase;
use weir_dataflow::{Command, Event, Passed};
use weir_options::show_duration;
use weir_plan::{Node, Operation, Plan};
use weir_record::threads::lock;
use weir_record::{Report, Result};

use crate::errands::{Errands, Extras};
use crate::keeper::Keeper;
use crate::pacing::Pacing;
use crate::services::Services;
use crate::totals::Totals;
use crate::{Answer, CheckpointSummary, Ending, Launcher, Observer, Processes, RunOptions, Stop};

/// How long a job that was asked to stop may take to finish the records that it has read.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a checkpoint or a stop waits for a slow sink, before a checkpoint is to hold what that has not delivered.
const PATIENCE: Duration = Duration::from_millis(500);

/// How often a job without checkpoints publishes, if its input may never end.
const PUBLISH_INTERVAL: Duration = Duration::from_secs(10);

/// How soon a restarted job takes a checkpoint, so that its sinks are not silent for another whole interval.
const AFTER_RESTART: Duration = Duration::from_millis(500);

/// How often the observer hears of progress, and is asked whether to stop.
pub const TICK: Duration = Duration::from_millis(100);

/// How often to look whether a commit is done.
const COMMIT_TICK: Duration = Duration::from_millis(2);

/// How many events may wait. Beyond that, workers do: a function that floods its log slows down, and memory stays flat.
const EVENTS: usize = 64;

pub const FAILED_STOP: &str = "the job did not stop within";

/// Whether a fault is only that a stop has given up.
pub fn is_failed_stop(fault: &Report) -> bool {
    fault.message().starts_with(FAILED_STOP)
}

type SharedKeeper<'a, 'b> = Mutex<&'a mut Keeper<'b>>;

/// A checkpoint, and what came of the savepoint that was to be made of it.
type Committed = (CheckpointSummary, Result<()>);

fn commit(
    keeper: &mut Keeper<'_>,
    passed: Vec<Passed>,
    phase: Phase,
    extras: Extras,
    since: Instant,
) -> Result<Committed> {
    if let Some(successor) = extras.successor {
        keeper.program = successor;
    }
    keeper.commit(passed, phase)?;
    let contents = &keeper.manifest.contents;
    let (seconds, bytes) = (since.elapsed().as_secs_f64(), contents.files().values().map(|file| file.size).sum());
    let summary = CheckpointSummary { number: contents.number, time: contents.time, seconds, bytes };
    Ok((summary, extras.savepoint.map_or(Ok(()), |path| keeper.save(&path))))
}

/// Runs an attempt until all of its output is published, or it fails. Its processes have ended by the time it returns.
pub fn attempt(
    options: &RunOptions,
    keeper: &SharedKeeper<'_, '_>,
    launcher: &mut dyn Launcher,
    observer: &mut dyn Observer,
    totals: &mut Totals,
    errands: &mut Errands,
    is_restart: bool,
) -> Result<Ending> {
    let ((sender, events), deployment) = (sync_channel(EVENTS), lock(keeper).deployment());
    // A swap changes nothing of it that matters here.
    let plan = &deployment.plan.clone();
    let services = &*lock(keeper).services.clone();
    let processes = launcher.launch(deployment, sender)?;
    let holding = plan.edges.iter().filter(|edge| plan.holds_back(edge) && plan.recovery.checkpoints.is_some());
    let mut supervisor = Supervisor {
        events,
        processes,
        plan,
        observer,
        totals,
        errands,
        services,
        staged: BTreeMap::new(),
        is_filling: false,
        is_paused: false,
        starting: plan.subtasks_by_chain().iter().sum(),
        is_restart,
        early_commit: None,
        pacing: Pacing::new(plan),
        running: plan.subtasks_by_chain(),
        holding: holding.map(|edge| plan.nodes[edge.from].chain).collect(),
        keeps_last_state: options.savepoint.is_some(),
        epoch: 0,
        barrier: None,
        passed: Vec::new(),
        last_barrier: Instant::now(),
        congested: 0,
        stopping: None,
    };
    std::thread::scope(|scope| {
        let ending = supervisor.supervise(scope, keeper);
        supervisor.processes.send(Command::Shutdown);
        if let Ok(Ending::InputEnded | Ending::Stopped) = ending {
            let phase = if supervisor.stores_last_state() { Phase::Running } else { Phase::Ended };
            let (passed, extras) = (std::mem::take(&mut supervisor.passed), supervisor.errands.before_commit(plan)?);
            let committed = commit(&mut lock(keeper), passed, phase, extras, supervisor.last_barrier)?;
            supervisor.committed(committed)?;
        }
        ending
    })
}

struct Supervisor<'a> {
    /// Dropped before `processes`, so that no worker waits to send an event while it is being waited for.
    events: Receiver<Event>,
    processes: Box<dyn Processes>,
    plan: &'a Plan,
    observer: &'a mut dyn Observer,
    totals: &'a mut Totals,
    errands: &'a mut Errands,
    services: &'a Services,
    /// The bytes that sinks have staged for services, by epoch and node, until those epochs are committed.
    staged: BTreeMap<(u64, usize), u64>,
    /// Whether one has so much in this epoch that it should be on its way.
    is_filling: bool,
    /// Whether sources have been told to wait.
    is_paused: bool,
    /// How many subtasks are not at work yet.
    starting: usize,
    is_restart: bool,
    early_commit: Option<Instant>,
    pacing: Pacing,
    /// For each chain, the subtasks that have not ended.
    running: Vec<usize>,
    /// The chains that hold records outside any state until they end. No checkpoint could have those.
    holding: BTreeSet<usize>,
    /// Whether the state is wanted even after the input has ended.
    keeps_last_state: bool,
    epoch: u64,
    barrier: Option<Barrier>,
    /// Since the last commit.
    passed: Vec<Passed>,
    last_barrier: Instant,
    /// How many subtasks of sinks have a backlog to work off.
    congested: usize,
    /// When it was asked to stop.
    stopping: Option<Instant>,
}

/// A barrier on its way through the job.
struct Barrier {
    /// How many subtasks have yet to pass it.
    awaited: usize,
    purpose: Purpose,
    is_hurried: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// To know that all which the first sources have read has been dealt with.
    Release,
    Commit,
    /// To commit after every subtask has ended.
    Finish,
}

impl Supervisor<'_> {
    /// Returns once the last barrier has passed, which is left to commit.
    fn supervise<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        keeper: &'scope SharedKeeper<'_, '_>,
    ) -> Result<Ending> {
        let (mut next_tick, mut committing) = (Instant::now() + TICK, None::<ScopedJoinHandle<'_, Result<Committed>>>);
        loop {
            let wanted = match &committing {
                Some(_) => Some(Instant::now() + COMMIT_TICK),
                None => self.next_commit().filter(|_| self.barrier.is_none()),
            };
            self.receive(wanted.map_or(next_tick, |wanted| wanted.min(next_tick)))?;
            match self.barrier.take_if(|barrier| barrier.awaited == 0).map(|barrier| barrier.purpose) {
                Some(Purpose::Finish) if self.stopping.is_some() => return Ok(Ending::Stopped),
                Some(Purpose::Finish) => return Ok(Ending::InputEnded),
                Some(Purpose::Release) => self.processes.send(Command::Release),
                Some(Purpose::Commit) => {
                    // Sources wait for each other through this thread, so it must not wait for the disk.
                    let (passed, since) = (std::mem::take(&mut self.passed), self.last_barrier);
                    let extras = self.errands.before_commit(self.plan)?;
                    committing =
                        Some(scope.spawn(move || commit(&mut lock(keeper), passed, Phase::Running, extras, since)));
                    self.totals.commit(self.epoch - 1, self.last_barrier.elapsed());
                }
                None => {}
            }
            // With nothing left to do meanwhile, it may as well wait.
            if let Some(done) = committing.take_if(|commit| commit.is_finished() || self.has_ended()) {
                self.committed(done.join().unwrap_or_else(|_| Err(Report::internal("a commit panicked")))?)?;
            }
            self.mind_backlogs()?;
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.services.report(self.plan, self.totals, self.observer);
                for output in self.observer.wanted_samples() {
                    self.processes.send(Command::Sample(output));
                }
                match self.observer.wants_stop() {
                    Some(Stop::Cancel) => return Ok(Ending::Abandoned),
                    Some(how) => self.stop(how),
                    None if committing.is_none() => self.take_request(keeper),
                    None => {}
                }
                self.mind_delays()?;
            }
            if self.stopping.is_some() && !self.holding.is_empty() {
                return Ok(Ending::Abandoned);
            } else if self.barrier.is_none() && committing.is_none() {
                self.start_barrier();
            }
        }
    }

    fn committed(&mut self, (checkpoint, saved): Committed) -> Result<()> {
        self.totals.add_checkpoint(checkpoint);
        self.staged = self.staged.split_off(&(self.epoch, 0));
        if let Some(answer) = self.errands.committed(saved)? {
            self.observer.progress(&self.totals.summary(self.plan));
            self.observer.answer(answer);
        }
        Ok(())
    }

    /// Pauses the sources while a sink has too much to deliver or publish.
    fn mind_backlogs(&mut self) -> Result<()> {
        let mut is_full = self.congested > 0;
        self.is_filling = false;
        for backlog in self.services.backlogs() {
            let (node, unpublished, most) = backlog?;
            let staged = self.staged.iter().filter(|((_, own), _)| *own == node).map(|(_, bytes)| bytes);
            // No checkpoint could make room before the ranges' bounds are found.
            is_full |= unpublished + staged.sum::<u64>() >= most && self.holding.is_empty();
            self.is_filling |= self.staged.get(&(self.epoch, node)).is_some_and(|&bytes| bytes >= most / 4);
        }
        if std::mem::replace(&mut self.is_paused, is_full) != is_full {
            self.processes.send(Command::Pause(is_full));
        }
        Ok(())
    }

    fn take_request(&mut self, keeper: &SharedKeeper<'_, '_>) {
        let is_free = self.errands.is_free() && self.starting == 0;
        let Some(request) = is_free.then(|| self.observer.request()).flatten() else { return };
        let taken = match self.holding.is_empty() {
            true => self.errands.take(request, &lock(keeper).program.plan),
            false => Err(Answer::Refused(
                Report::failed("the job takes no checkpoint while a `range` partitioner looks for its bounds")
                    .help("wait until it has read its input, or give it `bounds`"),
            )),
        };
        match taken {
            Ok(command) => command.into_iter().for_each(|command| self.processes.send(command)),
            Err(answer) => self.observer.answer(answer),
        }
    }

    fn has_ended(&self) -> bool {
        self.running.iter().all(|&subtasks| subtasks == 0)
    }

    fn stores_last_state(&self) -> bool {
        self.stopping.is_some() || self.keeps_last_state
    }

    fn next_commit(&self) -> Option<Instant> {
        let is_endless = |node: &Node| matches!(&node.operation, Operation::Source(source, _) if !source.is_bounded());
        let Some(checkpoints) = self.plan.recovery.checkpoints else {
            return self.plan.nodes.iter().any(is_endless).then(|| self.last_barrier + PUBLISH_INTERVAL);
        };
        // If a stop has to give up, all that was read should be in a checkpoint by then, and little that was delivered.
        let for_stop = self.stopping.map(|since| since.max(self.last_barrier) + PATIENCE);
        let interval = if self.is_filling { Duration::ZERO } else { checkpoints.interval };
        let regular = self.errands.next_commit(self.last_barrier.checked_add(interval));
        regular.into_iter().chain(for_stop).chain(self.early_commit).min().filter(|_| self.holding.is_empty())
    }

    fn start_barrier(&mut self) {
        let (purpose, stores_state) = match () {
            () if self.has_ended() => (Purpose::Finish, self.stores_last_state()),
            () if self.pacing.take_release() => (Purpose::Release, false),
            () if self.next_commit().is_some_and(|due| Instant::now() >= due) => (Purpose::Commit, true),
            () => return,
        };
        let awaited = self.plan.subtasks_by_chain().iter().sum();
        self.early_commit.take_if(|_| purpose == Purpose::Commit);
        let is_cut = purpose == Purpose::Commit && self.errands.start_commit(self.epoch, awaited);
        self.processes.send(Command::Barrier { epoch: self.epoch, stores_state, is_cut });
        (self.barrier, self.epoch) = (Some(Barrier { awaited, purpose, is_hurried: false }), self.epoch + 1);
        (self.last_barrier, self.is_filling) = (Instant::now(), false);
    }

    fn stop(&mut self, how: Stop) {
        if self.stopping.is_none() && !self.has_ended() {
            self.stopping = Some(Instant::now());
            self.processes.send(Command::EndInput { ends_time: how == Stop::Drain });
        }
    }

    fn mind_delays(&mut self) -> Result<()> {
        const CAUSES: &str = "a sink whose reader has stalled, or a slow function";
        let checkpoints = self.plan.recovery.checkpoints;
        if self.stopping.is_some_and(|since| since.elapsed() >= STOP_TIMEOUT) && !self.has_ended() {
            let report = Report::failed(format!("{FAILED_STOP} {STOP_TIMEOUT:?}, and was cut short"));
            let lost = checkpoints.is_none().then_some("the records that it was still working on are gone");
            return Err(lost.into_iter().fold(report, Report::detail).help(format!("look for {CAUSES}")));
        }
        let barrier = self.barrier.as_mut().filter(|barrier| barrier.purpose != Purpose::Release);
        let Some((barrier, checkpoints)) = barrier.zip(checkpoints) else { return Ok(()) };
        if self.last_barrier.elapsed() >= checkpoints.timeout {
            return Err(Report::temporary(format!(
                "a checkpoint timed out after {}",
                show_duration(checkpoints.timeout)
            ))
            .help(format!("look for {CAUSES}, or raise `checkpoint.timeout`")));
        } else if self.last_barrier.elapsed() >= PATIENCE && !std::mem::replace(&mut barrier.is_hurried, true) {
            self.processes.send(Command::Hurry(self.epoch - 1));
        }
        Ok(())
    }

    /// Deals with the next event, if one comes in time.
    fn receive(&mut self, until: Instant) -> Result<()> {
        let event = match self.events.recv_timeout(until.saturating_duration_since(Instant::now())) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => return Ok(()),
            Err(RecvTimeoutError::Disconnected) => return Err(Report::temporary("the job's processes are gone")),
        };
        match event {
            Event::Failed(report) => return Err(report),
            Event::FailedAfterCut(report) => self.errands.failed_after_cut(report)?,
            Event::Started(pause) => {
                self.errands.started(pause);
                if self.starting == 1 {
                    self.observer.started();
                    self.early_commit = self.is_restart.then(|| Instant::now() + AFTER_RESTART);
                }
                self.starting = self.starting.saturating_sub(1);
            }
            Event::Prepared(workers, outcome) => {
                self.errands.prepared(workers, outcome).into_iter().for_each(|it| self.observer.answer(it))
            }
            Event::Rejected(node, why) => self.errands.rejected(node, why),
            Event::Worked { epoch, subtask, nodes } => {
                self.totals.add(epoch, subtask, &nodes);
                self.errands.worked(epoch, &nodes);
            }
            Event::Log { node, subtask, lines } => {
                self.observer.log(&self.plan.steps[self.plan.nodes[node].step].name, subtask, &lines);
            }
            Event::Sample { output, subtask, records } => self.observer.sample(output, subtask, &records),
            Event::CaughtUp => self.pacing.caught_up(),
            Event::Reached { node, subtask, watermark } => {
                self.pacing
                    .reached(node, subtask, watermark)
                    .into_iter()
                    .for_each(|command| self.processes.send(command));
            }
            Event::RunDry(_) if self.stopping.is_some() || self.observer.wants_stop().is_some() => {
                let how = self.observer.wants_stop().unwrap_or(Stop::Suspend);
                self.stop(how);
            }
            Event::RunDry(node) => self.processes.send(Command::MayEnd(node)),
            Event::ReadEnough => self.stop(Stop::Suspend),
            Event::Congested(is_congested) => {
                self.congested = if is_congested { self.congested + 1 } else { self.congested - 1 };
            }
            Event::Staged { epoch, node, bytes } => *self.staged.entry((epoch, node)).or_default() += bytes,
            Event::Standing { node, subtask, standing } => self.totals.standings.of_subtask(node, subtask, standing),
            Event::Ended(chain) => {
                self.running[chain] -= 1;
                self.holding.retain(|&chain| self.running[chain] > 0);
            }
            Event::Passed(passed) => {
                self.barrier.iter_mut().for_each(|barrier| barrier.awaited -= 1);
                self.passed.push(*passed);
            }
        }
        Ok(())
    }
}
