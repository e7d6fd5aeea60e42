//! At least once: each subtask hands its records straight to a courier, which takes all that has gathered meanwhile.

use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Waker};

use weir_record::{Batch, Report, Result, Schema};

use super::{Courier, ServiceSink, Tracker};
use crate::threads::{self, lock, wait};
use crate::{Condition, SinkWriter, Staged, WriteContext};

/// Bytes that may wait for the courier before the writer does.
const QUEUE: usize = 4 << 20;

pub(super) struct DirectWriter {
    shared: Arc<(Mutex<Queue>, Condvar)>,
    tracker: Tracker,
}

#[derive(Default)]
struct Queue {
    /// It changes only while there are no batches.
    schema: Schema,
    batches: Vec<Batch>,
    bytes: usize,
    is_delivering: bool,
    failure: Option<Report>,
    is_closed: bool,
}

impl DirectWriter {
    pub fn start(sink: &ServiceSink, context: &WriteContext<'_>) -> Result<Self> {
        let shared =
            Arc::new((Mutex::new(Queue { schema: context.schema.clone(), ..Queue::default() }), Condvar::new()));
        let (tracker, waker) = (Tracker::default(), context.waker.clone());
        let writer = Self { shared: shared.clone(), tracker: tracker.clone() };
        let sink = sink.clone();
        threads::spawn("courier", move || {
            let own = waker.clone();
            let courier = Courier::new(sink, tracker, move || {
                own.wake_by_ref();
                Ok(())
            });
            let failure = threads::guarded(|| deliver(courier, &shared, &waker)).err();
            lock(&shared.0).failure = failure;
            waker.wake();
        })?;
        Ok(writer)
    }

    fn poll(&self, is_ready: impl FnOnce(&Queue) -> bool) -> Result<Poll<()>> {
        let queue = lock(&self.shared.0);
        queue.failure.clone().map_or(Ok(if is_ready(&queue) { Poll::Ready(()) } else { Poll::Pending }), Err)
    }
}

fn deliver(mut courier: Courier, (shared, has_work): &(Mutex<Queue>, Condvar), waker: &Waker) -> Result<()> {
    let mut delivered = 0;
    loop {
        let mut queue = lock(shared);
        queue.is_delivering = false;
        waker.wake_by_ref();
        while queue.batches.is_empty() && !queue.is_closed {
            queue = wait(has_work, queue);
        }
        if queue.is_closed {
            return Ok(());
        }
        let (schema, batches) = (queue.schema.clone(), std::mem::take(&mut queue.batches));
        (queue.bytes, queue.is_delivering) = (0, true);
        drop(queue);
        waker.wake_by_ref();
        let records = Batch::concat(&batches)?;
        courier.deliver(delivered, &schema, &records)?;
        delivered += records.rows() as u64;
    }
}

impl Drop for DirectWriter {
    fn drop(&mut self) {
        self.tracker.dismiss();
        lock(&self.shared.0).is_closed = true;
        self.shared.1.notify_one();
    }
}

impl SinkWriter for DirectWriter {
    fn ready(&mut self) -> Result<Poll<()>> {
        self.poll(|queue| queue.bytes < QUEUE)
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut queue = lock(&self.shared.0);
        queue.bytes += batch.size() + size_of::<Batch>() * (1 + batch.columns().len());
        queue.batches.push(Batch::new(batch.rows(), batch.columns().to_vec()));
        self.shared.1.notify_one();
        Ok(())
    }

    fn change_fields(&mut self, _sink: &dyn crate::Sink, schema: &Schema) {
        lock(&self.shared.0).schema = schema.clone();
    }

    fn stage(&mut self) -> Result<Poll<Vec<Staged>>> {
        Ok(self.delivered()?.map(|()| Vec::new()))
    }

    fn delivered(&mut self) -> Result<Poll<()>> {
        self.poll(|queue| queue.batches.is_empty() && !queue.is_delivering)
    }

    fn condition(&self) -> Option<Condition> {
        Some(self.tracker.condition())
    }
}
