//! The source's subscription, and whether a partition still has what is to be read.
//!
//! Messages never come through the subscription. It only makes the brokers keep them, and is attached to for a moment to
//! be moved. So subtasks neither wait for each other's consumers nor depend on where it stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use magnetar_proto::pb::ServerError;
use weir_record::{Blame, Report, Result};

use super::client::Client;
use super::consumer::{Consumer, subscribe};
use super::faults::Refused;
use super::place::{Id, Place};
use super::source::Options;
use super::topics::Partition;
use super::wire::{Wire, command};
use crate::{Bookmarks, Receipts};

/// What a partition holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    /// Just before its oldest ledger, which may be gone if it is empty.
    pub floor: Id,
    /// [`Id::NONE`] if it is empty.
    pub last: Id,
}

impl Extent {
    /// Whether it has the ledger of this entry, and so all that follows.
    fn has(&self, id: Id) -> bool {
        self.last.is_entry() && self.floor.ledger <= id.ledger
    }
}

/// The subscription on one partition.
pub(super) struct Subscription<'a> {
    wire: &'a mut Wire,
    partition: &'a Partition,
    name: &'a str,
}

impl<'a> Subscription<'a> {
    pub fn on(client: &'a mut Client, partition: &'a Partition, name: &'a str) -> Result<Self> {
        Ok(Self { wire: client.broker(partition)?, partition, name })
    }

    pub fn extent(&mut self) -> Result<Extent> {
        let consumer = Consumer::passing(self.wire, self.partition, self.name, Id::NONE)?;
        let (floor, last) = consumer.ask_bounds(self.wire)?;
        consumer.close(self.wire).map(|()| Extent { floor, last })
    }

    /// How far it is acknowledged. This makes it, if it is missing.
    pub fn acknowledged(&mut self) -> Result<Id> {
        let consumer = Consumer::durable(self.wire, self.partition, self.name)?;
        let (acknowledged, _) = consumer.ask_bounds(self.wire)?;
        consumer.close(self.wire).map(|()| acknowledged)
    }

    /// The protocol has no such question, but a passing consumer cannot take the name of a durable subscription.
    fn exists(&mut self) -> Result<bool> {
        let consumer = Consumer { id: self.wire.id(), doing: format!("read topic `{}`", self.partition.topic) };
        let request = subscribe(self.wire, consumer.id, self.partition, self.name, Some(Id::NONE));
        let answer = self.wire.request(&request)?;
        if Refused::within(&answer).is_some_and(|refused| refused.code == ServerError::NotAllowedError) {
            return Ok(true);
        }
        self.wire.accept(answer, &consumer.doing, |it| it.success)?;
        consumer.close(self.wire).map(|()| false)
    }

    /// Makes the brokers keep what follows `done`, even if that has been acknowledged.
    pub fn hold_after(&mut self, done: Id, extent: &Extent) -> Result<()> {
        if self.acknowledged()? <= done || !extent.has(done) {
            return Ok(());
        }
        let consumer = Consumer::durable(self.wire, self.partition, self.name)?;
        let request = command!(Seek, seek: CommandSeek {
            consumer_id: consumer.id,
            request_id: self.wire.id(),
            message_id: Some(done.following().into()),
        });
        self.wire.ask(&request, &consumer.doing, |it| it.success).map(drop)
    }

    fn acknowledge(&mut self, up_to: Id) -> Result<()> {
        let consumer = Consumer::durable(self.wire, self.partition, self.name)?;
        if up_to.is_entry() {
            let request = consumer.acknowledgement(up_to, Some(self.wire.id()));
            self.wire.ask(&request, &consumer.doing, |it| it.ack_response)?;
        }
        consumer.close(self.wire)
    }

    /// What to read on after, which is the place's `done` or the same point by a newer name; or else the gap that would
    /// follow. A broker would silently go on with what it has.
    pub fn verify(&mut self, place: &Place, is_from_savepoint: bool) -> Result<Result<Id>> {
        let (Place { done, known, .. }, extent) = (*place, self.extent()?);
        let is_empty = !extent.last.is_entry();
        let why = if done.is_entry() && !is_empty && extent.last < done {
            "it ends before that, so this is another cluster or another topic"
        } else if done == Id::NONE || extent.has(done) {
            return Ok(Ok(done));
        } else if known > done && !extent.has(known) {
            "messages have expired or been deleted before they were read"
        } else {
            // The ledger may have gone only because all of it was read. The subscription is then where the job left it,
            // or the broker has moved it on to the front of the next ledger.
            match self.exists()?.then(|| self.acknowledged()).transpose()? {
                None if extent.floor == done => return Ok(Ok(done)),
                None => "its subscription has been deleted, or the topic has been made anew",
                Some(acknowledged) if acknowledged <= done => return Ok(Ok(done)),
                Some(acknowledged) if acknowledged.is_entry() || (!is_empty && extent.floor < acknowledged) => {
                    "later messages have been acknowledged or have expired"
                }
                Some(_) if is_from_savepoint => "whether it had messages after the savepoint can no longer be told",
                Some(front) => return Ok(Ok(front)),
            }
        };
        Ok(Err(gap(self.partition, place, why)))
    }
}

pub(super) fn gap(partition: &Partition, place: &Place, why: &str) -> Report {
    Report::failed(format!("`{partition}` no longer has position {}, where reading was to go on", place.done))
        .detail(why)
        .help("to go on with what is there, pass `--input-unchanged STEP`")
}

/// Acknowledges what checkpoints hold. It connects when it is first used.
pub(super) struct Acknowledger {
    options: Arc<Options>,
    client: Option<Client>,
    /// By split.
    sent: BTreeMap<String, Id>,
}

impl Acknowledger {
    pub fn new(options: &Arc<Options>) -> Self {
        Self { options: options.clone(), client: None, sent: BTreeMap::new() }
    }

    fn acknowledge(&mut self, partition: &Partition, place: &Place) -> Result<()> {
        let mut client = self.client.take().map_or_else(|| Client::connect(&self.options.cluster), Ok)?;
        let mut subscription = Subscription::on(&mut client, partition, &self.options.subscription)?;
        // Attaching makes the subscription anew, and its absence may be all that shows a gap.
        if !self.sent.contains_key(&partition.to_string()) && !subscription.exists()? {
            subscription.verify(place, false)??;
        }
        subscription.acknowledge(place.done)?;
        self.client = Some(client);
        Ok(())
    }
}

impl Receipts for Acknowledger {
    fn send(&mut self, bookmarks: &Bookmarks) -> Result<()> {
        let mut outcome = Ok(());
        for (name, bookmark) in bookmarks {
            let place @ Place { done, .. } = Place::of(&bookmark.position)?;
            let Some(partition) = Partition::of_split(name).filter(|_| self.sent.get(name) != Some(&done)) else {
                continue;
            };
            // A broker closes a connection that has been idle between two checkpoints.
            let (was_connected, mut sent) = (self.client.is_some(), self.acknowledge(&partition, &place));
            if was_connected && sent.as_ref().is_err_and(Report::is_outage) {
                sent = self.acknowledge(&partition, &place);
            }
            match sent.map_err(|fault| fault.reworded(|why| format!("cannot acknowledge messages for now: {why}"))) {
                Ok(()) => drop(self.sent.insert(name.clone(), done)),
                Err(fault) if fault.blame() == Blame::Unreachable => return Err(fault),
                Err(fault) => outcome = Err(fault),
            }
        }
        outcome
    }
}
