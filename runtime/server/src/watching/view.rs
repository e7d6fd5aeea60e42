//! What a job's plan and totals come to in the API.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_connectors::folder_identity;
use weir_control::{CheckpointSummary, StepSummary, SubtaskSummary};
use weir_dataflow::Output;
use weir_plan::{Inflow, Operation, Plan, Port, Sketch};
use weir_record::{Report, nearest};

use super::trend::{Trend, overall};
use crate::model::{Checkpoint, Checkpoints, HeldBy, Input, Job, Pace, State, Step, Subtask};
use crate::problem::{Outcome, Problem};
use crate::show_time;

/// How many rates a job has in a list.
const LISTED_RATES: usize = 60;

/// A plan, with what is shown of it.
pub struct Deployed {
    pub plan: Plan,
    paths: BTreeMap<String, String>,
    sketches: Vec<Sketch>,
}

/// Where a plan's sources and sinks have their files, by step.
pub fn paths(plan: &Plan) -> BTreeMap<String, String> {
    let path = |step: &weir_plan::Step| {
        let path = match &plan.nodes[step.node].operation {
            Operation::Source(source, _) => source.searched_path()?,
            Operation::Sink(sink) => sink.folder()?.into(),
            _ => return None,
        };
        Some((step.identity.clone(), folder_identity(&path).display().to_string()))
    };
    plan.steps.iter().filter_map(path).collect()
}

impl Deployed {
    pub fn of(plan: &Plan) -> Arc<Self> {
        Arc::new(Self { plan: plan.clone(), paths: paths(plan), sketches: plan.sketches() })
    }

    /// The output of this name; with none, the last step's.
    pub fn output(&self, name: Option<&str>) -> Outcome<Output> {
        let Some(name) = name else { return Ok((self.sketches.len().saturating_sub(1), Port::Main)) };
        let all = || {
            let steps = self.sketches.iter().enumerate();
            steps.flat_map(|(step, sketch)| sketch.outputs.iter().map(move |(name, port)| (&name[..], (step, *port))))
        };
        all().find(|(own, _)| *own == name).map(|(_, output)| output).ok_or_else(|| {
            let near = nearest(name, all().map(|(name, _)| name));
            let help = near.map_or("`weir job show` lists its steps".into(), |near| format!("did you mean `{near}`?"));
            let report = Report::invalid(format!("job `{}` has no step or output `{name}`", self.plan.name));
            Problem::not_found(report.help(help))
        })
    }

    fn step(&self, at: usize, own: &StepSummary, paces: &[Pace], is_whole: bool) -> Step {
        let (steps, sketch) = (&self.plan.steps, &self.sketches[at]);
        let (node, whole) = (&self.plan.nodes[steps[at].node], Some(sketch).filter(|_| is_whole).into_iter());
        let input = |Inflow { step, output, partitioner }: &Inflow| Input {
            step: steps[*step].identity.clone(),
            output: output.clone(),
            partitioner: partitioner.clone(),
        };
        let subtasks = (0..if is_whole { node.parallelism } else { 0 }).map(|worker| {
            subtask(
                own.subtasks.get(worker).copied().unwrap_or_default(),
                paces.get(worker).copied().unwrap_or_default(),
            )
        });
        Step {
            id: steps[at].identity.clone(),
            verb: sketch.verb.clone(),
            chain: node.chain + 1,
            parallelism: node.parallelism,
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
            held_by: own.held_by.clone().map(held_by),
            unpublished_bytes: own.unpublished_bytes,
            pace: overall(paces),
            inputs: whole.clone().flat_map(|it| &it.inputs).map(input).collect(),
            outputs: whole.clone().flat_map(|it| &it.outputs).map(|(name, _)| name.clone()).collect(),
            facts: whole.flat_map(|it| &it.facts).map(|(label, text)| [label.to_string(), text.clone()]).collect(),
            subtasks: subtasks.collect(),
        }
    }
}

fn subtask(SubtaskSummary { counts, levels }: SubtaskSummary, pace: Pace) -> Subtask {
    Subtask {
        records_in: counts.records_in,
        records_out: counts.records_out,
        errors: counts.errors,
        late: counts.tally.late,
        watermark: levels.watermark,
        state_entries: levels.stored,
        state_bytes: levels.stored_bytes,
        pace,
    }
}

fn held_by(weir_control::HeldBy { source, split, silent_seconds }: weir_control::HeldBy) -> HeldBy {
    HeldBy { source, split, silent_seconds }
}

fn checkpoint(&CheckpointSummary { number, time, seconds, bytes }: &CheckpointSummary) -> Checkpoint {
    Checkpoint { number, time: show_time(time), seconds, bytes }
}

impl Trend {
    /// All of a job that its plan and its totals tell. Only if it `is_whole` does it have what may be large.
    pub fn view(&self, state: State, deployed: Option<&Deployed>, is_whole: bool) -> Job {
        let (summary, idle, is_running) = (&self.summary, StepSummary::default(), state == State::Running);
        let paces = if is_running { self.paces() } else { Vec::new() };
        let steps = Vec::from_iter(deployed.iter().flat_map(|deployed| {
            let paces = |at| paces.get(at).map_or(&[][..], Vec::as_slice);
            let step = |at| deployed.step(at, summary.steps.get(at).unwrap_or(&idle), paces(at), is_whole);
            Vec::from_iter((0..deployed.sketches.len()).map(step))
        }));
        let left_out = if is_whole { 0 } else { self.rates.len().saturating_sub(LISTED_RATES) };
        Job {
            state,
            checkpoints: Checkpoints {
                is_off: deployed.is_some_and(|deployed| deployed.plan.recovery.checkpoints.is_none()),
                completed: summary.checkpoints,
                last: summary.last_checkpoint.as_ref().map(checkpoint),
                recent: summary.recent_checkpoints.iter().filter(|_| is_whole).map(checkpoint).collect(),
            },
            records: summary.records,
            rate: if is_running { self.rate() } else { 0.0 },
            rates: self.rates.range(left_out..).copied().collect(),
            done: summary.done,
            bottleneck: self.bottleneck(&paces).filter(|_| is_running).and_then(|at| Some(steps.get(at)?.id.clone())),
            steps,
            paths: deployed.map(|deployed| deployed.paths.clone()).unwrap_or_default(),
            notes: deployed.map(|deployed| deployed.plan.notes.clone()).unwrap_or_default(),
            ..Job::default()
        }
    }
}
