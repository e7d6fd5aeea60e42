//! One sender's end of an edge.

use std::ops::Range;
use std::time::Instant;

use weir_operators::SplitId;
use weir_plan::{Edge, Plan, Route};
use weir_record::{Batch, Result, Value};

use super::credit::Credit;
use super::range::Spool;
use super::router::Router;
use super::side::{Signal, Signals};
use super::{Envelope, Letter, SideChannel, Silence};

/// The most credit of all of one subtask's channels on an edge, unless that leaves each less than the least.
const EDGE_CREDIT: usize = 4 << 20;
const LEAST_CREDIT: usize = 16 << 10;

/// What an envelope and each of its columns cost beside their records, so that many tiny ones are bounded too.
const OVERHEAD: usize = 256;

/// What a record costs on its way to a function that may wait. By their bytes, the least credit could be minutes of calls.
const CALL_COST: usize = 128;

/// The way to one receiver.
#[derive(Clone)]
struct Channel {
    credit: Credit,
    sequence: u64,
}

pub struct Outbox {
    sender: usize,
    senders: usize,
    receivers: Range<usize>,
    channels: Vec<Channel>,
    router: Router,
    keeps_splits: bool,
    /// What each record costs beside its bytes.
    row_cost: usize,
    /// What the receivers were last told.
    is_idle: bool,
    /// Holds all records back until a range partitioner's bounds are known.
    spool: Option<Spool>,
    side: SideChannel,
    signals: Signals,
    /// What has been sent, but not yet handed to timely.
    pub envelopes: Vec<Envelope>,
    pub epoch: u64,
}

impl Outbox {
    pub fn new(
        plan: &Plan,
        edge: &Edge,
        sender: usize,
        credit: Option<usize>,
        side: SideChannel,
        signals: Signals,
    ) -> Self {
        let (from, to) = (&plan.nodes[edge.from], &plan.nodes[edge.to]);
        let receivers = edge.route.reach(sender, from.parallelism, to.parallelism);
        let mut router = Router::new(&edge.route, sender, receivers.len(), &edge.needed);
        let mut spool = None;
        if let (Route::Range { field, bounds }, true) = (&edge.route, to.parallelism > 1) {
            let sent = from.columns(edge.port);
            let ty = &sent.field(field).ty;
            router.bounds = bounds.as_ref().map(|bounds| Value::column(ty, &Vec::from_iter(bounds)));
            spool = plan.holds_back(edge).then(|| Spool::new(field, ty, sender));
        }
        let share = (EDGE_CREDIT / from.parallelism.max(to.parallelism).max(2)).max(LEAST_CREDIT);
        let channels =
            vec![Channel { credit: Credit::new(credit.unwrap_or(share).max(1)), sequence: 0 }; receivers.len()];
        let senders = from.parallelism;
        Self {
            keeps_splits: edge.keeps_splits,
            row_cost: if to.operation.is_offloaded() { CALL_COST } else { 0 },
            is_idle: false,
            sender,
            senders,
            receivers,
            channels,
            router,
            spool,
            side,
            signals,
            envelopes: Vec::new(),
            epoch: 0,
        }
    }

    /// Takes in what has come back from the receivers and the other senders.
    pub fn listen(&mut self) -> Result<()> {
        while let Some(signal) = self.signals.recv() {
            match (signal.payload, &mut self.spool) {
                (Signal::Credit { receiver, bytes }, _) => {
                    let channel = self.channels.get_mut(receiver.wrapping_sub(self.receivers.start));
                    channel.ok_or_else(|| super::no_channel(receiver))?.credit.take_back(bytes, Instant::now());
                }
                (Signal::Sample(sample), Some(spool)) => {
                    self.router.bounds = spool.learn(sample, self.senders, self.receivers.len());
                }
                (Signal::Sample(_), None) => {}
            }
        }
        Ok(())
    }

    /// See [`Router::replan`].
    pub fn replan(&mut self, edge: &Edge) {
        self.router.replan(edge);
    }

    /// Whether every receiver can take another envelope.
    pub fn has_credit(&self) -> bool {
        self.channels.iter().all(|channel| channel.credit.is_left())
    }

    pub fn send(&mut self, batch: Batch, split: SplitId) -> Result<()> {
        let split = self.keeps_splits.then_some(split);
        match &mut self.spool {
            Some(spool) => spool.hold(&batch, split),
            None => self.route(batch, split),
        }
    }

    /// Passes on that a split has fallen silent, unless that would overtake records of it that are being held.
    pub fn tell_silence(&mut self, silence: Silence) {
        if self.keeps_splits && !self.is_holding() {
            self.post_to_all(&Letter::Split(silence));
        }
    }

    pub fn tell_idle(&mut self, is_idle: bool) {
        if std::mem::replace(&mut self.is_idle, is_idle) != is_idle {
            self.post_to_all(&Letter::Idle(is_idle));
        }
    }

    /// There will be no more batches. Some may still be [held](Outbox::is_holding).
    pub fn end(&mut self) -> Result<()> {
        match &mut self.spool {
            Some(spool) => {
                let sample = spool.finish()?;
                (0..self.senders).for_each(|sender| self.side.send(sender, Signal::Sample(sample.clone())));
            }
            None => self.post_to_all(&Letter::End),
        }
        Ok(())
    }

    pub fn is_holding(&self) -> bool {
        self.spool.is_some()
    }

    /// Sends one batch that was held, or the end after the last. False if it has to wait for other senders.
    pub fn release(&mut self) -> Result<bool> {
        let Some(spool) = self.spool.as_mut().filter(|_| self.router.bounds.is_some()) else { return Ok(false) };
        match spool.release()? {
            Some((batch, split)) => self.route(batch, split)?,
            None => {
                self.spool = None;
                self.end()?;
            }
        }
        Ok(true)
    }

    fn route(&mut self, batch: Batch, split: Option<SplitId>) -> Result<()> {
        let parts = self.router.split(batch)?.into_iter().enumerate();
        parts.filter(|(_, part)| !part.is_empty()).for_each(|(channel, part)| {
            let cost = part.size() + OVERHEAD * part.columns().len() + self.row_cost * part.rows();
            self.post(channel, Letter::Records(part.into(), split), cost);
        });
        Ok(())
    }

    fn post_to_all(&mut self, letter: &Letter) {
        (0..self.channels.len()).for_each(|channel| self.post(channel, letter.clone(), 0));
    }

    /// How many records its receivers get through in a moment, if they may wait for each.
    pub fn most_records(&self) -> Option<usize> {
        self.channels.iter().map(|channel| channel.credit.allowance()).sum::<usize>().checked_div(self.row_cost)
    }

    fn post(&mut self, channel: usize, letter: Letter, of_records: usize) {
        let cost = OVERHEAD + of_records;
        let Channel { credit, sequence } = &mut self.channels[channel];
        let (sender, receiver) = (self.sender, self.receivers.start + channel);
        self.envelopes.push(Envelope { sender, receiver, sequence: *sequence, epoch: self.epoch, cost, letter });
        credit.spend(cost, Instant::now());
        *sequence += 1;
    }
}
