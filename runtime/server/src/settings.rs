//! What the operator decides.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use weir_plan::Ceiling;

/// How a server runs.
pub struct Settings {
    /// Its address.
    pub listen: SocketAddr,
    /// Where it keeps modules, the catalog, checkpoints and savepoints.
    pub data_dir: PathBuf,
    /// A folder or an `s3://` or `hdfs://` URL that takes the checkpoints and savepoints instead, and a copy of the rest.
    pub storage: Option<PathBuf>,
    /// Whether it may take over from the server that has that storage, if its own data folder is new.
    pub may_rebuild: bool,
    /// The folders that jobs may use, of which the first is where relative paths start. None means `files` in its own.
    pub allowed_paths: Vec<PathBuf>,
    /// How many slots its own worker has.
    pub slots: usize,
    /// The token, unless it is to keep one of its own.
    pub token: Option<String>,
    /// How its traffic is encrypted.
    pub encryption: Encryption,
    /// The most that a job may give a function.
    pub function_ceiling: Ceiling,
    /// The resident bytes of one job's process.
    pub job_memory: u64,
    /// How long a module may take to compile.
    pub compile_time: Duration,
}

/// How traffic is encrypted.
pub enum Encryption {
    /// Not on loopback, and elsewhere with a certificate of its own, which also has these names.
    Automatic(Vec<String>),
    /// With the operator's files, in PEM.
    Certificate {
        /// The certificate and those that vouch for it.
        chain: PathBuf,
        /// Its private key.
        key: PathBuf,
    },
    /// By a proxy in front of it.
    Proxy,
}

/// Half of the memory of the machine or control group, in whole mebibytes.
pub fn default_job_memory() -> u64 {
    (weir_state::usable_memory() / 2) >> 20 << 20
}
