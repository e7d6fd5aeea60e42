//! Feeds a file to the library. That asks for each page and for its header singly, so each column is read ahead.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};
use weir_record::threads::lock;

/// A file that can be read anywhere.
pub trait Ranges: Send + Sync {
    /// Its length.
    fn size(&self) -> u64;

    /// How many bytes a read should have to be worth its delay.
    fn worth_reading(&self) -> u64;

    /// The bytes in a range that lies within it.
    ///
    /// # Errors
    /// If they cannot be read.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;
}

/// What all columns together read ahead, unless they are so many that each has only the least.
const MEMORY: u64 = 16 << 20;
const LEAST_AHEAD: u64 = 4 << 10;

/// Some column chunks of one row group.
#[derive(Clone)]
pub(super) struct Blocks(Arc<Shared>);

struct Shared {
    file: Arc<dyn Ranges>,
    ahead: u64,
    /// By the end of each chunk, what was last read of it and where that starts.
    windows: Mutex<BTreeMap<u64, (u64, Bytes)>>,
    /// The library passes on only the text of an error.
    failure: Mutex<Option<io::Error>>,
}

impl Blocks {
    pub fn new(file: &Arc<dyn Ranges>, chunk_ends: &[u64]) -> Self {
        let ahead = (MEMORY / chunk_ends.len().max(1) as u64).min(file.worth_reading()).max(LEAST_AHEAD);
        let windows = Mutex::new(chunk_ends.iter().map(|&end| (end.min(file.size()), Default::default())).collect());
        Self(Arc::new(Shared { file: file.clone(), ahead, windows, failure: Mutex::default() }))
    }

    /// Why the file could not be read, if the fault was not in its contents.
    pub fn take_failure(&self) -> Option<io::Error> {
        lock(&self.0.failure).take()
    }

    /// At least `length` bytes from `start` on.
    fn at(&self, start: u64, length: usize) -> io::Result<Bytes> {
        let beyond = || io::Error::new(ErrorKind::UnexpectedEof, "a page reaches beyond its column");
        let (end, mut windows) = (start.saturating_add(length as u64), lock(&self.0.windows));
        let (&chunk_end, (first, bytes)) = windows.range_mut(end..).next().ok_or_else(beyond)?;
        if start < *first || end > *first + bytes.len() as u64 {
            let read = self.0.file.read(start..chunk_end.min(end + self.0.ahead));
            (*first, *bytes) = (start, read.map_err(|error| lock(&self.0.failure).insert(error).kind())?);
        }
        Some(bytes)
            .filter(|bytes| end <= *first + bytes.len() as u64)
            .map(|it| it.slice((start - *first) as usize..))
            .ok_or_else(beyond)
    }
}

impl Length for Blocks {
    fn len(&self) -> u64 {
        self.0.file.size()
    }
}

impl ChunkReader for Blocks {
    type T = Onward;

    fn get_read(&self, start: u64) -> Result<Onward> {
        Ok(Onward { blocks: self.clone(), next: start, ready: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(if length == 0 { Bytes::new() } else { self.at(start, length)?.slice(..length) })
    }
}

pub(super) struct Onward {
    blocks: Blocks,
    ready: Bytes,
    /// Where that ends.
    next: u64,
}

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.ready = self.blocks.at(self.next, 1)?;
            self.next += self.ready.len() as u64;
        }
        let length = buffer.len().min(self.ready.len());
        bytes::Buf::copy_to_slice(&mut self.ready, &mut buffer[..length]);
        Ok(length)
    }
}
