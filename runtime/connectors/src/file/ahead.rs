//! Decodes a file's chunks, in order. Helper threads may work ahead, and the reader joins in rather than wait for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};

use weir_formats::{Chunk, Cursor, Decoded, Decoder, Framer};
use weir_record::Result;

use crate::threads::{self, lock, wait};

/// How many chunks each helper may be ahead of the reader.
const LEAD: usize = 4;

/// A decoded chunk and the place after it, or `None` at the end.
type Outcome = Result<Option<(Decoded, Cursor)>>;

pub(super) struct ReadAhead {
    shared: Arc<Shared>,
    own: Hand,
    /// The number of the chunk to return next.
    next: u64,
}

/// What one thread decodes with.
struct Hand {
    decoder: Decoder,
    chunk: Chunk,
}

struct Shared {
    /// With the number of the chunk that it cuts next.
    framer: Mutex<(Framer, u64)>,
    board: Mutex<Board>,
    changed: Condvar,
}

struct Board {
    outcomes: BTreeMap<u64, Outcome>,
    /// How many more chunks may be started.
    room: usize,
    /// Whether there is no point in starting another.
    closed: bool,
}

impl ReadAhead {
    /// Starts a thread for each of the `helpers`.
    pub fn start(framer: Framer, own: Decoder, helpers: Vec<Decoder>) -> Result<Self> {
        let board = Mutex::new(Board { outcomes: BTreeMap::new(), room: 1 + LEAD * helpers.len(), closed: false });
        let shared = Arc::new(Shared { framer: Mutex::new((framer, 0)), board, changed: Condvar::new() });
        let hand = |decoder| Hand { decoder, chunk: Chunk::default() };
        let ahead = Self { shared, own: hand(own), next: 0 };
        for decoder in helpers {
            let (shared, mut hand) = (ahead.shared.clone(), hand(decoder));
            threads::spawn("decode", move || {
                give_way();
                shared.work_until(&mut hand, |board| board.closed.then_some(()));
            })?;
        }
        Ok(ahead)
    }

    pub fn next(&mut self) -> Outcome {
        let outcome = self.shared.work_until(&mut self.own, |board| {
            let outcome = board.outcomes.remove(&self.next)?;
            board.room += 1;
            if !matches!(outcome, Ok(Some(_))) {
                // The end, or a failure, is the answer from now on.
                board.outcomes.insert(self.next + 1, outcome.as_ref().map(|_| None).map_err(Clone::clone));
            }
            Some(outcome)
        });
        self.next += 1;
        self.shared.changed.notify_one();
        outcome
    }
}

/// Keeps this thread from taking a busy core as it wakes. It is the reader that wakes it, and often the job waits for that one.
#[allow(unsafe_code)]
fn give_way() {
    // SAFETY: all zeros are valid parameters, and the call only reads them. A refusal costs only speed.
    unsafe { libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed()) };
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        lock(&self.shared.board).closed = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    /// Decodes chunks while there is room, until `goal` finds what it wants.
    fn work_until<T>(&self, hand: &mut Hand, mut goal: impl FnMut(&mut Board) -> Option<T>) -> T {
        let mut board = lock(&self.board);
        loop {
            if let Some(found) = goal(&mut board) {
                return found;
            }
            if board.room == 0 || board.closed {
                board = wait(&self.changed, board);
                continue;
            }
            board.room -= 1;
            drop(board);
            let (number, outcome) = self.decode_one(hand);
            board = lock(&self.board);
            board.closed |= !matches!(outcome, Ok(Some(_)));
            board.outcomes.entry(number).or_insert(outcome);
            self.changed.notify_all();
        }
    }

    fn decode_one(&self, Hand { decoder, chunk }: &mut Hand) -> (u64, Outcome) {
        let mut cutting = lock(&self.framer);
        let number = cutting.1;
        cutting.1 += 1;
        let outcome = threads::guarded(move || {
            let has_more = cutting.0.next(chunk)?;
            drop(cutting);
            has_more.then(|| Ok((decoder.decode(chunk)?, chunk.end))).transpose()
        });
        (number, outcome)
    }
}
