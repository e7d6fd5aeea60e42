//! Tells one source's service how far checkpoints have got, on a thread of its own. Only the newest news counts.

use std::sync::{Arc, Condvar, Mutex};

use weir_connectors::{Bookmarks, Receipts};
use weir_record::threads::{self, lock, wait};
use weir_record::{Report, Result};

/// Its thread ends when it is dropped.
pub struct Receipter(Arc<(Mutex<Mailbox>, Condvar)>);

#[derive(Default)]
struct Mailbox {
    newest: Option<Bookmarks>,
    is_sending: bool,
    /// The first of a row of failures, until it is asked for.
    failure: Option<Report>,
    is_closed: bool,
}

impl Receipter {
    pub fn start(mut receipts: Box<dyn Receipts>) -> Result<Self> {
        let shared = Arc::<(Mutex<Mailbox>, Condvar)>::default();
        let receipter = Self(shared.clone());
        threads::spawn("receipts", move || {
            let (mut mailbox, mut was_failing) = (lock(&shared.0), false);
            while !mailbox.is_closed {
                let Some(bookmarks) = mailbox.newest.take() else {
                    mailbox = wait(&shared.1, mailbox);
                    continue;
                };
                mailbox.is_sending = true;
                drop(mailbox);
                let failure = threads::guarded(|| receipts.send(&bookmarks)).err();
                mailbox = lock(&shared.0);
                mailbox.is_sending = false;
                if !std::mem::replace(&mut was_failing, failure.is_some()) && failure.is_some() {
                    mailbox.failure = failure;
                }
            }
        })?;
        Ok(receipter)
    }

    pub fn send(&self, bookmarks: &Bookmarks) {
        lock(&self.0.0).newest = Some(bookmarks.clone());
        self.0.1.notify_one();
    }

    pub fn is_done(&self) -> bool {
        let mailbox = lock(&self.0.0);
        mailbox.newest.is_none() && !mailbox.is_sending
    }

    pub fn take_failure(&self) -> Option<Report> {
        lock(&self.0.0).failure.take()
    }
}

impl Drop for Receipter {
    fn drop(&mut self) {
        lock(&self.0.0).is_closed = true;
        self.0.1.notify_one();
    }
}
