//! Reads one remote file: anywhere, or from start to end with the next stretches already on their way.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use tokio::task::JoinHandle;
use weir_record::threads::lock;

use super::{Address, Found, Later};
use crate::files::Facts;

/// Opening fetches this much, which is all of a small object.
const HEAD: u64 = 128 << 10;
/// Stretches double up to this size, so that a reader who wants little fetches little.
const LONGEST_STRETCH: u64 = 4 << 20;
const STRETCHES_AHEAD: usize = 3;
/// What all open objects hold together, unless they are so many that each has only its shortest stretches.
const MEMORY: u64 = 64 << 20;

static OPEN: AtomicU64 = AtomicU64::new(0);

/// The length of the stretch after one of this length.
fn longer(stretch: u64) -> u64 {
    let share = MEMORY / (OPEN.load(Relaxed).max(1) * (STRETCHES_AHEAD as u64 + 1));
    (stretch * 2).min(share).clamp(HEAD, LONGEST_STRETCH)
}

/// An object as it was when it was opened. Reading fails if it has been replaced since.
pub struct Object {
    address: Address,
    found: Found,
    head: Bytes,
    /// Where the last fetch for a range started, and what it gave. Ranges mostly follow each other.
    window: Mutex<(u64, Bytes)>,
    /// What [`Read`] gives next, then what is on its way, and where the stretch after that starts.
    current: Bytes,
    ahead: VecDeque<(u64, JoinHandle<io::Result<Bytes>>)>,
    next: u64,
    stretch: u64,
}

impl Address {
    /// Opens the object.
    pub(crate) fn open(&self) -> io::Result<Object> {
        if self.key.as_ref().is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        let (found, head) = self.service().open(self, HEAD)?;
        let (current, ahead, next) = (head.clone(), VecDeque::new(), head.len() as u64);
        OPEN.fetch_add(1, Relaxed);
        Ok(Object { address: self.clone(), found, head, window: Mutex::default(), current, ahead, next, stretch: HEAD })
    }
}

impl Object {
    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn facts(&self) -> Facts {
        self.found.facts
    }

    fn fetch(&self, range: Range<u64>) -> Later<Bytes> {
        self.address.service().fetch(&self.address, &self.found, range)
    }

    pub(crate) fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match () {
            () if range.is_empty() => Ok(Bytes::new()),
            () if range.end > self.found.facts.size => Err(ErrorKind::UnexpectedEof.into()),
            () if range.end <= self.head.len() as u64 => Ok(self.head.slice(range.start as usize..range.end as usize)),
            () => self.read_through_window(range),
        }
    }

    pub(crate) fn fetch_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match range.is_empty() || range.end <= self.head.len() as u64 {
            true => self.read_range(range),
            false => self.address.client.wait(self.fetch(range)),
        }
    }

    fn read_through_window(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (start, bytes) = &mut *lock(&self.window);
        if range.start < *start || range.end > *start + bytes.len() as u64 {
            let end = self.found.facts.size.min(range.start + longer(2 * bytes.len() as u64)).max(range.end);
            (*start, *bytes) = (range.start, self.address.client.wait(self.fetch(range.start..end))?);
        }
        let within = (range.start - *start) as usize..(range.end - *start) as usize;
        bytes.get(within).map(|wanted| bytes.slice_ref(wanted)).ok_or(ErrorKind::UnexpectedEof.into())
    }

    pub(crate) fn go_to(&mut self, offset: u64) {
        self.ahead.drain(..).for_each(|(_, fetch)| fetch.abort());
        (self.current, self.next, self.stretch) = (Bytes::new(), offset, HEAD);
    }
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            while self.ahead.len() < STRETCHES_AHEAD && self.next < self.found.facts.size {
                let range = self.next..self.found.facts.size.min(self.next + self.stretch);
                (self.next, self.stretch) = (range.end, longer(self.stretch));
                self.ahead.push_back((range.start, self.address.client.runtime.spawn(self.fetch(range))));
            }
            let Some((start, fetch)) = self.ahead.pop_front() else { return Ok(0) };
            // So that a reader who tries again passes over nothing.
            self.current = self.address.client.join(fetch).inspect_err(|_| self.go_to(start))?;
        }
        let length = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.go_to(0);
        OPEN.fetch_sub(1, Relaxed);
    }
}
