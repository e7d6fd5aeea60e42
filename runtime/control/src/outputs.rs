//! A job's sinks from one run or attempt to the next.

use std::collections::BTreeMap;
use std::path::Path;

use weir_checkpoint::SinkState;
use weir_connectors::{RunMark, SinkConfig};
use weir_plan::{Operation, Plan, folder_identity};
use weir_record::{Report, Result, Schema};

/// By [`Plan::sink_identity`].
pub type Sinks = BTreeMap<String, SinkState>;

pub fn sinks(plan: &Plan) -> impl Iterator<Item = (usize, &SinkConfig)> {
    plan.nodes.iter().enumerate().filter_map(|(at, node)| match &node.operation {
        Operation::Sink(sink) => Some((at, sink)),
        _ => None,
    })
}

/// One spelling for a folder, as a manifest has it.
pub fn absolute(folder: &Path) -> String {
    folder_identity(folder).to_string_lossy().into()
}

fn at_step(plan: &Plan, node: usize, report: Report) -> Report {
    report.at(&plan.steps[plan.nodes[node].step].place)
}

/// The stored sinks, and the nodes of a plan that go on with them.
pub struct Successors<'a> {
    plan: &'a Plan,
    nodes: BTreeMap<String, (usize, &'a SinkConfig)>,
}

impl<'a> Successors<'a> {
    /// A sink goes on in the same folder. If the job `may_have_moved`, it is enough that the folder is written the same.
    pub fn find(plan: &'a Plan, stored: &Sinks, may_have_moved: bool) -> Self {
        let own = Vec::from_iter(sinks(plan).map(|(node, sink)| (node, sink, sink.folder().map(absolute))));
        let successor = |(identity, state): (&String, &SinkState)| {
            let in_place = own.iter().find(|(.., folder)| folder.is_some() && *folder == state.folder);
            let by_name = own.iter().find(|(node, _, folder)| {
                let is_free = folder.is_none() || (may_have_moved && !stored.values().any(|it| it.folder == *folder));
                is_free && folder.is_some() == state.folder.is_some() && plan.sink_identity(*node) == *identity
            });
            in_place.or(by_name).map(|&(node, sink, _)| (identity.clone(), (node, sink)))
        };
        Self { plan, nodes: stored.iter().filter_map(successor).collect() }
    }

    /// The plan's own sinks, under their own identities.
    pub fn same(plan: &'a Plan) -> Self {
        Self { plan, nodes: sinks(plan).map(|(node, sink)| (plan.sink_identity(node), (node, sink))).collect() }
    }

    pub fn has(&self, identity: &str) -> bool {
        self.nodes.contains_key(identity)
    }

    /// Publishes what is staged, also for a sink that the job no longer has.
    pub fn publish(&self, stored: &mut Sinks) -> Result<()> {
        for (identity, state) in stored {
            let Some(staged) = &state.staged else { continue };
            state.prepared = match (self.nodes.get(identity), former(state)) {
                (Some(&(node, sink)), _) => {
                    sink.publish(&state.prepared, staged).map_err(|report| at_step(self.plan, node, report))?
                }
                (None, Some(sink)) => sink.publish(&state.prepared, staged)?,
                (None, None) => continue,
            };
            state.staged = None;
        }
        Ok(())
    }

    /// Removes what is staged but in no checkpoint. All that is in one must have been published.
    pub fn discard(&self, stored: &Sinks, mark: &RunMark) {
        let gone = stored.iter().filter(|(identity, _)| !self.has(identity)).filter_map(|(_, state)| former(state));
        gone.for_each(|sink| sink.discard(mark));
        sinks(self.plan).for_each(|(_, sink)| sink.discard(mark));
    }

    /// What each of the plan's sinks starts with: what was stored for it, or else what it finds. It changes nothing.
    pub fn prepare(&self, stored: &Sinks) -> Result<Sinks> {
        let prepare = |(node, sink): (usize, &SinkConfig)| {
            let earlier =
                self.nodes.iter().find(|(_, own)| own.0 == node).and_then(|(identity, _)| stored.get(identity));
            let state = match earlier {
                Some(state) => state.clone(),
                None => {
                    let prepared = sink.prepare().map_err(|report| at_step(self.plan, node, report))?;
                    SinkState { prepared, ..SinkState::default() }
                }
            };
            Ok((self.plan.sink_identity(node), SinkState { folder: sink.folder().map(absolute), ..state }))
        };
        sinks(self.plan).map(prepare).collect()
    }

    /// The steps whose targets have output from after the stored checkpoint.
    pub fn repeating(&self, stored: &Sinks) -> impl Iterator<Item = &'a str> {
        let repeating =
            self.nodes.iter().filter(|(identity, (_, sink))| sink.has_output_since(&stored[*identity].prepared));
        repeating.map(|(_, (node, _))| &self.plan.steps[self.plan.nodes[*node].step].name[..])
    }
}

/// What each of the plan's sinks starts a new run with.
pub fn prepare(plan: &Plan) -> Result<Sinks> {
    Successors::same(plan).prepare(&Sinks::new())
}

fn former(state: &SinkState) -> Option<SinkConfig> {
    Some(SinkConfig::appending(state.folder.clone()?.into(), String::new(), &Schema::default()))
}
