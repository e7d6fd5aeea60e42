//! One subtask's consumer, and a scout beside it that looks for outages, the partitions' ends and new partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_record::Result;

use super::client::Consumer;
use super::cluster::Cluster;
use super::offsets::{self, Place};
use super::reader::PartitionReader;
use super::source::Options;
use super::topics::Partition;
use crate::stored::of_another_kind;
use crate::threads::{self, lock};
use crate::{Condition, Position, ReadContext, SplitReader, Watcher};

/// How often the scout looks, unless `watch` is shorter.
const ROUND: Duration = Duration::from_secs(1);
const SHORTEST_ROUND: Duration = Duration::from_millis(50);

/// The bytes that all of a source's partitions fetch at once, within these bounds for each.
const FETCHED: usize = 32 << 20;
const FETCHED_EACH: [usize; 2] = [32 << 10, 1 << 20];

/// A consumer for a share of so many partitions, each of which has a queue of its own.
pub(super) fn consumer_for(cluster: &Cluster, partitions: usize) -> Result<Consumer> {
    let each = (FETCHED / partitions.max(1)).clamp(FETCHED_EACH[0], FETCHED_EACH[1]);
    let [bytes, kilobytes, messages] = [each, (2 * each) >> 10, each / 256].map(|number| number.to_string());
    Consumer::new(&cluster.config(&[
        ("isolation.level", "read_committed"),
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("enable.partition.eof", "true"),
        ("check.crcs", "true"),
        ("max.partition.fetch.bytes", &bytes),
        ("fetch.max.bytes", "33554432"),
        ("queued.max.messages.kbytes", &kilobytes),
        ("queued.min.messages", &messages),
        // A broker gets one fetch at a time, so one that waits for quiet partitions holds up the busy ones.
        ("fetch.wait.max.ms", "25"),
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.error.backoff.ms", "100"),
    ]))
}

/// The session of one copy of a source, once it has one. A clone has none.
#[derive(Default)]
pub(super) struct Link(Arc<Mutex<Option<Arc<Session>>>>);

impl Clone for Link {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Link")
    }
}

impl Link {
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn session(&self, options: &Arc<Options>, partitions: usize, context: &ReadContext) -> Result<Arc<Session>> {
        let mut own = lock(&self.0);
        let session = own.take().map_or_else(|| Session::start(options, partitions, &context.waker), Ok)?;
        Ok(own.insert(session).clone())
    }

    pub fn condition(&self) -> Option<Condition> {
        let session = lock(&self.0).clone()?;
        let seen = lock(&session.seen);
        let waiting =
            seen.trouble.clone().or_else(|| seen.readers.values().find_map(|it| lock(&it.upgrade()?.waiting).clone()));
        Some(Condition { waiting, lag: seen.lag, refused: 0 })
    }
}

/// What the scout knows of a reader.
pub(super) struct Gauge {
    /// The next offset, or -1 while that is not known.
    pub next: AtomicI64,
    pub end: Option<i64>,
    pub waiting: Mutex<Option<String>>,
}

pub(super) struct Session {
    pub options: Arc<Options>,
    pub consumer: Arc<Consumer>,
    /// Whether the last look failed, so that a partition's silence means nothing.
    pub is_cut_off: AtomicBool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    readers: BTreeMap<Partition, Weak<Gauge>>,
    partitions: Vec<Partition>,
    trouble: Option<String>,
    lag: Option<u64>,
}

impl Session {
    fn start(options: &Arc<Options>, partitions: usize, waker: &Waker) -> Result<Arc<Self>> {
        let (consumer, (is_cut_off, seen)) = (consumer_for(&options.cluster, partitions)?.into(), Default::default());
        let session = Arc::new(Self { options: options.clone(), consumer, is_cut_off, seen });
        let (own, waker, round) = (Arc::downgrade(&session), waker.clone(), options.watch.clamp(SHORTEST_ROUND, ROUND));
        threads::spawn("kafka-scout", move || {
            let mut next_listing = Instant::now();
            std::thread::sleep(SHORTEST_ROUND);
            while own.upgrade().map(|session| session.scout(&mut next_listing)).is_some() {
                waker.wake_by_ref();
                std::thread::sleep(round);
            }
        })?;
        Ok(session)
    }

    fn scout(&self, next_listing: &mut Instant) {
        let trouble = self.look(next_listing).err().map(|fault| fault.message().into());
        self.is_cut_off.store(trouble.is_some(), Ordering::Relaxed);
        lock(&self.seen).trouble = trouble;
    }

    fn look(&self, next_listing: &mut Instant) -> Result<()> {
        let (Options { topics, watch, is_bounded, .. }, consumer) = (&*self.options, &self.consumer);
        let is_in_doubt = consumer.heard().are_all_down || self.is_cut_off.load(Ordering::Relaxed);
        self.is_cut_off.store(is_in_doubt, Ordering::Relaxed);
        if is_in_doubt || (!is_bounded && Instant::now() >= *next_listing) {
            let partitions = topics.partitions(consumer)?;
            if partitions.is_empty() {
                return Err(topics.none_match());
            }
            *next_listing = Instant::now() + (*watch).min(Duration::from_secs(1 << 20));
            lock(&self.seen).partitions = partitions;
        }
        consumer.forget();
        let open = |(partition, gauge): (&Partition, &Weak<Gauge>)| Some((partition.clone(), gauge.upgrade()?));
        let (partitions, gauges): (Vec<_>, Vec<_>) = lock(&self.seen).readers.iter().filter_map(open).unzip();
        let left = |(end, gauge): (i64, Arc<Gauge>)| {
            let next = Some(gauge.next.load(Ordering::Relaxed)).filter(|&next| next >= 0)?;
            Some((gauge.end.unwrap_or(end) - next).max(0) as u64)
        };
        let lag = offsets::ends(consumer, &partitions)?.into_iter().zip(gauges).filter_map(left).sum();
        lock(&self.seen).lag = Some(lag);
        Ok(())
    }

    pub fn read(
        self: Arc<Self>,
        name: &str,
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Box<dyn SplitReader>> {
        let partition = Partition::of_split(name).ok_or_else(of_another_kind)?;
        let place = from.map(Place::of).transpose()?.unwrap_or_default();
        let gauge =
            Arc::new(Gauge { next: place.next.unwrap_or(-1).into(), end: place.end, waiting: Mutex::default() });
        lock(&self.seen).readers.insert(partition.clone(), Arc::downgrade(&gauge));
        Ok(Box::new(PartitionReader::open(self, partition, place, gauge, context)?))
    }
}

/// Gives the partitions that the scout has found, beyond those that the attempt started with.
pub(super) struct NewPartitions {
    pub options: Arc<Options>,
    pub known: BTreeSet<String>,
    pub link: Link,
}

impl Watcher for NewPartitions {
    fn interval(&self) -> Duration {
        self.options.watch.clamp(SHORTEST_ROUND, ROUND)
    }

    fn expects_more(&self) -> bool {
        false
    }

    fn look(&mut self, context: &ReadContext) -> Result<Vec<String>> {
        let session = self.link.session(&self.options, self.known.len(), context)?;
        let names = Vec::from_iter(lock(&session.seen).partitions.iter().map(Partition::to_string));
        Ok(names.into_iter().filter(|name| !self.known.contains(name)).collect())
    }

    fn recall(&mut self, _name: &str, _position: &Position) -> Result<()> {
        Ok(())
    }

    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        self.link.session(&self.options, self.known.len(), context)?.read(name, context, from)
    }
}
