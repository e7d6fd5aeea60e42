//! A job's thread. It runs the same life as `weir run` does, with each attempt in a child process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use weir_cluster::Spread;
use weir_control::{
    Answer, Ending, Intent, Launcher, Observer, Processes, Program, Request, RunOptions, Stop, Summary,
};
use weir_dataflow::{Deployment, Event, Output};
use weir_options::show_duration;
use weir_plan::Plan;
use weir_record::threads;
use weir_record::{Blame, Report, Result};

use super::draft::Draft;
use super::job::{Job, Life};
use crate::catalog::Course;
use crate::model::State;
use crate::now;
use crate::problem::{Outcome, Problem, shown};
use crate::watching::Deployed;

/// How often a job that lacks slots looks for them.
const SLOT_TICK: Duration = Duration::from_millis(100);

impl Job {
    /// Starts its current revision again, from its last checkpoint.
    pub(super) fn resume(self: &Arc<Self>) -> Outcome<()> {
        self.spawn(None, RunOptions { intent: Intent::Resume, ..RunOptions::default() })
    }

    /// With no `program` it plans its current revision first.
    pub(super) fn spawn(self: &Arc<Self>, program: Option<Program>, options: RunOptions) -> Outcome<()> {
        let (job, is_on_trial) = (self.clone(), options.trial.is_some());
        let deployed = program.as_ref().map(|program| Deployed::of(&program.plan));
        let live = move || {
            job.end(threads::guarded(|| job.live(program, &options)));
        };
        self.update(|status| {
            if status.is_closed {
                return Err(Problem::conflict(self.closed()));
            }
            threads::spawn("job", live).map_err(Problem::of_server)?;
            let (waiting, fault, stop, request, is_moving) = Default::default();
            status.life = Some(Life { state: State::Starting, waiting, fault, stop, request, is_on_trial, is_moving });
            (status.ending, status.answer, status.deployed) = (None, None, deployed);
            status.trend.restart();
            self.samples.clear();
            Ok(())
        })
    }

    fn with_life<T>(&self, change: impl FnOnce(&mut Life) -> T) -> Option<T> {
        self.update(|status| status.life.as_mut().map(change))
    }

    fn plan_again(&self) -> Result<Program> {
        // The catalog may have missed a change that has held, and the old code must not get the new one's state.
        if self.record().pending.as_ref().map_or(Ok(false), |(revision, _)| self.has_held(revision))? {
            self.promote(None)?;
        }
        let program = Draft::current(&self.host, &self.record(), &BTreeMap::new())?.plan(&self.host)?;
        let deployed = Deployed::of(&program.plan);
        self.update(|status| status.deployed = Some(deployed));
        match program.plan.recovery.checkpoints {
            Some(_) => Ok(program),
            None => Err(Report::failed("the server has stopped, and a job with `checkpoint: false` cannot resume")
                .help("`weir job start` runs it from the beginning")),
        }
    }

    fn live(self: &Arc<Self>, program: Option<Program>, options: &RunOptions) -> Result<Ending> {
        let mut ending = self.run(&program.map_or_else(|| self.plan_again(), Ok)?, options);
        // A stop that came meanwhile has been served, unless it is to drain.
        let goes_on =
            |life: &mut Life| std::mem::take(&mut life.is_moving) && matches!(life.stop, None | Some(Stop::Drain));
        let has_stopped = |ending: &Result<Ending>| match ending {
            Ok(ending) => *ending != Ending::InputEnded,
            Err(fault) => fault.blame() == Blame::Temporary || weir_control::is_failed_stop(fault),
        };
        while has_stopped(&ending) && self.with_life(goes_on) == Some(true) {
            ending.err().iter().for_each(|fault| self.log.add("weir", shown(fault).lines()));
            self.release_slots();
            ending = self.run(&self.plan_again()?, &RunOptions { intent: Intent::Resume, ..RunOptions::default() });
        }
        ending
    }

    fn run(self: &Arc<Self>, program: &Program, options: &RunOptions) -> Result<Ending> {
        let (mut watcher, mut launcher) = (Watcher(self), Placer { job: self, plan: &program.plan });
        while !launcher.has_room() {
            if watcher.wants_stop().is_some() {
                return Ok(Ending::Abandoned);
            } else if options.trial.is_some() {
                // Its request is waiting, and the old revision may still fit.
                return Err(Report::failed("a worker that it needs has left meanwhile").help("add one, and try again"));
            }
            std::thread::sleep(SLOT_TICK);
        }
        // A run takes the job from whoever has it, which must not be this server's successor.
        self.host.catalog.require_own()?;
        let finished = weir_control::run(program, options, &mut launcher, &mut watcher)?;
        watcher.progress(&finished.summary);
        Ok(finished.ending)
    }

    fn end(&self, ending: Result<Ending>) {
        let is_steered = self.with_life(|life| life.stop.is_some() || life.is_on_trial) == Some(true);
        if let Err(fault) = &ending {
            self.log.add("weir", shown(fault).lines());
        }
        let recorded = match &ending {
            Ok(Ending::InputEnded) => self.conclude(Course::Finished, None, None),
            Err(fault) if !is_steered => self.conclude(Course::Failed, None, Some(fault)),
            _ => Ok(()),
        };
        self.mind(recorded);
        self.update(|status| (status.life, status.ending) = (None, Some(ending)));
    }

    /// No request waits for this write. The next server process finds out from the manifest what has happened.
    fn mind(&self, recorded: Outcome<()>) {
        if let Err(problem) = recorded {
            self.say(&format!("the catalog has missed that: {}", problem.report.message()));
        }
    }

    /// Has its life carry out a request, if it is running.
    pub(super) fn ask(&self, request: Request) -> Answer {
        let unserved = |state: State| Answer::Unserved(format!("it is {state}"));
        let refusal = self.update(|status| match (status.state(), &mut status.life) {
            (State::Running, Some(life)) => {
                (life.request, status.answer) = (Some(request), None);
                None
            }
            (state, _) => Some(unserved(state)),
        });
        refusal.or_else(|| self.wait_for_answer()).unwrap_or_else(|| unserved(self.status().state()))
    }

    /// `None` if its life ends without one.
    pub(super) fn wait_for_answer(&self) -> Option<Answer> {
        self.wait_until(|status| status.answer.is_some() || status.life.is_none()).answer.take()
    }
}

/// Finds slots for a job's attempts. No swap changes how many its plan needs.
struct Placer<'a> {
    job: &'a Arc<Job>,
    plan: &'a Plan,
}

impl Launcher for Placer<'_> {
    fn has_room(&mut self) -> bool {
        let is_on_trial = self.job.with_life(|life| life.is_on_trial) == Some(true);
        // Nothing runs now, and a worker that is leaving has none to give.
        if self.job.host.slots.leaver(&self.job.name).is_some() {
            self.job.release_slots();
        }
        let lack = self.job.hold_slots(self.plan, is_on_trial).err();
        // Two jobs that have each lost a worker must not keep the rest from each other.
        lack.iter().for_each(|_| self.job.release_slots());
        let was_waiting = self.job.with_life(|life| std::mem::replace(&mut life.waiting, lack.clone())).flatten();
        lack.iter().filter(|_| was_waiting.is_none()).for_each(|lack| self.job.say(&format!("waiting: {lack}")));
        lack.is_none()
    }

    fn launch(&mut self, deployment: Deployment, events: SyncSender<Event>) -> Result<Box<dyn Processes>> {
        let (job, host) = (self.job.clone(), &self.job.host);
        // Again, since a successor may have come just before the job was claimed.
        host.catalog.require_own()?;
        let (children, slots, fence) = (host.children.clone(), host.slots.clone(), host.wide_fence.clone());
        let spread = Spread { children, slots, fence, on_output: move |output| job.log.read(output) };
        spread.launch(&deployment, &events, |passed_over| self.job.say(&shown(passed_over)))
    }
}

struct Watcher<'a>(&'a Job);

impl Watcher<'_> {
    /// Starts to move the job if one of its workers is leaving, unless a change is under way or it could not go on.
    fn mind_leavers(&self) {
        let Some(worker) = self.0.host.slots.leaver(&self.0.name) else { return };
        let mut status = self.0.status();
        let may_move =
            !status.is_busy && status.deployed.as_ref().is_some_and(|it| it.plan.recovery.checkpoints.is_some());
        if let Some(life) =
            status.life.as_mut().filter(|life| may_move && life.state == State::Running && life.stop.is_none())
        {
            (life.is_moving, life.state) = (true, State::Recovering);
            drop(status);
            self.0.say(&format!("moving off worker {worker}, through a checkpoint"));
        }
    }
}

impl Observer for Watcher<'_> {
    fn progress(&mut self, summary: &Summary) {
        self.0.status().trend.add(summary, now());
    }

    fn log(&mut self, step: &str, subtask: usize, lines: &[String]) {
        self.0.log.add(&format!("{step} {subtask}"), lines.iter().map(String::as_str));
    }

    fn wanted_samples(&mut self) -> Vec<Output> {
        self.0.samples.due(Instant::now())
    }

    fn sample(&mut self, output: Output, subtask: usize, records: &[String]) {
        self.0.samples.add(output, subtask, records);
    }

    fn note(&mut self, text: &str) {
        self.0.log.add("weir", [text]);
    }

    fn restarting(&mut self, fault: &Report, wait: Duration) {
        self.0.log.add("weir", shown(fault).lines());
        self.0.say(&format!("restarting in {}: {}", show_duration(wait), fault.message()));
        self.0.status().restarts += 1;
        self.0.with_life(|life| (life.state, life.fault) = (State::Recovering, Some(shown(fault))));
    }

    fn started(&mut self) {
        self.0.with_life(|life| (life.state, life.fault) = (State::Running, None));
    }

    fn wants_stop(&mut self) -> Option<Stop> {
        self.mind_leavers();
        self.0.status().life.as_ref().and_then(|life| life.stop.or(life.is_moving.then_some(Stop::Suspend)))
    }

    fn request(&mut self) -> Option<Request> {
        self.0.status().life.as_mut()?.request.take()
    }

    fn answer(&mut self, mut answer: Answer) {
        match &mut answer {
            // Here and not in the request, so that it comes before whatever the life records next.
            Answer::Held(held) => {
                held.pause = self.0.status().paused_since.map_or(held.pause, |since| held.started - since);
                self.0.mind(self.0.promote(Some(held.pause)));
                self.0.with_life(|life| life.is_on_trial = false);
                let deployed = self.0.status().deployed.clone();
                // It asks for no more than it has.
                deployed.into_iter().for_each(|deployed| drop(self.0.hold_slots(&deployed.plan, false)));
            }
            Answer::RolledBack(_) => _ = self.0.with_life(|life| life.state = State::Recovering),
            _ => {}
        }
        self.0.update(|status| status.answer = Some(answer));
    }
}
