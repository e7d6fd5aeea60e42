//! What machines say to each other. Only one build may join a cluster, so none of it needs a version.
//!
//! ```text
//! worker to coordinator, by HTTP   an Offer, again and again                   a Welcome
//! coordinator to worker, by TLS    Hello, then an Assignment, then Orders      Ok, the missing modules, then Words
//! process to process, by TLS       Hello, then timely's own messages           Ok, then the same
//! ```

use std::io::{self, BufRead, BufReader};
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_dataflow::{Command, Deployment, Event};
use xxhash_rust::xxh3::Xxh3;

use crate::sharing::Sights;

/// How often a worker repeats its offer, and after how long without one it is lost.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(250);
pub(crate) const SILENCE: Duration = Duration::from_secs(3);

/// Names this very program: its version, and a digest of its file.
pub fn build() -> &'static str {
    fn digest() -> io::Result<u64> {
        let (mut file, mut digest) = (BufReader::new(std::fs::File::open("/proc/self/exe")?), Xxh3::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            let length = bytes.len();
            digest.update(bytes);
            file.consume(length);
        }
        Ok(digest.digest())
    }
    static BUILD: LazyLock<String> =
        LazyLock::new(|| format!("{}+{:016x}", env!("CARGO_PKG_VERSION"), digest().unwrap_or_default()));
    &BUILD
}

/// How to reach a worker, and know that it is the one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// Its `HOST:PORT`, which is also its name.
    pub address: String,
    /// The certificate that it has signed for itself, in PEM.
    pub certificate: String,
}

/// A worker's heartbeat.
#[derive(Clone)]
pub struct Offer {
    /// How to reach it.
    pub contact: Contact,
    /// It takes orders only from whoever knows this.
    pub secret: String,
    /// How many slots it has.
    pub slots: usize,
    /// Whether it wants its jobs moved elsewhere.
    pub is_leaving: bool,
}

/// The answer to an offer.
#[derive(Clone, Copy)]
pub struct Welcome {
    /// It changes whenever the worker was given up and has joined anew. All that it ran before is then void.
    pub session: u32,
    /// Whether any job holds slots of it.
    pub has_jobs: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    /// The worker's, or for a peer the attempt's.
    pub secret: String,
    /// For a peer: from which process of the attempt, and to which.
    pub between: Option<[usize; 2]>,
}

/// One process of an attempt.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub session: u32,
    /// The attempt's.
    pub secret: String,
    pub process: usize,
    pub threads: usize,
    /// Where each process is; `None` at the coordinator.
    pub processes: Vec<Option<Contact>>,
    pub sights: Sights,
    pub deployment: Deployment,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Module(Vec<u8>),
    /// Every process has its assignment, so they can connect.
    Start,
    Command(Command),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Word {
    Event(Event),
    /// From the process's standard output or error.
    Output(Vec<u8>),
    /// The worker cannot connect to the one at this address. The attempt's failure follows.
    Unreached(String),
}
