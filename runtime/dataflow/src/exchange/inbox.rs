//! One receiver's end of all its edges: it keeps each sender's order, holds back later epochs, and returns credit.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use weir_operators::SplitId;
use weir_plan::{Plan, Side};
use weir_record::{Batch, Report, Result};

use super::side::Signal;
use super::watermarks::Watermarks;
use super::{Envelope, Letter, SideChannel, Silence, no_channel, senders_to};
use crate::splits::across;

/// Envelopes that are waiting anyway are joined, up to this cost, so that many senders do not mean small batches.
const JOIN_BYTES: usize = 64 << 10;

/// How long to wait for a chain's preferred amount of input. Only an envelope that costs [`BULK_BYTES`] is kept waiting:
/// it shows that input is piling up at the source, so that no one is waiting for each record.
const LINGER: Duration = Duration::from_millis(10);
const BULK_BYTES: usize = 16 << 10;

/// What a chain is to deal with next.
pub enum Arrival {
    /// With their split, if the chain tells splits apart.
    Records(Side, Batch, Option<SplitId>),
    Split(Silence),
}

/// The way from one sender.
struct Channel {
    edge: usize,
    side: Side,
    /// The edge's index in the plan.
    planned: usize,
    sequence: u64,
}

pub struct Inbox {
    receiver: usize,
    sides: Vec<SideChannel>,
    channels: Vec<Channel>,
    /// Each channel's index, by edge and sender.
    indices: HashMap<(usize, usize), usize>,
    pub watermarks: Watermarks,
    pub preferred_bytes: usize,
    /// When it stops waiting for a larger batch, if it is.
    lingers_until: Option<Instant>,
    /// How many channels have not ended.
    open: usize,
    /// Envelopes with their channels, by epoch. Those of a later epoch keep their credit, which bounds them.
    waiting: BTreeMap<u64, VecDeque<(usize, Envelope)>>,
    /// The credit of the envelopes that are being worked on, by edge and sender.
    owed: BTreeMap<(usize, usize), usize>,
}

impl Inbox {
    pub fn new(receiver: usize) -> Self {
        let (sides, channels, indices, waiting, owed) = Default::default();
        Self {
            receiver,
            sides,
            channels,
            indices,
            watermarks: Watermarks::new(),
            preferred_bytes: 0,
            lingers_until: None,
            open: 0,
            waiting,
            owed,
        }
    }

    /// Adds an edge. They are numbered from 0, in this order.
    pub fn add_edge(&mut self, plan: &Plan, at: usize, side: SideChannel) {
        let planned = &plan.edges[at];
        let can_hold_back = planned.timed || !plan.edges.iter().any(|other| other.to == planned.to && other.timed);
        for sender in senders_to(plan, planned, self.receiver) {
            self.add_channel(at, sender, planned.side, can_hold_back);
        }
        self.sides.push(side);
    }

    fn add_channel(&mut self, planned: usize, sender: usize, side: Side, can_hold_back: bool) {
        let edge = self.sides.len();
        self.indices.insert((edge, sender), self.channels.len());
        self.channels.push(Channel { edge, side, planned, sequence: 0 });
        self.watermarks.add(can_hold_back);
        self.open += 1;
    }

    pub fn receive(&mut self, edge: usize, envelope: Envelope) -> Result<()> {
        let channel = *self.indices.get(&(edge, envelope.sender)).ok_or_else(|| no_channel(envelope.sender))?;
        self.waiting.entry(envelope.epoch).or_default().push_back((channel, envelope));
        Ok(())
    }

    /// Whether every sender has ended, and all that they sent has been taken.
    pub fn has_ended(&self) -> bool {
        self.open == 0
    }

    /// Until when to wait before taking what has come in `epoch`, in the hope of more.
    pub fn linger(&mut self, epoch: u64) -> Option<Instant> {
        let waiting = self
            .waiting
            .get(&epoch)
            .filter(|waiting| waiting.front().is_some_and(|(_, first)| first.cost >= BULK_BYTES));
        let Some(waiting) = waiting else {
            self.lingers_until = None;
            return None;
        };
        let is_small = waiting.iter().map(|(_, envelope)| envelope.cost).sum::<usize>() < self.preferred_bytes;
        let until = *self.lingers_until.get_or_insert_with(|| Instant::now() + LINGER);
        self.lingers_until = Some(until).filter(|&until| is_small && Instant::now() < until);
        self.lingers_until
    }

    /// What has come next in `epoch`, if anything.
    pub fn take(&mut self, epoch: u64) -> Result<Option<Arrival>> {
        let Some((channel, envelope)) = self.pop(epoch, |_, _| true) else { return Ok(None) };
        let mut cost = envelope.cost;
        let first = self.unpack(channel, envelope)?;
        let Arrival::Records(side, first, None) = first else { return Ok(Some(first)) };
        let (mut batches, most) = (vec![first], self.preferred_bytes.max(JOIN_BYTES));
        while let Some((channel, envelope)) = self.pop(epoch, |channel, next| {
            let is_plain = matches!(next.letter, Letter::Records(_, None));
            is_plain && channel.side == side && cost + next.cost <= most
        }) {
            cost += envelope.cost;
            if let Arrival::Records(_, batch, _) = self.unpack(channel, envelope)? {
                batches.push(batch);
            }
        }
        let batch = if batches.len() > 1 { Batch::concat(&batches)? } else { batches.swap_remove(0) };
        Ok(Some(Arrival::Records(side, batch, None)))
    }

    fn pop(&mut self, epoch: u64, is_wanted: impl FnOnce(&Channel, &Envelope) -> bool) -> Option<(usize, Envelope)> {
        let queue = self.waiting.get_mut(&epoch)?;
        let next = queue.pop_front_if(|(channel, envelope)| is_wanted(&self.channels[*channel], envelope));
        if queue.is_empty() {
            self.waiting.remove(&epoch);
        }
        next
    }

    /// Returns the credit of all that has been taken, once it has been dealt with.
    pub fn settle(&mut self) {
        while let Some(((edge, sender), bytes)) = self.owed.pop_first() {
            self.sides[edge].send(sender, Signal::Credit { receiver: self.receiver, bytes });
        }
    }

    fn unpack(&mut self, at: usize, envelope: Envelope) -> Result<Arrival> {
        let channel = &mut self.channels[at];
        if envelope.sequence != channel.sequence {
            return Err(Report::internal(format!(
                "envelope {} came in place of {}",
                envelope.sequence, channel.sequence
            )));
        }
        channel.sequence += 1;
        *self.owed.entry((channel.edge, envelope.sender)).or_default() += envelope.cost;
        let (mut batch, mut own_split) = (Batch::default(), None);
        match envelope.letter {
            Letter::Records(records, split) => {
                (batch, own_split) =
                    (records.into(), split.map(|split| across(split, channel.planned, envelope.sender)));
                batch.marks = self.watermarks.merge(at, &batch.marks, batch.rows());
            }
            Letter::Split(silence) => {
                return Ok(Arrival::Split(Silence {
                    split: across(silence.split, channel.planned, envelope.sender),
                    ..silence
                }));
            }
            Letter::Idle(is_idle) => batch.marks = self.watermarks.set_idle(at, is_idle),
            Letter::End => self.open -= 1,
        }
        Ok(Arrival::Records(channel.side, batch, own_split))
    }
}

#[cfg(test)]
mod tests {
    use weir_operators::Quiet;
    use weir_record::{Schema, Type};

    use super::*;

    fn two_senders() -> Inbox {
        let mut inbox = Inbox::new(0);
        (0..2).for_each(|sender| inbox.add_channel(0, sender, Side::Left, true));
        inbox
    }

    fn envelope(sender: usize, sequence: u64, epoch: u64, rows: usize) -> Envelope {
        let letter = Letter::Records(Batch::new(rows, Vec::new()).into(), None);
        Envelope { sender, receiver: 0, sequence, epoch, cost: 1, letter }
    }

    #[test]
    fn small_batches_are_joined_and_later_epochs_wait() {
        let mut inbox = two_senders();
        [envelope(0, 0, 0, 2), envelope(0, 1, 1, 1), envelope(1, 0, 0, 3)]
            .into_iter()
            .for_each(|it| inbox.receive(0, it).unwrap());
        let mut rows = |epoch| {
            inbox.take(epoch).unwrap().map(|it| if let Arrival::Records(_, batch, _) = it { batch.rows() } else { 0 })
        };
        assert_eq!([rows(0), rows(0), rows(1)], [Some(5), None, Some(1)]);
    }

    #[test]
    fn a_missing_envelope_is_noticed() {
        let mut inbox = two_senders();
        inbox.receive(0, envelope(1, 1, 0, 0)).unwrap();
        assert!(inbox.take(0).is_err());
    }

    #[test]
    fn damaged_envelopes_are_refused_or_give_sound_records() {
        let mut batch = Batch::from_rows(&Schema::of([("word", Type::String)]), &[vec!["é".into()], vec!["".into()]]);
        batch.marks.push(1, 4);
        let silence = Silence { split: SplitId::default(), kind: Quiet::Idle };
        let records = [None, None, Some(silence.split)].map(|split| Letter::Records(batch.clone().into(), split));
        let letters = records.into_iter().chain([Letter::Split(silence), Letter::Idle(true), Letter::End]);
        let sent = Vec::from_iter(letters.zip(0..).map(|(letter, at)| Envelope { letter, ..envelope(1, at, 0, 0) }));
        let (whole, mut random) = (postcard::to_stdvec(&sent).unwrap(), fastrand::Rng::with_seed(2));
        let (mut taken, mut refused) = (0, 0);
        for _ in 0..20_000 {
            let (mut bytes, mut inbox) = (whole.clone(), two_senders());
            for _ in 0..random.usize(1..3) {
                bytes[random.usize(..whole.len())] = [0, 1, 255, random.u8(..)][random.usize(..4)];
            }
            let Ok(envelopes) = postcard::from_bytes::<Vec<Envelope>>(&bytes) else { continue };
            let outcome = envelopes.into_iter().try_for_each(|it| inbox.receive(0, it)).and_then(|()| {
                while let Some(arrival) = inbox.take(0)? {
                    let Arrival::Records(_, batch, _) = arrival else { continue };
                    batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
                    assert!(batch.marks.as_slice().iter().all(|mark| mark.rows as usize <= batch.rows()));
                }
                Ok(())
            });
            *if outcome.is_ok() { &mut taken } else { &mut refused } += 1;
        }
        assert!(taken > 1000 && refused > 1000, "{taken} were taken, and {refused} refused");
    }
}
