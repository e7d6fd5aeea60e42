//! Submitting, starting, updating and swapping. All are one thing: a revision is planned, checked, and rolled out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weir_control::{Consent, Intent, Program, RunOptions, Trial};
use weir_options::{parse_duration, show_duration};
use weir_plan::{Operation, Plan, Succession};
use weir_record::Report;

use super::Job;
use super::draft::{Draft, require_sense, require_use};
use crate::catalog::Course;
use crate::model::{Changed, StartRequest, Submission, SwapRequest, Variable};
use crate::problem::{Outcome, Problem};
use crate::watching::{Deployed, paths};

const LONGEST_TRIAL: Duration = Duration::from_secs(600);

/// The request that a change comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Submitted,
    Started,
    Updated,
    Swapped,
}

impl Event {
    /// As the history has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Started => "started",
            Self::Updated => "updated",
            Self::Swapped => "swapped",
        }
    }

    /// Whether it only starts a job, and replaces no code or job file.
    pub fn is_start(self) -> bool {
        matches!(self, Self::Submitted | Self::Started)
    }
}

/// A revision that has been planned, and how it is to start.
pub(super) struct Change {
    pub event: Event,
    pub draft: Draft,
    pub program: Program,
    pub options: RunOptions,
    /// What the history says of it.
    pub details: Vec<String>,
    /// Whether it may run a job that has finished.
    pub may_rerun: bool,
    /// The answer so far.
    pub answer: Changed,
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
    let writes = |node: usize| match &plan.nodes[node].operation {
        Operation::Sink(sink) => !matches!(sink, weir_connectors::SinkConfig::Discard(_)),
        other => matches!(other, Operation::Deliver(_)),
    };
    plan.steps.iter().filter(|step| writes(step.node)).map(|step| step.identity.clone()).collect()
}

impl Job {
    /// The first start of a job that has just been submitted.
    pub(super) fn begin(self: &Arc<Self>, draft: Draft, submission: &Submission) -> Outcome<()> {
        let Submission { drop_state, keys_unchanged, input_unchanged, from_savepoint, .. } = submission;
        // A crash may have come between the cancelling of an earlier job of this name and the deleting of its state.
        weir_control::forget(&self.host.state_dir(&self.name), &self.host.wide_fence, &self.record().id)?;
        let change =
            self.plan(Event::Submitted, draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)?;
        let options = RunOptions { intent: Intent::ResumeIfSame, ..change.options.clone() };
        weir_control::preview(&change.program.plan, &options).map_err(|report| {
            let other = "give it another `name` or `checkpoint.url`, or submit it as it was and then update it";
            report.with_help(|help| if help.contains("`--fresh`") { other.into() } else { help })
        })?;
        self.host.catalog.put_variables(&change.draft.revision, &change.draft.variables)?;
        self.launch(change).map(drop)
    }

    pub fn start(self: &Arc<Self>, request: &StartRequest) -> Outcome<Changed> {
        let (_turn, StartRequest { from_savepoint, vars, drop_state, keys_unchanged, input_unchanged }) =
            (self.turn()?, request);
        if self.running_plan().is_some() {
            let report = Report::failed(format!("job `{}` is {} already", self.name, self.status().state()));
            return Err(Problem::conflict(report.help("to rewind it, swap with `from_savepoint`")));
        }
        let (draft, record) = (self.draft(vars)?, self.record());
        let lost = self.host.catalog.lost_variables(&record.current);
        if let Some(name) = vars.keys().find(|name| !lost.contains(name)) {
            let report = Report::failed(format!("job `{}` lacks no variable `{name}`", self.name));
            return Err(Problem::conflict(report.help("a start takes only lost values; an update changes any")));
        }
        let change =
            self.plan(Event::Started, draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint);
        let change = change.map_err(Problem::refused)?;
        self.check_stored(&change)?;
        if !lost.is_empty() {
            require_same_values(&change)?;
        }
        let (answer, state) = (self.launch(change)?, self.wait_for_start());
        match self.status().ending.clone() {
            Some(Err(fault)) => Err(Problem::conflict(fault)),
            _ => Ok(Changed { state, ..answer }),
        }
    }

    pub fn update_to(self: &Arc<Self>, submission: &Submission) -> Outcome<Changed> {
        let Submission { drop_state, keys_unchanged, input_unchanged, from_savepoint, .. } = submission;
        let _turn = self.turn_for(submission.dry_run)?;
        let draft = self.draft(&submission.vars)?.updated(&self.host, submission)?;
        let mut change =
            self.plan(Event::Updated, draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)?;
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
        let (length, _turn) = (require_sense(swap).and(Ok(length.transpose()?))?, self.turn_for(swap.dry_run)?);
        let mut change = self
            .draft(&BTreeMap::new())
            .and_then(|draft| draft.swapped(&self.host, self.record().previous.as_ref(), swap))
            .and_then(|draft| {
                self.plan(Event::Swapped, draft, consent(drop_state, keys_unchanged, input_unchanged), from_savepoint)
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

    /// Its next revision, as yet unchanged. A change that an unreadable manifest has left in doubt is settled first.
    fn draft(&self, given: &BTreeMap<String, Variable>) -> Outcome<Draft> {
        self.settle(None).and_then(|_| Draft::next(&self.host, &self.record(), given))
    }

    fn plan(&self, event: Event, mut draft: Draft, consent: Consent, savepoint: &Option<String>) -> Outcome<Change> {
        let (record, program) = (self.record(), draft.plan(&self.host)?);
        draft.revision.checkpoints = self.host.chosen_checkpoints(&program.plan);
        let from_savepoint = savepoint.as_ref().map(|id| self.host.find_savepoint(&self.name, id)).transpose()?;
        let watched = match self.running_plan() {
            Some(running) => program.plan.new_functions(Some(&running.plan)),
            None if event.is_start() => Vec::new(),
            None => {
                let before = Draft::current(&self.host, &record, &BTreeMap::new());
                let before = before.and_then(|before| before.plan(&self.host)).ok();
                program.plan.new_functions(before.as_ref().map(|before| &before.plan))
            }
        };
        let trial = Trial { length: None, watched };
        let reruns = savepoint.is_none() && event == Event::Updated && record.course == Course::Finished;
        let may_rerun = savepoint.is_some() || reruns;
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
            paths: paths(&program.plan),
            repeats: if may_rerun && event != Event::Submitted { writers(&program.plan) } else { Vec::new() },
            notes: Vec::from_iter(reruns.then(|| "the job had finished, so it runs again from the beginning".into())),
        };
        let options =
            RunOptions { intent: Intent::Resume, from_savepoint, consent, trial: Some(trial), ..RunOptions::default() };
        Ok(Change { event, draft, program, options, details, may_rerun, answer })
    }

    pub(super) fn running_plan(&self) -> Option<Arc<Deployed>> {
        let status = self.wait_until(|status| status.life.is_none() || status.deployed.is_some());
        status.life.as_ref().and(status.deployed.clone())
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

    pub(super) fn check_stored(&self, change: &Change) -> Outcome<()> {
        weir_control::preview(&change.program.plan, &change.options).map(drop).map_err(Problem::conflict)
    }

    pub(super) fn probe(&self, change: &Change) -> Outcome<()> {
        self.host.children.probe(&change.program.plan, self.host.settings.compile_time).map_err(Problem::conflict)
    }
}

/// A checkpoint has a short digest of each variable, by which a mistyped value shows.
fn require_same_values(Change { program, options, .. }: &Change) -> Outcome<()> {
    let same = weir_control::preview(&program.plan, &RunOptions { intent: Intent::ResumeIfSame, ..options.clone() });
    let help = "give the values that it had, or change them with `weir job update`";
    same.map(drop).map_err(|report| Problem::conflict(report.help(help)))
}

fn require_checkpoints(plan: &Plan, consequence: &str) -> Outcome<()> {
    plan.recovery.checkpoints.map(drop).ok_or_else(|| {
        let report = Report::failed(format!("a job with `checkpoint: false` {consequence}"));
        Problem::conflict(report.help("cancel it and submit it again, which runs it from the beginning"))
    })
}
