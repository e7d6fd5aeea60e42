//! The cut: a chain that has just passed the barrier holds no records, and changes to the prepared plan.

use weir_operators::Operator;
use weir_plan::{Operation, Succession};
use weir_record::threads::lock;
use weir_record::{Report, Result};

use super::errors::ErrorPolicy;
use super::sampler::Sampler;
use super::stage::{Stage, Work};
use super::{Chain, Link, Phase, Target, host};
use crate::Event;
use crate::standby::Standby;

impl Chain {
    pub(super) fn swap(&mut self) -> Result<()> {
        let standby = lock(&self.context.shared.standby).clone();
        let standby = standby.ok_or_else(|| Report::internal("there is no plan to change to"))?;
        let Succession { plan, changed, .. } = &standby.succession;
        for Link { edge, target, .. } in self.links.iter_mut().flatten() {
            match target {
                Target::Stage { needed, .. } => needed.clone_from(&plan.edges[*edge].needed),
                Target::Outbox(outbox) => self.outboxes[*outbox].replan(&plan.edges[*edge]),
            }
        }
        self.stages.iter_mut().for_each(|stage| stage.sampler = Sampler::new(&self.context, plan, stage.node));
        for stage in self.stages.iter_mut().filter(|stage| changed.contains(&stage.node)) {
            stage.swap(&standby, self.phase != Phase::Running).map_err(|report| stage.failed(report))?;
        }
        Ok(())
    }
}

impl Stage {
    /// A stage that `is_closed` gets no more input, but its state must still be of the new type.
    fn swap(&mut self, standby: &Standby, is_closed: bool) -> Result<()> {
        let (Succession { plan, emptied, .. }, context, node) = (&standby.succession, &self.context, self.node);
        let planned = &plan.nodes[node];
        self.policy = ErrorPolicy::new(&plan.steps[planned.step], planned);
        let host = match (&mut self.work, &planned.operation) {
            (Work::Operator(host), _) => host,
            (work, operation) => {
                match (work, operation) {
                    (Work::Source(feed), _) => feed.need(&planned.needed),
                    (Work::Assigner(assigner), Operation::AssignTime(time)) => assigner.replan(time),
                    (Work::Sink(writer), Operation::Sink(sink)) => writer.change_fields(&**sink, &planned.input),
                    (Work::Staging(staging), _) => staging.schema = planned.input.clone(),
                    _ => {}
                }
                return Ok(());
            }
        };
        let mut successors = host::operators(context, planned, standby.take(node, context.subtask))?;
        host.each(|operator| {
            let new = successors.pop().ok_or_else(|| Report::internal("a function has other instances now"))?;
            let mut old: Box<dyn Operator> = std::mem::replace(operator, new);
            // Code that cannot close must not keep its successor out.
            if let Err(report) = if is_closed { operator.close() } else { old.close() } {
                let lines = vec![report.message().into()];
                context.shared.report(Event::Log { node, subtask: context.subtask, lines });
            }
            let stored = Some(old.layouts()).filter(|_| !emptied.contains(&node));
            match &self.journals {
                Some(journals) if stored != Some(operator.layouts()) => {
                    drop(old);
                    journals.reload(context, plan, node, stored.as_deref(), operator.as_mut())
                }
                _ => operator.take_over(old.as_mut()),
            }
        })
    }
}
