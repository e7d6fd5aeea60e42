//! Reads an input that may keep a reader waiting (a pipe, a terminal, a socket) on a thread of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use weir_formats::{Chunk, Decoding, Framer, Supply, unreadable_input};
use weir_record::Result;

use crate::numbering::Numbering;
use crate::unpack::unpack;
use crate::{Position, Read, ReadContext, SplitReader, threads};

/// Batches that may wait for the worker. Beyond them the thread stops reading, and the peer feels it.
const QUEUE: usize = 4;

/// A read that is under way cannot be called off, so a stop waits this long for what it may bring.
const WIND_DOWN: Duration = Duration::from_millis(40);

/// The worker's end. What was read cannot be read again, so its position says nothing.
pub(crate) struct Feed {
    queue: Receiver<Result<Read>>,
    tap: Arc<Tap>,
    /// Since when it has found nothing on its way, while it winds down.
    idle_since: Option<Instant>,
    /// Dropped with the feed, which may interrupt the thread.
    _interrupter: Box<dyn Send>,
}

/// The thread's end.
pub(crate) struct Feeder {
    queue: SyncSender<Result<Read>>,
    decoding: Decoding,
    context: ReadContext,
    tap: Arc<Tap>,
}

/// Lets the worker end the thread's reading between two lines.
#[derive(Default)]
struct Tap {
    is_closed: AtomicBool,
    /// Whether the thread has bytes that it has not passed on.
    is_busy: AtomicBool,
}

struct Tapped<R> {
    input: R,
    tap: Arc<Tap>,
    is_mid_line: bool,
}

impl<R: io::Read> io::Read for Tapped<R> {
    /// It is called only once all whole records so far are in the queue.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.tap.is_busy.store(false, Ordering::SeqCst);
        let most = match self.tap.is_closed.load(Ordering::SeqCst) {
            // The end of the input would pass half a record off as a whole one.
            true if !self.is_mid_line => return Err(io::Error::other("the job is stopping")),
            true => buffer.len().min(1),
            false => buffer.len(),
        };
        let length = self.input.read(&mut buffer[..most])?;
        self.tap.is_busy.store(true, Ordering::SeqCst);
        self.is_mid_line = buffer[..length].last().is_some_and(|&last| last != b'\n');
        Ok(length)
    }
}

impl Feed {
    /// Runs `work` on a new thread. The split ends when it returns.
    pub fn start(
        decoding: &Decoding,
        context: &ReadContext,
        interrupter: impl Send + 'static,
        work: impl FnOnce(&Feeder) -> Result<()> + Send + 'static,
    ) -> Result<Box<dyn SplitReader>> {
        let (sender, queue) = sync_channel(QUEUE);
        let tap = Arc::<Tap>::default();
        let feeder = Feeder { queue: sender, decoding: decoding.clone(), context: context.clone(), tap: tap.clone() };
        threads::spawn("feed", move || {
            let outcome = threads::guarded(|| work(&feeder));
            if !feeder.tap.is_closed.load(Ordering::SeqCst) {
                feeder.send(outcome.map(|()| Read::Finished));
            }
            feeder.tap.is_busy.store(false, Ordering::SeqCst);
        })?;
        Ok(Box::new(Self { queue, tap, idle_since: None, _interrupter: Box::new(interrupter) }))
    }
}

impl Feeder {
    /// Passes on the records of `input`, until it ends or the feed is dropped.
    pub fn pump(&self, name: &str, input: impl io::Read + Send + 'static) -> Result<()> {
        let name = Arc::<str>::from(name);
        let input = Tapped { input, tap: self.tap.clone(), is_mid_line: false };
        let text = unpack(input, &self.decoding).map_err(|error| unreadable_input(&name, &error))?.text;
        let mut framer = Framer::open(name.clone(), text, Supply::Live, &self.decoding)?;
        let mut decoder = framer.decoder(&self.decoding, &self.context.needed)?;
        let preamble = framer.preamble_lines();
        let (mut numbering, mut chunk) = (Numbering::new(name, move || Some(preamble)), Chunk::default());
        while framer.next(&mut chunk)? {
            if numbering.place(decoder.decode(&chunk)?).is_some_and(|records| !self.send(Ok(records))) {
                break;
            }
        }
        Ok(())
    }

    /// Whether the feed is still there.
    fn send(&self, read: Result<Read>) -> bool {
        let sent = self.queue.send(read).is_ok();
        self.context.waker.wake_by_ref();
        sent
    }
}

impl SplitReader for Feed {
    fn read(&mut self) -> Result<Read> {
        let (is_busy, read) = (self.tap.is_busy.load(Ordering::SeqCst), self.queue.try_recv());
        if self.tap.is_closed.load(Ordering::SeqCst) && !matches!(read, Ok(Ok(Read::Records(..)))) {
            self.idle_since = (!is_busy).then(|| self.idle_since.unwrap_or_else(Instant::now));
            return Ok(Read::Pending(Some(WIND_DOWN / 4)));
        }
        self.idle_since = None;
        match read {
            Ok(read) => read,
            Err(TryRecvError::Empty) => Ok(Read::Pending(None)),
            Err(TryRecvError::Disconnected) => Ok(Read::Finished),
        }
    }

    fn wind_down(&mut self) -> bool {
        self.tap.is_closed.store(true, Ordering::SeqCst);
        self.idle_since.is_some_and(|since| since.elapsed() >= WIND_DOWN)
    }

    fn position(&self) -> Position {
        Position(Vec::new())
    }

    fn progress(&self) -> u64 {
        0
    }
}
