//! Cuts an input into chunks of whole records, which can then be decoded in any order and on any thread.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use weir_record::{Field, Report, Result, Type};

use crate::layout::{Head, Layout};
use crate::{CHUNK, Chunk, Cursor, Decoder, Decoding, Fault, MAX_RECORD, MAX_ROWS, lines};

/// How much of an input is examined for its layout.
pub(crate) const HEAD: usize = 64 << 10;
/// The largest record with its line break.
const LONGEST: usize = MAX_RECORD + 2;
/// Wide records come in shorter batches, so that a batch has at most this many values.
pub(crate) const MAX_VALUES: usize = 1 << 20;

/// Each column of a batch has a fixed cost, so a chunk has this much for each field, from one [`CHUNK`] to four.
const BYTES_A_FIELD: usize = 8 << 10;

/// Whether an input is all there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    /// It is, so chunks are filled.
    Stored,
    /// It arrives over time, so a chunk is whatever has arrived.
    Live,
}

/// Reads one input chunk by chunk, in memory bounded by the largest record.
pub struct Framer {
    pub(crate) name: Arc<str>,
    input: Box<dyn Read + Send>,
    supply: Supply,
    pub(crate) layout: Layout,
    buffer: Vec<u8>,
    /// The part of the buffer that is read but not yet handed out. It starts at `cursor`.
    pending: Range<usize>,
    exhausted: bool,
    cursor: Cursor,
    stop: u64,
    /// The bytes that are expected to hold `rows` records, at most `widest_window`.
    window: usize,
    widest_window: usize,
    rows: usize,
    preamble_lines: u64,
}

impl Framer {
    /// Reads up to the first record of `input`, which is from [`Decoding::to_utf8`].
    ///
    /// # Errors
    /// If the input cannot be read, or its header does not fit the schema.
    pub fn open(name: Arc<str>, input: Box<dyn Read + Send>, supply: Supply, decoding: &Decoding) -> Result<Self> {
        let mut framer = Self {
            name,
            input,
            supply,
            layout: Layout::Text,
            buffer: Vec::new(),
            pending: 0..0,
            exhausted: false,
            cursor: Cursor::default(),
            stop: u64::MAX,
            window: CHUNK,
            widest_window: (BYTES_A_FIELD * width(&decoding.schema.fields)).clamp(CHUNK, 4 * CHUNK),
            rows: (MAX_VALUES / width(&decoding.schema.fields).max(1)).clamp(16, MAX_ROWS),
            preamble_lines: 0,
        };
        let mut size = HEAD;
        framer.layout = loop {
            framer.fill(size)?;
            let (bytes, last) = framer.view(size);
            let live = supply == Supply::Live;
            match Layout::detect(decoding, Head { name: &framer.name, bytes, last, live })? {
                Some(layout) => break layout,
                None if bytes.len() == LONGEST => return Err(framer.too_large()),
                None if bytes.len() == size => size = (size * 4).min(LONGEST),
                None => {}
            }
        };
        framer.preamble_lines = lines::count(framer.view(framer.layout.preamble()).0);
        framer.consume(framer.layout.preamble());
        Ok(framer)
    }

    /// A decoder for this input's chunks. It keeps only the fields that are `needed`.
    ///
    /// # Errors
    /// If this machine lacks the time zone.
    pub fn decoder(&self, decoding: &Decoding, needed: &[bool]) -> Result<Decoder> {
        Decoder::new(decoding, self.layout.clone(), needed)
    }

    /// The place after the last chunk.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// How many lines come before the first record.
    pub fn preamble_lines(&self) -> u64 {
        self.preamble_lines
    }

    /// Whether every line starts a record, so that reading can begin anywhere.
    pub fn has_record_per_line(&self) -> bool {
        matches!(self.layout, Layout::Text | Layout::JsonLines)
    }

    /// Whether the input is worth cutting into splits. Finding a record amid JSON values costs as much as reading them.
    pub fn can_split(&self) -> bool {
        !matches!(self.layout, Layout::JsonValues { .. })
    }

    /// Leaves out the records that start at `offset` or later.
    pub fn stop_at(&mut self, offset: u64) {
        self.stop = offset;
    }

    /// Goes on at `cursor`, where `input` stands.
    pub fn jump(&mut self, cursor: Cursor, input: Box<dyn Read + Send>) {
        (self.cursor, self.input, self.pending, self.exhausted) = (cursor, input, 0..0, false);
    }

    /// Fills `chunk` with the next records, or says that there are none.
    ///
    /// # Errors
    /// If the input cannot be read, or has a record too large to find its end.
    pub fn next(&mut self, chunk: &mut Chunk) -> Result<bool> {
        self.pass_rest_of_line()?;
        if self.cursor.ended || self.cursor.offset >= self.stop {
            return Ok(false);
        }
        if self.supply == Supply::Stored || self.pending.is_empty() {
            // A little more than the window, which seldom ends with a record.
            self.fill(self.window + 1024)?;
        }
        let length = loop {
            let want = self.fit_window(chunk);
            let (bytes, last) = self.view(LONGEST);
            match self.layout.cut(bytes, want, self.rows, last) {
                0 if last => break Some(0),
                0 if bytes.len() == LONGEST => break self.layout.cut_unclosed(bytes),
                0 => self.read_more_of_record()?,
                length => break Some(length),
            }
        };
        chunk.too_large = length.is_none();
        if chunk.too_large && !self.can_split() {
            return Err(self.too_large());
        }
        self.hand_over(length.unwrap_or(HEAD), chunk);
        self.cursor.mid_line = chunk.too_large;
        self.cursor.ended = self.exhausted && self.pending.is_empty();
        chunk.end = self.cursor;
        Ok(true)
    }

    /// How many of the pending bytes make a chunk of not too many rows.
    fn fit_window(&mut self, chunk: &mut Chunk) -> usize {
        loop {
            let want = (self.stop - self.cursor.offset).min(self.window as u64) as usize;
            let (bytes, _) = self.view(want);
            chunk.rows = lines::estimate(bytes, self.rows);
            let fitting = bytes.len() * (self.rows - self.rows / 16) / chunk.rows;
            if chunk.rows < self.rows {
                self.window = fitting.clamp(self.window, self.widest_window);
                return want;
            }
            self.window = fitting.max(1);
        }
    }

    /// Each search for a record's end starts over, so a long record is searched only each time it has doubled.
    fn read_more_of_record(&mut self) -> Result<()> {
        let doubled = (self.pending.len() * 2).clamp(CHUNK, LONGEST);
        loop {
            self.fill(doubled)?;
            let (bytes, last) = self.view(doubled);
            if last || bytes.len() == doubled || bytes.len() < 4 * CHUNK || bytes.ends_with(b"\n") {
                return Ok(());
            }
        }
    }

    fn pass_rest_of_line(&mut self) -> Result<()> {
        while self.cursor.mid_line && self.cursor.offset < self.stop {
            let (bytes, last) = self.view(usize::MAX);
            let next = lines::next(bytes, 0, last);
            self.consume(next.unwrap_or(bytes.len().saturating_sub(1)));
            self.cursor.mid_line = next.is_none();
            if self.cursor.mid_line {
                self.fill(HEAD)?;
            }
        }
        Ok(())
    }

    /// Copies the chunk or what follows it, whichever is less.
    fn hand_over(&mut self, length: usize, chunk: &mut Chunk) {
        let records = self.pending.start..self.pending.start + length;
        self.consume(length);
        let swap = self.pending.len() < length;
        let copied = if swap { self.pending.clone() } else { records.clone() };
        if chunk.buffer.len() > 4 * self.widest_window {
            chunk.buffer = Vec::new();
        }
        chunk.buffer.resize(chunk.buffer.len().max(copied.len()), 0);
        chunk.buffer[..copied.len()].copy_from_slice(&self.buffer[copied.clone()]);
        chunk.range = 0..length;
        if swap {
            std::mem::swap(&mut self.buffer, &mut chunk.buffer);
            (chunk.range, self.pending) = (records, 0..copied.len());
        }
    }

    /// At most `limit` pending bytes, and whether the input ends with them.
    fn view(&self, limit: usize) -> (&[u8], bool) {
        let bytes = &self.buffer[self.pending.clone()];
        (&bytes[..bytes.len().min(limit)], self.exhausted && bytes.len() <= limit)
    }

    fn consume(&mut self, length: usize) {
        self.pending.start += length;
        self.cursor.offset += length as u64;
    }

    /// Reads until `size` bytes are pending, or only once from a live input.
    fn fill(&mut self, size: usize) -> Result<()> {
        while !self.exhausted && self.pending.len() < size {
            if self.pending.start > 0 {
                self.buffer.copy_within(self.pending.clone(), 0);
                self.pending = 0..self.pending.len();
            }
            if self.pending.end == self.buffer.len() {
                self.buffer.resize((self.buffer.len() * 4).max(8 << 10).min(size), 0);
            }
            let room = self.pending.end..self.buffer.len().min(size);
            match self.input.read(&mut self.buffer[room]) {
                Ok(0) => self.exhausted = true,
                Ok(length) => self.pending.end += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(unreadable_input(&self.name, &error)),
            }
            if self.supply == Supply::Live {
                break;
            }
        }
        Ok(())
    }

    fn too_large(&self) -> Report {
        let Fault { message, help } = Fault::too_large();
        Report::failed(message).at(format!("{}, after byte {}", self.name, self.cursor.offset)).help(help)
    }
}

/// How many values even an empty record has in these fields.
pub(crate) fn width<'a>(fields: impl IntoIterator<Item = &'a Field>) -> usize {
    fields.into_iter().map(|it| if let Type::Struct(inner) = &it.ty { 1 + width(&inner.fields) } else { 1 }).sum()
}

/// A report that the input called `name` cannot be read.
pub fn unreadable_input(name: &str, error: &std::io::Error) -> Report {
    if let Some(report) = Report::inside(error, format_args!("cannot read `{name}`")) {
        return report;
    }
    let message = format!("cannot read `{name}`: {error}");
    match error.kind() {
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::TimedOut => Report::temporary(message),
        _ if error.raw_os_error().is_some() => Report::failed(message).help("check the path and its permissions"),
        _ => Report::failed(message).help("the compressed data is damaged or cut short; fetch it again"),
    }
}
