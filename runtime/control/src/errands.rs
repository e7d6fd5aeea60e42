//! What is asked of a running job, one thing at a time: a savepoint, or a swap.
//!
//! A swap takes two checkpoints. The first is the cut, and is the old code's. The second is the new code's, and until it
//! is durable any fault or crash leads back to the old.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_dataflow::{Command, Counts, Levels};
use weir_plan::{Plan, Succession};
use weir_record::{Report, Result};
use weir_storage::fail_point;

use crate::probation::{Held, Probation};
use crate::{Consent, Program, Trial, check_successor};

/// What can be asked of a running job, beside a stop.
pub enum Request {
    /// To take a checkpoint now, and make a savepoint of it in this folder.
    Savepoint(PathBuf),
    /// To change its code.
    Swap(Box<Swap>),
}

/// New code for the same job file.
pub struct Swap {
    /// The job with that code.
    pub program: Program,
    /// What may differ from the state.
    pub consent: Consent,
    /// The folder for the savepoint of the cut.
    pub savepoint: PathBuf,
    /// As [`Trial::length`].
    pub trial: Option<Duration>,
}

/// What came of a request or a trial.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The savepoint is durable.
    Saved,
    /// The new code has passed its first checkpoint.
    Held(Held),
    /// Nothing was done, and the job has not noticed.
    Refused(Report),
    /// The same, for this reason, which does not hold for a job that is stopped first.
    Unserved(String),
    /// The new code failed before its first checkpoint.
    RolledBack(Report),
}

/// What a commit does beside the checkpoint.
#[derive(Default)]
pub struct Extras {
    /// The program that the checkpoint is of, if that is a new one.
    pub successor: Option<Program>,
    pub savepoint: Option<PathBuf>,
}

#[derive(Default)]
pub struct Errands(Stage);

#[derive(Default)]
enum Stage {
    #[default]
    Free,
    /// A savepoint waits for its barrier, or for that to be committed.
    Saving { path: PathBuf, has_barrier: bool },
    /// So many workers have yet to open the new functions. With none left, it waits for its barrier.
    Preparing { swap: Box<Swap>, watched: Vec<usize>, workers: usize, refusal: Option<Report> },
    /// Some subtasks may be on the new code, and one may have failed. The checkpoint is still worth completing.
    Cutting { swap: Box<Swap>, probation: Probation, fault: Option<Report> },
    /// There is no swap if the run began with the new code.
    Trying { swap: Option<Box<Swap>>, probation: Probation },
    /// The new code's first checkpoint is being committed.
    Holding(Held),
}

impl Errands {
    pub fn new(plan: &Plan, trial: Option<&Trial>) -> Self {
        let Some(Trial { length, watched }) = trial else { return Self::default() };
        let probation = Probation::new(watched.iter().copied(), 0, plan.subtasks_by_chain().iter().sum(), *length);
        Self(Stage::Trying { swap: None, probation })
    }

    pub fn is_free(&self) -> bool {
        matches!(self.0, Stage::Free)
    }

    /// Whether new code may have run, and the old is there to go back to.
    pub fn is_past_cut(&self) -> bool {
        matches!(self.0, Stage::Cutting { .. } | Stage::Trying { swap: Some(_), .. })
    }

    pub fn is_on_first_trial(&self) -> bool {
        matches!(self.0, Stage::Trying { swap: None, .. })
    }

    /// Takes a request on, and gives the command that starts it; or else answers it at once.
    pub fn take(&mut self, request: Request, running: &Plan) -> Result<Option<Command>, Answer> {
        let mut swap = match request {
            Request::Savepoint(path) => {
                self.0 = Stage::Saving { path, has_barrier: false };
                return Ok(None);
            }
            Request::Swap(swap) => swap,
        };
        check_successor(running, &swap.program.plan, &swap.consent).map_err(Answer::Refused)?;
        let succession =
            Succession::new(running, &swap.program.plan, &swap.consent.drop_state).map_err(Answer::Unserved)?;
        swap.program.plan = succession.plan.clone();
        let has_function = |node: &usize| succession.plan.nodes[*node].operation.function().is_some();
        let watched = succession.changed.iter().copied().filter(has_function).collect();
        self.0 = Stage::Preparing { swap, watched, workers: running.workers(), refusal: None };
        Ok(Some(Command::Prepare(succession.into())))
    }

    /// A refusal waits for every process, whose late answer would otherwise pass for one to the next swap.
    pub fn prepared(&mut self, answered: usize, outcome: Result<()>) -> Option<Answer> {
        let Stage::Preparing { workers, refusal, .. } = &mut self.0 else { return None };
        (*workers, *refusal) = (workers.saturating_sub(answered), refusal.take().or(outcome.err()));
        let refusal = refusal.take_if(|_| *workers == 0)?;
        self.0 = Stage::Free;
        Some(Answer::Refused(refusal))
    }

    /// When the next checkpoint is due, if it is otherwise due at `regular`.
    pub fn next_commit(&self, regular: Option<Instant>) -> Option<Instant> {
        match &self.0 {
            Stage::Saving { has_barrier: false, .. } | Stage::Preparing { workers: 0, .. } => Some(Instant::now()),
            Stage::Trying { probation, .. } => probation.due(),
            _ => regular,
        }
    }

    /// The barrier of a checkpoint is about to be sent to so many subtasks. True if it is a cut.
    pub fn start_commit(&mut self, epoch: u64, subtasks: usize) -> bool {
        self.0 = match std::mem::take(&mut self.0) {
            Stage::Saving { path, .. } => Stage::Saving { path, has_barrier: true },
            Stage::Preparing { swap, watched, workers: 0, .. } => {
                fail_point("swap-prepared");
                let probation = Probation::new(watched.into_iter(), epoch + 1, subtasks, swap.trial);
                Stage::Cutting { swap, probation, fault: None }
            }
            other => other,
        };
        matches!(self.0, Stage::Cutting { .. })
    }

    /// A barrier has passed. It fails if that was the new code's first, and the code is not fit to stay.
    pub fn before_commit(&mut self, plan: &Plan) -> Result<Extras> {
        let (successor, savepoint) = match &mut self.0 {
            Stage::Saving { path, has_barrier: true } => (None, Some(path.clone())),
            Stage::Cutting { swap, .. } => (None, Some(swap.savepoint.clone())),
            Stage::Trying { swap, probation } => {
                let (held, swap) = (probation.judge(plan)?, swap.take());
                fail_point("swap-tried");
                self.0 = Stage::Holding(held);
                (swap.map(|swap| swap.program), None)
            }
            _ => (None, None),
        };
        Ok(Extras { successor, savepoint })
    }

    /// The checkpoint is durable, and any savepoint has been `saved`. It fails if the new code has by now.
    pub fn committed(&mut self, saved: Result<()>) -> Result<Option<Answer>> {
        if let Stage::Cutting { fault, .. } = &mut self.0 {
            fail_point("swap-cut");
            fault.take().map_or(saved.clone(), Err)?;
        }
        let answer;
        (self.0, answer) = match std::mem::take(&mut self.0) {
            Stage::Saving { has_barrier: true, .. } => {
                (Stage::Free, Some(saved.map_or_else(Answer::Refused, |()| Answer::Saved)))
            }
            Stage::Cutting { swap, probation, .. } => (Stage::Trying { swap: Some(swap), probation }, None),
            Stage::Holding(held) => {
                fail_point("swap-held");
                (Stage::Free, Some(Answer::Held(held)))
            }
            other => (other, None),
        };
        Ok(answer)
    }

    /// Keeps a fault for as long as the cut is being committed.
    pub fn failed_after_cut(&mut self, report: Report) -> Result<()> {
        let Stage::Cutting { fault, .. } = &mut self.0 else { return Err(report) };
        fault.get_or_insert(report);
        Ok(())
    }

    /// The answer to what was under way when an attempt ended, with a `fault` or without. If a commit
    /// `is_in_doubt`, only the newest manifest can tell whether the new code has held.
    pub fn give_up(&mut self, fault: Option<&Report>, is_in_doubt: bool) -> Option<Answer> {
        let cause = fault.cloned().unwrap_or_else(|| Report::failed("the job was stopped meanwhile"));
        Some(match std::mem::take(&mut self.0) {
            Stage::Free => return None,
            Stage::Saving { .. } | Stage::Preparing { .. } if fault.is_some() => {
                Answer::Unserved("it has just failed".into())
            }
            Stage::Saving { .. } | Stage::Preparing { .. } => {
                Answer::Refused(Report::failed("the job has ended meanwhile"))
            }
            Stage::Holding(held) if !is_in_doubt => Answer::Held(held),
            Stage::Cutting { fault: Some(first), .. } => Answer::RolledBack(first),
            Stage::Cutting { .. } | Stage::Trying { .. } | Stage::Holding(_) => Answer::RolledBack(cause),
        })
    }

    fn probation(&mut self) -> Option<&mut Probation> {
        match &mut self.0 {
            Stage::Cutting { probation, .. } | Stage::Trying { probation, .. } => Some(probation),
            _ => None,
        }
    }

    pub fn started(&mut self, pause: Duration) {
        self.probation().into_iter().for_each(|probation| probation.started(pause));
    }

    pub fn worked(&mut self, epoch: u64, nodes: &[(usize, Counts, Levels)]) {
        self.probation().into_iter().for_each(|probation| probation.worked(epoch, nodes));
    }

    pub fn rejected(&mut self, node: usize, why: String) {
        self.probation().into_iter().for_each(|probation| probation.rejected(node, why.clone()));
    }
}
