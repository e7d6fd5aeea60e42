//! Fetches one partition on a thread and a connection of its own, through outages.
//!
//! Pulsar's flow control counts messages, whatever their size. So it is wide open, and a full inbox instead stops the
//! reading of the connection.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use bytes::Bytes;
use weir_record::{Blame, Report, Result};

use super::client::Client;
use super::consumer::Consumer;
use super::entries::{Entry, Opener};
use super::inbox::Inbox;
use super::leaps::Leaps;
use super::place::{Id, Mark, Place};
use super::source::Options;
use super::subscription::Subscription;
use super::topics::Partition;
use super::wire::{SILENCE, Wire, command, open_message};
use crate::threads;

/// How often it asks where the partition ends, and the longest pause before it connects again.
const ROUND: Duration = Duration::from_secs(1);
const PERMITS: u32 = 100_000;

pub(super) struct Fetcher {
    pub options: Arc<Options>,
    pub partition: Partition,
    /// After what is in the inbox.
    pub place: Place,
    /// An entry that is not the last waits here for the next. So a job that lags always knows which one that is, and a
    /// deletion of it cannot pass for that of a ledger which was read to its end.
    pub held: Option<Entry>,
    pub inbox: Arc<Inbox>,
    /// The bytes that may wait there.
    pub room: usize,
    pub waker: Waker,
    pub leaps: Leaps,
    /// Of connections, since it last got any further or had nothing to fetch.
    pub failures: u32,
}

enum Fetched {
    /// There is no more, or nobody to take it.
    All,
    /// A new consumer has to try that stretch.
    UpToLeap,
}

impl Fetcher {
    pub fn start(mut self) -> Result<()> {
        threads::spawn("pulsar-fetcher", move || {
            let failure = threads::guarded(|| self.persevere()).err();
            self.inbox.mail().failure = failure;
            self.waker.wake_by_ref();
        })
    }

    fn persevere(&mut self) -> Result<()> {
        loop {
            let fault = match self.fetch() {
                Ok(Fetched::All) => return Ok(()),
                Ok(Fetched::UpToLeap) => continue,
                Err(fault) if fault.is_outage() => fault,
                Err(fault) => return Err(fault.blamed(Blame::Failed)),
            };
            // One lost connection is not worth a word.
            self.inbox.mail().waiting = (self.failures > 0).then(|| fault.message().into());
            self.waker.wake_by_ref();
            self.failures += 1;
            if self.inbox.wait_for_less(0, (ROUND / 20 * self.failures).min(ROUND)).is_none() {
                return Ok(());
            }
        }
    }

    /// Connects, if the partition can be read on from the place without a gap.
    fn verified(&mut self) -> Result<Client> {
        let mut client = Client::connect(&self.options.cluster)?;
        // Subscribing would otherwise bring a deleted topic's partition back.
        client.partitions(&self.partition.topic, false)?;
        let mut subscription = Subscription::on(&mut client, &self.partition, &self.options.subscription)?;
        let done = subscription.verify(&self.place, false)??;
        // A savepoint with the old name could not be verified.
        if done > self.place.done {
            self.post(Entry { id: done, bytes: Bytes::new(), messages: Vec::new(), done, known: Id::NONE });
        }
        Ok(client)
    }

    fn fetch(&mut self) -> Result<Fetched> {
        self.held = None;
        let mut wire = self.verified()?.into_broker(&self.partition)?;
        let consumer = Consumer::passing(&mut wire, &self.partition, &self.options.subscription, self.place.done)?;
        // It asks for no entry before it knows the last, or it could take the first for that.
        let (mut opener, mut spent) = (Opener::after(self.place.done), None);
        let (mut next_round, mut asked_at) = (Instant::now(), None);
        // Since when an entry has been due.
        let mut due_at = Instant::now();
        while !self.place.has_ended() {
            let now = Instant::now();
            if now >= next_round {
                self.make_round(&mut wire, &consumer, asked_at.is_some())?;
                (next_round, asked_at) = (now + ROUND, asked_at.or(Some(now)));
            }
            if let Some(permits) = spent.as_mut().filter(|spent| **spent >= PERMITS / 2).map(std::mem::take) {
                wire.send(&command!(Flow, flow: CommandFlow { consumer_id: consumer.id, message_permits: permits }))?;
            }
            let Some(has_room) = self.inbox.wait_for_less(self.room, next_round - now) else { break };
            let Some((command, rest)) = has_room.then(|| wire.receive(next_round)).transpose()?.flatten() else {
                match has_room {
                    true if due_at.elapsed() > SILENCE => return Err(self.undelivered()),
                    // An older broker may count an entry that it never sends, such as a transaction's marker.
                    true if due_at.elapsed() > ROUND / 2 => self.release(),
                    true => {}
                    false => due_at = Instant::now(),
                }
                continue;
            };
            if let Some(message) = &command.message {
                let id = Id::from(&message.message_id);
                if id > opener.last && !self.may_leap(opener.last, id) {
                    return Ok(Fetched::UpToLeap);
                }
                let permits = self.take(&mut opener, id, rest)?;
                (spent, due_at) = (spent.map(|spent: u32| spent.saturating_add(permits)), Instant::now());
                continue;
            }
            let (moved_to, last) = consumer.bounds(&wire, command)?;
            if moved_to.min(last) > opener.last && !self.leaps.is_known(opener.last, moved_to, self.place.done) {
                return Ok(Fetched::UpToLeap);
            }
            self.learn_last(last, asked_at.take())?;
            spent = spent.or(Some(PERMITS));
            if last <= opener.last.max(moved_to) {
                due_at = Instant::now();
                self.release();
                self.note_recovery();
            }
        }
        Ok(Fetched::All)
    }

    fn may_leap(&mut self, from: Id, to: Id) -> bool {
        to == from.following() || self.leaps.is_known(from, to, self.place.done)
    }

    fn undelivered(&mut self) -> Report {
        // This has lasted long enough to be told at once.
        self.failures += 1;
        Report::temporary(format!("the broker of `{}` delivers nothing", self.partition))
    }

    fn note_recovery(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            self.inbox.mail().waiting = None;
        }
    }

    fn make_round(&self, wire: &mut Wire, consumer: &Consumer, has_asked: bool) -> Result<()> {
        self.waker.wake_by_ref();
        // The passing subscription would otherwise show a backlog.
        if self.place.done.is_entry() {
            wire.send(&consumer.acknowledgement(self.place.done, None))?;
        }
        // While the inbox is full, the broker's pings are not seen either.
        if has_asked {
            return wire.keep_alive();
        }
        let request = consumer.request_last(wire);
        wire.send(&request)
    }

    fn learn_last(&mut self, last: Id, asked_at: Option<Instant>) -> Result<()> {
        // The partition has been emptied.
        if self.inbox.mail().last > Some(last) {
            self.verified()?;
        }
        self.place.learn_of(last);
        let mut mail = self.inbox.mail();
        mail.last = Some(last);
        if self.place.next >= Mark::after(last) {
            mail.caught_up_at = asked_at;
        }
        self.waker.wake_by_ref();
        Ok(())
    }

    /// Passes an entry on, and gives the permits that it has cost.
    fn take(&mut self, opener: &mut Opener, id: Id, message: Bytes) -> Result<u32> {
        let damaged = || Report::temporary(format!("entry {id} of `{}` has arrived damaged", self.partition));
        let (metadata, body) = open_message(message).ok_or_else(damaged)?;
        let permits = metadata.num_messages_in_batch().max(1).unsigned_abs();
        if id <= opener.last {
            return Ok(permits);
        }
        // Nothing else shows whether the broker has deleted ledgers in between.
        if id.ledger != opener.last.ledger && opener.last != Id::NONE {
            self.verified()?;
        }
        opener.last = opener.last.max(self.place.done);
        self.place.known = id;
        self.release();
        self.held = Some(opener.open(id, &metadata, body));
        if self.inbox.mail().last <= Some(id) {
            self.release();
        }
        Ok(permits)
    }

    fn release(&mut self) {
        self.held.take().into_iter().for_each(|entry| self.post(entry));
    }

    fn post(&mut self, mut entry: Entry) {
        // An entry that each new consumer fetches again is no progress.
        if Mark::after(entry.id) > self.place.next {
            self.note_recovery();
        }
        entry.known = self.place.known;
        (self.place.done, self.place.next) = (entry.done, self.place.next.max(Mark::after(entry.id)));
        if self.inbox.put(entry) {
            self.waker.wake_by_ref();
        }
    }
}
