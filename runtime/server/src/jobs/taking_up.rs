//! Going on with a job where the last server process left it, which may have been on another machine.

use std::sync::Arc;

use weir_checkpoint::Phase;
use weir_record::Report;

use super::Job;
use super::draft::lacking_variables;
use crate::catalog::{Course, Revision};
use crate::problem::Outcome;

impl Job {
    pub(super) fn take_up(self: &Arc<Self>) -> Outcome<()> {
        if let Err(problem) = self.settle_with_predecessor() {
            return self.conclude(Course::Failed, None, Some(&problem.report));
        }
        self.sweep_savepoints();
        let record = self.record();
        if record.course != Course::Running {
            return Ok(());
        }
        let newest = self.newest().ok().flatten().map(|newest| newest.manifest);
        let own = newest.filter(|newest| newest.revision.as_ref() == Some(&record.current.label));
        match self.host.catalog.lost_variables(&record.current) {
            _ if own.is_some_and(|own| own.phase == Phase::Finished) => self.conclude(Course::Finished, None, None),
            [] => self.resume(),
            lost => self.conclude(Course::Stopped, None, Some(&lacking_variables(&self.name, lost))),
        }
    }

    fn settle_with_predecessor(&self) -> Outcome<()> {
        let record = self.record();
        self.point_at_latest()?;
        if self.host.settings.storage.is_some() && (record.course == Course::Running || record.pending.is_some()) {
            // The last server may be alive, and must not make a change hold once that has been settled.
            let may_take = || self.host.catalog.require_own().map_err(|problem| problem.report);
            weir_control::take_over(&self.host.state_dir(&self.name), &self.host.wide_fence, may_take)?;
        }
        self.settle(Some(&Report::failed("the server ended before the change had held")))?;
        self.point_at(&self.record().current)
    }

    pub(super) fn point_at_latest(&self) -> Outcome<()> {
        let record = self.record();
        self.point_at(record.revisions().last().unwrap_or(&record.current))
    }

    /// Has the state folder, which may be new, say where a revision keeps its checkpoints.
    fn point_at(&self, revision: &Revision) -> Outcome<()> {
        let Some(shared) = self.host.shared_checkpoints(&self.name, revision.job_id()) else { return Ok(()) };
        let folder = revision.checkpoints.as_ref().unwrap_or(&shared);
        Ok(weir_control::remember_checkpoint_folder(&self.host.state_dir(&self.name), folder)?)
    }
}
