//! The top level of a job file.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};

use weir_options::Node;
use weir_record::{Place, Result};

use crate::function::{Scope, read_limits};
use crate::graph::Graph;
use crate::makeup::{Makeup, digest, digest_written};
use crate::recovery::RecoverySpec;
use crate::step::{StepSpec, read_parallelism};
use crate::{Plan, PlanContext, Terms, names, planner, yaml};

const KEYS: [&str; 10] =
    ["name", "parallelism", "modules", "limits", "chaining", "dead_letters", "checkpoint", "restart", "state", "steps"];
const MAX_STEPS: usize = 1000;

/// A job file that is right as far as its text alone can tell.
pub struct JobFile {
    name: String,
    modules: Vec<ModuleRef>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) chaining: bool,
    pub(crate) dead_letters: Option<PathBuf>,
    pub(crate) recovery: RecoverySpec,
    /// Its variables and all its keys but `steps`.
    pub(crate) makeup: Makeup,
    pub(crate) step_digests: Vec<String>,
    pub(crate) steps: Vec<StepSpec>,
    pub(crate) graph: Graph,
}

/// An entry of `modules`, for the caller to resolve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleRef {
    /// Its name in the job file.
    pub alias: String,
    /// The file or project that it comes from, as written.
    pub target: String,
    /// The one step that it is for, if it comes from an [`Amendment`](crate::Amendment).
    pub step: Option<String>,
    /// Where `target` is written.
    pub place: Place,
}

impl JobFile {
    /// Reads a job in YAML or JSON. `file` names it in messages, and `variables` gives the value of each `${NAME}`.
    ///
    /// # Errors
    /// At the first fault that takes no schema, module or connector to find.
    pub fn parse(text: &str, file: &str, variables: &dyn Fn(&str) -> Option<String>) -> Result<JobFile> {
        Self::parse_with(text, file, variables, &Terms::default())
    }

    /// The same, on a server's terms.
    ///
    /// # Errors
    /// Also if the job does not fit them.
    pub fn parse_with(
        text: &str,
        file: &str,
        variables: &dyn Fn(&str) -> Option<String>,
        terms: &Terms,
    ) -> Result<JobFile> {
        let makeup = RefCell::new(Makeup::new());
        let noted = |name: &str| {
            variables(name)
                .inspect(|value| drop(makeup.borrow_mut().insert(format!("variable `{name}`"), digest(value))))
        };
        let root = yaml::read(text, file, &noted)?;
        if !root.is_map() {
            return Err(root
                .error("this is not a job")
                .help("a job file is a mapping that lists its steps under `steps`"));
        }
        let table = root.table("a job", &KEYS)?;
        let recovery = RecoverySpec::parse(&table, terms)?;
        let name = table.optional("name", names::job_name)?.or(terms.name.clone());
        let name = name.unwrap_or_else(|| default_name(file));
        let parallelism = table.optional("parallelism", read_parallelism)?;
        let chaining = table.optional("chaining", Node::bool)?.unwrap_or(true);
        let dead_letters = table.optional("dead_letters", |node| node.path(Path::new("")))?;
        let written = table.optional("modules", read_modules)?.unwrap_or_default();
        let limits = read_limits(table.get("limits"), terms.default_limits(), terms.ceiling.as_ref())?;
        let chosen = Vec::from_iter(0..written.len());
        let scope = Scope { modules: &written, chosen: &chosen, limits, ceiling: terms.ceiling.as_ref(), window: None };

        let list = table.require("steps", "[{ source: { type: sequence, from: 1 } }, { sink: { type: print } }]")?;
        let items = list.list().map_err(|report| report.help("start each step with `- `, on a line of its own"))?;
        if let Some(extra) = items.get(MAX_STEPS) {
            return Err(extra.error(format!("a job has at most {MAX_STEPS} steps")).help("split it into several jobs"));
        }
        let mut steps = items.iter().map(|item| StepSpec::parse(item, &scope)).collect::<Result<Vec<_>>>()?;
        let modules = terms.amend(&mut steps, items, &scope, &noted)?;
        let graph = Graph::link(&steps, list)?;
        let (mut makeup, step_digests) = (makeup.into_inner(), items.iter().map(digest_written).collect());
        let settings = root.entries()?.iter().filter(|(key, _)| key.key() != "steps");
        makeup.extend(settings.map(|(key, value)| (format!("`{}`", key.key()), digest_written(value))));
        Ok(JobFile { name, modules, parallelism, chaining, dead_letters, recovery, makeup, step_digests, steps, graph })
    }

    /// Its `name`, or one made from the file's. It is safe as a folder's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `parallelism`, if it has one.
    pub fn parallelism(&self) -> Option<usize> {
        self.parallelism
    }

    /// The modules that it names, in its order.
    pub fn modules(&self) -> &[ModuleRef] {
        &self.modules
    }

    /// A digest of how a step is written, by its `id` or, if it has none, what it does, such as `map shop.parse`.
    pub fn step_digest(&self, step: &str) -> Option<&str> {
        self.steps.iter().position(|spec| spec.label() == step).map(|at| self.step_digests[at].as_str())
    }

    /// Checks the job against its sources and modules, and lays it out. It may sample a source's files for their
    /// schema, but it writes, builds and fetches nothing.
    ///
    /// # Errors
    /// At the first step that does not fit its input, its function or its connector.
    pub fn plan(&self, context: &PlanContext<'_>) -> Result<Plan> {
        planner::plan(self, context)
    }
}

/// Leaves out the steps, whose `config` may hold secrets.
impl fmt::Debug for JobFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobFile").field("name", &self.name).field("modules", &self.modules).finish_non_exhaustive()
    }
}

pub(crate) fn default_name(file: &str) -> String {
    let stem = Path::new(file).file_stem().and_then(|stem| stem.to_str());
    stem.and_then(names::folder_name).unwrap_or_else(|| "job".into())
}

pub(crate) fn read_modules(node: &Node) -> Result<Vec<ModuleRef>> {
    let entries = node.entries().map_err(|_| node.expected("modules by name", "`{ shop: shop.wasm }`"))?;
    let read = |(alias, target): &(Node, Node)| {
        let text = target.scalar().filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| target.expected("a module's file or project folder", "`shop.wasm` or `.`"))?;
        let alias = names::identifier(alias, "a module's name")?;
        Ok(ModuleRef { alias, target: text.into(), step: None, place: target.place.clone() })
    };
    entries.iter().map(read).collect()
}
