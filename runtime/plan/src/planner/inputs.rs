//! Bringing a step's inputs to it: finding the outputs that it names, uniting them and routing them.

use weir_connectors::SinkConfig;
use weir_options::Node;
use weir_record::{Place, Report, Result, Schema, Type};

use super::{Planner, error_columns};
use crate::graph::{Input, Outlet};
use crate::inlet::Inlet;
use crate::names::suggest;
use crate::routing::{Routed, Target};
use crate::site::{Key, Site};
use crate::step::StepSpec;
use crate::wiring::{Inflow, Stream, Tap};
use crate::{Operation, PlanContext, Port, Route, Side};

/// What a step is told of one of its inputs.
pub(super) struct Arrival {
    step: String,
    fields: Schema,
    /// What messages call it.
    from: String,
    timed: bool,
}

impl Arrival {
    pub(super) fn site<'a>(&'a self, spec: &StepSpec, context: &'a PlanContext<'a>) -> Site<'a> {
        let Self { step, fields, from, timed } = self;
        Site { context, step, parallelism: spec.parallelism, input: fields, from, timed: *timed }
    }
}

impl<'a> Planner<'a> {
    /// Gathers and routes one side of a step. With `spans`, records without a route all go to its one subtask.
    pub(super) fn arrive(
        &mut self,
        side: Side,
        inlet: &Inlet,
        target: &Target,
        spans: bool,
    ) -> Result<(Arrival, Routed)> {
        let step = self.wiring.step;
        let spec = &self.job.steps[step];
        let (stream, from) = self.gather(&self.job.graph.side(step, side).collect::<Vec<_>>())?;
        let (fields, timed) = (stream.columns.clone(), self.wiring.has_time(&stream));
        let arrival = Arrival { step: spec.label(), fields, from, timed };
        let mut routed = match &inlet.routing {
            Some(routing) => routing.plan(stream, target, &arrival.site(spec, self.context), &mut self.wiring)?,
            None => Routed { stream, route: spans.then_some(Route::Global), key: Key::default() },
        };
        if !(spec.role.reads_key() && matches!(routed.route, Some(Route::Hash(_)))) {
            routed.stream.columns.fields.truncate(routed.stream.visible);
        }
        Ok((arrival, routed))
    }

    /// The union of `inputs`, and what messages call it.
    fn gather(&mut self, inputs: &[&'a Input]) -> Result<(Stream, String)> {
        let Some((first, others)) = inputs.split_first() else { return Ok(Default::default()) };
        let mut union = self.inflow(first)?;
        for other in others {
            let other = self.inflow(other)?;
            self.wiring.unite(&mut union, other)?;
        }
        Ok((union.stream, if others.is_empty() { format!("`{}`", union.name) } else { "the union".into() }))
    }

    fn inflow(&self, Input { step, outlet, place, .. }: &'a Input) -> Result<Inflow<'a>> {
        let (name, verb) = (&self.steps[*step].name, self.steps[*step].node);
        let operation = &self.wiring.nodes[verb].operation;
        let port = match outlet {
            Outlet::Port(port) => *port,
            Outlet::Named(node) => find_side_output(node, name, operation)?,
        };
        let stream = match port {
            Port::Main => self.wiring.stream(Tap { node: self.results[*step], port }),
            Port::Late | Port::Side(_) => self.wiring.stream(Tap { node: verb, port }),
            Port::Errors if matches!(operation, Operation::Sink(SinkConfig::Service(_))) => {
                return Err(Report::invalid(format!("no step can read `{name}.errors`"))
                    .at(place)
                    .detail("a record that a service refuses is already past its checkpoint")
                    .help(format!("give `{name}` `on_error: dead_letter`, which writes such records to files")));
            }
            Port::Errors if self.errors[*step].is_empty() => {
                return Err(Report::invalid(format!("`{name}.errors` stays empty, since that step rejects no record"))
                    .at(place)
                    .help("read the errors of a step that calls a function, folds, or parses its input"));
            }
            Port::Errors => {
                let mut columns = error_columns();
                columns.fields.pop();
                Stream::new(self.errors[*step].clone(), columns)
            }
        };
        Ok(Inflow { stream, name: operation.output_name(name, port), place })
    }
}

/// The port that `ID.NAME` means.
fn find_side_output(node: &Node, step: &str, operation: &Operation) -> Result<Port> {
    let (_, name) = node.key().split_once('.').unwrap_or_default();
    let known = || operation.side_outputs().iter().map(|(name, _)| name.as_str());
    known().position(|known| known == name).map(Port::Side).ok_or_else(|| {
        let all: Vec<_> = known().chain(["errors"]).map(|name| format!("{step}.{name}")).collect();
        let otherwise = format!("read `{step}` or `{}`", all.join("` or `"));
        let help = suggest(name, known().chain(["errors"]), &otherwise);
        node.error(format!("{} names no output of `{step}`", node.shown())).help(help)
    })
}

/// Refuses keys of two inputs whose values could never be equal.
pub(super) fn check_comparable(left: &Key, right: &Key, place: &Place) -> Result<()> {
    let types = |key: &Key| -> Vec<_> {
        let widen = |ty: &Type| if *ty == Type::Int32 { Type::Int64 } else { ty.clone() };
        key.schema.fields.iter().map(|field| widen(&field.ty)).collect()
    };
    if types(left) == types(right) {
        return Ok(());
    }
    Err(Report::invalid("`left_key` and `right_key` must have the same types, in the same order")
        .at(place)
        .detail(format!("the left key is {}", left.schema))
        .detail(format!("the right key is {}", right.schema))
        .help("name other fields, or make their types equal in the sources' `schema` or with a `map`"))
}
