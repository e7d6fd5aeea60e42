//! `weir serve`: a registry of modules, the jobs that run on them, the HTTP API to both, and the console.
//!
//! Requests are taken on one asynchronous thread and carried out on blocking ones. Each running job has a thread for
//! its life, and a child process for its attempt.

mod access;
mod catalog;
mod host;
mod http;
mod jobs;
pub mod model;
mod problem;
mod registry;
mod settings;
mod shared;
mod tls;
mod watching;

use weir_cluster::{hex, random_hex};
use weir_record::now;
use weir_record::threads::lock;

pub use access::LocalServer;
pub use http::{RunConsole, serve};
pub use settings::{Encryption, Settings, default_job_memory};

/// A time in milliseconds since 1970, as answers give it.
fn show_time(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds)
        .map_or_else(|_| milliseconds.to_string(), |time| format!("{time:.3}"))
}

/// Writes a line to the server's own log. If that is closed, there is nowhere to say so.
fn tell(line: &str) {
    let line = format!("{} {}\n", show_time(now()), weir_record::printable(line));
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}
