//! One job: what requests and its life know of each other, and what the catalog is told.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_checkpoint::Snapshot;
use weir_control::{Answer, Ending, Request, Stop};
use weir_plan::Plan;
use weir_record::{Report, Result};
use weir_storage::fail_point;

use crate::catalog::{Code, Course, JobRecord, Revision};
use crate::host::Host;
use crate::model::{HistoryEntry, State, Stopped};
use crate::problem::{Outcome, Problem, shown};
use crate::watching::{Deployed, Log, Samples, Trend};
use crate::{lock, now, show_time, tell};

/// How long a request that has started a job waits to see it running.
const START_WAIT: Duration = Duration::from_secs(5);

/// How long a request waits for a dry run. Any later, its sender may have given up, and not expect it to take effect.
const DRY_RUN_WAIT: Duration = Duration::from_secs(10);

pub struct Job {
    pub name: String,
    pub(super) host: Arc<Host>,
    pub log: Log,
    pub(super) samples: Samples,
    status: Mutex<Status>,
    changed: Condvar,
    /// Held while the catalog is written, so that no one who only looks at the job waits for the disk.
    recording: Mutex<()>,
}

pub(super) struct Status {
    pub record: Arc<JobRecord>,
    pub life: Option<Life>,
    /// How the last life ended.
    pub ending: Option<Result<Ending>>,
    pub answer: Option<Answer>,
    /// Of what it runs, or ran last.
    pub deployed: Option<Arc<Deployed>>,
    pub trend: Trend,
    /// Since when it has had no output, while a change that has stopped it is on trial.
    pub paused_since: Option<Instant>,
    pub restarts: u64,
    /// How many it holds.
    pub slots: usize,
    /// Whether a request has its turn.
    pub is_busy: bool,
    /// Whether that request is only a dry run.
    is_checking: bool,
    /// Whether it must not be started again: it is being cancelled, or the server is ending.
    pub is_closed: bool,
    is_forgotten: bool,
}

/// A job's thread, while it runs.
pub(super) struct Life {
    pub state: State,
    pub waiting: Option<String>,
    pub fault: Option<String>,
    pub stop: Option<Stop>,
    pub request: Option<Request>,
    /// Whether it runs a change that has not held yet, whose failure is not the job's.
    pub is_on_trial: bool,
    /// Whether it is stopping only to go on without a worker that is leaving.
    pub is_moving: bool,
}

impl Status {
    pub fn is_at_rest(&self) -> bool {
        self.life.is_none() && !self.is_busy
    }

    pub fn state(&self) -> State {
        match (&self.life, &self.record.course) {
            (Some(life), _) => life.state,
            (None, Course::Running) => State::Starting,
            (None, Course::Stopped) => State::Stopped,
            (None, Course::Finished) => State::Finished,
            (None, Course::Failed) => State::Failed,
        }
    }
}

/// One request's sole right to change a job.
pub(super) struct Turn<'a>(&'a Job);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.update(|status| (status.is_busy, status.is_checking) = (false, false));
    }
}

pub(super) fn history_entry(
    event: &str,
    code: &Code,
    savepoint: Option<String>,
    detail: Option<String>,
) -> HistoryEntry {
    HistoryEntry {
        time: show_time(now()),
        event: event.into(),
        modules: code.shown(),
        savepoint,
        detail,
        pause_ms: None,
    }
}

impl Job {
    pub(super) fn new(host: &Arc<Host>, record: JobRecord) -> Arc<Self> {
        let (name, (life, ending, answer, deployed, trend, paused_since, restarts, slots)) =
            (record.name.clone(), Default::default());
        let (record, [is_busy, is_checking, is_closed, is_forgotten]) = (record.into(), [false; 4]);
        let status = Status {
            record,
            life,
            ending,
            answer,
            deployed,
            trend,
            paused_since,
            restarts,
            slots,
            is_busy,
            is_checking,
            is_closed,
            is_forgotten,
        };
        let (log, samples, changed, recording) = Default::default();
        Arc::new(Self { name, host: host.clone(), log, samples, status: status.into(), changed, recording })
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    pub(super) fn record(&self) -> Arc<JobRecord> {
        self.status().record.clone()
    }

    /// Changes its status, and wakes whoever waits for that. It keeps its slots from one life to the next of a request.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        let mut status = self.status();
        let result = change(&mut status);
        if status.is_at_rest() && std::mem::take(&mut status.slots) > 0 {
            self.host.slots.release(&self.name);
        }
        self.changed.notify_all();
        result
    }

    /// See [`Slots::hold`](weir_cluster::Slots::hold). While it `may_go_back`, it keeps those that it has.
    pub(super) fn hold_slots(&self, plan: &Plan, may_go_back: bool) -> Result<(), String> {
        let wanted = if may_go_back { plan.workers().max(self.status().slots) } else { plan.workers() };
        self.host
            .slots
            .hold(&self.name, wanted, weir_cluster::require_shareable(plan).is_ok())
            .map(|()| self.status().slots = wanted)
    }

    pub(super) fn release_slots(&self) {
        self.host.slots.release(&self.name);
        self.status().slots = 0;
    }

    pub(super) fn wait_until(&self, is_done: impl Fn(&Status) -> bool) -> MutexGuard<'_, Status> {
        self.changed.wait_while(self.status(), |status| !is_done(status)).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits a while for it to run, or to turn out that it will not now.
    pub(super) fn wait_for_start(&self) -> State {
        let is_starting = |status: &mut Status| {
            status.life.as_ref().is_some_and(|life| life.state != State::Running && life.waiting.is_none())
        };
        let waited = self.changed.wait_timeout_while(self.status(), START_WAIT, is_starting);
        waited.unwrap_or_else(PoisonError::into_inner).0.state()
    }

    pub(super) fn turn(&self) -> Outcome<Turn<'_>> {
        self.turn_for(false)
    }

    /// A dry run changes nothing, so the next request waits for it instead of being refused.
    pub(super) fn turn_for(&self, is_dry_run: bool) -> Outcome<Turn<'_>> {
        let is_checking = |status: &mut Status| status.is_checking && !status.is_closed;
        let waited = self.changed.wait_timeout_while(self.status(), DRY_RUN_WAIT, is_checking);
        let mut status = waited.unwrap_or_else(PoisonError::into_inner).0;
        let report = match () {
            () if status.is_closed => self.closed(),
            () if std::mem::replace(&mut status.is_busy, true) => {
                Report::failed(format!("job `{}` is busy with another request", self.name))
                    .help("try again once that is answered")
            }
            () => {
                status.is_checking = is_dry_run;
                return Ok(Turn(self));
            }
        };
        Err(Problem::conflict(report))
    }

    pub(super) fn closed(&self) -> Report {
        Report::failed(format!("job `{}` is being cancelled, or the server is stopping", self.name))
    }

    /// Changes its record, first in the catalog.
    pub(super) fn write(&self, change: impl FnOnce(&mut JobRecord)) -> Outcome<()> {
        let _recording = lock(&self.recording);
        let before = self.record();
        let mut record = (*before).clone();
        change(&mut record);
        self.host.catalog.put_job(&record)?;
        let record = Arc::new(record);
        self.update(|status| status.record = record.clone());
        let is_gone = |label: &String| record.revisions().all(|revision| revision.label != *label);
        before.revisions().filter(|old| is_gone(&old.label)).for_each(|old| self.host.catalog.erase_variables(old));
        Ok(())
    }

    /// Records that it is no longer meant to run. That shows even if the catalog cannot be written.
    pub(super) fn conclude(&self, course: Course, savepoint: Option<String>, fault: Option<&Report>) -> Outcome<()> {
        let event = format!("{course:?}").to_lowercase();
        self.say(&fault.map_or(event.clone(), |fault| format!("{event}: {}", fault.message())));
        let conclude = |record: &mut JobRecord| {
            let detail = fault.map(|fault| fault.message().into());
            record.add_to_history(history_entry(&event, &record.current.code, savepoint.clone(), detail));
            (record.course, record.error) = (course.clone(), fault.map(shown));
        };
        self.write(conclude).inspect_err(|_| self.update(|status| conclude(Arc::make_mut(&mut status.record))))
    }

    /// Makes the pending change the job's. The `pause` that it has made is unknown after a crash.
    pub(super) fn promote(&self, pause: Option<Duration>) -> Outcome<()> {
        self.write(|record| {
            let Some((revision, entry)) = record.pending.take() else { return };
            self.say(&entry.event);
            let before = std::mem::replace(&mut record.current, revision).code;
            if before != record.current.code {
                record.previous = Some(before);
            }
            let pause_ms = pause.filter(|_| entry.savepoint.is_some()).map(|pause| pause.as_secs_f64() * 1e3);
            record.add_to_history(HistoryEntry { pause_ms, ..entry });
            (record.course, record.error) = (Course::Running, None);
        })?;
        fail_point("change-recorded");
        Ok(())
    }

    /// Its newest manifest, if it has one that is not damaged.
    pub(super) fn newest(&self) -> Outcome<Option<Snapshot>> {
        weir_control::newest(&self.host.state_dir(&self.name), &self.host.wide_fence).map_err(Problem::conflict)
    }

    /// Whether its newest manifest has this revision's label.
    pub(super) fn has_held(&self, revision: &Revision) -> Outcome<bool> {
        Ok(self.newest()?.is_some_and(|newest| newest.manifest.revision.as_ref() == Some(&revision.label)))
    }

    /// Whether the pending change has held, which the newest manifest alone decides. The catalog follows.
    pub(super) fn settle(&self, fault: Option<&Report>) -> Outcome<bool> {
        let Some((revision, entry)) = self.record().pending.clone() else { return Ok(false) };
        if self.has_held(&revision)? {
            return self.promote(None).map(|()| true);
        }
        let savepoint = entry.savepoint.filter(|id| self.has_savepoint(id));
        self.write(|record| {
            record.pending = None;
            if let Some(fault) = fault {
                self.say(&format!("rolled back: {}", fault.message()));
                record.add_to_history(history_entry(
                    "rolled_back",
                    &revision.code,
                    savepoint,
                    Some(fault.message().into()),
                ));
            }
        })?;
        Ok(false)
    }

    /// Says something in its log and in the server's.
    pub(super) fn say(&self, text: &str) {
        tell(&format!("job `{}`: {text}", self.name));
        self.log.add("weir", text.lines());
    }

    /// Ends its life, and gives how. `None` if it had none.
    pub(super) fn halt(&self, how: Stop) -> Option<Result<Ending>> {
        self.update(|status| status.life.as_mut().map(|life| *life.stop.get_or_insert(how)))?;
        self.wait_until(|status| status.life.is_none()).ending.clone()
    }

    pub fn stop(&self, drain: bool) -> Outcome<Stopped> {
        let _turn = self.turn()?;
        let state = self.status().state();
        let refuse =
            |help: &str| Problem::conflict(Report::failed(format!("job `{}` is {state}", self.name)).help(help));
        if drain && state != State::Running {
            return Err(refuse("only a running job can be drained"));
        }
        if drain {
            // After a crash it must not resume by itself with its time at an end.
            self.write(|record| record.course = Course::Stopped)?;
        }
        let ending = self.halt(if drain { Stop::Drain } else { Stop::Suspend });
        let fault = ending.ok_or_else(|| refuse("there is nothing to stop"))?.err();
        let saved = self.save_newest();
        if matches!(self.record().course, Course::Running | Course::Stopped) {
            self.conclude(Course::Stopped, saved.clone().ok().flatten(), fault.as_ref())?;
        }
        match (saved?, fault) {
            (_, Some(fault)) if drain => {
                Err(Problem::conflict(fault.within("the job has stopped, but was not drained")))
            }
            (savepoint, fault) => {
                let (name, error) = (self.name.clone(), fault.as_ref().map(shown));
                Ok(Stopped { name, state: self.status().state(), savepoint, error })
            }
        }
    }

    /// Ends its life for good, even in the middle of another request.
    pub(super) fn close(&self, how: Stop) {
        self.update(|status| {
            status.is_closed = true;
            status
                .life
                .iter_mut()
                .filter(|life| how == Stop::Cancel || life.stop.is_none())
                .for_each(|life| life.stop = Some(how));
        });
    }

    /// Cancels it, and deletes all of it but its savepoints and dead letters.
    pub(super) fn forget(&self) -> Outcome<()> {
        self.close(Stop::Cancel);
        drop(self.wait_until(Status::is_at_rest));
        // By now its name may be another job's, if it has been cancelled twice at once.
        let (_recording, record) = (lock(&self.recording), self.record());
        if !self.status().is_forgotten {
            self.host.catalog.delete_job(&self.name)?;
            self.status().is_forgotten = true;
            record.revisions().for_each(|revision| self.host.catalog.erase_variables(revision));
            self.sweep_savepoints();
            if let Err(fault) =
                weir_control::forget(&self.host.state_dir(&self.name), &self.host.wide_fence, &record.id)
            {
                self.say(&format!("cancelled, but its state is still there: {}", fault.message()));
            }
        }
        Ok(())
    }
}
