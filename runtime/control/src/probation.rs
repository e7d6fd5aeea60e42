//! New code between its start and its first checkpoint. Until then the job can still go back to the old code.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use weir_dataflow::{Counts, Levels};
use weir_plan::Plan;
use weir_record::{Report, Result};

/// How long new code runs before its first checkpoint, and how long that waits for it to see a record.
const TRIAL: Duration = Duration::from_millis(250);
const IDLE_TRIAL: Duration = Duration::from_secs(2);

/// New code that has passed its first checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// When the last of its subtasks started.
    pub started: Instant,
    /// The longest that the cut held one of them up.
    pub pause: Duration,
    /// How many records it has seen, in the step that has seen the most.
    pub records: u64,
}

pub struct Probation {
    first_epoch: u64,
    length: Option<Duration>,
    /// How many subtasks have yet to start on it.
    starting: usize,
    held: Held,
    /// The nodes whose functions are new.
    watched: BTreeMap<usize, Conduct>,
}

#[derive(Default)]
struct Conduct {
    counts: Counts,
    first_error: Option<String>,
}

impl Probation {
    pub fn new(
        watched: impl Iterator<Item = usize>,
        first_epoch: u64,
        subtasks: usize,
        length: Option<Duration>,
    ) -> Self {
        let held = Held { started: Instant::now(), pause: Duration::ZERO, records: 0 };
        Self {
            first_epoch,
            length,
            starting: subtasks,
            held,
            watched: watched.map(|node| (node, Conduct::default())).collect(),
        }
    }

    pub fn started(&mut self, pause: Duration) {
        self.starting = self.starting.saturating_sub(1);
        self.held = Held { started: Instant::now(), pause: pause.max(self.held.pause), ..self.held };
    }

    pub fn worked(&mut self, epoch: u64, nodes: &[(usize, Counts, Levels)]) {
        for (node, counts, _) in nodes.iter().filter(|_| epoch >= self.first_epoch) {
            if let Some(conduct) = self.watched.get_mut(node) {
                conduct.counts += *counts;
                self.held.records = self.held.records.max(conduct.counts.records_in);
            }
        }
    }

    pub fn rejected(&mut self, node: usize, why: String) {
        self.watched.get_mut(&node).into_iter().for_each(|conduct| conduct.first_error = Some(why.clone()));
    }

    /// When to take its checkpoint, once that is known.
    pub fn due(&self) -> Option<Instant> {
        let is_idle = self.held.records == 0 && !self.watched.is_empty();
        let length = self.length.unwrap_or(if is_idle { IDLE_TRIAL } else { TRIAL });
        (self.starting == 0).then(|| self.held.started + length)
    }

    /// Refuses code that has got by only because its step sets bad records aside.
    pub fn judge(&self, plan: &Plan) -> Result<Held> {
        let is_useless = |counts: &Counts| counts.records_in > 0 && counts.errors >= counts.records_in;
        let Some((&node, conduct)) = self.watched.iter().find(|(_, it)| is_useless(&it.counts)) else {
            return Ok(self.held);
        };
        let step = &plan.steps[plan.nodes[node].step];
        let report =
            Report::failed(format!("step `{}` failed on every record that it was given", step.name)).at(&step.place);
        Err(conduct.first_error.iter().fold(report, |report, why| report.detail(why)))
    }
}
