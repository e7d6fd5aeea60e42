//! `weir worker`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use ureq::http::Method;
use weir_cluster::{Offer, Welcome, WorkerSettings};
use weir_record::{Report, Result};
use weir_server::model::{Heartbeat, Joined};
use weir_storage::user_folder;

use super::TOKEN_HELP;
use super::client::{Client, Connection};
use crate::job::cores;
use crate::serve::{address, size};
use crate::signals::on_interrupt;

/// A heartbeat that takes longer is given up, so that the next can still come in time.
const CALL: Duration = Duration::from_millis(1500);

#[derive(Args)]
#[command(after_help = TOKEN_HELP)]
pub struct WorkerArguments {
    /// The server to add slots to
    #[arg(long, value_name = "URL")]
    join: String,
    /// The certificate to trust, in PEM, if no public authority has signed the server's
    #[arg(long, value_name = "FILE", env = "WEIR_CA_CERT")]
    ca_cert: Option<PathBuf>,
    /// Send the token unencrypted to another machine
    #[arg(long)]
    allow_http: bool,
    /// How many subtasks of their widest steps all jobs may have here [default: the number of cores]
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    /// Where the server and other workers connect [default: the address that leads to the server, and a free port]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// What they are to connect to, if that differs
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Where it keeps modules, and state beyond a job's budget [default: ~/.local/share/weir/worker]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A folder or URL that jobs may read and write here [default: those that the server allows]
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// The most memory of one job's process [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_job_memory: Option<u64>,
}

/// This machine's address on the way to a server. It sends nothing.
fn own_address(server: &str) -> io::Result<IpAddr> {
    let server = server.to_socket_addrs()?.min().ok_or(io::ErrorKind::NotFound)?;
    let any = if server.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(server).and_then(|()| socket.local_addr()).map(|own| own.ip())
}

fn beat(client: &Client, Offer { contact, secret, slots, is_leaving }: &Offer) -> Result<Welcome> {
    let heartbeat = Heartbeat {
        build: weir_cluster::build().into(),
        address: contact.address.clone(),
        certificate: contact.certificate.clone(),
        secret: secret.clone(),
        slots: *slots,
        leaving: *is_leaving,
    };
    let Joined { session, has_jobs } = client.call(Method::POST, "/v1/heartbeats", &heartbeat)?;
    Ok(Welcome { session, has_jobs })
}

impl WorkerArguments {
    fn listen(&self, server: &str) -> Result<(TcpListener, String)> {
        let own = || {
            own_address(server).map_err(|error| {
                Report::failed(format!("there is no way to {server}: {error}"))
                    .help("check `--join`, or give `--listen` and `--advertise`")
            })
        };
        let wanted = self.listen.map_or_else(|| own().map(|ip| SocketAddr::new(ip, 0)), Ok)?;
        let (listener, mut bound) =
            TcpListener::bind(wanted).and_then(|it| it.local_addr().map(|at| (it, at))).map_err(|error| {
                Report::failed(format!("cannot listen on {wanted}: {error}"))
                    .help("choose another address with `--listen`")
            })?;
        if bound.ip().is_unspecified() && self.advertise.is_none() {
            bound.set_ip(own()?);
        }
        Ok((listener, self.advertise.clone().unwrap_or_else(|| bound.to_string())))
    }

    pub fn run(self) -> Result<()> {
        let connection = Connection::new(self.join.clone(), self.ca_cert.clone(), self.allow_http);
        let mut client = Some(connection.open(Some(CALL))?);
        let (listener, address) = self.listen(client.as_ref().map_or("", |client| &client.address))?;
        let usual = || Some(user_folder("XDG_DATA_HOME", ".local/share")?.join("worker"));
        let homeless = || Report::invalid("there is no home folder for the worker's data").help("give `--data-dir`");
        let settings = WorkerSettings {
            listener,
            address,
            slots: self.slots.unwrap_or_else(cores),
            data_dir: self.data_dir.or_else(usual).ok_or_else(homeless)?,
            allowed_paths: self.allow_path,
            job_memory: self.max_job_memory.unwrap_or_else(weir_server::default_job_memory),
            tell: |text| crate::tell(text),
        };
        // After a failure it looks for the token again, since a server on this machine may have started meanwhile.
        let offer = |offer: &Offer| {
            let own = client.take().map_or_else(|| connection.open(Some(CALL)), Ok)?;
            beat(&own, offer).inspect(|_| client = Some(own))
        };
        let interrupted = on_interrupt()?;
        weir_cluster::work(settings, offer, || interrupted.load(Ordering::Relaxed))
    }
}
