//! Which columns anything downstream reads, so that sources and exchanges can skip the others.

use weir_record::FieldPath;

use crate::{Aggregate, Column, Contents, Fold, Function, Node, OnError, Operation, Plan, Port, Route, Side};

/// Fills in `needed` on every node and edge, from the sinks backwards.
pub(crate) fn mark(plan: &mut Plan) {
    for node in &mut plan.nodes {
        node.needed = vec![false; node.output.fields.len()];
    }
    for (at, incoming) in plan.incoming().into_iter().enumerate().rev() {
        let node = &mut plan.nodes[at];
        let sets_aside = plan.steps[node.step].on_error != OnError::Fail && node.operation.can_reject();
        // Which records a source sets aside must not depend on what later steps happen to read. And what a socket has
        // read ahead cannot be read again when new code needs more of it.
        if let Operation::Source(source, _) = &node.operation
            && (sets_aside || (source.can_reopen() && !source.can_replay()))
        {
            node.needed.fill(true);
        }
        let needed = [Side::Left, Side::Right].map(|side| {
            let (columns, visible) = node.side(side);
            let mut needed = vec![false; columns.fields.len()];
            needed[..visible].fill(sets_aside || node.operation.can_have_late());
            columns_read(node, side).into_iter().for_each(|column| needed[column] = true);
            needed
        });
        for edge in incoming {
            let edge = &mut plan.edges[edge];
            let needed = &needed[edge.side as usize];
            edge.needed = needed.clone();
            if edge.port == Port::Main {
                let sender = &mut plan.nodes[edge.from].needed;
                set(needed).chain(columns_routed(&edge.route)).for_each(|column| sender[column] = true);
            }
        }
    }
}

fn set(flags: &[bool]) -> impl Iterator<Item = usize> {
    flags.iter().enumerate().filter(|(_, flag)| **flag).map(|(at, _)| at)
}

/// The columns of one side that a node reads itself, or passes on to a reader.
fn columns_read(node: &Node, side: Side) -> Vec<usize> {
    let (passed_on, whole) = (set(&node.needed), 0..node.side(side).1);
    let mut columns: Vec<_> = match &node.operation {
        _ if side == Side::Right && node.right.is_none() => Vec::new(),
        Operation::Source(..) | Operation::Sink(_) | Operation::IntervalJoin(_) | Operation::LateLetters => {
            whole.collect()
        }
        Operation::Transform { function, layout, .. } => kept(passed_on, layout).chain(arguments(function)).collect(),
        Operation::Filter(function) => passed_on.chain(arguments(function)).collect(),
        Operation::Deliver(function) => arguments(function).collect(),
        Operation::Select(fields) => passed_on.map(|output| fields[output].column()).collect(),
        Operation::AssignTime(time) => passed_on.chain([time.field.column()]).collect(),
        Operation::Fold { fold, .. } => folded(fold, node),
        Operation::Window(windowed) => {
            let contents = match &windowed.contents {
                Contents::Fold { fold, .. } => folded(fold, node),
                Contents::Collect { function, .. } => arguments(function).collect(),
                Contents::Join { .. } => whole.collect(),
            };
            contents.into_iter().chain(windowed.gap_field(side).map(FieldPath::column)).collect()
        }
        Operation::Process(process) => match (side, &process.right) {
            (Side::Right, Some(right)) => right.binding.columns().collect(),
            _ => kept(passed_on, &process.layout).chain(arguments(&process.function)).collect(),
        },
    };
    columns.extend(node.operation.key(side).unwrap_or_default().iter().map(FieldPath::column));
    columns
}

/// The input columns that become these output columns.
fn kept(outputs: impl Iterator<Item = usize>, layout: &[Column]) -> impl Iterator<Item = usize> {
    outputs.filter_map(|output| match layout[output] {
        Column::Kept(column) => Some(column),
        Column::Result(_) => None,
    })
}

fn folded(fold: &Fold, node: &Node) -> Vec<usize> {
    match fold {
        Fold::Reduce(function) => arguments(function).collect(),
        // State holds whole records, whatever is read of them today.
        Fold::Sum(_) | Fold::Extreme(..) | Fold::ExtremeBy(..) => (0..node.visible).collect(),
        Fold::Aggregate(all) => all.iter().filter_map(Aggregate::field).map(FieldPath::column).collect(),
    }
}

fn arguments(function: &Function) -> impl Iterator<Item = usize> {
    function.binding.columns().map(|column| function.reads.as_ref().map_or(column, |reads| reads[column].column()))
}

fn columns_routed(route: &Route) -> Vec<usize> {
    match route {
        Route::Hash(fields) => fields.iter().map(FieldPath::column).collect(),
        Route::Range { field, .. } => vec![field.column()],
        Route::Column(column) => vec![*column],
        Route::Forward | Route::Rebalance | Route::Rescale | Route::Shuffle | Route::Broadcast | Route::Global => {
            Vec::new()
        }
    }
}
