//! Whether a fault is worth another attempt, and how long to wait before it.

use std::time::Duration;

use weir_plan::{Operation, Plan, Restarts};
use weir_record::{Blame, Report, Result};

/// An attempt that ran for this long and took a checkpoint has got over the fault before it, even if the same comes again.
const RECOVERED: Duration = Duration::from_secs(60);

pub struct Backoff {
    restarts: Restarts,
    /// The restarts since the job last got over a fault.
    in_a_row: u32,
    last: Option<Report>,
}

/// What an attempt that failed had done.
#[derive(Clone, Copy)]
pub struct Fate {
    pub lived: Duration,
    pub has_checkpointed: bool,
}

impl Backoff {
    pub fn new(plan: &Plan) -> Self {
        let is_final =
            |operation: &Operation| matches!(operation, Operation::Source(source, _) if !source.can_reopen());
        let can_restart =
            plan.recovery.checkpoints.is_some() && !plan.nodes.iter().any(|node| is_final(&node.operation));
        let attempts = if can_restart { plan.recovery.restarts.attempts } else { 0 };
        Self { restarts: Restarts { attempts, ..plan.recovery.restarts }, in_a_row: 0, last: None }
    }

    /// How long to wait before the next attempt, or else the report that ends the job.
    pub fn after(&mut self, fault: &Report, fate: Fate) -> Result<Duration> {
        match fault.blame() {
            Blame::Temporary => {}
            Blame::Unreachable if self.last.is_some() => {}
            _ => return Err(fault.clone()),
        }
        let is_same = self.last.replace(fault.clone()).is_some_and(|last| last == *fault);
        if fate.has_checkpointed && (!is_same || fate.lived >= RECOVERED) {
            self.in_a_row = 0;
        }
        match self.in_a_row {
            0 if self.restarts.attempts == 0 => Err(fault.clone()),
            all if all >= self.restarts.attempts => {
                Err(fault.clone().detail(format!("the job has been restarted {all} times in a row, and gives up")))
            }
            earlier => {
                self.in_a_row += 1;
                Ok(self.restarts.delay.saturating_mul(1 << earlier.min(30)).min(self.restarts.max_delay))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_until_the_job_gets_over_a_fault_and_the_same_fault_ends_it() {
        let restarts = Restarts { attempts: 3, delay: Duration::from_secs(1), max_delay: Duration::from_secs(3) };
        let mut backoff = Backoff { restarts, in_a_row: 0, last: None };
        let mut after = |fault: Report, has_checkpointed| {
            backoff.after(&fault, Fate { lived: Duration::ZERO, has_checkpointed }).ok().map(|wait| wait.as_secs())
        };
        let refused = || Report::new(Blame::Unreachable, "refused");
        assert_eq!([after(Report::failed("bad"), true), after(refused(), false)], [None, None]);
        assert_eq!([after(Report::temporary("a"), false), after(refused(), false)], [Some(1), Some(2)]);
        assert_eq!([(); 4].map(|()| after(Report::temporary("b"), true)), [Some(1), Some(2), Some(3), None]);
    }
}
