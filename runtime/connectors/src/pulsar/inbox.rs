//! What a partition's fetcher and its reader share.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use weir_record::{Report, Result};

use super::entries::{Entry, Message};
use super::place::Id;
use crate::threads::lock;

/// Its fetcher waits while it is full.
#[derive(Default)]
pub(super) struct Inbox(Mutex<Mail>, Condvar);

#[derive(Default)]
pub(super) struct Mail {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// The partition's last entry, when the fetcher last asked.
    pub last: Option<Id>,
    /// When the fetcher last began to ask and found nothing more to fetch.
    pub caught_up_at: Option<Instant>,
    pub waiting: Option<String>,
    pub failure: Option<Report>,
    is_closed: bool,
}

impl Inbox {
    pub fn mail(&self) -> MutexGuard<'_, Mail> {
        lock(&self.0)
    }

    /// True if it was empty.
    pub fn put(&self, entry: Entry) -> bool {
        let mut mail = self.mail();
        mail.bytes += size_of::<Entry>() + entry.bytes.len() + entry.messages.len() * size_of::<Message>();
        mail.entries.push_back(entry);
        mail.entries.len() == 1
    }

    /// The entries that have come, or once there are none, why no more will.
    pub fn take(&self) -> Result<VecDeque<Entry>> {
        let mut mail = self.mail();
        if mail.entries.is_empty() {
            return mail.failure.clone().map_or(Ok(VecDeque::new()), Err);
        }
        mail.bytes = 0;
        self.1.notify_one();
        Ok(std::mem::take(&mut mail.entries))
    }

    /// Ends the fetcher.
    pub fn close(&self) {
        self.mail().is_closed = true;
        self.1.notify_one();
    }

    /// Waits at most so long for it to hold less than `bytes`, and gives whether it does; `None` once it is closed.
    pub fn wait_for_less(&self, bytes: usize, longest: Duration) -> Option<bool> {
        drop(self.1.wait_timeout_while(self.mail(), longest, |mail| mail.bytes >= bytes && !mail.is_closed));
        Some(self.mail()).filter(|mail| !mail.is_closed).map(|mail| mail.bytes < bytes)
    }
}
