//! Publishes one sink's checkpointed parcels to its service, in order, on a thread of its own. It outlives attempts, and
//! checkpoints go on while it waits: each holds whatever it has yet to publish.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use weir_checkpoint::{Claim, Parcel, Unpublished};
use weir_connectors::{Condition, Courier, Destination, ServiceSink, Tracker};
use weir_record::threads::{self, lock, wait};
use weir_record::{Batch, Report, Result, Schema};
use weir_storage::Storage;

/// The most bytes of records that a courier is given at once, unless one batch has more.
const LOAD: usize = 8 << 20;

/// A parcel counts as at least this share of `max_staged`, so that a long outage cannot bloat the manifests.
const MOST_PARCELS: u64 = 2048;

/// Its thread ends when it is dropped, or once the transaction that is under way has.
pub struct Publisher {
    shared: Arc<Shared>,
    destination: Destination,
    pub max_staged: u64,
}

struct Shared {
    /// New parcels go into this lane, which no other process has ever used.
    lane: String,
    queue: Mutex<Queue>,
    has_work: Condvar,
    tracker: Tracker,
}

#[derive(Default)]
struct Queue {
    parcels: VecDeque<Unpublished>,
    /// Their weight.
    bytes: u64,
    /// How many records the lane has.
    records: u64,
    failure: Option<Report>,
    is_closed: bool,
}

impl Publisher {
    /// It first publishes what earlier processes have left.
    #[allow(unreachable_code, unused_variables, reason = "a build without Kafka, Pulsar and SQL has no such sink")]
    pub fn start(
        sink: &ServiceSink,
        run: &str,
        left: &[Unpublished],
        storage: &Storage,
        claim: &Claim,
    ) -> Result<Self> {
        let lane = format!("weir-{run}-{:016x}", fastrand::u64(..));
        let (queue, has_work, tracker) = Default::default();
        let shared = Arc::new(Shared { lane, queue, has_work, tracker });
        let max_staged = sink.service.delivery().max_staged;
        let publisher = Self { shared: shared.clone(), destination: sink.destination(), max_staged };
        publisher.add(left);
        let (sink, claim, storage) = (sink.clone(), claim.clone(), storage.clone());
        threads::spawn("publisher", move || {
            let courier = Courier::new(sink, shared.tracker.clone(), move || claim.lost()?.map_or(Ok(()), Err));
            let mut load = Load { courier, first: 0, schema: Schema::default(), batches: Vec::new(), bytes: 0 };
            let failure = threads::guarded(|| shared.publish(&mut load, &storage, max_staged)).err();
            lock(&shared.queue).failure = failure;
        })?;
        Ok(publisher)
    }

    /// Gives a parcel the next place in its lane.
    pub fn number(&self, parcel: Parcel) -> Unpublished {
        let records = &mut lock(&self.shared.queue).records;
        let first = std::mem::replace(records, *records + parcel.records);
        Unpublished { lane: self.shared.lane.clone(), first, destination: self.destination.clone(), parcel }
    }

    /// Takes parcels that are in a durable checkpoint.
    pub fn add(&self, parcels: &[Unpublished]) {
        let mut queue = lock(&self.shared.queue);
        queue.bytes += parcels.iter().map(|it| weight(it, self.max_staged)).sum::<u64>();
        queue.parcels.extend(parcels.iter().cloned());
        self.shared.has_work.notify_one();
    }

    /// What it has yet to publish.
    pub fn left(&self) -> Vec<Unpublished> {
        lock(&self.shared.queue).parcels.clone().into()
    }

    /// The bytes of that, or else why it never will.
    pub fn backlog(&self) -> Result<u64> {
        let queue = lock(&self.shared.queue);
        queue.failure.clone().map_or(Ok(queue.bytes), Err)
    }

    pub fn condition(&self) -> Condition {
        self.shared.tracker.condition()
    }

    pub fn transactions(&self) -> u64 {
        self.shared.tracker.transactions()
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.shared.tracker.dismiss();
        lock(&self.shared.queue).is_closed = true;
        self.shared.has_work.notify_one();
    }
}

fn weight(unpublished: &Unpublished, max_staged: u64) -> u64 {
    unpublished.parcel.file.size.max(max_staged / MOST_PARCELS)
}

impl Shared {
    fn publish(&self, load: &mut Load, storage: &Storage, max_staged: u64) -> Result<()> {
        while let Some(round) = self.next_round() {
            let (lane, first) = (&round[0].lane, round[0].first);
            load.courier.enter(lane, *lane == self.lane);
            load.first = first;
            round.iter().try_for_each(|it| it.parcel.read(storage, |schema, batch| load.add(schema, batch)))?;
            load.deliver()?;
            let mut queue = lock(&self.queue);
            queue.parcels.drain(..round.len());
            queue.bytes -= round.iter().map(|it| weight(it, max_staged)).sum::<u64>();
        }
        Ok(())
    }

    /// Waits for the next parcel, and gives it with the small ones that follow it in its lane.
    fn next_round(&self) -> Option<Vec<Unpublished>> {
        let mut queue = lock(&self.queue);
        while queue.parcels.is_empty() && !queue.is_closed {
            queue = wait(&self.has_work, queue);
        }
        let head = queue.parcels.front().filter(|_| !queue.is_closed)?;
        let (mut next, mut bytes) = (head.first, 0);
        let follows = |it: &&Unpublished| {
            let follows = it.lane == head.lane && it.first == next && bytes < LOAD as u64;
            (next, bytes) = (next.saturating_add(it.parcel.records), bytes + it.parcel.file.size);
            follows
        };
        Some(queue.parcels.iter().take_while(follows).cloned().collect())
    }
}

/// Records in a row, which gather for the courier.
struct Load {
    courier: Courier,
    /// The first one's number in its lane.
    first: u64,
    schema: Schema,
    batches: Vec<Batch>,
    bytes: usize,
}

impl Load {
    fn add(&mut self, schema: &Schema, batch: Batch) -> Result<()> {
        if self.schema != *schema || self.bytes + batch.size() > LOAD {
            self.deliver()?;
            self.schema.clone_from(schema);
        }
        self.bytes += batch.size();
        self.batches.push(batch);
        Ok(())
    }

    fn deliver(&mut self) -> Result<()> {
        let records = Batch::concat(&std::mem::take(&mut self.batches))?;
        if records.rows() > 0 {
            self.courier.deliver(self.first, &self.schema, &records)?;
        }
        (self.first, self.bytes) = (self.first + records.rows() as u64, 0);
        Ok(())
    }
}
