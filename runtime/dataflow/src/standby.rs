//! The code that is about to take over. It is loaded and opened on a thread of its own, while the old code runs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use weir_plan::{Plan, Succession};
use weir_record::{Report, Result};
use weir_sandbox::{Sandbox, Sandboxed};

use crate::Event;
use crate::chain::function::Use;
use crate::worker::Shared;

pub struct Standby {
    pub succession: Succession,
    /// By node and subtask.
    instances: Mutex<HashMap<(usize, usize), Sandboxed>>,
}

fn open(
    sandbox: &Sandbox,
    attempt: Option<&Shared>,
    plan: &Plan,
    node: usize,
    subtask: usize,
) -> Result<Option<Sandboxed>> {
    let Some(function) = plan.nodes[node].operation.function() else { return Ok(None) };
    let step = &plan.steps[plan.nodes[node].step];
    let opened = Use { plan, node, subtask, function }.open(sandbox, attempt);
    opened.map(Some).map_err(|report| step.own(report.within(format!("step `{}` cannot start", step.name))))
}

/// Opens and closes one instance of each of a plan's functions.
///
/// # Errors
/// At the first that cannot be opened.
pub fn try_opening(sandbox: &Sandbox, plan: &Plan) -> Result<()> {
    // A function may well refuse to close with nothing done.
    let close = |instance: Option<Sandboxed>| drop(instance.map(|mut instance| instance.close()));
    (0..plan.nodes.len()).try_for_each(|node| open(sandbox, None, plan, node, 0).map(close))
}

impl Standby {
    /// Starts to open the instances of this process's `subtasks`, and reports the outcome.
    pub fn prepare(shared: &Arc<Shared>, succession: Succession, subtasks: Range<usize>) {
        let own = shared.clone();
        let work = move || {
            let standby = Self::open(&own, succession, &subtasks);
            let keep = |standby| *own.standby.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(standby));
            own.report(Event::Prepared(standby.map(keep).map(|()| subtasks.len())));
        };
        if let Err(error) = std::thread::Builder::new().name("weir-standby".into()).spawn(work) {
            shared.fail(Report::temporary(format!("cannot start a thread: {error}")));
        }
    }

    fn open(shared: &Shared, succession: Succession, subtasks: &Range<usize>) -> Result<Self> {
        let (plan, mut instances) = (&succession.plan, HashMap::new());
        shared.sandbox.retain(|digest| plan.modules.iter().any(|module| module.digest == digest));
        for &node in &succession.changed {
            for subtask in subtasks.start..subtasks.end.min(plan.nodes[node].parallelism) {
                let instance = open(&shared.sandbox, Some(shared), plan, node, subtask)?;
                instances.extend(instance.map(|instance| ((node, subtask), instance)));
            }
        }
        Ok(Self { succession, instances: instances.into() })
    }

    pub fn take(&self, node: usize, subtask: usize) -> Result<Sandboxed> {
        let instance = self.instances.lock().unwrap_or_else(PoisonError::into_inner).remove(&(node, subtask));
        instance.ok_or_else(|| Report::internal("a new function has not been opened"))
    }
}
