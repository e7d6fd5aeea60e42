//! Calls a source function on a thread of its own, since it may wait for a service, and a little ahead of the job.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::task::Waker;
use std::time::Duration;

use weir_formats::MAX_ROWS;
use weir_record::{Answer, Batch, Call, Function, Report, Result};

use super::{FunctionSource, Place};
use crate::stored::store;
use crate::threads::{self, lock};
use crate::{Position, Read, ReadContext, SplitReader};

/// The function is not called while so many bytes, or a batch's worth of rows, wait for the job.
const AHEAD_BYTES: usize = 1 << 20;

/// The first and the longest wait after a call that gave nothing.
const PAUSE: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(100)];

pub(super) struct Reader {
    shared: Arc<Shared>,
    place: Place,
}

struct Shared {
    queue: Mutex<Queue>,
    has_room: Condvar,
    waker: Waker,
}

#[derive(Default)]
struct Queue {
    /// Each call's records, with the position after them, which has no row if they are the last.
    portions: VecDeque<(Batch, Batch)>,
    rows: usize,
    bytes: usize,
    is_stopping: bool,
    /// Set once the function has been closed, or has failed.
    end: Option<Result<()>>,
}

impl Reader {
    pub fn start(
        source: &FunctionSource,
        split: usize,
        context: &ReadContext,
        place: Place,
        from: Batch,
    ) -> Result<Self> {
        let open = context.function.clone().ok_or_else(|| Report::internal("a source lacks its function"))?;
        let shared =
            Arc::new(Shared { queue: Mutex::default(), has_room: Condvar::new(), waker: context.waker.clone() });
        if place.has_ended {
            lock(&shared.queue).end = Some(Ok(()));
            return Ok(Self { shared, place });
        }
        let (own, name, splits) = (shared.clone(), source.name.clone(), source.splits);
        threads::spawn("source", move || {
            let end = threads::guarded(|| own.pump(open(split, splits)?.as_mut(), from));
            let named = |report: Report| report.reworded(|message| format!("function `{name}` {message}"));
            lock(&own.queue).end = Some(end.map_err(named));
            own.waker.wake_by_ref();
        })?;
        Ok(Self { shared, place })
    }

    fn take(&mut self, most: usize) -> Result<Read> {
        let (mut queue, mut taken, mut rows) = (lock(&self.shared.queue), Vec::new(), 0);
        while !queue.is_stopping
            && rows < most.max(1)
            && let Some((records, position)) = queue.portions.pop_front()
        {
            (rows, queue.bytes) = (rows + records.rows(), queue.bytes - records.size());
            taken.push((records, position));
        }
        queue.rows -= rows;
        self.shared.has_room.notify_one();
        if let Some((_, position)) = taken.last() {
            (self.place.value, self.place.has_ended) = (position.to_ipc()?, position.rows() == 0);
        }
        match &queue.end {
            _ if rows > 0 => drop(queue),
            Some(Err(report)) => return Err(report.clone()),
            Some(Ok(())) if !queue.is_stopping => return Ok(Read::Finished),
            _ => return Ok(Read::Pending(None)),
        }
        Ok(Read::Records(Batch::concat(&Vec::from_iter(taken.into_iter().map(|(records, _)| records)))?, Vec::new()))
    }
}

impl Shared {
    /// Reads until the source ends or the job stops.
    fn pump(&self, function: &mut dyn Function, mut from: Batch) -> Result<()> {
        let mut pause = PAUSE[0];
        while self.wait_for_room() {
            let Answer { records, position, .. } = function.demand(Call::Read, &from, "read")?;
            let is_empty = records.rows() == 0;
            from = position;
            self.add(records, from.clone());
            if from.rows() == 0 {
                break;
            } else if is_empty {
                std::thread::sleep(pause);
            }
            pause = if is_empty { PAUSE[1].min(2 * pause) } else { PAUSE[0] };
        }
        function.close()
    }

    /// False once the job wants no more.
    fn wait_for_room(&self) -> bool {
        let mut queue = lock(&self.queue);
        while !queue.is_stopping && (queue.rows >= MAX_ROWS || queue.bytes >= AHEAD_BYTES) {
            queue = threads::wait(&self.has_room, queue);
        }
        !queue.is_stopping
    }

    fn add(&self, records: Batch, position: Batch) {
        let mut queue = lock(&self.queue);
        // A position counts without records too: it may say where a source that starts "now" has started.
        if let Some((_, last)) = queue.portions.back_mut().filter(|_| records.rows() == 0) {
            *last = position;
        } else {
            (queue.rows, queue.bytes) = (queue.rows + records.rows(), queue.bytes + records.size());
            queue.portions.push_back((records, position));
        }
        drop(queue);
        self.waker.wake_by_ref();
    }
}

impl SplitReader for Reader {
    fn read(&mut self) -> Result<Read> {
        self.take(MAX_ROWS)
    }

    fn read_whole(&mut self, records: usize) -> Option<Result<Read>> {
        Some(self.take(records))
    }

    /// What it has read ahead is read again from the position, so this waits only for `close`.
    fn wind_down(&mut self) -> bool {
        let mut queue = lock(&self.shared.queue);
        queue.is_stopping = true;
        self.shared.has_room.notify_one();
        matches!(queue.end, Some(Ok(())))
    }

    fn position(&self) -> Position {
        Position(store(&self.place))
    }

    fn progress(&self) -> u64 {
        0
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.wind_down();
    }
}
