//! A server that starts before a job's storage is back, as after a power cut, waits for it and does not fail the job.

use std::sync::Arc;
use std::time::Duration;

use weir_record::{Blame, Report, threads};

use super::Job;
use crate::catalog::Course;
use crate::problem::{Outcome, Problem};

const TICK: Duration = Duration::from_millis(200);

impl Job {
    /// Why its checkpoints cannot be read for now, if it needs them to go on.
    fn outage(&self) -> Option<Report> {
        let record = self.record();
        let is_needed = record.course == Course::Running || record.pending.is_some();
        let fault = is_needed.then(|| self.point_at_latest().and_then(|()| self.newest()).err()).flatten()?.report;
        (fault.blame() == Blame::Temporary).then_some(fault)
    }

    /// Takes it up now, or else on a thread of its own once its storage answers. It can be cancelled meanwhile.
    pub(super) fn take_up_when_possible(self: &Arc<Self>) -> Outcome<()> {
        let Some(fault) = self.outage() else { return self.take_up() };
        self.say(&format!("waiting for its storage: {}", fault.message()));
        let job = self.clone();
        let wait = move || {
            let _turn = job.turn()?;
            while !job.status().is_closed {
                if job.outage().is_none() {
                    return job.take_up();
                }
                std::thread::sleep(TICK);
            }
            Ok(())
        };
        let job = self.clone();
        threads::spawn("outage", move || wait().unwrap_or_else(|problem| job.say(problem.report.message())))
            .map_err(Problem::of_server)
    }
}
