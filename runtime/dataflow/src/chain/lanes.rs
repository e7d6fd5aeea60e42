//! The threads of an operator whose function may wait: one for each instance, so that its worker never does.
//!
//! Input is cut into pieces, which the threads take in order. Each piece has a channel for its results, and the stage
//! reads those in the same order. So records, watermarks and barriers keep their places.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_operators::{Operator, Output, SplitId};
use weir_plan::Side;
use weir_record::threads::{self, lock};
use weir_record::{Batch, Report, Result};

use super::function::IN_FUNCTION;
use crate::exchange::DELAY;

/// About how long a piece should take. A longer one keeps other instances from sharing its work, and barriers waiting.
const PIECE_TIME: Duration = Duration::from_millis(20);

/// The most rows of a piece, among several instances: however quick calls are now, the next may be slow.
const MOST_SHARED_ROWS: usize = 256;

/// How many pieces may be under way for each instance, so that one slow call does not leave the others idle. There are
/// fewer if a barrier would have to wait long for them.
const MOST_PIECES_EACH: usize = 4;

/// An operator is flushed once no input has come for this long.
const LINGER: Duration = Duration::from_millis(2);

type Lane = Arc<Mutex<Box<dyn Operator>>>;

pub struct Lanes {
    operators: Vec<Lane>,
    shared: Arc<Shared>,
    /// Input that has not been cut into pieces yet.
    waiting: Option<(Side, Batch, SplitId)>,
    under_way: VecDeque<(SplitId, Receiver<Turned>)>,
    /// The next result, once it has been seen to be there.
    next: Option<(SplitId, Turned)>,
    piece_rows: usize,
    pieces_each: usize,
    /// How many keys and records the operator held after its last turn, and their bytes.
    pub stored: (usize, usize),
}

/// One turn of an operator. Its thread goes on with the `rest`.
pub struct Turned {
    pub side: Side,
    pub input: Batch,
    pub output: Output,
    pub took: Duration,
    pub in_function: u64,
    stored: (usize, usize),
}

struct Shared {
    queue: Mutex<Queue>,
    has_work: Condvar,
    waker: Waker,
}

#[derive(Default)]
struct Queue {
    pieces: VecDeque<(Side, Batch, SyncSender<Turned>)>,
    /// How many threads have a piece, or an operator that has yet to be flushed.
    busy: usize,
    fault: Option<Report>,
    is_closed: bool,
}

impl Lanes {
    pub fn start(operators: Vec<Box<dyn Operator>>, waker: &Waker) -> Result<Self> {
        let shared = Arc::new(Shared { queue: Mutex::default(), has_work: Condvar::new(), waker: waker.clone() });
        let operators = Vec::from_iter(operators.into_iter().map(|operator| Arc::new(Mutex::new(operator))));
        let (waiting, under_way, next, stored) = Default::default();
        let lanes = Self { operators, shared, waiting, under_way, next, piece_rows: 1, pieces_each: 1, stored };
        for operator in &lanes.operators {
            let (shared, operator) = (lanes.shared.clone(), operator.clone());
            threads::spawn("lane", move || shared.run(&operator))?;
        }
        Ok(lanes)
    }

    pub fn instances(&self) -> usize {
        self.operators.len()
    }

    /// Its operators. They are free only while it is [idle](Lanes::is_idle).
    pub fn operators(&self) -> impl Iterator<Item = MutexGuard<'_, Box<dyn Operator>>> {
        self.operators.iter().map(|operator| lock(operator))
    }

    /// Whether all that it was given has been handed on, and flushed.
    pub fn is_idle(&self) -> bool {
        let queue = lock(&self.shared.queue);
        !self.needs_turn() && self.under_way.is_empty() && queue.busy == 0 && queue.fault.is_none()
    }

    /// Whether it has a result, or input that it has no room for. The chain must then take no more.
    pub fn needs_turn(&self) -> bool {
        self.next.is_some() || self.waiting.is_some()
    }

    pub fn give(&mut self, side: Side, input: Batch, split: SplitId) {
        self.waiting = Some((side, input, split));
    }

    /// Looks for the next result, and starts as many pieces as there is room for.
    pub fn advance(&mut self) -> Result<()> {
        while let Some((split, results)) = self.under_way.front().filter(|_| self.next.is_none()) {
            match results.try_recv() {
                Ok(turned) => self.next = Some((*split, turned)),
                Err(TryRecvError::Disconnected) => drop(self.under_way.pop_front()),
                Err(TryRecvError::Empty) => break,
            }
        }
        // A thread that fails says so before it lets go of its piece, so what comes after that piece is not handed on.
        let mut queue = lock(&self.shared.queue);
        queue.fault.clone().map_or(Ok(()), Err)?;
        while self.under_way.len() < self.pieces_each * self.instances()
            && let Some((side, input, split)) = self.waiting.take()
        {
            let (piece, rest) = input.split_at(self.piece_rows);
            let (sender, results) = sync_channel(1);
            queue.pieces.push_back((side, piece, sender));
            self.under_way.push_back((split, results));
            self.waiting = rest.map(|rest| (side, rest, split));
            self.shared.has_work.notify_one();
        }
        Ok(())
    }

    /// The next result, if [`Lanes::advance`] has found one.
    pub fn take(&mut self) -> Option<(SplitId, Turned)> {
        let (split, turned) = self.next.take()?;
        let rows = turned.input.rows() - turned.output.rest.as_ref().map_or(0, Batch::rows);
        if rows > 0 {
            let by_time = rows as f64 * PIECE_TIME.div_duration_f64(turned.took);
            let most = if self.instances() > 1 { MOST_SHARED_ROWS } else { usize::MAX };
            self.piece_rows = (by_time as usize).clamp(1, self.piece_rows.max(2 * rows)).min(most);
            self.pieces_each = (DELAY.div_duration_f64(turned.took) as usize).clamp(1, MOST_PIECES_EACH);
        }
        self.stored = turned.stored;
        Some((split, turned))
    }
}

impl Drop for Lanes {
    /// It does not wait for the threads, whose calls end soon after the attempt is cancelled.
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closed = true;
        self.shared.has_work.notify_all();
    }
}

impl Shared {
    fn run(&self, operator: &Lane) {
        // The sender outlives a fault until that is recorded.
        let mut results = None;
        if let Err(report) = threads::guarded(|| self.serve(operator, &mut results)) {
            lock(&self.queue).fault.get_or_insert(report);
            self.waker.wake_by_ref();
        }
    }

    fn serve(&self, operator: &Lane, results: &mut Option<SyncSender<Turned>>) -> Result<()> {
        loop {
            let queue = self.has_work.wait_while(lock(&self.queue), |it| it.pieces.is_empty() && !it.is_closed);
            let mut queue = queue.unwrap_or_else(PoisonError::into_inner);
            if queue.is_closed {
                return Ok(());
            }
            queue.busy += 1;
            while let Some((side, input, sender)) = queue.pieces.pop_front().filter(|_| !queue.is_closed) {
                drop(queue);
                let linger = self.work(operator, side, input, results.insert(sender))?;
                *results = None;
                self.waker.wake_by_ref();
                let waited = self.has_work.wait_timeout_while(lock(&self.queue), linger, |it| it.pieces.is_empty());
                queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            }
            if !queue.is_closed {
                drop(queue);
                lock(operator).flush()?;
                lock(&self.queue).busy -= 1;
                self.waker.wake_by_ref();
            }
        }
    }

    /// Takes turns until a piece is done. Gives how long to wait for another before flushing.
    fn work(&self, operator: &Lane, side: Side, input: Batch, results: &SyncSender<Turned>) -> Result<Duration> {
        let (mut operator, mut next) = (lock(operator), Some(input));
        while let Some(input) = next.take() {
            let (started, output) = (Instant::now(), operator.process(side, input.clone())?);
            let (rest, stored) = (output.rest.clone(), (operator.stored(), operator.stored_bytes()));
            let turned =
                Turned { side, input, output, took: started.elapsed(), in_function: IN_FUNCTION.take(), stored };
            next = results.send(turned).ok().and(rest);
            self.waker.wake_by_ref();
        }
        Ok(if operator.needs_flush() { LINGER } else { Duration::ZERO })
    }
}
