//! Writes to a target that may keep a writer waiting (standard output, a socket) on a thread of its own.
//!
//! A sink's subtasks in one process share one outlet. They add whole batches of lines to its queue, so lines never mix,
//! and a server that takes one connection at a time gets them all.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use weir_formats::Encoder;
use weir_record::{Batch, Report, Result, Schema};

use crate::threads::{self, lock, wait};
use crate::{Backlog, Sink, SinkWriter, Staged, WriteContext};

/// Bytes that may wait for the target before the writers do.
const QUEUE: usize = 1 << 20;
/// The same while a checkpoint is waiting: enough for all that credit lets be under way.
const HURRIED_QUEUE: usize = 64 << 20;
/// A restore repeats all of a piece that was partly delivered, so it has at most so many records of one batch.
const PIECE_ROWS: usize = 1024;
/// Small batches gather in one piece up to this size.
const PIECE: usize = 16 << 10;
/// How long an outlet that is dropped goes on delivering.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// Where an outlet's bytes go. Only the outlet's thread opens and writes it.
pub(crate) trait Target: Send + Sync + 'static {
    fn open(&self) -> Result<()> {
        Ok(())
    }

    /// Writes whole lines, and holds none of them back.
    fn write(&self, lines: &[u8]) -> Result<()>;

    /// Makes a write that is waiting give up, if that is possible.
    fn interrupt(&self) {}
}

/// A sink's outlet, for as long as one of its writers lives.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedOutlet(Arc<Mutex<Weak<Outlet>>>);

struct Outlet(Arc<Channel>);

struct Channel {
    target: Box<dyn Target>,
    /// The subtask that started it.
    first_writer: usize,
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    /// The pieces from number `delivered` on. The first stays while it is being written.
    queue: VecDeque<Arc<Vec<u8>>>,
    bytes: usize,
    delivered: u64,
    /// The pieces below this number have been in a backlog.
    saved: u64,
    is_open: bool,
    failure: Option<Report>,
    closed: bool,
    writers: Vec<Waker>,
    /// Whether a writer has been told to wait.
    awaited: bool,
}

impl State {
    /// How many pieces there have been.
    fn queued(&self) -> u64 {
        self.delivered + self.queue.len() as u64
    }
}

impl SharedOutlet {
    /// A writer whose lines start with `prefix`. The first one starts the outlet on `target`.
    pub fn writer(
        &self,
        target: impl Target,
        encoder: &Encoder,
        prefix: String,
        context: &WriteContext<'_>,
    ) -> Result<OutletWriter> {
        let mut shared = lock(&self.0);
        let outlet = match shared.upgrade() {
            Some(outlet) => outlet,
            None => Arc::new(Outlet::start(Box::new(target), encoder.header(), context)?),
        };
        *shared = Arc::downgrade(&outlet);
        let mut state = lock(&outlet.0.state);
        state.writers.push(context.waker.clone());
        if state.failure.is_some() {
            context.waker.wake_by_ref();
        }
        let written = state.queued();
        drop(state);
        Ok(OutletWriter { outlet, encoder: encoder.clone(), prefix, lines: Vec::new(), written, is_hurried: false })
    }
}

impl Outlet {
    fn start(target: Box<dyn Target>, header: Vec<u8>, context: &WriteContext<'_>) -> Result<Self> {
        let queue = VecDeque::from(context.undelivered.to_vec());
        let state = Mutex::new(State { bytes: queue.iter().map(|piece| piece.len()).sum(), queue, ..State::default() });
        let channel = Arc::new(Channel { target, first_writer: context.subtask, state, has_work: Condvar::new() });
        let outlet = Self(channel.clone());
        threads::spawn("outlet", move || {
            if let Err(failure) = threads::guarded(|| channel.deliver(&header)) {
                let mut state = lock(&channel.state);
                state.failure = Some(failure);
                state.writers.iter().for_each(Waker::wake_by_ref);
            }
        })?;
        Ok(outlet)
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        // What came just before a failure helps to find it. But what a checkpoint holds would come twice.
        let is_owed =
            |state: &State| !state.queue.is_empty() && state.saved <= state.delivered && state.failure.is_none();
        let deadline = Instant::now() + LAST_WORDS;
        while is_owed(&lock(&self.0.state)) && Instant::now() < deadline {
            std::thread::sleep(LAST_WORDS / 100);
        }
        lock(&self.0.state).closed = true;
        self.0.has_work.notify_one();
        self.0.target.interrupt();
    }
}

impl Channel {
    fn deliver(&self, header: &[u8]) -> Result<()> {
        self.target.open()?;
        if !header.is_empty() {
            self.target.write(header)?;
        }
        let mut state = lock(&self.state);
        state.is_open = true;
        while !state.closed {
            if std::mem::take(&mut state.awaited) {
                state.writers.iter().for_each(Waker::wake_by_ref);
            }
            let Some(piece) = state.queue.front().cloned() else {
                state = wait(&self.has_work, state);
                continue;
            };
            drop(state);
            self.target.write(&piece)?;
            state = lock(&self.state);
            state.queue.pop_front();
            (state.delivered, state.bytes) = (state.delivered + 1, state.bytes - piece.len());
        }
        Ok(())
    }
}

/// One subtask's way into an outlet.
pub(crate) struct OutletWriter {
    outlet: Arc<Outlet>,
    encoder: Encoder,
    prefix: String,
    lines: Vec<u8>,
    /// The outlet's count of pieces after this writer's last.
    written: u64,
    is_hurried: bool,
}

impl OutletWriter {
    fn enqueue(&mut self, batch: &Batch) -> Result<()> {
        self.lines.clear();
        self.encoder.encode(batch, &self.prefix, &mut self.lines);
        let mut state = lock(&self.outlet.0.state);
        state.bytes += self.lines.len();
        let may_grow = state.queued() > state.saved && self.lines.len() < PIECE;
        // A piece that is being written is shared with the thread.
        match state.queue.back_mut().and_then(Arc::get_mut).filter(|last| may_grow && last.len() < PIECE) {
            Some(last) => last.extend_from_slice(&self.lines),
            None => {
                let next = Vec::with_capacity(self.lines.len() + self.lines.len() / 8);
                state.queue.push_back(std::mem::replace(&mut self.lines, next).into());
            }
        }
        self.written = state.queued();
        self.outlet.0.has_work.notify_one();
        state.failure.clone().map_or(Ok(()), Err)
    }

    fn poll(&self, is_ready: impl FnOnce(&State) -> bool) -> Result<Poll<()>> {
        let mut state = lock(&self.outlet.0.state);
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None if is_ready(&state) => Ok(Poll::Ready(())),
            None => {
                state.awaited = true;
                Ok(Poll::Pending)
            }
        }
    }
}

impl SinkWriter for OutletWriter {
    fn ready(&mut self) -> Result<Poll<()>> {
        self.poll(|state| state.bytes < if self.is_hurried { HURRIED_QUEUE } else { QUEUE })
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut rest = Some(batch.clone());
        while let Some((piece, later)) = rest.map(|rest| rest.split_at(PIECE_ROWS)) {
            self.enqueue(&piece)?;
            rest = later;
        }
        Ok(())
    }

    fn change_fields(&mut self, sink: &dyn Sink, _schema: &Schema) {
        sink.encoder().into_iter().for_each(|encoder| self.encoder = encoder.clone());
    }

    fn stage(&mut self) -> Result<Poll<Vec<Staged>>> {
        let done = if self.is_hurried { self.poll(|_| true) } else { self.delivered() };
        Ok(done?.map(|()| Vec::new()))
    }

    fn hurry(&mut self, is_hurried: bool) {
        self.is_hurried = is_hurried;
    }

    fn backlog(&mut self) -> Option<Backlog> {
        let mut state = lock(&self.outlet.0.state);
        let (delivered, first) = (state.delivered, state.saved.max(state.delivered));
        state.saved = first.max(self.written);
        let pieces = state.queue.range((first - delivered) as usize..(state.saved - delivered) as usize);
        Some(Backlog { queue: self.outlet.0.first_writer, delivered, first, pieces: pieces.cloned().collect() })
    }

    fn delivered(&mut self) -> Result<Poll<()>> {
        self.poll(|state| state.is_open && state.delivered >= self.written)
    }
}
