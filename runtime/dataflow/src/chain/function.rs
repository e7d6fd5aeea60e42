//! Fits the sandbox to the operators' idea of a function.

use std::rc::Rc;
use std::time::Instant;

use weir_operators::Function;
use weir_plan::Plan;
use weir_record::{Answer, Batch, Call, Crash, Report, Result};
use weir_sandbox::{Sandbox, Sandboxed, Settings};

use crate::Event;
use crate::worker::{Context, Shared};

struct InSandbox(Sandboxed, Rc<Context>);

impl Function for InSandbox {
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>> {
        let (started, answer) = (Instant::now(), self.0.call(call, input));
        self.1.in_function.update(|before| before + started.elapsed().as_nanos() as u64);
        answer
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

/// One subtask's use of a function.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub plan: &'a Plan,
    pub node: usize,
    pub subtask: usize,
    pub function: &'a weir_plan::Function,
}

impl Use<'_> {
    /// Opens an instance, on any thread. Within an `attempt` it logs to that, and ends with it.
    pub fn open(self, sandbox: &Sandbox, attempt: Option<&Shared>) -> Result<Sandboxed> {
        let Self { plan, node, subtask, function } = self;
        let events = attempt.map(|shared| shared.events.clone());
        let settings = Settings {
            signature: function.signature.clone(),
            config: function.config.clone(),
            secrets: function.secrets.clone(),
            limits: function.limits,
            subtask: subtask as u32,
            subtasks: plan.nodes[node].parallelism as u32,
            cancelled: attempt.map(|shared| shared.cancelled.clone()).unwrap_or_default(),
            log: Box::new(move |lines| drop(events.as_ref().map(|to| to.send(Event::Log { node, subtask, lines })))),
        };
        let named = |report: Report| report.reworded(|message| format!("function `{}` {message}", function.name));
        Sandboxed::open(&sandbox.module(&plan.modules[function.module].digest)?, settings).map_err(named)
    }
}

/// Hands an instance to this worker.
pub fn adopt(context: &Rc<Context>, instance: Sandboxed) -> Box<dyn Function> {
    Box::new(InSandbox(instance, context.clone()))
}

/// Opens this worker's instance of a node's function.
pub fn open(
    context: &Rc<Context>,
    plan: &Plan,
    node: usize,
    function: &weir_plan::Function,
) -> Result<Box<dyn Function>> {
    let (shared, subtask) = (&context.shared, context.subtask);
    Ok(adopt(context, Use { plan, node, subtask, function }.open(&shared.sandbox, Some(shared))?))
}
