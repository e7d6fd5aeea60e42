//! One subtask of one chain: a tree of stages that hand batches straight to each other.
//!
//! The last stage that has work always goes first, so a stage holds at most one batch. Between any two turns the chain
//! can stop, for want of credit or to let other chains run; it never blocks its worker.

mod errors;
mod feed;
pub mod function;
mod host;
mod keeping;
mod lanes;
mod lead;
mod portions;
mod sampler;
mod stage;
mod staging;
mod swapping;
mod watch;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_operators::SplitId;
use weir_plan::{Port, Side};
use weir_record::{Batch, Result};

use self::host::Host;
use self::keeping::Passing;
use self::stage::{Stage, Turn, Work};
use crate::Event;
use crate::exchange::{Arrival, Inbox, Outbox, Silence};
use crate::splits::Deals;
use crate::worker::Context;

/// How long a chain runs before it lets others. One that reads a source gives way sooner, so that what it has sent is
/// worked on while it is still in the processor's cache.
const SLICE: Duration = Duration::from_millis(2);
const SOURCE_SLICE: Duration = Duration::from_micros(100);

/// How long a chain's counts may go unreported.
const REPORT_DELAY: Duration = Duration::from_millis(100);

/// When a chain wants to run again, soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    Now,
    At(Instant),
    /// When input, credit or a command arrives, or a connector wakes it.
    WhenWoken,
}

/// An edge that leaves a stage.
struct Link {
    /// Its index in the plan.
    edge: usize,
    port: Port,
    is_timed: bool,
    target: Target,
}

enum Target {
    Stage { stage: usize, needed: Vec<bool> },
    Outbox(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// The input has ended, but an outbox or a sink still holds records.
    Releasing,
    Ended,
    /// It has failed.
    Halted,
}

pub struct Chain {
    context: Rc<Context>,
    stages: Vec<Stage>,
    /// For each stage.
    links: Vec<Vec<Link>>,
    /// The timed outboxes, each with the stage that makes its watermarks, unless they come from the inbox.
    timed_outboxes: Vec<(usize, Option<usize>)>,
    /// The split that the stages' batches are of.
    split: SplitId,
    /// A split that steps aside once its records have been handed on.
    silent: Option<Silence>,
    /// Whether stages may still be woken by the clock in this run.
    may_wake: bool,
    pub inbox: Inbox,
    pub outboxes: Vec<Outbox>,
    phase: Phase,
    epoch: u64,
    passing: Option<Passing>,
    /// When to report its counts, if it has worked since it last did.
    report_at: Option<Instant>,
    /// Since when it has been waiting for credit or a sink.
    blocked_since: Option<Instant>,
}

impl Chain {
    /// Opens the chain's functions and sinks. `outboxes` come with their edges.
    pub fn open(
        context: Rc<Context>,
        chain: usize,
        mut inbox: Inbox,
        outboxes: Vec<(usize, Outbox)>,
        splits: &Deals,
        waker: &Waker,
    ) -> Result<Self> {
        let plan = &context.shared.deployment.plan;
        let nodes = Vec::from_iter((0..plan.nodes.len()).filter(|&node| plan.nodes[node].chain == chain));
        let stage_of: HashMap<usize, usize> = nodes.iter().copied().zip(0..).collect();
        let stages: Vec<_> =
            nodes.iter().map(|&node| Stage::open(&context, node, splits, waker)).collect::<Result<_>>()?;
        let (mut links, mut parents) = (Vec::from_iter(nodes.iter().map(|_| Vec::new())), HashMap::new());
        for (at, edge) in plan.edges.iter().enumerate() {
            if let Some((&from, &stage)) = stage_of.get(&edge.from).zip(stage_of.get(&edge.to)) {
                links[from].push(Link {
                    edge: at,
                    port: edge.port,
                    is_timed: edge.timed,
                    target: Target::Stage { stage, needed: edge.needed.clone() },
                });
                parents.insert(stage, from);
            }
        }
        let mut timed_outboxes = Vec::new();
        for (at, &(planned, _)) in outboxes.iter().enumerate() {
            let edge = &plan.edges[planned];
            links[stage_of[&edge.from]].push(Link {
                edge: planned,
                port: edge.port,
                is_timed: edge.timed,
                target: Target::Outbox(at),
            });
            let mut ancestors = std::iter::successors(Some(stage_of[&edge.from]), |stage| parents.get(stage).copied());
            timed_outboxes.extend(
                edge.timed.then(|| (at, ancestors.find(|&stage| matches!(stages[stage].work, Work::Assigner(_))))),
            );
        }
        if let Work::Operator(Host::Worker(first)) = &stages[0].work {
            inbox.preferred_bytes = first.preferred_bytes();
        }
        context.shared.report(Event::Started(Duration::ZERO));
        Ok(Self {
            context,
            stages,
            links,
            timed_outboxes,
            split: SplitId::default(),
            silent: None,
            may_wake: false,
            inbox,
            outboxes: outboxes.into_iter().map(|(_, outbox)| outbox).collect(),
            phase: Phase::Running,
            epoch: 0,
            passing: None,
            report_at: Some(Instant::now() + REPORT_DELAY),
            blocked_since: None,
        })
    }

    /// The epoch that it is working on.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// It does nothing more, while the other chains go on.
    pub fn halt(&mut self) {
        self.phase = Phase::Halted;
    }

    /// Works for a while, within one epoch. No more input will come for the epochs below `complete_below`.
    pub fn run(&mut self, complete_below: u64) -> Result<Next> {
        if self.phase == Phase::Halted {
            return Ok(Next::WhenWoken);
        } else if let Some(waited) = self.blocked_since.take().map(|since| since.elapsed()) {
            self.stages.iter_mut().for_each(|stage| stage.add_blocked(waited));
        }
        self.outboxes.iter_mut().try_for_each(Outbox::listen)?;
        let is_hurried = self.context.orders.borrow().hurried == Some(self.epoch);
        self.stages.iter_mut().try_for_each(|stage| stage.check(is_hurried))?;
        self.may_wake = true;
        let until = Instant::now() + if self.stages[0].is_source() { SOURCE_SLICE } else { SLICE };
        loop {
            if self.context.shared.cancelled.load(Ordering::Relaxed) {
                return Ok(Next::WhenWoken);
            }
            let (next, now) = (self.step(self.epoch < complete_below)?, Instant::now());
            if self.report_at.is_some_and(|due| now >= due) {
                self.report_counts();
            }
            if let Some(next) = next.or((now >= until).then_some(Next::Now)) {
                if next != Next::Now && self.is_blocked() {
                    self.blocked_since = Some(now);
                    self.report_at.get_or_insert(now + REPORT_DELAY);
                }
                return Ok(self.report_at.into_iter().chain(self.alarm()).map(Next::At).fold(next, Next::min));
            }
        }
    }

    fn is_blocked(&self) -> bool {
        let is_paused =
            self.stages[0].is_source() && self.phase == Phase::Running && self.context.orders.borrow().is_paused;
        let is_held_up = self.stages.iter().any(|stage| stage.has_input() || stage.is_stalled());
        is_paused || is_held_up || !self.outboxes.iter().all(Outbox::has_credit)
    }

    /// Whether the clock may give stages a turn now.
    fn is_wakeable(&self) -> bool {
        self.phase == Phase::Running && self.passing.is_none() && !self.stages.iter().any(Stage::has_input)
    }

    /// When the clock next makes a stage due.
    fn alarm(&self) -> Option<Instant> {
        const LONGEST_SLEEP: i64 = 60_000;
        let time = self.stages.iter().filter_map(Stage::wake_at).min().filter(|_| self.is_wakeable())?;
        Some(
            Instant::now()
                + Duration::from_millis(time.saturating_sub((self.context.clock)()).clamp(0, LONGEST_SLEEP) as u64),
        )
    }

    pub fn report_counts(&mut self) {
        if self.report_at.take().is_some() {
            let nodes = self.stages.iter_mut().map(Stage::take_counts).collect();
            self.context.shared.report(Event::Worked { epoch: self.epoch, subtask: self.context.subtask, nodes });
        }
    }

    /// Does one piece of work, and says when to run again if it cannot go straight on.
    fn step(&mut self, epoch_is_complete: bool) -> Result<Option<Next>> {
        let has_credit = self.outboxes.iter().all(Outbox::has_credit);
        self.stages[0].advance()?;
        if let Some(busy) = self.stages.iter().rposition(Stage::has_input) {
            return if has_credit { self.turn(busy) } else { Ok(Some(Next::WhenWoken)) };
        }
        self.inbox.settle();
        let is_under_way = self.stages[0].is_under_way();
        match self.silent {
            Some(_) if is_under_way => return Ok(Some(Next::WhenWoken)),
            Some(silence) => {
                self.silent = None;
                return self.silence(silence).map(|()| None);
            }
            None => self.tell_idleness(is_under_way),
        }
        // On other threads, timers that keep coming due would never leave a moment for the barrier or the end.
        let is_awaited = self.stages[0].is_offloaded() && (epoch_is_complete || self.inbox.has_ended());
        if std::mem::take(&mut self.may_wake) && self.is_wakeable() && !is_awaited {
            let due = self
                .stages
                .iter_mut()
                .filter(|stage| stage.wake_at().is_some_and(|time| time <= (self.context.clock)()));
            due.for_each(|stage| stage.give(Side::Left, Batch::default()));
            return Ok(None);
        }
        if let Some(until) = self.inbox.linger(self.epoch).filter(|_| !epoch_is_complete) {
            return Ok(Some(Next::At(until)));
        }
        match self.inbox.take(self.epoch)? {
            Some(Arrival::Records(side, batch, split)) => {
                self.split = split.unwrap_or_default();
                self.stages[0].give(side, batch);
                return Ok(None);
            }
            Some(Arrival::Split(silence)) => {
                self.silent = Some(silence);
                return Ok(None);
            }
            None if is_under_way => return Ok(Some(Next::WhenWoken)),
            None => {}
        }
        if epoch_is_complete {
            return self.pass_barrier().map(Some);
        }
        let has_ended = self.phase == Phase::Running && self.input_has_ended();
        match self.phase {
            Phase::Running if has_ended => self.end(),
            Phase::Running if has_credit && self.stages[0].is_source() => self.read(),
            Phase::Releasing if has_credit => self.release(),
            _ => Ok(Some(Next::WhenWoken)),
        }
    }

    fn read(&mut self) -> Result<Option<Next>> {
        if let Work::Source(feed) = &mut self.stages[0].work {
            feed.appetite.most = self.outboxes.iter().filter_map(Outbox::most_records).min();
        }
        if let [Stage { work: Work::Source(feed), .. }, others @ ..] = &mut self.stages[..]
            && let Some(Stage { work: Work::Assigner(assigner), .. }) =
                others.iter().find(|it| Some(it.node) == feed.paced_by())
        {
            feed.learn(|split| assigner.watermark(split));
        }
        self.turn(0)
    }

    fn turn(&mut self, at: usize) -> Result<Option<Next>> {
        match self.stages[at].turn(&mut self.split)? {
            Turn::Gave(records, others) => self.hand_on(at, &records, &others)?,
            Turn::Silence(silence) => self.silence(silence)?,
            Turn::Wait(next) => return Ok(Some(next)),
        }
        self.report_at.get_or_insert_with(|| Instant::now() + REPORT_DELAY);
        Ok(None)
    }

    fn hand_on(&mut self, from: usize, records: &Batch, others: &[(Port, Batch)]) -> Result<()> {
        for Link { port, is_timed, target, .. } in &self.links[from] {
            let own = if *port == Port::Main {
                Some(records)
            } else {
                others.iter().find(|it| it.0 == *port).map(|it| &it.1)
            };
            let mut batch = own.cloned().unwrap_or_default();
            // Time passes on every port, whether or not records leave by it.
            if let Some(last) = records.marks.as_slice().last() {
                batch.marks.push(batch.rows() as u32, last.watermark);
            }
            let batch = if *is_timed { batch } else { batch.untimed() };
            match target {
                _ if batch.is_empty() => {}
                Target::Stage { stage, needed } => self.stages[*stage].give(Side::Left, batch.keep_only(needed)),
                Target::Outbox(outbox) => self.outboxes[*outbox].send(batch, self.split)?,
            }
        }
        Ok(())
    }

    /// Lets a split step aside. All its records have passed through the chain.
    fn silence(&mut self, silence: Silence) -> Result<()> {
        self.outboxes.iter_mut().for_each(|outbox| outbox.tell_silence(silence));
        for at in 0..self.stages.len() {
            if let Work::Assigner(assigner) = &mut self.stages[at].work {
                let released = assigner.release(silence.split, silence.kind);
                self.hand_on(at, &released, &[])?;
            }
        }
        Ok(())
    }

    fn tell_idleness(&mut self, is_under_way: bool) {
        for &(outbox, governor) in self.timed_outboxes.iter().filter(|_| self.phase == Phase::Running) {
            let is_idle = match governor.map(|stage| &self.stages[stage].work) {
                Some(Work::Assigner(assigner)) => assigner.is_idle(),
                _ => self.inbox.watermarks.is_idle(),
            };
            self.outboxes[outbox].tell_idle(is_idle && !is_under_way);
        }
    }

    fn input_has_ended(&mut self) -> bool {
        match &mut self.stages[0].work {
            Work::Source(feed) => feed.has_ended() || (self.context.orders.borrow().is_stopping && feed.wind_down()),
            _ => self.inbox.has_ended(),
        }
    }

    fn end(&mut self) -> Result<Option<Next>> {
        self.stages.iter_mut().try_for_each(Stage::close)?;
        self.outboxes.iter_mut().try_for_each(Outbox::end)?;
        self.phase = Phase::Releasing;
        Ok(None)
    }

    fn release(&mut self) -> Result<Option<Next>> {
        for outbox in &mut self.outboxes {
            if outbox.release()? {
                return Ok(None);
            }
        }
        let is_delivered =
            self.stages.iter_mut().try_fold(true, |all, stage| stage.has_delivered().map(|own| all && own))?;
        if is_delivered && !self.outboxes.iter().any(Outbox::is_holding) {
            self.phase = Phase::Ended;
            self.context
                .shared
                .report(Event::Ended(self.context.shared.deployment.plan.nodes[self.stages[0].node].chain));
        }
        Ok(Some(Next::WhenWoken))
    }

    /// Always ends the run, since all that one run sends must be of one epoch.
    fn pass_barrier(&mut self) -> Result<Next> {
        let mut passing = self.passing.take().unwrap_or_else(Passing::new);
        while let Some(stage) = self.stages.get_mut(passing.stages) {
            if stage.pass_barrier(&mut passing)?.is_pending() {
                self.passing = Some(passing);
                return Ok(Next::WhenWoken);
            }
            passing.stages += 1;
        }
        self.report_counts();
        let (reached, is_cut) = (passing.reached, self.context.orders.borrow().cut == Some(self.epoch));
        passing.finish(&self.context, self.epoch)?;
        self.epoch += 1;
        self.outboxes.iter_mut().for_each(|outbox| outbox.epoch = self.epoch);
        if is_cut {
            self.swap()?;
            self.context.shared.report(Event::Started(reached.elapsed()));
        }
        Ok(Next::Now)
    }
}
