//! A multipart upload.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartId, ObjectStoreExt};
use tokio::sync::OnceCell;
use weir_record::threads::lock;

use super::S3;
use crate::remote::{Address, Later, Transfer, panicked};

pub(super) struct Pieces {
    s3: S3,
    at: Address,
    /// Made with the first piece.
    id: OnceCell<MultipartId>,
    /// By index; `None` once it is complete.
    sent: Mutex<Option<BTreeMap<usize, PartId>>>,
}

impl Pieces {
    pub fn new(s3: &S3, at: &Address) -> Self {
        Self { s3: s3.clone(), at: at.clone(), id: OnceCell::new(), sent: Some(BTreeMap::new()).into() }
    }
}

impl Transfer for Pieces {
    fn send(self: Arc<Self>, index: usize, piece: Bytes) -> Later<()> {
        Box::pin(async move {
            let create = || self.s3.ask(&self.at, |store, key| async move { store.create_multipart(&key).await });
            let id = self.id.get_or_try_init(create).await?.clone();
            let sending = self.s3.ask(&self.at, move |store, key| {
                let (id, piece) = (id.clone(), piece.clone());
                async move { store.put_part(&key, &id, index, piece.into()).await }
            });
            let part = sending.await?;
            lock(&self.sent).as_mut().map(|sent| drop(sent.insert(index, part))).ok_or_else(panicked)
        })
    }

    fn complete(self: Arc<Self>) -> Later<()> {
        Box::pin(async move {
            let (id, sent) = self.id.get().cloned().zip(lock(&self.sent).clone()).ok_or_else(panicked)?;
            let completing = self.s3.ask(&self.at, move |store, key| {
                let (id, parts) = (id.clone(), sent.values().cloned().collect());
                async move { store.complete_multipart(&key, &id, parts).await }
            });
            match completing.await {
                // An earlier try may have got through unanswered.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.s3.ask(&self.at, |store, key| async move { store.head(&key).await }).await.map(drop)?;
                }
                completed => completed.map(drop)?,
            }
            *lock(&self.sent) = None;
            Ok(())
        })
    }
}

impl Drop for Pieces {
    fn drop(&mut self) {
        if let Some(id) = self.id.take().filter(|_| lock(&self.sent).is_some()) {
            // If this fails, the pieces stay until the bucket's lifecycle rule removes them.
            let (store, key) = (self.s3.store.clone(), self.at.key.clone());
            self.at.client.runtime.spawn(async move { store.abort_multipart(&key, &id).await });
        }
    }
}
