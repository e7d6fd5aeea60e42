//! One client for each bucket, and how long it waits for an S3 that does not answer.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, Error, RetryConfig};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use weir_record::Report;
use weir_record::threads::lock;

use super::faults::{self, Fault};

/// How long a request is repeated once the bucket has answered, so that a job rides out an outage.
const PATIENCE: Duration = Duration::from_secs(300);
/// The same before it has, when the address is most likely wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// How long the bucket may be silent once the process is to end.
const LAST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static HURRIED_AT: OnceLock<Instant> = OnceLock::new();

/// A process's `AWS_` variables.
#[derive(Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Those that it has adopted, or else those of its environment.
    pub fn own() -> &'static Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let is_setting = |(name, value): &(String, String)| name.starts_with("AWS_") && !value.is_empty();
        SETTINGS.get_or_init(|| Self(std::env::vars_os().filter_map(text).filter(is_setting).collect()))
    }

    /// Makes them this process's, before its first request.
    pub fn adopt(self) {
        SETTINGS.get_or_init(|| self);
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// With whether it signs its requests.
    fn store(&self, bucket: &str) -> Result<(AmazonS3, bool), Box<dyn std::error::Error>> {
        if self.get("AWS_ACCESS_KEY_ID").is_some() != self.get("AWS_SECRET_ACCESS_KEY").is_some() {
            return Err(format!("only one of {} is set", faults::KEYS).into());
        }
        // Only an endpoint that the user has written with `http://` is reached so.
        let mut options = ClientOptions::new().with_allow_http(true);
        if let Some(path) = self.get("AWS_CA_BUNDLE") {
            let bundle = std::fs::read(path).map_err(|error| format!("cannot read `AWS_CA_BUNDLE`: {error}"))?;
            options =
                Certificate::from_pem_bundle(&bundle)?.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        let known = self.0.iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
        let mut builder = AmazonS3Builder::new().with_client_options(options).with_disable_bulk_delete(true);
        for (key, value) in known {
            faults::check_setting(key, value)?;
            builder = builder.with_config(key, value);
        }
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let skips = builder.get_config_value(&AmazonS3ConfigKey::SkipSignature).unwrap_or_default().to_lowercase();
        let signs = !["1", "true", "on", "yes", "y"].contains(&skips.as_str());
        Ok((builder.with_bucket_name(bucket).with_retry(once).build()?, signs))
    }
}

/// Has this process give up on an outage soon, since it has been told to end.
pub fn hurry() {
    HURRIED_AT.get_or_init(Instant::now);
}

pub(super) struct Client {
    pub bucket: String,
    pub store: AmazonS3,
    signs: bool,
    pub runtime: Arc<Runtime>,
    /// Since the process started, or last gave up on it.
    has_answered: AtomicBool,
    answered_at: Mutex<Option<Instant>>,
    /// Whether the user has been told of the present outage.
    is_waiting: AtomicBool,
}

impl Client {
    pub fn of(bucket: &str) -> io::Result<Arc<Self>> {
        static ALL: Mutex<BTreeMap<String, Arc<Client>>> = Mutex::new(BTreeMap::new());
        let mut all = lock(&ALL);
        if let Some(client) = all.get(bucket) {
            return Ok(client.clone());
        }
        let (store, signs) = Settings::own().store(bucket).map_err(|error| {
            let report = Report::invalid(format!("the settings for S3 are not valid: {error}"));
            io::Error::other(report.help("check the environment's `AWS_` variables"))
        })?;
        let runtime = match all.values().next() {
            Some(other) => other.runtime.clone(),
            None => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                builder.worker_threads(2).thread_name("weir-s3").enable_all().build()?.into()
            }
        };
        let (has_answered, answered_at, is_waiting) = Default::default();
        let client = Self { bucket: bucket.into(), store, signs, runtime, has_answered, answered_at, is_waiting };
        Ok(all.entry(bucket.into()).or_insert(client.into()).clone())
    }

    pub async fn patiently<T, F: Future<Output = Result<T, Error>>>(&self, request: impl Fn() -> F) -> io::Result<T> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(25));
        loop {
            let report = match self.try_once(request()).await {
                Err(Fault::Outage(report)) => report,
                Err(Fault::Refusal(error)) if error.kind() == io::ErrorKind::Other => return Err(error),
                Err(Fault::Refusal(error)) => return self.answered(Err(error)),
                Ok(answer) => return self.answered(Ok(answer)),
            };
            let patience = if self.has_answered.load(Relaxed) { PATIENCE } else { FIRST_PATIENCE };
            if started.elapsed() >= patience || self.is_out_of_time() {
                self.has_answered.store(false, Relaxed);
                return Err(io::Error::other(report));
            } else if started.elapsed() >= FIRST_PATIENCE && !self.is_waiting.swap(true, Relaxed) {
                self.tell(&format!("is awaited: {}", report.message()));
            }
            tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32())).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn try_once<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Fault> {
        let mut request = pin!(async {
            if self.signs {
                self.store.credentials().get_credential().await.map_err(|error| faults::no_credentials(&error))?;
            }
            request.await.map_err(|error| faults::explain(&error, &self.bucket))
        });
        loop {
            match tokio::time::timeout(LONGEST_PAUSE, &mut request).await {
                Ok(outcome) => return outcome,
                Err(_) if self.is_out_of_time() => return Err(faults::silence()),
                Err(_) => {}
            }
        }
    }

    fn is_out_of_time(&self) -> bool {
        let since = |&hurried_at: &Instant| lock(&self.answered_at).map_or(hurried_at, |at| at.max(hurried_at));
        HURRIED_AT.get().map(since).is_some_and(|since| since.elapsed() >= LAST_PATIENCE)
    }

    fn answered<T>(&self, answer: T) -> T {
        self.has_answered.store(true, Relaxed);
        *lock(&self.answered_at) = Some(Instant::now());
        if self.is_waiting.swap(false, Relaxed) {
            self.tell("answers again");
        }
        answer
    }

    fn tell(&self, news: &str) {
        // With nobody to read it, the job goes on all the same.
        let _ = writeln!(io::stderr(), "note: the bucket `{}` {}", self.bucket, weir_record::printable(news));
    }
}

/// Has the client's threads do some work. Unlike `block_on`, any thread may wait for it so.
pub(super) fn wait<T: Send + 'static>(
    client: &Client,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    let (sender, outcome) = mpsc::sync_channel(1);
    client.runtime.spawn(async move { sender.send(work.await).is_ok() });
    outcome.recv().unwrap_or_else(|_| Err(faults::panicked()))
}
