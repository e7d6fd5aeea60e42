//! Reads one object: anywhere, or from start to end with the next stretches already on their way.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::client::wait;
use super::{Address, facts, faults};
use crate::files::Facts;

/// Opening fetches this much, which is all of a small object.
const HEAD: u64 = 128 << 10;
/// Stretches double up to this size, so that a reader who wants little fetches little.
const LONGEST_STRETCH: u64 = 4 << 20;
const STRETCHES_AHEAD: usize = 3;

/// An object as it was when it was opened. Reading fails if it has been replaced since.
pub struct Object {
    address: Address,
    found: ObjectMeta,
    head: Bytes,
    /// What [`Read`] gives next, then what is on its way, and where the stretch after that starts.
    current: Bytes,
    ahead: VecDeque<JoinHandle<io::Result<Bytes>>>,
    next: u64,
    stretch: u64,
}

impl Address {
    /// Opens the object.
    pub(crate) fn open(&self) -> io::Result<Object> {
        let start = |at: Self| async move {
            let answer = at.client.store.get_opts(&at.key, GetOptions::new().with_range(Some(0..HEAD))).await?;
            Ok((answer.meta.clone(), answer.bytes().await?))
        };
        let (found, head) = match () {
            () if self.key.as_ref().is_empty() => return Err(ErrorKind::NotFound.into()),
            () => match self.call(start) {
                // An empty object has no range.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    (self.call(|at| async move { at.client.store.head(&at.key).await })?, Bytes::new())
                }
                started => started?,
            },
        };
        let (current, ahead, next) = (head.clone(), VecDeque::new(), head.len() as u64);
        Ok(Object { address: self.clone(), found, head, current, ahead, next, stretch: HEAD })
    }
}

impl Object {
    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn facts(&self) -> Facts {
        facts(&self.found)
    }

    fn fetch(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + use<> {
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.found.e_tag.clone());
        let address = self.address.clone();
        let request = move |at: Address| {
            let options = options.clone();
            async move { at.client.store.get_opts(&at.key, options).await?.bytes().await }
        };
        async move { address.ask(request).await }
    }

    pub(crate) fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match () {
            () if range.is_empty() => Ok(Bytes::new()),
            () if range.end > self.found.size => Err(ErrorKind::UnexpectedEof.into()),
            () if range.end <= self.head.len() as u64 => Ok(self.head.slice(range.start as usize..range.end as usize)),
            () => wait(&self.address.client, self.fetch(range)),
        }
    }

    pub(crate) fn go_to(&mut self, offset: u64) {
        self.ahead.drain(..).for_each(|fetch| fetch.abort());
        (self.current, self.next, self.stretch) = (Bytes::new(), offset, HEAD);
    }
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            while self.ahead.len() < STRETCHES_AHEAD && self.next < self.found.size {
                let range = self.next..self.found.size.min(self.next + self.stretch);
                (self.next, self.stretch) = (range.end, LONGEST_STRETCH.min(self.stretch * 2));
                self.ahead.push_back(self.address.client.runtime.spawn(self.fetch(range)));
            }
            let Some(fetch) = self.ahead.pop_front() else { return Ok(0) };
            self.current = wait(&self.address.client, async { fetch.await.map_err(|_| faults::panicked())? })?;
        }
        let length = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.go_to(0);
    }
}
