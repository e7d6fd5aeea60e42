//! One run of a job: attempt after attempt, until its input ends, it is stopped, or it fails for good.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use weir_checkpoint::Phase;
use weir_connectors::OUTPUT_CLOSED;
use weir_dataflow::Output;
use weir_plan::{Operation, Plan};
use weir_record::{Report, Result};

use crate::errands::Errands;
use crate::keeper::Keeper;
use crate::restarts::{Backoff, Fate};
use crate::services::POLL;
use crate::supervisor::{self, FAILED_STOP, STOP_TIMEOUT, TICK};
use crate::totals::Totals;
use crate::{Answer, Launcher, Program, Request, RunOptions, Summary, opening, outputs};

/// How long a job that has failed, or was cancelled, goes on publishing what its checkpoints hold.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Whoever started a job and watches it.
pub trait Observer {
    /// The job's totals, several times a second.
    fn progress(&mut self, _summary: &Summary) {}

    /// Lines that one subtask of a step's function has printed.
    fn log(&mut self, _step: &str, _subtask: usize, _lines: &[String]) {}

    /// The outputs of which it wants a few more records. It is asked several times a second.
    fn wanted_samples(&mut self) -> Vec<Output> {
        Vec::new()
    }

    /// Such records from one subtask, as JSON.
    fn sample(&mut self, _output: Output, _subtask: usize, _records: &[String]) {}

    /// Something that a user should know, such as where the job starts.
    fn note(&mut self, _text: &str) {}

    /// An attempt has failed, and the next starts after `wait`.
    fn restarting(&mut self, _fault: &Report, _wait: Duration) {}

    /// It goes on from this checkpoint of an earlier run.
    fn resuming(&mut self, checkpoint: u64) {
        self.note(&format!("resuming from checkpoint {checkpoint}"));
    }

    /// Every subtask of an attempt is at work.
    fn started(&mut self) {}

    /// Whether the job should stop, and how.
    fn wants_stop(&mut self) -> Option<Stop> {
        None
    }

    /// What else is asked of the job. It is not asked again until it has the answer.
    fn request(&mut self) -> Option<Request> {
        None
    }

    /// The outcome of a request, or of the [trial](RunOptions::trial) that the run began with.
    fn answer(&mut self, _answer: Answer) {}
}

/// A way to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Stop reading, finish what has been read, and commit that.
    Suspend,
    /// The same, but fire every window and timer first.
    Drain,
    /// End at once, with no last checkpoint.
    Cancel,
}

/// Why a job that did not fail ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its input ended.
    InputEnded,
    /// It was asked to stop.
    Stopped,
    /// It took no last checkpoint: it was cancelled, or a range partitioner was holding records back.
    Abandoned,
}

/// A job that did not fail.
#[derive(Clone, Debug)]
pub struct Finished {
    /// Why it ended.
    pub ending: Ending,
    /// The checkpoint that it would resume from.
    pub checkpoint: Option<u64>,
    /// What it did in this process.
    pub summary: Summary,
}

/// Runs a job to its end.
///
/// # Errors
/// If it cannot start, or with the fault that no restart could cure. Its last checkpoint stays.
pub fn run(
    program: &Program,
    options: &RunOptions,
    launcher: &mut dyn Launcher,
    observer: &mut dyn Observer,
) -> Result<Finished> {
    let (mut keeper, mut totals) = (opening::open(program, options, observer)?, Totals::new(&program.plan));
    let ending = match keeper.manifest.phase {
        Phase::Ended => Ok(Ending::InputEnded),
        _ => attempts(&mut keeper, options, launcher, observer, &mut totals),
    };
    let published = match &ending {
        Ok(Ending::Abandoned) | Err(_) => {
            keeper.services.linger(LAST_WORDS);
            Ok(())
        }
        Ok(ending) => publish_rest(&keeper, *ending == Ending::Stopped, observer, &mut totals),
    };
    let (ending, save) = (ending?, |keeper: &Keeper<'_>| save(keeper, options));
    if let Err(fault) = published {
        keeper.replaced().map_or(Ok(()), Err)?;
        if supervisor::is_failed_stop(&fault) && checkpoint(&keeper).is_some() {
            save(&keeper)?;
        }
        return Err(with_consequences(fault, &keeper));
    }
    match ending {
        Ending::InputEnded if keeper.manifest.phase == Phase::Ended && options.savepoint.is_some() => {
            keeper.finish()?;
            return Err(Report::failed("the job has finished, but without a savepoint")
                .detail("its input had ended before this run, and it kept no state then")
                .help("run it again from the beginning with `--savepoint`"));
        }
        Ending::InputEnded => save(&keeper).and_then(|()| keeper.finish())?,
        Ending::Stopped => keeper.note_published().and_then(|()| save(&keeper))?,
        Ending::Abandoned if options.savepoint.is_some() => {
            return Err(Report::failed("the job has stopped, but without a savepoint")
                .detail("a `range` partitioner was still holding records back to find its bounds")
                .help("give it `bounds`"));
        }
        Ending::Abandoned => {}
    }
    Ok(Finished { ending, checkpoint: checkpoint(&keeper), summary: totals.summary(&program.plan) })
}

fn save(keeper: &Keeper<'_>, options: &RunOptions) -> Result<()> {
    options.savepoint.as_ref().map_or(Ok(()), |path| keeper.save(path))
}

/// Waits until services have all that the last checkpoint holds. A stop gives up once that no longer gets on.
fn publish_rest(
    keeper: &Keeper<'_>,
    is_stopping: bool,
    observer: &mut dyn Observer,
    totals: &mut Totals,
) -> Result<()> {
    let (services, plan, started) = (&keeper.services, &keeper.program.plan, Instant::now());
    let (mut last_progress, mut next_tick) = ((services.transactions(), started), started + TICK);
    while !services.has_published()? || (!services.has_sent_receipts() && started.elapsed() < STOP_TIMEOUT) {
        std::thread::sleep(POLL);
        if Instant::now() < next_tick {
            continue;
        }
        next_tick = Instant::now() + TICK;
        services.report(plan, totals, observer);
        if observer.request().is_some() {
            observer.answer(Answer::Refused(Report::failed("the job has ended, and is publishing its last output")));
        }
        let stop = observer.wants_stop();
        if services.transactions() > last_progress.0 || !(is_stopping || stop.is_some()) {
            last_progress = (services.transactions(), Instant::now());
        }
        if (stop == Some(Stop::Cancel) || last_progress.1.elapsed() >= STOP_TIMEOUT) && !services.has_published()? {
            let report = Report::failed(format!("{FAILED_STOP} {STOP_TIMEOUT:?}: its last output is not published"));
            let steps = totals.summary(plan).steps.into_iter();
            let waiting = steps.filter_map(|step| Some(format!("step `{}` is waiting: {}", step.name, step.waiting?)));
            return Err(waiting.fold(report, Report::detail).help("run the job again, which publishes the rest"));
        }
    }
    services.report(plan, totals, observer);
    Ok(())
}

/// Runs attempt after attempt, until one ends well or no other can help.
fn attempts(
    keeper: &mut Keeper<'_>,
    options: &RunOptions,
    launcher: &mut dyn Launcher,
    observer: &mut dyn Observer,
    totals: &mut Totals,
) -> Result<Ending> {
    let plan = &keeper.program.plan.clone();
    let (mut backoff, mut errands) = (Backoff::new(plan), Errands::new(plan, options.trial.as_ref()));
    let mut is_restart = false;
    loop {
        let (started, number, shared) = (Instant::now(), keeper.manifest.number, Mutex::new(&mut *keeper));
        let ended = supervisor::attempt(options, &shared, launcher, observer, totals, &mut errands, is_restart);
        let ended_stopping = ended.as_ref().is_err_and(supervisor::is_failed_stop);
        keeper.discard();
        let (was_swapping, has_no_fallback) = (errands.is_past_cut(), errands.is_on_first_trial());
        errands
            .give_up(ended.as_ref().err(), keeper.is_in_doubt)
            .into_iter()
            .for_each(|answer| observer.answer(answer));
        let fault = match ended {
            Ok(ending) => return Ok(ending),
            Err(fault) => fault,
        };
        observer.progress(&totals.summary(plan));
        keeper.replaced().map_or(Ok(()), Err)?;
        if ended_stopping && checkpoint(keeper).is_some() && !keeper.is_in_doubt {
            save(keeper, options)?;
        }
        // The early checkpoint of a restart says little about whether the job has got over its fault.
        let has_checkpointed = keeper.manifest.number > number + u64::from(is_restart);
        let fate = Fate { lived: started.elapsed(), has_checkpointed };
        let wait = match () {
            () if keeper.is_in_doubt || has_no_fallback => Err(fault.clone()),
            () if was_swapping => Ok(Duration::ZERO),
            () => backoff.after(&fault, fate),
        };
        let wait = wait.map_err(|fault| with_consequences(fault, keeper))?;
        if observer.wants_stop().is_none() {
            observer.restarting(&fault, wait);
        }
        note_losses(plan, totals, observer);
        if !wait_unless_stopped(wait, launcher, observer) {
            return Err(with_consequences(fault, keeper));
        }
        totals.rewind();
        is_restart = true;
        keeper.claim()?;
    }
}

fn checkpoint(keeper: &Keeper<'_>) -> Option<u64> {
    let can_resume = keeper.manifest.phase == Phase::Running && keeper.program.plan.recovery.checkpoints.is_some();
    can_resume.then_some(keeper.manifest.contents.number)
}

/// False if the job was asked to stop meanwhile.
fn wait_unless_stopped(wait: Duration, launcher: &mut dyn Launcher, observer: &mut dyn Observer) -> bool {
    let started = Instant::now();
    while observer.wants_stop().is_none() {
        if observer.request().is_some() {
            observer.answer(Answer::Unserved("it is recovering from a fault".into()));
        }
        match wait.checked_sub(started.elapsed()) {
            None if launcher.has_room() => return true,
            left => std::thread::sleep(left.unwrap_or(TICK).min(TICK)),
        }
    }
    false
}

fn note_losses(plan: &Plan, totals: &Totals, observer: &mut dyn Observer) {
    for step in &plan.steps {
        let lost = totals.uncommitted(step.node);
        if lost > 0 && matches!(&plan.nodes[step.node].operation, Operation::Source(source, _) if !source.can_replay())
        {
            let fact = format!("the {lost} records that it gave since the last checkpoint are lost");
            observer.note(&format!("step `{}` cannot be read again: {fact}", step.name));
        }
    }
}

/// Adds what the fault means for the job's output.
fn with_consequences(fault: Report, keeper: &Keeper<'_>) -> Report {
    let plan = &keeper.program.plan;
    // Dead letters alone do not count: a rerun sets the same records aside.
    let has_files = outputs::sinks(plan)
        .any(|(node, sink)| sink.folder().is_some() && plan.steps[plan.nodes[node].step].node == node);
    match checkpoint(keeper) {
        _ if fault.message() == OUTPUT_CLOSED && !has_files => fault,
        _ if fault.message() == OUTPUT_CLOSED => fault
            .within("the job was cut short, and its files were not published in full")
            .help("let the reader of its output read to the end, or take the `print` sink out"),
        _ if keeper.is_in_doubt && plan.recovery.checkpoints.is_some() => fault,
        Some(number) => fault.detail(format!("the job keeps checkpoint {number}, and the next run resumes from it")),
        None if keeper.manifest.phase == Phase::Ended && plan.recovery.checkpoints.is_some() => {
            fault.detail("its input has ended, and the next run only publishes the rest of its output")
        }
        None if has_files && keeper.manifest.phase == Phase::Running => {
            fault.detail("what its file sinks had not yet published is gone")
        }
        None => fault,
    }
}
