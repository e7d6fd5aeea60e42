//! Job files in, plans or reports out. Modules are only their signatures here.

mod explaining;
mod functions;
mod process;
mod reading;
mod refusing;
mod shapes;
mod time;
mod windows;

use std::path::Path;

use weir_record::{Declared, Kind, Param, ProcessSignature, Result, Shape, Signature, StateKind, StateSignature, Type};

use crate::{JobFile, Module, Node, Operation, Plan, PlanContext, Route, Side};

/// The value of the variable `SECRET`.
const SECRET: &str = "hunter2";

/// Three lines that start a job: a module, and a source of one split.
const ORDERS: &str = "modules: { m: m.wasm }
steps:
- { id: orders, source: { type: collection, records: [{ user: a, amount: 1 }], \
schema: { user: string, amount: int32, to: { city: string }, note: string } } }
";

/// Five lines that start a job: a module, and sources without and with event time.
const CLICKS: &str = "modules: { m: m.wasm }
steps:
- { id: rules, source: { type: collection, records: [{ user: a, amount: 1 }] } }
- { input: rules, sink: { type: discard } }
- { id: clicks, source: { type: collection, records: [], event_time: { field: ts, max_out_of_orderness: 5s }, \
schema: { user: string, amount: int32, ts: timestamp, note: string } } }
";

fn variables(name: &str) -> Option<String> {
    let known = [("SECRET", SECRET), ("THREE", "3"), ("EMPTY", ""), ("SHAPE", "{ a: [1] }")];
    known.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
}

fn record(fields: &[(&str, Type)]) -> Shape {
    Shape { bare: false, params: fields.iter().map(|(name, ty)| Param::required(name, ty.clone())).collect() }
}

fn bare(ty: Type) -> Shape {
    Shape { bare: true, params: vec![Param::required("value", ty)] }
}

fn module() -> Module {
    let plain = Signature::plain;
    let (user, amount) = (|| record(&[("user", Type::String)]), || record(&[("amount", Type::Int64)]));
    let tags = Declared::List(Box::new(Param::required("", Type::String)));
    let mut settings = record(&[("least", Type::Int64)]);
    settings.params.push(Param { name: "tags".into(), optional: true, declared: tags });
    let state = |name: &str, kind, key| StateSignature { name: name.into(), kind, key, value: Type::Int64 };
    let (total, limits) =
        (state("total", StateKind::Value, None), state("limits", StateKind::Broadcast, Some(Type::String)));
    let process = |name, key, right, states, side: Option<&str>, has_timers| {
        let side_outputs = side.map(|name| (name.into(), user())).into_iter().collect();
        let process = ProcessSignature { right, states, state_values: Vec::new(), side_outputs, has_timers };
        Signature { key, process, ..plain(name, Kind::Process, amount(), record(&[("score", Type::Float64)])) }
    };
    let functions = vec![
        plain("gap", Kind::Map, amount(), bare(Type::Int64)),
        Signature { key: bare(Type::String), ..plain("median", Kind::Window, amount(), amount()) },
        process("watch", bare(Type::String), None, vec![total.clone()], Some("alerts"), true),
        process("tick", record(&[]), None, vec![], None, true),
        process("score", record(&[]), None, vec![], None, false),
        process("tardy", record(&[]), None, vec![], Some("late"), false),
        process("settle", record(&[]), Some(user()), vec![total], None, false),
        process("apply", record(&[]), Some(user()), vec![limits], None, false),
        plain("convert", Kind::Map, amount(), record(&[("rate", Type::Float64), ("amount", Type::Float64)])),
        plain("square", Kind::Map, bare(Type::Int64), bare(Type::Int64)),
        plain("split", Kind::FlatMap, user(), bare(Type::String)),
        plain("is_big", Kind::Filter, amount(), record(&[])),
        plain("by_number", Kind::Filter, record(&[("user", Type::Int64)]), record(&[])),
        plain("initial", Kind::Key, user(), bare(Type::String)),
        plain("lowercase", Kind::Key, user(), user()),
        plain("add", Kind::Reduce, amount(), amount()),
        plain("pick", Kind::Partition, bare(Type::String), bare(Type::Int32)),
        Signature { config: settings, ..plain("at_least", Kind::Filter, amount(), record(&[])) },
        Signature { config: bare(Type::String), ..plain("is_user", Kind::Filter, user(), record(&[])) },
    ];
    Module { alias: "m".into(), digest: "00".into(), functions }
}

fn parse(text: &str) -> Result<JobFile> {
    JobFile::parse(text, "job.yaml", &variables)
}

fn context(base: &Path) -> PlanContext<'_> {
    PlanContext {
        fence: Default::default(),
        base,
        state_dir: Path::new("state"),
        modules: vec![module()],
        parallelism: None,
        default_parallelism: 4,
    }
}

fn try_plan(text: &str) -> Result<Plan> {
    parse(text)?.plan(&context(Path::new("")))
}

fn plan(text: &str) -> Plan {
    let plan = try_plan(text).unwrap_or_else(|report| panic!("{report}"));
    assert_sound(&plan);
    plan
}

/// The plan of `steps` after [`ORDERS`].
fn orders(steps: &str) -> Plan {
    plan(&format!("{ORDERS}{steps}"))
}

/// The plan of `steps` after [`CLICKS`], and before a sink.
fn clicks(steps: &str) -> Plan {
    plan(&format!("{CLICKS}{steps}\n- sink: {{ type: discard }}"))
}

/// The edges into the node that does a step's verb.
fn edges_into<'a>(plan: &'a Plan, step: &str) -> Vec<&'a crate::Edge> {
    plan.edges.iter().filter(|edge| std::ptr::eq(&plan.nodes[edge.to], node(plan, step))).collect()
}

/// The node that does the verb of the step with this name.
fn node<'a>(plan: &'a Plan, step: &str) -> &'a Node {
    &plan.nodes[plan.steps.iter().find(|found| found.name == step).unwrap().node]
}

/// The fields of a node's output that are read.
fn needed(node: &Node) -> Vec<&str> {
    node.output.names().zip(&node.needed).filter(|(_, needed)| **needed).map(|(name, _)| name).collect()
}

/// What the engine relies on in every plan.
fn assert_sound(plan: &Plan) {
    let mut chains = 0;
    for (node, incoming) in plan.nodes.iter().zip(plan.incoming()) {
        assert_eq!(node.needed.len(), node.output.fields.len());
        let is_first = node.chain == chains;
        chains += usize::from(is_first);
        assert!(is_first || incoming.len() == 1);
        assert!(!is_first || !(node.operation.finishes_verb() || matches!(node.operation, Operation::LateLetters)));
        assert_eq!(node.right.is_some(), incoming.iter().any(|&edge| plan.edges[edge].side == Side::Right));
        for edge in incoming.into_iter().map(|edge| &plan.edges[edge]) {
            let sender = &plan.nodes[edge.from];
            let (sent, (input, _)) = (sender.columns(edge.port), node.side(edge.side));
            assert!(edge.from < edge.to && sent.fields.starts_with(&input.fields));
            assert_eq!(edge.needed.len(), input.fields.len());
            assert_eq!(sender.chain != node.chain, is_first);
            assert!(is_first || edge.route == Route::Forward);
            assert!(edge.route != Route::Forward || sender.parallelism == node.parallelism);
        }
    }
    assert!(plan.edges.is_sorted_by_key(|edge| edge.to));
    let bytes = postcard::to_stdvec(plan).unwrap();
    let sent: Plan = postcard::from_bytes(&bytes).unwrap();
    assert_eq!((postcard::to_stdvec(&sent).unwrap(), sent.to_string()), (bytes, plan.to_string()));
}
