//! Adds up what subtasks report, by epoch, so that work which a restart repeats counts once.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use weir_connectors::Split;
use weir_dataflow::{Counts, Levels};
use weir_plan::{OnError, Operation, Plan, Step};
use weir_record::MAX_TIME;

use crate::standings::Standings;
use crate::{CheckpointSummary, StepSummary, SubtaskSummary, Summary};

const RECENT_CHECKPOINTS: usize = 50;

/// A node, and one of its subtasks.
type Subtask = (usize, usize);

pub(crate) struct Totals {
    started: Instant,
    input_size: Option<u64>,
    /// By node and subtask. The counts are those that a checkpoint has.
    committed: Vec<Vec<SubtaskSummary>>,
    /// By epoch.
    open: BTreeMap<(u64, Subtask), Counts>,
    checkpoints: u64,
    slowest_checkpoint: Duration,
    recent_checkpoints: VecDeque<CheckpointSummary>,
    pub standings: Standings,
}

/// The size of all of a job's input, if it is known.
fn input_size(plan: &Plan) -> Option<u64> {
    let splits = plan.nodes.iter().flat_map(|node| match &node.operation {
        Operation::Source(source, _) if source.is_partitioned() || source.watcher().is_some() => {
            vec![Split { name: String::new(), size: None }]
        }
        Operation::Source(source, _) => source.splits(),
        _ => Vec::new(),
    });
    splits.into_iter().try_fold(0, |total: u64, split| total.checked_add(split.size?))
}

impl Totals {
    pub fn new(plan: &Plan) -> Self {
        Self {
            started: Instant::now(),
            input_size: input_size(plan),
            committed: plan.nodes.iter().map(|node| vec![SubtaskSummary::default(); node.parallelism]).collect(),
            open: BTreeMap::new(),
            checkpoints: 0,
            slowest_checkpoint: Duration::ZERO,
            recent_checkpoints: VecDeque::new(),
            standings: Standings::default(),
        }
    }

    pub fn add(&mut self, epoch: u64, subtask: usize, nodes: &[(usize, Counts, Levels)]) {
        for &(node, counts, levels) in nodes {
            if let Some(own) = self.committed.get_mut(node).and_then(|subtasks| subtasks.get_mut(subtask)) {
                own.levels = levels;
                *self.open.entry((epoch, (node, subtask))).or_default() += counts;
            }
        }
    }

    /// All up to `epoch` is in a checkpoint, which `took` so long.
    pub fn commit(&mut self, epoch: u64, took: Duration) {
        let later = self.open.split_off(&(epoch + 1, (0, 0)));
        for ((_, (node, subtask)), counts) in std::mem::replace(&mut self.open, later) {
            self.committed[node][subtask].counts += counts;
        }
        (self.checkpoints, self.slowest_checkpoint) = (self.checkpoints + 1, self.slowest_checkpoint.max(took));
    }

    /// A checkpoint is durable.
    pub fn add_checkpoint(&mut self, checkpoint: CheckpointSummary) {
        self.recent_checkpoints.drain(..(self.recent_checkpoints.len() + 1).saturating_sub(RECENT_CHECKPOINTS));
        self.recent_checkpoints.push_back(checkpoint);
    }

    /// How many records a node has taken in since the last checkpoint.
    pub fn uncommitted(&self, node: usize) -> u64 {
        self.open.iter().filter(|((_, (own, _)), _)| *own == node).map(|(_, counts)| counts.records_in).sum()
    }

    /// Goes back to the last checkpoint. Sources will say again how far they are.
    pub fn rewind(&mut self) {
        self.open.clear();
        self.standings.rewind();
        self.committed.iter_mut().flatten().for_each(|own| own.counts.progress = 0);
    }

    pub fn summary(&self, plan: &Plan) -> Summary {
        let mut nodes = self.committed.clone();
        self.open.iter().for_each(|(&(_, (node, subtask)), &counts)| nodes[node][subtask].counts += counts);
        let sources = plan.nodes.iter().zip(&nodes).filter(|(node, _)| matches!(node.operation, Operation::Source(..)));
        let read = sum(sources.flat_map(|(_, subtasks)| subtasks));
        let mut holders = self.standings.holders(plan);
        let steps = plan.steps.iter().zip(by_step(plan, &nodes)).map(|(step, subtasks)| {
            let mut own =
                StepSummary { held_by: holders[plan.last_node(step)].take(), ..of_step(plan, step, subtasks) };
            self.standings.complete(step.node, &mut own);
            if let (OnError::SetAside { folder, .. }, 1..) = (&step.on_error, own.errors) {
                own.dead_letters.clone_from(folder);
            }
            own
        });
        let has_checkpoints = plan.recovery.checkpoints.is_some();
        let recent_checkpoints = Vec::from_iter(self.recent_checkpoints.iter().copied().filter(|_| has_checkpoints));
        let share = |size| if size == 0 { 1.0 } else { (read.progress as f64 / size as f64).min(1.0) };
        Summary {
            seconds: self.started.elapsed().as_secs_f64(),
            records: read.records_in,
            done: self.input_size.map(share),
            checkpoints: if has_checkpoints { self.checkpoints } else { 0 },
            slowest_checkpoint_seconds: self.slowest_checkpoint.as_secs_f64(),
            last_checkpoint: recent_checkpoints.last().copied(),
            recent_checkpoints,
            steps: steps.collect(),
        }
    }
}

fn sum<'a>(subtasks: impl IntoIterator<Item = &'a SubtaskSummary>) -> Counts {
    let mut total = Counts::default();
    subtasks.into_iter().for_each(|own| total += own.counts);
    total
}

/// Merges the nodes of each step, subtask by subtask.
fn by_step(plan: &Plan, nodes: &[Vec<SubtaskSummary>]) -> Vec<Vec<SubtaskSummary>> {
    let mut steps = vec![Vec::<SubtaskSummary>::new(); plan.steps.len()];
    for (at, (node, subtasks)) in plan.nodes.iter().zip(nodes).enumerate() {
        let (step, merged) = (&plan.steps[node.step], &mut steps[node.step]);
        merged.resize(merged.len().max(subtasks.len()), SubtaskSummary::default());
        for (merged, &SubtaskSummary { mut counts, levels }) in merged.iter_mut().zip(subtasks) {
            if at == step.node {
                merged.levels = Levels { watermark: None, ..levels };
            } else {
                // A record that a key selector or partitioner rejects never reaches the step's own node.
                (counts.records_in, counts.blocked) = (counts.errors * u64::from(at < step.node), 0);
            }
            if at == plan.last_node(step) {
                merged.levels.watermark = levels.watermark.filter(|time| (-MAX_TIME..=MAX_TIME).contains(time));
            } else {
                counts.records_out = 0;
            }
            merged.counts += counts;
        }
    }
    steps
}

fn of_step(plan: &Plan, step: &Step, subtasks: Vec<SubtaskSummary>) -> StepSummary {
    let (total, levels) = (sum(&subtasks), || subtasks.iter().map(|own| own.levels));
    let seconds = |nanoseconds| Duration::from_nanos(nanoseconds).as_secs_f64();
    StepSummary {
        name: step.name.clone(),
        node: step.node,
        parallelism: plan.nodes[step.node].parallelism,
        records_in: total.records_in,
        records_out: total.records_out,
        errors: total.errors,
        tally: total.tally,
        late_letters: step.late_folder.clone().filter(|_| total.tally.late > 0),
        busy_seconds: seconds(total.busy),
        function_seconds: seconds(total.in_function),
        blocked_seconds: seconds(total.blocked),
        watermark: levels().filter_map(|own| own.watermark).min(),
        state_entries: levels().map(|own| own.stored).sum(),
        state_bytes: levels().map(|own| own.stored_bytes).sum(),
        is_offloaded: plan.nodes[step.node].operation.is_offloaded(),
        subtasks,
        ..StepSummary::default()
    }
}
