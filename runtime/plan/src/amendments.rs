//! What a server adds to a job file: its ceilings, and what swaps have changed in single steps.

use std::collections::BTreeMap;
use std::path::PathBuf;

use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Destination, Limits, Report, Result};

use crate::ModuleRef;
use crate::function::Scope;
use crate::names::suggest;
use crate::step::StepSpec;
use crate::yaml::{self, Variables};

/// Where a step may name a function. Of several, the first takes an amendment's `config`.
const FUNCTIONS: [&[&str]; 11] = [
    &["source"],
    &["sink"],
    &["map"],
    &["filter"],
    &["flat_map"],
    &["reduce"],
    &["process"],
    &["window", "session"],
    &["partition", "custom"],
    &["partition", "key"],
    &["key_by"],
];

/// The terms on which a job file is read.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// The job's name, unless it gives one.
    pub name: Option<String>,
    /// What no function may exceed.
    pub ceiling: Option<Ceiling>,
    /// By step, as [`JobFile::step_digest`](crate::JobFile::step_digest) names them.
    pub amendments: BTreeMap<String, Amendment>,
    /// The folder for its checkpoints unless it gives a `url`, in place of that in its state folder. Its dead letters are
    /// then beside this one.
    pub checkpoints: Option<PathBuf>,
}

/// The most that a job may give a function.
#[derive(Clone, Debug)]
pub struct Ceiling {
    /// What no `limits` may exceed.
    pub limits: Limits,
    /// Each destination of an `allow` must lie within one of these.
    pub network: Vec<Destination>,
}

/// How one step differs from the job file.
#[derive(Clone, Debug, Default)]
pub struct Amendment {
    /// The targets of the modules that it uses in place of the job's, by alias.
    pub modules: BTreeMap<String, String>,
    /// JSON that is merged into its function's `config`. A key that is null is removed.
    pub config: Option<String>,
}

impl Terms {
    pub(crate) fn default_limits(&self) -> Limits {
        let (usual, most) = (Limits::default(), self.ceiling.as_ref().map(|it| it.limits).unwrap_or_default());
        Limits { memory: usual.memory.min(most.memory), time: usual.time.min(most.time) }
    }

    /// Reads the amended steps again. Gives the job's modules, and then those of single steps.
    pub(crate) fn amend(
        &self,
        steps: &mut [StepSpec],
        written: &[Node],
        scope: &Scope<'_>,
        variables: Variables<'_>,
    ) -> Result<Vec<ModuleRef>> {
        let (mut modules, labels) = (scope.modules.to_vec(), Vec::from_iter(steps.iter().map(StepSpec::label)));
        for (label, amendment) in &self.amendments {
            let at = find_step(label, &labels)?;
            let mut chosen = scope.chosen.to_vec();
            for (own, choice) in scope.modules.iter().zip(&mut chosen) {
                if let Some(target) = amendment.modules.get(&own.alias) {
                    *choice = modules.len();
                    modules.push(ModuleRef { target: target.clone(), step: Some(label.clone()), ..own.clone() });
                }
            }
            let mut step = written[at].clone();
            if let Some(config) = &amendment.config {
                let function = function_of(&mut step).ok_or_else(|| {
                    steps[at].error("has no function, so it takes no `config`").help("name a step that has one")
                })?;
                configure(function, yaml::read(&format!("[{config}]"), &format!("config of `{label}`"), variables)?)?;
            }
            steps[at] = StepSpec::parse(&step, &Scope { chosen: &chosen, ..*scope })?;
        }
        Ok(modules)
    }
}

fn find_step(label: &str, labels: &[String]) -> Result<usize> {
    match Vec::from_iter((0..labels.len()).filter(|&at| labels[at] == label))[..] {
        [only] => Ok(only),
        [] => {
            let help = suggest(label, labels.iter().map(String::as_str), "name a step by its `id`");
            Err(Report::invalid(format!("the job has no step `{label}`")).help(help))
        }
        _ => Err(Report::invalid(format!("several steps go by `{label}`")).help("give each an `id`")),
    }
}

fn function_of(step: &mut Node) -> Option<&mut Node> {
    // Under these keys a scalar is a field or a gap, and a mapping may be a connector's.
    let may_be_short =
        |path: &[&str]| !matches!(path.last(), Some(&("source" | "sink" | "session" | "key" | "key_by")));
    let path = FUNCTIONS.into_iter().find(|path| {
        let found = path.iter().try_fold(&*step, |node, key| node.peek(key));
        found.is_some_and(|node| node.peek("function").is_some() || may_be_short(path))
    })?;
    path.iter().try_fold(step, |node, key| match &mut node.tree {
        Tree::Map(entries) => entries.iter_mut().find(|(name, _)| name.key() == *key).map(|(_, value)| value),
        _ => None,
    })
}

/// Writes a function in its long form, with the only item of `patch` merged into its `config`.
fn configure(function: &mut Node, patch: Node) -> Result<()> {
    let key = |text: &str| Node {
        tree: Tree::Scalar(Scalar { text: text.into(), style: Style::Plain }),
        place: function.place.clone(),
    };
    let mut config = patch.list()?.first().cloned().ok_or_else(|| Report::internal("a config is empty"))?;
    if let Tree::Map(entries) = &mut config.tree {
        let earlier = function.peek("config").and_then(|config| config.entries().ok()).unwrap_or_default();
        let kept = earlier.iter().filter(|(name, _)| !entries.iter().any(|(own, _)| own.key() == name.key()));
        let kept = Vec::from_iter(kept.cloned());
        entries.retain(|(_, value)| !value.is_null());
        entries.extend(kept);
    }
    let mut entries = function.entries().map_or_else(|_| vec![(key("function"), function.clone())], <[_]>::to_vec);
    entries.retain(|(name, _)| name.key() != "config");
    entries.push((key("config"), config));
    function.tree = Tree::Map(entries);
    Ok(())
}
