//! Writes one file: a small one in one request, and a large one in pieces while more is written.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::{Address, Readers, Transfer, panicked};

/// S3 takes 10,000 pieces of at least 5 MiB, and some servers want them all of one size.
const PIECE: usize = 8 << 20;
const PIECES_UNDER_WAY: usize = 2;

/// A file that is being written. In a bucket it appears only once it is finished.
pub struct Upload {
    address: Address,
    piece: Vec<u8>,
    readers: Readers,
    transfer: Arc<dyn Transfer>,
    /// How many have been started.
    pieces: usize,
    under_way: Vec<JoinHandle<io::Result<()>>>,
    size: u64,
}

/// An upload whose last requests are under way.
pub struct Finishing(JoinHandle<io::Result<()>>);

fn poll<T>(task: &mut JoinHandle<io::Result<T>>, waker: &Waker) -> Poll<io::Result<T>> {
    Pin::new(task).poll(&mut Context::from_waker(waker)).map(|done| done.map_err(|_| panicked())?)
}

impl Upload {
    /// It makes no request yet.
    pub fn new(address: Address, readers: Readers) -> Self {
        let (transfer, (piece, pieces, under_way, size)) =
            (address.service().transfer(&address, readers), Default::default());
        Self { address, piece, readers, transfer, pieces, under_way, size }
    }

    /// Appends bytes without waiting. Memory stays bounded if the caller waits for room in between.
    pub fn write(&mut self, mut bytes: &[u8]) {
        self.size += bytes.len() as u64;
        while let Some((filling, rest)) = bytes.split_at_checked(PIECE - self.piece.len()) {
            self.piece.extend_from_slice(filling);
            self.send_piece();
            bytes = rest;
        }
        self.piece.extend_from_slice(bytes);
    }

    fn send_piece(&mut self) {
        let sending = self.transfer.clone().send(self.pieces, std::mem::take(&mut self.piece).into());
        self.under_way.push(self.address.client.runtime.spawn(sending));
        self.pieces += 1;
    }

    /// Ready once few enough pieces are under way.
    pub fn poll_room(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        while self.under_way.len() > PIECES_UNDER_WAY {
            let sent = ready!(poll(&mut self.under_way[0], waker));
            drop(self.under_way.remove(0));
            sent?;
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn wait_for_room(&mut self) -> io::Result<()> {
        while self.under_way.len() > PIECES_UNDER_WAY {
            self.address.client.join(self.under_way.remove(0))?;
        }
        Ok(())
    }

    /// Sends the rest. No earlier call may have failed.
    pub fn finish(self) -> Finishing {
        Finishing(self.address.client.runtime.clone().spawn(self.complete()))
    }

    pub(crate) fn finish_and_wait(self) -> io::Result<()> {
        self.address.client.clone().wait(self.complete())
    }

    async fn complete(mut self) -> io::Result<()> {
        if self.size < PIECE as u64 {
            let bytes = Bytes::from(std::mem::take(&mut self.piece));
            return self.address.service().put(&self.address, bytes, self.readers).await;
        } else if !self.piece.is_empty() {
            self.send_piece();
        }
        // They stay in the list, so that a failure ends the others.
        for piece in &mut self.under_way {
            piece.await.map_err(|_| panicked())??;
        }
        self.transfer.clone().complete().await
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.iter().for_each(JoinHandle::abort);
    }
}

impl Finishing {
    /// Ready, once only, when the file is durable.
    pub fn poll(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        poll(&mut self.0, waker)
    }
}

impl Drop for Finishing {
    fn drop(&mut self) {
        self.0.abort();
    }
}
