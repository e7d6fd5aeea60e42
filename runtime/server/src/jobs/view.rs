//! A job as the API shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_connectors::folder_identity;
use weir_control::{CheckpointSummary, StepSummary, Summary};
use weir_plan::{Operation, Plan};

use super::Job;
use crate::model::{self, Checkpoint, Checkpoints, Step};
use crate::show_time;

/// A plan, with what is shown of it.
pub(super) struct Deployed {
    pub plan: Plan,
    /// By step.
    pub paths: BTreeMap<String, String>,
}

impl Deployed {
    pub fn of(plan: &Plan) -> Arc<Self> {
        let path = |step: &weir_plan::Step| {
            let path = match &plan.nodes[step.node].operation {
                Operation::Source(source, _) => source.searched_path()?,
                Operation::Sink(sink) => sink.folder()?.into(),
                _ => return None,
            };
            Some((step.identity.clone(), folder_identity(&path).display().to_string()))
        };
        Arc::new(Self { plan: plan.clone(), paths: plan.steps.iter().filter_map(path).collect() })
    }
}

fn steps(plan: &Plan, summary: &Summary) -> Vec<Step> {
    let idle = StepSummary::default();
    plan.steps
        .iter()
        .enumerate()
        .map(|(at, planned)| step(plan, planned, summary.steps.get(at).unwrap_or(&idle)))
        .collect()
}

fn step(plan: &Plan, planned: &weir_plan::Step, own: &StepSummary) -> Step {
    Step {
        id: planned.identity.clone(),
        parallelism: plan.nodes[planned.node].parallelism,
        records_in: own.records_in,
        records_out: own.records_out,
        errors: own.errors,
        late: own.tally.late,
        dead_letters: own.dead_letters.clone().or(own.late_letters.clone()),
        busy_seconds: own.busy_seconds,
        function_seconds: own.function_seconds,
        backpressure_seconds: own.blocked_seconds,
        watermark: own.watermark,
        state_entries: own.state_entries,
        state_bytes: own.state_bytes,
        waiting: own.waiting.clone(),
        lag: own.lag,
        tombstones: own.tally.tombstones,
        held_by: own.held_by.clone().map(|it| model::HeldBy { split: it.split, seconds: it.seconds }),
        unpublished_bytes: own.unpublished_bytes,
    }
}

fn checkpoint(CheckpointSummary { number, time, seconds, bytes }: CheckpointSummary) -> Checkpoint {
    Checkpoint { number, time: show_time(time), seconds, bytes }
}

impl Job {
    /// Only if it `is_whole` does it have what may be large.
    pub fn view(&self, is_whole: bool) -> model::Job {
        let status = self.status();
        let (record, life, deployed, summary) =
            (&status.record, status.life.as_ref(), status.deployed.as_ref(), &status.summary);
        let whole = Some(record).filter(|_| is_whole);
        let amended = whole.iter().flat_map(|record| &record.current.code.steps);
        model::Job {
            name: self.name.clone(),
            state: status.state(),
            waiting: life.and_then(|life| life.waiting.clone()),
            modules: record.current.code.shown(),
            steps: deployed.map(|deployed| steps(&deployed.plan, summary)).unwrap_or_default(),
            checkpoints: Checkpoints { completed: summary.checkpoints, last: summary.last_checkpoint.map(checkpoint) },
            error: life.map_or(record.error.clone(), |life| life.fault.clone()),
            records: summary.records,
            restarts: status.restarts,
            paths: deployed.map(|deployed| deployed.paths.clone()).unwrap_or_default(),
            notes: deployed.map(|deployed| deployed.plan.notes.clone()).unwrap_or_default(),
            job: whole.map(|record| record.current.text.clone()),
            lost_variables: whole.map(|it| self.host.catalog.lost_variables(&it.current).into()).unwrap_or_default(),
            config: amended.filter_map(|(step, own)| Some((step.clone(), own.config.clone()?))).collect(),
            history: whole.map(|record| record.history.clone()).unwrap_or_default(),
        }
    }
}
