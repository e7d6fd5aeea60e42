//! A use of a function: `module.function` or its long form, and its check against what the module says about it.

use weir_options::{Node, show_duration, show_size};
use weir_record::{Binding, Kind, Limits, Mismatch, Report, Result, Shape, Signature};

use crate::allow::AllowSpec;
use crate::inlet::SIDES;
use crate::names::{is_filled, suggest};
use crate::site::{Key, Site};
use crate::time::window::WindowSpec;
use crate::{Ceiling, Function, ModuleRef, PlanContext, config};

/// Each instance is a thread.
const MAX_CONCURRENCY: i64 = 1024;

/// What the rest of a job file gives a verb and its functions.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) modules: &'a [ModuleRef],
    /// For each of `modules`, the index of the one that stands for it in this step.
    pub(crate) chosen: &'a [usize],
    pub(crate) limits: Limits,
    pub(crate) ceiling: Option<&'a Ceiling>,
    /// The window beside the verb.
    pub(crate) window: Option<&'a WindowSpec>,
}

/// A function of a known module, which may yet turn out to lack it.
pub(crate) struct FunctionRef {
    /// The scalar `module.function`.
    name: Node,
    module: usize,
    kind: Kind,
    config: Option<Node>,
    limits: Limits,
    allow: Box<AllowSpec>,
    concurrency: usize,
    pub(crate) keep: bool,
}

impl FunctionRef {
    /// Reads either form, where a function of this `kind` is wanted.
    pub(crate) fn parse(node: &Node, kind: Kind, scope: &Scope<'_>) -> Result<Self> {
        let mut name = node;
        if node.is_map() {
            let mut keys = vec!["function", "config", "keep", "limits", "allow", "concurrency"];
            match kind {
                Kind::Process | Kind::Window => keys.extend(SIDES.into_iter().chain(["broadcast"])),
                Kind::Source | Kind::Sink => keys.push("type"),
                _ => {}
            }
            name = node.table("a function", &keys)?.require("function", "shop.parse")?;
        }
        let keep = node.peek("keep");
        if let Some(keep) = keep.filter(|_| !matches!(kind, Kind::Map | Kind::FlatMap | Kind::Process)) {
            return Err(keep
                .error("only `map`, `flat_map` and a `process` without a window take `keep`")
                .help("remove it"));
        }
        Ok(Self {
            name: name.clone(),
            module: scope.chosen[find_module(name, scope.modules)?],
            kind,
            config: node.peek("config").cloned(),
            limits: read_limits(node.peek("limits"), scope.limits, scope.ceiling)?,
            allow: node
                .peek("allow")
                .map(|it| AllowSpec::parse(it, scope.ceiling))
                .transpose()?
                .unwrap_or_default()
                .into(),
            concurrency: node.peek("concurrency").map_or(Ok(1), |it| read_concurrency(it, kind))?,
            keep: keep.map(Node::bool).transpose()?.unwrap_or(false),
        })
    }

    /// Reads a `source` or a `sink`, if its `type` says that it is a function.
    pub(crate) fn of_connector(node: &Node, kind: Kind, scope: &Scope<'_>) -> Result<Option<Self>> {
        let is_function = node.peek("type").and_then(Node::scalar) == Some("function");
        is_function.then(|| Self::parse(node, kind, scope)).transpose()
    }

    /// What it is used as, with its name: `map shop.parse`.
    pub(crate) fn label(&self) -> String {
        if is_filled(&self.name) { self.kind.to_string() } else { format!("{} {}", self.kind, self.name.key()) }
    }

    /// Checks it against its module, and against the input of `site`.
    pub(crate) fn bind(&self, site: &Site<'_>) -> Result<Function> {
        let signature = self.signature(site.context)?;
        // A source's input is its own position.
        let position = signature.input.schema();
        let site = &Site { input: if self.kind == Kind::Source { &position } else { site.input }, ..*site };
        Ok(Function {
            name: self.name.key().into(),
            module: self.module,
            binding: self.bind_shape(&signature.input, site)?,
            config: config::read(self.config.as_ref(), &signature.config, &self.name)?,
            secrets: self.config.iter().flat_map(config::secrets).collect(),
            signature: signature.clone(),
            reads: None,
            limits: self.limits,
            allow: self.allow.plan(site.context)?,
            concurrency: self.concurrency,
        })
    }

    /// Matches one of its inputs to that of `site`.
    pub(crate) fn bind_shape(&self, shape: &Shape, site: &Site<'_>) -> Result<Binding> {
        Binding::new(shape, site.input).map_err(|mismatch| {
            let (detail, help) = explain(&mismatch, site);
            let report = self.name.error(format!("step `{}` cannot read its input", site.step));
            report.detail(format!("function `{}` {detail}", self.name.key())).help(help)
        })
    }

    /// Matches the key that it reads, if any, to the step's.
    pub(crate) fn bind_key(&self, key: &Key, site: &Site<'_>) -> Result<Binding> {
        let shape = &self.signature(site.context)?.key;
        Binding::by_position(shape, &key.schema).map_err(|_| {
            let report = self.error(&format!("reads a key of type `{}`", shape.as_param("key").ty()));
            match key.paths[..] {
                [] => report
                    .detail(format!("step `{}` has no key", site.step))
                    .help("add `key_by`, or with two inputs `left_key`"),
                _ => report.detail(format!("{} is keyed by {}", site.from, key.schema)).help(
                    "give the key as many fields, of those types and in that order, or change the function's key",
                ),
            }
        })
    }

    /// A report at its name, once the module is known to have it; `predicate` follows that name.
    pub(crate) fn error(&self, predicate: &str) -> Report {
        self.name.error(format!("function `{}` {predicate}", self.name.key()))
    }

    /// What its module says about it.
    pub(crate) fn signature<'a>(&self, context: &'a PlanContext<'_>) -> Result<&'a Signature> {
        let module = context.modules.get(self.module).ok_or_else(|| Report::internal("a module is not resolved"))?;
        let (_, name) = self.name.key().split_once('.').unwrap_or_default();
        let Some(signature) = module.functions.iter().find(|function| function.name == name) else {
            let all: Vec<_> =
                module.functions.iter().map(|found| format!("`{}` ({})", found.name, found.kind)).collect();
            let known = module.functions.iter().map(|function| function.name.as_str());
            return Err(self
                .name
                .error(format!("{} names no function of module `{}`", self.name.shown(), module.alias))
                .detail(format!("the module has {}", if all.is_empty() { "none".into() } else { all.join(", ") }))
                .help(suggest(name, known, "export the function from the module, and build it again")));
        };
        // A map and a key selector both give one result a record, so either can stand for the other.
        let is_one_to_one = |kind| matches!(kind, Kind::Map | Kind::Key);
        if signature.kind == self.kind || (is_one_to_one(signature.kind) && is_one_to_one(self.kind)) {
            return Ok(signature);
        }
        Err(self.wrong_kind(signature.kind))
    }

    fn wrong_kind(&self, found: Kind) -> Report {
        let (name, wanted) = (self.name.key(), self.kind);
        let remedy = match (found, wanted) {
            (Kind::Process, Kind::Window) => "remove the step's `window`".into(),
            (Kind::Window, Kind::Process) => "give the step a window, as in `window: { tumbling: 1m }`".into(),
            (Kind::Window, _) => format!("use this one as `process: {name}`, with a `window`"),
            (Kind::Key, _) => format!("use this one as `key_by: {{ function: {name} }}`"),
            (Kind::Partition, _) => format!("use this one as `partition: {{ custom: {name} }}`"),
            (Kind::Migrate, _) => "leave this one out: Weir calls it by itself when the type of state changes".into(),
            (verb @ (Kind::Source | Kind::Sink), _) => {
                format!("use this one as `{verb}: {{ type: function, function: {name} }}`")
            }
            (verb, _) => format!("use this one as `{verb}: {name}`"),
        };
        let report = self.name.error(format!("`{name}` is a {found} function, but a {wanted} function is needed here"));
        report.help(format!("name a {wanted} function, or {remedy}"))
    }
}

fn read_concurrency(node: &Node, kind: Kind) -> Result<usize> {
    match (node.integer_in(1, MAX_CONCURRENCY)?, kind) {
        (2.., Kind::Reduce | Kind::Process | Kind::Source) => Err(node
            .error(format!("each call of a {kind} function needs the result of the last, so they cannot overlap"))
            .help("raise the step's `parallelism`, or make the slow call in a `map`")),
        (concurrency, _) => Ok(concurrency as usize),
    }
}

/// Reads `limits`. What it leaves out stays as in `outer`.
pub(crate) fn read_limits(node: Option<&Node>, outer: Limits, ceiling: Option<&Ceiling>) -> Result<Limits> {
    let Some(node) = node else { return Ok(outer) };
    let table = node.table("`limits`", &["memory", "time"])?;
    let limits = Limits {
        memory: table.optional("memory", Node::size)?.unwrap_or(outer.memory),
        time: table.optional("time", Node::duration)?.unwrap_or(outer.time),
    };
    let (key, most) = match ceiling.map(|ceiling| ceiling.limits) {
        Some(most) if limits.memory > most.memory => ("memory", show_size(most.memory)),
        Some(most) if limits.time > most.time => ("time", show_duration(most.time)),
        _ => return Ok(limits),
    };
    let report = table.get(key).unwrap_or(node).error(format!("this server allows a function at most {most} of {key}"));
    Err(report.help(format!("lower it, or start the server with a higher `--max-function-{key}`")))
}

fn find_module(name: &Node, modules: &[ModuleRef]) -> Result<usize> {
    let parts = name.scalar().and_then(|text| text.split_once('.'));
    let Some((alias, _)) = parts.filter(|(alias, function)| !alias.is_empty() && !function.is_empty()) else {
        let alias = modules.first().map_or("shop", |module| &module.alias);
        return Err(name.expected("a function with its module", &format!("`{alias}.my_function`")));
    };
    modules.iter().position(|module| module.alias == alias).ok_or_else(|| {
        let otherwise = "add the module at the top of the job, as in `modules: { shop: shop.wasm }`";
        let help = suggest(alias, modules.iter().map(|module| module.alias.as_str()), otherwise);
        name.error(format!("{} names a module that is not in `modules`", name.shown())).help(help)
    })
}

/// What is wrong, worded to follow the function's name, and what to do about it.
fn explain(mismatch: &Mismatch, site: &Site<'_>) -> (String, String) {
    let Site { from, input, .. } = site;
    match mismatch {
        Mismatch::NotOneField => (
            format!("takes a single value, but {from} gives {input}"),
            "narrow it to one field (with `select`, or a partitioner's `key`), or have the function take a record"
                .into(),
        ),
        Mismatch::Missing { field, wanted, nearest } => (
            format!("needs `{field}: {wanted}`, but {from} gives {input}"),
            match nearest {
                Some(near) => {
                    format!("did you mean `{near}`? Use that name in the function, or rename it with `select`")
                }
                None => format!("add `{field}` in an earlier step (`keep: true` carries fields past a `map`)"),
            },
        ),
        Mismatch::WrongType { field, wanted, found } => (
            format!("needs `{field}: {wanted}`, but {from} gives `{field}: {found}`"),
            format!("declare `{field}: {wanted}` where it comes from, such as a source's `schema`, or take `{found}`"),
        ),
    }
}
