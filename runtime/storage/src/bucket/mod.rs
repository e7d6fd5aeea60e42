//! S3 and the servers that speak its protocol. Every call blocks, and an error holds a [`Report`].

mod client;
mod faults;
mod object;
mod upload;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{Attribute, Attributes, Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions};
use weir_record::Report;
use xxhash_rust::xxh3::xxh3_64;

use self::client::{Client, wait};
pub use self::client::{Settings, hurry};
pub use self::object::Object;
pub use self::upload::{Finishing, Upload};
use crate::files::Facts;

pub(crate) const SCHEME: &str = "s3://";

/// About the most that a server is asked to copy, so that the request ends in time.
pub const MAX_COPY: u64 = 256 << 20;

/// How often a copy may come to nothing.
const COPIES: usize = 3;

/// An object, or the prefix that stands for a folder.
#[derive(Clone)]
pub struct Address {
    client: Arc<Client>,
    key: Key,
}

fn facts(found: &ObjectMeta) -> Facts {
    let version = found.e_tag.as_ref().map(|tag| xxh3_64(tag.trim_matches('"').as_bytes()));
    Facts { size: found.size, modified: SystemTime::from(found.last_modified), version }
}

impl Address {
    /// `None` if the path is no URL.
    ///
    /// # Errors
    /// If it is not a valid one, or the settings are not.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let Some(rest) = path.to_str().and_then(|url| url.strip_prefix(SCHEME)) else { return Ok(None) };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
            && bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_".contains(letter));
        let Some(key) = Key::parse(key).ok().filter(|_| is_name && !key.starts_with('/')) else {
            let help = "write it like `s3://bucket/folder`, with no `.`, `..` or `//` in it, and no user or port";
            return Err(io::Error::other(Report::invalid("it is not a valid URL").help(help)));
        };
        Ok(Some(Self { client: Client::of(bucket)?, key }))
    }

    /// Makes a request until S3 answers it. So it must do no harm if it is carried out twice.
    async fn ask<T, F>(&self, request: impl Fn(Self) -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.client.patiently(|| request(self.clone())).await
    }

    /// The same, for a caller that blocks.
    fn call<T, F>(&self, request: impl Fn(Self) -> F + Send + Sync + 'static) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let this = self.clone();
        wait(&self.client, async move { this.ask(request).await })
    }

    /// The names of the objects and folders in it that start so.
    pub(crate) fn names(&self, start: &str) -> io::Result<Vec<String>> {
        let prefix = if self.key.as_ref().is_empty() { start.into() } else { format!("{}/{start}", self.key) };
        let (mut names, mut page_token) = (Vec::new(), None);
        loop {
            let options = PaginatedListOptions { delimiter: Some("/".into()), page_token, ..Default::default() };
            let prefix = prefix.clone();
            let page = self.call(move |at| {
                let (prefix, options) = (prefix.clone(), options.clone());
                async move { at.client.store.list_paginated(Some(&prefix), options).await }
            })?;
            let keys = page.result.objects.iter().map(|object| &object.location).chain(&page.result.common_prefixes);
            // Some programs make an empty object to stand for the folder itself.
            names.extend(keys.filter(|key| **key != self.key).filter_map(|key| key.filename().map(String::from)));
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(names);
            }
        }
    }

    /// Every object under it, at any depth.
    ///
    /// # Errors
    /// If it cannot be listed.
    pub fn walk(&self) -> io::Result<Vec<(PathBuf, Facts)>> {
        let found: Vec<_> = self.call(|at| at.client.store.list(Some(&at.key)).try_collect())?;
        let url = |object: &ObjectMeta| format!("{SCHEME}{}/{}", self.client.bucket, object.location);
        Ok(found.iter().map(|object| (url(object).into(), facts(object))).collect())
    }

    /// Makes an object, or replaces it.
    pub(crate) fn put(&self, bytes: &[u8]) -> io::Result<()> {
        let bytes = Bytes::copy_from_slice(bytes);
        self.call(move |at| put(at, bytes.clone(), PutOptions::default()))
    }

    /// Makes an object, unless its name is taken.
    pub(crate) fn put_new(&self, bytes: &[u8]) -> io::Result<bool> {
        // An earlier try may have got through unanswered, and a rival may write the very same bytes.
        let (label, writer) = (Attribute::Metadata("weir-writer".into()), format!("{:032x}", fastrand::u128(..)));
        let attributes = Attributes::from_iter([(label.clone(), writer.clone())]);
        let options = PutOptions { mode: PutMode::Create, attributes, ..PutOptions::default() };
        let bytes = Bytes::copy_from_slice(bytes);
        match self.call(move |at| put(at, bytes.clone(), options.clone())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            put => return put.map(|()| true),
        }
        let found = self.call(|at| async move { Ok(at.client.store.get(&at.key).await?.attributes) });
        crate::local::unless_gone(found.map(|found| found.get(&label).is_some_and(|it| it.as_ref() == writer)))
    }

    /// Whether [`Address::copy_to`] can reach `other`.
    pub(crate) fn shares_bucket(&self, other: &Self) -> bool {
        self.client.bucket == other.client.bucket
    }

    /// Has the server copy an object of about [`MAX_COPY`] bytes or fewer within its bucket, replacing what is there.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if it is gone.
    pub fn copy_to(&self, to: &Self) -> io::Result<()> {
        let to = to.key.clone();
        // A copy can fail after its status has been sent, and the library notices only some of those failures.
        let copy = move |from: Self| {
            let to = to.clone();
            async move {
                from.client.store.copy(&from.key, &to).await?;
                match from.client.store.head(&to).await {
                    Err(Error::NotFound { .. }) => Ok(false),
                    found => found.map(|_| true),
                }
            }
        };
        for _ in 0..COPIES {
            if self.call(copy.clone())? {
                return Ok(());
            }
        }
        Err(io::Error::other(Report::failed("S3 has confirmed a copy that is not there").help("run the job again")))
    }

    pub(crate) fn delete(&self) -> io::Result<()> {
        self.call(|at| async move { at.client.store.delete(&at.key).await })
    }
}

async fn put(at: Address, bytes: Bytes, options: PutOptions) -> Result<(), Error> {
    at.client.store.put_opts(&at.key, bytes.into(), options).await.map(drop)
}
