//! The code that is about to take over. It is loaded and opened on a thread of its own, while the old code runs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use weir_plan::{Operation, Plan, Succession};
use weir_record::threads::{self, lock};
use weir_record::{Function, Result};
use weir_sandbox::Sandbox;

use crate::Event;
use crate::chain::function::Use;
use crate::worker::Shared;

pub struct Standby {
    pub succession: Succession,
    /// By node and subtask.
    instances: Mutex<HashMap<(usize, usize), Instances>>,
}

type Instances = Vec<Box<dyn Function>>;

/// What `open` makes of a subtask's use of a node's function, if it has one.
fn with_use<T>(plan: &Plan, node: usize, subtask: usize, open: impl FnOnce(Use<'_>) -> Result<T>) -> Result<Option<T>> {
    let step = &plan.steps[plan.nodes[node].step];
    let opened = plan.nodes[node].operation.function().map(|function| open(Use::new(plan, node, function, subtask)));
    opened.transpose().map_err(|report| step.own(report.within(format!("step `{}` cannot start", step.name))))
}

/// Opens and closes one instance of each of a plan's functions.
///
/// # Errors
/// At the first that cannot be opened.
pub fn try_opening(sandbox: &Sandbox, plan: &Plan) -> Result<()> {
    // A function may well refuse to close with nothing done.
    let attempt = |own: Use<'_>| own.open(sandbox, None).map(|mut instance| drop(instance.close()));
    (0..plan.nodes.len()).try_for_each(|node| with_use(plan, node, 0, attempt).map(drop))
}

impl Standby {
    /// Starts to open the instances of this process's `subtasks`, and reports the outcome.
    pub fn prepare(shared: &Arc<Shared>, succession: Succession, subtasks: Range<usize>) {
        let own = shared.clone();
        let work = move || {
            let standby = Self::open(&own, succession, &subtasks);
            let keep = |standby| *lock(&own.standby) = Some(Arc::new(standby));
            own.report(Event::Prepared(subtasks.len(), standby.map(keep)));
        };
        threads::spawn("standby", work).unwrap_or_else(|report| shared.fail(report));
    }

    fn open(shared: &Shared, succession: Succession, subtasks: &Range<usize>) -> Result<Self> {
        let (plan, mut instances) = (&succession.plan, HashMap::new());
        shared.sandbox.retain(|digest| plan.modules.iter().any(|module| module.digest == digest));
        // A source keeps its function, or else the job is deployed again.
        for &node in succession.changed.iter().filter(|&&it| !matches!(plan.nodes[it].operation, Operation::Source(..)))
        {
            for subtask in subtasks.start..subtasks.end.min(plan.nodes[node].parallelism) {
                let instance = with_use(plan, node, subtask, |own| own.open_all(shared))?;
                instances.extend(instance.map(|instance| ((node, subtask), instance)));
            }
        }
        Ok(Self { succession, instances: instances.into() })
    }

    /// The instances of a node's function; none if it has no function.
    pub fn take(&self, node: usize, subtask: usize) -> Instances {
        lock(&self.instances).remove(&(node, subtask)).unwrap_or_default()
    }
}
