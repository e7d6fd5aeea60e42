//! Connections to workers. Each is TLS, which a thread of its own turns into a plain socket of this machine.
//!
//! The caller knows the worker's very certificate, and then proves itself by a secret.

use std::io::{self, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rustix::net::sockopt;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::{ClientConfig, ConfigBuilder, ConfigSide, RootCertStore, ServerConfig, WantsVerifier, WantsVersions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use weir_record::{Report, Result, threads};

use crate::frames::{receive, send};
use crate::protocol::{Contact, Hello};

/// For each step of connecting.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// A connection whose peer's machine has not answered for this long is broken.
const UNANSWERED: Duration = Duration::from_secs(10);

const NAME: &str = "weir-worker";
const BUFFER: usize = 128 << 10;

/// The most bytes that are read of someone who has not proved themselves.
const GREETING: u64 = 1024;

fn tls13<S: ConfigSide>(
    start: fn(Arc<CryptoProvider>) -> ConfigBuilder<S, WantsVersions>,
) -> Result<ConfigBuilder<S, WantsVerifier>, rustls::Error> {
    start(aws_lc_rs::default_provider().into()).with_protocol_versions(&[&rustls::version::TLS13])
}

/// A worker's key, which lives as long as its process.
pub struct Identity {
    /// In PEM.
    pub certificate: String,
    acceptor: TlsAcceptor,
}

impl Identity {
    pub fn new() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed([NAME.into()]).map_err(Report::internal)?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = tls13(ServerConfig::builder_with_provider)
            .map_err(Report::internal)?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into());
        Ok(Self { certificate: made.cert.pem(), acceptor: Arc::new(config.map_err(Report::internal)?).into() })
    }

    /// Hears who is calling. They are to be answered with a `Result<()>`.
    pub fn accept(&self, stream: TcpStream) -> io::Result<(UnixStream, Hello)> {
        let link = carry(stream, |stream| self.acceptor.accept_with(stream, |tls| tls.set_buffer_limit(None)))?;
        receive(Read::take(&link, GREETING)).map(|hello| (link, hello))
    }
}

/// Connects to a worker. Reading times out until [`settle`].
pub fn dial(Contact { address, certificate }: &Contact, hello: &Hello) -> Result<UnixStream> {
    let greet = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::from_pem_slice(certificate.as_bytes()));
        let config = Arc::new(
            tls13(ClientConfig::builder_with_provider)
                .map_err(io::Error::other)?
                .with_root_certificates(roots)
                .with_no_client_auth(),
        );
        let (name, mut found) = (ServerName::try_from(NAME).map_err(io::Error::other)?, address.to_socket_addrs()?);
        let stream = TcpStream::connect_timeout(&found.next().ok_or(io::ErrorKind::NotFound)?, PATIENCE)?;
        let link = carry(stream, |stream| {
            TlsConnector::from(config).connect_with(name, stream, |tls| tls.set_buffer_limit(None))
        })?;
        send(&link, hello)?;
        receive::<Result<()>>(&link).map(|answer| answer.map(|()| link))
    };
    greet().map_err(|error| unreachable(address, &error))?
}

pub fn unreachable(address: &str, error: &io::Error) -> Report {
    let why = match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "it does not answer".into(),
        io::ErrorKind::UnexpectedEof => "it has closed the connection".into(),
        _ => error.to_string(),
    };
    Report::temporary(format!("cannot reach worker {address}: {why}"))
        .help("see that it runs, and that the server and every worker can reach its `--listen` or `--advertise`")
}

/// Lets reading wait for as long as the connection lasts.
pub fn settle(link: UnixStream) -> io::Result<UnixStream> {
    link.set_read_timeout(None).map(|()| link)
}

fn carry<S, F>(
    stream: TcpStream,
    handshake: impl FnOnce(BufReader<tokio::net::TcpStream>) -> F,
) -> io::Result<UnixStream>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = io::Result<S>>,
{
    stream.set_nodelay(true).and(stream.set_nonblocking(true))?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, UNANSWERED / 5).and(sockopt::set_tcp_keepintvl(&stream, UNANSWERED / 5))?;
    sockopt::set_tcp_user_timeout(&stream, UNANSWERED.as_millis() as u32)?;
    let (runtime, (near, far)) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build()?, UnixStream::pair()?);
    [&near, &far].into_iter().try_for_each(|end| sockopt::set_socket_send_buffer_size(end, 2 * BUFFER))?;
    far.set_nonblocking(true).and(near.set_read_timeout(Some(PATIENCE)))?;
    let (secure, plain) = runtime.block_on(async {
        // TLS alone would ask the system for 4 KiB at a time.
        let stream = BufReader::with_capacity(BUFFER, tokio::net::TcpStream::from_std(stream)?);
        let secure = tokio::time::timeout(PATIENCE, handshake(stream)).await??;
        tokio::net::UnixStream::from_std(far).map(|plain| (secure, plain))
    })?;
    let both_ways = async move {
        let ((from_peer, to_peer), (from_here, to_here)) = (tokio::io::split(secure), plain.into_split());
        let (mut inward, mut outward) = (pin!(pass_on(from_peer, to_here)), pin!(pass_on(from_here, to_peer)));
        // Once one side has ended, the other has a moment for its last words. Then both sockets close.
        tokio::select! {
            _ = &mut inward => drop(tokio::time::timeout(PATIENCE, outward).await),
            _ = &mut outward => drop(tokio::time::timeout(PATIENCE, inward).await),
        }
    };
    threads::spawn("link", move || runtime.block_on(both_ways)).map(|()| near).map_err(io::Error::other)
}

async fn pass_on(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER];
    while let Ok(mut length @ 1..) = from.read(&mut buffer).await {
        // TLS gives one record at a time, and each write wakes a thread. An error ends the next read too.
        while let Some(Ok(more @ 1..)) = from.read(&mut buffer[length..]).now_or_never() {
            length += more;
        }
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
    to.shutdown().await
}
