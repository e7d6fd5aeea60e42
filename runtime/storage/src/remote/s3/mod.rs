//! S3, and the servers that speak its protocol.

mod faults;
mod pieces;
mod settings;

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions,
};
use weir_record::Report;
use xxhash_rust::xxh3::xxh3_64;

use super::{Address, Found, Later, Readers, Service, Settings, Transfer};
use crate::fail_point;
use crate::files::{self, Facts};
use crate::local::unless_gone;

pub(super) const SCHEME: &str = "s3://";

/// How often a copy may come to nothing.
const COPIES: usize = 3;

#[derive(Clone)]
pub(super) struct S3 {
    store: Arc<AmazonS3>,
    bucket: Arc<str>,
    signs: bool,
}

fn found(object: &ObjectMeta) -> Found {
    let version = object.e_tag.as_ref().map(|tag| xxh3_64(tag.trim_matches('"').as_bytes()));
    let facts = Facts { size: object.size, modified: SystemTime::from(object.last_modified), version };
    Found { facts, tag: object.e_tag.clone() }
}

impl S3 {
    pub fn new(bucket: &str) -> Result<Self, Report> {
        let (store, signs) = Settings::own().store(bucket).map_err(|error| {
            let report = Report::invalid(format!("the settings for S3 are not valid: {error}"));
            report.help("check the environment's `AWS_` variables")
        })?;
        Ok(Self { store: store.into(), bucket: bucket.into(), signs })
    }

    fn ask<T, F>(&self, at: &Address, request: impl Fn(Arc<AmazonS3>, Key) -> F + Send + Sync + 'static) -> Later<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let (Self { store, bucket, signs }, Address { client, key }) = (self.clone(), at.clone());
        Box::pin(async move {
            let once = || async {
                if signs {
                    store.credentials().get_credential().await.map_err(|error| faults::no_credentials(&error))?;
                }
                request(store.clone(), key.clone()).await.map_err(|error| faults::explain(&error, &bucket))
            };
            client.patiently(once).await
        })
    }

    /// The same, for a caller that blocks.
    fn call<T, F>(
        &self,
        at: &Address,
        request: impl Fn(Arc<AmazonS3>, Key) -> F + Send + Sync + 'static,
    ) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        at.client.wait(self.ask(at, request))
    }

    fn put_with(&self, at: &Address, bytes: Bytes, options: PutOptions) -> Later<()> {
        self.ask(at, move |store, key| {
            let (bytes, options) = (bytes.clone(), options.clone());
            async move { store.put_opts(&key, bytes.into(), options).await.map(drop) }
        })
    }
}

impl Service for S3 {
    fn silence(&self) -> Report {
        Report::temporary("S3 does not answer").help(faults::ADDRESS)
    }

    fn names(&self, at: &Address, start: &str) -> io::Result<Vec<String>> {
        let prefix = if at.key.as_ref().is_empty() { start.into() } else { format!("{}/{start}", at.key) };
        let (mut names, mut page_token) = (Vec::new(), None);
        loop {
            let options = PaginatedListOptions { delimiter: Some("/".into()), page_token, ..Default::default() };
            let prefix = prefix.clone();
            let page = self.call(at, move |store, _| {
                let (prefix, options) = (prefix.clone(), options.clone());
                async move { store.list_paginated(Some(&prefix), options).await }
            })?;
            let keys = page.result.objects.iter().map(|object| &object.location).chain(&page.result.common_prefixes);
            // Some programs make an empty object to stand for the folder itself.
            names.extend(keys.filter(|key| **key != at.key).filter_map(|key| key.filename().map(String::from)));
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(names);
            }
        }
    }

    fn walk(&self, at: &Address) -> io::Result<Vec<(String, Facts)>> {
        let all: Vec<_> = self.call(at, |store, key| store.list(Some(&key)).try_collect())?;
        Ok(all.iter().map(|object| (object.location.to_string(), found(object).facts)).collect())
    }

    fn open(&self, at: &Address, length: u64) -> io::Result<(Found, Bytes)> {
        let started = self.call(at, move |store, key| async move {
            let answer = store.get_opts(&key, GetOptions::new().with_range(Some(0..length))).await?;
            Ok((found(&answer.meta), answer.bytes().await?))
        });
        match started {
            // An empty object has no range.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.call(at, |store, key| async move { Ok((found(&store.head(&key).await?), Bytes::new())) })
            }
            started => started,
        }
    }

    fn fetch(&self, at: &Address, found: &Found, range: Range<u64>) -> Later<Bytes> {
        let options = GetOptions::new().with_range(Some(range)).with_if_match(found.tag.clone());
        self.ask(at, move |store, key| {
            let options = options.clone();
            async move { store.get_opts(&key, options).await?.bytes().await }
        })
    }

    fn put(&self, at: &Address, bytes: Bytes, _: Readers) -> Later<()> {
        self.put_with(at, bytes, PutOptions::default())
    }

    fn transfer(&self, at: &Address, _: Readers) -> Arc<dyn Transfer> {
        Arc::new(pieces::Pieces::new(self, at))
    }

    fn put_new(&self, at: &Address, bytes: Bytes) -> io::Result<bool> {
        // An earlier try may have got through unanswered, and a rival may write the very same bytes.
        let (label, writer) = (Attribute::Metadata("weir-writer".into()), format!("{:032x}", fastrand::u128(..)));
        let attributes = Attributes::from_iter([(label.clone(), writer.clone())]);
        let options = PutOptions { mode: PutMode::Create, attributes, ..PutOptions::default() };
        match at.client.wait(self.put_with(at, bytes, options)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            put => return put.map(|()| true),
        }
        let found = self.call(at, |store, key| async move { Ok(store.get(&key).await?.attributes) });
        unless_gone(found.map(|found| found.get(&label).is_some_and(|it| it.as_ref() == writer)))
    }

    fn copy(&self, from: &Address, to: &Address) -> io::Result<bool> {
        let to = to.key.clone();
        // A copy can fail after its status has been sent, and the library notices only some of those failures.
        let copy = move |store: Arc<AmazonS3>, from: Key| {
            let to = to.clone();
            async move {
                store.copy(&from, &to).await?;
                match store.head(&to).await {
                    Err(Error::NotFound { .. }) => Ok(false),
                    found => found.map(|_| true),
                }
            }
        };
        for _ in 0..COPIES {
            if self.call(from, copy.clone())? {
                return Ok(true);
            }
        }
        Err(io::Error::other(Report::failed("S3 has confirmed a copy that is not there").help("run the job again")))
    }

    fn rename(&self, from: &Address, to: &Address) -> io::Result<()> {
        self.copy(from, to)?;
        fail_point("part-copied");
        self.delete(from)
    }

    fn delete(&self, at: &Address) -> io::Result<()> {
        self.call(at, |store, key| async move { store.delete(&key).await })
    }

    fn delete_folder(&self, at: &Address) -> io::Result<()> {
        files::for_each(at.client.url.as_ref(), &at.walk()?, |(object, _)| files::remove(object))
    }
}
