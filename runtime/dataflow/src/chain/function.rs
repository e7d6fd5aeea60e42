//! Opens a plan's functions in the sandbox.

use std::cell::Cell;
use std::time::Instant;

use weir_plan::Plan;
use weir_record::{Answer, Batch, Call, Crash, Function, Report, Result};
use weir_sandbox::{Grants, Sandbox, Sandboxed, Settings};

use crate::Event;
use crate::worker::{Context, Shared};

thread_local! {
    /// Nanoseconds in functions that no stage has counted yet.
    pub static IN_FUNCTION: Cell<u64> = const { Cell::new(0) };
}

struct Timed(Sandboxed);

impl Function for Timed {
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>> {
        let (started, answer) = (Instant::now(), self.0.call(call, input));
        IN_FUNCTION.set(IN_FUNCTION.get() + started.elapsed().as_nanos() as u64);
        answer
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

/// One subtask's use of a function.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    plan: &'a Plan,
    node: usize,
    function: &'a weir_plan::Function,
    subtask: usize,
    pub subtasks: usize,
}

impl<'a> Use<'a> {
    pub fn new(plan: &'a Plan, node: usize, function: &'a weir_plan::Function, subtask: usize) -> Self {
        Self { plan, node, function, subtask, subtasks: plan.nodes[node].parallelism }
    }

    /// Opens an instance, on any thread. Within an `attempt` it logs to that, and ends with it.
    pub fn open(self, sandbox: &Sandbox, attempt: Option<&Shared>) -> Result<Box<dyn Function>> {
        let named = |report: Report| report.reworded(|message| format!("function `{}` {message}", self.function.name));
        self.open_unnamed(sandbox, attempt).map_err(named)
    }

    /// The same, but the messages of its errors follow the function's name.
    pub fn open_unnamed(self, sandbox: &Sandbox, attempt: Option<&Shared>) -> Result<Box<dyn Function>> {
        let Self { plan, node, function, subtask, subtasks } = self;
        let (events, allow) = (attempt.map(|shared| shared.events.clone()), &function.allow);
        let folders = allow.folders.iter().map(|(name, path)| Ok((name.clone(), allow.fence.open_folder(path)?)));
        let unready = |report: Report| report.within("cannot be opened");
        let settings = Settings {
            signature: function.signature.clone(),
            config: function.config.clone(),
            secrets: function.secrets.clone(),
            limits: function.limits,
            grants: Grants {
                network: allow.network.clone(),
                folders: folders.collect::<Result<_>>().map_err(unready)?,
            },
            subtask: subtask as u32,
            subtasks: subtasks as u32,
            cancelled: attempt.map(|shared| shared.cancelled.clone()).unwrap_or_default(),
            log: Box::new(move |lines| drop(events.as_ref().map(|to| to.send(Event::Log { node, subtask, lines })))),
        };
        let module = sandbox.module(&plan.modules[function.module].digest).map_err(unready)?;
        Ok(Box::new(Timed(Sandboxed::open(&module, settings)?)))
    }

    /// Opens as many instances as its `concurrency`, at once, since `open` may wait for a service too.
    pub fn open_all(self, shared: &Shared) -> Result<Vec<Box<dyn Function>>> {
        let open = move || self.open(&shared.sandbox, Some(shared));
        // If it cannot be opened, one message says so.
        let first = open()?;
        std::thread::scope(|scope| {
            let start = |_| std::thread::Builder::new().name("weir-open".into()).spawn_scoped(scope, open);
            let others = Vec::from_iter((1..self.function.concurrency).map(start)).into_iter().map(|thread| {
                let thread = thread.map_err(|error| Report::temporary(format!("cannot start a thread: {error}")))?;
                thread.join().unwrap_or_else(|_| Err(Report::internal("opening a function panicked")))
            });
            [Ok(first)].into_iter().chain(others).collect()
        })
    }
}

/// Opens this worker's instance of a node's function.
pub fn open(context: &Context, plan: &Plan, node: usize, function: &weir_plan::Function) -> Result<Box<dyn Function>> {
    Use::new(plan, node, function, context.subtask).open(&context.shared.sandbox, Some(&context.shared))
}
