//! Running a change that has been checked. It is recorded as pending, and the old revision stays the job's until the new
//! one has taken a checkpoint.
//!
//! A swap is done in place by the job's life if it can be. Otherwise the job stops with a savepoint, and starts on trial.

use std::sync::Arc;
use std::time::Instant;

use weir_control::{Answer, Request, RunOptions, Stop, Swap};
use weir_plan::{Operation, Plan};
use weir_record::Report;
use weir_storage::fail_point;

use super::Job;
use super::changing::Change;
use super::job::history_entry;
use crate::catalog::Course;
use crate::model::{Changed, State};
use crate::problem::{Outcome, Problem};
use crate::watching::Deployed;

impl Job {
    fn record_as_pending(&self, Change { event, draft, details, answer, .. }: &Change) -> Outcome<()> {
        let detail = Some(details.join("; ")).filter(|detail| !detail.is_empty());
        let entry = history_entry(event.name(), &draft.revision.code, answer.savepoint.clone(), detail);
        self.host.catalog.put_variables(&draft.revision, &draft.variables)?;
        self.write(|record| record.pending = Some((draft.revision.clone(), entry)))?;
        fail_point("change-pending");
        Ok(())
    }

    /// Starts a job that is at rest. Only if that could lose state is it on trial, and waited for.
    pub(super) fn launch(self: &Arc<Self>, mut change: Change) -> Outcome<Changed> {
        let RunOptions { from_savepoint, consent, .. } = &change.options;
        let is_plain = change.event.is_start() && from_savepoint.is_none() && consent.is_empty();
        if !is_plain && change.program.plan.recovery.checkpoints.is_some() {
            return self.try_out(change, Instant::now());
        }
        self.record_as_pending(&change)?;
        self.promote(None)?;
        change.options.trial = None;
        self.spawn(Some(change.program), change.options)?;
        Ok(Changed { state: State::Starting, ..change.answer })
    }

    /// Gives the reason if the job has to be redeployed after all.
    pub(super) fn swap_in_place(&self, change: &mut Change) -> Outcome<Option<String>> {
        let (id, savepoint) = self.next_savepoint();
        change.answer.savepoint = Some(id);
        self.record_as_pending(change)?;
        let (program, consent) = (change.program.clone(), change.options.consent.clone());
        let trial = change.options.trial.as_ref().and_then(|trial| trial.length);
        let held = match self.ask(Request::Swap(Swap { program, consent, savepoint, trial }.into())) {
            Answer::Held(held) => held,
            Answer::Unserved(why) => return self.settle(None).map(|_| Some(why)),
            Answer::Refused(report) => return self.settle(None).and(Err(Problem::conflict(report))),
            Answer::RolledBack(fault) => return Err(self.rolled_back(fault, &change.program.plan)),
            Answer::Saved => return Err(Report::internal("a swap was taken for a savepoint").into()),
        };
        self.update(|status| status.deployed = Some(Deployed::of(&change.program.plan)));
        let answer = &mut change.answer;
        (answer.pause_ms, answer.records, answer.in_place) = (held.pause.as_secs_f64() * 1e3, held.records, true);
        Ok(None)
    }

    pub(super) fn redeploy(self: &Arc<Self>, mut change: Change) -> Outcome<Changed> {
        let require_unfinished = |change: &Change| match self.record().course {
            Course::Finished if !change.may_rerun => {
                let report = Report::failed(format!("job `{}` has finished", self.name));
                Err(Problem::conflict(report.help("an update now runs it again, from the beginning")))
            }
            _ => Ok(()),
        };
        require_unfinished(&change)?;
        self.check_stored(&change)?;
        self.probe(&change)?;
        change.answer.savepoint = None;
        if change.answer.dry_run {
            return Ok(change.answer);
        }
        let Some(running) = self.running_plan() else {
            require_unfinished(&change)?;
            // A stop has left a savepoint already, and damaged state must not keep a job from leaving it behind.
            change.answer.savepoint =
                (self.record().course == Course::Failed).then(|| self.save_newest().ok()).flatten().flatten();
            return self.launch(change);
        };
        self.require_slots(&change.program.plan)?;
        let (stopped, _) = (Instant::now(), self.halt(Stop::Suspend));
        require_unfinished(&change)?;
        fail_point("change-stopped");
        change.answer.notes.extend(
            unreplayable(&running.plan)
                .map(|step| format!("step `{step}` has connected again, and what was in transit to it is lost")),
        );
        let tried = self.save_newest().and_then(|savepoint| {
            change.answer.savepoint = savepoint;
            self.try_out(change, stopped)
        });
        if tried.is_err() && self.record().course == Course::Running && self.resume().is_ok() {
            self.wait_for_start();
        }
        tried
    }

    fn require_slots(&self, plan: &Plan) -> Outcome<()> {
        self.hold_slots(plan, true).map_err(|lack| {
            let report = Report::failed(format!("job `{}` cannot be changed now: {lack}", self.name));
            Problem::conflict(report.help("stop another job, add a worker, or start the server with more `--slots`"))
        })
    }

    /// Runs a change until it has held. The job has had no output `since` then.
    fn try_out(self: &Arc<Self>, change: Change, since: Instant) -> Outcome<Changed> {
        self.require_slots(&change.program.plan)?;
        self.record_as_pending(&change)?;
        let Change { program, options, answer, .. } = change;
        self.status().paused_since = Some(since);
        let spawned = self.spawn(Some(program.clone()), options);
        let outcome = spawned.as_ref().ok().and_then(|()| self.wait_for_answer());
        self.status().paused_since = None;
        if let Some(Answer::Held(held)) = outcome {
            let pause_ms = held.pause.as_secs_f64() * 1e3;
            return Ok(Changed { state: self.status().state(), pause_ms, records: held.records, ..answer });
        }
        let fault = self.wait_until(|status| status.life.is_none()).ending.clone().and_then(Result::err);
        let fault = spawned.err().map(Report::from).or(fault);
        Err(self.rolled_back(fault.unwrap_or_else(|| Report::failed("the job has ended meanwhile")), &program.plan))
    }

    fn rolled_back(&self, fault: Report, plan: &Plan) -> Problem {
        let report = match self.settle(Some(&fault)) {
            Ok(false) => fault.within("the change has failed, and the job is as it was before"),
            Ok(true) => {
                let report = fault.within("the change has held, but the job has failed since");
                return self.conclude(Course::Failed, None, Some(&report)).err().unwrap_or(Problem::conflict(report));
            }
            Err(problem) => return problem,
        };
        self.wait_for_start();
        Problem::conflict(unreplayable(plan).fold(report, |report, step| {
            report.detail(format!("step `{step}` cannot be read again, so what it gave the new code is lost"))
        }))
    }
}

fn unreplayable(plan: &Plan) -> impl Iterator<Item = &str> {
    let is_lossy =
        |node: usize| matches!(&plan.nodes[node].operation, Operation::Source(source, _) if !source.can_replay());
    plan.steps.iter().filter(move |step| is_lossy(step.node)).map(|step| &step.name[..])
}
