//! How each source is read, which depends on what lies downstream of it.

use std::collections::HashMap;
use std::time::Duration;

use crate::{JobFile, Operation, Plan, Reading, Route, Side};

/// What a node is, or feeds.
#[derive(Clone, Copy, Default)]
struct Downstream {
    idle_timeout: Option<Duration>,
    /// The last chain in which event time is assigned.
    assigning_chain: Option<usize>,
    untimed_broadcast: bool,
}

/// Fills in [`Plan::readings`], once chains and timed edges are settled.
pub(crate) fn assign(plan: &mut Plan, job: &JobFile) {
    let (downstream, groups) = (look_downstream(plan, job), timed_groups(plan));
    let mut numbers = HashMap::new();
    for (at, node) in plan.nodes.iter().enumerate() {
        let Operation::Source(source, _) = &node.operation else { continue };
        let Downstream { idle_timeout, assigning_chain, untimed_broadcast: goes_first } = downstream[at];
        let assigners = (at..plan.nodes.len()).filter(|&other| {
            plan.nodes[other].chain == node.chain && matches!(plan.nodes[other].operation, Operation::AssignTime(_))
        });
        // Of several, one whose watermarks are used is the better guide.
        let paced_by = assigners.min_by_key(|&assigner| groups[assigner].is_none());
        let next = numbers.len();
        let alignment = paced_by.and_then(|pacer| groups[pacer]).map(|group| *numbers.entry(group).or_insert(next));
        plan.readings.insert(at, Reading { paced_by, alignment, idle_timeout, goes_first });
        if assigning_chain > Some(node.chain) && (source.is_partitioned() || source.splits().len() > 1) {
            let fact = "its splits are not aligned, since `event_time` is outside its chain";
            plan.notes.push(plan.steps[node.step].note(&format!("{fact}; one that runs ahead makes state grow")));
        }
    }
    if plan.readings.values().all(|reading| reading.goes_first) {
        let fact = "a broadcast input cannot be read first, since every source feeds one";
        plan.notes.push(format!("{fact}; records may come before the broadcast records that they need"));
    }
}

fn look_downstream(plan: &Plan, job: &JobFile) -> Vec<Downstream> {
    let own = plan.nodes.iter().map(|node| match (&node.operation, &job.steps[node.step].event_time) {
        (Operation::AssignTime(_), Some(spec)) => {
            Downstream { idle_timeout: spec.idle_timeout, assigning_chain: Some(node.chain), untimed_broadcast: false }
        }
        _ => Downstream::default(),
    });
    let mut all: Vec<_> = own.collect();
    for edge in plan.edges.iter().rev() {
        let (below, above) = (all[edge.to], &mut all[edge.from]);
        above.idle_timeout = above.idle_timeout.into_iter().chain(below.idle_timeout).min();
        above.assigning_chain = above.assigning_chain.max(below.assigning_chain);
        above.untimed_broadcast |=
            below.untimed_broadcast || (edge.side == Side::Right && edge.route == Route::Broadcast && !edge.timed);
    }
    all
}

/// For each node on a timed edge, a number that it shares with all that such edges connect it to.
fn timed_groups(plan: &Plan) -> Vec<Option<usize>> {
    let mut neighbours = vec![Vec::new(); plan.nodes.len()];
    for edge in plan.edges.iter().filter(|edge| edge.timed) {
        neighbours[edge.from].push(edge.to);
        neighbours[edge.to].push(edge.from);
    }
    let mut groups = vec![None; plan.nodes.len()];
    for first in 0..groups.len() {
        let mut reached = std::mem::take(&mut neighbours[first]);
        while let Some(node) = reached.pop() {
            groups[node] = Some(first);
            reached.append(&mut neighbours[node]);
        }
    }
    groups
}
