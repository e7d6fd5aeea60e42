//! Chains: trees of nodes that hand batches straight to each other, on one thread.

use crate::{JobFile, Operation, Plan, Route};

/// A step's `chain`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Chaining {
    /// It joins its input's chain, and may be joined.
    #[default]
    Auto,
    /// It starts a chain, which may be joined.
    New,
    /// It stands alone.
    Never,
}

impl Chaining {
    pub(crate) const NAMES: [(&str, Self); 3] = [("auto", Self::Auto), ("new", Self::New), ("never", Self::Never)];
}

/// Puts each node in a chain.
pub(crate) fn assign(plan: &mut Plan, job: &JobFile) {
    // These are part of the verb before them, and no setting parts them from it.
    let is_attached = |operation: &Operation| operation.finishes_verb() || matches!(operation, Operation::LateLetters);
    // `chain` is about a step's verb. Its key selector, say, still joins the sender.
    let chaining = |plan: &Plan, node: usize| match plan.nodes[node].step {
        _ if !job.chaining => Chaining::Never,
        step if plan.steps[step].node == node || is_attached(&plan.nodes[node].operation) => job.steps[step].chaining,
        _ => Chaining::Auto,
    };
    let mut chains = 0;
    for (node, incoming) in plan.incoming().into_iter().enumerate() {
        // Records pile up in front of it while others are under way, so nothing may come before it in its chain.
        if let ([edge], false) = (&incoming[..], plan.nodes[node].operation.is_offloaded()) {
            let edge = *edge;
            let from = plan.edges[edge].from;
            // Between two lone subtasks every route leads to the same place.
            let is_direct = plan.edges[edge].route == Route::Forward
                || (plan.nodes[from].parallelism, plan.nodes[node].parallelism) == (1, 1);
            let may_join = chaining(plan, node) == Chaining::Auto && chaining(plan, from) != Chaining::Never;
            if (is_direct && may_join) || is_attached(&plan.nodes[node].operation) {
                plan.edges[edge].route = Route::Forward;
                plan.nodes[node].chain = plan.nodes[from].chain;
                continue;
            }
        }
        plan.nodes[node].chain = chains;
        chains += 1;
    }
}
