//! Writes one object: a small one in one request, and a large one in pieces while more is written.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartId, ObjectStoreExt, PutOptions};
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::client::wait;
use super::{Address, faults, put};

/// S3 takes 10,000 pieces of at least 5 MiB, and some servers want them all of one size.
const PIECE: usize = 8 << 20;
const PIECES_UNDER_WAY: usize = 2;

/// An object that appears, whole, once it is finished.
pub struct Upload {
    address: Address,
    piece: Vec<u8>,
    /// Made with the first full piece.
    id: Arc<OnceCell<MultipartId>>,
    sent: Vec<PartId>,
    under_way: Vec<JoinHandle<io::Result<PartId>>>,
    size: u64,
}

/// An upload whose last requests are under way.
pub struct Finishing(JoinHandle<io::Result<()>>);

fn poll<T>(task: &mut JoinHandle<io::Result<T>>, waker: &Waker) -> Poll<io::Result<T>> {
    Pin::new(task).poll(&mut Context::from_waker(waker)).map(|done| done.map_err(|_| faults::panicked())?)
}

impl Upload {
    /// It makes no request yet.
    pub fn new(address: Address) -> Self {
        let (piece, id, sent, under_way, size) = Default::default();
        Self { address, piece, id, sent, under_way, size }
    }

    /// The bytes so far.
    pub fn size(&self) -> u64 {
        self.size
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
        let (address, id, index) = (self.address.clone(), self.id.clone(), self.sent.len() + self.under_way.len());
        let piece = Bytes::from(std::mem::take(&mut self.piece));
        self.under_way.push(self.address.client.runtime.spawn(async move {
            let create = || address.ask(|at| async move { at.client.store.create_multipart(&at.key).await });
            let (id, piece) = (id.get_or_try_init(create).await?, &piece);
            address
                .ask(|at| async move { at.client.store.put_part(&at.key, id, index, piece.clone().into()).await })
                .await
        }));
    }

    /// Ready once few enough pieces are under way.
    pub fn poll_room(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        while self.under_way.len() > PIECES_UNDER_WAY {
            let sent = ready!(poll(&mut self.under_way[0], waker));
            drop(self.under_way.remove(0));
            self.sent.push(sent?);
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn wait_for_room(&mut self) -> io::Result<()> {
        while self.under_way.len() > PIECES_UNDER_WAY {
            let oldest = self.under_way.remove(0);
            self.sent.push(wait(&self.address.client, async { oldest.await.map_err(|_| faults::panicked())? })?);
        }
        Ok(())
    }

    /// Sends the rest. No earlier call may have failed.
    pub fn finish(self) -> Finishing {
        Finishing(self.address.client.runtime.clone().spawn(self.complete()))
    }

    pub(crate) fn finish_and_wait(self) -> io::Result<()> {
        wait(&self.address.client.clone(), self.complete())
    }

    async fn complete(mut self) -> io::Result<()> {
        if self.size < PIECE as u64 {
            let bytes = Bytes::from(std::mem::take(&mut self.piece));
            return self.address.ask(|at| put(at, bytes.clone(), PutOptions::default())).await;
        } else if !self.piece.is_empty() {
            self.send_piece();
        }
        for piece in std::mem::take(&mut self.under_way) {
            self.sent.push(piece.await.map_err(|_| faults::panicked())??);
        }
        let (id, pieces) = (self.id.get().ok_or_else(faults::panicked)?, &self.sent);
        let complete =
            |at: Address| async move { at.client.store.complete_multipart(&at.key, id, pieces.clone()).await };
        match self.address.ask(complete).await {
            // An earlier try may have got through unanswered.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.address.ask(|at| async move { at.client.store.head(&at.key).await }).await.map(drop)?;
            }
            completed => completed.map(drop)?,
        }
        self.id = Arc::default();
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.iter().for_each(JoinHandle::abort);
        if let Some(id) = self.id.get().cloned() {
            // If this fails, the pieces stay until the bucket's lifecycle rule removes them.
            let Address { client, key } = self.address.clone();
            self.address.client.runtime.spawn(async move { client.store.abort_multipart(&key, &id).await });
        }
    }
}

impl Finishing {
    /// Ready, once only, when the object is durable.
    pub fn poll(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        poll(&mut self.0, waker)
    }
}

impl Drop for Finishing {
    fn drop(&mut self) {
        self.0.abort();
    }
}
