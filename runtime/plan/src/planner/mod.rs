//! Lays out a job's steps as nodes and edges, each step after those that it reads.

mod aside;
mod inputs;
mod lineage;

use std::path::Path;

pub use weir_connectors::error_columns;
use weir_connectors::{Fence, ServiceSink, SinkConfig, SourceConfig};
use weir_record::{Report, Result};

use self::lineage::Lineage;
use crate::grouping::{Grouping, Second};
use crate::names::Unique;
use crate::routing::Target;
use crate::site::Site;
use crate::step::StepSpec;
use crate::time::{flow, readings};
use crate::verbs::Role;
use crate::wiring::{Tap, Wiring};
use crate::{
    JobFile, MAX_PARALLELISM, Module, OnError, Operation, Plan, Port, Route, Side, Step, chains, folders, needed,
};

/// What planning needs from outside the job file.
#[derive(Clone, Debug)]
pub struct PlanContext<'a> {
    /// The folder that relative paths start at.
    pub base: &'a Path,
    /// Where the paths of the job file may lead.
    pub fence: Fence,
    /// The job's own folder, which holds its dead letters by default.
    pub state_dir: &'a Path,
    /// The job's modules, in the order of [`JobFile::modules`].
    pub modules: Vec<Module>,
    /// Overrides the job's `parallelism`, but not a step's.
    pub parallelism: Option<usize>,
    /// The parallelism of a job that states none.
    pub default_parallelism: usize,
}

pub(crate) fn plan(job: &JobFile, context: &PlanContext<'_>) -> Result<Plan> {
    let ids = || Unique::beside(job.steps.iter().filter_map(StepSpec::id));
    let step = |spec: &StepSpec| Step {
        name: spec.label(),
        identity: spec.label(),
        place: spec.place.to_string(),
        node: 0,
        on_error: OnError::Fail,
        late_folder: None,
    };
    let mut planner = Planner {
        job,
        context,
        parallelism: job_parallelism(job, context)?,
        wiring: Wiring::default(),
        steps: job.steps.iter().map(step).collect(),
        results: vec![0; job.steps.len()],
        lineages: vec![Lineage::default(); job.steps.len()],
        errors: vec![Vec::new(); job.steps.len()],
        names: ids(),
        identities: ids(),
        folders: ids(),
        notes: Vec::new(),
    };
    for &step in &job.graph.order {
        planner.add_step(step).map_err(|report| report.at(&job.steps[step].place))?;
    }
    planner.check_side_outputs()?;
    let Planner { wiring: Wiring { mut nodes, edges, .. }, steps, notes, .. } = planner;
    let (name, modules) = (job.name().into(), context.modules.clone());
    let (recovery, mut makeup) = (job.recovery.plan(job.name(), context)?, job.makeup.clone());
    for node in &mut nodes {
        if let Operation::Sink(SinkConfig::Service(sink)) = &mut node.operation {
            sink.has_checkpoints = recovery.checkpoints.is_some();
        }
    }
    makeup.extend(
        steps.iter().zip(&job.step_digests).map(|(step, own)| (format!("step `{}`", step.identity), own.clone())),
    );
    makeup.extend(modules.iter().map(|module| (format!("module `{}`", module.alias), module.digest.clone())));
    // A schema that is inferred can change with the input.
    for step in steps.iter().filter(|step| matches!(nodes[step.node].operation, Operation::Source(..))) {
        makeup.insert(
            format!("the schema of step `{}`", step.identity),
            crate::makeup::digest(nodes[step.node].output.to_string()),
        );
    }
    // A step reads the one above it, unless it says otherwise.
    let order = Vec::from_iter(steps.iter().map(|step| &step.identity[..]));
    makeup.insert("the list of steps".into(), crate::makeup::digest(order.join("\n")));
    let mut plan = Plan { name, modules, steps, nodes, edges, readings: Default::default(), recovery, makeup, notes };
    folders::check(&plan)?;
    chains::assign(&mut plan, job);
    needed::mark(&mut plan);
    flow::mark(&mut plan);
    flow::check_ways(&plan)?;
    readings::assign(&mut plan, job);
    Ok(plan)
}

fn job_parallelism(job: &JobFile, context: &PlanContext<'_>) -> Result<usize> {
    match context.parallelism.or(job.parallelism) {
        Some(given @ 1..=MAX_PARALLELISM) => Ok(given),
        Some(given) => Err(Report::invalid(format!("a job cannot have a parallelism of {given}"))
            .help(format!("give `--parallelism` a number from 1 to {MAX_PARALLELISM}"))),
        None => Ok(context.default_parallelism.clamp(1, MAX_PARALLELISM)),
    }
}

/// A sink with a `key` gets all records of one key in one subtask, so that they keep their order.
fn route_by_key(spec: &StepSpec, sink: &ServiceSink, given: Option<Route>, subtasks: usize) -> Result<Option<Route>> {
    let key = sink.service.key();
    match given {
        _ if key.is_empty() || subtasks == 1 => Ok(given),
        None => Ok(Some(Route::Hash(key.to_vec()))),
        Some(Route::Global) => Ok(given),
        Some(Route::Hash(ref fields)) if fields.iter().all(|field| key.contains(field)) => Ok(given),
        Some(_) => Err(spec
            .error("is partitioned by its `key`, so that each key's last record wins")
            .help("remove its `key_by` or `partition`")),
    }
}

struct Planner<'a> {
    job: &'a JobFile,
    context: &'a PlanContext<'a>,
    /// The job's.
    parallelism: usize,
    wiring: Wiring,
    /// Each is completed when its turn comes, as are its entries in the next three lists.
    steps: Vec<Step>,
    /// The node that a step's results leave.
    results: Vec<usize>,
    lineages: Vec<Lineage>,
    /// Where the records that a step sets aside come out.
    errors: Vec<Vec<Tap>>,
    names: Unique,
    identities: Unique,
    /// The names of dead-letter folders.
    folders: Unique,
    notes: Vec<String>,
}

impl Planner<'_> {
    fn add_step(&mut self, step: usize) -> Result<()> {
        let first_node = self.wiring.nodes.len();
        self.wiring.step = step;
        let mut lineage = self.inherit(step);
        self.results[step] = self.add_verb(step, &mut lineage)?.node;
        self.pass_on(step, lineage);

        let nodes = self.wiring.nodes.iter().enumerate().skip(first_node);
        let failing = nodes.filter(|(_, node)| node.operation.can_reject());
        self.errors[step] = failing.map(|(node, _)| Tap { node, port: Port::Errors }).collect();
        self.steps[step].on_error = self.handle_errors(step)?;
        self.steps[step].late_folder = self.handle_late(step)?;
        Ok(())
    }

    /// Adds the nodes that lead from a step's inputs to its results.
    fn add_verb(&mut self, step: usize, lineage: &mut Lineage) -> Result<Tap> {
        let (spec, context) = (&self.job.steps[step], self.context);
        let spans = spec.spans_stream(context)?;
        let mut target = Target { parallelism: self.parallelism_of(step, spans), bounded: !lineage.unbounded };
        let (arrival, mut left) = self.arrive(Side::Left, &spec.left, &target, spans)?;
        let right = spec.right.as_ref().map(|inlet| self.arrive(Side::Right, inlet, &target, spans)).transpose()?;

        let site = arrival.site(spec, context);
        let mut grouping = Grouping { key: &left.key, window: None, ttl: spec.ttl, right: None };
        if let Some((inlet, (arrival, right))) = spec.right.as_ref().zip(right.as_ref()) {
            let key = (!inlet.is_broadcast()).then_some(&right.key);
            key.map_or(Ok(()), |key| inputs::check_comparable(&left.key, key, &inlet.key_place))?;
            grouping.right = Some(Second { site: arrival.site(spec, context), key });
        }
        if let Some(window) = &spec.window {
            let right = grouping.right.as_ref().map(|right| &right.site);
            grouping.window = Some(window.plan(&mut left.stream, &site, right, &mut self.wiring)?);
        }

        let (operation, output) = spec.verb.plan(&site, &grouping)?;
        self.name_step(step, &operation);
        if let Operation::Source(source, _) = &operation {
            target.parallelism = self.size_source(step, source);
            lineage.unbounded = !source.is_bounded();
        } else if let Operation::Sink(SinkConfig::Service(sink)) = &operation {
            left.route = route_by_key(spec, sink, left.route, target.parallelism)?;
        }
        let verb = self.wiring.add(&left.stream, left.route.as_ref(), target.parallelism, operation, output)?;
        self.steps[step].node = verb.node;
        if let Some((_, right)) = &right {
            self.wiring.add_right(&right.stream, right.route.as_ref(), verb.node)?;
        }
        self.finish_verb(spec, verb, &site, lineage)
    }

    /// Adds the node that calls a window function or assigns event time, if the step has either.
    fn finish_verb(&mut self, spec: &StepSpec, verb: Tap, site: &Site<'_>, lineage: &Lineage) -> Result<Tap> {
        if let Some((operation, output)) = spec.verb.sequel(site)? {
            return self.wiring.attach(verb, operation, output);
        }
        let Some(event_time) = &spec.event_time else { return Ok(verb) };
        let fields = self.wiring.nodes[verb.node].output.clone();
        let from = if spec.role == Role::Source { "the source" } else { "the function" };
        let regrouped_by = lineage.regrouped_by.map(|step| self.steps[step].name.as_str());
        let time = event_time.plan(&Site { input: &fields, from, ..*site }, !lineage.unbounded, regrouped_by)?;
        self.wiring.attach(verb, Operation::AssignTime(time), fields)
    }

    /// Gives a step without an `id` a name that no other has.
    fn name_step(&mut self, step: usize, operation: &Operation) {
        let spec = &self.job.steps[step];
        let (name, identity) = match operation {
            _ if spec.id.is_some() => return,
            Operation::Source(source, _) => (source.describe(), source.identity()),
            Operation::Sink(sink) => (sink.describe(), sink.identity()),
            Operation::Deliver(function) => [(); 2].map(|()| format!("function {}", function.name)).into(),
            _ => (spec.label(), spec.label()),
        };
        self.steps[step].name = self.names.claim(&name, " #");
        self.steps[step].identity = self.identities.claim(&identity, " #");
    }

    /// The parallelism of any step but a source.
    fn parallelism_of(&self, step: usize, spans: bool) -> usize {
        let spec = &self.job.steps[step];
        spec.parallelism.unwrap_or(match self.job.graph.side(step, Side::Left).collect::<Vec<_>>()[..] {
            _ if spans => 1,
            [only] if spec.left.routing.is_none() => self.wiring.nodes[self.steps[only.step].node].parallelism,
            _ => self.parallelism,
        })
    }

    /// Settles a source's parallelism, and takes its notes.
    fn size_source(&mut self, step: usize, source: &SourceConfig) -> usize {
        let splits = if source.is_partitioned() { usize::MAX } else { source.splits().len().max(1) };
        let parallelism = self.job.steps[step].parallelism.unwrap_or(splits.min(self.parallelism));
        source.notes().iter().for_each(|note| self.note(step, note));
        if parallelism > splits && source.watcher().is_none() {
            self.note(step, &format!("only {splits} of its {parallelism} subtasks will have a split to read"));
        }
        parallelism
    }

    fn note(&mut self, step: usize, note: &str) {
        self.notes.push(self.steps[step].note(note));
    }
}
