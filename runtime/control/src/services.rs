//! A run's dealings with brokers and databases: trying them before it starts, and telling them of each checkpoint.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use weir_checkpoint::{Contents, Log, Manifest, Parcel, Unpublished};
use weir_plan::{Operation, Plan, Step};
use weir_record::{Report, Result};

use crate::Observer;
use crate::outputs::{self, Sinks};
use crate::publisher::Publisher;
use crate::receipts::Receipter;
use crate::totals::Totals;

/// How often to look whether all is published.
pub const POLL: Duration = Duration::from_millis(2);

/// Tries the connection of each source and sink, all at once, and gives what is wrong with each step. Sources learn
/// their splits from it.
pub fn connect(plan: &mut Plan) -> Vec<Report> {
    let Plan { nodes, steps, .. } = plan;
    std::thread::scope(|scope| {
        let tries = nodes.iter_mut().filter(|node| node.operation.connects()).map(|node| {
            let step = &steps[node.step];
            let tried = scope.spawn(move || match &mut node.operation {
                Operation::Source(source, _) => source.connect(),
                Operation::Sink(sink) => sink.check(),
                _ => Ok(()),
            });
            (step, tried)
        });
        let fault = |(step, tried): (&Step, std::thread::ScopedJoinHandle<'_, Result<()>>)| {
            let fault = tried.join().unwrap_or_else(|_| Err(Report::internal("trying a connection panicked"))).err()?;
            Some(step.own(fault.reworded(|message| format!("step `{}`: {message}", step.name))))
        };
        Vec::from_iter(tries).into_iter().filter_map(fault).collect()
    })
}

/// Refuses a run whose connections fail. One that `has_run` as it is waits for a service that is only away.
pub fn require_connections(plan: &mut Plan, has_run: bool) -> Result<()> {
    connect(plan).into_iter().find(|fault| !(has_run && fault.is_outage())).map_or(Ok(()), Err)
}

/// Gives the splits that sources have found their first bookmarks.
pub fn settle(plan: &Plan, contents: &mut Contents, is_new_run: bool) -> Result<()> {
    for step in &plan.steps {
        if let Operation::Source(source, _) = &plan.nodes[step.node].operation
            && source.is_partitioned()
        {
            let bookmarks = contents.sources.entry(step.identity.clone()).or_default();
            source.settle(bookmarks, is_new_run).map_err(|report| step.own(report))?;
        }
    }
    Ok(())
}

/// What works behind the checkpoints. Swaps leave its nodes as they are.
#[derive(Default)]
pub struct Services {
    /// By node.
    publishers: BTreeMap<usize, (Step, Publisher)>,
    receipters: Vec<(Step, Receipter)>,
}

impl Services {
    /// Starts on what the manifest, which must be durable, has yet to publish.
    pub fn start(plan: &Plan, manifest: &Manifest, log: Option<&Log>) -> Result<Self> {
        let mut services = Self::default();
        for (node, sink) in outputs::sinks(plan) {
            let Some((sink, log)) = sink.staged().zip(log) else { continue };
            let step = plan.steps[plan.nodes[node].step].clone();
            let left = manifest.contents.sinks.get(&step.identity).map_or(&[][..], |state| &state.unpublished);
            let publisher = Publisher::start(sink, &manifest.mark.run, left, log.storage(), log.claim())?;
            services.publishers.insert(node, (step, publisher));
        }
        for step in &plan.steps {
            if let Operation::Source(source, _) = &plan.nodes[step.node].operation
                && let Some(receipts) = source.receipts()
            {
                services.receipters.push((step.clone(), Receipter::start(receipts)?));
            }
        }
        Ok(services)
    }

    /// Leaves only what is still unpublished in the sinks' states. True if that changes any.
    pub fn forget_published(&self, sinks: &mut Sinks) -> bool {
        self.publishers.values().fold(false, |has_changed, (step, publisher)| {
            let (state, left) = (sinks.entry(step.identity.clone()).or_default(), publisher.left());
            (std::mem::replace(&mut state.unpublished, left).len() != state.unpublished.len()) | has_changed
        })
    }

    /// Adds parcels to a checkpoint's sinks. Once that is durable, [`Services::checkpointed`] takes what this gives.
    pub fn stage(&self, sinks: &mut Sinks, parcels: Vec<(usize, Parcel)>) -> Vec<(usize, Unpublished)> {
        self.forget_published(sinks);
        let stage = |(node, parcel)| {
            let (step, publisher) = self.publishers.get(&node)?;
            let unpublished = publisher.number(parcel);
            sinks.get_mut(&step.identity)?.unpublished.push(unpublished.clone());
            Some((node, unpublished))
        };
        parcels.into_iter().filter_map(stage).collect()
    }

    pub fn checkpointed(&self, contents: &Contents, staged: &[(usize, Unpublished)]) {
        for (node, (_, publisher)) in &self.publishers {
            publisher.add(&Vec::from_iter(staged.iter().filter(|it| it.0 == *node).map(|it| it.1.clone())));
        }
        for (step, receipter) in &self.receipters {
            contents.sources.get(&step.identity).into_iter().for_each(|bookmarks| receipter.send(bookmarks));
        }
    }

    /// For each sink's node, the bytes that it has yet to publish and the most that it may have.
    pub fn backlogs(&self) -> impl Iterator<Item = Result<(usize, u64, u64)>> {
        self.publishers.iter().map(|(&node, (step, publisher))| {
            let failed = |report: Report| step.own(report.within(format!("step `{}` cannot publish", step.name)));
            Ok((node, publisher.backlog().map_err(failed)?, publisher.max_staged))
        })
    }

    pub fn has_published(&self) -> Result<bool> {
        self.backlogs().try_fold(true, |all, backlog| Ok(backlog?.1 == 0 && all))
    }

    pub fn has_sent_receipts(&self) -> bool {
        self.receipters.iter().all(|(_, receipter)| receipter.is_done())
    }

    /// It rises while publishing gets on.
    pub fn transactions(&self) -> u64 {
        self.publishers.values().map(|(_, publisher)| publisher.transactions()).sum()
    }

    /// Waits for a moment, unless all is published.
    pub fn linger(&self, longest: Duration) {
        let started = Instant::now();
        while self.has_published() == Ok(false) && started.elapsed() < longest {
            std::thread::sleep(POLL);
        }
    }

    /// Brings the totals up to date, and tells the observer what is new.
    pub fn report(&self, plan: &Plan, totals: &mut Totals, observer: &mut dyn Observer) {
        for (&node, (_, publisher)) in &self.publishers {
            totals.standings.of_publisher(node, publisher.condition(), publisher.backlog().unwrap_or_default());
        }
        for (step, receipter) in &self.receipters {
            let note = |fault: Report| format!("step `{}`: {}", step.name, fault.message());
            receipter.take_failure().into_iter().for_each(|fault| observer.note(&note(fault)));
        }
        let summary = totals.summary(plan);
        totals.standings.news(&summary).iter().for_each(|note| observer.note(note));
        observer.progress(&summary);
    }
}
