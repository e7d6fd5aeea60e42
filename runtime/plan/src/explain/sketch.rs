//! A plan as a graph of the job file's steps, without the nodes that only serve one of them.

use std::collections::HashMap;
use std::iter::successors;

use super::steps;
use crate::{Edge, OnError, Operation, Plan, Port, Step};

/// One step, to be drawn.
#[derive(Clone, Debug)]
pub struct Sketch {
    /// What it does, in a word.
    pub verb: String,
    /// What `weir check` says of it, by label.
    pub facts: Vec<(&'static str, String)>,
    /// What it reads.
    pub inputs: Vec<Inflow>,
    /// Its ways out, named as another step's `input` would name them.
    pub outputs: Vec<(String, Port)>,
}

/// An output of one step that another reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inflow {
    /// The step that it is of.
    pub step: usize,
    /// Its name.
    pub output: String,
    /// How its records are dealt to the reader's subtasks; `None` within a chain.
    pub partitioner: Option<String>,
}

impl Plan {
    /// One for each step.
    pub fn sketches(&self) -> Vec<Sketch> {
        let step_of = |node: usize| self.nodes[node].step;
        let (within, across): (Vec<_>, Vec<_>) =
            self.edges.iter().partition(|edge| step_of(edge.from) == step_of(edge.to));
        let onward = within.into_iter().filter(|edge| edge.port == Port::Main).map(|edge| (edge.from, edge)).collect();
        let sketch =
            |(step, facts)| Sketch { verb: self.verb(step), facts, inputs: Vec::new(), outputs: self.outputs(step) };
        let mut sketches = Vec::from_iter(self.steps.iter().zip(steps::facts(self)).map(sketch));
        for edge in across {
            let (step, inputs) = (step_of(edge.from), &mut sketches[step_of(edge.to)].inputs);
            let output = self.nodes[edge.from].operation.output_name(&self.steps[step].identity, edge.port);
            let inflow = Inflow { step, output, partitioner: self.partitioner(edge, &onward) };
            // Each of a step's nodes has an edge for its errors.
            if !inputs.contains(&inflow) {
                inputs.push(inflow);
            }
        }
        sketches
    }

    /// The exchanges from an edge into a step up to the node that does its verb. `onward` leads on within steps, by node.
    fn partitioner(&self, first: &Edge, onward: &HashMap<usize, &Edge>) -> Option<String> {
        let verb = self.steps[self.nodes[first.to].step].node;
        let way = successors(Some(first), |edge| onward.get(&edge.to).copied().filter(|_| edge.to != verb));
        let exchanges = way.filter(|edge| self.nodes[edge.from].chain != self.nodes[edge.to].chain);
        exchanges.map(|edge| self.route_words(edge)).reduce(|before, next| format!("{before}, then {next}"))
    }

    fn outputs(&self, step: &Step) -> Vec<(String, Port)> {
        let node = &self.nodes[step.node];
        let ports = node.ports().filter(|&port| port != Port::Errors || step.on_error != OnError::Fail);
        ports.map(|port| (node.operation.output_name(&step.identity, port), port)).collect()
    }

    fn verb(&self, step: &Step) -> String {
        match &self.nodes[step.node].operation {
            Operation::Source(..) => "source",
            Operation::Sink(_) | Operation::Deliver(_) | Operation::LateLetters => "sink",
            Operation::Transform { function, .. } | Operation::Filter(function) => {
                return function.signature.kind.to_string();
            }
            Operation::Select(_) => "select",
            Operation::Fold { fold, .. } => fold.verb(),
            Operation::AssignTime(_) => "event_time",
            Operation::Window(_) => "window",
            Operation::IntervalJoin(_) => "join",
            Operation::Process(_) => "process",
        }
        .into()
    }
}
