//! Whether a plan with other code can take over from a running one at a barrier, on the same threads and connections.

use std::collections::BTreeSet;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::{Edge, Node, Operation, Plan, Route};

/// A plan that takes over in place. Its nodes and edges have the same indices as its predecessor's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Succession {
    /// The plan, with its predecessor's sources.
    pub plan: Plan,
    /// The nodes that differ: in their code, their `config` or their fields.
    pub changed: BTreeSet<usize>,
    /// Those of them that start without their state.
    pub emptied: BTreeSet<usize>,
}

impl Succession {
    /// `new` is planned from the same job file as `old`. The steps in `dropped` are to lose their state.
    ///
    /// # Errors
    /// With the reason why the job has to be deployed again instead.
    pub fn new(old: &Plan, new: &Plan, dropped: &[String]) -> Result<Self, String> {
        let ends = |plan: &Plan| Vec::from_iter(plan.edges.iter().map(|edge| course(plan, edge)));
        let places = |plan: &Plan| Vec::from_iter(plan.nodes.iter().map(place));
        if places(old) != places(new) || ends(old) != ends(new) || old.readings != new.readings {
            return Err("the new code lays the job out in another way".into());
        }
        let (mut plan, mut changed, mut emptied) = (new.clone(), BTreeSet::new(), BTreeSet::new());
        for (at, (before, node)) in old.nodes.iter().zip(&mut plan.nodes).enumerate() {
            let step = &new.steps[node.step];
            let is_dropped = step.node == at && dropped.contains(&step.identity);
            match (&before.operation, &new.nodes[at].operation) {
                (Operation::Source(..) | Operation::Sink(_), _) if is_dropped => {
                    return Err(format!("step `{}` starts over", step.name));
                }
                (Operation::Source(..), _) if before.output != node.output => {
                    return Err(format!("the input of step `{}` has another schema by now", step.name));
                }
                (Operation::Source(_, Some(_)), _) if code(old, before) != code(new, &new.nodes[at]) => {
                    return Err(format!("step `{}` reads through a function that has changed", step.name));
                }
                (Operation::Source(source, _), Operation::Source(_, function)) => {
                    node.operation = Operation::Source(source.clone(), function.clone());
                }
                (_, Operation::Sink(sink)) if before.input != node.input && !sink.can_change_fields() => {
                    return Err(format!("step `{}` has to start with another header", step.name));
                }
                _ => {}
            }
            emptied.extend(is_dropped.then_some(at));
            changed.extend((is_dropped || essence(old, before) != essence(new, node)).then_some(at));
        }
        Ok(Self { plan, changed, emptied })
    }
}

impl Plan {
    /// Its nodes that call another function than their steps did in `old`, or with another `config`.
    pub fn new_functions(&self, old: Option<&Plan>) -> Vec<usize> {
        let before =
            Vec::from_iter(old.into_iter().flat_map(|old| old.nodes.iter().filter_map(|node| code(old, node))));
        (0..self.nodes.len())
            .filter(|&at| code(self, &self.nodes[at]).is_some_and(|now| !before.contains(&now)))
            .collect()
    }
}

/// Which function a node calls, and with what `config`.
fn code<'a>(plan: &'a Plan, node: &'a Node) -> Option<impl PartialEq + 'a> {
    let (step, function) = (&plan.steps[node.step].identity, node.operation.function()?);
    Some((step, &plan.modules[function.module].digest, &function.signature.name, &function.config))
}

fn place(node: &Node) -> impl PartialEq + use<> {
    (node.step, node.chain, node.parallelism, discriminant(&node.operation))
}

/// All of an edge but which columns it carries, and where in them its key is.
fn course(plan: &Plan, edge: &Edge) -> impl PartialEq + use<> {
    let range = match &edge.route {
        Route::Range { field, .. } => {
            Some((edge.route.clone(), plan.nodes[edge.from].columns(edge.port).field(field).clone()))
        }
        _ => None,
    };
    (edge.from, edge.port, edge.to, edge.side, edge.timed, edge.keeps_splits, discriminant(&edge.route), range)
}

/// All that decides what a node does.
fn essence<'a>(plan: &'a Plan, node: &Node) -> (Option<&'a str>, Option<Vec<u8>>) {
    let code = node.operation.function().map(|function| plan.modules[function.module].digest.as_str());
    (code, postcard::to_stdvec(node).ok())
}
