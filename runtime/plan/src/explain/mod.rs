//! A plan for a person to read, as `weir check` prints it. It never shows a function's `config`.

mod meaning;
mod sketch;
mod steps;
mod words;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use weir_options::{show_duration, show_size};
use weir_record::{FieldPath, Kind, printable};

pub use self::meaning::Meaning;
pub use self::sketch::{Inflow, Sketch};
use self::words::{count, field_name, field_names};
use crate::{Checkpoints, Edge, Operation, Plan, Port, Route, Side};

/// What a function does for a step whose verb another node does.
enum Purpose {
    Key,
    Gap,
    Partition,
    Window,
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (steps, chains) = (count(self.steps.len(), "step"), count(self.chains(), "chain"));
        write!(f, "job `{}`: {steps} in {chains}, on {}", self.name, count(self.workers(), "worker"))?;
        for (title, lines) in [
            ("steps", steps::lines(self)),
            ("chains", self.chain_lines()),
            ("exchanges", self.exchange_lines()),
            ("checkpoints", self.checkpoint_lines()),
            ("notes", self.notes.iter().cloned().chain(self.memory_notes()).collect()),
        ] {
            if !lines.is_empty() {
                write!(f, "\n\n{title}")?;
                lines.iter().try_for_each(|line| write!(f, "\n  {}", printable(line)))?;
            }
        }
        Ok(())
    }
}

impl Plan {
    /// These are not among [`Plan::notes`], which every run prints: on small input they are of no concern.
    fn memory_notes(&self) -> impl Iterator<Item = String> {
        let waiting = self.nodes.iter().enumerate().filter(|(at, node)| {
            matches!(&node.operation, Operation::AssignTime(time) if time.max_out_of_orderness.is_none())
                && self.edges.iter().any(|edge| edge.from == *at && edge.timed)
        });
        let text =
            "without `max_out_of_orderness`, all that waits for the watermark is kept as state until the input ends";
        waiting.map(move |(_, node)| self.steps[node.step].note(text))
    }

    fn checkpoint_lines(&self) -> Vec<String> {
        let mut lines = vec![match self.recovery.checkpoints {
            Some(Checkpoints { interval, keep, .. }) => {
                format!("every {}, keeping {keep}, in {}", show_duration(interval), self.recovery.folder.display())
            }
            None => "none: a job that stops or fails starts from the beginning".into(),
        }];
        lines.extend(self.recovery.memory.map(|bytes| format!("keyed state above {} moves to disk", show_size(bytes))));
        for node in self.nodes.iter().filter(|_| self.recovery.checkpoints.is_some()) {
            if matches!(&node.operation, Operation::Source(source, _) if !source.can_replay()) {
                let fact = "it cannot be read again, so a crash loses what it gave since the last checkpoint";
                lines.push(self.steps[node.step].note(fact));
            }
        }
        let sampling = self.edges.iter().filter(|edge| self.holds_back(edge) && self.recovery.checkpoints.is_some());
        let fact = "none is taken until its `range` has seen all of its input; give `bounds` to avoid that";
        lines.extend(sampling.map(|edge| self.steps[self.nodes[edge.to].step].note(fact)));
        lines
    }

    /// A line for each chain, and a further one for each branch of it.
    fn chain_lines(&self) -> Vec<String> {
        let mut chains: Vec<Vec<String>> = Vec::new();
        let mut line_ending_in = HashMap::new();
        for ((at, node), incoming) in self.nodes.iter().enumerate().zip(self.incoming()) {
            let (Some(lines), [edge]) = (chains.get_mut(node.chain), &incoming[..]) else {
                chains.push(vec![format!("{}. (parallelism {}) {}", node.chain + 1, node.parallelism, self.label(at))]);
                line_ending_in.insert(at, 0);
                continue;
            };
            let Edge { from, port, .. } = self.edges[*edge];
            let continued = if port == Port::Main { line_ending_in.remove(&from) } else { None };
            let line = continued.unwrap_or_else(|| {
                lines.push(format!("   and {}", self.output_label(from, port)));
                lines.len() - 1
            });
            lines[line] += &format!(" -> {}", self.label(at));
            line_ending_in.insert(at, line);
        }
        chains.concat()
    }

    fn route_words(&self, edge: &Edge) -> String {
        let (from, to) = (&self.nodes[edge.from], &self.nodes[edge.to]);
        let columns = &from.columns(edge.port);
        // A column that a node of the receiver's step has added is what a selector made.
        let is_selected = |field: &FieldPath| from.step == to.step && field.column() >= from.visible;
        match &edge.route {
            Route::Forward => "forward".into(),
            Route::Rebalance => "rebalance".into(),
            Route::Rescale => "rescale".into(),
            Route::Shuffle => "shuffle".into(),
            Route::Broadcast => "broadcast".into(),
            Route::Global => "global".into(),
            Route::Hash(fields) if fields.iter().any(is_selected) => "hash by that key".into(),
            Route::Hash(fields) => format!("hash by {}", field_names(columns, fields)),
            Route::Range { field, bounds: Some(_) } => format!("range by {}", field_name(columns, field)),
            Route::Range { field, bounds: None } => {
                format!("range by {}, once all input is read", field_name(columns, field))
            }
            Route::Column(_) => "custom".into(),
        }
    }

    fn exchange_lines(&self) -> Vec<String> {
        let describe = |edge: &Edge| {
            let (from, to) = (&self.nodes[edge.from], &self.nodes[edge.to]);
            let route = self.route_words(edge);
            let (sender, receiver) = (self.output_label(edge.from, edge.port), self.label(edge.to));
            let side = match edge.side {
                _ if to.right.is_none() => "",
                Side::Left => "left of ",
                Side::Right => "right of ",
            };
            let time = if edge.timed { ", with watermarks" } else { "" };
            format!(
                "{sender} -> {side}{receiver}: {route}{time} (parallelism {} to {})",
                from.parallelism, to.parallelism
            )
        };
        self.edges
            .iter()
            .filter(|edge| self.nodes[edge.from].chain != self.nodes[edge.to].chain)
            .map(describe)
            .collect()
    }

    /// What a node's function is for, and its name, unless the node does its step's verb.
    fn purpose(&self, at: usize) -> Option<(Purpose, &str)> {
        let (node, verb) = (&self.nodes[at], self.steps[self.nodes[at].step].node);
        let Operation::Transform { function, partitions, .. } = &node.operation else { return None };
        let adds = |field: &FieldPath| (node.input.fields.len()..node.output.fields.len()).contains(&field.column());
        let purpose = match &self.nodes[verb].operation {
            _ if at == verb => return None,
            _ if partitions.is_some() => Purpose::Partition,
            _ if function.signature.kind == Kind::Window => Purpose::Window,
            Operation::Window(windowed)
                if self.nodes[verb].right.is_none() && windowed.gap_field(Side::Left).is_some_and(adds) =>
            {
                Purpose::Gap
            }
            _ => Purpose::Key,
        };
        Some((purpose, &function.name))
    }

    fn output_label(&self, node: usize, port: Port) -> String {
        match port {
            Port::Main => self.label(node),
            Port::Errors => format!("errors of {}", self.label(node)),
            Port::Late | Port::Side(_) => self.nodes[node].operation.output_name(&self.label(node), port),
        }
    }

    /// What to call a node: its step's name, or what it does for that step.
    pub fn label(&self, node: usize) -> String {
        let step = &self.steps[self.nodes[node].step];
        match (&self.nodes[node].operation, self.purpose(node)) {
            _ if step.node == node => step.name.clone(),
            (_, Some((Purpose::Key, function))) => format!("key {function}"),
            (_, Some((Purpose::Gap, function))) => format!("gap {function}"),
            (_, Some((Purpose::Partition, function))) => format!("partition {function}"),
            (_, Some((Purpose::Window, function))) => format!("window {function}"),
            (Operation::AssignTime(_), _) => format!("time of {}", step.name),
            (Operation::LateLetters, _) => "late records".into(),
            (Operation::Sink(_), _) => "dead letters".into(),
            _ => format!("input of {}", step.name),
        }
    }
}
