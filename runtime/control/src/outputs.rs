//! A job's sinks from one run or attempt to the next.

use std::collections::BTreeMap;
use std::path::Path;

use weir_checkpoint::SinkState;
use weir_connectors::{RunMark, SinkConfig, folder_identity};
use weir_plan::{Operation, Plan};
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
    plan.steps[plan.nodes[node].step].own(report)
}

/// Where stored sinks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Past {
    /// The job's own last run.
    OwnRun,
    /// A savepoint, which any job may start from.
    Savepoint,
}

/// The stored sinks, and the nodes of a plan that go on with them.
pub struct Successors<'a> {
    plan: &'a Plan,
    past: Past,
    nodes: BTreeMap<String, (usize, &'a SinkConfig)>,
}

impl<'a> Successors<'a> {
    /// A sink goes on in the same folder or, since the job may have moved, in one that is written the same.
    pub fn find(plan: &'a Plan, stored: &Sinks, past: Past) -> Self {
        let own = Vec::from_iter(sinks(plan).map(|(node, sink)| (node, sink, sink.folder().map(absolute))));
        let successor = |(identity, state): (&String, &SinkState)| {
            let in_place = own.iter().find(|(.., folder)| folder.is_some() && *folder == state.folder);
            let has_moved = past == Past::OwnRun || state.folder.as_ref().is_none_or(|old| !Path::new(old).exists());
            let by_name = own.iter().find(|(node, _, folder)| {
                let is_free = folder.is_none() || (has_moved && !stored.values().any(|it| it.folder == *folder));
                is_free && folder.is_some() == state.folder.is_some() && plan.sink_identity(*node) == *identity
            });
            in_place.or(by_name).map(|&(node, sink, _)| (identity.clone(), (node, sink)))
        };
        Self { plan, past, nodes: stored.iter().filter_map(successor).collect() }
    }

    /// The plan's own sinks, under their own identities.
    pub fn same(plan: &'a Plan) -> Self {
        Self {
            plan,
            past: Past::OwnRun,
            nodes: sinks(plan).map(|(node, sink)| (plan.sink_identity(node), (node, sink))).collect(),
        }
    }

    pub fn has(&self, identity: &str) -> bool {
        self.nodes.contains_key(identity)
    }

    /// Publishes what is staged, wherever it is, and even for a sink that the job no longer has.
    pub fn publish(&self, stored: &mut Sinks) -> Result<()> {
        for (identity, state) in stored {
            let Some(staged) = &state.staged else { continue };
            let (successor, mut prepared) = (self.nodes.get(identity), state.prepared.clone());
            let folder = successor.and_then(|(_, sink)| sink.folder());
            if let Some(old) = state.folder.as_ref().filter(|&old| folder.map(absolute).as_ref() != Some(old)) {
                prepared = only_adding(Path::new(old)).publish(&state.prepared, staged)?;
            }
            if let Some(&(node, sink)) = successor {
                // What a savepoint's run had yet to delete may be another run's by now.
                let careful = folder.filter(|_| self.past == Past::Savepoint).map(only_adding);
                let published = careful.as_ref().unwrap_or(sink).publish(&state.prepared, staged);
                prepared = published.map_err(|report| at_step(self.plan, node, report))?;
            }
            (state.prepared, state.staged) = (prepared, None);
        }
        Ok(())
    }

    /// Removes what is staged but in no checkpoint. All that is in one must have been published.
    pub fn discard(&self, stored: &Sinks, mark: &RunMark) {
        let gone =
            stored.iter().filter(|(identity, _)| !self.has(identity)).filter_map(|(_, state)| state.folder.as_ref());
        gone.for_each(|folder| only_adding(Path::new(folder)).discard(mark));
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

/// Publishes what a checkpoint holds and removes what else is staged, for a run that will not go on.
pub fn abandon(stored: &Sinks, mark: &RunMark) -> Result<()> {
    for state in stored.values() {
        let Some(sink) = state.folder.as_ref().map(|folder| only_adding(Path::new(folder))) else { continue };
        state.staged.iter().try_for_each(|staged| sink.publish(&state.prepared, staged).map(drop))?;
        sink.discard(mark);
    }
    Ok(())
}

/// A sink that can publish and discard in a folder, but deletes no published part.
fn only_adding(folder: &Path) -> SinkConfig {
    SinkConfig::appending(folder.into(), String::new(), &Schema::default())
}
