//! Which streams have event time, and which edges must carry it. Times and watermarks cost something to send, so they
//! travel only towards a node that uses them.

use weir_record::{Report, Result};

use crate::wiring::Tap;
use crate::{Domain, Node, Operation, Plan, Port, Side};

/// From sources' subtasks to those of one `event_time`, which keeps a watermark for each.
const MAX_WAYS: usize = 1_000_000;

/// Whether the union of `taps` has event time. `timed` says so for the results of each earlier node.
pub(crate) fn has_time(taps: &[Tap], timed: &[bool]) -> bool {
    !taps.is_empty() && taps.iter().all(|tap| tap.port != Port::Errors && timed[tap.node])
}

/// Whether an operation's results have event time, given whether its left or only input has.
pub(crate) fn emits_time(operation: &Operation, input: bool) -> bool {
    match operation {
        Operation::Source(..) | Operation::Sink(_) | Operation::Deliver(_) | Operation::LateLetters => false,
        Operation::AssignTime(_) | Operation::IntervalJoin(_) => true,
        Operation::Window(windowed) => input && windowed.domain == Domain::Event,
        Operation::Process(process) => process.timed,
        Operation::Transform { .. } | Operation::Filter(_) | Operation::Select(_) | Operation::Fold { .. } => input,
    }
}

fn uses_time(operation: &Operation) -> bool {
    match operation {
        Operation::Fold { ttl: Some(ttl), .. } => ttl.domain == Domain::Event,
        Operation::Process(process) => process.timed,
        Operation::Sink(sink) => sink.uses_event_time(),
        other => other.can_have_late(),
    }
}

/// For each node, whether its results have event time, used or not.
pub(crate) fn timed_nodes(plan: &Plan) -> Vec<bool> {
    let mut timed = Vec::new();
    for (node, incoming) in plan.nodes.iter().zip(plan.incoming()) {
        let left = incoming.into_iter().map(|edge| &plan.edges[edge]).filter(|edge| edge.side == Side::Left);
        let taps: Vec<_> = left.map(|edge| Tap { node: edge.from, port: edge.port }).collect();
        timed.push(emits_time(&node.operation, has_time(&taps, &timed)));
    }
    timed
}

/// Fills in `keeps_splits`, and clears `timed` where nothing uses the time, from the sinks backwards.
pub(crate) fn mark(plan: &mut Plan) {
    let mut uses: Vec<_> = plan.nodes.iter().map(|node| uses_time(&node.operation)).collect();
    let mut assigns: Vec<_> =
        plan.nodes.iter().map(|node| matches!(node.operation, Operation::AssignTime(_))).collect();
    // Edges are in the order of their receivers, so a receiver's own edges out are settled first.
    for edge in plan.edges.iter_mut().rev() {
        edge.timed &= uses[edge.to];
        edge.keeps_splits = assigns[edge.to];
        uses[edge.from] |= edge.timed;
        assigns[edge.from] |= edge.keeps_splits;
    }
}

/// Each exchange before an `event_time` multiplies the ways by which a split's records reach it. Call [`mark`] first.
pub(crate) fn check_ways(plan: &Plan) -> Result<()> {
    let own = |node: &Node| if matches!(node.operation, Operation::Source(..)) { node.parallelism } else { 0 };
    let mut ways = Vec::from_iter(plan.nodes.iter().map(own));
    for edge in plan.edges.iter().filter(|edge| edge.keeps_splits) {
        let [sender, receiver] = [edge.from, edge.to].map(|node| &plan.nodes[node]);
        ways[edge.to] += ways[edge.from] * edge.route.reach(0, sender.parallelism, receiver.parallelism).len();
        if ways[edge.to] > MAX_WAYS {
            return Err(Report::invalid(format!("records can reach an `event_time` by more than {MAX_WAYS} ways"))
                .at(&plan.steps[receiver.step].place)
                .help("put `event_time` in the source, or before the steps that partition or unite the stream"));
        }
    }
    Ok(())
}
