//! One subtask of one node, whatever it does, behind one way of taking turns.

use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use weir_connectors::{SinkWriter, WriteContext};
use weir_operators::{Assigner, Output, SplitId};
use weir_plan::{Operation, Port, Side, Step};
use weir_record::{Batch, Report, Result};

use super::Next;
use super::errors::ErrorPolicy;
use super::feed::{Fed, Feed};
use super::function::{IN_FUNCTION, Use};
use super::host::{self, Host};
use super::keeping::{self, Journals, Passing, Restored};
use super::lanes::Turned;
use super::sampler::Sampler;
use super::staging::Staging;
use crate::exchange::Silence;
use crate::splits::Deals;
use crate::worker::{Context, Orders};
use crate::{Counts, Deployment, Event, Levels, Standing};

pub struct Stage {
    pub context: Rc<Context>,
    pub node: usize,
    pub work: Work,
    pub policy: ErrorPolicy,
    pub sampler: Sampler,
    input: Option<(Side, Batch)>,
    /// The watermark that it was restored with, until the stages after it have heard it again.
    restored_watermark: Option<i64>,
    pub journals: Option<Journals>,
    /// Whether it is a sink that has a backlog to work off.
    is_congested: bool,
    /// Since when it has been a sink that takes no more, and has not counted that.
    stalled_since: Option<Instant>,
    /// What it has done since it last reported.
    counts: Counts,
    watermark: Option<i64>,
    /// What it last said of its connector.
    standing: Standing,
}

pub enum Work {
    Source(Box<Feed>),
    Assigner(Box<Assigner>),
    Operator(Host),
    LateLetters,
    Sink(Box<dyn SinkWriter>),
    Staging(Box<Staging>),
}

pub enum Turn {
    /// Its results, and what leaves by its other ports. Any may be empty.
    Gave(Batch, Vec<(Port, Batch)>),
    Silence(Silence),
    Wait(Next),
}

/// Says which step a fault stopped.
fn in_step(step: &Step, report: Report) -> Report {
    match report.message() {
        weir_connectors::OUTPUT_CLOSED => report,
        _ => step.own(report.within(format!("step `{}` failed", step.name))),
    }
}

impl Work {
    fn open(context: &Rc<Context>, node: usize, splits: &Deals, waker: &Waker) -> Result<Self> {
        let Deployment { plan, mark, storage, contents, .. } = &context.shared.deployment;
        let (planned, subtask) = (&plan.nodes[node], context.subtask);
        Ok(match &planned.operation {
            Operation::Source(source, _) => Self::Source(Box::new(Feed::new(context, node, source, splits, waker))),
            Operation::AssignTime(time) => {
                let (identity, splits) = (&plan.steps[planned.step].identity, splits.arriving(plan, node, subtask));
                let restored = contents.watermarks.get(identity).cloned().unwrap_or_default();
                let mut assigner = Assigner::new(time, &planned.input, &splits, restored, &context.clock);
                if let Some(earlier) = contents.subtask_watermarks.get(identity).filter(|_| splits.is_empty()) {
                    // After a rescale it may get any subtask's splits.
                    let own = earlier.get(&subtask).filter(|_| earlier.len() == planned.parallelism);
                    own.or(earlier.values().min()).into_iter().for_each(|&watermark| assigner.start_at(watermark));
                }
                Self::Assigner(Box::new(assigner))
            }
            Operation::LateLetters => Self::LateLetters,
            Operation::Sink(sink) if sink.staged().is_some() => {
                Self::Staging(Staging::new(node, planned.input.clone()).into())
            }
            Operation::Sink(sink) => {
                let (state, mut undelivered) = (&contents.sinks[&plan.sink_identity(node)], Vec::new());
                for (queue, storage) in state.undelivered.values().zip(storage.iter().cycle()) {
                    undelivered.extend(queue.read(storage)?);
                }
                let (prepared, undelivered, subtasks) = (&state.prepared, &undelivered[..], planned.parallelism);
                Self::Sink(sink.open(&WriteContext {
                    mark,
                    prepared,
                    undelivered,
                    schema: &planned.input,
                    subtask,
                    subtasks,
                    waker: waker.clone(),
                })?)
            }
            _ => {
                let own = planned.operation.function().map(|function| Use::new(plan, node, function, subtask));
                let instances = own.map_or(Ok(Vec::new()), |own| own.open_all(&context.shared))?;
                Self::Operator(Host::new(planned, host::operators(context, planned, instances)?, waker)?)
            }
        })
    }
}

impl Stage {
    pub fn open(context: &Rc<Context>, node: usize, splits: &Deals, waker: &Waker) -> Result<Self> {
        let plan = &context.shared.deployment.plan;
        let (planned, step) = (&plan.nodes[node], &plan.steps[plan.nodes[node].step]);
        let mut work = Work::open(context, node, splits, waker).map_err(|report| in_step(step, report))?;
        let (journals, [least, greatest]) = match &mut work {
            Work::Operator(host) => {
                let mut restored = None;
                let restore = host.each(|it| keeping::restore(context, node, it.as_mut()).map(|own| restored = own));
                restore.map_err(|report| in_step(step, report))?;
                restored.map_or((None, [i64::MIN; 2]), |Restored { journals, watermarks }| (Some(journals), watermarks))
            }
            Work::Assigner(assigner) => (None, [assigner.emitted(); 2]),
            _ => (None, [i64::MIN; 2]),
        };
        Ok(Self {
            context: context.clone(),
            node,
            work,
            policy: ErrorPolicy::new(step, planned),
            sampler: Sampler::new(context, plan, node),
            // No key's watermark may go back, so what is due between the two fires now.
            input: (greatest > least).then(|| (Side::Left, Batch::of_watermark(greatest))),
            restored_watermark: (least > i64::MIN).then_some(least),
            journals,
            is_congested: false,
            stalled_since: None,
            counts: Counts::default(),
            watermark: None,
            standing: Standing::default(),
        })
    }

    pub fn is_source(&self) -> bool {
        matches!(self.work, Work::Source(_))
    }

    pub fn has_input(&self) -> bool {
        let is_held_up = matches!(&self.work, Work::Operator(Host::Lanes(lanes)) if lanes.needs_turn());
        self.input.is_some() || self.restored_watermark.is_some() || is_held_up
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled_since.is_some()
    }

    pub fn is_offloaded(&self) -> bool {
        matches!(self.work, Work::Operator(Host::Lanes(_)))
    }

    /// Whether it has records under way on other threads, which all but more records must wait behind.
    pub fn is_under_way(&self) -> bool {
        matches!(&self.work, Work::Operator(host) if !host.is_idle())
    }

    /// Looks for what its threads have done, if it has any.
    pub fn advance(&mut self) -> Result<()> {
        let Work::Operator(Host::Lanes(lanes)) = &mut self.work else { return Ok(()) };
        lanes.advance().map_err(|report| self.failed(report))
    }

    pub fn give(&mut self, side: Side, batch: Batch) {
        self.sampler.see_input(&self.context, &batch);
        self.input = Some((side, batch));
    }

    /// The time on the clock at which it needs a turn, even with no input.
    pub fn wake_at(&self) -> Option<i64> {
        if let Work::Operator(host) = &self.work { host.wake_at() } else { None }
    }

    /// Tells a sink whether a checkpoint is waiting for it. Reports one that has failed in the background, even if it
    /// has nothing more to write.
    pub fn check(&mut self, is_hurried: bool) -> Result<()> {
        self.report_standing(false);
        self.sampler.listen(&self.context);
        let Work::Sink(writer) = &mut self.work else { return Ok(()) };
        writer.hurry(is_hurried);
        let is_ready = writer.ready().map_err(|report| self.failed(report))?.is_ready();
        let stalled_since = std::mem::replace(&mut self.stalled_since, (!is_ready).then(Instant::now));
        self.counts.stalled += stalled_since.map_or(0, |since| since.elapsed().as_nanos() as u64);
        self.set_congested(self.is_congested && (is_hurried || !is_ready));
        Ok(())
    }

    fn report_standing(&mut self, is_due: bool) {
        let standing = match &mut self.work {
            Work::Source(feed) => feed.standing(is_due),
            Work::Sink(writer) => writer.condition().map(|condition| Standing { condition, slowest: None }),
            _ => None,
        };
        if let Some(standing) = standing.filter(|standing| *standing != self.standing) {
            self.standing = standing.clone();
            self.context.shared.report(Event::Standing { node: self.node, subtask: self.context.subtask, standing });
        }
    }

    fn set_congested(&mut self, is_congested: bool) {
        if std::mem::replace(&mut self.is_congested, is_congested) != is_congested {
            self.context.shared.report(Event::Congested(is_congested));
        }
    }

    /// Whether it holds no output that is waiting for a peer.
    pub fn has_delivered(&mut self) -> Result<bool> {
        let Work::Sink(writer) = &mut self.work else { return Ok(true) };
        writer.delivered().map(|poll| poll.is_ready()).map_err(|report| self.failed(report))
    }

    /// Takes a turn. `split` is the one that the chain is working on, which a source changes.
    pub fn turn(&mut self, split: &mut SplitId) -> Result<Turn> {
        let (started, mut counts) = (Instant::now(), Counts::default());
        let turn = self.work(split, &mut counts);
        if let Ok(Turn::Gave(records, others)) = &turn {
            self.sampler.see_output(&self.context, records, others);
            counts.records_out += records.rows() as u64;
            self.watermark = records.marks.as_slice().last().map(|mark| mark.watermark).or(self.watermark);
        }
        if let Some(why) = self.policy.take_first_error() {
            self.context.shared.report(Event::Rejected(self.node, why));
        }
        counts.in_function += IN_FUNCTION.take();
        counts.busy += started.elapsed().as_nanos() as u64;
        self.counts += counts;
        turn
    }

    pub fn add_blocked(&mut self, waited: Duration) {
        self.counts.blocked += waited.as_nanos() as u64;
    }

    /// What it has done since the last call, with its node.
    pub fn take_counts(&mut self) -> (usize, Counts, Levels) {
        self.report_standing(true);
        let stored = if let Work::Operator(host) = &self.work { host.stored() } else { (0, 0) };
        let (stored, stored_bytes) = (stored.0 as u64, stored.1 as u64);
        (self.node, std::mem::take(&mut self.counts), Levels { watermark: self.watermark, stored, stored_bytes })
    }

    fn work(&mut self, split: &mut SplitId, counts: &mut Counts) -> Result<Turn> {
        let plan = &self.context.shared.deployment.plan;
        let failed = |report| in_step(&plan.steps[plan.nodes[self.node].step], report);
        if let Some(watermark) = self.restored_watermark.take() {
            return Ok(Turn::Gave(Batch::of_watermark(watermark), Vec::new()));
        }
        let given = self.input.take();
        let has_input = given.is_some();
        let (mut side, mut input) = given.unwrap_or_default();
        let mut output = match &mut self.work {
            Work::Source(feed) => {
                return Ok(match feed.read(counts).map_err(failed)? {
                    Fed::Records { split: own, records, rejected } => {
                        (*split, counts.errors) = (own, rejected.len() as u64);
                        counts.records_in = records.rows() as u64 + counts.errors;
                        let errors = self.policy.unreadable(records.rows(), rejected)?;
                        Turn::Gave(records, vec![(Port::Errors, errors)])
                    }
                    Fed::Silence(silence) => Turn::Silence(silence),
                    Fed::Wait(next) => Turn::Wait(next),
                });
            }
            Work::Assigner(assigner) => assigner.process(*split, input.clone()).map_err(failed)?,
            Work::Operator(Host::Worker(operator)) => operator.process(side, input.clone()).map_err(failed)?,
            Work::Operator(Host::Lanes(lanes)) if has_input => {
                lanes.give(side, input, *split);
                return Ok(Turn::Gave(Batch::default(), Vec::new()));
            }
            Work::Operator(Host::Lanes(lanes)) => {
                let Some((own, turned)) = lanes.take() else { return Ok(Turn::Wait(Next::WhenWoken)) };
                let Turned { output, took, in_function, .. } = turned;
                (*split, side, input) = (own, turned.side, turned.input);
                // Busy means that no instance is free.
                let instances = lanes.instances() as u64;
                (counts.busy, counts.in_function) = (took.as_nanos() as u64 / instances, in_function / instances);
                output
            }
            Work::LateLetters => Output { records: self.policy.late(&input), ..Output::default() },
            Work::Sink(_) | Work::Staging(_) if input.rows() == 0 => Output::default(),
            Work::Staging(staging) => {
                staging.write(&self.context, &input).map_err(failed)?;
                counts.records_out = input.rows() as u64;
                Output::default()
            }
            Work::Sink(writer) => {
                if writer.ready().map_err(failed)?.is_pending() {
                    self.input = Some((side, input));
                    self.stalled_since.get_or_insert_with(Instant::now);
                    return Ok(Turn::Wait(Next::WhenWoken));
                }
                writer.write(&input).map_err(failed)?;
                counts.records_out = input.rows() as u64;
                Output::default()
            }
        };
        if let Some(journals) = self.journals.as_ref().filter(|_| !output.evicted.is_empty()) {
            journals.add_evicted(&self.context, std::mem::take(&mut output.evicted))?;
        }
        let consumed = input.rows() - output.rest.as_ref().map_or(0, Batch::rows);
        (counts.records_in, counts.errors, counts.tally) =
            (consumed as u64, output.rejections.len() as u64, output.tally);
        if let Operation::Deliver(_) = plan.nodes[self.node].operation {
            counts.records_out = counts.records_in - counts.errors;
        }
        self.input = output.rest.filter(|_| !self.is_offloaded()).map(|rest| (side, rest));
        output
            .others
            .push((Port::Errors, self.policy.rejected(side, &input, consumed + output.timers, output.rejections)?));
        Ok(Turn::Gave(output.records, output.others))
    }

    /// Adds this stage's part of a barrier. It is pending while a sink has not staged all of its output.
    pub fn pass_barrier(&mut self, passing: &mut Passing) -> Result<Poll<()>> {
        self.add_part(passing).map_err(|report| self.failed(report)).inspect(|_| self.report_standing(false))
    }

    fn add_part(&mut self, Passing { passed, frozen, backlogs, .. }: &mut Passing) -> Result<Poll<()>> {
        let Orders { stores_state, hurried, barriers, .. } = *self.context.orders.borrow();
        let node = self.node;
        match (&mut self.work, &self.journals) {
            (Work::Source(feed), _) if stores_state || feed.has_receipts => {
                passed.bookmarks.push((node, feed.bookmarks()));
            }
            (Work::Staging(staging), _) => {
                passed.parcels.extend(staging.finish(&self.context)?.map(|parcel| (node, parcel)));
            }
            (Work::Assigner(assigner), _) if stores_state => {
                passed.subtask_watermarks.push((node, self.context.subtask, assigner.emitted()));
                passed.watermarks.extend(assigner.watermarks().map(|(origin, watermark)| (node, origin, watermark)));
            }
            (Work::Operator(host), Some(journals)) if stores_state => {
                host.each(|operator| operator.freeze().map(|tables| frozen.push((node, journals.clone(), tables))))?;
            }
            (Work::Sink(writer), _) => {
                let Poll::Ready(staged) = writer.stage()? else { return Ok(Poll::Pending) };
                passed.staged.extend(staged.into_iter().map(|staged| (node, staged)));
                backlogs.extend(writer.backlog().map(|backlog| (node, backlog)));
                writer.hurry(false);
                let is_congested = hurried == Some(barriers - 1) && writer.ready()?.is_pending();
                self.set_congested(is_congested);
            }
            _ => {}
        }
        Ok(Poll::Ready(()))
    }

    pub fn close(&mut self) -> Result<()> {
        let Work::Operator(host) = &mut self.work else { return Ok(()) };
        host.each(|operator| operator.close()).map_err(|report| self.failed(report))
    }

    pub fn failed(&self, report: Report) -> Report {
        let plan = &self.context.shared.deployment.plan;
        in_step(&plan.steps[plan.nodes[self.node].step], report)
    }
}
