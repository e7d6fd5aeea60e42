//! One client for each bucket or HDFS, and how long it waits for one that does not answer.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use weir_record::Report;
use weir_record::threads::lock;

#[cfg(feature = "hdfs")]
use super::hdfs::Hdfs;
use super::s3::{self, S3};
use super::{Service, panicked};

/// How long a request is repeated once the service has answered, so that a job rides out an outage.
const PATIENCE: Duration = Duration::from_secs(300);
/// The same before it has, when the address is most likely wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// How long the service may be silent once the process is to end.
const LAST_PATIENCE: Duration = Duration::from_secs(10);
/// How long a request may be under way before the user is told.
const SLOW: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

static HURRIED_AT: OnceLock<Instant> = OnceLock::new();

/// Has this process give up on an outage soon, since it has been told to end.
pub fn hurry() {
    HURRIED_AT.get_or_init(Instant::now);
}

pub(super) enum Fault {
    /// Another try may work.
    Outage(Report),
    Refusal(io::Error),
}

pub(super) struct Client {
    /// Such as `s3://bucket`.
    pub url: String,
    /// What a note calls it.
    name: String,
    pub service: Box<dyn Service>,
    pub runtime: Arc<Runtime>,
    /// Since the process started, or last gave up on it.
    has_answered: AtomicBool,
    answered_at: Mutex<Option<Instant>>,
    /// Whether the user has been told of the present outage.
    is_waiting: AtomicBool,
}

impl Client {
    pub fn of(scheme: &str, server: &str) -> io::Result<Arc<Self>> {
        static ALL: Mutex<BTreeMap<String, Arc<Client>>> = Mutex::new(BTreeMap::new());
        let (url, mut all) = (format!("{scheme}{server}"), lock(&ALL));
        if let Some(client) = all.get(&url) {
            return Ok(client.clone());
        }
        let runtime: Arc<Runtime> = match all.values().next() {
            Some(other) => other.runtime.clone(),
            None => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                builder.worker_threads(2).thread_name("weir-remote").enable_all().build()?.into()
            }
        };
        let (service, name): (Box<dyn Service>, _) = match scheme {
            s3::SCHEME => (Box::new(S3::new(server).map_err(io::Error::other)?), format!("the bucket `{server}`")),
            #[cfg(feature = "hdfs")]
            _ => (Box::new(Hdfs::new(&url, runtime.handle()).map_err(io::Error::other)?), format!("`{url}`")),
            #[cfg(not(feature = "hdfs"))]
            _ => return Err(io::Error::other(Report::without_feature("hdfs"))),
        };
        let (has_answered, answered_at, is_waiting) = Default::default();
        let client = Self { url: url.clone(), name, service, runtime, has_answered, answered_at, is_waiting };
        Ok(all.entry(url).or_insert(client.into()).clone())
    }

    /// Makes a request until it is answered.
    pub async fn patiently<T, F: Future<Output = Result<T, Fault>>>(&self, request: impl Fn() -> F) -> io::Result<T> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(25));
        loop {
            let report = match self.unless_silent(request()).await.map_err(Fault::Outage).flatten() {
                Err(Fault::Outage(report)) => report,
                Err(Fault::Refusal(error)) if error.kind() == io::ErrorKind::Other => return Err(error),
                Err(Fault::Refusal(error)) => return self.answered(Err(error)),
                Ok(answer) => return self.answered(Ok(answer)),
            };
            let patience = if self.has_answered.load(Relaxed) { PATIENCE } else { FIRST_PATIENCE };
            if started.elapsed() >= patience || self.is_out_of_time() {
                self.has_answered.store(false, Relaxed);
                return Err(io::Error::other(report));
            } else if started.elapsed() >= FIRST_PATIENCE {
                self.awaited(&report);
            }
            tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32())).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// A silent request gets all the patience that there is. If it were repeated, it could still take effect afterwards.
    pub async fn unless_silent<T>(&self, request: impl Future<Output = T>) -> Result<T, Report> {
        let (started, mut request) = (Instant::now(), pin!(request));
        loop {
            match tokio::time::timeout(LONGEST_PAUSE, &mut request).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) if started.elapsed() >= PATIENCE || self.is_out_of_time() => return Err(self.service.silence()),
                Err(_) if started.elapsed() >= SLOW => self.awaited(&self.service.silence()),
                Err(_) => {}
            }
        }
    }

    fn awaited(&self, why: &Report) {
        if !self.is_waiting.swap(true, Relaxed) {
            self.tell(&format!("is awaited: {}", why.message()));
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
        let _ = writeln!(io::stderr(), "note: {} {}", self.name, weir_record::printable(news));
    }

    /// Has its threads do some work. Unlike `block_on`, any thread may wait for it so.
    pub fn wait<T: Send + 'static>(&self, work: impl Future<Output = io::Result<T>> + Send + 'static) -> io::Result<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        self.runtime.spawn(async move { sender.send(work.await).is_ok() });
        outcome.recv().unwrap_or_else(|_| Err(panicked()))
    }

    /// Waits for work that is already under way.
    pub fn join<T: Send + 'static>(&self, task: JoinHandle<io::Result<T>>) -> io::Result<T> {
        self.wait(async { task.await.map_err(|_| panicked())? })
    }
}
