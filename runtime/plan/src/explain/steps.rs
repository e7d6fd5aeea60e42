//! What there is to say about each step, as labelled facts. A fact with no text is left out.

use std::collections::BTreeSet;

use weir_options::show_duration;
use weir_record::FieldPath;

use super::Purpose;
use super::words::{self, count, duration, field_name, field_names, join};
use crate::time::flow;
use crate::verbs::Holds;
use crate::{Allow, Contents, Fold, Function, Node, OnError, Operation, Plan, Port, Process, Side, Step, Window};

pub(super) type Facts = Vec<(&'static str, String)>;

/// What leads into one side of a step.
#[derive(Clone, Default)]
struct Feed<'a> {
    /// The outputs that it reads, each with the number of its step.
    inputs: BTreeSet<(usize, String)>,
    selector: Option<&'a str>,
    gap_function: Option<&'a str>,
}

/// One step in its plan.
struct Subject<'a> {
    plan: &'a Plan,
    step: &'a Step,
    /// The node that does its verb.
    node: &'a Node,
    /// The node that its results leave.
    last: &'a Node,
    feeds: [Feed<'a>; 2],
}

pub(super) fn lines(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (step, facts) in plan.steps.iter().zip(facts(plan)) {
        lines.push(format!("{}  ({})", step.name, step.place));
        lines.extend(facts.iter().map(|(label, text)| format!("  {label:<13}{text}")));
    }
    lines
}

/// By step.
pub(super) fn facts(plan: &Plan) -> impl Iterator<Item = Facts> {
    let timed = flow::timed_nodes(plan);
    plan.steps.iter().zip(feeds(plan)).map(move |(step, feeds)| {
        let last = plan.last_node(step);
        let subject = Subject { plan, step, node: &plan.nodes[step.node], last: &plan.nodes[last], feeds };
        let time = if timed[last] { subject.time() } else { Facts::new() };
        let facts = [
            subject.inputs(),
            subject.verb(),
            subject.reach(),
            subject.results(),
            time,
            subject.reading(),
            subject.aside(),
        ];
        facts.into_iter().flatten().filter(|(_, text)| !text.is_empty()).collect()
    })
}

fn feeds(plan: &Plan) -> Vec<[Feed<'_>; 2]> {
    let mut feeds: Vec<[Feed<'_>; 2]> = vec![Default::default(); plan.steps.len()];
    // A node in front of a verb serves the side that it leads to.
    let mut sides = vec![Side::Left; plan.nodes.len()];
    for edge in plan.edges.iter().rev() {
        let (from, to) = (plan.nodes[edge.from].step, plan.nodes[edge.to].step);
        let side = if plan.steps[to].node == edge.to { edge.side } else { sides[edge.to] };
        let feed = &mut feeds[to][side as usize];
        if from != to {
            feed.inputs.insert((from, plan.nodes[edge.from].operation.output_name(&plan.steps[from].name, edge.port)));
        } else if edge.port != Port::Errors {
            sides[edge.from] = side;
            match plan.purpose(edge.from) {
                Some((Purpose::Key, function)) => feed.selector = Some(function),
                Some((Purpose::Gap, function)) => feed.gap_function = Some(function),
                _ => {}
            }
        }
    }
    feeds
}

impl Subject<'_> {
    fn inputs(&self) -> Facts {
        let [left, right] = self.feeds.each_ref().map(|feed| join(feed.inputs.iter().map(|(_, name)| name.clone())));
        match &self.node.operation {
            _ if self.node.right.is_none() => vec![("input", left)],
            Operation::Process(process) if process.right.as_ref().is_some_and(|right| right.key.is_none()) => {
                vec![("left", left), ("right", format!("{right}, broadcast"))]
            }
            _ => vec![("left", left), ("right", right)],
        }
    }

    fn verb(&self) -> Facts {
        let input = &self.node.input;
        let folded = |fold: &Fold| (fold.verb(), words::fold_argument(fold, input));
        let own = match &self.node.operation {
            Operation::Source(source, _) => {
                let end = if source.is_bounded() { "bounded" } else { "unbounded" };
                let splits = match source.is_partitioned() {
                    true => "a split for each partition".into(),
                    false => count(source.splits().len(), "split"),
                };
                vec![("source", format!("{} ({end}, {splits})", source.describe()))]
            }
            Operation::Sink(sink) => vec![("sink", sink.describe()), ("guarantee", sink.guarantee().into())],
            Operation::Deliver(function) => vec![
                ("sink", format!("function {}", function.name)),
                ("guarantee", "at least once: it is flushed before each checkpoint".into()),
            ],
            Operation::Transform { function, .. } | Operation::Filter(function) => {
                vec![("function", function.name.clone())]
            }
            Operation::Select(fields) => vec![("select", field_names(input, fields))],
            Operation::Fold { fold, ttl, .. } => vec![folded(fold), ("ttl", words::ttl(*ttl))],
            Operation::Window(windowed) => vec![
                ("window", words::window(windowed, input, self.feeds[0].gap_function)),
                match &windowed.contents {
                    Contents::Fold { fold, .. } => folded(fold),
                    Contents::Collect { function, .. } => ("function", function.name.clone()),
                    Contents::Join { .. } => ("join", "each left and right record in one window".into()),
                },
            ],
            Operation::IntervalJoin(join) => {
                vec![("join", format!("right from {} to {} after left", duration(join.lower), duration(join.upper)))]
            }
            Operation::Process(process) => process_facts(process),
            Operation::AssignTime(_) | Operation::LateLetters => Facts::new(),
        };
        [self.keys(), own].concat()
    }

    /// What its functions may reach, and how many calls overlap.
    fn reach(&self) -> Facts {
        let own = self.plan.nodes.iter().filter(|node| node.step == self.node.step);
        let facts = |Function { allow: Allow { network, folders, .. }, concurrency, .. }: &Function| {
            [
                ("may request", join(network.http.iter().map(ToString::to_string))),
                ("may connect", join(network.tcp.iter().map(ToString::to_string))),
                ("may read", join(folders.iter().map(|(_, path)| path.display().to_string()))),
                (
                    "concurrency",
                    if *concurrency > 1 { format!("{concurrency} in each subtask") } else { String::new() },
                ),
            ]
        };
        own.filter_map(|node| node.operation.function()).flat_map(facts).collect()
    }

    fn keys(&self) -> Facts {
        let operation = &self.node.operation;
        let describe = |side: Side, key: &[FieldPath]| match self.feeds[side as usize].selector {
            Some(function) => format!("from {function}"),
            None if key.is_empty() && (side == Side::Right || !holds_by_key(operation)) => String::new(),
            None if key.is_empty() => "none: it spans the whole stream".into(),
            None => field_names(self.node.side(side).0, key),
        };
        let left = if self.node.right.is_some() { "left key" } else { "key" };
        let sides = [(left, Side::Left), ("right key", Side::Right)].into_iter();
        sides.filter_map(|(label, side)| Some((label, describe(side, operation.key(side)?)))).collect()
    }

    fn results(&self) -> Facts {
        let mut facts = vec![("parallelism", self.node.parallelism.to_string())];
        facts.push(match self.node.operation {
            Operation::Sink(_) => ("writes", self.node.input.to_string()),
            Operation::Deliver(ref function) => ("writes", function.signature.input.schema().to_string()),
            _ => ("emits", self.last.output.to_string()),
        });
        if let Operation::Source(..) = self.node.operation {
            let unread = self.node.output.names().zip(&self.node.needed).filter(|(_, needed)| !**needed);
            facts.push(("skips", join(unread.map(|(name, _)| name.into()))));
        }
        let sides = self.node.operation.side_outputs().iter();
        facts.extend(
            sides.map(|(name, shape)| ("side output", format!("{}.{name} {}", self.step.name, shape.schema()))),
        );
        facts
    }

    /// Where the event time of its results comes from, given that they have one.
    fn time(&self) -> Facts {
        if let Operation::AssignTime(time) = &self.last.operation {
            let limit = time.max_future.map(|most| format!(", at most {} ahead of the clock", duration(most)));
            let watermark = match time.max_out_of_orderness {
                Some(lag) => format!("{} behind the greatest time in each split", duration(lag)),
                None => "none until the input ends".into(),
            };
            let field = field_name(&self.last.input, &time.field);
            return vec![
                ("event time", format!("from {field}{}", limit.unwrap_or_default())),
                ("watermark", watermark),
            ];
        }
        let origin = match &self.node.operation {
            Operation::Window(windowed) if matches!(windowed.window, Window::Count { .. }) => {
                "that of the window's last record"
            }
            Operation::Window(_) => "the window's end, less 1ms",
            Operation::IntervalJoin(_) => "that of the later record",
            _ => "as in its input",
        };
        vec![("event time", origin.into())]
    }

    fn reading(&self) -> Facts {
        let Plan { readings, steps, nodes, .. } = self.plan;
        let (Some(reading), Operation::Source(source, _)) = (readings.get(&self.step.node), &self.node.operation)
        else {
            return Facts::new();
        };
        let own = (reading.alignment.is_some() && source.splits().len() > 1).then(|| "its own splits".to_owned());
        let peers = readings.iter().filter(|(node, other)| {
            **node != self.step.node && other.alignment.is_some() && other.alignment == reading.alignment
        });
        let peers = peers.map(|(node, _)| steps[nodes[*node].step].name.clone());
        let order = if reading.goes_first { "before the other sources, since it is broadcast" } else { "" };
        vec![
            ("idle after", reading.idle_timeout.map(show_duration).unwrap_or_default()),
            ("aligned with", join(own.into_iter().chain(peers))),
            ("read", order.into()),
        ]
    }

    /// Where late and rejected records go.
    fn aside(&self) -> Facts {
        let target = |folder: &Option<String>, port| match folder {
            Some(path) => format!("dead letters in {path}"),
            None => format!("to {}", self.node.operation.output_name(&self.step.name, port)),
        };
        let mut facts = Facts::new();
        if self.node.operation.can_have_late() {
            facts.push(("late", target(&self.step.late_folder, Port::Late)));
        }
        if let OnError::SetAside { max_errors, folder } = &self.step.on_error {
            facts.push(("errors", format!("{}; {max_errors} in a row fail the job", target(folder, Port::Errors))));
        }
        facts
    }
}

fn holds_by_key(operation: &Operation) -> bool {
    match operation {
        Operation::Process(process) => Holds::declared(&process.function.signature.process).is_by_key(),
        _ => true,
    }
}

fn process_facts(process: &Process) -> Facts {
    let declared = &process.function.signature.process;
    let timers = match (declared.has_timers, process.timed) {
        (false, _) => "",
        (true, true) => "by event time or the clock",
        (true, false) => "by the clock; its input has no event time",
    };
    let mut facts = vec![("function", process.function.name.clone())];
    facts.extend(declared.states.iter().map(|state| ("state", ToString::to_string(state))));
    facts.extend([("timers", timers.into()), ("ttl", words::ttl(process.ttl))]);
    facts
}
