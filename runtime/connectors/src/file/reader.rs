//! Reads one split of a stored file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use weir_formats::{CHUNK, Cursor, Decoding};
use weir_record::Result;

use super::ahead::ReadAhead;
use super::input::Input;
use super::stamp::Stamp;
use crate::numbering::Numbering;
use crate::stored::{load, store};
use crate::{Position, Read, ReadContext, SplitReader};

/// A split smaller than this is read before threads would pay for themselves.
const WORTH_HELP: u64 = 8 * CHUNK as u64;
/// Chunks are cut one at a time, so more helpers would only wait for their turn.
const MAX_HELPERS: usize = 7;

/// The records of a file that start from `start` on, and before `stop`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stretch {
    /// The file's index in its source.
    pub input: usize,
    pub start: u64,
    pub stop: Option<u64>,
}

impl Stretch {
    pub fn size(&self, input: &Input) -> u64 {
        self.stop.unwrap_or(input.size).saturating_sub(self.start)
    }
}

/// What a position holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place {
    pub cursor: Cursor,
    /// The lines of the split so far.
    pub lines: u64,
    /// Where the split ends.
    pub stop: Option<u64>,
    pub stamp: Stamp,
}

impl Place {
    pub fn is_at_end(&self) -> bool {
        self.cursor.ended || self.stop.is_some_and(|stop| self.cursor.offset >= stop)
    }
}

pub(super) struct FileReader {
    chunks: ReadAhead,
    numbering: Numbering,
    cursor: Cursor,
    stop: Option<u64>,
    stamp: Stamp,
    start: u64,
    size: u64,
    /// The stored bytes that have been read, if they are not the text's own.
    taken: Option<Arc<AtomicU64>>,
}

impl FileReader {
    pub fn open(
        input: &Arc<Input>,
        stretch: &Stretch,
        decoding: &Arc<Decoding>,
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Self> {
        let (from, stamp) = (from.map(|from| load::<Place>(&from.0)).transpose()?, Stamp::of(&input.path)?);
        from.map_or(Ok(()), |from| from.stamp.check(&stamp, &input.path))?;
        let mut opened = input.open(decoding)?;
        let (start, size) = (stretch.start, stretch.size(input));
        let from_top = start <= opened.framer.cursor().offset;
        let mut numbering = {
            let (input, decoding, preamble) = (input.clone(), decoding.clone(), opened.framer.preamble_lines());
            Numbering::new(input.name(), move || match from_top {
                true => Some(preamble),
                false => Some(input.landmark(start, &decoding).ok()?.lines_before),
            })
        };
        let cursor = match from {
            Some(Place { cursor, lines, .. }) => {
                numbering.lines = lines;
                cursor
            }
            None if from_top => opened.framer.cursor(),
            None if opened.framer.has_record_per_line() => Cursor { offset: start - 1, mid_line: true, ended: false },
            // Only what comes before tells whether a line break is inside quotes.
            None => input.landmark(start, decoding)?.cursor,
        };
        if cursor != opened.framer.cursor() {
            input.jump(&mut opened, cursor, decoding)?;
        }
        opened.framer.stop_at(stretch.stop.unwrap_or(u64::MAX));

        let decoder = || opened.framer.decoder(decoding, &context.needed);
        let helpers = if size < WORTH_HELP { 0 } else { context.spare_cores.min(MAX_HELPERS) };
        let (own, helpers) = (decoder()?, (0..helpers).map(|_| decoder()).collect::<Result<_>>()?);
        let taken = opened.text_start.is_none().then_some(opened.taken);
        let chunks = ReadAhead::start(opened.framer, own, helpers)?;
        Ok(Self { chunks, numbering, cursor, stop: stretch.stop, stamp, start, size, taken })
    }
}

impl SplitReader for FileReader {
    fn read(&mut self) -> Result<Read> {
        while let Some((decoded, cursor)) = self.chunks.next()? {
            self.cursor = cursor;
            if let Some(records) = self.numbering.place(decoded) {
                return Ok(records);
            }
        }
        self.cursor.ended = true;
        Ok(Read::Finished)
    }

    fn position(&self) -> Position {
        Position(store(&Place { cursor: self.cursor, lines: self.numbering.lines, stop: self.stop, stamp: self.stamp }))
    }

    fn progress(&self) -> u64 {
        let read = match &self.taken {
            _ if self.cursor.ended => self.size,
            Some(taken) => taken.load(Ordering::Relaxed),
            None => self.cursor.offset.saturating_sub(self.start),
        };
        read.min(self.size)
    }
}
