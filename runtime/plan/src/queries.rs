//! What can be asked of a plan and its parts.

use weir_record::{FieldPath, Kind, Report, Schema, Shape, Type};

use crate::{
    Aggregate, Contents, Domain, Edge, Extreme, Fold, Function, Gap, Node, Operation, Plan, Port, Route, Side, Step,
    Window, Windowed, error_columns,
};

impl Plan {
    /// How many workers it takes: as many as its widest node has subtasks.
    pub fn workers(&self) -> usize {
        self.nodes.iter().map(|node| node.parallelism).max().unwrap_or(1)
    }

    /// How many chains it has.
    pub fn chains(&self) -> usize {
        self.nodes.iter().map(|node| node.chain + 1).max().unwrap_or(0)
    }

    /// How many subtasks each chain has.
    pub fn subtasks_by_chain(&self) -> Vec<usize> {
        let mut subtasks = vec![0; self.chains()];
        self.nodes.iter().for_each(|node| subtasks[node.chain] = node.parallelism);
        subtasks
    }

    /// For each node, the edges that lead to it.
    pub(crate) fn incoming(&self) -> Vec<Vec<usize>> {
        let mut incoming = vec![Vec::new(); self.nodes.len()];
        self.edges.iter().enumerate().for_each(|(at, edge)| incoming[edge.to].push(at));
        incoming
    }

    /// Names a sink node in checkpoints. One with a folder goes by that, since its output there is what goes on.
    pub fn sink_identity(&self, node: usize) -> String {
        match &self.nodes[node].operation {
            Operation::Sink(sink) if sink.folder().is_some() => sink.identity(),
            _ => self.steps[self.nodes[node].step].identity.clone(),
        }
    }

    /// Whether an edge holds all records back until its input has ended, to find a range partitioner's bounds.
    pub fn holds_back(&self, edge: &Edge) -> bool {
        matches!(edge.route, Route::Range { bounds: None, .. }) && self.nodes[edge.to].parallelism > 1
    }

    /// The node that a step's results leave: the one after [`Step::node`] if that assigns time or calls a window
    /// function.
    pub fn last_node(&self, step: &Step) -> usize {
        step.node + usize::from(self.nodes.get(step.node + 1).is_some_and(|next| next.operation.finishes_verb()))
    }
}

/// A step's identity as it would be typed in a shell.
pub fn as_argument(identity: &str) -> String {
    match identity.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        true => identity.into(),
        false => format!("'{}'", identity.replace('\'', r"'\''")),
    }
}

impl Step {
    /// Says that a connector's report is of this step, which its remedy may call `STEP` at the end of an option.
    pub fn own(&self, report: Report) -> Report {
        report.with_help(|help| help.replace(" STEP`", &format!(" {}`", as_argument(&self.identity)))).at(&self.place)
    }

    /// An entry of [`Plan::notes`] about this step.
    pub(crate) fn note(&self, text: &str) -> String {
        format!("step `{}`: {text}", self.name)
    }
}

impl Node {
    /// The columns that reach one side of it, and how many of them are the record's own fields.
    pub fn side(&self, side: Side) -> (&Schema, usize) {
        match (side, &self.right) {
            (Side::Right, Some((columns, visible))) => (columns, *visible),
            _ => (&self.input, self.visible),
        }
    }

    /// The fields of the records that reach one side of it.
    pub fn fields(&self, side: Side) -> Schema {
        let (columns, visible) = self.side(side);
        Schema { fields: columns.fields[..visible].to_vec() }
    }

    /// The fields of the key of its left or only input. There are none if it groups nothing.
    pub fn key_schema(&self) -> Schema {
        let key = self.operation.key(Side::Left).unwrap_or_default();
        Schema { fields: key.iter().map(|path| self.input.field(path).clone()).collect() }
    }

    /// The ways out that its operation can have.
    pub fn ports(&self) -> impl Iterator<Item = Port> {
        let late = self.operation.can_have_late().then_some(Port::Late);
        let sides = (0..self.operation.side_outputs().len()).map(Port::Side);
        [Port::Main, Port::Errors].into_iter().chain(late).chain(sides)
    }

    /// The columns that leave it by `port`.
    pub fn columns(&self, port: Port) -> Schema {
        let fields = |side| self.fields(side);
        match port {
            Port::Main => self.output.clone(),
            Port::Errors => error_columns(),
            Port::Late if self.right.is_some() => pair_of(fields(Side::Left), fields(Side::Right)),
            Port::Late => fields(Side::Left),
            Port::Side(at) => {
                self.operation.side_outputs().get(at).map(|(_, shape)| shape.schema()).unwrap_or_default()
            }
        }
    }
}

/// What a join emits.
pub(crate) fn pair_of(left: Schema, right: Schema) -> Schema {
    Schema::of([("left", Type::Struct(left)), ("right", Type::Struct(right))])
}

impl Operation {
    /// The function that it calls, if it calls one.
    pub fn function(&self) -> Option<&Function> {
        match self {
            Operation::Transform { function, .. } | Operation::Filter(function) | Operation::Deliver(function) => {
                Some(function)
            }
            Operation::Source(_, function) => function.as_deref(),
            Operation::Fold { fold: Fold::Reduce(function), .. } => Some(function),
            Operation::Window(windowed) => match &windowed.contents {
                Contents::Fold { fold: Fold::Reduce(function), .. } => Some(function),
                _ => None,
            },
            Operation::Process(process) => Some(&process.function),
            _ => None,
        }
    }

    /// Whether it takes its turns on threads of its own, because its function may wait or has several instances.
    pub fn is_offloaded(&self) -> bool {
        match self {
            Operation::Source(..) => false,
            Operation::Deliver(_) => true,
            other => other.function().is_some_and(|it| it.concurrency > 1 || !it.allow.network.is_empty()),
        }
    }

    /// Whether it has a connection that can be tried before the job runs.
    pub fn connects(&self) -> bool {
        match self {
            Operation::Source(source, _) => source.is_partitioned(),
            other => matches!(other, Operation::Sink(weir_connectors::SinkConfig::Service(_))),
        }
    }

    /// Whether it can fail on a single record, and so has [`Port::Errors`].
    pub(crate) fn can_reject(&self) -> bool {
        match self {
            Operation::Source(source, _) => source.can_reject(),
            Operation::Transform { .. }
            | Operation::Filter(_)
            | Operation::Deliver(_)
            | Operation::Fold { .. }
            | Operation::AssignTime(_)
            | Operation::Window(_)
            | Operation::IntervalJoin(_)
            | Operation::Process(_) => true,
            Operation::Sink(_) | Operation::Select(_) | Operation::LateLetters => false,
        }
    }

    /// Whether a record can reach it too late. Other windows may have [`Port::Late`] too, but it stays empty.
    pub(crate) fn can_have_late(&self) -> bool {
        match self {
            Operation::Window(windowed) => {
                windowed.domain == Domain::Event && !matches!(windowed.window, Window::Count { .. })
            }
            other => matches!(other, Operation::IntervalJoin(_)),
        }
    }

    /// The fields by which it groups the records of one side, if it groups them. None at all make one group.
    pub fn key(&self, side: Side) -> Option<&[FieldPath]> {
        match (self, side) {
            (Operation::Fold { key, .. }, Side::Left) => Some(key),
            (Operation::Window(windowed), Side::Left) => Some(&windowed.key),
            (Operation::Window(windowed), Side::Right) => match &windowed.contents {
                Contents::Join { right_key } => Some(right_key),
                Contents::Fold { .. } | Contents::Collect { .. } => None,
            },
            (Operation::IntervalJoin(join), side) => Some(&join.keys[side as usize]),
            (Operation::Process(process), Side::Left) => Some(&process.key),
            (Operation::Process(process), Side::Right) => process.right.as_ref()?.key.as_deref(),
            _ => None,
        }
    }

    /// Its side outputs with their names, as [`Port::Side`] counts them.
    pub(crate) fn side_outputs(&self) -> &[(String, Shape)] {
        match self {
            Operation::Process(process) => &process.function.signature.process.side_outputs,
            _ => &[],
        }
    }

    /// Whether it takes the results of its step's verb, and gives those of the step.
    pub(crate) fn finishes_verb(&self) -> bool {
        match self {
            Operation::Transform { function, .. } => function.signature.kind == Kind::Window,
            other => matches!(other, Operation::AssignTime(_)),
        }
    }

    /// How a job file names one of its outputs, if it works for `step`.
    pub(crate) fn output_name(&self, step: &str, port: Port) -> String {
        match port {
            Port::Main => step.into(),
            Port::Errors => format!("{step}.errors"),
            Port::Late => format!("{step}.late"),
            Port::Side(at) => format!("{step}.{}", self.side_outputs().get(at).map_or("", |(name, _)| name)),
        }
    }
}

impl Windowed {
    /// The field that gives a session's gap for the records of one side, if a field does.
    pub(crate) fn gap_field(&self, side: Side) -> Option<&FieldPath> {
        match &self.window {
            Window::Session(Gap::Field(fields)) => Some(&fields[side as usize]),
            _ => None,
        }
    }
}

impl Fold {
    /// Its verb in a job file.
    pub fn verb(&self) -> &'static str {
        match self {
            Fold::Reduce(_) => "reduce",
            Fold::Sum(_) => "sum",
            Fold::Extreme(Extreme::Min, _) => "min",
            Fold::Extreme(Extreme::Max, _) => "max",
            Fold::ExtremeBy(Extreme::Min, _) => "min_by",
            Fold::ExtremeBy(Extreme::Max, _) => "max_by",
            Fold::Aggregate(_) => "aggregate",
        }
    }
}

impl Aggregate {
    /// The field that it reads, if any.
    pub fn field(&self) -> Option<&FieldPath> {
        match self {
            Aggregate::Count(field) => field.as_ref(),
            Aggregate::Sum(field) | Aggregate::Extreme(_, field) | Aggregate::Average(field) => Some(field),
        }
    }
}
