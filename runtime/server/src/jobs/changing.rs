//! Submitting, starting, updating and swapping. All are one thing: a revision is checked, recorded as pending, and run.
//!
//! A swap is done in place by the job's life if it can be. Otherwise the job stops with a savepoint and starts again on
//! trial. Either way the old revision stays the job's until the new one has taken a checkpoint.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_control::{Answer, Consent, Ending, Intent, Program, Request, RunOptions, Stop, Swap, Trial};
use weir_options::{parse_duration, show_duration};
use weir_plan::{Operation, Plan, Succession};
use weir_record::Report;
use weir_storage::fail_point;

use super::Job;
use super::draft::{Draft, require_use};
use super::job::history_entry;
use super::view::Outline;
use crate::catalog::Course;
use crate::model::{Changed, StartRequest, State, Submission, SwapRequest};
use crate::problem::{Outcome, Problem};

const LONGEST_TRIAL: Duration = Duration::from_secs(600);

/// A revision that has been planned, and how it is to start.
struct Change {
    event: &'static str,
    draft: Draft,
    program: Program,
    options: RunOptions,
    /// What the history says of it.
    details: Vec<String>,
    /// The answer so far.
    answer: Changed,
}

fn consent(drop_state: &[String], keys_unchanged: &[String], input_unchanged: &[String]) -> Consent {
    Consent {
        drop_state: drop_state.into(),
        keys_unchanged: keys_unchanged.into(),
        input_unchanged: input_unchanged.into(),
    }
}

/// The steps that write anything.
fn writers(plan: &Plan) -> Vec<String> {
    let writes = |node: usize| matches!(&plan.nodes[node].operation, Operation::Sink(sink) if sink.encoder().is_some());
    plan.steps.iter().filter(|step| writes(step.node)).map(|step| step.identity.clone()).collect()
}

impl Job {
    /// The first start of a job that has just been submitted.
    pub(super) fn begin(self: &Arc<Self>, draft: Draft, submission: &Submission) -> Outcome<()> {
        let Submission { drop_state, keys_unchanged, input_unchanged, from_savepoint, .. } = submission;
        // A crash may have come between the cancelling of an earlier job of this name and the deleting of its state.
        weir_control::forget(&self.host.state_dir(&self.name), &self.record().id)?;
        let change =
            self.plan("submitted", draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)?;
        let options = RunOptions { intent: Intent::ResumeIfSame, ..change.options.clone() };
        weir_control::preview(&change.program.plan, &options).map_err(|report| {
            let other = "give it another `name` or `checkpoint.url`, or submit it as it was and then update it";
            report.with_help(|help| if help.contains("`--fresh`") { other.into() } else { help })
        })?;
        self.host.catalog.put_variables(&change.draft.revision, &change.draft.variables)?;
        self.launch(change).map(drop)
    }

    pub fn start(self: &Arc<Self>, request: &StartRequest) -> Outcome<Changed> {
        let (_turn, StartRequest { from_savepoint, drop_state, keys_unchanged, input_unchanged }) =
            (self.turn()?, request);
        if self.running_plan().is_some() {
            let report = Report::failed(format!("job `{}` is {} already", self.name, self.status().state()));
            return Err(Problem::conflict(report.help("to rewind it, swap with `from_savepoint`")));
        }
        let draft = Draft::next(&self.host, &self.record())?;
        let change = self.plan("started", draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint);
        let change = change.map_err(Problem::refused)?;
        self.check_stored(&change)?;
        self.launch(change).map(|answer| Changed { state: self.wait_for_start(), ..answer })
    }

    pub fn update_to(self: &Arc<Self>, submission: &Submission) -> Outcome<Changed> {
        let Submission { drop_state, keys_unchanged, input_unchanged, from_savepoint, .. } = submission;
        let _turn = self.turn()?;
        let draft = Draft::next(&self.host, &self.record())?.updated(&self.host, submission)?;
        let mut change =
            self.plan("updated", draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)?;
        change.details.extend(submission.parallelism.map(|parallelism| format!("parallelism {parallelism}")));
        change.answer.dry_run = submission.dry_run;
        self.check_successor(&change)?;
        self.redeploy(change)
    }

    pub fn swap(self: &Arc<Self>, swap: &SwapRequest) -> Outcome<Changed> {
        let SwapRequest { drop_state, keys_unchanged, input_unchanged, from_savepoint, .. } = swap;
        let length = swap.trial.as_ref().map(|text| {
            parse_duration(text).filter(|length| *length <= LONGEST_TRIAL).ok_or_else(|| {
                let most = show_duration(LONGEST_TRIAL);
                Report::invalid(format!("a `trial` cannot last `{text}`"))
                    .help(format!("give up to {most}, such as `30s`"))
            })
        });
        let (length, _turn, record) = (length.transpose()?, self.turn()?, self.record());
        if record.course == Course::Finished && from_savepoint.is_none() {
            let report = Report::failed(format!("job `{}` has finished", self.name));
            return Err(Problem::conflict(report.help("an update runs it again, from the beginning")));
        }
        let mut change = Draft::next(&self.host, &record)
            .and_then(|draft| draft.swapped(&self.host, record.previous.as_ref(), swap))
            .and_then(|draft| {
                self.plan("swapped", draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)
            })
            .and_then(|change| require_use(&change.program.plan, swap).map(|()| change))
            .map_err(Problem::refused)?;
        require_checkpoints(&change.program.plan, "cannot be swapped")?;
        change.details.extend(swap.config.keys().map(|step| format!("new `config` for `{step}`")));
        change.options.trial.iter_mut().for_each(|trial| trial.length = length);
        change.answer.dry_run = swap.dry_run;
        self.check_successor(&change)?;
        let obstacle = match self.running_plan() {
            _ if from_savepoint.is_some() => Err("it goes back to a savepoint".into()),
            Some(running) => Succession::new(&running.plan, &change.program.plan, drop_state).map(drop),
            None => Err(format!("it is {}", self.status().state())),
        };
        let why = match obstacle {
            Ok(()) if swap.dry_run => return self.probe(&change).map(|()| Changed { in_place: true, ..change.answer }),
            Ok(()) => match self.swap_in_place(&mut change)? {
                None => return Ok(change.answer),
                Some(why) => why,
            },
            Err(why) => why,
        };
        change.answer.notes.push(format!("the job is redeployed, since {why}"));
        self.redeploy(change)
    }

    fn plan(&self, event: &'static str, draft: Draft, consent: Consent, savepoint: &Option<String>) -> Outcome<Change> {
        let (program, record) = (draft.plan(&self.host)?, self.record());
        let from_savepoint = savepoint.as_ref().map(|id| self.host.find_savepoint(&self.name, id)).transpose()?;
        let is_new = |digest: &String| record.current.code.pins().all(|pin| pin.digest != *digest);
        let trial = Trial {
            length: None,
            new_modules: draft.revision.code.pins().map(|pin| pin.digest.clone()).filter(is_new).collect(),
        };
        let mut details = Vec::from_iter(savepoint.iter().map(|id| format!("from savepoint {id}")));
        details.extend(consent.drop_state.iter().map(|step| format!("without the state of `{step}`")));
        let answer = Changed {
            name: self.name.clone(),
            state: self.status().state(),
            savepoint: None,
            pause_ms: 0.0,
            records: 0,
            in_place: false,
            dry_run: false,
            modules: draft.revision.code.shown(),
            paths: Outline::of(&program.plan).paths.clone(),
            repeats: if savepoint.is_some() && event != "submitted" { writers(&program.plan) } else { Vec::new() },
            notes: Vec::new(),
        };
        let options =
            RunOptions { intent: Intent::Resume, from_savepoint, consent, trial: Some(trial), ..RunOptions::default() };
        Ok(Change { event, draft, program, options, details, answer })
    }

    fn running_plan(&self) -> Option<Arc<Outline>> {
        let status = self.wait_until(|status| status.life.is_none() || status.outline.is_some());
        status.life.as_ref().and(status.outline.clone())
    }

    pub(super) fn require_checkpoints(&self, consequence: &str) -> Outcome<()> {
        self.running_plan().map_or(Ok(()), |running| require_checkpoints(&running.plan, consequence))
    }

    /// Checks it against whatever state the running job may have.
    fn check_successor(&self, Change { program, options, .. }: &Change) -> Outcome<()> {
        let Some(running) = self.running_plan() else { return Ok(()) };
        let consequence = "cannot be changed while it runs";
        require_checkpoints(&running.plan, consequence).and(require_checkpoints(&program.plan, consequence))?;
        match options.from_savepoint {
            Some(_) => Ok(()),
            None => {
                weir_control::check_successor(&running.plan, &program.plan, &options.consent).map_err(Problem::conflict)
            }
        }
    }

    fn check_stored(&self, change: &Change) -> Outcome<()> {
        weir_control::preview(&change.program.plan, &change.options).map(drop).map_err(Problem::conflict)
    }

    fn probe(&self, change: &Change) -> Outcome<()> {
        self.host.children.probe(&change.program.plan, self.host.settings.compile_time).map_err(Problem::conflict)
    }

    fn record_as_pending(&self, Change { event, draft, details, answer, .. }: &Change) -> Outcome<()> {
        let detail = Some(details.join("; ")).filter(|detail| !detail.is_empty());
        let entry = history_entry(event, &draft.revision.code, answer.savepoint.clone(), detail);
        self.host.catalog.put_variables(&draft.revision, &draft.variables)?;
        self.write(|record| record.pending = Some((draft.revision.clone(), entry)))?;
        fail_point("change-pending");
        Ok(())
    }

    /// Starts a job that is at rest. Only if that could lose state is it on trial, and waited for.
    fn launch(self: &Arc<Self>, mut change: Change) -> Outcome<Changed> {
        let RunOptions { from_savepoint, consent, .. } = &change.options;
        let is_plain =
            matches!(change.event, "submitted" | "started") && from_savepoint.is_none() && consent.is_empty();
        if !is_plain && change.program.plan.recovery.checkpoints.is_some() {
            return self.try_out(change, Instant::now());
        }
        self.record_as_pending(&change)?;
        self.promote()?;
        change.options.trial = None;
        self.spawn(Some(change.program), change.options)?;
        Ok(Changed { state: State::Starting, ..change.answer })
    }

    /// Gives the reason if the job has to be redeployed after all.
    fn swap_in_place(&self, change: &mut Change) -> Outcome<Option<String>> {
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
        self.update(|status| status.outline = Some(Outline::of(&change.program.plan)));
        let answer = &mut change.answer;
        (answer.pause_ms, answer.records, answer.in_place) = (held.pause.as_secs_f64() * 1e3, held.records, true);
        Ok(None)
    }

    fn redeploy(self: &Arc<Self>, mut change: Change) -> Outcome<Changed> {
        self.check_stored(&change)?;
        self.probe(&change)?;
        change.answer.savepoint = None;
        if change.answer.dry_run {
            return Ok(change.answer);
        }
        let Some(running) = self.running_plan() else {
            // A stop has left a savepoint already, and damaged state must not keep a job from leaving it behind.
            change.answer.savepoint =
                (self.record().course == Course::Failed).then(|| self.save_newest().ok()).flatten().flatten();
            return self.launch(change);
        };
        let held = self.status().slots;
        self.require_slots(change.program.plan.workers().max(held))?;
        let (stopped, ending) = (Instant::now(), self.halt(Stop::Suspend));
        if let Some(Ok(Ending::InputEnded)) = ending {
            return Err(Problem::conflict(Report::failed(format!("job `{}` has finished meanwhile", self.name))));
        }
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

    fn require_slots(&self, wanted: usize) -> Outcome<()> {
        self.hold_slots(wanted).map_err(|lack| {
            let report = Report::failed(format!("job `{}` cannot be changed now: {lack}", self.name));
            Problem::conflict(report.help("stop another job, or start the server with more `--slots`"))
        })
    }

    /// Runs a change until it has held. The job has had no output `since` then.
    fn try_out(self: &Arc<Self>, change: Change, since: Instant) -> Outcome<Changed> {
        self.require_slots(change.program.plan.workers())?;
        self.record_as_pending(&change)?;
        let Change { program, options, answer, .. } = change;
        let spawned = self.spawn(Some(program.clone()), options);
        if let Some(Answer::Held(held)) = spawned.as_ref().ok().and_then(|()| self.wait_for_answer()) {
            let pause_ms = (held.started - since).as_secs_f64() * 1e3;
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
        |node: usize| matches!(&plan.nodes[node].operation, Operation::Source(source) if !source.can_replay());
    plan.steps.iter().filter(move |step| is_lossy(step.node)).map(|step| &step.name[..])
}

fn require_checkpoints(plan: &Plan, consequence: &str) -> Outcome<()> {
    plan.recovery.checkpoints.map(drop).ok_or_else(|| {
        let report = Report::failed(format!("a job with `checkpoint: false` {consequence}"));
        Problem::conflict(report.help("stop it and update it, which runs it from the beginning"))
    })
}
