//! `weir serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use weir_record::{Destination, Limits, Report, Result};
use weir_server::{Encryption, Settings, default_job_memory};
use weir_storage::user_folder;

use crate::job::given_token;
use crate::remote::DEFAULT_ADDRESS;
use crate::signals::on_interrupt;

#[derive(Args)]
#[command(after_help = "The token is WEIR_TOKEN, or else one that the server makes and keeps in its data folder.")]
pub struct ServeArguments {
    /// The address to listen on
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS, value_parser = address)]
    listen: SocketAddr,
    /// Where it keeps modules, jobs and their state [default: ~/.local/share/weir]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A folder that every machine has mounted, or an s3:// or hdfs:// URL, for jobs' state and a copy of its modules and jobs
    #[arg(long, value_name = "URL")]
    storage: Option<PathBuf>,
    /// If the data folder is new, take over the modules and jobs in the storage, and end the server that had them
    #[arg(long, requires = "storage")]
    rebuild: bool,
    /// A folder or URL that jobs may read and write; relative paths start at the first [default: files in the data folder]
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// What a job may let its functions connect to, such as *.example.com:443 or 10.0.0.0/8:* [default: nothing]
    #[arg(long, value_name = "HOST:PORT")]
    allow_net: Vec<Destination>,
    /// How many subtasks of their widest steps all jobs may have together; with 0 it only coordinates workers
    #[arg(long, value_name = "N", default_value_t = 64)]
    slots: usize,
    /// The most that a job's `limits` may give one instance of a function
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size)]
    max_function_memory: u64,
    /// The most that a job's `limits` may give one record
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    max_function_time: Duration,
    /// The most memory of one job's process [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_job_memory: Option<u64>,
    /// How long an uploaded module may take to compile
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    max_compile_time: Duration,
    /// Its certificate, in PEM [default: off loopback, one that it makes]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A name or address by which clients reach it, for the certificate that it makes
    #[arg(long, value_name = "NAME", conflicts_with = "tls_cert")]
    tls_name: Vec<String>,
    /// A proxy in front of it encrypts its traffic, so it speaks plain HTTP on any address
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_name"])]
    behind_proxy: bool,
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs().ok().and_then(|found| found.min()).ok_or("write it like 127.0.0.1:7171")
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    weir_options::parse_size(text).ok_or("write it like 512MiB or 2GiB")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    weir_options::parse_duration(text).ok_or("write it like 30s or 5m")
}

pub fn run(arguments: ServeArguments) -> Result<()> {
    let homeless = || Report::invalid("there is no home folder for the server's data").help("give `--data-dir`");
    let settings = Settings {
        listen: arguments.listen,
        data_dir: arguments.data_dir.or_else(|| user_folder("XDG_DATA_HOME", ".local/share")).ok_or_else(homeless)?,
        storage: arguments.storage,
        may_rebuild: arguments.rebuild,
        allowed_paths: arguments.allow_path,
        slots: arguments.slots,
        token: given_token(),
        encryption: match arguments.tls_cert.zip(arguments.tls_key) {
            Some((chain, key)) => Encryption::Certificate { chain, key },
            None if arguments.behind_proxy => Encryption::Proxy,
            None => Encryption::Automatic(arguments.tls_name),
        },
        function_ceiling: weir_plan::Ceiling {
            limits: Limits { memory: arguments.max_function_memory, time: arguments.max_function_time },
            network: arguments.allow_net,
        },
        job_memory: arguments.max_job_memory.unwrap_or_else(default_job_memory),
        compile_time: arguments.max_compile_time,
    };
    let interrupted = on_interrupt()?;
    weir_server::serve(settings, move || interrupted.load(Ordering::Relaxed))
}
